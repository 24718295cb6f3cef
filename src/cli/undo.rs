//! `rutter undo`: takes back a run's undoable actions.

use std::process::ExitCode;

use super::attend::{attend, conclude};
use super::options::{BrowserArgs, InputArgs};
use crate::runner::Settings;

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
    browser: BrowserArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let inputs = args.inputs.read()?;
    let report =
        attend(args.browser.apply(Settings::default()), async |runner| runner.undo(args.run, inputs).await)?;
    Ok(conclude(&report, args.json))
}
