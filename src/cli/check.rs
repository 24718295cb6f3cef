//! `rutter check`: reports what is wrong with workflows, without running them.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use miette::Report;

use super::output::print;
use crate::chart::{Chart, Problems};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Workflow files. The files that they run are checked too
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for file in &args.files {
        match load(file) {
            Ok(chart) => {
                let warnings = if chart.warnings().is_empty() { "" } else { ", with warnings" };
                print(format!("{}: ok{warnings}\n", file.display()))?;
            }
            Err(errors) => {
                eprintln!("{:?}", Report::new(errors));
                code = ExitCode::from(super::INVALID);
            }
        }
    }
    Ok(code)
}

/// Reads a workflow, and shows its warnings.
pub(super) fn load(file: &Path) -> Result<Chart, Problems> {
    let chart = Chart::from_file(file)?;
    if !chart.warnings().is_empty() {
        eprintln!("{:?}", Report::new(chart.warnings().clone()));
    }
    Ok(chart)
}
