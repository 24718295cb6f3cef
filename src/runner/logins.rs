//! One login for all the runs that have the same credentials. They take turns, so only one of them logs in.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OwnedMutexGuard;

use super::driver::Setup;
use super::manifest::{Manifest, fingerprint};
use super::sharing::Room;
use super::work::Work;
use crate::browser::Storage;
use crate::chart::{Chart, InputKind};
use crate::machine::{Outcome, RENEW_AFTER};
use crate::model::{Value, Vars};

/// How many logins are kept. The one that has gone unused the longest makes way.
const KEPT: usize = 256;

/// Logins, by a digest of whose they are. They are only ever in memory.
#[derive(Default)]
pub(super) struct Keyring(Mutex<IndexMap<String, Arc<Slot>>>);

#[derive(Default)]
struct Slot {
    turn: Arc<tokio::sync::Mutex<()>>,
    latest: Mutex<Option<Arc<Login>>>,
    room: Arc<Room>,
}

struct Login {
    storage: Storage,
    made: Instant,
    /// Where a run comes out that logs in before it does anything else.
    landing: Option<String>,
    /// Whether nothing was done on the site before it, so that a run may as well begin with it.
    is_first: bool,
    /// Whether a run has left unfinished work in its session.
    is_taken: AtomicBool,
}

/// What one run has to do with the keyring.
#[derive(Default)]
pub(super) struct Holding {
    /// The logins that it took over or made, the latest last.
    logins: Vec<Arc<Login>>,
    /// Whether its cookies may hold more than a login, since it has written or logged in.
    pub has_past: bool,
    turn: Option<Turn>,
}

/// A run is logging in, and others wait for that.
struct Turn {
    slot: Arc<Slot>,
    _guard: Option<OwnedMutexGuard<()>>,
    /// What the run had that is its own, such as a basket.
    own: Storage,
    is_first: bool,
    is_first_page: bool,
}

/// A digest of the inputs that say whose account a run is for.
pub(crate) fn account(chart: &Chart, inputs: &Vars) -> String {
    let counts = |(name, _): &(&String, _)| {
        let kind = chart.main().inputs.get(*name).map(|input| input.kind);
        kind == Some(InputKind::Secret) || chart.logins.iter().any(|login| login.reads.contains(*name))
    };
    fingerprint(json!(inputs.iter().filter(counts).collect::<IndexMap<_, _>>()))
}

impl Keyring {
    /// `vars` has the secrets in the clear.
    fn slot(&self, setup: &Setup, login: usize, vars: &Vars) -> Arc<Slot> {
        self.slot_for(
            setup,
            login,
            setup.chart.logins[login].reads.iter().map(|name| vars.get(name)).collect(),
        )
    }

    /// One for all runs that may come to share a login, as far as their inputs tell.
    pub fn room(&self, setup: &Setup) -> Arc<Room> {
        let (logins, vars) = (&setup.chart.logins, setup.vault.reveal(&setup.inputs));
        let tells = |name: &&String| logins.iter().all(|it| it.is_fixed && it.reads.contains(*name));
        let read = logins[0].reads.iter().filter(tells).map(|name| vars.get(name));
        self.slot_for(setup, 0, read.collect()).room.clone()
    }

    fn slot_for(&self, setup: &Setup, login: usize, read: Vec<Option<&Value>>) -> Arc<Slot> {
        let Manifest { files, tenant, origins, .. } = &setup.manifest;
        let key = fingerprint(json!([files, login, tenant, BTreeSet::from_iter(origins), read]));
        let mut slots = self.0.lock();
        let slot = slots.shift_remove(&key).unwrap_or_default();
        if slots.len() == KEPT {
            slots.shift_remove_index(0);
        }
        slots.entry(key).or_insert(slot).clone()
    }

    /// What a run with no cookies begins with, if its workflow logs in only when the site asks it to.
    pub fn opening(&self, setup: &Setup) -> Option<(Storage, Holding)> {
        let [way] = setup.chart.logins.as_slice() else { return None };
        let vars = Some(&setup.inputs).filter(|_| way.is_fixed && way.states.is_empty())?;
        let login =
            self.slot(setup, 0, &setup.vault.reveal(vars)).fresh(setup, 0).filter(|it| it.is_first)?;
        Some((login.storage.clone(), Holding { logins: vec![login], ..Holding::default() }))
    }
}

impl Holding {
    pub fn is_logging_in(&self) -> bool {
        self.turn.is_some()
    }

    pub fn end_turn(&mut self) {
        self.turn = None;
    }

    fn hold(&mut self, login: Arc<Login>) {
        self.logins.push(login);
        (self.has_past, self.turn) = (true, None);
    }

    /// No other run gets this one's logins from now on.
    pub fn keep_logins(&self) {
        self.logins.iter().for_each(|login| login.is_taken.store(true, Ordering::Relaxed));
    }

    pub fn without_logins(&self, storage: Storage) -> Storage {
        self.logins.iter().map(|login| &login.storage).fold(storage, Storage::without)
    }
}

impl Slot {
    /// The latest login, unless it is time to renew that.
    fn fresh(&self, setup: &Setup, login: usize) -> Option<Arc<Login>> {
        let lifetime = setup.chart.logins[login].lifetime;
        self.latest
            .lock()
            .clone()
            .filter(|it| !it.is_taken.load(Ordering::Relaxed))
            .filter(|it| lifetime.is_none_or(|life| it.made.elapsed() < life.mul_f64(RENEW_AFTER)))
    }
}

impl Work {
    /// Takes another run's login over and gives where that came out, or else takes the turn to log in.
    pub async fn seek_login(&self, index: usize, may_take: bool) -> Result<Outcome, Outcome> {
        let (desk, context) = (&self.desk, &self.task.context);
        let Some(crew) = desk.stage.crew.as_ref().filter(|crew| crew.shares_logins) else {
            return Ok(Outcome::Done);
        };
        let slot = crew.keyring.slot(&desk.setup, index, &desk.setup.vault.reveal(&context.vars));
        let (held, has_past) = {
            let mut holding = desk.stage.holding.lock();
            holding.end_turn();
            (holding.logins.last().cloned(), holding.has_past)
        };
        // A run that has to log in by itself has nothing to wait for.
        let guard =
            if may_take { Some(self.unless_cancelled(slot.turn.clone().lock_owned()).await?) } else { None };
        let serves = |login: &Arc<Login>| match context.renewing {
            true => held.as_ref().is_none_or(|held| !Arc::ptr_eq(held, login)),
            false => login.landing.is_some(),
        };
        if let Some(login) = slot.fresh(&desk.setup, index).filter(|login| may_take && serves(login)) {
            drop(guard);
            desk.add_storage(&login.storage).await?;
            let landing = desk.setup.vault.mask(login.landing.as_deref().unwrap_or_default());
            desk.stage.holding.lock().hold(login);
            return Ok(Outcome::Value(landing.into()));
        }
        let mut own = Storage::default();
        if has_past {
            let shared =
                held.iter().chain(&*slot.latest.lock()).map(|it| it.storage.clone()).collect::<Vec<_>>();
            own = shared.iter().fold(desk.storage_now().await?.unwrap_or_default(), Storage::without);
        }
        let is_first_page = !context.renewing && self.url.is_empty();
        desk.stage.holding.lock().turn =
            Some(Turn { slot, _guard: guard, own, is_first: !has_past, is_first_page });
        Ok(Outcome::Done)
    }

    pub async fn offer_login(&self) -> Result<Outcome, Outcome> {
        let desk = &self.desk;
        let Some(turn) = desk.stage.holding.lock().turn.take() else { return Ok(Outcome::Done) };
        let storage = desk.storage_now().await?.unwrap_or_default().without(&turn.own);
        let here = turn.is_first_page.then(|| desk.setup.vault.secrets().reveal(&self.url).into_owned());
        let mut latest = turn.slot.latest.lock();
        let landing = here.or_else(|| latest.as_ref()?.landing.clone());
        let is_first = turn.is_first || latest.as_ref().is_some_and(|login| login.is_first);
        let login = Login { storage, made: Instant::now(), landing, is_first, is_taken: false.into() };
        let login = latest.insert(login.into()).clone();
        desk.stage.holding.lock().hold(login);
        Ok(Outcome::Done)
    }
}
