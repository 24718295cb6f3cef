//! Finds the browser to start.

use std::path::{Path, PathBuf};

use chromiumoxide::detection::{DetectionOptions, default_executable};

use crate::browser::{Error, Options};

/// The headless shell starts much faster than the whole browser, in half the memory.
const SHELLS: [&str; 2] = ["chromium-headless-shell", "chrome-headless-shell"];

pub(super) fn executable(options: &Options) -> Result<PathBuf, Error> {
    let needs_whole = options.headed || options.ca_file.is_some();
    if let Some(named) = options.executable.as_ref().filter(|path| !path.as_os_str().is_empty()) {
        let found = which::which(named).map(unwrapped).map_err(|_| Error::NotAt(named.clone()))?;
        let name = found.file_name().unwrap_or_default().to_string_lossy().replace('_', "-");
        if needs_whole && name.contains("headless-shell") {
            return Err(Error::Invalid(format!(
                "{} can neither show a window nor trust a private authority. Name the whole browser in \
                 RUTTER_BROWSER, or unset it",
                found.display()
            )));
        }
        return Ok(found);
    }
    let shell = || SHELLS.iter().find_map(|name| which::which(name).ok());
    let whole = || default_executable(DetectionOptions::default()).ok();
    let found = if needs_whole { whole() } else { shell().or_else(whole) };
    found.map(unwrapped).ok_or(Error::Missing)
}

/// Debian's commands are shell scripts that start a dozen programs before the browser, to set it up for a
/// desktop. This gives the program behind one.
fn unwrapped(command: PathBuf) -> PathBuf {
    let program = command.strip_prefix("/usr/bin").map(|name| Path::new("/usr/lib/chromium").join(name));
    program.ok().filter(|program| program.is_file()).unwrap_or(command)
}
