//! Keeps runs that share a login out of each other's work. To the site they are one session, and it may keep a
//! basket, a wizard's pages or a message there.
//!
//! So they go one at a time, until runs that are done have shown that the workflow makes a single write.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::driver::Driver;
use crate::chart::Chart;
use crate::machine::{Author, Ending, Hold, Job, Task, Ticket};
use crate::model::{Action, Answer, Request, RequestId, Step, Target};

/// Why a run that was let in beside others may not make a second write.
pub(super) const CLASH: &str = "this row makes a second write while others use its login, so the site may have \
    mixed their data. It was not sent. The remaining rows go one at a time";

const ONE_AT_A_TIME: &str = "the workflow makes several writes, so rows with the same login go one at a \
    time. --separate-logins runs them side by side";

/// A step, by its file and its start there.
type Place = (u32, u32);

/// What the runs with one login have in common.
#[derive(Default)]
pub(super) struct Room {
    /// Runs queue here, so that only the first waits for `floor`.
    door: tokio::sync::Mutex<()>,
    /// Each run inside has a read lock.
    floor: Arc<RwLock<()>>,
    /// Taken for each request, if the site tells a write's result through the session.
    counter: Arc<RwLock<()>>,
    seen: Mutex<Seen>,
}

/// What has been seen of the workflow on this site.
#[derive(Default)]
struct Seen {
    arrivals: u64,
    /// The steps that may write, and that no run which is done has taken. `None` before the first is done.
    untried: Option<BTreeSet<Place>>,
    writer: Option<Place>,
    /// Whether there is more than one write, so that one may build on another.
    has_chain: bool,
    /// Whether a write has led to an address that is the same for every row.
    has_messages: bool,
}

/// One run's time in a room.
pub(super) struct Stay {
    room: Arc<Room>,
    _floor: OwnedRwLockReadGuard<()>,
    /// Its number among the arrivals, if it found the room empty.
    alone: Option<u64>,
    tried: BTreeSet<Place>,
    /// The latest action, unless it is no part of the workflow's own work.
    acting: Option<Acting>,
    /// The latest write, unless it was given up in a recovery.
    written: Option<(Ticket, RequestId)>,
    has_written: bool,
    /// Whether it has made a write that is not an irreversible action's.
    has_prepared: bool,
}

#[derive(Clone, Copy)]
struct Acting {
    ticket: Ticket,
    place: Place,
    is_deed: bool,
}

impl Seen {
    fn is_open(&self) -> bool {
        !self.has_chain && self.untried.as_ref().is_some_and(BTreeSet::is_empty)
    }
}

impl Room {
    pub async fn enter(self: Arc<Self>) -> Stay {
        let _door = self.door.lock().await;
        let (floor, is_empty) = match self.floor.clone().try_write_owned() {
            Ok(floor) => (floor.downgrade(), true),
            Err(_) if self.seen.lock().is_open() => (self.floor.clone().read_owned().await, false),
            Err(_) => (self.floor.clone().write_owned().await.downgrade(), true),
        };
        let mut seen = self.seen.lock();
        seen.arrivals += 1;
        Stay {
            room: self.clone(),
            _floor: floor,
            alone: is_empty.then_some(seen.arrivals),
            tried: BTreeSet::new(),
            acting: None,
            written: None,
            has_written: false,
            has_prepared: false,
        }
    }

    /// What an action holds until it has taken effect. Any page that came between a write and the page that it
    /// leads to would get that page's message.
    pub async fn step_up(&self, task: &Task) -> Option<Box<dyn Send + Sync>> {
        let step = step_of(task);
        let (has_messages, writer) = {
            let seen = self.seen.lock();
            (seen.has_messages, seen.writer)
        };
        match step {
            _ if !has_messages => None,
            Some(step) if Some(place(step)) == writer => {
                Some(Box::new(self.counter.clone().write_owned().await))
            }
            Some(step) if step.action.edits_form() => None,
            _ => Some(Box::new(self.counter.clone().read_owned().await)),
        }
    }
}

impl Stay {
    pub fn room(&self) -> Arc<Room> {
        self.room.clone()
    }

    /// An action is about to be sent. `is_aside` if it is part of a login or a `verify`. Gives whether it may be.
    pub fn acts(&mut self, task: &Task, is_aside: bool) -> bool {
        let is_deed = matches!(task.job, Job::Act { deed: Some(_), .. });
        let step = step_of(task).filter(|_| !is_aside && !matches!(task.context.author, Author::Engine));
        self.acting = step.map(|step| Acting { ticket: task.ticket, place: place(step), is_deed });
        self.tried.extend(step.map(place));
        // Stopped on the wire, an irreversible action would be in doubt.
        !(is_deed && self.clashes())
    }

    /// A write is about to leave. Gives whether it may.
    pub fn writes(&mut self, request: &RequestId) -> bool {
        let Some(Acting { ticket, place, is_deed }) = self.acting else { return true };
        if self.clashes() {
            return false;
        }
        let is_second = self.written.replace((ticket, request.clone())).is_some_and(|(_, id)| id != *request);
        let mut seen = self.room.seen.lock();
        seen.has_chain |= is_second || *seen.writer.get_or_insert(place) != place;
        self.has_written = true;
        self.has_prepared |= !is_deed;
        true
    }

    /// Whether the latest action would add to an earlier write, in a session that others have used meanwhile.
    fn clashes(&self) -> bool {
        let Some(acting) = self.acting else { return false };
        let mut seen = self.room.seen.lock();
        let adds = match &self.written {
            Some((ticket, _)) => *ticket != acting.ticket,
            None => self.has_written && seen.writer != Some(acting.place),
        };
        seen.has_chain |= adds;
        adds && self.alone != Some(seen.arrivals)
    }

    /// The run recovers, and may send its write once more.
    pub fn recovers(&mut self) {
        self.written = None;
    }

    pub fn hears(&self, answer: &Answer) {
        let is_own = self.written.as_ref().is_some_and(|(_, id)| *id == answer.id);
        let landing = answer.redirects.last().filter(|_| is_own).and_then(|url| url::Url::parse(url).ok());
        let has_id = |url: &url::Url| url[url::Position::BeforePath..].contains(|c: char| c.is_ascii_digit());
        self.room.seen.lock().has_messages |= landing.is_some_and(|url| !has_id(&url));
    }

    /// Takes note of how the run has ended. `has_spent` if it has done something irreversible.
    fn end(&self, chart: &Chart, is_done: bool, has_spent: bool) -> Parting {
        let mut seen = self.room.seen.lock();
        if is_done && !seen.is_open() {
            seen.has_chain |= self.has_written && chart.states().any(|(_, state)| state.for_each.is_some());
            seen.untried.get_or_insert_with(|| submitting(chart)).retain(|step| !self.tried.contains(step));
        }
        let is_unfinished = match is_done {
            true => !has_spent && chart.states().any(|(_, state)| state.is_irreversible()),
            false => self.has_prepared || seen.has_chain,
        };
        match self.has_written {
            _ if seen.is_open() => Parting::Shared,
            true if is_unfinished => Parting::Kept,
            false if !is_done => Parting::GivenUp,
            _ => Parting::Shared,
        }
    }
}

impl Driver {
    pub fn part_with_login(&mut self, is_done: bool) -> Parting {
        let desk = self.desk.clone();
        let Some(stay) = desk.stay.as_ref().map(Mutex::lock) else { return Parting::Shared };
        let parting = stay.end(&desk.setup.chart, is_done, desk.store.spent().is_ok_and(|count| count > 0));
        if stay.room.seen.lock().has_chain && stay.room.door.try_lock().is_err() {
            self.warn(ONE_AT_A_TIME.into());
        }
        match (parting, self.machine.ending()) {
            // It has come as far as its irreversible action with no write, and so will the others.
            (Parting::GivenUp, Some(Ending::Paused { hold: Hold::Approval { .. }, .. })) => Parting::Shared,
            (parting, _) => parting,
        }
    }
}

/// What becomes of a login when a run ends.
pub(super) enum Parting {
    Shared,
    /// The run has left work in the session, so others get a new one.
    Kept,
    /// Others may leave work in the session before this run is resumed, so it gets a new one then.
    GivenUp,
}

fn step_of(task: &Task) -> Option<&Step> {
    if let Job::Act { step, .. } = &task.job { Some(step) } else { None }
}

fn place(step: &Step) -> Place {
    (step.span.file, step.span.start)
}

/// The steps of a workflow's own work that look as if they could write. Any other is known only by doing so.
fn submitting(chart: &Chart) -> BTreeSet<Place> {
    let (mut found, mut entered) = (BTreeSet::new(), BTreeSet::new());
    let mut to_see = vec![chart.main().root];
    while let Some(id) = to_see.pop() {
        let state = &chart[id];
        to_see.extend(state.children());
        let login = chart.logins.iter().find_map(|login| login.states.get(&id)).copied().unwrap_or(0);
        let others = state.on.iter().map(|on| &on.actions).chain([&state.exit]).flat_map(|it| it.iter());
        for step in state.entry[login..].iter().chain(others) {
            match step.action.core() {
                Action::Run(file, _) => {
                    to_see.extend(Some(chart.flow_run_by(id, file).root).filter(|&root| entered.insert(root)))
                }
                Action::Click(Target::Link(_)) if !step.action.is_irreversible() => {}
                Action::Click(_) | Action::DoubleClick(_) | Action::Press(_) => _ = found.insert(place(step)),
                Action::Http(http) if Request::method_writes(&http.method) => _ = found.insert(place(step)),
                _ => {}
            }
        }
    }
    found
}
