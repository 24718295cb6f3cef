//! Starts a browser of our own, in a profile folder that ends with it.

mod find;
mod flags;
#[cfg(not(unix))]
mod portable;
#[cfg(unix)]
mod unix;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
#[cfg(not(unix))]
use portable as system;
use tempfile::TempDir;
#[cfg(unix)]
use unix as system;

use super::connection::Connection;
use super::{Error, Options};

const LOG: &str = "stderr.log";

/// A running browser. Dropping it kills its processes and removes its profile.
pub(super) struct Process {
    // Fields are dropped in order: nothing may write to the profile while it is removed.
    _tree: system::Tree,
    profile: TempDir,
    executable: PathBuf,
}

impl Process {
    pub async fn start(options: &Options) -> Result<(Self, Connection), Error> {
        let executable = find::executable(options)?;
        let preferences = preferences(&options.authorities()?);
        let started = async {
            let profile = private_folder()?;
            std::fs::create_dir(profile.path().join("Default"))?;
            std::fs::write(profile.path().join("Default/Preferences"), preferences.to_string())?;
            let mut command = system::command(&executable);
            command.args(flags::for_options(options, profile.path()));
            command.stderr(File::create(profile.path().join(LOG))?);
            withhold_secrets(&mut command);
            let (tree, connection) = system::Tree::start(command, profile.path()).await?;
            io::Result::Ok((Self { _tree: tree, profile, executable: executable.clone() }, connection))
        };
        started.await.map_err(|error| Error::Launch { executable, reason: error.to_string() })
    }

    pub fn profile(&self) -> &Path {
        self.profile.path()
    }

    /// The error for a browser that never answered, with the last that it said.
    pub fn failure(&self, reason: &str) -> Error {
        let log = std::fs::read(self.profile().join(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let reason = match &lines[lines.len().saturating_sub(5)..] {
            [] => format!("{reason}. Check that it is Chromium, Chrome or Edge"),
            last => format!("{reason}. It said:\n{}", last.join("\n")),
        };
        Error::Launch { executable: self.executable.clone(), reason }
    }
}

/// The authorities become trust anchors, so every other check of a certificate still holds.
fn preferences(authorities: &[Vec<u8>]) -> serde_json::Value {
    let authorities: Vec<_> = authorities.iter().map(|der| BASE64_STANDARD.encode(der)).collect();
    serde_json::json!({
        "certificates": { "ca_certificates": authorities },
        // A page must not load another ahead of time, where no verdict is asked.
        "net": { "network_prediction_options": 2 },
        "credentials_enable_service": false,
        "autofill": { "profile_enabled": false, "credit_card_enabled": false },
    })
}

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("rutter-").tempdir()
}

fn withhold_secrets(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("RUTTER_") || upper.starts_with("OPENAI_") {
            command.env_remove(name);
        }
    }
}
