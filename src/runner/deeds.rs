//! The run's dealings with the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::Record;
use super::driver::{Driver, Setup};
use super::manifest::fingerprint;
use super::report::label;
use crate::machine::{Deed, Hold, Outcome, Standing};
use crate::store::{self, Entry, Key, Ledger, Status};

pub(super) struct Deeds {
    ledger: Ledger,
    /// The attempts that this process has sent, and has no outcome of.
    in_flight: BTreeSet<Key>,
    /// The attempts that it found in doubt. Only these are settled by what it goes on to find out.
    found: BTreeMap<Key, Entry>,
}

impl Deeds {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, in_flight: BTreeSet::new(), found: BTreeMap::new() }
    }

    pub fn is_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub fn doubts(&self, run: &str) -> Result<Vec<Entry>, store::Error> {
        self.ledger.doubts(run)
    }
}

impl Setup {
    /// The key is a digest, so that it is the same whichever of its parts are secret, and tells none of them.
    pub fn key(&self, deed: &Deed) -> Key {
        let mut parts = serde_json::from_str(&deed.key).unwrap_or_default();
        self.vault.secrets().reveal_json(&mut parts);
        let job = Some(&self.manifest.job).filter(|_| !deed.once);
        Key {
            workflow: self.chart.flow_of(deed.state).name.clone(),
            tenant: self.manifest.tenant.clone(),
            state: self.chart[deed.state].path.clone(),
            key: fingerprint(serde_json::json!([job.map(|job| [job, &self.chart.main().name]), parts])),
        }
    }
}

fn unavailable(error: store::Error) -> Outcome {
    Outcome::Held(Hold::Unavailable { why: error.to_string() })
}

impl Driver {
    pub fn consult(&mut self, deed: &Deed) -> Outcome {
        let key = self.desk.setup.key(deed);
        self.deeds
            .ledger
            .latest(&key)
            .map_or_else(unavailable, |entry| Outcome::Standing(self.standing(deed, entry)))
    }

    fn standing(&mut self, deed: &Deed, entry: Option<Entry>) -> Standing {
        let Some(entry) = entry else { return Standing::Open };
        let (me, run) = (self.desk.run.id(), entry.run.clone());
        match entry.status {
            Status::NotDone => Standing::Open,
            Status::Done if deed.once || run == me || entry.settled_by.as_deref() == Some(me) => {
                Standing::Done
            }
            Status::Done if self.desk.setup.settings.again => Standing::Open,
            Status::Done => Standing::Repeat { run },
            Status::InDoubt if run != me && self.desk.home.is_running(&run) => Standing::Underway { run },
            Status::InDoubt => {
                let age = SystemTime::now().duration_since(entry.attempted_at).unwrap_or_default();
                self.deeds.found.insert(entry.key.clone(), entry);
                Standing::InDoubt { run, age: std::time::Duration::from_millis(age.as_millis() as u64) }
            }
        }
    }

    pub fn check_budget(&mut self) -> Result<(), Outcome> {
        let setup = &self.desk.setup;
        let limit = setup.settings.budget.unwrap_or(setup.chart.main().budget.irreversible);
        let spent = self.deeds.ledger.spent(self.desk.run.id()).map_err(unavailable)?;
        if spent < limit { Ok(()) } else { Err(Outcome::Held(Hold::Budget { limit })) }
    }

    /// Puts the intent on the disk. Only after that may the action be sent.
    pub fn claim(&mut self, deed: &Deed) -> Result<(), Outcome> {
        self.check_budget()?;
        let desk = self.desk.clone();
        let key = desk.setup.key(deed);
        let again = desk.setup.settings.again && !deed.once;
        if let Err(entry) = self.deeds.ledger.claim(&key, desk.run.id(), again).map_err(unavailable)? {
            return Err(Outcome::Standing(self.standing(deed, Some(entry))));
        }
        self.deeds.found.remove(&key);
        self.deeds.in_flight.insert(key);
        self.record(Record::Ledger { state: label(&desk.setup.chart, deed.state), happened: None });
        Ok(())
    }

    /// If the outcome cannot be written, the action stays in doubt, and the run cannot end as done.
    pub fn settle(&mut self, deed: &Deed, happened: bool) {
        let desk = self.desk.clone();
        let (key, me) = (desk.setup.key(deed), desk.run.id());
        let Deeds { ledger, in_flight, found } = &mut self.deeds;
        let settled = match (found.remove(&key), in_flight.remove(&key)) {
            (Some(entry), _) => ledger.settle_entry(&entry, me, happened).map(drop),
            (None, true) => ledger.settle(&key, me, happened),
            // It was sent by an earlier process of this run.
            (None, false) => ledger.doubts(me).and_then(|doubts| {
                let mut own = doubts.iter().filter(|entry| entry.key == key);
                own.try_for_each(|entry| ledger.settle_entry(entry, me, happened).map(drop))
            }),
        };
        match settled {
            Ok(()) => self.record(Record::Ledger {
                state: label(&desk.setup.chart, deed.state),
                happened: Some(happened),
            }),
            Err(error) => {
                self.warn(format!("the outcome of an irreversible action could not be stored: {error}"))
            }
        }
    }
}
