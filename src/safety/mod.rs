//! What a run may reach and what it may tell: origins, paths and secrets. All is denied by default.

mod encodings;
mod origins;
mod paths;
mod secrets;

use std::io;
use std::path::PathBuf;

pub use origins::Origins;
pub use paths::Paths;
pub use secrets::{Secrets, for_display};

/// What was refused, and how to allow it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "{origin} is not an allowed origin (allowed: {allowed}). If you trust it, add \"{origin}\" to the \
         workflow's `allow`"
    )]
    Origin { origin: String, allowed: String },
    #[error("`{0}:` addresses are never allowed: a workflow reaches only http and https origins")]
    Scheme(String),
    #[error("{0:?} is not a web address: expected one that starts with http:// or https://")]
    Address(String),
    #[error("{0:?} is not an origin: write it like \"https://example.com\" or \"https://*.example.com\"")]
    Pattern(String),
    #[error(
        "{path:?} leads to {resolved:?}, outside the working directory {workdir:?}. Use a path inside it, \
         or start rutter in a folder that holds both"
    )]
    Outside { path: PathBuf, resolved: PathBuf, workdir: PathBuf },
    #[error(
        "{path:?} is inside rutter's home folder {home:?}, which is closed to workflows. Use another path"
    )]
    InHome { path: PathBuf, home: PathBuf },
    #[error("cannot tell where {path:?} leads: {cause}")]
    Unresolved { path: PathBuf, cause: io::Error },
}
