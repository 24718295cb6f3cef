//! Every attempt at an irreversible action, on the disk before the action is sent.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::{Home, Result, cannot, database};

const VERSION: u32 = 1;

/// `happened` is null for as long as the attempt is in doubt. `attempted_at` is in microseconds.
const SCHEMA: &str = "
    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY,
        workflow TEXT NOT NULL, tenant TEXT NOT NULL, state TEXT NOT NULL, key TEXT NOT NULL,
        run TEXT NOT NULL, attempted_at INTEGER NOT NULL,
        happened INTEGER, settled_by TEXT
    ) STRICT;
    CREATE INDEX attempts_by_key ON attempts (workflow, tenant, state, key);
    CREATE INDEX attempts_by_run ON attempts (run);";

/// The record of irreversible actions, shared by all processes that use one home folder.
#[derive(Debug)]
pub struct Ledger {
    path: PathBuf,
    db: Connection,
}

/// What makes two irreversible actions the same one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub workflow: String,
    pub tenant: String,
    pub state: String,
    pub key: String,
}

/// One attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its number among all attempts.
    pub id: i64,
    pub key: Key,
    /// The run that made it.
    pub run: String,
    /// The run that learned its outcome.
    pub settled_by: Option<String>,
    pub attempted_at: SystemTime,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InDoubt,
    Done,
    NotDone,
}

impl Entry {
    /// Whether it stands in the way of a run's new attempt. With `again`, another run's finished attempt does
    /// not; one in doubt always does.
    pub fn forbids(&self, run: &str, again: bool) -> bool {
        match self.status {
            Status::InDoubt => true,
            Status::Done => !again || self.run == run,
            Status::NotDone => false,
        }
    }
}

impl Ledger {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.path().join("ledger").join("ledger.sqlite");
        Ok(Self { db: database::open(&path, SCHEMA, VERSION, "FULL")?, path })
    }

    /// The last attempt under a key that is done or in doubt. One that did not happen hides no earlier one.
    pub fn latest(&self, key: &Key) -> Result<Option<Entry>> {
        latest(&self.db, key).map_err(cannot("read", &self.path))
    }

    /// Writes the intent to act, or gives the attempt that [forbids](Entry::forbids) it.
    pub fn claim(&mut self, key: &Key, run: &str, again: bool) -> Result<Result<(), Entry>> {
        let mut claim = || -> rusqlite::Result<_> {
            self.db.execute_batch("PRAGMA synchronous = FULL")?;
            let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if let Some(last) = latest(&db, key)?.filter(|last| last.forbids(run, again)) {
                return Ok(Err(last));
            }
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
            db.execute(
                "INSERT INTO attempts (workflow, tenant, state, key, run, attempted_at) VALUES (?, ?, ?, ?, ?, ?)",
                params![key.workflow, key.tenant, key.state, key.key, run, now],
            )?;
            db.commit().map(Ok)
        };
        claim().map_err(cannot("write", &self.path))
    }

    /// Writes the outcome of this very attempt. `false` if it had one already.
    pub fn settle(&self, entry: &Entry, by_run: &str, happened: bool) -> Result<bool> {
        let update = "UPDATE attempts SET happened = ?, settled_by = ? WHERE id = ? AND happened IS NULL";
        // An outcome that a loss of power takes leaves a doubt, which is safe. The next intent flushes it too.
        let changed = self
            .db
            .execute_batch("PRAGMA synchronous = NORMAL")
            .and_then(|()| self.db.execute(update, params![happened, by_run, entry.id]));
        Ok(changed.map_err(cannot("write", &self.path))? == 1)
    }

    /// How many of a run's attempts are done or in doubt.
    pub fn spent(&self, run: &str) -> Result<u32> {
        let count = "SELECT count(*) FROM attempts WHERE run = ? AND happened IS NOT 0";
        self.db.query_row(count, [run], |row| row.get(0)).map_err(cannot("read", &self.path))
    }

    /// A run's attempts that are in doubt, oldest first.
    pub fn doubts(&self, run: &str) -> Result<Vec<Entry>> {
        self.db
            .prepare_cached("SELECT * FROM attempts WHERE run = ? AND happened IS NULL ORDER BY id")
            .and_then(|mut query| query.query_map([run], entry)?.collect())
            .map_err(cannot("read", &self.path))
    }
}

fn latest(db: &Connection, key: &Key) -> rusqlite::Result<Option<Entry>> {
    db.prepare_cached(
        "SELECT * FROM attempts WHERE (workflow, tenant, state, key) = (?, ?, ?, ?) AND happened IS NOT 0
         ORDER BY id DESC LIMIT 1",
    )?
    .query_row([&key.workflow, &key.tenant, &key.state, &key.key], entry)
    .optional()
}

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    Ok(Entry {
        id: row.get("id")?,
        key: Key {
            workflow: row.get("workflow")?,
            tenant: row.get("tenant")?,
            state: row.get("state")?,
            key: row.get("key")?,
        },
        run: row.get("run")?,
        settled_by: row.get("settled_by")?,
        attempted_at: UNIX_EPOCH + Duration::from_micros(row.get::<_, i64>("attempted_at")?.unsigned_abs()),
        status: match row.get("happened")? {
            None => Status::InDoubt,
            Some(true) => Status::Done,
            Some(false) => Status::NotDone,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Error;
    use crate::store::home::tests::home;

    fn key(key: &str) -> Key {
        Key { workflow: "expenses".into(), tenant: "site".into(), state: "file".into(), key: key.into() }
    }

    #[test]
    fn only_a_known_failure_or_again_allows_another_attempt() {
        let (_folder, home) = home();
        let mut ledger = Ledger::open(&home).unwrap();
        let taxi = key("taxi");
        ledger.claim(&taxi, "1", false).unwrap().unwrap();
        assert_eq!(ledger.claim(&taxi, "2", true).unwrap().unwrap_err().status, Status::InDoubt);
        assert_eq!((ledger.spent("1").unwrap(), ledger.doubts("1").unwrap().len()), (1, 1));

        ledger.settle(&ledger.latest(&taxi).unwrap().unwrap(), "2", false).unwrap();
        assert_eq!((ledger.spent("1").unwrap(), ledger.doubts("1").unwrap().len()), (0, 0));
        ledger.claim(&taxi, "2", false).unwrap().unwrap();
        let second = ledger.latest(&taxi).unwrap().unwrap();
        ledger.settle(&second, "2", true).unwrap();
        ledger.settle(&second, "3", false).unwrap();

        let mut ledger = Ledger::open(&home).unwrap();
        let done = ledger.claim(&taxi, "3", false).unwrap().unwrap_err();
        assert_eq!(
            (done.status, done.run.as_str(), done.settled_by.as_deref()),
            (Status::Done, "2", Some("2"))
        );
        assert!(ledger.claim(&taxi, "2", true).unwrap().is_err());
        assert!(ledger.claim(&taxi, "3", true).unwrap().is_ok());
        assert!(ledger.claim(&key("hotel"), "3", false).unwrap().is_ok());
    }

    #[test]
    fn a_late_finding_does_not_settle_a_newer_attempt() {
        let (_folder, home) = home();
        let mut ledger = Ledger::open(&home).unwrap();
        let taxi = key("taxi");
        ledger.claim(&taxi, "1", false).unwrap().unwrap();
        let first = ledger.latest(&taxi).unwrap().unwrap();
        assert!(ledger.settle(&first, "2", false).unwrap());
        ledger.claim(&taxi, "2", false).unwrap().unwrap();
        assert!(!ledger.settle(&first, "3", false).unwrap());
        assert!(ledger.claim(&taxi, "3", false).unwrap().is_err());
    }

    #[test]
    fn of_many_at_once_one_gets_each_key() {
        let (_folder, home) = home();
        let race = |run: u32| {
            let mut ledger = Ledger::open(&home).unwrap();
            (0..10)
                .filter(|n| ledger.claim(&key(&n.to_string()), &run.to_string(), true).unwrap().is_ok())
                .count()
        };
        let won: usize = std::thread::scope(|scope| {
            let racers: Vec<_> = (0..6).map(|run| scope.spawn(move || race(run))).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).sum()
        });
        assert_eq!(won, 10);
    }

    #[test]
    fn a_newer_ledger_is_refused() {
        let (_folder, home) = home();
        Ledger::open(&home).unwrap().db.pragma_update(None, "user_version", 2).unwrap();
        assert!(matches!(Ledger::open(&home), Err(Error::Newer { found: 2, .. })));
    }
}
