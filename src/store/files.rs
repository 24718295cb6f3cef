//! Files and folders that only their owner can read, and JSON documents that are never seen half-written.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{Result, cannot, check_version};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Document<T> {
    v: u64,
    data: T,
}

pub(super) fn save<T: Serialize>(path: &Path, data: &T) -> Result<()> {
    replace(path, &serde_json::to_vec(&Document { v: VERSION, data }).map_err(cannot("write", path))?)
}

pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(cannot("read", path))?,
    };
    let document: Document<&RawValue> = serde_json::from_str(&text).map_err(cannot("read", path))?;
    check_version(path, document.v, VERSION)?;
    serde_json::from_str(document.data.get()).map(Some).map_err(cannot("read", path))
}

/// Whenever the process dies, the file holds either the old bytes or the new.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(cannot("write", path))?;
    draft.write_all(bytes).map_err(cannot("write", path))?;
    draft.persist(path).map(drop).map_err(|failure| cannot("write", path)(failure.error))
}

/// Opens a file for reading and writing, and creates it if it is missing.
pub(super) fn open(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path).map_err(cannot("open", path))
}

pub(super) fn make_folder(path: &Path) -> Result<()> {
    private_folders().recursive(true).create(path).map_err(cannot("create the folder", path))
}

pub(super) fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

/// A file name for any text. It starts like the text, and its hash keeps different texts apart.
pub(super) fn name_for(text: &str) -> String {
    let start: String =
        text.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let hash: String = Sha256::digest(text)[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{start}-{hash}")
}
