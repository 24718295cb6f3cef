//! Watches a tab's requests, and holds navigations and writes until the run has judged them.

mod cause;
mod failure;
mod hold;
mod progress;
mod stand_in;
mod traffic;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use cause::{Causes, Purpose};
use chromiumoxide::cdp::browser_protocol::network::SetCacheDisabledParams;
pub(crate) use failure::Failure;
pub(super) use failure::{CERTIFICATE_ADVICE, is_limit, root_cause};
use parking_lot::{Mutex, MutexGuard};
pub(crate) use traffic::Traffic;

use super::relay::Guard;
use super::session::{Event, Session};
use crate::model::{Answer, TabId};

/// The requests of one tab, with all its frames and workers. A cheap handle; no method blocks.
#[derive(Clone)]
pub(crate) struct Network(Arc<Shared>);

struct Shared {
    traffic: Arc<Traffic>,
    top_frame: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tab: TabId,
    /// False for a service or shared worker that is watched by itself.
    has_tab: bool,
    /// Whether a page here has ever had a worker or a socket.
    has_side_lines: bool,
    causes: Causes,
    /// By the protocol's request id, which stays the same through redirects.
    exchanges: HashMap<String, Exchange>,
    serial: u64,
    holding: usize,
    offline: bool,
    /// Whether the browser's cache is left aside.
    fresh: bool,
    navigation: Navigation,
    /// The loader of the top document.
    committed: String,
    /// The same, if that document is the answer to a write.
    posted_loader: Option<String>,
}

/// The top frame's latest request.
#[derive(Default)]
struct Navigation {
    loader: String,
    at_our_request: bool,
    writes: bool,
    blocked: bool,
}

/// A request that has not ended. The browser reports that it is held and the page that it has begun, in
/// either order.
#[derive(Default)]
struct Exchange {
    /// Of the latest hop.
    url: String,
    serial: u64,
    session: Arc<str>,
    frame: String,
    loader: String,
    /// Whether it keeps the page from being idle.
    counts: bool,
    is_script: bool,
    /// `None` for what is never held, such as an image.
    purpose: Option<Purpose>,
    caused: bool,
    blocked: bool,
    responded: bool,
    /// What is known so far of a write that was let out.
    answer: Option<Answer>,
    guard: Option<Guard>,
    /// An error that came on the wire, in case the page is not let see it.
    refusal: Option<super::Notice>,
}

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

impl Network {
    /// `top_frame` is the tab's target id. For a pop-up, `tab` is its opener's until it is adopted.
    pub fn new(traffic: &Arc<Traffic>, tab: TabId, top_frame: &str) -> Self {
        let state = Mutex::new(State { tab, ..State::default() });
        Self(Arc::new(Shared { traffic: traffic.clone(), top_frame: top_frame.into(), state }))
    }

    /// The network of a pop-up that this tab opened. Its first requests count as caused if this tab's do.
    pub fn for_popup(&self, top_frame: &str) -> Self {
        let opener = self.state();
        let popup = Self::new(&self.0.traffic, opener.tab, top_frame);
        popup.state().causes = opener.causes.clone();
        popup.state().causes.take_navigation();
        popup
    }

    /// Forgets what gestures have done, for a tab that is blank again.
    pub fn start_over(&self) {
        let mut state = self.state();
        (state.causes, state.navigation, state.offline) = Default::default();
    }

    /// Names the tab in notices from now on.
    pub fn adopt(&self, tab: TabId) {
        self.state().tab = tab;
        self.0.traffic.storage.lock().name_tab(&self.0.top_frame, tab);
    }

    /// Sets a new session up, before it runs: its requests, locale and stored data.
    pub fn enable(&self, session: &Session, source: Source) {
        self.0.traffic.set_up(session);
        self.state().has_tab |= source == Source::Tab;
        self.state().has_side_lines |= source == Source::Worker;
        if self.state().fresh {
            session.post(SetCacheDisabledParams::new(true));
        }
        if source != Source::Worker && self.0.traffic.options.attach.is_none() {
            self.0.traffic.storage.lock().follow(session, &self.0.top_frame);
        }
    }

    /// Takes every event of the tab's sessions, in order, before the tab itself looks at it. Beside
    /// `Network.*`, `Fetch.*` and `DOMStorage.*` it reads `Page.frameNavigated`, `Page.frameDetached`,
    /// `Inspector.targetCrashed` and `Target.detachedFromTarget`.
    pub fn handle(&self, event: &Event) -> Vec<News> {
        super::storage::observe(&self.0.traffic, &self.0.top_frame, event);
        if event.method.starts_with("DOMStorage.") {
            let size = self.0.traffic.storage.lock().check_size(event.params.len());
            _ = size
                .map_err(|why| self.0.traffic.notify(super::Notice::Excess { tab: self.state().tab, why }));
        }
        if event.method == "Fetch.requestPaused" {
            self.hold(event);
            return Vec::new();
        }
        self.follow(event).unwrap_or_default()
    }

    /// Has the tab's own session, and those that come after, ask the site for everything, or use the cache again.
    pub fn keep_fresh(&self, session: &Session, fresh: bool) {
        if std::mem::replace(&mut self.state().fresh, fresh) != fresh {
            session.post(SetCacheDisabledParams::new(fresh));
        }
    }

    /// Call just before input or a script goes to the page.
    pub fn gesture_sent(&self) {
        let mut state = self.state();
        state.causes.take_navigation();
        state.causes.gesture_sent(Instant::now());
        state.navigation.blocked = false;
        drop(state);
        *self.0.traffic.last_actor.lock() = Arc::downgrade(&self.0);
    }

    /// Call just before a `Goto`, `Back` or `Reload`, in place of [`gesture_sent`](Self::gesture_sent).
    pub fn navigation_sent(&self) {
        let mut state = self.state();
        state.causes.navigation_sent();
        state.navigation.blocked = false;
    }

    /// Grows with each request. A response is to a request begun since now if its `serial` is at least this.
    pub fn serial(&self) -> u64 {
        self.state().serial
    }

    /// How many requests are open, event streams and beacons aside.
    pub fn open_requests(&self) -> usize {
        self.state().exchanges.values().filter(|exchange| exchange.counts).count()
    }

    /// Whether nothing from outside can still reach the page's scripts.
    pub fn is_cut_off(&self) -> bool {
        let state = self.state();
        state.exchanges.is_empty() && !state.has_side_lines
    }

    /// How many scripts this frame's document has asked for and not yet got.
    pub fn loading_scripts(&self, frame: &str) -> usize {
        self.state().exchanges.values().filter(|it| it.is_script && it.frame == frame).count()
    }

    /// Whether the document with this loader id is the answer to a write.
    pub fn by_post(&self, loader: &str) -> bool {
        let state = self.state();
        state.posted_loader.as_deref() == Some(loader)
            || (state.navigation.loader == loader && state.navigation.writes)
    }

    /// Whether a request is waiting for its verdict. That time does not count as waiting for the page.
    pub fn is_holding(&self) -> bool {
        self.state().holding > 0
    }

    /// Reads an error such as `net::ERR_CONNECTION_REFUSED`, as `Page.navigate` gives it.
    pub fn failure(&self, url: &str, error: &str) -> Failure {
        if self.state().navigation.blocked { Failure::Blocked } else { self.read_error(url, error) }
    }

    fn read_error(&self, url: &str, error: &str) -> Failure {
        Failure::read(error, self.0.traffic.relay.as_ref().and_then(|relay| relay.trouble(url)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }
}

impl State {
    fn exchange(&mut self, id: &str, session: &Session) -> &mut Exchange {
        self.exchanges.entry(id.to_owned()).or_insert_with(|| {
            self.serial += 1;
            Exchange { serial: self.serial - 1, session: session.id.clone(), ..Exchange::default() }
        })
    }
}
