//! The store of a run on one machine: the home folder's ledger and pace.

use std::time::SystemTime;

use parking_lot::{Mutex, MutexGuard};

use super::{Entry, Home, Key, Ledger, Pace, Result, Store};

pub(crate) struct Local {
    home: Home,
    run: String,
    ledger: Mutex<Ledger>,
    pace: Pace,
}

impl Local {
    pub fn open(home: &Home, run: &str, tenant: &str) -> Result<Self> {
        let (ledger, pace) = (Ledger::open(home)?.into(), Pace::open(home, tenant)?);
        Ok(Self { home: home.clone(), run: run.into(), ledger, pace })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }
}

impl Store for Local {
    fn latest(&self, key: &Key) -> Result<Option<Entry>> {
        self.ledger().latest(key)
    }

    fn claim(&self, key: &Key, again: bool) -> Result<Result<(), Entry>> {
        self.ledger().claim(key, &self.run, again)
    }

    fn settle(&self, entry: &Entry, happened: bool) -> Result<()> {
        self.ledger().settle(entry, &self.run, happened).map(drop)
    }

    fn spent(&self) -> Result<u32> {
        self.ledger().spent(&self.run)
    }

    fn doubts(&self) -> Result<Vec<Entry>> {
        self.ledger().doubts(&self.run)
    }

    fn is_running(&self, run: &str) -> bool {
        self.home.is_running(run)
    }

    fn hold(&self, until: SystemTime) -> Result<()> {
        self.pace.hold(until)
    }

    fn held_until(&self) -> Result<Option<SystemTime>> {
        self.pace.held_until()
    }

    fn count(&self, now: SystemTime) -> Result<u32> {
        self.pace.count(now)
    }

    /// The next process looks in the very same folder.
    fn publish(&self) -> Result<()> {
        Ok(())
    }

    /// The folder's lock is held for as long as the process lives, however long it is stopped.
    fn is_ours(&self) -> bool {
        true
    }
}
