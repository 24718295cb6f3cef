//! Choosing transitions, by the SCXML algorithm: the first enabled `On` of each innermost state or of its
//! nearest ancestor, less those that conflict.

use super::states::Arrival;
use super::tasks::Question;
use super::tree::{Node, NodeId, Nodes, Phase, Role};
use super::watch::Purpose;
use super::{Job, Machine, Note};
use crate::chart::{Body, Destination, Edge, StateId};
use crate::model::{Action, Hitch, Signal};

/// An `On` that can be taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Enabled {
    pub source: NodeId,
    pub index: usize,
}

/// A guard has been put to the host, and nothing can be chosen until it answers.
pub(super) struct Asking;

impl Machine {
    pub(super) fn take_transitions(&mut self) -> bool {
        let Some(root) = self.tree.root.filter(|_| !self.is_too_early()) else { return false };
        let mut enabled = Vec::new();
        for tip in self.tree.tips(root) {
            match self.first_enabled(tip) {
                Err(Asking) => return true,
                Ok(found) => enabled.extend(found.filter(|found| !enabled.contains(found))),
            }
        }
        let chosen = self.without_conflicts(&enabled);
        enabled.retain(|edge| !chosen.contains(edge));
        // An `On` that stays in its state needs the stage for its actions, which may take a moment to clear.
        let chosen: Vec<_> = chosen.into_iter().filter(|&edge| self.clear_stage_for(edge)).collect();
        for &edge in &chosen {
            self.use_up_signal(edge, edge.source);
            enabled.iter().for_each(|loser| self.use_up_signal(edge, loser.source));
        }
        // One that stays goes last, or another that leaves its state would take its actions away.
        let (moves, stays): (Vec<_>, Vec<_>) =
            chosen.iter().partition(|&&edge| self.exit_root(edge).is_some());
        for &edge in moves.iter().chain(&stays) {
            if self.question.is_none() && self.is_running() {
                self.take(edge);
            }
        }
        !chosen.is_empty()
    }

    /// Whether a region has an `On` to try while another is still being entered. That takes no time, and is
    /// finished first, so that each region sees the others and their transitions are taken together.
    fn is_too_early(&self) -> bool {
        let mut entering = self.tree.runnable();
        if entering.len() == 1 {
            return false;
        }
        entering.retain(|id| self.is_entering(*id));
        self.tree.nodes().any(|(source, node)| {
            node.judged
                && entering.iter().any(|&id| !self.tree.contains(source, id))
                && (0..self.chart[node.state].on.len())
                    .any(|index| self.is_triggered(Enabled { source, index }))
        })
    }

    fn is_entering(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let has_quick_work = match node.phase {
            _ if node.doom.is_some() && !node.is_leaving() => true,
            Phase::New | Phase::Entered | Phase::Ready => true,
            Phase::Ran => node.is_state() || node.in_transit(),
            Phase::Script => self
                .current_step(id)
                .is_none_or(|step| matches!(step.action, Action::Set(..) | Action::Raise(_))),
            _ => false,
        };
        node.hitch.is_none() && (self.is_arming(id) || has_quick_work && node.task.is_none())
    }

    fn first_enabled(&mut self, tip: NodeId) -> Result<Option<Enabled>, Asking> {
        let mut at = Some(tip);
        while let Some(source) = at {
            let node = &self.tree[source];
            at = node.parent;
            let count = if node.judged { self.chart[node.state].on.len() } else { 0 };
            for edge in (0..count).map(|index| Enabled { source, index }) {
                if !self.is_triggered(edge) || self.must_wait(edge) {
                    continue;
                }
                if self.guard_holds(edge)? {
                    return Ok(Some(edge));
                }
                for watch in self.watches_of(edge) {
                    watch.consume();
                    watch.declined = true;
                }
            }
        }
        Ok(None)
    }

    fn watches_of(&mut self, edge: Enabled) -> impl Iterator<Item = &mut super::watch::Watch> {
        self.tree[edge.source]
            .watches
            .iter_mut()
            .filter(move |watch| watch.purpose == Purpose::Edge(edge.index))
    }

    fn is_triggered(&self, Enabled { source, index }: Enabled) -> bool {
        let node = &self.tree[source];
        if self.chart[node.state].on[index].signal.is_none() {
            return !node.taken.contains(&index);
        }
        let mut watches = node.watches.iter().filter(|watch| watch.purpose == Purpose::Edge(index));
        watches.any(|watch| watch.latched || watch.declined && watch.holds())
    }

    /// A transition that is under way is finished first, and an `On` does not interrupt its own actions.
    pub(super) fn must_wait(&self, edge: Enabled) -> bool {
        let busy =
            |top, test: fn(&Node) -> bool| self.tree.subtree(top).into_iter().any(|id| test(&self.tree[id]));
        let fails = |taken| matches!(self.edge(taken).destination, Destination::Fail(_));
        let is_failing = |(_, node): (_, &Node)| matches!(node.role, Role::Reaction(taken) if fails(taken));
        self.tree.nodes().any(is_failing)
            || match self.exit_root(edge) {
                Some(domain) => busy(domain, Node::in_transit),
                None => busy(edge.source, |node| node.in_transit() || matches!(node.role, Role::Reaction(_))),
            }
    }

    pub(super) fn guard_holds(&mut self, Enabled { source, index }: Enabled) -> Result<bool, Asking> {
        let Some(guard) = &self.chart[self.tree[source].state].on[index].guard else { return Ok(true) };
        match self.tree[source].verdicts.get(&index) {
            Some(&(epoch, verdict)) if epoch == self.epoch => Ok(verdict),
            _ if self.lacks_page_for(source, guard) => Ok(false),
            _ => {
                self.ask(source, Job::Judge(guard.clone()), Question::EdgeGuard(index));
                Err(Asking)
            }
        }
    }

    pub(super) fn guard_failed(&mut self, id: NodeId, index: usize, hitch: Hitch) {
        if hitch == Hitch::Crashed {
            self.tree[id].verdicts.insert(index, (self.epoch, false));
            return self.crashed(Some(self.tree[id].tab));
        }
        let span = self.chart[self.tree[id].state].on[index].span;
        self.fail(id, span, format!("the guard could not be judged: {hitch}"));
    }

    /// The node below which everything is left. SCXML calls it the transition's domain.
    fn exit_root(&self, edge: Enabled) -> Option<NodeId> {
        match self.edge(edge).destination {
            Destination::Stay | Destination::Fail(_) => None,
            Destination::To(target) => Some(self.domain(edge.source, target)),
        }
    }

    fn edge(&self, Enabled { source, index }: Enabled) -> &Edge {
        &self.chart[self.tree[source].state].on[index]
    }

    /// The nearest sequence that holds both the source and the target strictly inside it.
    pub(super) fn domain(&self, source: NodeId, target: StateId) -> NodeId {
        let scope = self.tree[source].scope;
        let mut around = self.tree.lineage(source).skip(1).take_while(|&id| self.tree[id].scope == scope);
        let holds_target = |&id: &NodeId| {
            let state = self.tree[id].state;
            let is_sequence = self.tree[id].is_state() && matches!(self.chart[state].body, Body::Sequence(_));
            is_sequence && state != target && self.chart.contains(state, target)
        };
        around.find(holds_target).unwrap_or(scope)
    }

    /// Of two that leave the same state, the one from further inside wins, else the earlier.
    fn without_conflicts(&self, enabled: &[Enabled]) -> Vec<Enabled> {
        let conflict = |a: Enabled, b: Enabled| {
            let nested = |(a, b)| self.tree.contains(a, b) || self.tree.contains(b, a);
            self.exit_root(a).zip(self.exit_root(b)).is_some_and(nested)
        };
        let mut chosen: Vec<Enabled> = Vec::new();
        for &edge in enabled {
            let overrides = |other: &Enabled| {
                other.source != edge.source && self.tree.contains(other.source, edge.source)
            };
            if chosen.iter().filter(|&&other| conflict(edge, other)).all(overrides) {
                chosen.retain(|&other| !conflict(edge, other));
                chosen.push(edge);
            }
        }
        chosen
    }

    fn clear_stage_for(&mut self, edge: Enabled) -> bool {
        let needs_stage = self.exit_root(edge).is_none() && !self.edge(edge).actions.is_empty();
        !needs_stage || !self.cancel(self.stage_of(edge))
    }

    /// The node that the actions of an `On` that stays are pushed on.
    fn stage_of(&self, edge: Enabled) -> NodeId {
        let node = &self.tree[edge.source];
        let seen =
            node.watches.iter().find(|watch| watch.purpose == Purpose::Edge(edge.index) && watch.holds());
        self.acting_node(edge.source, seen.map_or(node.tab, |watch| watch.tab)).unwrap_or(edge.source)
    }

    /// One occurrence serves one `On`: the later and outer ones that heard the same do not get it, nor do
    /// those that lost a conflict with it. Takes it from `listener` and the states around that.
    fn use_up_signal(&mut self, edge: Enabled, listener: NodeId) {
        let chart = self.chart.clone();
        let Some(taken) = &chart[self.tree[edge.source].state].on[edge.index].signal else { return };
        let is_shared = |part: &Signal| part.parts().is_empty() && taken.contains(&|own| own == part);
        for source in self.tree.lineage(listener).collect::<Nodes>() {
            for (index, on) in chart[self.tree[source].state].on.iter().enumerate() {
                let Some(signal) = &on.signal else { continue };
                for watch in self.watches_of(Enabled { source, index }).filter(|it| it.latched || it.declined)
                {
                    watch.give_up(signal, &is_shared);
                }
            }
        }
    }

    pub(super) fn take(&mut self, edge: Enabled) {
        let Enabled { source, index } = edge;
        let chart = self.chart.clone();
        let state = self.tree[source].state;
        let on = &chart[state].on[index];
        self.note(source, Note::Took { on: index });
        self.tree[source].verdicts.remove(&index);
        if !self.count_transition(source) {
            return;
        }
        for id in self.tree.subtree(source) {
            if on.refused {
                self.settle_deed(id, false);
            }
            if on.signal.is_some() {
                self.leave_trouble_to_author(id);
            }
        }
        match &on.destination {
            Destination::Stay | Destination::Fail(_) if !on.actions.is_empty() => {
                self.push_for(self.stage_of(edge), source, Role::Reaction(edge), on.actions.clone());
            }
            Destination::Stay | Destination::Fail(_) => self.after_reaction(edge),
            &Destination::To(target) => {
                let node = &self.tree[source];
                // Going back into itself tries the round again. It does not begin the loop anew.
                let round = node.round.clone().filter(|_| target == state);
                let actions = (!on.actions.is_empty()).then(|| (state, on.actions.clone()));
                let tab = actions.as_ref().map(|_| node.tab);
                self.transit(source, Arrival { target, actions, tab, round }, false);
            }
        }
    }

    pub(super) fn after_reaction(&mut self, Enabled { source, index }: Enabled) {
        let on = &self.chart[self.tree[source].state].on[index];
        match &on.destination {
            Destination::Fail(message) => {
                self.ask(source, Job::Render(message.clone()), Question::FailMessage(on.span))
            }
            _ if on.signal.is_none() => self.tree[source].taken.push(index),
            _ => {}
        }
    }

    /// Leaves all that lies between a source and the arrival's target.
    pub(super) fn transit(&mut self, source: NodeId, arrival: Arrival, silent: bool) {
        let domain = self.domain(source, arrival.target);
        if let Some(pushed) = self.tree[domain].pushed {
            self.doom(pushed, true, None);
        }
        let top = self.tree[domain].children.first().copied().unwrap_or_else(|| {
            // The file's root has no child yet, or no longer: one that was never entered holds the place.
            let holder = self.add_state(Some(domain), arrival.target);
            self.tree[domain].children.push(holder);
            self.tree[domain].phase = Phase::Children;
            holder
        });
        if !silent {
            self.tree.subtree(top).into_iter().for_each(|id| self.passed(id));
        }
        self.doom(top, silent, Some(arrival));
    }
}
