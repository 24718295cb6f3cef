//! Moves a run's folder to another machine: its journal and documents, without the screenshots.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{Home, Result, RunDir, cannot, files};

impl RunDir {
    /// The files' texts, by name. The run may be going on: a last line that is torn does no harm.
    pub(crate) fn pack(folder: &Path) -> Result<BTreeMap<String, String>> {
        let mut parcel = BTreeMap::new();
        for entry in fs::read_dir(folder).map_err(cannot("list", folder))? {
            let path = entry.map_err(cannot("list", folder))?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(|name| is_packed(name))
            {
                let bytes = fs::read(&path).map_err(cannot("read", &path))?;
                parcel.insert(name.into(), String::from_utf8_lossy(&bytes).into());
            }
        }
        Ok(parcel)
    }
}

impl Home {
    /// Makes a new folder for a run. It is not among the home's own runs, since their ledger is another.
    pub(crate) fn unpack_run(&self, id: &str, parcel: &BTreeMap<String, String>) -> Result<RunDir> {
        let stamp = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let path = self.path().join("fleet").join(format!("{}.{stamp}", id.replace(['/', '\\'], "_")));
        files::make_folder(&path)?;
        let run = RunDir::lock(id.into(), path)?;
        for (name, text) in parcel.iter().filter(|(name, _)| is_packed(name)) {
            run.write(name, text)?;
        }
        Ok(run)
    }
}

fn is_packed(name: &str) -> bool {
    name.split_once('.').is_some_and(|(stem, ending)| {
        matches!(ending, "json" | "jsonl") && stem.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    })
}
