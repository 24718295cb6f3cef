//! `rutter report`: writes a run as one HTML file.

use std::path::PathBuf;
use std::process::ExitCode;

use miette::bail;

use super::output::{extension, print, write_private};
use crate::runner::{Runner, Settings};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The run: its id, or the path of its folder or journal [default: the latest]
    run: Option<String>,
    /// Where to write it, or - for standard output [default: beside the journal]
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let recording = Runner::new(Settings::default()).recording(args.run.as_deref())?;
    let journal = recording.path();
    let path = match args.output {
        Some(path) if path.as_os_str() == "-" => {
            return print(recording.to_html()?).map(|()| ExitCode::SUCCESS);
        }
        Some(path) => path,
        None if journal.ends_with("journal.jsonl") => journal.with_file_name("report.html"),
        None => journal.with_extension("html"),
    };
    // A slip of the shell's completion must not replace a workflow or a journal.
    if !matches!(extension(&path).as_str(), "html" | "htm") {
        bail!(help = "give it a name that ends in .html", "a report cannot be written as {}", path.display());
    }
    write_private(&path, &recording.to_html()?)?;
    print(format!("{}\n", path.display()))?;
    Ok(ExitCode::SUCCESS)
}
