//! `rutter completions`: prints the script that completes commands and options in a shell.

use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    // A program with extensions has the same commands under a name of its own.
    let program = super::own::program();
    let name = Path::new(&program).file_stem().unwrap_or_default().to_string_lossy();
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), name, &mut script);
    super::output::print(script)?;
    Ok(ExitCode::SUCCESS)
}
