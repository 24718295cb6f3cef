//! `rutter resume`: goes on with a run that was paused or killed.

use std::process::ExitCode;

use super::attend::{attend, conclude};
use super::options::{GateArgs, InputArgs, RunnerArgs};
use crate::runner::{FLEET_RUN, Resume};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The run [default: the latest]
    run: Option<String>,
    #[command(flatten)]
    inputs: InputArgs,
    /// You have looked, and the action in doubt in this state took effect
    #[arg(long, value_name = "STATE")]
    happened: Vec<String>,
    /// You have looked, and it did not: it may be sent again
    #[arg(long, value_name = "STATE")]
    not_happened: Vec<String>,
    /// Let the planner's step or write that paused the run go ahead, once
    #[arg(long)]
    allow: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    runner: RunnerArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let Args { run, inputs, happened, not_happened, allow, json, gate, runner } = args;
    let resume = Resume { run, inputs: inputs.read()?, happened, not_happened, allow };
    let settings = gate.apply(runner.settings());
    let report = match &resume.run {
        #[cfg(feature = "fleet")]
        Some(run) if run.starts_with(FLEET_RUN) => super::fleet::resume(settings, resume)?,
        #[cfg(not(feature = "fleet"))]
        Some(run) if run.starts_with(FLEET_RUN) => {
            miette::bail!("run {run} is a fleet's, and this rutter was built without `--features fleet`")
        }
        _ => attend(settings, async |runner| runner.resume(resume).await)?,
    };
    Ok(conclude(&report, json))
}
