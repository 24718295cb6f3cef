//! Reads and replaces users' files: workflows, and other text.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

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

/// Puts a text in a file's place in one step, so that a crash never leaves half of it. The permissions stay.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Ok(existing) = path.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    Ok(draft.persist(path).map(drop)?)
}

/// The fields of a JSON object as they are written, repeated ones too. `None` if it is no object: serde's own
/// message would quote the value, which may be a secret.
pub(crate) fn json_fields(json: &str) -> Option<Vec<(String, &RawValue)>> {
    struct Fields;

    impl<'a> Visitor<'a> for Fields {
        type Value = Vec<(String, &'a RawValue)>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| fields.next_entry().transpose()).collect()
        }
    }
    serde_json::Deserializer::from_str(json).deserialize_map(Fields).ok()
}
