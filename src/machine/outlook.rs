//! What the steps ahead will ask of the page that is there now.

use super::Machine;
use super::tree::NodeId;
use crate::chart::{Body, StateId};
use crate::model::{Action, Guard, Step};

/// How many states ahead are looked at. It also ends a loop of them.
const HORIZON: usize = 64;

impl Machine {
    pub(super) fn script_begins_with_goto(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        if node.is_state() && !node.is_leaving() {
            return self.begins_with_goto(node.state);
        }
        self.first_move(node.state, &node.steps) == Some(true)
    }

    /// Whether the first thing that a state does to the page is to leave it.
    pub(super) fn begins_with_goto(&self, state: StateId) -> bool {
        let key = self.chart[state].once.as_ref().filter(|_| self.chart.flow_of(state).reads_page);
        key.is_none_or(|key| !key.variables().contains("page"))
            && self.first_move(state, &self.chart[state].entry).unwrap_or_else(|| {
                self.chart[state].children().first().is_some_and(|&child| self.begins_with_goto(child))
            })
    }

    fn first_move(&self, state: StateId, steps: &[Step]) -> Option<bool> {
        steps.iter().find_map(|step| match step.action.core() {
            Action::Poll(steps, ..) if let Some(leaves) = self.first_move(state, steps) => Some(leaves),
            _ if self.reads_page(state, &step.action) => Some(false),
            Action::Goto(_) => Some(true),
            Action::Run(file, _) => Some(self.begins_with_goto(self.chart.flow_run_by(state, file).root)),
            action => (action.uses_page() || matches!(action, Action::Wait(_))).then_some(false),
        })
    }

    /// Whether it is certain that nothing uses a state's page before the next `Goto`, or before the run ends.
    pub(super) fn is_through_with_page(&self, id: NodeId) -> bool {
        if self.tree.is_within(id, |node| !node.is_state() || node.in_transit()) {
            return false;
        }
        let (mut at, mut is_entered) = (self.tree[id].state, true);
        for _ in 0..HORIZON {
            let state = &self.chart[at];
            if is_entered && state.once.is_none() && state.for_each.is_none() && self.begins_with_goto(at) {
                return true;
            }
            let ignores_page = |step: &Step| is_off_page(&step.action) && !self.reads_page(at, &step.action);
            let is_plain = match state.body {
                Body::Leaf => state.on.is_empty() && state.entry.iter().all(ignores_page),
                Body::Sequence(_) => !is_entered && state.for_each.is_none(),
                Body::Regions(_) => false,
            };
            let looks_here =
                state.verify.iter().any(|verify| self.first_move(at, &verify.actions) != Some(true));
            if !is_plain || looks_here || state.expect.is_some() || !state.exit.iter().all(ignores_page) {
                return false;
            }
            (at, is_entered) = match (state.next, state.parent) {
                (Some(next), _) => (next, true),
                (None, Some(parent)) => (parent, false),
                (None, None) => return at == self.chart.main().root,
            };
        }
        false
    }

    /// Whether an action's guard or templates look at the page.
    fn reads_page(&self, state: StateId, action: &Action) -> bool {
        action.guard().is_some_and(Guard::reads_page)
            || self.chart.flow_of(state).reads_page && action.variables().contains("page")
    }
}

fn is_off_page(action: &Action) -> bool {
    use Action::*;
    matches!(
        action.core(),
        Set(..) | Http(_) | ReadFile(..) | ListFiles(..) | WriteFile(..) | Ask(..) | Call(..)
    )
}
