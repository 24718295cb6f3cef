//! Irreversible actions: their keys, what the ledger says of them, and `verify`.

use std::time::Duration;

use super::arming::Armed;
use super::ladder::backoff;
use super::tasks::Question;
use super::tree::{NodeId, Phase, Role};
use super::watch::Purpose;
use super::{Deed, Effect, Hold, Job, Machine, Note, Rung, Speed, Standing, Ticket, Time};
use crate::chart::StateId;
use crate::model::{Action, Hitch, Step};

/// How often `verify` looks while the site still holds the request open.
const LOOKS: u32 = 6;

/// How long a look waits for `done`, before it takes `not_done` for an answer. Pages draw their lists late.
const LINGER: Duration = Duration::from_secs(3);

/// A state's irreversible action, and what is known of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Attempt {
    pub deed: Option<Deed>,
    /// Whether the ledger has said that the state may go ahead.
    pub consulted: bool,
    doubt: Option<Doubt>,
    /// The timeout that `verify` is looking into.
    pub timed_out: Option<Hitch>,
    disproved: bool,
}

#[derive(Clone, Debug)]
struct Doubt {
    /// The writes after this are the action's.
    seq: u64,
    /// From when on a look that finds nothing proves something.
    ripe_at: Time,
    looks: u32,
    /// Whether the present look began late enough, with the request no longer open.
    conclusive: bool,
    /// Whether the present look has given `done` its last chance.
    lingered: bool,
}

impl Attempt {
    pub fn in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    pub fn is_disproved(&self) -> bool {
        self.disproved
    }
}

impl Machine {
    /// Whether a task that is under way is part of a `verify`.
    pub fn is_verifying(&self, ticket: Ticket) -> bool {
        self.owner(ticket).is_some_and(|id| self.tree.is_within(id, |node| node.role == Role::Verify))
    }

    /// Asks the ledger before a state does anything: or, if its `once` needs what the entry reads, as soon
    /// as it can. Gives whether it asked.
    pub(super) fn consult_if_due(&mut self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let state = &self.chart[node.state];
        if !node.is_state() || node.doom.is_some() || node.attempt.consulted {
            return false;
        }
        if let Some(once) = state.once.as_ref().filter(|_| node.once.is_none()) {
            let reads = once.variables();
            let mut to_come = node.steps.iter().skip(node.next_step);
            if !to_come.any(|step| self.assigned_by(node.state, step).any(|name| reads.contains(name))) {
                self.ask_on_page(id, Job::Render(once.clone()), Question::Once);
                return true;
            }
            return false;
        }
        let subject = if state.is_irreversible() {
            Some(node.state)
        } else {
            state.once.as_ref().and_then(|_| self.sole_deed_within(node.state))
        };
        let Some(deed) = subject.map(|subject| self.deed(id, subject)) else { return false };
        self.tree[id].attempt.deed = Some(deed.clone());
        self.ask(id, Job::Consult(deed), Question::Standing);
        true
    }

    fn assigned_by<'a>(&'a self, state: StateId, step: &'a Step) -> Box<dyn Iterator<Item = &'a str> + 'a> {
        match step.action.core() {
            Action::Run(file, _) => {
                Box::new(self.chart.flow_run_by(state, file).outputs.iter().map(String::as_str))
            }
            Action::Poll(steps, ..) => {
                Box::new(steps.iter().flat_map(move |step| self.assigned_by(state, step)))
            }
            action => Box::new(action.assigns().into_iter()),
        }
    }

    /// The one irreversible state inside another, if it runs once each time. Then a `once` skips the whole.
    fn sole_deed_within(&self, outer: StateId) -> Option<StateId> {
        let mut found = self.deeds_within(outer).into_iter();
        let only = found.next().filter(|&only| found.next().is_none() && self.chart.contains(outer, only))?;
        let mut between =
            self.chart.lineage(only).take_while(|&state| state != outer).map(|state| &self.chart[state]);
        between.all(|state| state.for_each.is_none() && state.once.is_none()).then_some(only)
    }

    /// Up to two irreversible states that a state leads to, in its own file or through `Run`.
    fn deeds_within(&self, outer: StateId) -> Vec<StateId> {
        let state = &self.chart[outer];
        let called = state.entry.iter().filter_map(|step| match step.action.core() {
            Action::Run(file, _) => Some(self.chart.flow_run_by(outer, file).root),
            _ => None,
        });
        let inner = called.chain(state.children().iter().copied()).flat_map(|inner| self.deeds_within(inner));
        state.is_irreversible().then_some(outer).into_iter().chain(inner).take(2).collect()
    }

    /// The key is the nearest `once`, and every round and `Run` that lies between it and the action.
    fn deed(&self, id: NodeId, state: StateId) -> Deed {
        let mut parts = Vec::new();
        let mut once = false;
        for node in self.tree.lineage(id).map(|id| &self.tree[id]) {
            if node.pushed.is_some() {
                parts
                    .push(serde_json::json!({ "from": self.chart[node.state].path, "step": node.next_step }));
            }
            if let Some(key) = &node.once {
                parts.push(key.as_str().into());
                once = true;
                break;
            }
            if let Some(round) = &node.round {
                parts.push(serde_json::json!({ "round": round.index + 1, "item": round.items[round.index] }));
            }
        }
        parts.reverse();
        Deed { state, once, key: serde_json::Value::from(parts).to_string() }
    }

    pub(super) fn take_once(&mut self, id: NodeId, key: String) {
        if key.trim().is_empty() {
            let message = "its `once` key is empty, so it would be taken for every other with an empty key";
            return self.fail(id, self.chart[self.tree[id].state].span, message.into());
        }
        self.tree[id].once = Some(key);
    }

    /// On the way back into a state, asks the ledger first. Gives whether it asked.
    pub(super) fn consult_again(&mut self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let is_due =
            !node.attempt.consulted && node.doom.is_none() && self.chart[node.state].is_irreversible();
        let Some(deed) = node.attempt.deed.clone().filter(|_| is_due) else { return false };
        self.ask(id, Job::Consult(deed), Question::Standing);
        true
    }

    pub(super) fn take_standing(&mut self, id: NodeId, standing: Standing) {
        let is_own = self.chart[self.tree[id].state].is_irreversible();
        match standing {
            Standing::Done => {
                self.bar_undo(id);
                self.forget_marks();
                self.disarm(id);
                self.redeem_receipt(id);
                let node = &mut self.tree[id];
                (node.phase, node.attempt.doubt) = (Phase::Finished, None);
                self.note(id, Note::Skipped);
            }
            Standing::Open if self.tree[id].attempt.in_doubt() => self.disprove(id),
            Standing::Repeat { run } if is_own => self.pause(id, Hold::Repeat { run }),
            Standing::Underway { run } if is_own => self.pause(id, Hold::Underway { run }),
            Standing::InDoubt { age, .. } if is_own => {
                let ripe_at = self.now + self.tree[id].timeout.saturating_sub(age);
                let doubt =
                    Doubt { seq: self.next_serial(), ripe_at, looks: 0, conclusive: false, lingered: false };
                self.bar_undo(id);
                let node = &mut self.tree[id];
                node.attempt.doubt.get_or_insert(doubt);
                node.phase = Phase::Doubt;
            }
            _ => self.tree[id].attempt.consulted = true,
        }
    }

    pub(super) fn deed_sent(&mut self, id: NodeId) {
        let ripe_at = self.now.saturating_add(self.tree[id].timeout);
        let doubt = Doubt { seq: self.next_serial(), ripe_at, looks: 0, conclusive: false, lingered: false };
        self.tree[id].attempt.doubt = Some(doubt);
        self.bar_undo(id);
    }

    /// Records the outcome of a node's irreversible action, if that is in doubt.
    pub(super) fn settle_deed(&mut self, id: NodeId, happened: bool) {
        let attempt = &mut self.tree[id].attempt;
        let Some(deed) = attempt.doubt.take().and(attempt.deed.clone()) else { return };
        if happened {
            self.forget_marks();
        } else {
            self.unbar_undo(&deed);
        }
        self.effects.push(Effect::Settle { deed, happened });
    }

    /// It did not take place, so whatever it sent does not stand in the way of another try.
    fn disprove(&mut self, id: NodeId) {
        if let Some(Doubt { seq, .. }) = self.tree[id].attempt.doubt {
            self.page_mut(id).writes.retain(|write| write.seq < seq);
        }
        self.settle_deed(id, false);
        self.tree[id].attempt.disproved = true;
        self.tree[id].redo.applies = true;
    }

    pub(super) fn settle_if_all_limited(&mut self, id: NodeId) {
        let Some(doubt) = &self.tree[id].attempt.doubt else { return };
        // A page that a link leads to may be limited after the action has been done by other means.
        let writes = self.page(id).writes_since(doubt.seq).filter(|write| write.link().is_none());
        let limited: Vec<_> = writes.map(|write| write.is_limited()).collect();
        if !limited.is_empty() && !limited.contains(&false) {
            self.settle_deed(id, false);
        }
    }

    /// Whether the site has yet to answer the irreversible action of a node.
    fn request_is_open(&self, id: NodeId) -> bool {
        let doubt = self.tree[id].attempt.doubt.as_ref();
        doubt.is_some_and(|doubt| self.page(id).writes_since(doubt.seq).any(|write| write.is_open()))
    }

    /// Leaving the page would cut off an open request, and hide that the site may still carry it out. So
    /// what is pushed on its state gets a tab of its own.
    pub(super) fn step_aside_from_open_request(&mut self, id: NodeId) {
        let Some(state) = self.tree[id].parent.filter(|&state| self.request_is_open(state)) else { return };
        let url = self.page(state).url.clone();
        self.tree[id].tab = self.new_tab(None);
        self.page_mut(id).reopen = Some(url).filter(|url| !url.is_empty());
    }

    pub(super) fn resolve_doubt(&mut self, id: NodeId) {
        let Some(verify) = &self.chart[self.tree[id].state].verify else {
            let why = "it was sent, no result was seen, and the state has no `verify`".into();
            return self.pause(id, Hold::Doubt { why });
        };
        let steps = verify.actions.clone();
        let (now, is_open) = (self.now, self.request_is_open(id));
        if let Some(doubt) = &mut self.tree[id].attempt.doubt {
            (doubt.looks, doubt.lingered) = (doubt.looks + 1, false);
            doubt.conclusive = now >= doubt.ripe_at && !is_open;
        }
        self.disarm(id);
        self.page_mut(id).mishap = None;
        self.note(id, Note::Recovery { rung: Rung::Verify });
        let look = self.push(id, Role::Verify, steps);
        self.step_aside_from_open_request(look);
    }

    pub(super) fn judge_verify(&mut self, id: NodeId) -> bool {
        let wants = self.own_signals(id);
        if self.ensure_armed(id, wants, Speed::Slow) != Armed::Already
            || self.arm_live(id, Speed::Slow) != Armed::Already
        {
            return true;
        }
        let Some(state) = self.tree[id].parent else { return false };
        if self.has_seen(id, Purpose::Done) {
            self.remove(id);
            self.note(state, Note::Recovery { rung: Rung::Verified { happened: true } });
            self.note(state, Note::Recovered);
            self.tree[state].phase = Phase::Finished;
            return true;
        }
        if self.unmask(id, Purpose::Done) || self.unmask(id, Purpose::NotDone) {
            return true;
        }
        let holds = |purpose| self.watch((id, purpose), self.tree[id].tab).map(|watch| watch.holds());
        // A list that is still loading, or has failed to, lacks the entry too.
        let (not_done, is_calm) =
            (holds(Purpose::NotDone) == Some(true), holds(Purpose::Calm) != Some(false));
        if not_done && self.page(id).mishap.is_none() && (is_calm || self.time_out_if_due(id)) {
            let doubt = self.tree[state].attempt.doubt.as_mut();
            if let Some(doubt) = doubt.filter(|doubt| doubt.conclusive && !doubt.lingered) {
                doubt.lingered = true;
                let wait = self.tree[id].timeout.min(LINGER);
                self.note_backoff(state, "the page may have more to show".into(), wait, false);
                let node = &mut self.tree[id];
                node.hitch = None;
                node.phase = Phase::Asleep { until: self.now + wait, then: Box::new(Phase::Waiting) };
                return true;
            }
            self.remove(id);
            self.found_nothing(state);
            return true;
        }
        self.time_out_if_due(id)
    }

    fn found_nothing(&mut self, id: NodeId) {
        let Some(doubt) = self.tree[id].attempt.doubt.clone() else { return };
        if doubt.conclusive {
            self.note(id, Note::Recovery { rung: Rung::Verified { happened: false } });
            self.disprove(id);
            let node = &mut self.tree[id];
            match node.attempt.timed_out.take() {
                Some(hitch) => (node.hitch, node.phase) = (Some(hitch), Phase::Waiting),
                None => self.send_again(id),
            }
        } else if doubt.looks >= LOOKS && self.request_is_open(id) {
            let why = "`verify` finds no trace of it, but the site has still not answered the request".into();
            self.pause(id, Hold::Doubt { why });
        } else {
            let wait = backoff(doubt.looks, self.seed).max(doubt.ripe_at.saturating_sub(self.now));
            self.note_backoff(id, "the site may still be at work on it".into(), wait, false);
            self.tree[id].phase = Phase::Asleep { until: self.now + wait, then: Box::new(Phase::Doubt) };
        }
    }
}
