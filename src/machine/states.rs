//! The life of a state: entry, children, history, rounds, completion and exit.

use std::sync::Arc;

use super::arming::Armed;
use super::tasks::Question;
use super::tree::{Doom, NodeId, Phase, Role};
use super::variables::Round;
use super::watch::Purpose;
use super::{Ending, Job, Machine, Note, Speed};
use crate::chart::{Body, History, StateId, Tab};
use crate::model::{Steps, TabId, Value, Vars};

/// What takes the place of a state that is left.
#[derive(Clone, Debug)]
pub(super) struct Arrival {
    pub target: StateId,
    /// The transition's actions, and the state and tab that they belong to.
    pub actions: Option<(StateId, Steps)>,
    pub tab: Option<TabId>,
    /// The round of the target's `for_each` to go on with.
    pub round: Option<Round>,
}

/// Where a state was when it was interrupted.
#[derive(Clone, Debug, Default)]
pub(super) struct Recall {
    child: Option<StateId>,
    round: Option<Round>,
    /// It is a region that had completed.
    done: bool,
}

impl Arrival {
    pub fn at(target: StateId, round: Option<Round>) -> Self {
        Self { target, actions: None, tab: None, round }
    }
}

impl Machine {
    pub(super) fn start(&mut self, vars: Vars) {
        let root = self.add_state(None, self.chart.main().root);
        self.tree[root].vars = Arc::new(vars);
        self.tree.root = Some(root);
    }

    /// Starts the file of a `Run`.
    pub(super) fn call(&mut self, id: NodeId, root: StateId, inputs: &Value) {
        let names = inputs.try_iter().into_iter().flatten();
        let vars: Vars =
            names.filter_map(|name| Some((name.to_string(), inputs.get_item(&name).ok()?))).collect();
        let callee = self.add_state(Some(id), root);
        self.tree[callee].scope = callee;
        self.tree[callee].vars = Arc::new(vars);
        self.tree[id].pushed = Some(callee);
    }

    pub(super) fn add_state(&mut self, parent: Option<NodeId>, state: StateId) -> NodeId {
        let id = self.tree.add(parent, Role::State, state, self.chart[state].entry.clone());
        if let Some(timeout) = self.chart[state].timeout {
            self.tree[id].timeout = timeout;
        }
        id
    }

    pub(super) fn enter(&mut self, id: NodeId) {
        let chart = self.chart.clone();
        let state = &chart[self.tree[id].state];
        if let Some(each) = &state.for_each {
            let Some(round) = &self.tree[id].round else {
                return self.ask_on_page(id, Job::Evaluate(each.items.clone()), Question::Items);
            };
            self.assign(id, &each.var, round.value.clone());
            self.tree[id].saved = Default::default();
        }
        if let Some(kind) = state.tab {
            self.tree[id].tab = self.new_tab((kind == Tab::Popup).then_some(self.tree[id].tab));
        }
        let node = &mut self.tree[id];
        node.entered = true;
        node.phase = Phase::Entered;
        node.logged_in_at = node.round.as_ref().map_or(self.now, |round| round.logged_in_at);
        let round = node.round.as_ref().map(|round| (round.index + 1, round.items.len()));
        self.epoch += 1;
        self.note(id, Note::Entered { round });
    }

    /// First makes the state's `on` count, and then, if none is taken, goes on to its children.
    pub(super) fn after_entry(&mut self, id: NodeId, speed: Speed) -> bool {
        let chart = self.chart.clone();
        let state = &chart[self.tree[id].state];
        if !self.tree[id].judged {
            if state.on.iter().filter_map(|on| on.guard.as_ref()).any(|guard| self.lacks_page_for(id, guard))
            {
                return self.ready_tab(id, true);
            }
            let mut wants = self.own_signals(id);
            // What the signals of a parent read may be set only by its children.
            wants.retain(|&mut want| state.children().is_empty() || self.can_render(want));
            match self.ensure_armed(id, wants, speed) {
                Armed::Already => self.tree[id].judged = true,
                armed => return armed == Armed::Now,
            }
            if !state.on.is_empty() {
                return true;
            }
        }
        if state.children().is_empty() {
            self.tree[id].phase = Phase::Waiting;
            return state.waits() || self.go_on(id, speed);
        }
        let node = &self.tree[id];
        let heading = node.heading.filter(|&target| target != node.state);
        let remembers = heading.is_none() && (node.deep || state.history.is_some());
        let deep = remembers && (node.deep || state.history == Some(History::Deep));
        let recalled = self.recall(id, node.state).and_then(|recall| recall.child).filter(|_| remembers);
        let children = match &state.body {
            Body::Sequence(children) => &[heading
                .map(|target| self.child_toward(node.state, target))
                .or(recalled)
                .unwrap_or(children[0])],
            _ => state.children(),
        };
        for &child in children {
            let heading = heading.filter(|&target| chart.contains(child, target));
            let child = self.add_child(id, child, heading, remembers, deep);
            self.tree[id].children.push(child);
        }
        self.tree[id].phase = Phase::Children;
        true
    }

    fn add_child(
        &mut self,
        parent: NodeId,
        state: StateId,
        heading: Option<StateId>,
        resumed: bool,
        deep: bool,
    ) -> NodeId {
        let id = self.add_state(Some(parent), state);
        let remembers = resumed || self.chart[state].history.is_some();
        let recall = self.recall(id, state).filter(|_| remembers).cloned().unwrap_or_default();
        let node = &mut self.tree[id];
        (node.heading, node.deep, node.round) = (heading, deep, recall.round);
        if deep && recall.done {
            node.phase = Phase::Done;
        }
        id
    }

    fn recall(&self, id: NodeId, state: StateId) -> Option<&Recall> {
        self.tree[self.tree[id].scope].history.get(&state)
    }

    fn child_toward(&self, parent: StateId, target: StateId) -> StateId {
        self.chart.lineage(target).find(|&state| self.chart[state].parent == Some(parent)).unwrap_or(target)
    }

    pub(super) fn children_done(&mut self, id: NodeId) {
        self.tree[id].phase = Phase::Waiting;
        for child in self.tree[id].children.clone() {
            self.doom(child, false, None);
        }
        self.forget_history(id);
    }

    /// A state that has completed, or has ended a round, starts afresh the next time.
    fn forget_history(&mut self, id: NodeId) {
        let (scope, state) = (self.tree[id].scope, self.tree[id].state);
        let history = &mut self.tree[scope].history;
        while let Some((&inner, _)) =
            history.range(state..).next().filter(|it| self.chart.contains(state, *it.0))
        {
            history.remove(&inner);
        }
    }

    pub(super) fn await_expect(&mut self, id: NodeId, speed: Speed) -> bool {
        let finish = |machine: &mut Self, id| machine.tree[id].phase = Phase::Finished;
        let state = &self.chart[self.tree[id].state];
        if !state.waits() {
            finish(self, id);
            return self.go_on(id, speed);
        }
        self.await_signals(id, state.expect.as_ref().map(|_| Purpose::Expect), speed, finish)
            || speed == Speed::Slow && self.pursue_goal(id)
    }

    pub(super) fn complete(&mut self, id: NodeId) -> bool {
        if self.tree.root == Some(id)
            && let Some(moved) = self.linger(id)
        {
            return moved;
        }
        self.settle_deed(id, true);
        self.learn(id);
        self.note(id, Note::Completed);
        self.passed(id);
        self.forget_history(id);
        if !self.count_transition(id) {
            return true;
        }
        let node = &self.tree[id];
        let state = &self.chart[node.state];
        let round = node.round.as_ref();
        let next_round =
            round.and_then(|round| Round::at(round.items.clone(), round.index + 1, node.logged_in_at));
        let (own, next, parent) = (node.state, state.next, state.parent);
        if state.children().is_empty() && Some(node.scope) == self.tree.root {
            self.last_leaf = own;
        }
        self.tree[id].phase = Phase::Done;
        match (next_round, next, parent) {
            (Some(round), ..) => self.doom(id, false, Some(Arrival::at(own, Some(round)))),
            (None, Some(target), _) => self.transit(id, Arrival::at(target, None), false),
            (None, None, Some(parent)) if matches!(self.chart[parent].body, Body::Regions(_)) => {
                self.disarm(id);
                self.drop_watches(id, |_| true);
            }
            (None, None, Some(_)) => self.doom(id, false, None),
            (None, None, None) => self.flow_done(id),
        }
        true
    }

    /// Counts a transition against the budget. Gives false if that has failed the run.
    pub(super) fn count_transition(&mut self, id: NodeId) -> bool {
        self.transitions += 1;
        let limit = self.chart.main().budget.steps;
        if self.transitions > limit {
            let message = format!(
                "the run has made {limit} transitions, and may be in an endless loop; \
                 if it needs more, raise `budget: (steps: ..)`"
            );
            self.fail(id, self.chart[self.tree[id].state].span, message);
        }
        self.transitions <= limit
    }

    fn flow_done(&mut self, id: NodeId) {
        let chart = self.chart.clone();
        let node = &self.tree[id];
        let flow = chart.flow_of(node.state);
        // An output that only a skipped state sets is `none`: it is no reason to call the work undone.
        let value = |name: &String| node.vars.get(name).cloned().unwrap_or_else(|| ().into());
        let outputs: Vars = flow.outputs.iter().map(|name| (name.clone(), value(name))).collect();
        let Some(caller) = node.parent else {
            return self.stop(Ending::Done { state: self.last_leaf, outputs });
        };
        self.remove(id);
        for (name, value) in outputs {
            self.assign(caller, &name, value);
        }
        self.step_done(caller);
    }

    /// Tells a node, and all below it, to leave. They do so innermost first, each when its task is back.
    pub(super) fn doom(&mut self, top: NodeId, silent: bool, mut arrival: Option<Arrival>) {
        for id in self.tree.subtree(top) {
            self.keep_receipt(id);
            self.cancel(id);
            self.disarm(id);
            self.drop_watches(id, |_| true);
            if !silent {
                self.remember(id, top);
            }
            self.tree[id].doom = Some(Doom { silent, leaving: false, arrival: arrival.take() });
        }
    }

    fn remember(&mut self, id: NodeId, top: NodeId) {
        let node = &self.tree[id];
        let done = node.phase == Phase::Done;
        let has_past = done && id != top || !done && (node.round.is_some() || !node.children.is_empty());
        if !node.is_state() || !has_past {
            return;
        }
        let child = node.children.first().map(|&child| &self.tree[child]).filter(|child| child.is_state());
        let recall = Recall {
            child: child.map(|child| child.state),
            round: node.round.clone().filter(|_| !done),
            done,
        };
        let (scope, state) = (node.scope, node.state);
        self.tree[scope].history.insert(state, recall);
    }

    pub(super) fn begin_exit(&mut self, id: NodeId) {
        let node = &mut self.tree[id];
        let exit = &self.chart[node.state].exit;
        let runs = node.is_state() && node.entered && !exit.is_empty();
        match &mut node.doom {
            Some(doom) if runs && !doom.silent => {
                doom.leaving = true;
                (node.steps, node.phase) = (exit.clone(), Phase::Ready);
                node.answers.clear();
                node.go_to_step(0);
            }
            _ => self.remove(id),
        }
    }

    /// Takes out a node that has nothing below it.
    pub(super) fn remove(&mut self, id: NodeId) {
        self.drop_watches(id, |_| true);
        self.outdate_marks(id);
        if self.tree[id].is_state() && self.tree[id].entered {
            self.epoch += 1;
            self.note(id, Note::Exited);
        }
        let parent = self.tree[id].parent;
        match self.tree[id].doom.as_mut().and_then(|doom| doom.arrival.take()) {
            None => self.tree.replace(id, None),
            Some(Arrival { target, actions: None, round, .. }) => return self.arrive(id, target, round),
            Some(Arrival { target, actions: Some((source, steps)), tab, round }) => {
                let transition = self.tree.add(parent, Role::Transition(target), source, steps);
                let node = &mut self.tree[transition];
                (node.tab, node.round) = (tab.unwrap_or(node.tab), round);
                node.timeout = self.chart[source].timeout.unwrap_or(node.timeout);
                self.tree.replace(id, Some(transition));
            }
        }
        self.release_unused_tabs();
    }

    /// Puts the way to `target` in the place of a node.
    pub(super) fn arrive(&mut self, id: NodeId, target: StateId, round: Option<Round>) {
        let Some(parent) = self.tree[id].parent else { return };
        let state = self.child_toward(self.tree[parent].state, target);
        let child = self.add_child(parent, state, Some(target), false, false);
        if state == target && round.is_some() {
            self.tree[child].round = round;
        }
        self.tree.replace(id, Some(child));
        self.release_unused_tabs();
    }
}
