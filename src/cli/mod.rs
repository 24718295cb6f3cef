//! The command line: one file for each command.

mod check;
mod viz;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit code for a bad workflow, input or usage: nothing was run.
const INVALID: u8 = 2;

#[derive(Parser)]
#[command(name = "rutter", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find the mistakes in workflows without running them
    Check(check::Args),
    /// Draw a workflow
    Viz(viz::Args),
}

/// Carries out the command that the process was started with.
pub fn main() -> ExitCode {
    // A wrapped line would cut a path or a command in two, and it could not be copied.
    _ = miette::set_hook(Box::new(|_| Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build())));
    let outcome = match Cli::parse().command {
        Command::Check(args) => check::execute(args),
        Command::Viz(args) => viz::execute(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error:?}");
        ExitCode::from(INVALID)
    })
}
