//! `rutter run`: runs a workflow.

use std::path::PathBuf;
use std::process::ExitCode;

use super::attend::{attend, conclude};
use super::options::{BrowserArgs, GateArgs, InputArgs};
use crate::chart::Chart;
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
    /// Start with the cookies and storage saved under this name, and save them again
    #[arg(long, value_name = "NAME")]
    login: Option<String>,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    browser: BrowserArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let chart = Chart::from_file(&args.file)?;
    if !chart.warnings().is_empty() {
        eprintln!("{:?}", miette::Report::new(chart.warnings().clone()));
    }
    let inputs = args.inputs.read()?;
    let settings = Settings { tenant: args.tenant, login: args.login, ..Settings::default() };
    let settings = args.browser.apply(args.gate.apply(settings));
    let report = attend(settings, async |runner| runner.run(chart, inputs).await)?;
    Ok(conclude(&report, args.json))
}
