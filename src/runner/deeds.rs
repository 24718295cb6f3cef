//! The run's dealings with the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::Record;
use super::driver::{Driver, Setup};
use super::manifest::fingerprint;
use crate::machine::{Deed, Hold, Outcome, Standing};
use crate::store::{self, Entry, Key, Status};

#[derive(Default)]
pub(super) struct Deeds {
    /// The attempts that this process has sent, and has no outcome of.
    in_flight: BTreeSet<Key>,
    /// The attempts that it found in doubt. Only these are settled by what it goes on to find out.
    found: BTreeMap<Key, Entry>,
}

impl Deeds {
    pub fn is_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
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
        self.desk
            .store
            .latest(&key)
            .map_or_else(unavailable, |entry| Outcome::Standing(self.standing(deed, entry)))
    }

    fn standing(&mut self, deed: &Deed, entry: Option<Entry>) -> Standing {
        let Some(entry) = entry else { return Standing::Open };
        let (me, run) = (self.desk.run.id(), entry.run.clone());
        let is_own = |run: &String| run == me || self.desk.setup.manifest.follows.contains(run);
        match entry.status {
            Status::NotDone => Standing::Open,
            Status::Done => {
                match deed.done_by(run, is_own(&entry.run) || entry.settled_by.as_ref().is_some_and(is_own)) {
                    Standing::Repeat { .. } if self.desk.setup.settings.again => Standing::Open,
                    standing => standing,
                }
            }
            Status::InDoubt if run != me && self.desk.store.is_running(&run) => Standing::Underway { run },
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
        let spent = self.desk.store.spent().map_err(unavailable)?;
        if spent < limit { Ok(()) } else { Err(Outcome::Held(Hold::Budget { limit })) }
    }

    /// Puts the intent on the disk. Only after that may the action be sent.
    pub fn claim(&mut self, deed: &Deed) -> Result<(), Outcome> {
        self.check_budget()?;
        let desk = self.desk.clone();
        let key = desk.setup.key(deed);
        let again = desk.setup.settings.again && !deed.once;
        if let Err(entry) = desk.store.claim(&key, again).map_err(unavailable)? {
            return Err(Outcome::Standing(self.standing(deed, Some(entry))));
        }
        self.deeds.found.remove(&key);
        self.deeds.in_flight.insert(key);
        self.record(Record::Ledger { state: desk.setup.chart.label(deed.state), happened: None });
        Ok(())
    }

    /// If the outcome cannot be written, the action stays in doubt, and the run cannot end as done.
    pub fn settle(&mut self, deed: &Deed, happened: bool) {
        let desk = self.desk.clone();
        let (key, store) = (desk.setup.key(deed), &desk.store);
        self.deeds.in_flight.remove(&key);
        let settled = match self.deeds.found.remove(&key) {
            Some(entry) => store.settle(&entry, happened),
            // It was sent by this process, or by an earlier one of this run.
            None => store.doubts().and_then(|doubts| {
                doubts
                    .iter()
                    .filter(|entry| entry.key == key)
                    .try_for_each(|entry| store.settle(entry, happened))
            }),
        };
        match settled {
            Ok(()) => self.record(Record::Ledger {
                state: desk.setup.chart.label(deed.state),
                happened: Some(happened),
            }),
            Err(error) => {
                self.warn(format!("the outcome of an irreversible action could not be stored: {error}"))
            }
        }
    }
}
