//! Reads workflows and other text files from the disk.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::chart::limits::MAX_FILE_BYTES;
use crate::chart::{Chart, Problems};

impl Chart {
    /// Reads and checks a workflow file, and the files that it runs.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Chart, Problems> {
        Chart::load(&path.as_ref().to_string_lossy(), |file| read_text(Path::new(file), MAX_FILE_BYTES))
    }
}

/// Reads a text file of at most `largest` bytes, in UTF-8 or, with a byte-order mark, UTF-16.
pub(crate) fn read_text(path: &Path, largest: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(largest as u64 + 1).read_to_end(&mut bytes))
        .map_err(|why| format!("it cannot be read: {why}"))?;
    if bytes.len() > largest {
        return Err(format!("it is larger than the limit of {} MiB", largest >> 20));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
            Err(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
        }
    }
}
