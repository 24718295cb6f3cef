//! Entering a state again: the write rule, and getting back the page that the state began on.

use std::time::Duration;

use super::page::Page;
use super::script::may_write;
use super::states::Arrival;
use super::tree::{Node, NodeId, Phase};
use super::variables::{Round, Saved};
use super::watch::Purpose;
use super::{Hold, Machine, Note, Rung};
use crate::chart::{Body, StateId};

/// Why a state is entered again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Cause {
    #[error("a handler restarts the state")]
    Author,
    #[error("the state timed out")]
    Timeout,
    #[error("the login was lost")]
    Login,
    #[error("{url} answered that there are too many requests")]
    Limited { url: String },
    #[error("{0}")]
    Unreachable(String),
    #[error("the browser crashed")]
    Crash,
    #[error("the run was stopped")]
    Resumed,
    #[error("the irreversible action did not take place")]
    NotDone,
}

/// The latest state from whose beginning a tab's page can be built again.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    state: StateId,
    pub scope: NodeId,
    round: Option<Round>,
    seq: u64,
    /// Where that state began, unless it begins with a `Goto`.
    url: Option<String>,
    pub saved: Saved,
}

/// The first step after a state's latest write. A state that stopped with nothing in the air goes on from
/// there, since it cannot be entered again.
#[derive(Clone, Debug, Default)]
pub(super) struct Redo {
    step: usize,
    url: String,
    seq: u64,
    pub applies: bool,
}

impl Machine {
    /// Has a node start over, after a wait if one is given.
    pub(super) fn set_back(&mut self, id: NodeId, cause: Cause, wait: Option<Duration>) {
        if self.tree[id].start.seq == 0 {
            let phase = self.tree[id].phase.clone();
            self.begin_script(id);
            self.tree[id].phase = phase;
        }
        self.clear_below(id);
        self.setback(id);
        if let Some(wait) = wait {
            self.note_backoff(id, cause.to_string(), wait, matches!(cause, Cause::Limited { .. }));
        }
        let node = &mut self.tree[id];
        node.hitch = None;
        node.attempt.consulted = false;
        node.redo.applies |= cause == Cause::NotDone;
        // It may be asleep after an earlier setback, and still not entered.
        let then = if node.is_state() && !node.entered { Phase::New } else { Phase::Again(cause.clone()) };
        let keeps_waiting = self.only_keeps_time(id) && !matches!(cause, Cause::Author | Cause::Timeout);
        let node = &mut self.tree[id];
        let then = if keeps_waiting { Phase::Waiting } else { then };
        node.phase = match wait {
            Some(wait) => Phase::Asleep { until: self.now.saturating_add(wait), then: Box::new(then) },
            None => then,
        };
        if !keeps_waiting && !matches!(cause, Cause::Limited { .. }) {
            self.disarm(id);
        }
    }

    /// Whether a state has done its work without the page, and only waits for time or for other states.
    fn only_keeps_time(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let watches_page = |want| self.signal(want).is_some_and(super::watch::needs_page);
        node.is_state()
            && node.phase == Phase::Waiting
            && node.attempt.deed.is_none()
            && !node.steps.iter().any(|step| step.action.drives_page())
            && !self.own_signals(id).into_iter().any(watches_page)
            && self.page(id).trouble.is_none()
            && !self.page(id).edited
    }

    pub(super) fn clear_below(&mut self, id: NodeId) {
        for below in self.tree.below(id).collect::<Vec<_>>() {
            if self.tree[below].doom.is_none() {
                self.doom(below, !self.tree[below].is_state(), None);
            }
        }
    }

    pub(super) fn enter_again(&mut self, id: NodeId, cause: Cause) {
        self.settle_if_all_limited(id);
        if self.got_through_anyway(id, &cause) {
            self.tree[id].phase = Phase::Finished;
            return self.note(id, Note::Recovered);
        }
        self.disarm(id);
        if self.consult_again(id) {
            return;
        }
        if matches!(cause, Cause::Author | Cause::Timeout) {
            return self.restart(id);
        }
        let (node, page) = (&self.tree[id], self.page(id));
        if let Some(write) = page.standing_write(node.start.seq) {
            if node.redo.applies && node.redo.seq > write.seq {
                return self.redo(id);
            }
            return self
                .pause(id, Hold::Written { cause: cause.to_string(), request: write.request.clone() });
        }
        let start = node.start.clone();
        // An earlier state had completed before the site turned its write down.
        let lost_write = page.writes.iter().any(|write| write.seq < start.seq && write.is_refused());
        let lost_popup = page.opener.is_some() && !page.open;
        let is_intact =
            page.document == start.document && page.url == start.url && !shows_limit(page, &cause);
        let needs_past = lost_write || lost_popup;
        if !needs_past && (is_intact || start.url.is_empty() || self.script_begins_with_goto(id)) {
            return self.restart(id);
        }
        let needs_page = !self.is_through_with_page(id);
        if (needs_past || needs_page && !start.fresh) && self.go_back(id) {
            return;
        }
        if needs_past || needs_page && start.edited {
            return self.pause(id, Hold::PageLost { cause: cause.to_string() });
        }
        self.page_mut(id).reopen = Some(start.url);
        self.restart(id);
    }

    /// Whether the page, after a 429, sent its write again by itself and the state saw what it expects.
    fn got_through_anyway(&self, id: NodeId, cause: &Cause) -> bool {
        let page = self.page(id);
        let last = page.writes_since(self.tree[id].start.seq).last();
        matches!(cause, Cause::Limited { .. })
            && !shows_limit(page, cause)
            && self.tree[id].judged
            && self.has_seen(id, Purpose::Expect)
            && last.is_some_and(|write| !write.is_open() && !write.is_refused())
    }

    fn restart(&mut self, id: NodeId) {
        self.note(id, Note::Recovery { rung: Rung::Again });
        let (scope, seq) = (self.tree[id].scope, self.tree[id].start.seq);
        if !self.tree[id].is_leaving() {
            let saved = std::mem::take(&mut self.tree[id].saved);
            self.restore(scope, saved);
        }
        if self.page(id).standing_write(seq).is_none() {
            self.forget_undos_since(self.tree[id].tab, seq);
        }
        let node = &mut self.tree[id];
        (node.redo, node.attempt, node.once, node.recourse, node.sharing) = Default::default();
        node.taken.clear();
        node.receipts.iter_mut().for_each(|receipts| receipts.start_over());
        node.phase = Phase::Ready;
        node.go_to_step(0);
        self.note(id, Note::Recovered);
    }

    fn redo(&mut self, id: NodeId) {
        let node = &mut self.tree[id];
        let url = node.redo.url.clone();
        (node.phase, node.redo.applies, node.attempt) = (Phase::Arming, false, Default::default());
        node.go_to_step(node.redo.step);
        self.page_mut(id).reopen = Some(url).filter(|url| !url.is_empty());
        self.note(id, Note::Recovered);
    }

    /// To be called before each step is sent.
    pub(super) fn update_redo(&mut self, id: NodeId) {
        let seq = self.next_serial();
        let (node, page) = (&self.tree[id], self.page(id));
        if page.standing_write(node.start.seq.max(node.redo.seq)).is_none() {
            return;
        }
        let done = &node.steps[..node.next_step.min(node.steps.len())];
        let after_write = done.iter().rposition(|step| may_write(&step.action)).map_or(0, |index| index + 1);
        let step =
            (after_write..done.len()).find(|&index| done[index].action.drives_page()).unwrap_or(done.len());
        let url = page.reopen.clone().unwrap_or_else(|| page.url.clone());
        self.tree[id].redo = Redo { step, url, seq, applies: false };
    }

    pub(super) fn hold_before_step(&mut self, id: NodeId) {
        self.update_redo(id);
        self.tree[id].redo.applies = true;
    }

    /// A page that leads elsewhere when it is loaded again cannot be had by its address.
    pub(super) fn reopened(&mut self, id: NodeId) {
        let page = self.page_mut(id);
        let strayed = page.reopen.take().is_some_and(|url| url != page.url);
        let is_plain =
            self.tree[id].is_state() && !self.tree.is_within(id, |node| node.is_aside() || node.in_transit());
        if !(strayed
            && is_plain
            && self.page(id).trouble.is_none()
            && self.tree[id].next_step == 0
            && self.go_back(id))
        {
            let document = self.page(id).document;
            self.tree[id].start.document = document;
        }
    }

    pub(super) fn set_mark(&mut self, id: NodeId) {
        let (node, page) = (&self.tree[id], self.page(id));
        if !node.is_state()
            || node.steps.is_empty()
            || self.tree.is_within(id, |node| node.is_aside() || node.in_transit())
        {
            return;
        }
        let url = if self.script_begins_with_goto(id) {
            None
        } else {
            let has_better = page.mark.as_ref().is_some_and(|mark| page.standing_write(mark.seq).is_none());
            if has_better || !node.start.fresh || node.start.url.is_empty() {
                return;
            }
            Some(node.start.url.clone())
        };
        let Node { state, scope, .. } = *node;
        let mark = Mark {
            state,
            scope,
            round: node.round.clone(),
            seq: node.start.seq,
            url,
            saved: Saved::default(),
        };
        self.page_mut(id).mark = Some(mark);
    }

    /// Goes back to the mark, if nothing that was done since would be done twice. Gives whether it did.
    fn go_back(&mut self, id: NodeId) -> bool {
        let own = self.page(id);
        let lost_opener = own.opener.filter(|_| !own.open);
        let tab = lost_opener.unwrap_or(self.tree[id].tab);
        let Some(mark) = self.pages.get(&tab).and_then(|page| page.mark.clone()) else { return false };
        let Some(source) = self.tree.lineage(id).find(|&id| self.tree[id].scope == mark.scope) else {
            return false;
        };
        if mark.seq == self.tree[id].start.seq || self.tree.is_within(id, Node::in_transit) {
            return false;
        }
        let domain = self.domain(source, mark.state);
        let leaving = self.tree.subtree(domain).into_iter().skip(1).map(|id| &self.tree[id]);
        let is_safe = |node: &Node| {
            let has_regions = matches!(self.chart[node.state].body, Body::Regions(_));
            !has_regions && self.pages[&node.tab].standing_write(mark.seq).is_none()
        };
        if !leaving.clone().all(is_safe) || self.pages[&tab].standing_write(mark.seq).is_some() {
            return false;
        }
        self.note(id, Note::Recovery { rung: Rung::Back { to: self.chart[mark.state].path.clone() } });
        self.forget_undos_since(tab, mark.seq);
        self.transit(source, Arrival::at(mark.state, mark.round), true);
        self.restore(mark.scope, mark.saved);
        self.with_page(tab, |page| (page.reopen, page.mark) = (mark.url, None));
        self.note(id, Note::Recovered);
        true
    }

    /// A node leaves. The way back to a mark inside it would repeat its entry or its earlier rounds.
    pub(super) fn outdate_marks(&mut self, id: NodeId) {
        let node = &self.tree[id];
        if node.attempt.in_doubt() {
            return self.forget_marks();
        }
        let is_in_the_way =
            node.is_state() && (node.round.is_some() || !self.chart[node.state].entry.is_empty());
        for page in self.pages.values_mut() {
            page.mark.take_if(|mark| {
                let is_inside = mark.scope == node.scope
                    && mark.state != node.state
                    && self.chart.contains(node.state, mark.state);
                mark.scope == id || is_in_the_way && is_inside
            });
        }
    }

    pub(super) fn forget_marks(&mut self) {
        self.pages.values_mut().for_each(|page| page.mark = None);
    }

    /// A person has said that nothing of what the state sent took effect, and that it may start over.
    pub(super) fn forgive(&mut self, id: NodeId) {
        let seq = self.tree[id].start.seq;
        self.tree[id].start.edited = false;
        let page = self.page_mut(id);
        page.writes.retain(|write| write.seq < seq && !write.is_refused());
        page.opener = None;
    }
}

/// Whether the document itself is the site's refusal.
fn shows_limit(page: &Page, cause: &Cause) -> bool {
    let address = |url: &'_ str| url.split('#').next().map(String::from);
    matches!(cause, Cause::Limited { url } if address(url) == address(&page.url))
}
