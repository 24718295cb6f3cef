//! What happens when a state does not get on: the built-in rungs, timeouts and retries.

use std::time::Duration;

use super::page::{Setback, Trouble};
use super::reentry::Cause;
use super::select::{Asking, Enabled};
use super::tree::{Node, NodeId, Phase, Role};
use super::{Hold, Machine, Note, Rung};
use crate::chart::Destination;
use crate::model::{Action, Hitch, Signal};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How often the engine tries again by itself, for each kind of trouble in one state.
const RETRIES: u32 = 3;

/// A site that asks for a longer wait gets a paused run, which holds no browser.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// The wait before the nth retry (from 1): it doubles each time, with up to a quarter more as jitter.
pub(super) fn backoff(nth: u32, seed: u64) -> Duration {
    let base = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(nth.saturating_sub(1))).min(LONGEST_BACKOFF);
    let jitter = fastrand::Rng::with_seed(seed ^ u64::from(nth)).u64(..=base.as_millis() as u64 / 4);
    (base + Duration::from_millis(jitter)).min(LONGEST_BACKOFF)
}

impl Machine {
    /// Deals with a 429 or a crash, in whichever state is at work in that tab.
    pub(super) fn meet_trouble(&mut self) -> bool {
        let troubled = self.pages.iter().filter_map(|(&tab, page)| Some((tab, page.trouble.clone()?)));
        for (tab, trouble) in troubled.collect::<Vec<_>>() {
            let Some(tip) = self.tree.root.and_then(|root| self.acting_node(root, tab)) else { continue };
            if !self.cancel(tip) {
                self.recover(tip, trouble);
                return true;
            }
        }
        false
    }

    /// The author has an answer of their own to what the page shows. The engine's comes only if that fails.
    pub(super) fn leave_trouble_to_author(&mut self, id: NodeId) {
        let page = self.page_mut(id);
        page.mishap = page.trouble.take().or(page.mishap.take());
    }

    /// Deals with the hitch of a node.
    pub(super) fn climb_ladder(&mut self, id: NodeId, hitch: Hitch) {
        let is_outside = self
            .current_step(id)
            .is_some_and(|step| matches!(step.action.core(), Action::Http(_) | Action::Call(..)));
        let mishap = self.page(id).mishap.clone();
        match hitch {
            Hitch::Cancelled => self.tree[id].hitch = None,
            Hitch::Covered(overlay) => self.dismiss(id, overlay),
            Hitch::Crashed => {
                self.page_mut(id).lose();
                self.recover(id, Trouble::Crashed);
            }
            Hitch::Unreachable(error) => self.recover(id, Trouble::Unreachable(error)),
            // The overlay went away by itself, or would not. Either way the next try will tell.
            _ if self.tree[id].role == Role::Overlay => self.aside_done(id),
            Hitch::TimedOut(_) if let Some(trouble) = mishap => self.recover(id, trouble),
            _ if self.plan_stumbled(id, &hitch) => {}
            _ if self.tree.is_within(id, |node| node.role == Role::Verify) => {
                let why = format!("`verify` could not find out: {}", self.describe(id, &hitch));
                self.pause(self.subject(id, None), Hold::Doubt { why });
            }
            Hitch::Failed(_) if !(is_outside && self.tree[id].attempt.in_doubt()) => self.fail_by(id, &hitch),
            _ => {
                self.timed_out(id, &hitch);
                // Once the guards have all answered for this timeout, the next has to ask them again.
                self.epoch += u64::from(self.question.is_none());
            }
        }
    }

    fn recover(&mut self, tip: NodeId, trouble: Trouble) {
        let id = self.subject(tip, None);
        for node in [tip, id] {
            let page = self.page_mut(node);
            (page.trouble, page.mishap) = (None, None);
        }
        let (now, timeout, reached) = (self.now, self.tree[id].timeout, self.page(id).reached);
        let setback = self.setback(id);
        let (cause, nth, at_least) = match &trouble {
            Trouble::Limited { url, until } => {
                setback.limited += 1;
                (Cause::Limited { url: url.clone() }, setback.limited, until.saturating_sub(now))
            }
            Trouble::Unreachable(error) => {
                setback.unreachable += 1;
                (Cause::Unreachable(error.clone()), setback.unreachable, Duration::ZERO)
            }
            Trouble::Crashed => {
                setback.crashes += 1;
                (Cause::Crash, setback.crashes, Duration::ZERO)
            }
        };
        let is_network = matches!(trouble, Trouble::Unreachable(_));
        // A network that was there is given the state's timeout to come back.
        let is_patient =
            is_network && reached && now - *setback.unreachable_since.get_or_insert(now) < timeout;
        let wait = backoff(nth, self.seed).max(at_least);
        let why = if wait > LONGEST_WAIT {
            format!(
                "{cause}, and asks for a wait of {}",
                humantime::format_duration(Duration::from_secs(wait.as_secs()))
            )
        } else if nth > RETRIES && !is_patient {
            format!("{cause}, {nth} times in a row")
        } else {
            return self.set_back(id, cause, Some(wait));
        };
        if is_network && !reached && !self.tree[id].attempt.in_doubt() {
            return self.fail_by(tip, &Hitch::Failed(why));
        }
        self.set_back(id, cause, None);
        self.pause(id, Hold::Unavailable { why });
    }

    /// Tries `verify`, and then each state from the inside out: its `On(signal: Timeout)`, else its `retries`.
    fn timed_out(&mut self, tip: NodeId, hitch: &Hitch) {
        let subject = self.subject(tip, None);
        if self.tree[subject].attempt.in_doubt() && self.chart[self.tree[subject].state].verify.is_some() {
            self.clear_below(subject);
            let node = &mut self.tree[subject];
            (node.hitch, node.phase, node.attempt.timed_out) = (None, Phase::Doubt, Some(hitch.clone()));
            return;
        }
        let rungs = self.tree.lineage(tip).take_while(|&id| !self.tree[id].in_transit());
        for id in rungs.filter(|&id| self.tree[id].is_state()).collect::<Vec<_>>() {
            match self.timeout_edge(id) {
                Err(Asking) => return,
                Ok(Some(edge)) => return self.take_on_timeout(tip, edge),
                Ok(None) => {}
            }
            if self.tree[id].attempt.is_disproved() && self.setback(id).resent < RETRIES {
                return self.send_again(id);
            }
            if self.tree[id].retries < self.chart[self.tree[id].state].retries {
                self.tree[id].retries += 1;
                let wait = backoff(self.tree[id].retries, self.seed);
                return self.set_back(id, Cause::Timeout, Some(wait));
            }
        }
        if self.tree[subject].attempt.in_doubt() {
            let why = format!("{}, and the state has no `verify`", self.describe(tip, hitch));
            return self.pause(subject, Hold::Doubt { why });
        }
        self.drop_idle_plans(tip);
        if !self.ask_planner(tip, Some(hitch.clone())) {
            self.drop_trail(tip);
            self.fail_by(tip, hitch);
        }
    }

    pub(super) fn send_again(&mut self, id: NodeId) {
        let setback = self.setback(id);
        setback.resent += 1;
        let wait = backoff(setback.resent, self.seed);
        self.set_back(id, Cause::NotDone, Some(wait));
    }

    fn timeout_edge(&mut self, source: NodeId) -> Result<Option<Enabled>, Asking> {
        let chart = self.chart.clone();
        for (index, on) in chart[self.tree[source].state].on.iter().enumerate() {
            let edge = Enabled { source, index };
            let listens = on.signal.as_ref().is_some_and(|signal| signal.contains(&Signal::is_timeout));
            if listens && !self.must_wait(edge) && self.guard_holds(edge)? {
                return Ok(Some(edge));
            }
        }
        Ok(None)
    }

    fn take_on_timeout(&mut self, tip: NodeId, edge: Enabled) {
        // If the `On` stays in the state, the wait begins anew; but what was sent is not sent again.
        let stays =
            matches!(self.chart[self.tree[edge.source].state].on[edge.index].destination, Destination::Stay);
        let node = &mut self.tree[tip];
        node.go_to_step(node.next_step + usize::from(node.step_sent && stays));
        self.take(edge);
    }

    pub(super) fn setback(&mut self, id: NodeId) -> &mut Setback {
        let state = self.tree[id].state;
        let fresh =
            Setback { state, limited: 0, unreachable: 0, unreachable_since: None, crashes: 0, resent: 0 };
        self.page_mut(id).setback.get_or_insert(fresh)
    }

    /// A state is left by the author's doing, so whatever held it up is behind the run.
    pub(super) fn passed(&mut self, id: NodeId) {
        let (state, is_state) = (self.tree[id].state, self.tree[id].is_state());
        let page = self.page_mut(id);
        page.setback.take_if(|setback| is_state && setback.state == state);
        page.mishap = None;
        self.made_progress(id);
    }

    /// What is done again after a setback is no progress, until the state that had it is passed.
    pub(super) fn made_progress(&mut self, id: NodeId) {
        let is_aside = self.tree.is_within(id, Node::is_aside);
        let page = self.page_mut(id);
        if page.setback.is_none() && !is_aside {
            // An address alone proves nothing: the browser's error page has one too.
            page.reached |= !page.url.is_empty();
            self.progress += 1;
        }
    }

    pub(super) fn note_backoff(&mut self, id: NodeId, cause: String, wait: Duration, shared: bool) {
        self.note(id, Note::Recovery { rung: Rung::Backoff { cause, wait, shared } });
    }
}
