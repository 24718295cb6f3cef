//! Which of a chart's transitions a set of tests has taken.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::trace;
use crate::chart::{Chart, StateId};
use crate::machine::{Machine, Note, Rung};
use crate::model::Span;

/// The transitions of one or more workflows, and which have been taken: each `On`, each completion, each
/// handler and renewal, and each verdict of a `verify`. `collect` adds up those of several tests.
///
/// `Display` gives the count, and a line for each transition that was never taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(
    /// By file, position, place and description, so that a file that two workflows run counts once.
    BTreeMap<(String, u32, String, String), bool>,
);

/// The transitions that one simulation has taken.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub taken: BTreeSet<Way>,
    /// The states whose completion will count. One that the ledger or `verify` completes has not seen its
    /// `expect`.
    on_course: BTreeSet<StateId>,
}

/// One transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Way(StateId, Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    On(usize),
    Completion,
    Handler(usize),
    Renewal,
    Verified(bool),
}

impl Coverage {
    pub(super) fn new(chart: &Chart, taken: &BTreeSet<Way>) -> Self {
        let mut all = BTreeMap::new();
        for (id, state) in chart.states() {
            let file = &chart.flow_of(id).file;
            let name = if state.path.is_empty() { &state.name } else { &state.path };
            let mut add = |kind, span: Span, what: String| {
                let way = (file.clone(), span.start, chart.place(span), format!("{name}: {what}"));
                all.insert(way, taken.contains(&Way(id, kind)));
            };
            for (index, on) in state.on.iter().enumerate() {
                add(Kind::On(index), on.span, trace::edge(chart, on));
            }
            match &state.expect {
                Some(cue) => add(Kind::Completion, cue.span, format!("expect {}", cue.signal)),
                // A state with children is left out: it completes when they have.
                None if state.children().is_empty() && state.ends_by_itself() => {
                    add(Kind::Completion, state.span, "completion".into())
                }
                None => {}
            }
            for (index, handler) in state.handlers.iter().enumerate() {
                add(Kind::Handler(index), handler.when.span, format!("handler for {}", handler.when.signal));
            }
            if let Some(session) = &state.session {
                add(Kind::Renewal, session.expired.span, "renewal of the session".into());
            }
            if let Some(verify) = &state.verify {
                add(Kind::Verified(true), verify.done.span, "verify finds it done".into());
                if let Some(cue) = &verify.not_done {
                    add(Kind::Verified(false), cue.span, "verify finds it not done".into());
                }
            }
        }
        Self(all)
    }

    /// A chart's transitions, with none taken.
    pub(crate) fn of(chart: &Chart) -> Self {
        Self::new(chart, &BTreeSet::new())
    }

    /// Gives the description of a transition that only `other` has taken, and of an `On` if there is one.
    pub(crate) fn add(&mut self, other: Self) -> Option<String> {
        let mut news = Vec::new();
        for (way, taken) in other.0 {
            let what = way.3.clone();
            let known = self.0.entry(way).or_default();
            news.extend((taken && !*known).then_some(what));
            *known |= taken;
        }
        news.into_iter().max_by_key(|what| !what.ends_with(": completion") && !what.contains(": expect "))
    }

    /// The place and description of each transition that was never taken.
    pub fn missed(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, taken)| !**taken).map(|((.., place, what), _)| format!("{place}: {what}"))
    }

    pub fn is_complete(&self) -> bool {
        self.missed().next().is_none()
    }
}

impl FromIterator<Coverage> for Coverage {
    fn from_iter<I: IntoIterator<Item = Coverage>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| _ = all.add(part));
        all
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {} transitions taken", self.0.len() - self.missed().count(), self.0.len())?;
        self.missed().try_for_each(|text| write!(f, "\nnever taken: {text}"))
    }
}

impl Tally {
    pub fn note(&mut self, chart: &Chart, machine: &Machine, state: StateId, note: &Note) {
        match note {
            Note::Entered { .. } => _ = self.on_course.insert(state),
            Note::Skipped | Note::Recovery { rung: Rung::Verified { happened: true } } => {
                _ = self.on_course.remove(&state)
            }
            Note::Completed if !self.on_course.remove(&state) => return,
            _ => {}
        }
        self.taken.extend(Way::of(chart, machine, state, note));
    }
}

impl Way {
    /// The transition that a note tells of.
    fn of(chart: &Chart, machine: &Machine, state: StateId, note: &Note) -> Option<Self> {
        // A recovery is noted on the state that it interrupts. Its owner is around that, or around its caller.
        let around = || chart.lineage(state).chain(machine.configuration());
        match note {
            Note::Took { on } => Some(Self(state, Kind::On(*on))),
            Note::Completed => Some(Self(state, Kind::Completion)),
            Note::Recovery { rung: Rung::Verified { happened } } => {
                Some(Self(state, Kind::Verified(*happened)))
            }
            Note::Recovery { rung: Rung::Renewal { .. } } => {
                Some(Self(around().find(|&owner| chart[owner].session.is_some())?, Kind::Renewal))
            }
            Note::Recovery { rung: Rung::Handler { when } } => around().find_map(|owner| {
                let index =
                    chart[owner].handlers.iter().position(|it| chart.excerpt(it.when.span) == *when)?;
                Some(Self(owner, Kind::Handler(index)))
            }),
            _ => None,
        }
    }
}
