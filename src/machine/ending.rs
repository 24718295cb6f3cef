//! Stopping and going on: failures and their messages, pauses, and resuming.

use std::time::Duration;

use smallvec::smallvec;

use super::arming::Armed;
use super::reentry::Cause;
use super::tasks::Question;
use super::tree::{NodeId, Phase, Role};
use super::watch::Purpose;
use super::{Effect, Ending, Hold, Job, Machine, Outcome, Speed, Time};
use crate::chart::StateId;
use crate::model::{Hitch, Signal, Span, TabId};

/// How long a run that stops waits for what it has already sent.
const GRACE: Duration = Duration::from_secs(2);

/// How long the end of a run waits for the effects of its last input, so as not to cut them off.
const LINGER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(super) enum Status {
    Running,
    /// Nothing new is started.
    Stopping {
        ending: Ending,
        until: Time,
    },
    Stopped(Ending),
}

impl Machine {
    pub(super) fn is_running(&self) -> bool {
        matches!(self.status, Status::Running)
    }

    pub(super) fn fail_by(&mut self, id: NodeId, hitch: &Hitch) {
        let awaited = if *hitch == Hitch::TimedOut(String::new()) { self.awaited(id) } else { Vec::new() };
        let message = self.describe(id, hitch) + &self.planner_epilogue(id);
        self.begin_failure(id, self.span(id), message, awaited);
    }

    /// Fails the run for what stands at `span`.
    pub(super) fn fail(&mut self, id: NodeId, span: Span, message: String) {
        self.begin_failure(id, span, message, Vec::new());
    }

    fn begin_failure(&mut self, id: NodeId, span: Span, message: String, awaited: Vec<Signal>) {
        if self.begin_stopping(Ending::Failed { state: self.tree[id].state, span, message }) {
            self.ask(id, Job::Diagnose(awaited), Question::Diagnosis);
        }
    }

    pub(super) fn diagnosed(&mut self, outcome: Outcome) {
        if let (Status::Stopping { ending: Ending::Failed { message, .. }, .. }, Outcome::Value(seen)) =
            (&mut self.status, outcome)
        {
            message.push_str(&seen.to_string());
        }
    }

    pub(super) fn pause(&mut self, id: NodeId, hold: Hold) {
        self.begin_stopping(Ending::Paused { state: self.tree[id].state, span: self.span(id), hold });
    }

    /// Gives false if the run is stopping already: the first reason is the one that counts.
    fn begin_stopping(&mut self, ending: Ending) -> bool {
        if !self.is_running() {
            return false;
        }
        self.status = Status::Stopping { ending, until: self.now + GRACE };
        self.question = None;
        for id in self.tree.in_order() {
            self.cancel(id);
        }
        true
    }

    pub(super) fn denied(&mut self, tab: TabId, message: String) {
        if let Some(id) = self.node_for(tab) {
            self.fail(id, self.span(id), message);
        }
    }

    pub(super) fn held(&mut self, tab: TabId, hold: Hold) {
        if let Some(id) = self.node_for(tab) {
            self.pause(id, hold);
        }
    }

    fn node_for(&self, tab: TabId) -> Option<NodeId> {
        let root = self.tree.root?;
        self.acting_node(root, tab).or(self.tree.tips(root).first().copied())
    }

    /// Gives what has been sent a moment to show its result, so that as little as possible is left in doubt.
    pub(super) fn wind_down(&mut self) -> bool {
        let Status::Stopping { ending, until } = self.status.clone() else { return false };
        let mut is_busy = false;
        for id in self.tree.in_order() {
            let node = &self.tree[id];
            let has_run = node.task.is_none() && node.hitch.is_none() && node.next_step == node.steps.len();
            let awaits_result = matches!(ending, Ending::Paused { hold: Hold::Interrupted, .. })
                && has_run
                && node.attempt.in_doubt()
                && matches!(node.phase, Phase::Script | Phase::Ran | Phase::Waiting);
            let is_contested = self.page(id).trouble.is_some()
                || self.tree.nodes().flat_map(|(_, node)| &node.watches).any(|watch| {
                    watch.latched && matches!(watch.purpose, Purpose::Edge(_) | Purpose::Session)
                });
            if awaits_result && !is_contested && self.has_seen(id, Purpose::Expect) {
                self.settle_deed(id, true);
            } else {
                is_busy |= awaits_result || node.task.as_ref().is_some_and(|task| task.sent);
            }
        }
        if is_busy && !self.reached(until) {
            return false;
        }
        match ending {
            Ending::Failed { .. } => self.undo_after(ending),
            _ => self.stop(ending),
        }
        true
    }

    pub(super) fn stop(&mut self, ending: Ending) {
        self.effects.push(Effect::End(ending.clone()));
        self.status = Status::Stopped(ending);
    }

    /// Waits for the effects of a last input that nothing has waited for. Gives `None` once that is over,
    /// and until then whether it did anything.
    pub(super) fn linger(&mut self, id: NodeId) -> Option<bool> {
        let page = self.page(id);
        let (unobserved, is_writing) = (page.unobserved && page.open, page.is_writing());
        if !unobserved && !is_writing {
            return None;
        }
        let node = &mut self.tree[id];
        let deadline = node.clock.deadline(self.now, node.timeout.min(LINGER));
        if self.reached(deadline) {
            return None;
        }
        if unobserved && self.ensure_armed(id, smallvec![(id, Purpose::Calm)], Speed::Slow) != Armed::Already
        {
            return Some(true);
        }
        (is_writing || !self.has_seen(id, Purpose::Calm)).then_some(false)
    }

    pub(super) fn resume(&mut self, happened: &[StateId], not_happened: &[StateId]) {
        let is_over = self.ending().is_some_and(|ending| !matches!(ending, Ending::Paused { .. }));
        let is_failing = matches!(self.status, Status::Stopping { ending: Ending::Failed { .. }, .. });
        let Some(root) = self.tree.root.filter(|_| !is_over) else { return };
        let acting: Vec<_> = self.pages.keys().filter_map(|&tab| self.acting_node(root, tab)).collect();
        self.lose_browser();
        if is_failing {
            return;
        }
        self.status = Status::Running;
        for tip in self.tree.tips(root) {
            let node = &self.tree[tip];
            let only_watches = node.steps.is_empty() && !acting.contains(&tip);
            if only_watches || node.phase == Phase::Done || node.doom.is_some() && !node.is_leaving() {
                continue;
            }
            let id = self.subject(tip, None);
            let state = self.tree[id].state;
            self.set_back(id, Cause::Resumed, None);
            if happened.contains(&state) && self.tree[id].is_state() && !self.tree[id].is_leaving() {
                self.tree[id].phase = Phase::Finished;
            } else if not_happened.contains(&state) {
                self.forgive(id);
            }
        }
    }

    /// The process that had the browser is gone, and so is all that was under way.
    pub(super) fn lose_browser(&mut self) {
        self.question = None;
        for page in self.pages.values_mut() {
            page.lose();
            (page.trouble, page.mishap, page.setback) = (None, None, None);
        }
        for node in self.tree.nodes_mut() {
            (node.task, node.clock) = Default::default();
            node.watches.retain(|watch| watch.ids.is_empty());
        }
    }

    /// The place of what a node is doing.
    pub(super) fn span(&self, id: NodeId) -> Span {
        let node = &self.tree[id];
        let state = &self.chart[node.state];
        let cue = match node.role {
            Role::Verify => state.verify.as_ref().map(|verify| &verify.done),
            _ => state.expect.as_ref(),
        };
        let step = self.current_step(id).filter(|_| node.phase != Phase::New && node.role != Role::Overlay);
        step.map(|step| step.span).or(cue.map(|cue| cue.span)).unwrap_or(state.span)
    }

    /// The signals that a node is waiting for.
    pub(super) fn awaited(&self, id: NodeId) -> Vec<Signal> {
        let wants = match self.current_step(id) {
            Some(_) => smallvec![(id, Purpose::Wait(self.tree[id].next_step))],
            None if self.tree[id].role == Role::Verify => {
                smallvec![(id, Purpose::Done), (id, Purpose::NotDone)]
            }
            None if self.signal((id, Purpose::Expect)).is_some() => smallvec![(id, Purpose::Expect)],
            None => self.own_signals(id),
        };
        wants.into_iter().filter_map(|want| self.signal(want).cloned()).collect()
    }

    /// Says what a node was doing, and why it could not.
    pub(super) fn describe(&self, id: NodeId, hitch: &Hitch) -> String {
        let timeout = humantime::format_duration(self.tree[id].timeout);
        let step = self.current_step(id).map(|step| step.action.to_string());
        match (hitch, step) {
            (Hitch::TimedOut(seen), _) if seen.is_empty() => {
                let awaited: Vec<_> = self.awaited(id).iter().map(Signal::to_string).collect();
                format!("waited {timeout} for {}", awaited.join(" or "))
            }
            (Hitch::TimedOut(seen), Some(step)) => format!("{step} timed out after {timeout}: {seen}"),
            (hitch, Some(step)) => format!("{step} failed: {hitch}"),
            (hitch, None) => hitch.to_string(),
        }
    }
}
