//! The author's own recoveries: `handlers`, and the renewal of a `session`.

use super::arming::Want;
use super::ladder::backoff;
use super::reentry::Cause;
use super::tree::{Node, NodeId, Phase, Role};
use super::watch::Purpose;
use super::{Machine, Note, Rung};
use crate::chart::Then;
use crate::model::TabId;

/// How often a handler may fire while the run gets no further.
const STRIKES: u32 = 3;

/// The share of a login's lifetime after which it is renewed.
pub(crate) const RENEW_AFTER: f64 = 0.8;

impl Machine {
    pub(super) fn renew_lost_login(&mut self) -> bool {
        let Some(((owner, _), tab, tip)) = self.next_interruption(|purpose| purpose == Purpose::Session)
        else {
            return false;
        };
        let subject = self.subject(tip, Some(owner));
        if let Some(aside) = self.tree[subject].pushed {
            let is_news = self.tree[aside].doom.is_none();
            if is_news {
                self.doom(aside, true, None);
            }
            return is_news;
        }
        if self.strike((owner, Purpose::Session), tab, tip) {
            self.set_back(subject, Cause::Login, None);
            self.page_mut(subject).login_lost();
            self.push_renewal(subject, owner, true);
        }
        true
    }

    /// Renews a login that is about to end, before a state begins.
    pub(super) fn renew_ahead(&mut self, id: NodeId) {
        let is_due = |&owner: &NodeId| {
            let node = &self.tree[owner];
            let lifetime = self.chart[node.state].session.as_ref().and_then(|session| session.lifetime);
            node.is_state()
                && lifetime.is_some_and(|life| self.now - node.logged_in_at >= life.mul_f64(RENEW_AFTER))
        };
        let Some(owner) = self.tree.lineage(id).find(is_due) else { return };
        // Logging in would lose a half-filled form. If the login ends meanwhile, `expired` says so.
        let would_lose = self.page(id).edited && !self.begins_with_goto(self.tree[id].state);
        let is_renewing = self.tree.nodes().any(|(_, node)| matches!(node.role, Role::Renewal { .. }));
        if would_lose || is_renewing || self.tree.is_within(id, Node::is_aside) {
            return;
        }
        self.begin_script(id);
        self.push_renewal(id, owner, false);
    }

    fn push_renewal(&mut self, id: NodeId, owner: NodeId, lost: bool) {
        let Some(session) = &self.chart[self.tree[owner].state].session else { return };
        let steps = session.renew.clone();
        self.note(id, Note::Recovery { rung: Rung::Renewal { ahead: !lost } });
        let renewal = self.push_for(id, owner, Role::Renewal { owner, lost }, steps);
        self.tree[owner].logged_in_at = self.now;
        self.step_aside_from_open_request(renewal);
    }

    /// Pushes a script of an enclosing state's, which may stand in another file and have other variables.
    pub(super) fn push_for(
        &mut self,
        id: NodeId,
        owner: NodeId,
        role: Role,
        steps: crate::model::Steps,
    ) -> NodeId {
        let pushed = self.push(id, role, steps);
        let Node { state, scope, timeout, .. } = self.tree[owner];
        let node = &mut self.tree[pushed];
        (node.state, node.scope, node.timeout) = (state, scope, timeout);
        pushed
    }

    pub(super) fn run_handlers(&mut self) -> bool {
        let is_handler = |purpose| matches!(purpose, Purpose::Handler(_));
        let Some((want @ (owner, Purpose::Handler(index)), tab, tip)) = self.next_interruption(is_handler)
        else {
            return false;
        };
        if self.strike(want, tab, tip) {
            let chart = self.chart.clone();
            let handler = &chart[self.tree[owner].state].handlers[index];
            self.leave_trouble_to_author(tip);
            self.note(tip, Note::Recovery { rung: Rung::Handler { when: chart.excerpt(handler.when.span) } });
            self.push_for(
                tip,
                owner,
                Role::Handler { owner, index, then: handler.then },
                handler.actions.clone(),
            );
        }
        true
    }

    /// The innermost handler or session whose signal holds, with its tab and the node that it interrupts,
    /// once that node's task is out of the way.
    fn next_interruption(&mut self, wanted: impl Fn(Purpose) -> bool) -> Option<(Want, TabId, NodeId)> {
        let mut holding = Vec::new();
        for (owner, node) in self.tree.nodes() {
            let watches = node.watches.iter().filter(|watch| wanted(watch.purpose) && watch.holds());
            holding.extend(
                watches.map(|watch| ((owner, watch.purpose), watch.tab, watch.latched, watch.again_at)),
            );
        }
        holding.sort_by_key(|&((owner, purpose), ..)| {
            (std::cmp::Reverse(self.tree.lineage(owner).count()), purpose)
        });
        for (want, tab, latched, again_at) in holding {
            let is_due = latched || again_at.is_some_and(|moment| self.reached(moment));
            let Some(tip) = self.acting_node(want.0, tab).filter(|_| is_due) else { continue };
            let is_running = self.tree.is_within(tip, |node| served(node) == Some(want));
            let is_passing = self.tree[tip].doom.is_some() && !self.tree[tip].is_leaving();
            let has_crashed = self.pages[&tab].trouble == Some(super::Trouble::Crashed);
            if !is_running && !is_passing && !has_crashed && !self.cancel(tip) {
                return Some((want, tab, tip));
            }
        }
        None
    }

    /// Counts a firing. Gives false if that was one too many, and has failed the run.
    fn strike(&mut self, want: Want, tab: TabId, tip: NodeId) -> bool {
        let progress = self.progress;
        let Some(watch) = self.watch_mut(want, tab) else { return false };
        let strikes = if watch.strikes.1 == progress { watch.strikes.0 + 1 } else { 1 };
        (watch.strikes, watch.again_at) = ((strikes, progress), None);
        watch.consume();
        if strikes <= STRIKES {
            return self.count_transition(tip);
        }
        let state = &self.chart[self.tree[want.0].state];
        let (cue, what) = match (want.1, &state.session) {
            (Purpose::Handler(index), _) => (&state.handlers[index].when, "its handler has run"),
            (_, Some(session)) => (&session.expired, "the login has been renewed"),
            (_, None) => return false,
        };
        let message = format!("{} still holds, although {what} {STRIKES} times with no progress", cue.signal);
        self.fail(self.subject(tip, None), cue.span, message);
        false
    }

    /// The node that works in a tab, among those below `owner`. Others there only watch.
    pub(super) fn acting_node(&self, owner: NodeId, tab: TabId) -> Option<NodeId> {
        let mut tips = self.tree.tips(owner);
        tips.retain(|&mut id| {
            self.tree[id].tab == tab && (self.tree[id].phase != Phase::Done || self.tree[id].doom.is_some())
        });
        let is_busy = |id: NodeId| self.tree.is_within(id, Node::is_aside) || self.tree[id].task.is_some();
        tips.into_iter().min_by_key(|&id| (!is_busy(id), self.tree[id].steps.is_empty()))
    }

    /// The node that has to start over when `tip` cannot go on: the one that asides and polls were pushed on.
    /// The search does not go above `floor`.
    pub(super) fn subject(&self, tip: NodeId, floor: Option<NodeId>) -> NodeId {
        let below_floor = self.tree.lineage(tip).take_while(|&id| Some(id) != floor);
        let aside = below_floor.filter(|&id| self.tree[id].is_aside()).last();
        self.past_polls(aside.and_then(|aside| self.tree[aside].parent).unwrap_or(tip))
    }

    fn past_polls(&self, id: NodeId) -> NodeId {
        self.tree.lineage(id).find(|&id| !matches!(self.tree[id].role, Role::Poll { .. })).unwrap_or(id)
    }

    /// A handler, a renewal or the like has run, and what it interrupted goes on.
    pub(super) fn aside_done(&mut self, id: NodeId) {
        let node = &self.tree[id];
        let (role, tab, want) = (node.role, node.tab, served(node));
        let Some(interrupted) = node.parent else { return };
        self.remove(id);
        let (now, seed) = (self.now, self.seed);
        // What it dealt with may take a moment to go away.
        if let Some(watch) = want.and_then(|want| self.watch_mut(want, tab)) {
            watch.consume();
            watch.again_at = Some(now + backoff(watch.strikes.0, seed));
        }
        match role {
            Role::Reaction(edge) => self.after_reaction(edge),
            Role::Handler { then: Then::Restart, .. } => {
                self.set_back(self.past_polls(interrupted), Cause::Author, None)
            }
            Role::Renewal { lost: false, .. } => self.return_from_renewal(interrupted),
            Role::Renewal { .. } => {}
            _ => self.note(interrupted, Note::Recovered),
        }
    }

    fn return_from_renewal(&mut self, id: NodeId) {
        let start = self.tree[id].start.clone();
        let page = self.page_mut(id);
        if !start.url.is_empty() && (page.document != start.document || page.url != start.url) {
            page.reopen = Some(start.url);
        }
        self.tree[id].phase = Phase::Ready;
        self.note(id, Note::Recovered);
    }
}

/// The signal that a node is the answer to.
fn served(node: &Node) -> Option<Want> {
    match node.role {
        Role::Handler { owner, index, .. } => Some((owner, Purpose::Handler(index))),
        Role::Renewal { owner, .. } => Some((owner, Purpose::Session)),
        _ => None,
    }
}
