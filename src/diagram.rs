//! Turns a chart into a diagram, with the path that a run took.

use std::collections::HashMap;
use std::time::Duration;

use humantime::format_duration;
use rutter_viz::{Cause, Diagram, Kind, Link, Node, NodeId, Status};

use crate::chart::{Body, Chart, DEFAULT_TIMEOUT, Destination, Edge, Flow, State, StateId};
use crate::model::{Action, Guard, Signal, Step, Steps};

/// Where a run went.
#[derive(Default)]
pub(crate) struct Trail {
    pub counts: HashMap<(StateId, Passage), usize>,
    pub stops: HashMap<StateId, Status>,
}

/// A way into or out of a state.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Passage {
    Entered,
    /// It was entered as the first of its parent's children, or as a region.
    Started,
    Completed,
    Took(usize),
}

impl Chart {
    /// A picture of the main file. A file that it runs is one line in the state that runs it.
    pub fn diagram(&self) -> Diagram {
        self.draw(self.main(), None).0
    }

    /// A picture of one file, and the node of each of its states.
    pub(crate) fn draw(&self, flow: &Flow, trail: Option<&Trail>) -> (Diagram, HashMap<StateId, NodeId>) {
        let root = flow.root;
        let mut diagram = Diagram::new(&flow.name);
        diagram.notes = self[root].about.iter().cloned().chain(notes(&self[root])).collect();
        diagram.shows_run = trail.is_some();
        let mut drawing =
            Drawing { chart: self, trail, diagram, nodes: HashMap::new(), marks: HashMap::new() };
        let states = || self.states().filter(|&(id, _)| self.contains(root, id));
        states().for_each(|(id, state)| drawing.add_state(id, state));
        states().for_each(|(id, state)| drawing.add_links(id, state));
        (drawing.diagram, drawing.nodes)
    }
}

impl Trail {
    pub fn count(&self, state: StateId, passage: Passage) -> usize {
        self.counts.get(&(state, passage)).copied().unwrap_or(0)
    }
}

struct Drawing<'a> {
    chart: &'a Chart,
    trail: Option<&'a Trail>,
    diagram: Diagram,
    /// The root has none: it is the whole sheet.
    nodes: HashMap<StateId, NodeId>,
    marks: HashMap<(StateId, Kind), NodeId>,
}

impl Drawing<'_> {
    fn count(&self, state: StateId, passage: Passage) -> usize {
        self.trail.map_or(0, |trail| trail.count(state, passage))
    }

    fn timeout(&self, state: &State) -> String {
        let fallback = Some(DEFAULT_TIMEOUT).filter(|_| state.span.file == 0);
        state.timeout.or(fallback).map_or("the caller's timeout".into(), duration)
    }

    fn add_state(&mut self, id: StateId, state: &State) {
        if let Some(parent) = state.parent {
            let kind = match state.body {
                Body::Leaf if state.is_irreversible() => Kind::Irreversible,
                Body::Leaf => Kind::State,
                Body::Sequence(_) => Kind::Sequence,
                Body::Regions(_) => Kind::Parallel,
            };
            let node = Node {
                about: state.about.clone(),
                steps: lines(&state.entry),
                notes: notes(state),
                visits: self.count(id, Passage::Entered),
                stop: self.trail.and_then(|trail| trail.stops.get(&id).copied()),
                ..Node::new(kind, &state.name, self.nodes.get(&parent).copied())
            };
            self.nodes.insert(id, self.diagram.add(node));
        }
    }

    fn add_links(&mut self, id: StateId, state: &State) {
        let first = match &state.body {
            Body::Sequence(children) => &children[..1],
            _ => state.children(),
        };
        for child in first {
            let start = self.mark(id, Kind::Start);
            let link = Link { taken: self.count(*child, Passage::Started), ..Link::default() };
            self.diagram.link(start, self.nodes[child], link);
        }
        if let Some(parent) = state.parent.filter(|_| state.may_complete()) {
            let link = Link {
                trigger: state.expect.as_ref().map(|cue| cue.signal.to_string()),
                timeout: state.expect.as_ref().map(|_| self.timeout(state)),
                taken: self.count(id, Passage::Completed),
                ..Link::default()
            };
            match state.next {
                Some(next) => self.transition(id, next, link),
                None => {
                    let end = self.mark(parent, Kind::End);
                    self.diagram.link(self.nodes[&id], end, link);
                }
            }
        }
        for (position, edge) in state.on.iter().enumerate() {
            self.add_edge(id, state, edge, self.count(id, Passage::Took(position)));
        }
    }

    fn add_edge(&mut self, id: StateId, state: &State, edge: &Edge, taken: usize) {
        let (cause, trigger) = match &edge.signal {
            Some(Signal::Timeout) => (Cause::Timeout, Some(format!("Timeout after {}", self.timeout(state)))),
            signal => (Cause::Event, signal.as_ref().map(Signal::to_string)),
        };
        let guard = edge.guard.as_ref().map(|guard| match guard {
            Guard::Expr(expression) => expression.0.to_string(),
            other => other.to_string(),
        });
        let mut steps = lines(&edge.actions);
        steps.extend(edge.refused.then(|| "counts as refused".to_owned()));
        let link = Link { cause, trigger, guard, timeout: None, steps, taken };
        match &edge.destination {
            Destination::To(target) => self.transition(id, *target, link),
            Destination::Stay => {
                let here = self.within(id);
                self.diagram.link(here, here, link);
            }
            Destination::Fail(message) => {
                let beside = state.parent.and_then(|parent| self.nodes.get(&parent).copied());
                let failure =
                    self.diagram.add(Node::new(Kind::Failure, format!("fail: {}", message.0), beside));
                let from = self.nodes.get(&id).copied().unwrap_or_else(|| self.within(id));
                self.diagram.link(from, failure, link);
            }
        }
    }

    /// An arrow between a group and something inside it begins or ends at a mark in the group.
    fn transition(&mut self, from: StateId, to: StateId, link: Link) {
        let tail = match (self.chart.contains(from, to), link.cause) {
            (false, _) => self.nodes[&from],
            (true, Cause::Completion) if !self.chart[from].children().is_empty() => {
                self.mark(from, Kind::End)
            }
            (true, _) => self.within(from),
        };
        let is_around = self.chart.contains(to, from) && !self.chart[to].children().is_empty();
        let head = if is_around { self.mark(to, Kind::Start) } else { self.nodes[&to] };
        self.diagram.link(tail, head, link);
    }

    /// A leaf itself, or what stands for any state of a group.
    fn within(&mut self, id: StateId) -> NodeId {
        if self.chart[id].children().is_empty() { self.nodes[&id] } else { self.mark(id, Kind::Anywhere) }
    }

    /// A group's mark of this kind. It is drawn only once something needs it.
    fn mark(&mut self, group: StateId, kind: Kind) -> NodeId {
        let name = if kind == Kind::Anywhere { "in any state here" } else { "" };
        let add = || self.diagram.add(Node::new(kind, name, self.nodes.get(&group).copied()));
        *self.marks.entry((group, kind)).or_insert_with(add)
    }
}

/// What holds for a state besides its entry and its transitions.
fn notes(state: &State) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(state.for_each.iter().map(|each| format!("for each {} in {}", each.var, each.items.0)));
    notes.extend(state.once.iter().map(|key| format!("once for {}", key.0)));
    notes.extend(state.tab.map(|tab| format!("tab: {tab:?}")));
    notes.extend(state.history.map(|history| format!("history: {history:?}")));
    notes.extend((state.retries > 0).then(|| format!("retries: {}", state.retries)));
    notes.extend(state.verify.iter().map(|verify| format!("verified by {}", verify.done.signal)));
    if let Some(session) = &state.session {
        notes.push(format!("login lost: {}", session.expired.signal));
        notes.push(format!("renew: {}", lines(&session.renew).join(", ")));
        notes.extend(session.lifetime.map(|lifetime| format!("login lasts {}", duration(lifetime))));
    }
    for handler in &state.handlers {
        notes.push(format!("when {}: {}", handler.when.signal, lines(&handler.actions).join(", ")));
    }
    notes.extend(state.exit.iter().map(|step| format!("exit: {step}")));
    notes
}

fn lines(steps: &Steps) -> Vec<String> {
    let spell = |step: &Step| match &step.action {
        Action::Poll(steps, guard, interval) => {
            let head = format!("Poll every {} until {guard}:", duration(*interval));
            std::iter::once(head).chain(lines(steps).iter().map(|line| format!("↻ {line}"))).collect()
        }
        action => vec![action.to_string()],
    };
    steps.iter().flat_map(spell).collect()
}

fn duration(duration: Duration) -> String {
    format_duration(duration).to_string()
}
