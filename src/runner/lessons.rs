//! The plans that runs have learned: reading them from the home folder, and putting them there.

use std::path::PathBuf;

use super::driver::{Desk, Driver};
use crate::chart::{Chart, StateId};
use crate::machine::{Event, Note};
use crate::model::{Plan, Stuck};
use crate::planner::{read_plan, write_plan};
use crate::store::{self, Home, Learned, Shelf};

/// How many earlier recoveries of each kind, good and bad, a prompt has.
const EXAMPLES: usize = 3;
const LARGEST_PLAN: usize = 1 << 20;

/// A stored plan, or why its file is none.
pub(crate) type Lesson = (PathBuf, Result<Plan, String>);

/// The plans for all files of a chart, latest first within each.
pub(crate) fn lessons(home: &Home, chart: &Chart, shelf: Shelf) -> Result<Vec<Lesson>, store::Error> {
    let names: std::collections::BTreeSet<_> = chart.flows().iter().map(|flow| &flow.name).collect();
    let mut lessons = Vec::new();
    for name in names {
        for path in home.learned(name).plans(shelf)? {
            let plan = crate::load::read_text(&path, LARGEST_PLAN).and_then(|text| read_plan(&text));
            lessons.push((path, plan));
        }
    }
    Ok(lessons)
}

impl Desk {
    /// Earlier recoveries, each with whether it worked. Those at the same place, then in the same state, go first.
    pub fn examples(&self, state: StateId, stuck: &Stuck) -> Vec<(Plan, bool)> {
        let (chart, stuck) = (&self.setup.chart, stuck.to_string());
        let of = |shelf| {
            let lessons = lessons(&self.home, chart, shelf).unwrap_or_default();
            let mut plans: Vec<_> = lessons.into_iter().filter_map(|(_, plan)| plan.ok()).collect();
            plans.sort_by_key(|plan| (plan.stuck != stuck, plan.state != chart[state].path));
            plans.into_iter().take(EXAMPLES).map(move |plan| (plan, shelf == Shelf::Working))
        };
        of(Shelf::Working).chain(of(Shelf::Failed)).collect()
    }
}

impl Driver {
    /// Tells the machine what it can turn to. A run goes on without a plan that cannot be read.
    pub fn brief(&mut self, first: &Event) {
        let desk = self.desk.clone();
        let mut plans = Vec::new();
        match lessons(&desk.home, &desk.setup.chart, Shelf::Working) {
            Err(error) => self.warn(format!("no learned plans are used: {error}")),
            Ok(lessons) => lessons.into_iter().rev().for_each(|(path, plan)| match plan {
                Ok(plan) => plans.push(plan),
                Err(why) => self.warn(format!("the plan {} is not used: {why}", path.display())),
            }),
        }
        let planner = desk.setup.settings.planner.is_some();
        if planner || !plans.is_empty() || matches!(first, Event::Resumed { .. }) {
            let repeat = !desk.setup.permits.lock().is_empty();
            self.tell(Event::Briefed { planner, plans, repeat });
        }
    }

    /// Moves a plan to the shelf that a note calls for.
    pub fn shelve(&mut self, note: &Note) {
        let (plan, to, from) = match note {
            Note::Learned { plan } => (plan, Shelf::Working, Shelf::Failed),
            Note::Dropped { plan } => (plan, Shelf::Failed, Shelf::Working),
            _ => return,
        };
        let (learned, text) = (self.desk.home.learned(&plan.workflow), write_plan(plan));
        // One page has one plan that works, and may have many that do not.
        let name = |shelf| if shelf == Shelf::Working { plan.name() } else { text.clone() };
        let old = learned.path(from, &name(from));
        let is_same =
            crate::load::read_text(&old, LARGEST_PLAN).and_then(|old| read_plan(&old)).as_ref() == Ok(plan);
        let forgotten = if is_same { Learned::forget(&old) } else { Ok(()) };
        if let Err(error) = forgotten.and_then(|()| learned.keep(to, &name(to), &text)) {
            self.warn(format!("a plan could not be stored: {error}"));
        }
    }
}
