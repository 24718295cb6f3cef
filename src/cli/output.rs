//! Writes what a command has made, to a file or to standard output.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::Path;

use miette::{Context, IntoDiagnostic};

/// To standard output, whose reader may be `head`, and gone.
pub(super) fn print(text: impl AsRef<[u8]>) -> miette::Result<()> {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.into_diagnostic(),
    }
}

pub(super) fn write(path: &Path, text: &str) -> miette::Result<()> {
    write_with(OpenOptions::new(), path, text)
}

/// For what holds a run's data: a new file can be read only by its owner, as the run's own are.
pub(super) fn write_private(path: &Path, text: &str) -> miette::Result<()> {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    write_with(options, path, text)
}

fn write_with(mut options: OpenOptions, path: &Path, text: &str) -> miette::Result<()> {
    let file = std::fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| options.write(true).create(true).truncate(true).open(path));
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.into_diagnostic().wrap_err(format!("cannot write {}", path.display()))
}

/// In lower case. Empty if there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
