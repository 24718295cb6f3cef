//! Taking back `Undoable` actions, last first, as far as the latest irreversible one.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::ending::Status;
use super::tree::{NodeId, Nodes, Phase, Role, Tree};
use super::{Deed, Ending, Machine, Note, Rung};
use crate::chart::StateId;
use crate::model::{Action, Steps, TabId, Value, Vars};

#[derive(Clone, Debug)]
pub(super) enum Undo {
    Action(Reversal),
    /// An irreversible action that is done or in doubt.
    Barrier(Deed),
}

/// How to take one action back.
#[derive(Clone, Debug)]
pub(super) struct Reversal {
    state: StateId,
    /// The script that the `Undoable` stands in, and its position there.
    script: Steps,
    step: usize,
    tab: TabId,
    url: String,
    document: u64,
    /// The variables as they were then.
    vars: Vec<(String, Value)>,
    /// What its round or file went on to read, such as the number of a draft.
    later: Vars,
}

impl Reversal {
    /// The action, and those that take it back.
    fn parts(&self) -> (&Action, &Steps) {
        self.script[self.step].action.undo().expect("only an `Undoable` is recorded")
    }
}

/// The `Undoable`s of one round or file, which still take in what it reads. One takes the next value of each
/// variable that the round had not set when it first came to that `Undoable`, also if a loop has led there again.
#[derive(Clone, Debug, Default)]
pub(super) struct OpenUndos {
    /// The sequence number of each one's latest action, by its place in the source, in the order of first arrival.
    latest: IndexMap<u32, u64>,
    /// For each variable, how many of them came before it was first set.
    came_before: BTreeMap<String, usize>,
}

/// The undoing that is under way.
#[derive(Clone, Debug)]
pub(super) struct Undoing {
    /// The failure that set it off, unless a person did.
    failure: Option<Ending>,
    count: usize,
}

impl Machine {
    /// To be called when a node's current step is done.
    pub(super) fn record_undo(&mut self, id: NodeId) {
        let node = &self.tree[id];
        if node.steps.get(node.next_step).is_none_or(|step| step.action.undo().is_none())
            || self.undoing.is_some()
        {
            return;
        }
        let reversal = Reversal {
            state: node.state,
            script: node.steps.clone(),
            step: node.next_step,
            tab: node.tab,
            url: self.page(id).url.clone(),
            document: self.page(id).document,
            vars: self.vars_of(id).iter().map(|(name, value)| (name.clone(), value.clone())).collect(),
            later: Vars::new(),
        };
        let (place, round) = (node.steps[node.next_step].span.start, self.rounds_around(id).next());
        let seq = self.next_serial();
        self.undos.push((seq, Undo::Action(reversal)));
        self.tree[round.unwrap_or(id)].open_undos.get_or_insert_default().latest.insert(place, seq);
    }

    /// To be called as a node sets a variable.
    pub(super) fn refresh_undos(&mut self, id: NodeId, name: &str, value: &Value) {
        for round in self.rounds_around(id).collect::<Nodes>() {
            let open = self.tree[round].open_undos.get_or_insert_default();
            let count = open.came_before.get(name).copied().unwrap_or_else(|| {
                open.came_before.insert(name.into(), open.latest.len());
                open.latest.len()
            });
            for seq in open.latest.values().take(count) {
                if let Ok(at) = self.undos.binary_search_by_key(seq, |(seq, _)| *seq)
                    && let Undo::Action(reversal) = &mut self.undos[at].1
                {
                    reversal.later.entry(name.into()).or_insert_with(|| value.clone());
                }
            }
        }
    }

    /// The rounds that a node is in, innermost first, and then the root of its file.
    fn rounds_around(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let scope = self.tree[id].scope;
        let is_round =
            move |&id: &NodeId| id == scope || self.tree[id].scope == scope && self.tree[id].round.is_some();
        self.tree.lineage(id).filter(is_round)
    }

    /// What is about to be done again, and left no trace the first time, needs undoing only once.
    pub(super) fn forget_undos_since(&mut self, tab: TabId, seq: u64) {
        let from = self.undos.partition_point(|(own, _)| *own <= seq);
        self.undos
            .extract_if(from.., |(_, undo)| matches!(undo, Undo::Action(it) if it.tab == tab))
            .for_each(drop);
    }

    pub(super) fn bar_undo(&mut self, id: NodeId) {
        // With nothing behind it, a barrier would only take up room.
        if let Some(deed) = self.tree[id].attempt.deed.clone().filter(|_| !self.undos.is_empty()) {
            let seq = self.next_serial();
            self.undos.push((seq, Undo::Barrier(deed)));
        }
    }

    pub(super) fn unbar_undo(&mut self, deed: &Deed) {
        self.undos.retain(|(_, undo)| !matches!(undo, Undo::Barrier(barred) if barred == deed));
    }

    pub(super) fn undo_after(&mut self, failure: Ending) {
        let Some(undoing) = self.undoing.take() else {
            self.undoing = Some(Undoing { failure: Some(failure), count: 0 });
            return self.next_undo();
        };
        // What comes earlier may depend on this having been undone, so the rest is left as it is.
        let (Ending::Failed { state, span, message }, Some((_, Undo::Action(reversal)))) =
            (&failure, self.undos.last())
        else {
            return self.stop(failure);
        };
        let stuck = format!("{} could not be undone: {message}", reversal.parts().0);
        self.stop(match undoing.failure {
            Some(Ending::Failed { state, span, message }) => {
                Ending::Failed { state, span, message: format!("{message}\n{stuck}") }
            }
            _ => Ending::Failed { state: *state, span: *span, message: stuck },
        });
    }

    pub(super) fn undo_on_request(&mut self) {
        self.lose_browser();
        self.undoing = Some(Undoing { failure: None, count: 0 });
        self.next_undo();
    }

    pub(super) fn undo_done(&mut self, id: NodeId) -> bool {
        if let Some(moved) = self.linger(id) {
            return moved;
        }
        self.undos.pop();
        self.undoing.iter_mut().for_each(|undoing| undoing.count += 1);
        self.next_undo();
        true
    }

    fn next_undo(&mut self) {
        let Some((_, Undo::Action(reversal))) = self.undos.last().cloned() else {
            let Some(Undoing { failure, count }) = self.undoing.take() else { return };
            return self.stop(match failure {
                Some(Ending::Failed { state, span, message }) if count > 0 => Ending::Failed {
                    state,
                    span,
                    message: format!("{message}\nUndoable actions undone: {count}"),
                },
                failure => failure.unwrap_or(Ending::Undone { count }),
            });
        };
        for id in self.tree.in_order() {
            self.drop_watches(id, |_| true);
        }
        self.forget_marks();
        (self.tree, self.status) = (Tree::default(), Status::Running);
        let id = self.set_stage(&reversal);
        self.note(id, Note::Recovery { rung: Rung::Undo { action: reversal.parts().0.to_string() } });
        let page = self.page_mut(id);
        (page.trouble, page.mishap, page.setback) = (None, None, None);
        let is_same_page =
            reversal.tab == TabId(0) && page.document == reversal.document && page.url == reversal.url;
        page.reopen = Some(reversal.url).filter(|url| !is_same_page && !url.is_empty());
    }

    /// Puts the undo actions inside the states that the action stood in, for their handlers and sessions.
    fn set_stage(&mut self, reversal: &Reversal) -> NodeId {
        let chart = self.chart.clone();
        let vars = Arc::new(Vars::from_iter(reversal.vars.iter().cloned().chain(reversal.later.clone())));
        let mut parent = None;
        let states: Vec<_> = chart.lineage(reversal.state).collect();
        let backdrop = states.into_iter().rev().map(|state| (Role::Backdrop, state, Steps::default()));
        for (role, state, steps) in backdrop.chain([(Role::Undo, reversal.state, reversal.parts().1.clone())])
        {
            let id = self.tree.add(parent, role, state, steps);
            let node = &mut self.tree[id];
            node.timeout = chart[state].timeout.unwrap_or(node.timeout);
            match parent.replace(id) {
                None => (self.tree[id].vars, self.tree.root) = (vars.clone(), Some(id)),
                Some(parent) => {
                    (self.tree[parent].pushed, self.tree[parent].phase) = (Some(id), Phase::Waiting)
                }
            }
        }
        parent.expect("the undo actions were added")
    }
}
