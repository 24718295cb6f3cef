//! Taking back `Undoable` actions, last first, as far as the latest irreversible one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ending::Status;
use super::tree::{NodeId, Phase, Role, Tree};
use super::{Deed, Ending, Machine, Note, Rung};
use crate::chart::StateId;
use crate::model::{Action, Steps, TabId, Value, Vars};

#[derive(Clone, Debug)]
pub(super) enum Undo {
    Action(Box<Reversal>),
    /// An irreversible action that is done or in doubt.
    Barrier(Deed),
}

/// How to take one action back.
#[derive(Clone, Debug)]
pub(super) struct Reversal {
    state: StateId,
    action: String,
    steps: Steps,
    tab: TabId,
    url: String,
    document: u64,
    /// What its round or file goes on to read, such as the number of a draft, is added to these.
    vars: Arc<Vars>,
    /// The variables that already have their value for this round.
    fixed: BTreeSet<String>,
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
        let layers = self.current_step(id).into_iter().flat_map(|step| step.action.layers());
        let mut undoable = layers.filter_map(|layer| match layer {
            Action::Undoable(action, steps) => Some((action.to_string(), steps.clone())),
            _ => None,
        });
        let Some((action, steps)) = undoable.next().filter(|_| self.undoing.is_none()) else { return };
        drop(undoable);
        let seq = self.next_serial();
        let (node, page) = (&self.tree[id], self.page(id));
        let round = self.tree.lineage(id).find(|&id| self.tree[id].round.is_some() || id == node.scope);
        let loop_var = |id: NodeId| self.chart[self.tree[id].state].for_each.iter().map(|each| &each.var);
        let fixed = round
            .into_iter()
            .flat_map(|id| self.tree[id].saved.names().chain(loop_var(id)))
            .cloned()
            .collect();
        let (state, tab, url, document) = (node.state, node.tab, page.url.clone(), page.document);
        let vars = self.vars_of(id);
        let reversal = Reversal { state, action, steps, tab, url, document, vars, fixed };
        self.undos.insert(seq, Undo::Action(Box::new(reversal)));
        round.into_iter().for_each(|round| self.tree[round].open_undos.push(seq));
    }

    pub(super) fn refresh_undos(&mut self, scope: NodeId, name: &str, value: &Value) {
        for (_, node) in self.tree.nodes().filter(|(_, node)| node.scope == scope) {
            for seq in node.open_undos.iter().rev() {
                let Some(Undo::Action(reversal)) = self.undos.get_mut(seq) else { continue };
                // The earlier ones of its round have their value too.
                if !reversal.fixed.insert(name.into()) {
                    break;
                }
                Arc::make_mut(&mut reversal.vars).insert(name.into(), value.clone());
            }
        }
    }

    /// What is about to be done again, and left no trace the first time, needs undoing only once.
    pub(super) fn forget_undos_since(&mut self, tab: TabId, seq: u64) {
        self.undos
            .extract_if(seq + 1.., |_, undo| matches!(undo, Undo::Action(it) if it.tab == tab))
            .for_each(drop);
    }

    pub(super) fn bar_undo(&mut self, id: NodeId) {
        // With nothing behind it, a barrier would only take up room.
        if let Some(deed) = self.tree[id].attempt.deed.clone().filter(|_| !self.undos.is_empty()) {
            let seq = self.next_serial();
            self.undos.insert(seq, Undo::Barrier(deed));
        }
    }

    pub(super) fn unbar_undo(&mut self, deed: &Deed) {
        self.undos.retain(|_, undo| !matches!(undo, Undo::Barrier(barred) if barred == deed));
    }

    pub(super) fn undo_after(&mut self, failure: Ending) {
        let Some(undoing) = self.undoing.take() else {
            self.undoing = Some(Undoing { failure: Some(failure), count: 0 });
            return self.next_undo();
        };
        // What comes earlier may depend on this having been undone, so the rest is left as it is.
        let (Ending::Failed { state, span, message }, Some(Undo::Action(reversal))) =
            (&failure, self.undos.values().next_back())
        else {
            return self.stop(failure);
        };
        let stuck = format!("{} could not be undone: {message}", reversal.action);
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
        self.undos.pop_last();
        self.undoing.iter_mut().for_each(|undoing| undoing.count += 1);
        self.next_undo();
        true
    }

    fn next_undo(&mut self) {
        let Some(Undo::Action(reversal)) = self.undos.values().next_back().cloned() else {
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
        let page = self.page_mut(id);
        (page.trouble, page.mishap, page.setback) = (None, None, None);
        let is_same_page =
            reversal.tab == TabId(0) && page.document == reversal.document && page.url == reversal.url;
        page.reopen = Some(reversal.url).filter(|url| !is_same_page && !url.is_empty());
        self.note(id, Note::Recovery { rung: Rung::Undo { action: reversal.action } });
    }

    /// Puts the undo actions inside the states that the action stood in, for their handlers and sessions.
    fn set_stage(&mut self, reversal: &Reversal) -> NodeId {
        let chart = self.chart.clone();
        let mut parent = None;
        let states: Vec<_> = chart.lineage(reversal.state).collect();
        let backdrop = states.into_iter().rev().map(|state| (Role::Backdrop, state, Steps::default()));
        for (role, state, steps) in backdrop.chain([(Role::Undo, reversal.state, reversal.steps.clone())]) {
            let id = self.tree.add(parent, role, state, steps);
            let node = &mut self.tree[id];
            node.timeout = chart[state].timeout.unwrap_or(node.timeout);
            match parent.replace(id) {
                None => (self.tree[id].vars, self.tree.root) = (reversal.vars.clone(), Some(id)),
                Some(parent) => {
                    (self.tree[parent].pushed, self.tree[parent].phase) = (Some(id), Phase::Waiting)
                }
            }
        }
        parent.expect("the undo actions were added")
    }
}
