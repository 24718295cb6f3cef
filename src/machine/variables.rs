//! Variables: their scopes, the rounds of a `for_each`, and putting them back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tree::{NodeId, Nodes, Phase};
use super::{Machine, Time};
use crate::chart::StateId;
use crate::model::{Value, Vars};

/// One round of a `for_each`.
#[derive(Clone, Debug)]
pub(super) struct Round {
    pub items: Arc<[Value]>,
    pub index: usize,
    /// The loop variable's value: the item, unless an action has set it since.
    pub value: Value,
    /// Rounds share a login.
    pub logged_in_at: Time,
}

/// What variables were before they were first changed.
#[derive(Clone, Debug, Default)]
pub(super) struct Saved(BTreeMap<String, Option<Value>>);

/// What the irreversible states below a node have set, by state and key. When the node starts over they are
/// skipped, and could not set it again.
#[derive(Clone, Debug, Default)]
pub(super) struct Receipts {
    kept: BTreeMap<(StateId, String), Vars>,
    /// From before it started over, and not yet handed back.
    owed: BTreeMap<(StateId, String), Vars>,
}

impl Receipts {
    pub fn start_over(&mut self) {
        self.owed.append(&mut self.kept);
    }
}

impl Round {
    pub fn at(items: Arc<[Value]>, index: usize, logged_in_at: Time) -> Option<Self> {
        let value = items.get(index)?.clone();
        Some(Self { items, index, value, logged_in_at })
    }
}

impl Saved {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    fn keep(&mut self, name: &str, old: &Option<Value>) {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), old.clone());
        }
    }
}

impl Machine {
    /// Begins a `for_each`.
    pub(super) fn take_items(&mut self, id: NodeId, value: &Value) {
        use minijinja::value::ValueKind;
        let is_list = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map);
        let Some(items) = value.try_iter().ok().filter(|_| is_list) else {
            let message = format!("for_each needs a list, and got {}", value.kind());
            return self.fail(id, self.chart[self.tree[id].state].span, message);
        };
        let node = &mut self.tree[id];
        node.round = Round::at(items.collect(), 0, self.now);
        if node.round.is_none() {
            node.phase = Phase::Finished;
        }
    }

    /// The variables as a node sees them. Regions share theirs, but each keeps its own loop variables.
    pub(super) fn vars_of(&self, id: NodeId) -> Arc<Vars> {
        let scope = self.tree[id].scope;
        let mut vars = self.tree[scope].vars.clone();
        if self.tree.is_within(id, |node| node.children.len() > 1) {
            let in_scope = self.tree.lineage(id).map(|id| &self.tree[id]).filter(|node| node.scope == scope);
            let loops: Vec<_> = in_scope
                .filter_map(|node| self.chart[node.state].for_each.as_ref().zip(node.round.as_ref()))
                .collect();
            for (each, round) in loops.into_iter().rev() {
                Arc::make_mut(&mut vars).insert(each.var.clone(), round.value.clone());
            }
        }
        vars
    }

    /// Sets a variable on a node's behalf.
    pub(super) fn assign(&mut self, id: NodeId, name: &str, value: Value) {
        let scope = self.tree[id].scope;
        self.refresh_undos(id, name, &value);
        let old = self.put(scope, name, Some(value.clone()));
        // What a handler or a renewal sets stays set when the state that it interrupted starts over.
        let mut own = true;
        let mut at = Some(id);
        while let Some(id) = at.filter(|&id| self.tree[id].scope == scope) {
            let node = &mut self.tree[id];
            own &= !node.is_aside();
            if own {
                node.saved.keep(name, &old);
            }
            let loops_over_it = self.chart[node.state].for_each.as_ref().is_some_and(|each| each.var == name);
            if let Some(round) = node.round.as_mut().filter(|_| loops_over_it) {
                round.value = value.clone();
            }
            at = node.parent;
        }
        if let Some(mark) = self.page_mut(id).mark.as_mut().filter(|mark| own && mark.scope == scope) {
            mark.saved.keep(name, &old);
        }
    }

    /// To be called as a node begins to leave.
    pub(super) fn keep_receipt(&mut self, id: NodeId) {
        let node = &self.tree[id];
        let Some(deed) = node.attempt.deed.as_ref().filter(|_| node.doom.is_none()) else { return };
        let (key, vars) = ((node.state, deed.key.clone()), &self.tree[node.scope].vars);
        let set: Vars =
            node.saved.names().filter_map(|name| Some((name.clone(), vars.get(name)?.clone()))).collect();
        for outer in self.tree.lineage(id).skip(1).collect::<Nodes>() {
            let outer = &mut self.tree[outer];
            let state = &self.chart[outer.state];
            let may_start_over = state.retries > 0 || state.expect.is_some() || outer.pushed.is_some();
            if may_start_over && !set.is_empty() {
                outer.receipts.get_or_insert_default().kept.insert(key.clone(), set.clone());
            }
        }
    }

    /// To be called as a state is skipped.
    pub(super) fn redeem_receipt(&mut self, id: NodeId) {
        let node = &self.tree[id];
        let Some(key) = node.attempt.deed.as_ref().map(|deed| (node.state, deed.key.clone())) else { return };
        let around: Nodes = self.tree.lineage(id).collect();
        let set = around
            .into_iter()
            .filter_map(|outer| self.tree[outer].receipts.as_mut()?.owed.remove(&key))
            .last();
        for (name, value) in set.into_iter().flatten() {
            self.assign(id, &name, value);
        }
    }

    pub(super) fn restore(&mut self, scope: NodeId, saved: Saved) {
        for (name, value) in saved.0 {
            self.put(scope, &name, value);
        }
    }

    fn put(&mut self, scope: NodeId, name: &str, value: Option<Value>) -> Option<Value> {
        self.epoch += 1;
        let vars = Arc::make_mut(&mut self.tree[scope].vars);
        let old = match (vars.get_mut(name), value.clone()) {
            (Some(slot), Some(value)) => Some(std::mem::replace(slot, value)),
            (None, Some(value)) => vars.insert(name.into(), value),
            (_, None) => vars.remove(name),
        };
        let readers =
            self.tree.nodes().filter(|(_, node)| node.watches.iter().any(|watch| watch.reads.contains(name)));
        let readers: Nodes =
            readers.filter(|(_, node)| node.scope == scope && old != value).map(|(id, _)| id).collect();
        for id in readers {
            self.drop_watches(id, |watch| watch.reads.contains(name));
        }
        old
    }
}
