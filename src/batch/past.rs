//! What earlier batches did with the rows, and so what is left to do with each.
//!
//! The roster says only which runs a row has had. How they came out is read from their journals each time, so
//! the two cannot disagree, and a run that a person has resumed by itself counts.

use std::collections::BTreeSet;

use serde_json::json;

use super::rows::{Job, text_of};
use super::{Outcome, Rows};
use crate::runner::{Line, Record, Report, Status, fingerprint, has_begun};
use crate::store::{Home, Journal, Ledger, Listing, Result, Roster, RunDir};

pub(super) struct Past {
    pub home: Home,
    roster: Roster,
    ledger: Ledger,
}

/// How a row's latest run stands.
enum Stand {
    /// It has none, or one that was killed before it had done anything.
    Unbegun,
    /// Some process is at work on it.
    Running,
    Killed,
    Stopped(Box<Report>),
}

/// What to do with a row.
pub(super) enum Move {
    /// The folder is locked, and in the roster already. `follows` are the row's runs that failed.
    Start {
        run: RunDir,
        follows: Vec<String>,
        again: bool,
    },
    Resume(RunDir),
    /// It, or a row with the same values, is being run at this moment.
    Wait,
    /// Nothing: it is done, or cannot be run yet.
    Leave,
}

impl Past {
    pub fn open(home: Home) -> Result<Self> {
        Ok(Self { roster: Roster::open(&home)?, ledger: Ledger::open(&home)?, home })
    }

    /// Puts the rows on the roster. With `again`, rows that seem to be edits are let through; and if the last
    /// batch over these rows left nothing unfinished, all are begun anew. So the same command is safe after a
    /// crash even then.
    pub fn enrol(&self, rows: &Rows, again: bool) -> Result<()> {
        let path = rows.sheet.path.canonicalize().unwrap_or_else(|_| rows.sheet.path.clone());
        let file = format!("{} {}", rows.chart.main().name, path.display());
        self.roster.at_once(|| {
            let (last_reading, earlier_rows) = self.roster.last_reading(&file)?;
            let (reading, mut new, mut is_finished) = (last_reading + 1, Vec::new(), true);
            for row in 0..rows.len() {
                let id = rows.job(row).id;
                match self.roster.get(&id)? {
                    None => new.push(row as u32),
                    Some(listing) if again && is_finished => is_finished = self.stand(&listing)?.has_ended(),
                    Some(_) => {}
                }
                self.roster.see(&id, &file, reading, rows.sheet.number(row), &looks(rows, row))?;
            }
            if again {
                return (0..rows.len()).try_for_each(|row| self.allow_again(&rows.job(row).id, is_finished));
            }
            // Next month's file may well have this month's name, and much the same cells in the same places.
            let is_edited = 2 * (rows.len() - new.len()) >= earlier_rows as usize;
            new.retain(|_| earlier_rows > 0);
            new.into_iter()
                .try_for_each(|row| self.hold_if_edit(rows, row as usize, (&file, reading), is_edited))
        })
    }

    fn allow_again(&self, id: &str, anew: bool) -> Result<()> {
        let listing = self.roster.get(id)?.unwrap_or_default();
        let runs = if anew { Vec::new() } else { listing.runs };
        self.roster.set(id, &Listing { runs, again: true, replaces: None })
    }

    /// A row whose values were changed looks new, and would be sent a second time.
    fn hold_if_edit(
        &self,
        rows: &Rows,
        row: usize,
        (file, reading): (&str, u32),
        is_edited: bool,
    ) -> Result<()> {
        let cells = looks(rows, row);
        let own: BTreeSet<_> = cells.split(' ').collect();
        for (old, runs) in self.roster.gone(file, reading, rows.sheet.number(row), &cells)? {
            let kept = old.split(' ').filter(|cell| own.contains(cell)).count();
            if old != cells && !(is_edited && kept * 2 >= own.len()) {
                continue;
            }
            if let Some(run) = self.spender(runs.split_whitespace())? {
                return self
                    .roster
                    .set(&rows.job(row).id, &Listing { replaces: Some(run.into()), ..Listing::default() });
            }
        }
        Ok(())
    }

    /// The first of some runs that has done something irreversible, or may have.
    fn spender<'a>(&self, runs: impl IntoIterator<Item = &'a str>) -> Result<Option<&'a str>> {
        let spent = |run| self.ledger.spent(run).map(|count| (count > 0).then_some(run)).transpose();
        runs.into_iter().find_map(spent).transpose()
    }

    /// Whether the row's latest run has failed.
    pub fn has_failed(&self, job: &Job) -> Result<bool> {
        let stand = self.stand(&self.roster.get(&job.id)?.unwrap_or_default())?;
        Ok(matches!(stand, Stand::Stopped(report) if report.status == Status::Failed))
    }

    /// Decides, and takes the row for this process if there is work to do on it.
    pub fn take(&self, rows: &Rows, row: usize, job: &Job) -> Result<Move> {
        self.roster.at_once(|| {
            let mut listing = self.roster.get(&job.id)?.unwrap_or_default();
            match self.stand(&listing)? {
                Stand::Running => return Ok(Move::Wait),
                Stand::Stopped(report) if report.status == Status::Done => return Ok(Move::Leave),
                Stand::Stopped(report) if report.status == Status::Failed => {}
                Stand::Stopped(_) | Stand::Killed => {
                    return match self.home.open_run(listing.runs.last().map(String::as_str)) {
                        Err(crate::store::Error::Running { .. }) => Ok(Move::Wait),
                        run => run.map(Move::Resume),
                    };
                }
                Stand::Unbegun if listing.replaces.is_some() => return Ok(Move::Leave),
                Stand::Unbegun => {}
            }
            match self.open_twin(rows, row)? {
                Some(Stand::Running) => return Ok(Move::Wait),
                Some(_) => return Ok(Move::Leave),
                None => {}
            }
            let (run, follows) = (self.home.create_run()?, listing.runs.clone());
            listing.runs.push(run.id().into());
            self.roster.set(&job.id, &listing)?;
            Ok(Move::Start { run, follows, again: listing.again })
        })
    }

    /// How the row above with the same values stands, unless that is settled. Until then, what this row's
    /// `verify` finds could be the other's doing, and one action would count for both.
    fn open_twin(&self, rows: &Rows, row: usize) -> Result<Option<Stand>> {
        let Some((twin, _)) = rows.marks[row].twin else { return Ok(None) };
        let listing = self.roster.get(&rows.job(twin as usize).id)?.unwrap_or_default();
        Ok(match self.stand(&listing)? {
            Stand::Stopped(report) if report.status == Status::Done => None,
            Stand::Stopped(report)
                if report.status == Status::Failed
                    && self.spender(listing.runs.iter().map(String::as_str))?.is_none() =>
            {
                None
            }
            stand => Some(stand),
        })
    }

    pub fn outcome(&self, rows: &Rows, row: usize) -> Result<Outcome> {
        let mut listing = self.roster.get(&rows.job(row).id)?.unwrap_or_default();
        let twin = rows.marks[row].twin.map(|(twin, _)| rows.sheet.number(twin as usize));
        let mut outcome = match (self.stand(&listing)?, &listing.replaces) {
            (Stand::Stopped(report), _) => Outcome::from(*report),
            (Stand::Running, _) => Outcome::not_run("Another process is at work on it."),
            (Stand::Killed, _) => Outcome::not_run("It was cut short. The same command goes on with it."),
            (Stand::Unbegun, Some(run)) => Outcome::not_run(format!(
                "It looks like an edit of the row that run {run} has already sent. If it is to be sent as well, add --again."
            )),
            (Stand::Unbegun, None) => {
                Outcome::not_run("It has not been started. The same command goes on with it.")
            }
        };
        outcome.run = listing.runs.pop();
        if let Some(twin) = twin {
            outcome.message =
                format!("Row {twin} has the same values, and goes first. {}", outcome.message).trim().into();
        }
        Ok(outcome)
    }

    fn stand(&self, listing: &Listing) -> Result<Stand> {
        let Some(run) = listing.runs.last() else { return Ok(Stand::Unbegun) };
        if self.home.is_running(run) {
            return Ok(Stand::Running);
        }
        let journal = self.home.journal_path(run);
        // Resuming a damaged journal will say what is wrong with it, and cost only its own row.
        Ok(match Journal::ends::<Line>(&journal) {
            // What was undone is no longer done.
            Ok((_, Some(Line { record: Record::Ended { report }, .. }))) if report.is_of_undo() => {
                Stand::Unbegun
            }
            Ok((_, Some(Line { record: Record::Ended { report }, .. }))) => Stand::Stopped(report.into()),
            _ if has_begun(&journal)? => Stand::Killed,
            _ => Stand::Unbegun,
        })
    }
}

impl Stand {
    fn has_ended(&self) -> bool {
        matches!(self, Self::Stopped(report) if report.status != Status::Paused)
    }
}

/// A short digest of each cell that an input takes, secrets aside. It is blind to what a spreadsheet changes
/// when it saves a file again: case, spaces, punctuation, and zeros that mean nothing in a number.
fn looks(rows: &Rows, row: usize) -> String {
    let cells = rows.sheet.cells(row);
    let open =
        rows.matched.iter().filter(|(name, _)| rows.secret_columns().all(|(secret, _)| secret != *name));
    let digest = |(name, &at): (&String, &usize)| {
        let text = text_of(&cells[at]).to_lowercase();
        let parts = text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
        let gist = match text.trim().replace(',', ".").parse::<f64>() {
            Ok(number) => vec![number.to_string()],
            Err(_) => parts.map(|part| part.trim_start_matches('0').into()).collect(),
        };
        fingerprint(json!([name, gist]))[..8].to_owned()
    };
    open.map(digest).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
}
