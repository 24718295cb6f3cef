//! The browser's processes on Unix: reached over pipes, and cleared away however the driver ends.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{ChildStdin, ChildStdout};

use crate::browser::connection::Connection;
use crate::browser::transport;

/// Chromium wants its pipes as descriptors 3 and 4, which a shell can arrange without unsafe code.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

/// Waits for its input to close, which only the driver's death does. Then it kills process group `$0` and
/// removes folder `$1`, again if a dying process still wrote there.
const JANITOR: &str =
    r#"trap '' HUP INT TERM; read _; kill -9 "-$0"; rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;

/// Chromium puts a socket some 50 bytes below its temporary folder, and a socket's path holds about 104.
const LONGEST_TEMPORARY_FOLDER: usize = 50;

pub(super) fn command(executable: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WITH_PIPES]).arg(executable).arg("--remote-debugging-pipe");
    command
}

/// The browser and all that it started. Each of the two leads a process group, out of reach of the
/// terminal's Ctrl-C.
pub(super) struct Tree {
    browser: Child,
    janitor: Option<Child>,
    profile: PathBuf,
}

impl Tree {
    pub async fn start(mut command: Command, profile: &Path) -> io::Result<(Self, Connection)> {
        if profile.as_os_str().len() <= LONGEST_TEMPORARY_FOLDER {
            command.env("TMPDIR", profile);
        }
        let browser = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let mut tree = Self { browser, janitor: None, profile: profile.into() };
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(tree.browser.id().to_string()).arg(profile);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        super::withhold_secrets(&mut janitor);
        tree.janitor = Some(janitor.spawn()?);

        let commands = ChildStdin::from_std(tree.browser.stdin.take().expect("it was piped"))?;
        let answers = ChildStdout::from_std(tree.browser.stdout.take().expect("it was piped"))?;
        Ok((tree, transport::over_pipes(commands, answers)))
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // A child is not reaped before this, so its id cannot have passed to another process.
        let end = |child: &mut Child| {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            let _ = child.wait();
        };
        end(&mut self.browser);
        // The browser's own children cannot be waited for, and one may finish a last write.
        let _ = (0..3).any(|_| std::fs::remove_dir_all(&self.profile).is_ok());
        self.janitor.iter_mut().for_each(end);
    }
}
