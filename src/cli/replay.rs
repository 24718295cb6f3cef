//! `rutter replay`: runs a journal through the machine again, and reports the first difference.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print;
use crate::chart::Chart;
use crate::runner::{Runner, Settings};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The run: its id, or the path of its folder or journal [default: the latest]
    run: Option<String>,
    /// Replay against this file, and not the workflow as it was
    #[arg(long, value_name = "FILE")]
    workflow: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let recording = Runner::new(Settings::default()).recording(args.run.as_deref())?;
    let replay = match &args.workflow {
        Some(file) => recording.replay_against(Chart::from_file(file)?)?,
        None => recording.replay()?,
    };
    let text = if args.json { serde_json::json!(replay).to_string() } else { replay.to_string() };
    print(text + "\n")?;
    Ok(if replay.difference.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
