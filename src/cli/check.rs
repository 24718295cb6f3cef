//! `rutter check`: reports what is wrong with workflows, without running them.

use std::path::PathBuf;
use std::process::ExitCode;

use miette::Report;

use crate::chart::Chart;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Workflow files. The files that they run are checked too
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for file in &args.files {
        match Chart::from_file(file) {
            Ok(chart) if chart.warnings().is_empty() => println!("{}: ok", file.display()),
            Ok(chart) => {
                eprintln!("{:?}", Report::new(chart.warnings().clone()));
                println!("{}: ok, with warnings", file.display());
            }
            Err(errors) => {
                eprintln!("{:?}", Report::new(errors));
                code = ExitCode::from(super::INVALID);
            }
        }
    }
    Ok(code)
}
