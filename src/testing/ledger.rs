//! A ledger in memory, which outlives a simulated run as the real one does.

use std::collections::BTreeMap;

use crate::chart::StateId;
use crate::machine::{Deed, Standing, Time};

#[derive(Clone, Default)]
pub(super) struct Ledger {
    /// The attempts that are done or in doubt, by state, key and the inputs that the key needs.
    entries: BTreeMap<(StateId, String, String), Entry>,
    /// The number of the present run, and its inputs.
    run: (u32, String),
}

#[derive(Clone)]
struct Entry {
    run: u32,
    at: Time,
    /// The run that found it done.
    confirmed_by: Option<u32>,
}

impl Ledger {
    pub fn begin_run(&mut self, inputs: String) {
        self.run = (self.run.0 + 1, inputs);
    }

    pub fn standing(&self, deed: &Deed, now: Time) -> Standing {
        let Some(entry) = self.entries.get(&self.key(deed)) else { return Standing::Open };
        let run = entry.run.to_string();
        match entry.confirmed_by {
            None => Standing::InDoubt { run, age: now - entry.at },
            Some(by) => deed.done_by(run, by == self.run.0),
        }
    }

    pub fn claim(&mut self, deed: &Deed, now: Time) {
        self.entries.insert(self.key(deed), Entry { run: self.run.0, at: now, confirmed_by: None });
    }

    /// Gives whether the deed was in doubt.
    pub fn settle(&mut self, deed: &Deed, happened: bool) -> bool {
        self.settle_key(self.key(deed), happened)
    }

    /// Settles the latest attempt in doubt of one of these states. Gives whether there was one.
    pub fn rule(&mut self, states: &[StateId], happened: bool) -> bool {
        let doubts =
            self.entries.iter().filter(|(key, it)| states.contains(&key.0) && it.confirmed_by.is_none());
        let latest = doubts.max_by_key(|(_, entry)| entry.at).map(|(key, _)| key.clone());
        latest.is_some_and(|key| self.settle_key(key, happened))
    }

    /// How many of this run's actions are done or in doubt.
    pub fn spent(&self) -> usize {
        self.entries.values().filter(|entry| entry.run == self.run.0).count()
    }

    /// The state of an action that this run has left in doubt.
    pub fn doubt(&self) -> Option<StateId> {
        let mut entries = self.entries.iter();
        entries
            .find(|(_, entry)| entry.run == self.run.0 && entry.confirmed_by.is_none())
            .map(|(key, _)| key.0)
    }

    fn settle_key(&mut self, key: (StateId, String, String), happened: bool) -> bool {
        match self.entries.get_mut(&key).filter(|entry| entry.confirmed_by.is_none()) {
            None => return false,
            Some(entry) if happened => entry.confirmed_by = Some(self.run.0),
            Some(_) => _ = self.entries.remove(&key),
        }
        true
    }

    fn key(&self, deed: &Deed) -> (StateId, String, String) {
        (deed.state, deed.key.clone(), if deed.once { String::new() } else { self.run.1.clone() })
    }
}
