//! A browser, started by us or attached to.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::connection::Connection;
use super::http::Transport;
use super::launch::Process;
use super::relay::Dialer;
use super::session::{Fault, Session};
use super::{Context, Error, Notice, Options, attach};
use crate::model::Hitch;

const LAUNCHES: u32 = 4;
const DIED: &str = "it ended at once";

/// A running Chromium. It ends when it is closed, or when its last handle and context are dropped.
#[derive(Clone)]
pub struct Browser(Arc<Shared>);

struct Shared {
    connection: Connection,
    options: Options,
    transport: Transport,
    dialer: Dialer,
    /// `None` if the browser is attached, or has been closed.
    process: Mutex<Option<Process>>,
}

impl Browser {
    /// Starts a browser, or attaches to the one that the options name.
    pub async fn start(options: &Options) -> Result<Self, Error> {
        // One that dies as it starts may have been killed, as when memory runs short.
        for _ in 1..LAUNCHES {
            match Self::start_once(options).await {
                Err(Error::Launch { reason, .. }) if reason.starts_with(DIED) => {}
                result => return result,
            }
        }
        Self::start_once(options).await
    }

    async fn start_once(options: &Options) -> Result<Self, Error> {
        let transport = Transport::new(options)?;
        let dialer = Dialer::new(options.proxy_url()?.as_ref());
        let (process, connection) = match &options.attach {
            Some(address) => (None, attach::connect(address).await?),
            None => Process::start(options).await.map(|(process, connection)| (Some(process), connection))?,
        };
        let browser =
            Shared { connection, options: options.clone(), transport, dialer, process: Mutex::new(process) };
        let reason = match hold_new_tabs(&browser.connection.root()).await {
            Ok(()) => return Ok(Self(Arc::new(browser))),
            Err(Fault::Crashed) => DIED.into(),
            Err(fault) => fault.to_string(),
        };
        Err(match &*browser.process.lock() {
            Some(process) => process.failure(&reason),
            None => attach::failure(options.attach.as_deref().unwrap_or_default(), reason),
        })
    }

    /// Makes a place for one run's cookies and tabs. All that it has to say comes in order on `notices`.
    pub async fn context(&self, notices: mpsc::UnboundedSender<Notice>) -> Result<Context, Hitch> {
        Context::create(self.clone(), notices).await
    }

    pub fn is_alive(&self) -> bool {
        !self.0.connection.ended().is_cancelled()
    }

    /// Ends the browser and removes its profile. An attached browser is left running.
    pub async fn close(self) {
        self.0.connection.close();
        let process = self.0.process.lock().take();
        let _ = tokio::task::spawn_blocking(|| drop(process)).await;
    }

    /// A folder for the browser to write in. In a browser of our own it goes with the profile, at the latest.
    pub(super) fn scratch_folder(&self) -> std::io::Result<TempDir> {
        let process = self.0.process.lock();
        process.as_ref().map_or_else(TempDir::new, |process| TempDir::new_in(process.profile()))
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.0.connection
    }

    pub(super) fn transport(&self) -> &Transport {
        &self.0.transport
    }

    pub(super) fn dialer(&self) -> &Dialer {
        &self.0.dialer
    }

    pub(super) fn options(&self) -> &Options {
        &self.0.options
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.connection.close();
    }
}

/// Has every new tab wait for us, so that no pop-up sends a request unseen.
async fn hold_new_tabs(root: &Session) -> Result<(), Fault> {
    let params = json!({
        "autoAttach": true,
        "waitForDebuggerOnStart": true,
        "flatten": true,
        "filter": [{ "type": "page" }, { "type": "service_worker" }, { "type": "shared_worker" }],
    });
    root.call::<IgnoredAny>("Target.setAutoAttach", params).await.map(drop)
}
