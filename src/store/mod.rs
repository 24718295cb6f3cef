//! What outlives a process: runs and their journals, the ledger, saved logins and the pace of each site.
//!
//! All of it lies in the home folder, private to its owner, and each format carries a version.
//!
//! ```text
//! runs/ID/     journal.jsonl, the run's lock, its documents and screenshots
//! learned/     for each workflow, the plans that worked and failed, and the writes that its states send
//! ledger/      every attempt at an irreversible action (SQLite)
//! batches/     the run that each row of a batch has had (SQLite)
//! fleet/       on a worker, a run's folder for each time that it was taken up here
//! logins/      cookies and storage, kept for later runs
//! pace/        for each tenant, how long to hold back and the requests of the last minute
//! ```

mod database;
mod files;
mod home;
mod journal;
mod learned;
mod ledger;
mod local;
mod pace;
#[cfg(feature = "fleet")]
mod parcel;
mod roster;
mod run_dir;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use home::Home;
pub use journal::Journal;
pub use learned::{KnownWrites, Learned, Shelf};
pub use ledger::{Entry, Key, Ledger, Status};
pub(crate) use local::Local;
pub use pace::{Pace, retry_after};
pub(crate) use roster::{Listing, Roster};
pub use run_dir::RunDir;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What one run shares with all others, and what has to outlive the process that carries it out.
///
/// Every call returns only once its effect is safe, so whatever follows it may rely on that.
pub(crate) trait Store: Send + Sync {
    /// The last attempt under a key that is done or in doubt.
    fn latest(&self, key: &Key) -> Result<Option<Entry>>;
    /// Writes the run's intent to act, or gives the attempt that [forbids](Entry::forbids) it.
    fn claim(&self, key: &Key, again: bool) -> Result<Result<(), Entry>>;
    /// Writes the outcome of this very attempt, unless it has one.
    fn settle(&self, entry: &Entry, happened: bool) -> Result<()>;
    /// How many of the run's attempts are done or in doubt.
    fn spent(&self) -> Result<u32>;
    /// The run's attempts that are in doubt, oldest first.
    fn doubts(&self) -> Result<Vec<Entry>>;
    /// Whether some process is at work on another run.
    fn is_running(&self, run: &str) -> bool;

    /// Asks every run on the tenant to wait. It never shortens a hold.
    fn hold(&self, until: SystemTime) -> Result<()>;
    /// The end of the tenant's latest hold, which may have passed.
    fn held_until(&self) -> Result<Option<SystemTime>>;
    /// Notes a request, and gives the tenant's number in the last minute.
    fn count(&self, now: SystemTime) -> Result<u32>;

    /// Puts what has been written into the run's folder where the next process will look for it. It fails if
    /// the run may have passed to another process.
    fn publish(&self) -> Result<()>;
    /// Whether the run is sure not to have passed to another process. It does not wait.
    fn is_ours(&self) -> bool;
}

/// Why something could not be stored or found.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("cannot {verb} {}: {cause}", path.display())]
    File { verb: &'static str, path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("{}:{line} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, line: usize, cause: String },
    #[error(
        "{} is in format {found}, and this rutter reads up to format {known}. Upgrade rutter to use it",
        path.display()
    )]
    Newer { path: PathBuf, found: u64, known: u64 },
    #[error("there are no runs in {} yet. Start one with `rutter run`", home.display())]
    NoRuns { home: PathBuf },
    #[error("there is no run {id:?} in {}. `rutter runs` lists them", home.display())]
    NoSuchRun { id: String, home: PathBuf },
    #[error("run {id} is going on in another process. Wait for it to end, or stop it with Ctrl-C")]
    Running { id: String },
    /// A store on other machines cannot take something, or has given the run to another worker.
    #[error("{0}")]
    Remote(String),
}

/// For `map_err`: names the path, and what could not be done with it.
fn cannot<E>(verb: &'static str, path: &Path) -> impl FnOnce(E) -> Error
where
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    move |cause| Error::File { verb, path: path.into(), cause: cause.into() }
}

fn check_version(path: &Path, found: u64, known: u64) -> Result<()> {
    if found > known { Err(Error::Newer { path: path.into(), found, known }) } else { Ok(()) }
}
