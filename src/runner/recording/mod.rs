//! A run as its journal tells it: replayed, drawn and reported, with no browser and no secrets.

mod comparison;
mod html;
mod meaning;
mod places;
mod timeline;
mod trail;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rutter_viz::Diagram;
use serde::Serialize;

use super::playback::{Difference, Playback};
use super::{Error, Line, Record, Runner};
use crate::chart::Chart;
use crate::machine::{Effect, Machine};
use crate::safety::for_display;
use crate::store::{Home, Journal};
use comparison::Comparison;
use trail::Tracker;

/// The journal of a run, which may have been copied anywhere. Nothing here changes it.
///
/// ```no_run
/// # fn example() -> Result<(), rutter::runner::Error> {
/// use rutter::{Chart, Recording};
///
/// let recording = Recording::open("tests/runs/declined-card.jsonl")?;
/// let replay = recording.replay_against(Chart::from_file("checkout.ron")?)?;
/// assert!(replay.difference.is_none(), "{replay}");
/// # Ok(()) }
/// ```
pub struct Recording {
    journal: PathBuf,
    run: String,
    chart: Arc<Chart>,
}

/// What came of replaying a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replay {
    pub run: String,
    /// How many events were replayed.
    pub events: usize,
    pub difference: Option<Difference>,
    /// What an edited workflow watches for or asks, and the run did not. Each is taken not to have held.
    pub assumptions: Vec<String>,
}

impl Runner {
    /// A run by its id, its folder or its journal: the latest in the home folder, if none is given.
    pub fn recording(&self, run: Option<&str>) -> Result<Recording, Error> {
        let home = &self.settings.home;
        match run {
            Some(path) if Path::new(path).exists() || path.contains(['/', '\\', '.']) => {
                Recording::open(path)
            }
            _ if !home.exists() => Err(crate::store::Error::NoRuns { home: home.clone() }.into()),
            id => {
                let home = Home::open(home)?;
                Recording::open(home.journal_path(&home.find_run(id)?))
            }
        }
    }
}

impl Recording {
    /// Opens a run's folder, or its journal under any name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let journal = if path.is_dir() { path.join("journal.jsonl") } else { path.into() };
        let mut run = String::new();
        for line in Journal::read::<Line>(&journal)? {
            match line?.record {
                Record::Began { run: id, .. } => run = id,
                Record::Source { files } => {
                    let chart = super::manifest::chart_of(&files.into_iter().collect())?.into();
                    return Ok(Self { journal, run, chart });
                }
                _ => {}
            }
        }
        Err(Error::Usage(format!("{} is not the journal of a run that got under way", journal.display())))
    }

    /// The journal's path.
    pub fn path(&self) -> &Path {
        &self.journal
    }

    /// The workflow as it was when the run began.
    pub fn chart(&self) -> &Chart {
        &self.chart
    }

    /// Runs the journal through the machine again, with the workflow as it was.
    pub fn replay(&self) -> Result<Replay, Error> {
        self.compare(None)
    }

    /// Tells whether an edited workflow would have done the same, had the site answered as it did.
    pub fn replay_against(&self, edited: impl Into<Arc<Chart>>) -> Result<Replay, Error> {
        self.compare(Some(Comparison::new(self.chart.clone(), edited.into())))
    }

    /// The main file as it was, with the path that the run took.
    pub fn diagram(&self) -> Result<Diagram, Error> {
        let mut tracker = Tracker::new(&self.chart);
        let playback = self.play(|_, effects, _| tracker.follow(effects))?;
        Ok(self.chart.draw(self.chart.main(), Some(&tracker.finish(&playback.machine))).0)
    }

    fn compare(&self, mut comparison: Option<Comparison>) -> Result<Replay, Error> {
        let (mut playback, mut events) = (Playback::new(self.chart.clone()), 0);
        for line in Journal::read::<Line>(&self.journal)? {
            let line = line?;
            events += usize::from(matches!(line.record, Record::Event { .. }));
            match &mut comparison {
                Some(comparison) => comparison.take(&line, &mut playback),
                None => _ = playback.take(&line),
            }
        }
        let (edit, assumptions) = comparison.map(Comparison::finish).unwrap_or_default();
        let difference = playback.difference.into_iter().chain(edit).min_by_key(|difference| difference.line);
        Ok(Replay { run: self.run.clone(), events, difference, assumptions })
    }

    /// Shows each line, with the effects that it has and the machine after it.
    fn play(&self, mut see: impl FnMut(&Line, &[Effect], &Machine)) -> Result<Playback, Error> {
        let mut playback = Playback::new(self.chart.clone());
        for line in Journal::read::<Line>(&self.journal)? {
            let line = line?;
            let effects = playback.take(&line);
            see(&line, &effects, &playback.machine);
        }
        Ok(playback)
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.difference {
            Some(difference) => difference.fmt(f)?,
            None => {
                write!(f, "No difference in the {} events of run {}.", self.events, for_display(&self.run))?
            }
        }
        if !self.assumptions.is_empty() {
            f.write_str("\nThe run did not look for these, so they are taken not to have held:")?;
        }
        self.assumptions.iter().try_for_each(|assumption| write!(f, "\n  {}", for_display(assumption)))
    }
}
