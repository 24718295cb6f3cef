//! What outlives a process: runs and their journals, the ledger, saved logins and the pace of each site.
//!
//! All of it lies in the home folder, private to its owner, and each format carries a version.
//!
//! ```text
//! runs/ID/     journal.jsonl, the run's lock, its documents and screenshots
//! ledger/      every attempt at an irreversible action (SQLite)
//! logins/      cookies and storage, kept for later runs
//! pace/        for each tenant, how long to hold back and the requests of the last minute
//! ```

mod files;
mod home;
mod journal;
mod ledger;
mod pace;
mod run_dir;

use std::path::{Path, PathBuf};

pub use home::Home;
pub use journal::Journal;
pub use ledger::{Entry, Key, Ledger, Status};
pub use pace::{Pace, retry_after};
pub use run_dir::RunDir;

pub type Result<T, E = Error> = std::result::Result<T, E>;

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
