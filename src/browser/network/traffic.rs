//! What the networks of one context's tabs share.

use std::sync::Weak;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;

use crate::browser::http::Transport;
use crate::browser::relay::Relay;
use crate::browser::session::Session;
use crate::browser::storage::WebStorage;
use crate::browser::{Notice, Options};

pub(crate) struct Traffic {
    pub(super) options: Options,
    pub(super) notices: mpsc::UnboundedSender<Notice>,
    /// `None` in an attached browser.
    pub(in crate::browser) relay: Option<Relay>,
    pub(super) transport: Transport,
    /// The tab of the latest gesture. A worker that belongs to no tab is taken to work for that one.
    pub(super) last_actor: Mutex<Weak<super::Shared>>,
    pub(in crate::browser) storage: Mutex<WebStorage>,
}

/// The kinds of request that can be a navigation or a write. Images, scripts and styles never wait for us.
const HELD: [&str; 6] = ["Document", "XHR", "Fetch", "Ping", "CSPViolationReport", "Other"];

impl Traffic {
    pub(in crate::browser) fn new(
        options: &Options,
        notices: mpsc::UnboundedSender<Notice>,
        relay: Option<Relay>,
        transport: Transport,
    ) -> Self {
        let (last_actor, storage) = Default::default();
        Self { options: options.clone(), notices, relay, transport, last_actor, storage }
    }

    pub(super) fn notify(&self, notice: Notice) {
        let _ = self.notices.send(notice);
    }

    /// A session refuses the commands that its kind of target lacks, which does no harm.
    pub(super) fn set_up(&self, session: &Session) {
        // Bodies are never asked for, so Chromium need not keep them.
        let no_bodies = json!({ "maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1 });
        session.tell("Network.enable", no_bodies);
        session.tell("Fetch.enable", json!({ "patterns": HELD.map(|kind| json!({ "resourceType": kind })) }));
        // What a service worker answers or passes on would not be held as the page's request.
        session.tell("Network.setBypassServiceWorker", json!({ "bypass": true }));
        if let Some(locale) = &self.options.locale {
            session
                .tell("Network.setUserAgentOverride", json!({ "userAgent": "", "acceptLanguage": locale }));
            session.tell("Emulation.setLocaleOverride", json!({ "locale": locale }));
        }
    }
}
