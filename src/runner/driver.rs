//! The loop of one run: tell the machine what happened, write it down, and start what it asks for.
//!
//! The loop itself never waits for the browser. Each task is a future that it polls, so that held requests
//! and signals are always answered at once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use statig::prelude::*;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::deeds::Deeds;
use super::flood::Flood;
use super::gate::{Call, Knock};
use super::lifecycle::{Lifecycle, State, Turn};
use super::manifest::{self, Manifest};
use super::render::Vault;
use super::sharing::Stay;
use super::stage::{SharedBrowser, Stage};
use super::wire::Traffic;
use super::work::{Finished, Work};
use super::{Activity, Error, Line, Record, Report, Seat, Settings};
use crate::browser::Notice;
use crate::chart::{Chart, StateId};
use crate::machine::{Effect, Ending, Event, Hold, Job, Machine, Note, Rung, Task, Ticket};
use crate::model::{TabId, Value, Vars};
use crate::safety::{Origins, Paths};
use crate::store::{Home, Journal, RunDir, Store};

/// When more notices than this are waiting, they are taken in one go.
const BACKLOG: usize = 100;

/// What a run's tasks share, as far as it is known before the run has a folder.
pub(super) struct Setup {
    pub chart: Arc<Chart>,
    pub manifest: Manifest,
    pub settings: Settings,
    pub origins: Origins,
    pub paths: Paths,
    pub approved: Vec<StateId>,
    pub vault: Vault,
    /// Masked. They are known only once the vault is there, and a stored run has been replayed.
    pub inputs: Arc<Vars>,
    /// Answers to `Ask`, given with `resume`. Each is used once.
    pub answers: Mutex<BTreeMap<String, Value>>,
    /// The codes of what a person has allowed a plan with `resume`, and whether each has been used.
    pub permits: Mutex<Vec<(String, bool)>>,
}

/// All that a run's tasks share.
pub(super) struct Desk {
    pub setup: Setup,
    pub home: Home,
    pub run: RunDir,
    pub store: Arc<dyn Store>,
    pub stage: Stage,
    /// If it shares its login with other runs.
    pub stay: Option<Mutex<Stay>>,
    pub memory: Mutex<super::counsel::Memory>,
    pub calls: mpsc::UnboundedSender<Call>,
}

pub(super) struct Driver {
    pub desk: Arc<Desk>,
    pub machine: Machine,
    pub deeds: Deeds,
    pub traffic: Traffic,
    pub sent: super::distrust::Sent,
    pub active: BTreeMap<Ticket, Active>,
    pub turns: VecDeque<Turn>,
    journal: Journal,
    flood: Flood,
    /// Why the journal can no longer be written. From then on nothing is sent.
    pub journal_fault: Option<String>,
    events: VecDeque<Event>,
    notices: mpsc::UnboundedReceiver<Notice>,
    calls: mpsc::UnboundedReceiver<Call>,
    tasks: FuturesUnordered<BoxFuture<'static, Option<Finished>>>,
    /// When to save the cookies, if the site may have changed them.
    pub save_at: Option<Instant>,
    /// An instant, and how long the run had been going by then.
    epoch: (Instant, Duration),
}

/// A task that is under way.
pub(super) struct Active {
    pub task: Arc<Task>,
    pub cancel: CancellationToken,
    pub door: mpsc::UnboundedSender<Knock>,
    pub claimed: bool,
}

impl Setup {
    /// `inputs` has the secrets in the clear.
    pub fn new(
        chart: Arc<Chart>,
        manifest: Manifest,
        inputs: &Vars,
        settings: Settings,
    ) -> Result<Self, Error> {
        let mut approved = Vec::new();
        for name in &settings.approve {
            let named = super::resume::named(&chart, name, "--approve")?;
            approved.extend(named);
        }
        let home = std::path::absolute(&settings.home).map_err(|error| Error::Usage(error.to_string()))?;
        let paths = Paths::new(&manifest.workdir, &home).map_err(|error| {
            Error::Usage(format!("cannot work in {}: {error}", manifest.workdir.display()))
        })?;
        Ok(Self {
            origins: Origins::new(manifest.origins.iter().map(String::as_str))?,
            vault: Vault::new(&chart, inputs, &manifest.nonce),
            inputs: Arc::default(),
            answers: Default::default(),
            permits: Default::default(),
            chart,
            manifest,
            settings,
            paths,
            approved,
        })
    }

    pub fn masked(&self, vars: &Vars) -> Vars {
        vars.iter().map(|(name, value)| (name.clone(), self.vault.secrets().mask_value(value))).collect()
    }
}

impl Driver {
    /// Waits until other runs with the same login let this one begin.
    pub async fn new(
        setup: Setup,
        home: Home,
        mut seat: Seat,
        machine: Machine,
        browser: SharedBrowser,
    ) -> Result<Self, Error> {
        let (store, run) = (seat.store(&home, &setup.manifest.tenant)?, seat.run);
        run.save(manifest::NAME, &setup.manifest)?;
        // An attached browser has one set of cookies for all, and they are not ours to change.
        let crew = seat.crew.filter(|_| setup.settings.browser.attach.is_none());
        let stay = match crew.as_ref().and_then(|crew| crew.room(&setup)) {
            Some(room) => Some(room.enter().await.into()),
            None => None,
        };
        let (call, calls) = mpsc::unbounded_channel();
        let (stage, notices) = Stage::new(&setup, &home, &run, browser, crew)?;
        let age = SystemTime::now().duration_since(setup.manifest.began).unwrap_or_default();
        let journal = run.journal()?;
        Ok(Self {
            deeds: Deeds::default(),
            flood: Flood::new(journal.size()),
            journal,
            epoch: (Instant::now(), age.max(machine.now())),
            desk: Arc::new(Desk {
                memory: Default::default(),
                store,
                setup,
                home,
                run,
                stage,
                stay,
                calls: call,
            }),
            machine,
            traffic: Traffic::default(),
            sent: Default::default(),
            active: BTreeMap::new(),
            turns: VecDeque::new(),
            journal_fault: None,
            save_at: None,
            events: VecDeque::new(),
            notices,
            calls,
            tasks: Default::default(),
        })
    }

    pub async fn drive(mut self, first: Event) -> Result<Report, Error> {
        let desk = self.desk.clone();
        self.record(Record::Began {
            run: desk.run.id().into(),
            workflow: desk.setup.chart.main().name.clone(),
        });
        if matches!(first, Event::Start { .. }) {
            let files = desk.setup.chart.flows().iter().map(|flow| (flow.file.clone(), flow.public_source()));
            self.record(Record::Source { files: files.collect() });
        }
        let mut lifecycle = Lifecycle.uninitialized_state_machine().init_with_context(&mut self);
        let mut interrupt = std::pin::pin!(desk.setup.settings.interrupt.cancelled().fuse());
        self.brief(&first);
        if matches!(first, Event::Start { .. })
            && desk.stage.crew.as_ref().is_some_and(|crew| crew.shares_logins)
        {
            self.tell(Event::SharesLogins);
        }
        self.tell(first);
        loop {
            if self.machine.ending().is_some() {
                self.turns.push_back(Turn::Stopped);
            }
            while let Some(turn) = self.turns.pop_front() {
                lifecycle.handle_with_context(&turn, &mut self);
            }
            if matches!(lifecycle.state(), State::Ended {}) {
                self.leave_browser().await;
                return self.conclude();
            }
            if let Err(message) = self.flood.journal(self.journal.size()) {
                self.tell(Event::Denied { tab: TabId(0), message });
            }
            self.flush_journal();
            if self.machine.ending().is_none() {
                tokio::select! {
                    biased;
                    () = &mut interrupt => self.turns.push_back(Turn::Interrupted),
                    () = self.next() => {}
                }
            }
        }
    }

    /// Waits for the next thing to happen, and deals with it.
    async fn next(&mut self) {
        let alarm =
            self.machine.alarm().and_then(|at| self.epoch.0.checked_add(at.saturating_sub(self.epoch.1)));

        tokio::select! {
            biased;
            Some(notice) = self.notices.recv() => {
                self.hear(notice);
                // Taken one a turn, a flood would pile up, and keep the tasks from ever being polled.
                if self.notices.len() > BACKLOG {
                    self.drain_notices();
                }
            }
            Some(call) = self.calls.recv() => {
                self.drain_notices();
                self.take_call(call);
            }
            Some(finished) = self.tasks.next() => {
                self.drain_notices();
                finished.into_iter().for_each(|finished| self.finish(finished));
            }
            () = tokio::time::sleep_until(self.save_at.unwrap_or(self.epoch.0)), if self.save_at.is_some() => {
                self.save_at = None;
                self.desk.stage.touch();
                self.turns.push_back(Turn::PageMoved);
            }
            // The machine counts whole milliseconds, so it is woken only once the last has passed.
            () = tokio::time::sleep_until(alarm.unwrap_or(self.epoch.0) + Duration::from_millis(1)), if alarm.is_some() => {
                self.tell(Event::Tick);
            }
        }
    }

    /// What the page said before a task ended or asked to go ahead has to reach the machine first.
    fn drain_notices(&mut self) {
        let mut is_flooded = false;
        for _ in 0..self.notices.len() {
            match self.notices.try_recv() {
                // They are for states that have just failed.
                Ok(Notice::Readings(_)) if is_flooded => {}
                Ok(notice) => is_flooded |= self.hear(notice),
                Err(_) => break,
            }
        }
    }

    /// Says whether this one was too many.
    fn hear(&mut self, notice: Notice) -> bool {
        let before = self.journal.size();
        self.take_notice(notice);
        let counted = self.flood.signal(self.epoch.0.elapsed(), self.journal.size() - before);
        counted.map_err(|message| self.tell(Event::Denied { tab: TabId(0), message })).is_err()
    }

    fn now_ms(&self) -> u64 {
        (self.epoch.1 + self.epoch.0.elapsed()).as_millis() as u64
    }

    /// Gives the machine an event, and carries out its effects.
    pub fn tell(&mut self, event: Event) {
        self.events.push_back(event);
        while let Some(event) = self.events.pop_front() {
            let at = self.now_ms();
            self.write(Line { at, record: Record::Event { event: event.clone() } });
            for effect in self.machine.step(Duration::from_millis(at), event) {
                self.carry_out(effect);
            }
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Start(task) => self.start(Arc::from(task)),
            Effect::Cancel(ticket) => {
                self.active.get(&ticket).into_iter().for_each(|active| active.cancel.cancel())
            }
            Effect::Unwatch { tab, watches } => {
                self.desk.stage.tab(tab).into_iter().for_each(|tab| tab.unwatch(&watches))
            }
            Effect::Release { tab, close } => {
                if let Some(tab) = self.desk.stage.release(tab).filter(|_| close) {
                    self.spawn(tab.close().map(|()| None));
                }
            }
            Effect::Settle { deed, happened } => self.settle(&deed, happened),
            Effect::Note { state, note } => {
                self.shelve(&note);
                if let (Note::Recovery { .. }, Some(stay)) = (&note, &self.desk.stay) {
                    stay.lock().recovers();
                }
                self.turns.extend(match &note {
                    Note::Completed => Some(Turn::StateCompleted),
                    Note::Recovery { rung: Rung::Backoff { wait, shared, .. } } => {
                        Some(Turn::BackingOff(shared.then_some(*wait)))
                    }
                    Note::Recovery { rung: Rung::Planner { .. } } => Some(Turn::Planning),
                    Note::Recovery { .. } => Some(Turn::Recovering),
                    Note::Recovered => Some(Turn::Recovered),
                    _ => None,
                });
                self.record(Record::State { state: self.desk.setup.chart.label(state), note });
            }
            Effect::End(_) => {}
        }
    }

    fn start(&mut self, task: Arc<Task>) {
        let (ticket, context) = (task.ticket, &task.context);
        let desk = self.desk.clone();
        let chart = &desk.setup.chart;
        if let Job::Consult(deed) = &task.job {
            let outcome = self.consult(deed);
            return self.events.push_back(Event::Finished { ticket, outcome });
        }
        if let Job::Act { step, .. } = &task.job {
            self.flood.acted();
            let (state, place) = (chart.label(context.state), chart.place(step.span));
            self.record(Record::Acting { ticket: ticket.0, state, place, action: step.action.to_string() });
        }
        if let Job::Act { arm, .. } | Job::Look(arm) = &task.job
            && !arm.is_empty()
        {
            let watches =
                arm.iter().map(|arm| (arm.id.0, crate::model::Signal::Sense(arm.sense.clone()).to_string()));
            self.record(Record::Watching { tab: context.tab, watches: watches.collect() });
        }
        let (door, knocks) = mpsc::unbounded_channel();
        let cancel = CancellationToken::new();
        let work = Work::new(desk.clone(), task.clone(), &self.machine, cancel.clone(), knocks);
        self.active.insert(ticket, Active { task, cancel, door, claimed: false });
        self.spawn(work.run().map(Some));
    }

    pub fn spawn(&mut self, task: impl Future<Output = Option<Finished>> + Send + 'static) {
        self.tasks.push(task.boxed());
    }

    fn finish(&mut self, Finished { ticket, outcome, mut records }: Finished) {
        self.active.remove(&ticket);
        for record in &mut records {
            if let Record::Evidence { responses, .. } = record {
                responses.extend(self.traffic.latest.iter().cloned());
            }
        }
        records.into_iter().for_each(|record| self.record(record));
        self.tell(Event::Finished { ticket, outcome });
    }

    pub fn record(&mut self, record: Record) {
        self.write(Line { at: self.now_ms(), record });
    }

    pub fn warn(&mut self, text: String) {
        self.record(Record::Warning { text });
    }

    fn write(&mut self, line: Line) {
        tracing::debug!(at = line.at, record = ?line.record);
        self.desk.setup.settings.observer.iter().for_each(|observe| observe(&line));
        if self.desk.setup.settings.planner.is_some() {
            self.desk.memory.lock().follow(&line.record);
        }
        // A line after a lost one would make the journal replay as something that never happened.
        if self.journal_fault.is_none() {
            self.journal_fault = self.journal.append(&line).err().map(|error| error.to_string());
        }
    }

    pub fn flush_journal(&mut self) {
        self.keep_journal(Journal::flush);
    }

    pub fn sync_journal(&mut self) {
        self.keep_journal(Journal::sync);
    }

    /// Makes sure that whichever process takes the run up next knows all that this one has done.
    pub fn publish_journal(&mut self) {
        let store = self.desk.store.clone();
        self.keep_journal(|journal| journal.flush().and_then(|()| store.publish()));
    }

    fn keep_journal(&mut self, keep: impl FnOnce(&mut Journal) -> Result<(), crate::store::Error>) {
        if self.journal_fault.is_none() {
            self.journal_fault = keep(&mut self.journal).err().map(|error| error.to_string());
        }
        if let Some(why) = self.journal_fault.clone() {
            self.tell(Event::Held { tab: TabId(0), hold: Hold::Unavailable { why } });
        }
    }

    pub fn announce(&mut self, activity: Activity) {
        self.record(Record::Activity { activity });
    }

    pub fn interrupt(&mut self) {
        self.tell(Event::Held { tab: TabId(0), hold: Hold::Interrupted });
    }

    /// Saves cookies and storage, while the run goes on.
    pub fn checkpoint(&mut self) {
        let desk = self.desk.clone();
        if desk.stage.wants_checkpoint() {
            self.spawn(async move {
                desk.checkpoint().await;
                None
            });
        }
    }

    /// Ends all tasks, takes a last checkpoint and closes the run's tabs. Nothing more leaves the page.
    async fn leave_browser(&mut self) {
        self.tasks = Default::default();
        let notices = std::mem::replace(&mut self.notices, mpsc::unbounded_channel().1);
        let is_done = matches!(self.machine.ending(), Some(Ending::Done { .. }));
        let parting = self.part_with_login(is_done);
        self.desk.leave_stage(notices, is_done, parting).await;
    }

    fn conclude(mut self) -> Result<Report, Error> {
        let desk = self.desk.clone();
        let ending = self.machine.ending().expect("the lifecycle ends only after the machine").clone();
        let mut report = Report::new(desk.run.id(), &desk.setup.chart, &ending, &desk.store.doubts()?);
        if report.status == super::Status::Done {
            self.remember_writes();
        }
        (report.planner_calls, report.planner_tokens) = self.machine.planner_usage();
        report.requests_per_minute = self.traffic.peak;
        report.outputs.values_mut().for_each(super::render::tidy_handles);
        self.record(Record::Ended { report: report.clone() });
        self.flush_journal();
        Ok(report)
    }
}
