//! `rutter run`: runs a workflow.

use std::path::PathBuf;
use std::process::ExitCode;

use super::attend::{attend, conclude};
use super::options::{GateArgs, InputArgs, LoginArgs, RunnerArgs};

use crate::runner::Settings;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The workflow
    file: PathBuf,
    #[command(flatten)]
    inputs: InputArgs,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Whose account this is. Runs on one tenant wait together after a 429 [default: the site's origin]
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    runner: RunnerArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let chart = super::check::load(&args.file)?;

    let inputs = args.inputs.read()?;
    let settings =
        Settings { tenant: args.tenant, login: args.login.login, ..args.gate.apply(args.runner.settings()) };
    let report = attend(settings, async |runner| runner.run(chart, inputs).await)?;
    Ok(conclude(&report, args.json))
}
