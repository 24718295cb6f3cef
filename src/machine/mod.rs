//! The interpreter: `(snapshot, event) -> (snapshot, effects)`.
//!
//! It has no I/O, clock or randomness. The time comes with each [`Event`], everything that has to be
//! rendered, asked or sent leaves as an [`Effect`], and secrets are only handles here. So the same events
//! always give the same effects, and a run resumes by replaying its journal.
//!
//! Transitions follow the W3C SCXML algorithm, with one addition: actions take time. *Quick* work
//! (variables, guards, raised events) is done one piece at a time in SCXML's order. *Slow* work (the page,
//! the network, files) goes on side by side in each region, and can be interrupted.

mod arming;
mod deed;
mod effect;
mod ending;
mod event;
mod interrupt;
mod ladder;
mod login;
mod outlook;
mod overlay;
mod page;
mod planning;
mod plans;
mod reentry;
mod script;
mod select;
mod states;
mod tasks;
mod tree;
mod undo;
mod variables;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub use effect::{Arm, Author, Context, Deed, Effect, Ending, Inquiry, Job, Note, Rung, Task};
pub use event::{Event, Hold, Outcome, Standing, Ticket};
pub(crate) use interrupt::RENEW_AFTER;
pub(crate) use ladder::LONGEST_WAIT;
pub use planning::Acts;

use crate::chart::{Chart, StateId};
use crate::model::TabId;
use ending::Status;
use page::{Page, Trouble};
use tasks::Question;
use tree::{NodeId, Tree};
use undo::{Undo, Undoing};
use watch::{Stimulus, Watch};

/// A moment, as the time since the run began.
pub type Time = Duration;

/// The most effects of one step. A chart that loops without waiting still lets its host breathe.
const BURST: usize = 1024;

/// A chart being run. A clone is a snapshot.
#[derive(Clone, Debug)]
pub struct Machine {
    chart: Arc<Chart>,
    tree: Tree,
    pages: BTreeMap<TabId, Page>,
    status: Status,
    /// The piece of quick work that is out. Nothing else moves until it is answered.
    question: Option<(Ticket, NodeId, Question)>,
    raised: VecDeque<String>,
    /// With their sequence numbers, in order.
    undos: Vec<(u64, Undo)>,
    undoing: Option<Undoing>,
    planning: planning::Planning,
    /// The main file's leaf that completed last.
    last_leaf: StateId,
    now: Time,
    alarm: Option<Time>,
    effects: Vec<Effect>,
    /// The source of tickets, watch ids and sequence numbers.
    serial: u64,
    tabs_made: u32,
    /// Counts timeouts, and changes of variables and of the configuration, after which a guard may answer differently.
    epoch: u64,
    /// Counts the author's own steps forward, so that a handler that never helps is found out.
    progress: u64,
    transitions: u64,
    seed: u64,
    shares_logins: bool,
}

/// The two kinds of work; see the module's description.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Speed {
    Quick,
    Slow,
}

impl Machine {
    /// A machine that waits for [`Event::Start`].
    pub fn new(chart: Arc<Chart>) -> Self {
        Self {
            last_leaf: chart.main().root,
            chart,
            tree: Tree::default(),
            pages: BTreeMap::from([(TabId(0), Page::default())]),
            status: Status::Running,
            question: None,
            raised: VecDeque::new(),
            undos: Vec::new(),
            undoing: None,
            planning: Default::default(),
            now: Time::ZERO,
            alarm: None,
            effects: Vec::new(),
            serial: 0,
            tabs_made: 0,
            epoch: 0,
            progress: 0,
            transitions: 0,
            seed: 0,
            shares_logins: false,
        }
    }

    /// Takes in one event, and gives what the host must do, in order.
    pub fn step(&mut self, now: Time, event: Event) -> Vec<Effect> {
        self.now = self.now.max(now);
        self.alarm = None;
        // The start or the resumption follows, and nothing may move before it.
        if let Event::Briefed { .. } = event {
            self.absorb(event);
        } else if self.ending().is_none() || matches!(event, Event::Resumed { .. } | Event::Undo) {
            self.absorb(event);
            self.settle();
        }
        // Most steps have a few effects, and growing a list to that from nothing takes several moves.
        if self.effects.is_empty() {
            Vec::new()
        } else {
            std::mem::replace(&mut self.effects, Vec::with_capacity(8))
        }
    }

    /// When the machine wants an [`Event::Tick`], if nothing else happens before.
    pub fn alarm(&self) -> Option<Time> {
        self.alarm
    }

    /// How the run ended or why it is paused, once it has stopped.
    pub fn ending(&self) -> Option<&Ending> {
        match &self.status {
            Status::Stopped(ending) => Some(ending),
            _ => None,
        }
    }

    /// The active states, in document order, with those of a `Run` after their caller.
    pub fn configuration(&self) -> impl Iterator<Item = StateId> {
        let active = |id| Some(&self.tree[id]).filter(|node| node.is_state() && node.entered);
        self.tree.in_order().into_iter().filter_map(active).map(|node| node.state)
    }

    /// The time of the latest event.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The states whose `Run` led to a task that is under way.
    pub fn callers(&self, ticket: Ticket) -> Vec<StateId> {
        let above =
            self.owner(ticket).into_iter().flat_map(|id| self.tree.lineage(id)).map(|id| &self.tree[id]);
        above.filter(|node| node.pushed.is_some()).map(|node| node.state).collect()
    }

    /// The address that a tab shows, or will show again once it is reopened.
    pub fn url(&self, tab: TabId) -> &str {
        self.pages.get(&tab).map_or("", |page| page.reopen.as_ref().unwrap_or(&page.url))
    }

    fn absorb(&mut self, event: Event) {
        self.stimulate(None, Stimulus::Time);
        match event {
            Event::SharesLogins => self.shares_logins = true,
            Event::Start { vars, seed } => {
                self.seed = seed;
                self.start(vars);
            }
            Event::Briefed { planner, plans, repeat } => self.brief(planner, plans, repeat),
            Event::Deliberating { is_open } => self.deliberate(is_open),
            Event::Tick => {}
            Event::Sent { ticket } => self.sent(ticket),
            Event::Finished { ticket, outcome } => self.finished(ticket, outcome),
            Event::Readings { readings } => self.stimulate(None, Stimulus::Readings(&readings)),
            Event::Masked { watch, overlay } => self.masked(watch, overlay),
            Event::Navigated { tab, url, new_document, by_post } => {
                self.with_page(tab, |page| page.navigated(url, new_document, by_post));
            }
            Event::Wrote { tab, id, method, url } => {
                let seq = self.next_serial();
                self.with_page(tab, |page| page.wrote(seq, id, method, url));
            }
            Event::Answered { tab, answer } => self.with_page(tab, |page| page.answered(answer)),
            Event::Limited { tab, url, wait, incidental } => {
                let until = self.now.saturating_add(wait.unwrap_or_default());
                self.with_page(tab, |page| page.limited(url, until, incidental));
            }
            Event::Unreachable { tab, error } => {
                self.with_page(tab, |page| page.mishap = Some(Trouble::Unreachable(error)));
            }
            Event::Crashed { tab } => self.crashed(tab),
            Event::Denied { tab, message } => self.denied(tab, message),
            Event::Held { tab, hold } => self.held(tab, hold),
            Event::Resumed { happened, not_happened } => self.resume(&happened, &not_happened),
            Event::Undo => self.undo_on_request(),
        }
    }

    /// Does all that can be done without waiting, most urgent first.
    fn settle(&mut self) {
        while self.ending().is_none() && self.question.is_none() {
            self.alarm = None;
            if self.effects.len() >= BURST {
                self.alarm = Some(self.now);
                return;
            }
            let moved = match self.status {
                Status::Running if self.planning.questions > 0 => return,
                Status::Running => self.move_once(),
                _ => self.wind_down(),
            };
            if !moved {
                self.set_alarm_for_watches();
                return;
            }
        }
        self.alarm = None;
    }

    /// Does the most urgent thing. Gives whether there was one.
    fn move_once(&mut self) -> bool {
        if self.may_be_interrupted()
            && (self.renew_lost_login() || self.take_transitions() || self.run_handlers())
        {
            return true;
        }
        let runnable = self.tree.runnable();
        // With nothing to come between its quick work and its slow work, one look at a node does for both.
        if let [only] = runnable[..]
            && self.raised.is_empty()
            && !self.planning.is_possible()
            && self.pages.len() == 1
            && self.page(only).trouble.is_none()
        {
            return self.advance(only, Speed::Slow);
        }
        let (quick, slow) = match runnable.iter().position(|&id| self.is_arming(id)) {
            None => (&runnable[..], &runnable[..]),
            Some(at) => (&runnable[..=at], &runnable[at..=at]),
        };
        quick.iter().any(|&id| self.advance(id, Speed::Quick))
            || self.deliver_raised()
            || self.meet_trouble()
            || self.drop_needless_plan()
            || self.follow_known_plan()
            || slow.iter().any(|&id| self.advance(id, Speed::Slow))
    }

    /// Whether any `On`, handler or session has cause to fire. Mostly none has, and this is quick to tell.
    fn may_be_interrupted(&self) -> bool {
        self.tree.nodes().any(|(_, node)| {
            node.watches.iter().any(Watch::interrupts)
                || node.judged && self.chart[node.state].on.iter().any(|on| on.signal.is_none())
        })
    }

    /// Whether a moment has come. If not, the alarm is set for it.
    fn reached(&mut self, moment: Time) -> bool {
        if self.now < moment {
            self.alarm = Some(self.alarm.map_or(moment, |alarm| alarm.min(moment)));
        }
        self.now >= moment
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn note(&mut self, id: NodeId, note: Note) {
        self.effects.push(Effect::Note { state: self.tree[id].state, note });
    }

    fn with_page(&mut self, tab: TabId, change: impl FnOnce(&mut Page)) {
        self.pages.get_mut(&tab).map(change);
    }

    fn page(&self, id: NodeId) -> &Page {
        &self.pages[&self.tree[id].tab]
    }

    fn page_mut(&mut self, id: NodeId) -> &mut Page {
        self.pages.get_mut(&self.tree[id].tab).expect("a tab is kept while a node has it")
    }
}
