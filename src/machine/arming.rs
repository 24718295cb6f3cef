//! When each signal starts to count.
//!
//! A state's own signals, and a `Wait`'s, are armed as the latest page action before them is sent, or at
//! entry if there is none. Those of handlers, sessions and enclosing states are kept armed on every tab.

use super::tasks::Errand;
use super::tree::{NodeId, Phase, Role};
use super::watch::{Purpose, Stimulus, Watch, needs_page};
use super::{Arm, Effect, Job, Machine, Speed};
use crate::chart::PAGE_TITLE;
use crate::model::{Action, Sense, Signal, TabId, WatchId};

/// A signal of some node's.
pub(super) type Want = (NodeId, Purpose);

pub(super) type Wants = smallvec::SmallVec<[Want; 4]>;

/// What came of making sure that signals are armed.
#[derive(PartialEq, Eq)]
pub(super) enum Armed {
    Already,
    /// Something was done about it, and the caller has to come back.
    Now,
    /// It takes the browser, which is slow work.
    Later,
}

impl Machine {
    /// The signals that are armed at this point of a node's script: those before its next page action.
    /// With `outward`, also those of enclosing states and callers, whose latest page action this may be.
    pub(super) fn upcoming(&self, id: NodeId, from: usize, outward: bool) -> Wants {
        let mut wants = Wants::new();
        let (mut at, mut from) = (id, Some(from));
        loop {
            let node = &self.tree[at];
            if let Some(from) = from {
                for (index, step) in node.steps.iter().enumerate().skip(from) {
                    match step.action.core() {
                        Action::Wait(_) => wants.push((at, Purpose::Wait(index))),
                        action if action.drives_page() => return wants,
                        _ => {}
                    }
                }
                wants.extend_from_slice(&self.own_signals(at));
            } else if self.chart[node.state].expect.is_some() && node.doom.is_none() {
                wants.push((at, Purpose::Expect));
            }
            let same_thread = matches!(node.role, Role::State | Role::Poll { .. }) && node.doom.is_none();
            match node.parent.filter(|&parent| outward && same_thread && self.tree[parent].tab == node.tab) {
                None => return wants,
                Some(parent) => {
                    let caller = &self.tree[parent];
                    from = (caller.pushed == Some(at)).then_some(caller.next_step + 1);
                    at = parent;
                }
            }
        }
    }

    /// The signals that a node judges once its script has run.
    pub(super) fn own_signals(&self, id: NodeId) -> Wants {
        let node = &self.tree[id];
        let state = &self.chart[node.state];
        let mut wants = Wants::new();
        let mut add = |purpose| {
            if self.signal((id, purpose)).is_some() {
                wants.push((id, purpose));
            }
        };
        match node.role {
            Role::State if node.doom.is_none() => {
                (0..state.on.len()).map(Purpose::Edge).for_each(&mut add);
                add(Purpose::Expect);
            }
            Role::Verify => {
                add(Purpose::Done);
                add(Purpose::NotDone);
                if self.signal((id, Purpose::NotDone)).is_some_and(needs_page) {
                    add(Purpose::Calm);
                }
            }
            _ => {}
        }
        wants
    }

    /// The signals of handlers, sessions and enclosing states that must be live while a node works.
    pub(super) fn live_signals(&self, id: NodeId) -> Wants {
        let tab = self.tree[id].tab;
        let mut wants = self.plans_for(id);
        for owner in self.tree.lineage(id) {
            let node = &self.tree[owner];
            if !matches!(node.role, Role::State | Role::Backdrop) || node.doom.is_some() {
                continue;
            }
            let state = &self.chart[node.state];
            let edges = if node.judged { state.on.len() } else { 0 };
            if edges == 0 && state.handlers.is_empty() && state.session.is_none() {
                continue;
            }
            let purposes =
                (0..state.handlers.len()).map(Purpose::Handler).chain((0..edges).map(Purpose::Edge));
            wants.extend(purposes.chain([Purpose::Session]).map(|purpose| (owner, purpose)).filter(
                |&want| self.signal(want).is_some_and(|signal| node.tab == tab || suits_any_tab(signal)),
            ));
        }
        wants
    }

    pub(super) fn signal(&self, (id, purpose): Want) -> Option<&Signal> {
        let state = &self.chart[self.tree[id].state];
        match purpose {
            Purpose::Edge(index) => state.on[index].signal.as_ref().filter(|signal| !signal.is_timeout()),
            Purpose::Expect => Some(&state.expect.as_ref()?.signal),
            Purpose::Wait(index) => match self.tree[id].steps[index].action.core() {
                Action::Wait(signal) => Some(signal),
                _ => None,
            },
            Purpose::Handler(index) => Some(&state.handlers[index].when.signal),
            Purpose::Session => Some(&state.session.as_ref()?.expired.signal),
            Purpose::Done => Some(&state.verify.as_ref()?.done.signal),
            Purpose::NotDone => Some(&state.verify.as_ref()?.not_done.as_ref()?.signal),
            Purpose::Calm => Some(&Signal::Sense(Sense::Idle)),
            Purpose::Plan(at) => Some(&self.planning.known[at].cue),
            Purpose::Relief => self.tree[self.tree[id].parent?].recourse.as_ref()?.relief.as_ref(),
        }
    }

    /// Keeps the signals that can be armed on the tab of `id`, and are not yet.
    pub(super) fn ready_to_arm(&self, id: NodeId, mut wants: Wants) -> Wants {
        wants.retain(|&mut want| self.watch(want, self.tree[id].tab).is_none() && self.can_render(want));
        wants
    }

    /// Whether all the variables that a signal reads are there yet.
    pub(super) fn can_render(&self, want: Want) -> bool {
        let vars = &self.tree[self.tree[want.0].scope].vars;
        let Some(signal) = self.signal(want).filter(|signal| needs_page(signal)) else { return true };
        signal.variables().iter().all(|name| name == "page" || name == PAGE_TITLE || vars.contains_key(name))
    }

    /// Arms those of the signals that are not armed on the tab of `id`, which does the looking.
    pub(super) fn ensure_armed(&mut self, id: NodeId, mut wants: Wants, speed: Speed) -> Armed {
        let tab = self.tree[id].tab;
        wants.retain(|&mut want| self.watch(want, tab).is_none());
        if wants.is_empty() {
            return Armed::Already;
        }
        if wants.iter().any(|&want| self.signal(want).is_some_and(needs_page)) {
            if speed == Speed::Quick {
                return Armed::Later;
            }
            // A handler can watch a blank tab. A state's own signals need its page.
            let is_live =
                |want: &Want| want.0 != id || matches!(want.1, Purpose::Handler(_) | Purpose::Session);
            if self.ready_tab(id, !wants.iter().all(is_live)) {
                return Armed::Now;
            }
        }
        let arm = self.arm(tab, &wants);
        if !arm.is_empty() {
            self.dispatch(id, Job::Look(arm), Errand::Look(wants));
        }
        Armed::Now
    }

    /// Whether a node waits for the browser to arm its signals. That is part of entering a state, so the other
    /// regions wait too: their entries keep their order, and it misses no event that they raise. Waiting for
    /// a pop-up or a page can take long, and holds nobody up.
    pub(super) fn is_arming(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        (node.phase == Phase::Arming || node.phase == Phase::Ran && node.is_state() && !node.judged)
            && node.task.as_ref().is_none_or(|task| match task.errand {
                Errand::OpenTab => self.page(id).opener.is_none(),
                Errand::Look(_) => true,
                _ => false,
            })
    }

    /// Starts the signals afresh, and gives what the browser has to watch for them.
    pub(super) fn arm(&mut self, tab: TabId, wants: &[Want]) -> Vec<Arm> {
        let mut arms = Vec::new();
        for &(id, purpose) in wants {
            self.drop_watches(id, |watch| watch.purpose == purpose && watch.tab == tab);
            let vars = self.vars_of(id);
            let mut serial = self.serial;
            let Some(signal) = self.signal((id, purpose)) else { continue };
            let watch = Watch::new(purpose, tab, signal, self.now, |sense| {
                serial += 1;
                arms.push(Arm { id: WatchId(serial), sense: sense.clone(), vars: vars.clone() });
                WatchId(serial)
            });
            self.serial = serial;
            self.tree[id].watches.push(watch);
        }
        arms
    }

    pub(super) fn watch(&self, (id, purpose): Want, tab: TabId) -> Option<&Watch> {
        self.tree[id].watches.iter().find(|watch| watch.purpose == purpose && watch.tab == tab)
    }

    pub(super) fn watch_mut(&mut self, (id, purpose): Want, tab: TabId) -> Option<&mut Watch> {
        self.tree[id].watches.iter_mut().find(|watch| watch.purpose == purpose && watch.tab == tab)
    }

    /// Whether one of a node's own signals has held since it was armed.
    pub(super) fn has_seen(&self, id: NodeId, purpose: Purpose) -> bool {
        self.watch((id, purpose), self.tree[id].tab).is_some_and(|watch| watch.latched)
    }

    pub(super) fn drop_watches(&mut self, id: NodeId, mut test: impl FnMut(&Watch) -> bool) {
        for watch in self.tree[id].watches.extract_if(.., |watch| test(watch)) {
            if !watch.ids.is_empty() {
                self.effects.push(Effect::Unwatch { tab: watch.tab, watches: watch.ids });
            }
        }
    }

    /// Drops all of a node's signals but those of its handlers and session.
    pub(super) fn disarm(&mut self, id: NodeId) {
        self.tree[id].judged = false;
        self.tree[id].verdicts.clear();
        self.drop_watches(id, |watch| !matches!(watch.purpose, Purpose::Handler(_) | Purpose::Session));
    }

    pub(super) fn stimulate(&mut self, tab: Option<TabId>, stimulus: Stimulus) {
        for node in self.tree.nodes_mut() {
            for watch in node.watches.iter_mut().filter(|watch| tab.is_none_or(|tab| tab == watch.tab)) {
                // The page may have changed since the guard was asked about the last occurrence.
                if let (true, Purpose::Edge(index)) = (watch.feel(stimulus, self.now), watch.purpose) {
                    node.verdicts.remove(&index);
                }
            }
        }
    }

    /// Lets the states hear the oldest raised event.
    pub(super) fn deliver_raised(&mut self) -> bool {
        if self.raised.is_empty() || self.tree.runnable().into_iter().any(|id| self.is_arming(id)) {
            return false;
        }
        let Some(event) = self.raised.pop_front() else { return false };
        self.stimulate(None, Stimulus::Raised(&event));
        true
    }

    pub(super) fn set_alarm_for_watches(&mut self) {
        let live = self.tree.nodes().filter(|(_, node)| node.phase != Phase::Done);
        if let Some(due) = live.flat_map(|(_, node)| &node.watches).filter_map(Watch::due).min() {
            self.reached(due);
        }
    }
}

/// Whether an enclosing state's signal means the same in a tab that one of its descendants opened. That
/// something shows up does. That something is missing, or that time has passed, does not.
fn suits_any_tab(signal: &Signal) -> bool {
    use Sense::*;
    let is_bound = |part: &Signal| {
        matches!(
            part,
            Signal::Sense(Hidden(_) | Idle | Store(_) | Closed | Popup)
                | Signal::Raised(_)
                | Signal::After(_)
                | Signal::Timeout
        )
    };
    !signal.contains(&is_bound)
}
