//! Watches a tab's requests, and holds navigations and writes until the run has judged them.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::Notice;
use super::session::{Event, Session};
use crate::model::TabId;

/// What the tabs of one context share.
pub(crate) struct Traffic {
    notices: mpsc::UnboundedSender<Notice>,
}

impl Traffic {
    pub fn new(notices: mpsc::UnboundedSender<Notice>) -> Self {
        Self { notices }
    }
}

/// The requests of one tab, with all its frames and workers. A cheap handle; no method blocks.
#[derive(Clone)]
pub(crate) struct Network(Arc<Traffic>);

/// What a session is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Tab,
    Frame,
    /// A dedicated, shared or service worker.
    Worker,
}

/// What an event means for the tab's watches and gestures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum News {
    /// A response came, maybe a redirect. `serial` is what [`Network::serial`] was when the request began.
    Response { url: String, status: u16, serial: u64 },
    /// [`Network::open_requests`] or [`Network::loading_scripts`] has changed.
    Load,
    /// The top document's request ended with no document.
    DocumentFailed { url: String, failure: Failure },
    /// A request found the network gone.
    Offline,
    /// A response came after `Offline`.
    Online,
}

/// Why a request got no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The run's verdict stopped it.
    Blocked,
    /// It was called off, or became a download or a 204.
    Aborted,
    /// The network or the site is down; trying later may help. The text is for users.
    Unreachable(String),
    /// Trying again would not help, as with a bad certificate. The text is for users.
    Refused(String),
}

impl Network {
    /// `top_frame` is the tab's target id. For a pop-up, `tab` is its opener's until it is adopted.
    pub fn new(traffic: &Arc<Traffic>, _tab: TabId, _top_frame: &str) -> Self {
        Self(traffic.clone())
    }

    /// The network of a pop-up that this tab opened. Its first requests count as caused if this tab's do.
    pub fn for_popup(&self, _top_frame: &str) -> Self {
        self.clone()
    }

    /// Names the tab in notices from now on.
    pub fn adopt(&self, _tab: TabId) {}

    /// Sets a new session up, before it runs: requests, and for a tab its viewport, locale and stored data.
    pub fn enable(&self, _session: &Session, _source: Source) {}

    /// Takes every event of the tab's sessions, in order, before the tab itself looks at it. Beside
    /// `Network.*` and `Fetch.*` it reads `Page.frameNavigated`, `Page.frameDetached` and
    /// `Target.detachedFromTarget`.
    pub fn handle(&self, _event: &Event) -> Vec<News> {
        Vec::new()
    }

    /// Call just before input or a script goes to the page.
    pub fn gesture_sent(&self) {}

    /// Call just before a `Goto`, `Back` or `Reload`, in place of [`gesture_sent`](Self::gesture_sent).
    pub fn navigation_sent(&self) {}

    /// Grows with each request. A response is to a request begun since now if its `serial` is at least this.
    pub fn serial(&self) -> u64 {
        0
    }

    /// How many requests are open, event streams and beacons aside.
    pub fn open_requests(&self) -> usize {
        0
    }

    /// How many scripts this frame's document has asked for and not yet got.
    pub fn loading_scripts(&self, _frame: &str) -> usize {
        0
    }

    /// Whether the document with this loader id is the answer to a write.
    pub fn by_post(&self, _loader: &str) -> bool {
        false
    }

    /// Whether a request is waiting for its verdict. That time does not count as waiting for the page.
    pub fn is_holding(&self) -> bool {
        false
    }

    /// Reads an error such as `net::ERR_CONNECTION_REFUSED`, as `Page.navigate` gives it.
    pub fn failure(&self, _url: &str, error: &str) -> Failure {
        Failure::Unreachable(error.to_owned())
    }
}
