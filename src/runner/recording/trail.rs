//! Follows a run through its states, to mark its path on a diagram.

use std::collections::{HashMap, HashSet};

use rutter_viz::Status;

use crate::chart::{Body, Chart, StateId};
use crate::diagram::{Passage, Trail};
use crate::machine::{Effect, Ending, Machine, Note};

pub(super) struct Tracker<'a> {
    chart: &'a Chart,
    trail: Trail,
    /// The states that have been entered, and none of their children since.
    fresh: HashSet<StateId>,
    /// Whether a state's latest round has more after it.
    goes_round: HashMap<StateId, bool>,
    /// The active states, as they were before a failure or an undo left them.
    active: Vec<StateId>,
}

impl<'a> Tracker<'a> {
    pub fn new(chart: &'a Chart) -> Self {
        Self {
            chart,
            trail: Trail::default(),
            fresh: HashSet::new(),
            goes_round: HashMap::new(),
            active: vec![],
        }
    }

    pub fn follow(&mut self, effects: &[Effect]) {
        for effect in effects {
            let &Effect::Note { state, ref note } = effect else { continue };
            match *note {
                Note::Entered { round } => {
                    self.count(state, Passage::Entered);
                    self.active.push(state);
                    self.goes_round.insert(state, round.is_some_and(|(round, rounds)| round < rounds));
                    self.fresh.insert(state);
                    let Some(parent) = self.chart[state].parent else { continue };
                    if self.fresh.remove(&parent) || matches!(self.chart[parent].body, Body::Regions(_)) {
                        self.count(state, Passage::Started);
                    }
                }
                Note::Completed if self.goes_round.get(&state) != Some(&true) => {
                    self.count(state, Passage::Completed);
                }
                Note::Took { on } => self.count(state, Passage::Took(on)),
                Note::Exited => {
                    _ = self.active.iter().rposition(|&it| it == state).map(|at| self.active.remove(at))
                }
                _ => {}
            }
        }
    }

    /// Marks the state that the run stopped in, and each whose `Run` led there.
    pub fn finish(mut self, machine: &Machine) -> Trail {
        let (state, status) = match machine.ending() {
            Some(Ending::Done { .. } | Ending::Undone { .. }) => return self.trail,
            Some(Ending::Failed { state, .. }) => (Some(*state), Status::Failed),
            Some(Ending::Paused { state, .. }) => (Some(*state), Status::Paused),
            None => (self.active.last().copied(), Status::Unfinished),
        };
        let upto =
            self.active.iter().rposition(|&it| Some(it) == state).map_or(self.active.len(), |at| at + 1);
        let mut files = HashSet::new();
        for &state in state.iter().chain(self.active[..upto].iter().rev()) {
            if files.insert(self.chart[state].span.file) {
                self.trail.stops.insert(state, status);
            }
        }
        self.trail
    }

    fn count(&mut self, state: StateId, passage: Passage) {
        *self.trail.counts.entry((state, passage)).or_default() += 1;
    }
}
