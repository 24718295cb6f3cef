//! Sharing logins with other runs: asking for one before logging in, and offering one's own afterwards.

use super::arming::Armed;
use super::reentry::Cause;
use super::tasks::Errand;
use super::tree::{NodeId, Phase, Role};
use super::watch::Purpose;
use super::{Job, Machine, Note, Outcome, Speed, Time};
use crate::chart::Body;
use crate::model::Action;

/// How long a login that waits for nothing is given to take effect.
const SETTLING: Time = Time::from_secs(3);

/// How far a node that logs in has got with that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Sharing {
    #[default]
    Unasked,
    /// There was no login to take over.
    LoggingIn,
    Over,
}

/// A node's part in a login.
struct Part {
    /// The login's position among the chart's.
    login: usize,
    /// The number of the node's actions that it takes.
    steps: usize,
    /// Whether the node is a state that does nothing else.
    is_whole: bool,
}

impl Machine {
    /// Gives `None` if the node has nothing of the kind to do now, and else whether it did anything.
    pub(super) fn share_login(&mut self, id: NodeId, speed: Speed) -> Option<bool> {
        if self.chart.logins.is_empty() {
            return None;
        }
        // The site is sent the same whenever a session is renewed, so the write rule need not hold it back.
        if matches!(self.tree[id].phase, Phase::Again(Cause::Resumed | Cause::Crash | Cause::Unreachable(_)))
            && self.is_logging_in(id)
        {
            self.forgive(id);
        }
        let part = self.part_in_login(id).filter(|_| self.shares_logins)?;
        let node = &self.tree[id];
        let in_script = node.phase == Phase::Script;
        let is_due = match node.sharing {
            Sharing::Unasked => in_script && node.next_step == 0,
            Sharing::LoggingIn if part.is_whole => node.phase == Phase::Finished,
            Sharing::LoggingIn => in_script && node.next_step == part.steps,
            Sharing::Over => false,
        };
        if !is_due || speed == Speed::Quick {
            return is_due.then_some(false);
        }
        let login = part.login;
        if node.sharing == Sharing::Unasked {
            self.dispatch(id, Job::SeekLogin { login, may_take: self.may_take_login(id) }, Errand::SeekLogin);
        } else if let Some(moved) = self.let_login_settle(id, &part) {
            return Some(moved);
        } else {
            self.tree[id].sharing = Sharing::Over;
            self.dispatch(id, Job::OfferLogin, Errand::OfferLogin);
        }
        Some(true)
    }

    /// Whether it is a state that has done nothing but log in, or one in the file that such a state runs.
    fn is_logging_in(&self, id: NodeId) -> bool {
        self.tree.lineage(id).any(|outer| {
            let node = &self.tree[outer];
            let is_at_it = |part: Part| part.is_whole || node.next_step < part.steps;
            node.is_state() && self.part_in_login(outer).is_some_and(is_at_it)
        })
    }

    fn part_in_login(&self, id: NodeId) -> Option<Part> {
        let node = Some(&self.tree[id]).filter(|node| node.doom.is_none())?;
        self.chart.logins.iter().enumerate().find_map(|(login, it)| {
            let steps = match node.role {
                Role::Renewal { .. } if it.sessions.contains(&node.state) => node.steps.len(),
                Role::State => *it.states.get(&node.state)?,
                _ => return None,
            };
            let is_leaf = node.is_state() && matches!(self.chart[node.state].body, Body::Leaf);
            Some(Part { login, steps, is_whole: is_leaf && steps == node.steps.len() })
        })
    }

    fn may_take_login(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        match node.role {
            // If the last did not help, the site's logins may not be of a kind that can be handed on.
            Role::Renewal { owner, lost } => {
                !lost || self.watch((owner, Purpose::Session), node.tab).is_none_or(|it| it.strikes.0 <= 1)
            }
            // After other pages, the site may lead back to one of those, and not to where the other run came out.
            _ => self.url(node.tab).is_empty(),
        }
    }

    /// Waits for the cookies of a login that ends with a click. Gives `None` once that is over.
    fn let_login_settle(&mut self, id: NodeId, part: &Part) -> Option<bool> {
        let node = &self.tree[id];
        let has_waited = part.is_whole && self.chart[node.state].waits()
            || node.steps[..part.steps]
                .last()
                .is_none_or(|it| matches!(it.action, Action::Wait(_) | Action::Run(..)));
        if has_waited || !self.page(id).open {
            return None;
        }
        let deadline = self.tree[id].clock.deadline(self.now, SETTLING);
        if !self.reached(deadline) {
            if self.ensure_armed(id, smallvec::smallvec![(id, Purpose::Calm)], Speed::Slow) != Armed::Already
            {
                return Some(true);
            }
            if !self.has_seen(id, Purpose::Calm) {
                return Some(false);
            }
        }
        self.drop_watches(id, |watch| watch.purpose == Purpose::Calm);
        self.tree[id].clock = Default::default();
        None
    }

    /// A value is the address that the other run came out at, and says that its login is now this run's too.
    pub(super) fn sought_login(&mut self, id: NodeId, outcome: Outcome) {
        let (Outcome::Value(landing), Some(part)) = (outcome, self.part_in_login(id)) else {
            self.tree[id].sharing = Sharing::LoggingIn;
            return;
        };
        let is_state = self.tree[id].is_state();
        let page = self.page_mut(id);
        // What the tab shows was loaded without the login.
        page.document += 1;
        page.reopen =
            Some(if is_state { landing.to_string() } else { page.url.clone() }).filter(|url| !url.is_empty());
        self.tree[id].sharing = Sharing::Over;
        self.tree[id].go_to_step(part.steps);
        if part.is_whole {
            self.disarm(id);
            self.tree[id].phase = Phase::Finished;
            self.note(id, Note::Skipped);
        }
    }
}
