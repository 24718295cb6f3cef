//! What has been learned about each workflow: plans, and the writes that its states send.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Home, Result, cannot, files};

/// The most plans on one shelf of one workflow. The oldest make way.
const MOST_PLANS: usize = 100;

/// For each state, the writes that it has sent in runs that succeeded.
pub type KnownWrites = BTreeMap<String, BTreeSet<String>>;

/// One workflow's folder. Each plan is a file of its own, so runs that learn at the same time need no lock.
#[derive(Clone, Debug)]
pub struct Learned(PathBuf);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Working,
    /// Kept only as warnings to the planner.
    Failed,
}

impl Home {
    pub fn learned(&self, workflow: &str) -> Learned {
        Learned(self.path().join("learned").join(files::name_for(workflow)))
    }
}

impl Learned {
    /// The files on a shelf, latest first.
    pub fn plans(&self, shelf: Shelf) -> Result<Vec<PathBuf>> {
        let folder = self.folder(shelf);
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.map_err(cannot("list", &folder))?,
        };
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "ron"));
        paths.sort_by_cached_key(|path| {
            std::cmp::Reverse((path.metadata().and_then(|it| it.modified()).ok(), path.clone()))
        });
        Ok(paths)
    }

    pub fn path(&self, shelf: Shelf, name: &str) -> PathBuf {
        self.folder(shelf).join(files::name_for(name) + ".ron")
    }

    /// Takes the place of the plan with the same name. Any text will do as a name.
    pub fn keep(&self, shelf: Shelf, name: &str, text: &str) -> Result<()> {
        files::replace(&self.path(shelf, name), text.as_bytes())?;
        self.plans(shelf)?.iter().skip(MOST_PLANS).try_for_each(|path| Self::forget(path))
    }

    pub fn forget(path: &Path) -> Result<()> {
        match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other.map_err(cannot("remove", path)),
        }
    }

    pub fn writes(&self) -> Result<KnownWrites> {
        Ok(files::load(&self.0.join("writes.json"))?.unwrap_or_default())
    }

    pub fn save_writes(&self, writes: &KnownWrites) -> Result<()> {
        files::save(&self.0.join("writes.json"), writes)
    }

    fn folder(&self, shelf: Shelf) -> PathBuf {
        self.0.join(if shelf == Shelf::Working { "plans" } else { "failed" })
    }
}
