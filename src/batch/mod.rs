//! One workflow over the rows of a spreadsheet: a run for each row, and none of them twice.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use rutter::batch::{Batch, Common, Rows};
//! use rutter::{Chart, Runner, Settings};
//!
//! let rows = Rows::read(Chart::from_file("expense.ron")?, "march.csv", Common::default())?;
//! let runner = Runner::new(Settings { approve: vec!["file".into()], ..Settings::default() });
//! let batch = Batch { results: Some("results.csv".into()), ..Batch::default() };
//! let tally = batch.run(&runner, &rows, |_news| {}).await?;
//! println!("{tally}");
//! runner.close().await;
//! # Ok(()) }
//! ```

mod lanes;
mod past;
mod results;
mod rows;
mod sheet;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(crate) use results::Results;
pub use results::{Outcome, Tally};

pub use rows::{Common, Rows, Tenant};

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::machine::Hold;
use crate::runner::{self, Activity, Crew, Line, Record, Report, Resume, Runner, Seat, Settings, Status};
use crate::store::{self, Home, Pace};
use lanes::Lanes;
use past::{Move, Past};
use rows::Job;

/// How often rows that another process is at work on are looked at again.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// How the rows are run. All else is in the runner's [`Settings`].
#[derive(Clone, Debug)]
pub struct Batch {
    /// How many rows are at work at a time.
    pub jobs: usize,
    /// This many failures in a row stop the rest of a tenant's rows.
    pub streak: usize,
    /// Whether rows with the same credentials share one login.
    pub share_logins: bool,
    /// As [`Resume::allow`], for each row that a plan has paused.
    pub allow: bool,
    /// Where to write how each row came out.
    pub results: Option<PathBuf>,
}

/// What a batch has to tell while it runs. `row` is the number that a spreadsheet shows.
#[derive(Debug)]
#[non_exhaustive]
pub enum News<'a> {
    /// `before` if it was done by an earlier batch.
    Finished { row: u32, outcome: &'a Outcome, before: bool },
    /// A line of the journal that tells of a warning or a wait.
    Trouble { row: u32, line: &'a Line },
    /// A streak of failures has stopped rows from being started.
    Stopped { tenant: &'a str },
}

/// Why a batch could not be run, or could not go on.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("cannot use the rows in {}:\n{}", file.display(), crate::safety::for_display(&faults.join("\n")))]
    Rows { file: PathBuf, faults: Vec<String> },
    #[error("cannot write the results to {}: {why}", file.display())]
    Results { file: PathBuf, why: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Run(#[from] runner::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] store::Error),
}

impl Default for Batch {
    fn default() -> Self {
        Self { jobs: 4, streak: 10, share_logins: true, allow: false, results: None }
    }
}

/// A batch that is under way.
struct Shift<'a, F> {
    runner: &'a Runner,
    allow: bool,
    rows: &'a Rows,
    tell: F,
    crew: Arc<Crew>,
    past: Past,
    lanes: Lanes,
    open: JoinSet<(usize, Result<Report, runner::Error>)>,
    /// The rows that another process is at work on, or that wait for a row with the same values.
    aside: Vec<usize>,
    trouble: mpsc::UnboundedSender<(usize, Line)>,
    /// The rows whose runs could not be started or resumed, and why.
    refused: std::collections::BTreeMap<usize, String>,
    has_run: bool,
}

impl Batch {
    /// Runs what is left to do of the rows: those that are done are skipped, those that were cut short or
    /// paused are resumed, and those that failed are tried again after all others.
    pub async fn run(&self, runner: &Runner, rows: &Rows, tell: impl FnMut(News)) -> Result<Tally, Error> {
        let settings = runner.settings();
        self.check(settings, rows)?;
        let past = Past::open(Home::open(&settings.home)?)?;
        past.enrol(rows, settings.again && !settings.dry_run)?;
        let (trouble, troubles) = mpsc::unbounded_channel();
        let lanes = Lanes::new(rows.tenants.len(), self.jobs.max(1), self.streak.max(1));
        let (open, aside, refused) = Default::default();
        let crew = Arc::new(Crew::new(self.share_logins));
        let mut shift = Shift {
            runner,
            allow: self.allow,
            rows,
            tell,
            crew,
            past,
            lanes,
            open,
            aside,
            trouble,
            refused,
            has_run: false,
        };
        shift.queue()?;
        let worked = shift.work(troubles).await;
        shift.crew.close().await;
        worked?;

        let mut tally = Tally::default();
        let mut results = self.results.as_ref().map(|file| Results::create(rows, file)).transpose()?;
        for row in 0..rows.len() {
            let outcome = shift.outcome(row)?;
            tally.add(&outcome);
            results.iter_mut().try_for_each(|results| results.add(&outcome))?;
        }
        results.map_or(Ok(()), Results::finish).map(|()| tally)
    }

    /// Finds what would otherwise come to light only when rows have been run.
    fn check(&self, settings: &Settings, rows: &Rows) -> Result<(), Error> {
        self.results.iter().try_for_each(|file| Results::create(rows, file).map(drop))?;
        settings
            .approve
            .iter()
            .try_for_each(|state| runner::named(&rows.chart, state, "--approve").map(drop))?;
        if settings.login.is_some() {
            let mut seen = vec![None; rows.tenants.len()];
            for row in 0..rows.len() {
                let credentials = runner::account(&rows.chart, &rows.job(row).vars);
                if *seen[rows.marks[row].tenant as usize].get_or_insert(credentials.clone()) != credentials {
                    let number = rows.number(row);
                    let why = format!(
                        "--login keeps one login for a tenant, and row {number} may be for another account"
                    );
                    return Err(runner::Error::Usage(why).into());
                }
            }
        }
        Ok(())
    }
}

impl<F: FnMut(News)> Shift<'_, F> {
    /// Rows that failed before come last, or their streak would keep the others from ever being tried.
    fn queue(&mut self) -> Result<(), Error> {
        let mut failed = Vec::new();
        for row in 0..self.rows.len() {
            match self.past.has_failed(&self.rows.job(row))? {
                true => failed.push(row),
                false => self.lanes.push(self.tenant(row), row),
            }
        }
        failed.into_iter().for_each(|row| self.lanes.push(self.tenant(row), row));
        Ok(())
    }

    async fn work(&mut self, mut troubles: mpsc::UnboundedReceiver<(usize, Line)>) -> Result<(), Error> {
        let interrupt = self.runner.settings().interrupt.clone();
        loop {
            while !interrupt.is_cancelled()
                && let Some(row) = self.next_row()
            {
                self.take_up(row)?;
            }
            let has_more = !interrupt.is_cancelled() && (self.lanes.has_rows() || !self.aside.is_empty());
            if self.open.is_empty() && !has_more {
                return Ok(());
            }
            let look_again = Some(LOOK_AGAIN).filter(|_| !self.aside.is_empty() || self.open.is_empty());
            let wait = self.lanes.wait(SystemTime::now()).into_iter().chain(look_again).min();
            tokio::select! {
                biased;
                Some((row, line)) = troubles.recv() => {
                    (self.tell)(News::Trouble { row: self.rows.number(row), line: &line });
                    continue;
                }
                Some(joined) = self.open.join_next() => {
                    let (row, result) = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                    self.close(row, result)?;
                }
                () = tokio::time::sleep(wait.unwrap_or_default()), if has_more && wait.is_some() => {}
                () = interrupt.cancelled(), if has_more => {}
            }
            std::mem::take(&mut self.aside)
                .into_iter()
                .for_each(|row| self.lanes.push(self.tenant(row), row));
        }
    }

    fn next_row(&mut self) -> Option<usize> {
        // An attached browser has one set of cookies, so one row could log another out, or in as someone else.
        if self.runner.settings().browser.attach.is_some() && !self.open.is_empty() {
            return None;
        }
        let hold = |tenant: usize| {
            Pace::open(&self.past.home, &self.rows.tenants[tenant]).ok()?.held_until().ok()?
        };
        self.lanes.next(SystemTime::now(), hold)
    }

    fn take_up(&mut self, row: usize) -> Result<(), Error> {
        let (job, chart) = (self.rows.job(row), self.rows.chart.clone());
        // A long run of equal rows would otherwise be taken for rows that cannot be run.
        if self.rows.marks[row].twin.is_some_and(|(twin, _)| self.aside.contains(&(twin as usize))) {
            self.aside.push(row);
            return Ok(());
        }
        let mut settings = self.settings_for(row, &job);
        let seat = |run| Seat { crew: Some(self.crew.clone()), ..Seat::new(run) };
        match self.past.take(self.rows, row, &job)? {
            Move::Wait => {
                self.aside.push(row);
                return Ok(());
            }
            Move::Leave => return self.finished(row, true),
            Move::Start { run, follows, again } => {
                settings.again |= again;
                let (runner, seat) = (self.runner.with(settings), Seat { follows, ..seat(run) });
                self.open.spawn(async move {
                    (row, runner.run_in(chart, job.vars.into_iter().collect(), Some(seat)).await)
                });
            }
            Move::Resume(run) => {
                let seat = seat(run);
                let (runner, resume) = (
                    self.runner.with(settings),
                    Resume { inputs: job.inputs(&chart, true), allow: self.allow, ..Resume::default() },
                );
                self.open.spawn(async move { (row, runner.resume_in(resume, Some(seat)).await) });
            }
        }
        self.lanes.opened(self.tenant(row));
        Ok(())
    }

    fn settings_for(&self, row: usize, job: &Job) -> Settings {
        let (common, trouble) = (self.runner.settings(), self.trouble.clone());
        let observer = common.observer.clone();
        let observe = move |line: &Line| {
            observer.iter().for_each(|observe| observe(line));
            if is_trouble(&line.record) {
                drop(trouble.send((row, line.clone())));
            }
        };
        Settings { tenant: Some(job.tenant.clone()), observer: Some(Arc::new(observe)), ..common.clone() }
    }

    fn close(&mut self, row: usize, result: Result<Report, runner::Error>) -> Result<(), Error> {
        let went_well = match result {
            Ok(report) => {
                self.has_run = true;
                match report.hold {
                    None => Some(report.status == Status::Done),
                    Some(Hold::Doubt { .. } | Hold::Written { .. } | Hold::PageLost { .. }) => Some(false),
                    Some(Hold::Overlay { .. } | Hold::Unavailable { .. }) => Some(false),
                    Some(_) => None,
                }
            }
            Err(error @ runner::Error::Browser(_)) if !self.has_run => return Err(error.into()),
            Err(error) => {
                self.refused.insert(row, error.to_string());
                Some(false)
            }
        };
        self.finished(row, false)?;
        let tenant = self.tenant(row);
        if self.lanes.closed(tenant, went_well) {
            (self.tell)(News::Stopped { tenant: &self.rows.tenants[tenant] });
        }
        Ok(())
    }

    fn finished(&mut self, row: usize, before: bool) -> Result<(), Error> {
        let outcome = self.outcome(row)?;
        let before = before && outcome.status == Some(Status::Done);
        (self.tell)(News::Finished { row: self.rows.number(row), outcome: &outcome, before });
        Ok(())
    }

    fn outcome(&self, row: usize) -> Result<Outcome, Error> {
        let outcome = self.past.outcome(self.rows, row)?;
        Ok(match self.refused.get(&row) {
            Some(why) => Outcome { status: Some(Status::Failed), message: why.clone(), ..outcome },
            None => outcome,
        })
    }

    fn tenant(&self, row: usize) -> usize {
        self.rows.marks[row].tenant as usize
    }
}

/// Each of these may mean that a tenant has to wait, and that its places are free for others.
fn is_trouble(record: &Record) -> bool {
    use crate::machine::{Note, Rung};
    matches!(
        record,
        Record::Warning { .. }
            | Record::Activity { activity: Activity::BackingOff }
            | Record::State { note: Note::Recovery { rung: Rung::Backoff { .. } }, .. }
    )
}
