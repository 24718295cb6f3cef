//! The browser's process where it cannot be given pipes: reached over a websocket on a free port.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::browser::connection::Connection;
use crate::browser::transport;

pub(super) fn command(executable: &Path) -> Command {
    let mut command = Command::new(executable);
    command.arg("--remote-debugging-port=0");
    command
}

pub(super) struct Tree(Child);

impl Tree {
    pub async fn start(mut command: Command, profile: &Path) -> io::Result<(Self, Connection)> {
        let mut tree = Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?);
        // The browser tells its port only by writing this file.
        for _ in 0..3000 {
            let address = std::fs::read_to_string(profile.join("DevToolsActivePort")).unwrap_or_default();
            if let Some((port, path)) = address.trim().split_once('\n') {
                let url = format!("ws://127.0.0.1:{}{path}", port.trim());
                return Ok((tree, transport::over_websocket(&url).await.map_err(io::Error::other)?));
            }
            if let Some(status) = tree.0.try_wait()? {
                return Err(io::Error::other(format!("it ended with {status}")));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Err(io::Error::other("it opened no debugging port"))
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
