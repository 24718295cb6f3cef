//! `rutter undo`: takes back a run's undoable actions.

use std::process::ExitCode;

use super::attend::{attend, conclude};
use super::options::{InputArgs, RunnerArgs};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The run [default: the latest]
    run: Option<String>,
    #[command(flatten)]
    inputs: InputArgs,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runner: RunnerArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let inputs = args.inputs.read()?;
    let report = attend(args.runner.settings(), async |runner| runner.undo(args.run, inputs).await)?;
    Ok(conclude(&report, args.json))
}
