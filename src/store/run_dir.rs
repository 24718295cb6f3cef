//! The folder of one run, held by one process at a time.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Journal, Result, cannot, files};

pub(super) const JOURNAL: &str = "journal.jsonl";
pub(super) const LOCK: &str = "lock";

/// A run's folder. The system gives up its lock when this is dropped, or the process dies.
#[derive(Debug)]
pub struct RunDir {
    id: String,
    path: PathBuf,
    lock: File,
}

impl RunDir {
    pub(super) fn lock(id: String, path: PathBuf) -> Result<Self> {
        let lock = files::open(&path.join(LOCK))?;
        // A process that only asks whether the run is going on holds the lock for an instant too.
        for _ in 0..20 {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { id, path, lock }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
            }
        }
        Err(Error::Running { id })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the document `NAME.json` in one step.
    pub fn save<T: Serialize>(&self, name: &str, document: &T) -> Result<()> {
        files::save(&self.path.join(name).with_extension("json"), document)
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        files::load(&self.path.join(name).with_extension("json"))
    }

    /// Replaces a file in one step. Its name may start with a folder.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        files::replace(&path, bytes.as_ref())?;
        Ok(path)
    }

    /// Opens the journal to append to it, and cuts off a last line that a crash tore.
    pub fn journal(&self) -> Result<Journal> {
        Journal::open(self.journal_path())
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }
}

impl Drop for RunDir {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being spawned shares the file until it executes.
        let _ = self.lock.unlock();
    }
}
