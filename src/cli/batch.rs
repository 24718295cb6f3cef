//! `rutter batch`: runs a workflow for each row of a file.

use std::collections::VecDeque;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use console::style;

use super::attend::{exit_code, with_runner};
use super::options::{CrewArgs, GateArgs, InputArgs, LoginArgs, RunnerArgs};
use super::progress::Progress;
use crate::batch::{Batch, Common, News, Rows, Tally, Tenant};
use crate::chart::Chart;
use crate::machine::Note;
use crate::runner::{Record, Settings, Status};
use crate::safety::for_display;

/// How many warnings are remembered, so as not to repeat them.
const REMEMBERED: usize = 100;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    crew: CrewArgs,
    /// Stop a tenant's rows after this many failures in a row
    #[arg(long, value_name = "N", default_value_t = Batch::default().streak as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_failures: u32,

    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    runner: RunnerArgs,
}

/// The rows, and what becomes of their results.
#[derive(clap::Args)]
pub(super) struct RowArgs {
    /// The workflow
    file: PathBuf,
    /// CSV or JSON Lines, with a column for each input that differs from row to row
    rows: PathBuf,
    #[command(flatten)]
    inputs: InputArgs,
    /// Where to write how each row came out, as CSV or JSON Lines [default: ROWS.results.csv]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Let the planner's steps or writes that have paused rows go ahead, once
    #[arg(long)]
    pub allow: bool,
    /// Print the counts as one JSON object
    #[arg(long)]
    json: bool,
    /// Whose account all rows are for [default: the origin of each row's site]
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// The column that says whose account each row is for
    #[arg(long, value_name = "COLUMN", conflicts_with = "tenant")]
    tenant_column: Option<String>,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let rows = args.rows.read(Rows::read)?;
    let batch = Batch {
        jobs: args.crew.jobs.into(),
        streak: args.max_failures as usize,
        share_logins: !args.crew.separate_logins,
        allow: args.rows.allow,
        results: Some(args.rows.results()),
    };
    let progress = Arc::new(Progress::of_rows(rows.len()));
    let settings =
        Settings { login: args.login.login, person: progress.clone().person(), ..args.runner.settings() };
    let mut board = Board::new(&progress);
    let tally = with_runner(args.gate.apply(settings), async |runner| {
        batch.run(runner, &rows, |news| board.show(news)).await
    });
    progress.finish();
    args.rows.conclude(tally, &board)
}

impl RowArgs {
    pub fn read<E: Into<miette::Report>>(
        &self,
        read: impl FnOnce(Chart, PathBuf, Common) -> Result<Rows, E>,
    ) -> miette::Result<Rows> {
        let chart = super::check::load(&self.file)?;

        let tenant =
            self.tenant.clone().map(Tenant::Named).or(self.tenant_column.clone().map(Tenant::Column));
        let rows = read(chart, self.rows.clone(), Common { inputs: self.inputs.read()?, tenant })
            .map_err(Into::into)?;
        let unused = rows.unused_columns().collect::<Vec<_>>().join(", ");
        if !unused.is_empty() {
            eprintln!("No input takes these columns: {}", for_display(&unused));
        }
        Ok(rows)
    }

    pub fn results(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| self.rows.with_extension("results.csv"))
    }

    /// Prints the counts, and gives the exit code.
    pub fn conclude(&self, tally: miette::Result<Tally>, board: &Board) -> miette::Result<ExitCode> {
        let tally = match tally {
            // The code for an error would say that nothing was run.
            Err(error) if board.tally != Tally::default() => {
                eprintln!(
                    "{error:?}\nRows so far: {}. The same command goes on, and repeats none.",
                    board.tally
                );
                return Ok(ExitCode::FAILURE);
            }
            tally => tally?,
        };
        let results = self.results().display().to_string();
        let before =
            if board.before > 0 { format!(" ({} were done before)", board.before) } else { "".into() };
        _ = writeln!(std::io::stderr(), "Rows: {tally}{before}. The results are in {results}");
        if tally.status() != Status::Done {
            _ = writeln!(std::io::stderr(), "The same command goes on with the rows that are not done.");
        }
        if self.json {
            let mut counts = serde_json::json!(tally);
            (counts["status"], counts["results"]) = (tally.status().to_string().into(), results.into());
            _ = writeln!(std::io::stdout(), "{counts}");
        }
        Ok(exit_code(tally.status()))
    }
}

/// Shows the rows as they end.
pub(super) struct Board<'a> {
    progress: &'a Progress,
    tally: Tally,
    before: usize,
    /// The latest warnings, without their figures. Every row would give the same.
    warned: VecDeque<String>,
}

impl<'a> Board<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        Self { progress, tally: Tally::default(), before: 0, warned: VecDeque::new() }
    }

    pub fn show(&mut self, news: News) {
        let print = |mark, row, text: &str| {
            text.lines()
                .for_each(|line| self.progress.print(Clone::clone(&mark), &format!("row {row}: {line}")));
        };
        match news {
            News::Finished { row, outcome, before } => {
                self.tally.add(outcome);
                self.before += usize::from(before);
                let has_bar = self.progress.count(self.tally.to_string());
                match outcome.status {
                    Some(Status::Done) if before || has_bar => {}
                    Some(Status::Done) => print(style("✓").green(), row, "done"),
                    Some(Status::Failed) => print(style("✗").red(), row, &outcome.message),
                    Some(Status::Paused) | None => print(style("!").yellow(), row, &outcome.message),
                }
            }
            News::Trouble { row, line } => match &line.record {
                Record::Warning { text } => {
                    let gist = text.replace(|c: char| c.is_ascii_digit(), "");
                    if !self.warned.contains(&gist) {
                        print(style("!").yellow(), row, text);
                        self.warned.push_front(gist);
                        self.warned.truncate(REMEMBERED);
                    }
                }
                Record::State { note: Note::Recovery { rung }, .. } => {
                    print(style("↻").yellow(), row, &rung.to_string());
                }
                _ => {}
            },
            News::Stopped { tenant } => self.progress.print(
                style("✗").red(),
                &format!(
                    "too many rows in a row have failed, last on {tenant}: its other rows are not started"
                ),
            ),
        }
    }
}
