//! A checked chart: the states of a workflow file, and of every file that it runs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Problems;
use super::limits::{DEFAULT_PLANNER_CALLS, DEFAULT_STEPS};
use crate::model::{Action, Expression, Guard, Pattern, Signal, Span, Steps, Template, Value};

/// A workflow that is ready to run.
#[derive(Debug)]
pub struct Chart {
    /// Each file's states in document order, one file after the other.
    pub(super) states: Vec<State>,
    /// The main file comes first.
    pub(super) flows: Vec<Flow>,
    pub(super) warnings: Problems,
    pub(super) uses_page: bool,
    pub(crate) logins: Vec<super::logins::Login>,
}

/// One workflow file.
#[derive(Debug, Default)]
pub struct Flow {
    pub name: String,
    /// The path that it was read from.
    pub file: String,
    /// Its text, with no byte order mark and with plain line feeds.
    pub source: Arc<str>,
    pub root: StateId,
    pub inputs: IndexMap<String, Input>,
    pub outputs: Vec<String>,
    /// The origins of `allow`, and those of the file's literal URLs.
    pub allow: Vec<String>,
    /// Defaults are filled in. Only the main file's counts.
    pub budget: Budget,
    pub may_write: Vec<Pattern>,
    /// Whether it reads `page`, and has no variable of that name.
    pub(crate) reads_page: bool,
    /// The files that it runs: each as written in `Run`, with its position among the chart's files.
    pub(super) runs: IndexMap<String, usize>,
    /// Where each line of the source starts.
    pub(super) lines: Vec<u32>,
    /// Where the source spells out the default of a `Secret`, in order.
    pub(super) secrets: Vec<Range<usize>>,
    pub(super) by_path: HashMap<String, StateId>,
    pub(super) by_name: HashMap<String, Vec<StateId>>,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub kind: InputKind,
    pub default: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputKind {
    Text,
    Url,
    Secret,
    Number,
    Bool,
    List,
}

/// The most that one run may spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub irreversible: u32,
    pub planner_calls: u32,
    pub steps: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { irreversible: 0, planner_calls: DEFAULT_PLANNER_CALLS, steps: DEFAULT_STEPS }
    }
}

/// A state's position in document order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StateId(pub(super) u32);

/// One state. A file's root is a state too, with an empty path.
#[derive(Debug, Default)]
pub struct State {
    pub name: String,
    /// The dotted path from its file's root.
    pub path: String,
    pub about: Option<String>,
    pub span: Span,
    pub parent: Option<StateId>,
    /// The last of its descendants, or itself.
    pub(super) last: StateId,
    pub body: Body,
    pub entry: Steps,
    pub exit: Steps,
    pub expect: Option<Cue>,
    pub on: Vec<Edge>,
    /// Where completion leads. With `None` the parent completes, or this region of it.
    pub next: Option<StateId>,
    /// Its own, or the nearest that it inherits in its file. With `None` the caller's holds.
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub tab: Option<Tab>,
    pub history: Option<History>,
    pub for_each: Option<ForEach>,
    pub handlers: Vec<Handler>,
    pub session: Option<Session>,
    pub verify: Option<Verify>,
    pub once: Option<Template>,
}

/// What is inside a state. The lists are never empty.
#[derive(Debug, Default)]
pub enum Body {
    #[default]
    Leaf,
    Sequence(Vec<StateId>),
    Regions(Vec<StateId>),
}

/// A signal and its place in the source.
#[derive(Clone, Debug)]
pub struct Cue {
    pub signal: Signal,
    pub span: Span,
}

/// An `On`.
#[derive(Debug)]
pub struct Edge {
    pub signal: Option<Signal>,
    pub guard: Option<Guard>,
    pub actions: Steps,
    pub destination: Destination,
    pub refused: bool,
    pub span: Span,
}

/// Where an [`Edge`] leads.
#[derive(Debug)]
pub enum Destination {
    Stay,
    To(StateId),
    Fail(Template),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    New,
    Popup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    Shallow,
    Deep,
}

#[derive(Debug)]
pub struct ForEach {
    pub var: String,
    pub items: Expression,
}

/// A known interruption.
#[derive(Debug)]
pub struct Handler {
    pub when: Cue,
    pub actions: Steps,
    pub then: Then,
}

/// What becomes of the state that a [`Handler`] interrupted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Then {
    #[default]
    Continue,
    Restart,
}

/// How to tell that a login is lost, and how to get it back.
#[derive(Debug)]
pub struct Session {
    pub expired: Cue,
    pub renew: Steps,
    pub lifetime: Option<Duration>,
}

/// How to find out whether an irreversible action took place.
#[derive(Debug)]
pub struct Verify {
    pub actions: Steps,
    pub done: Cue,
    pub not_done: Option<Cue>,
}

impl Chart {
    /// The file that the run starts in.
    pub fn main(&self) -> &Flow {
        &self.flows[0]
    }

    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    /// The file that a state stands in.
    pub fn flow_of(&self, state: StateId) -> &Flow {
        &self.flows[self[state].span.file as usize]
    }

    /// The file that `Run(file)` means in a state.
    pub fn flow_run_by(&self, state: StateId, file: &str) -> &Flow {
        &self.flows[self.flow_of(state).runs[file]]
    }

    pub fn states(&self) -> impl Iterator<Item = (StateId, &State)> {
        (0..).map(StateId).zip(&self.states)
    }

    /// A state and those around it, innermost first.
    pub fn lineage(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&id| self[id].parent)
    }

    /// Whether `inner` is `outer` or lies inside it.
    pub fn contains(&self, outer: StateId, inner: StateId) -> bool {
        (outer..=self[outer].last).contains(&inner)
    }
}

impl Flow {
    /// Its text without the defaults of its secrets. Every line keeps its number.
    pub fn public_source(&self) -> String {
        let mut source = self.source.to_string();
        for range in self.secrets.iter().rev().cloned() {
            let breaks = "\n".repeat(source[range.clone()].matches('\n').count());
            source.replace_range(range, &format!("\"[secret]\"{breaks}"));
        }
        source
    }
}

impl std::ops::Index<StateId> for Chart {
    type Output = State;

    fn index(&self, id: StateId) -> &State {
        &self.states[id.0 as usize]
    }
}

impl State {
    pub fn children(&self) -> &[StateId] {
        match &self.body {
            Body::Leaf => &[],
            Body::Sequence(children) | Body::Regions(children) => children,
        }
    }

    /// Every action that is written in it, also inside another. Those of its children are left out.
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        let lists = [&self.entry, &self.exit]
            .into_iter()
            .chain(self.on.iter().map(|on| &on.actions))
            .chain(self.handlers.iter().map(|handler| &handler.actions))
            .chain(self.session.iter().map(|session| &session.renew))
            .chain(self.verify.iter().map(|verify| &verify.actions));
        let mut to_see: Vec<_> = lists.flat_map(|steps| steps.iter().map(|step| &step.action)).collect();
        std::iter::from_fn(move || {
            let action = to_see.pop()?;
            to_see.extend(action.wrapped());
            if let Action::Poll(steps, ..) | Action::Undoable(_, steps) = action {
                to_see.extend(steps.iter().map(|step| &step.action));
            }
            Some(action)
        })
    }

    /// Whether its entry ends with an irreversible action.
    pub fn is_irreversible(&self) -> bool {
        self.entry.last().is_some_and(|step| step.action.is_irreversible())
    }

    /// How long a page has to show before a plan for it is followed, if it never comes to rest. One that is
    /// only slow to show its target looks the same for a moment.
    pub(crate) fn plan_lull(&self) -> Duration {
        Duration::from_secs(1).min(self.timeout.unwrap_or(super::DEFAULT_TIMEOUT) / 2)
    }

    /// Whether it waits for a signal, and does not simply complete when its work is done.
    pub fn waits(&self) -> bool {
        let listens = |edge: &Edge| edge.signal.as_ref().is_some_and(|signal| !signal.is_timeout());
        self.expect.is_some() || matches!(self.body, Body::Leaf) && self.on.iter().any(listens)
    }

    /// Whether it can complete, as far as can be told without looking at its children.
    pub(crate) fn may_complete(&self) -> bool {
        self.expect.is_some() || self.for_each.is_some() || self.ends_by_itself()
    }

    /// Whether it neither waits nor is sure to be left by an `On`.
    pub(crate) fn ends_by_itself(&self) -> bool {
        !self.waits() && self.sure_destination().is_none()
    }

    /// Where it is sure to go, because an `On` has neither signal nor guard.
    pub(super) fn sure_destination(&self) -> Option<&Destination> {
        let is_sure = |edge: &&Edge| edge.signal.is_none() && edge.guard.is_none();
        self.on
            .iter()
            .find(is_sure)
            .map(|edge| &edge.destination)
            .filter(|it| !matches!(it, Destination::Stay))
    }
}
