//! Reads one workflow file into states.
//!
//! Reading goes on after a mistake, with the near name or a stand-in in its place, so that all mistakes are
//! reported at once. Names that need the whole chart to be judged are only noted, as [`Mentions`].

mod actions;
mod brackets;
mod calls;
mod fragment;
mod node;
mod signals;
mod states;
mod syntax;
mod targets;
mod texts;
mod workflow;

use std::collections::BTreeSet;

use super::problem::{Finding, Findings};
use super::{Flow, State, StateId};
use crate::model::{Span, Template};
use node::Node;
pub(crate) use texts::is_variable_name;

/// The names that a file uses and defines.
#[derive(Default)]
pub(super) struct Mentions {
    /// Whether its syntax is so wrong that nothing is known of it.
    pub unreadable: bool,
    /// Whether a part that may have set a variable or led to a state could not be read.
    pub has_gaps: bool,
    pub uses_page: bool,
    pub states_its_budget: bool,
    pub assigned: BTreeSet<String>,
    pub variables: Vec<(String, Span)>,
    /// What looks like `{{ name }}` in a script.
    pub in_scripts: Vec<(String, Span)>,
    pub outputs: Vec<(String, Span)>,
    pub states: Vec<StateMention>,
    pub raised: BTreeSet<String>,
    pub awaited: Vec<(String, Span)>,
    pub runs: Vec<RunMention>,
    /// Each `once`.
    pub keys: Vec<(StateId, Span)>,
}

pub(super) struct StateMention {
    pub from: StateId,
    pub name: String,
    pub span: Span,
    pub usage: Usage,
}

/// What a state is named for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    Next,
    /// The `to` of the `On` at this position.
    Edge(usize),
    Guard,
}

pub(super) struct RunMention {
    pub from: StateId,
    pub file: String,
    pub span: Span,
    pub given: Vec<(String, Span, Template)>,
    pub list: List,
}

/// The list that an action stands in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    Entry,
    Undo,
    /// By its name, as it is told to a user.
    Other(&'static str),
}

/// Fills in `flow` from its source, and adds its states. There is a root state whatever the source holds.
pub(super) fn file(
    index: u32,
    flow: &mut Flow,
    states: &mut Vec<State>,
    findings: &mut Findings,
) -> Mentions {
    let source = flow.source.clone();
    flow.root = StateId(states.len() as u32);
    states.push(State { span: Span { file: index, start: 0, end: 0 }, last: flow.root, ..State::default() });
    let state = flow.root;
    let mut reader =
        Reader { source: &source, file: index, flow, states, state, findings, mentions: Mentions::default() };
    reader.mentions.unreadable = reader.workflow().is_none();
    reader.mentions
}

struct Reader<'a> {
    source: &'a str,
    file: u32,
    flow: &'a mut Flow,
    states: &'a mut Vec<State>,
    /// The state that is being read.
    state: StateId,
    findings: &'a mut Findings,
    mentions: Mentions,
}

impl Reader<'_> {
    fn span(&self, node: Node) -> Span {
        let start = node.0.as_ptr().addr() - self.source.as_ptr().addr();
        Span { file: self.file, start: start as u32, end: (start + node.0.len()) as u32 }
    }

    fn error(&mut self, node: Node, message: impl Into<String>) -> &mut Finding {
        self.findings.error(self.span(node), message)
    }

    fn mention_state(&mut self, node: Node, usage: Usage) -> String {
        let Some(name) = self.string(node) else { return String::new() };
        let (from, span) = (self.state, self.span(node));
        self.mentions.states.push(StateMention { from, name: name.clone(), span, usage });
        name
    }
}
