//! The command line: one file for each command.

mod attend;
mod batch;
mod check;
mod completions;
mod demo;
mod eval;
#[cfg(feature = "fleet")]
mod fleet;
mod inspect;
mod learned;
mod options;
mod output;
mod own;
mod progress;
mod record;
mod replay;
mod report;
mod resume;
mod run;
mod runs;
mod test;
mod undo;
mod viz;
mod window;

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
    /// Run a workflow
    Run(run::Args),
    /// Go on with a run that was paused or killed
    Resume(resume::Args),
    /// Run a workflow for each row of a spreadsheet
    Batch(batch::Args),
    /// Hand the rows of a spreadsheet to a fleet of workers
    #[cfg(feature = "fleet")]
    Submit(fleet::SubmitArgs),
    /// Carry out the runs that a fleet is handed
    #[cfg(feature = "fleet")]
    Worker(fleet::WorkerArgs),
    /// List the runs
    Runs(runs::Args),
    /// Write a run as one HTML file: its path, its timeline and its screenshots
    Report(report::Args),
    /// Run a journal through the machine again, and show the first difference
    Replay(replay::Args),
    /// Take back a run's undoable actions
    Undo(undo::Args),
    /// Find the mistakes in workflows without running them
    Check(check::Args),
    /// Test workflows from scenario files, with no browser
    Test(test::Args),
    /// Show what the planner has learned about a workflow, as a diff
    Learned(learned::Args),
    /// Run a suite of tasks, and report how the planner did
    Eval(eval::Args),
    /// Draw a workflow
    Viz(viz::Args),
    /// List a page's elements as targets
    Inspect(inspect::Args),
    /// Write a workflow from what you do in a window
    Record(record::Args),
    /// Run the bundled workflows against the bundled forum
    Demo(demo::Args),
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
}

/// Carries out the command that the process was started with.
///
/// Called from a program of your own, it knows that program's [guards](crate::guard) and [actions](crate::action).
pub fn main() -> ExitCode {
    // A wrapped line would cut a path or a command in two, and it could not be copied.
    _ = miette::set_hook(Box::new(|_| Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build())));
    if std::env::var_os("RUTTER_LOG").is_some() {
        let filter = tracing_subscriber::EnvFilter::from_env("RUTTER_LOG");
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        log.with_ansi(console::colors_enabled_stderr()).init();
    }
    own::prepare();
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::execute(args),
        Command::Resume(args) => resume::execute(args),
        Command::Batch(args) => batch::execute(args),
        #[cfg(feature = "fleet")]
        Command::Submit(args) => fleet::submit(args),
        #[cfg(feature = "fleet")]
        Command::Worker(args) => fleet::work(args),
        Command::Runs(args) => runs::execute(args),
        Command::Report(args) => report::execute(args),
        Command::Replay(args) => replay::execute(args),
        Command::Undo(args) => undo::execute(args),
        Command::Demo(args) => demo::execute(args),
        Command::Completions(args) => completions::execute(args),
        Command::Inspect(args) => inspect::execute(args),
        Command::Record(args) => record::execute(args),
        Command::Check(args) => check::execute(args),
        Command::Test(args) => test::execute(args),
        Command::Learned(args) => learned::execute(args),
        Command::Eval(args) => eval::execute(args),
        Command::Viz(args) => viz::execute(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error:?}");
        ExitCode::from(INVALID)
    })
}
