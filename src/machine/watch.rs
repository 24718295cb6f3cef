//! One armed signal: how readings, raised events and time add up to "it holds".

use std::collections::BTreeSet;
use std::time::Duration;

use super::Time;
use crate::model::{Overlay, Sense, Signal, TabId, WatchId};

#[derive(Clone, Debug)]
pub(super) struct Watch {
    pub purpose: Purpose,
    pub tab: TabId,
    /// The browser's watches that feed it.
    pub ids: Vec<WatchId>,
    /// The variables that it was rendered with. It is armed again when one changes.
    pub reads: BTreeSet<String>,
    /// Whether it has come to hold since it was armed or last used.
    pub latched: bool,
    /// Whether a guard turned it down. While it holds, it is offered again.
    pub declined: bool,
    /// When a handler may fire again for a condition that never went away.
    pub again_at: Option<Time>,
    /// How often its handler has fired in a row, and how far the run had come by then.
    pub strikes: (u32, u64),
    /// The modal dialog that hides what it is waiting for.
    pub masked_by: Option<Overlay>,
    gauge: Gauge,
}

/// What a node wants a signal for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    Edge(usize),
    Expect,
    /// The `Wait` at this step.
    Wait(usize),
    Handler(usize),
    Session,
    Done,
    NotDone,
    /// The page has finished loading what it shows.
    Calm,
    /// The page of the known plan at this position shows.
    Plan(usize),
    /// The target that a planner is being asked about has come.
    Relief,
}

/// Something that may change what holds.
#[derive(Clone, Copy)]
pub(super) enum Stimulus<'a> {
    Readings(&'a [(WatchId, bool)]),
    Raised(&'a str),
    Crash,
    Time,
}

/// A [`Signal`] with its present value.
#[derive(Clone, Debug)]
struct Gauge {
    kind: Kind,
    on: bool,
    /// A condition turns off by itself. An event stays on until it is used.
    is_condition: bool,
    due: Option<Time>,
    parts: Vec<Gauge>,
}

#[derive(Clone, Debug)]
enum Kind {
    Sense(WatchId),
    Raised(String),
    Crashed,
    After(Duration),
    /// The ladder decides when a state has timed out.
    Timeout,
    All,
    Any,
    Debounce(Duration),
    /// `due` is when the next one may pass.
    Throttle(Duration),
}

impl Watch {
    /// `name` gives each of the signal's senses its id.
    pub fn new(
        purpose: Purpose,
        tab: TabId,
        signal: &Signal,
        now: Time,
        mut name: impl FnMut(&Sense) -> WatchId,
    ) -> Self {
        let mut ids = Vec::new();
        let gauge = Gauge::new(signal, &mut |sense| {
            let id = name(sense);
            ids.push(id);
            id
        });
        let reads = if ids.is_empty() { BTreeSet::new() } else { signal.variables() };
        let mut watch = Self {
            purpose,
            tab,
            ids,
            reads,
            latched: false,
            declined: false,
            again_at: None,
            strikes: (0, 0),
            masked_by: None,
            gauge,
        };
        watch.start(now);
        watch
    }

    /// Forgets what has happened so far, and counts time from now.
    pub fn start(&mut self, now: Time) {
        self.consume();
        self.gauge.start(now);
        self.feel(Stimulus::Time, now);
    }

    /// Gives whether it has just come to hold, or has happened once more.
    pub fn feel(&mut self, stimulus: Stimulus, now: Time) -> bool {
        let fired = self.gauge.feel(stimulus, now);
        self.latched |= fired;
        fired
    }

    pub fn holds(&self) -> bool {
        self.gauge.on
    }

    /// Whether it is for an `On`, a handler or a session, and may set that off.
    pub fn interrupts(&self) -> bool {
        (self.latched || self.holds())
            && matches!(self.purpose, Purpose::Edge(_) | Purpose::Handler(_) | Purpose::Session)
    }

    /// Uses up what has happened. A condition that still holds has to end before it counts again.
    pub fn consume(&mut self) {
        self.latched = false;
        self.declined = false;
        self.gauge.consume();
    }

    /// Uses up the parts of its signal that have served another. The other parts of an `Any` still count.
    pub fn give_up(&mut self, signal: &Signal, is_used: &impl Fn(&Signal) -> bool) {
        if signal.contains(is_used) && !self.gauge.give_up(signal, is_used) {
            self.consume();
        }
    }

    /// When time alone will change it.
    pub fn due(&self) -> Option<Time> {
        self.gauge.due()
    }
}

/// Whether the browser has to watch for any part of a signal.
pub(super) fn needs_page(signal: &Signal) -> bool {
    signal.contains(&|part| matches!(part, Signal::Sense(sense) if !matches!(sense, Sense::Crashed)))
}

impl Gauge {
    fn new(signal: &Signal, name: &mut dyn FnMut(&Sense) -> WatchId) -> Self {
        let parts: Vec<_> = signal.parts().iter().map(|part| Self::new(part, name)).collect();
        let is_condition = match signal {
            Signal::Sense(sense) => sense.is_condition(),
            Signal::Debounce(..) => parts[0].is_condition,
            Signal::All(_) | Signal::Any(_) => parts.iter().all(|part| part.is_condition),
            _ => false,
        };
        let kind = match signal {
            Signal::Sense(Sense::Crashed) => Kind::Crashed,
            Signal::Sense(sense) => Kind::Sense(name(sense)),
            Signal::Raised(event) => Kind::Raised(event.clone()),
            Signal::After(delay) => Kind::After(*delay),
            Signal::Timeout => Kind::Timeout,
            Signal::All(_) => Kind::All,
            Signal::Any(_) => Kind::Any,
            Signal::Debounce(_, quiet) => Kind::Debounce(*quiet),
            Signal::Throttle(_, gap) => Kind::Throttle(*gap),
        };
        Self { kind, on: false, is_condition, due: None, parts }
    }

    fn start(&mut self, now: Time) {
        if let Kind::After(delay) = self.kind {
            self.due = Some(now.saturating_add(delay));
        }
        self.parts.iter_mut().for_each(|part| part.start(now));
    }

    /// Gives whether it has just come to hold, or has happened once more.
    fn feel(&mut self, stimulus: Stimulus, now: Time) -> bool {
        let stirred = self.parts.iter_mut().fold(false, |any, part| part.feel(stimulus, now) | any);
        let fired = match (&self.kind, stimulus) {
            (Kind::Sense(id), Stimulus::Readings(readings)) => {
                let mut fired = false;
                for &(_, value) in readings.iter().filter(|(watch, _)| watch == id) {
                    fired |= value && !(self.is_condition && self.on);
                    self.on = value || self.on && !self.is_condition;
                }
                return fired;
            }
            (Kind::Raised(name), Stimulus::Raised(event)) => name == event,
            (Kind::Crashed, Stimulus::Crash) => true,
            (Kind::After(_), _) => self.due.take_if(|due| *due <= now).is_some(),
            (Kind::All | Kind::Any, _) => {
                self.combine();
                return stirred && (self.on || matches!(self.kind, Kind::Any));
            }
            (&Kind::Debounce(quiet), _) => {
                if stirred {
                    (self.on, self.due) = (false, Some(now.saturating_add(quiet)));
                }
                if self.is_condition && !self.parts[0].on {
                    (self.on, self.due) = (false, None);
                }
                self.due.take_if(|due| *due <= now).is_some()
            }
            (&Kind::Throttle(gap), _) => {
                let passes = stirred && self.due.is_none_or(|open| open <= now);
                if passes {
                    self.due = Some(now.saturating_add(gap));
                }
                passes
            }
            _ => false,
        };
        self.on |= fired;
        fired
    }

    fn combine(&mut self) {
        let mut values = self.parts.iter().map(|part| part.on);
        self.on = if matches!(self.kind, Kind::All) { values.all(|on| on) } else { values.any(|on| on) };
    }

    fn consume(&mut self) {
        self.parts.iter_mut().for_each(Self::consume);
        match self.kind {
            Kind::All | Kind::Any => self.combine(),
            _ => self.on &= self.is_condition,
        }
    }

    /// Gives whether a part that holds is left.
    fn give_up(&mut self, signal: &Signal, is_used: &impl Fn(&Signal) -> bool) -> bool {
        if matches!(self.kind, Kind::Any) {
            let parts = self.parts.iter_mut().zip(signal.parts());
            return parts.fold(false, |left, (part, signal)| part.give_up(signal, is_used) | left);
        }
        let is_spent = signal.contains(is_used);
        if is_spent {
            self.consume();
        }
        self.on && !is_spent
    }

    fn due(&self) -> Option<Time> {
        let own = self.due.filter(|_| !matches!(self.kind, Kind::Throttle(_)));
        self.parts.iter().filter_map(Self::due).chain(own).min()
    }
}
