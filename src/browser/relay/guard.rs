//! Keeps one request from reaching its site twice.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::network::GetCookiesParams;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::Destination;
use crate::browser::session::Session;

/// How long after Chromium has written a request the relay may take to see it.
const MARGIN: Duration = Duration::from_millis(100);

/// How long Chromium may take to report an answer that came just before its connection ended.
const GRACE: Duration = Duration::from_secs(1);

/// Fewer bytes than this may be no more than TLS taking its leave.
const SHORTEST_ANSWER: usize = 100;

/// Stands from just before a request is let out until it has ended.
///
/// TLS hides which connection carries the request, so each one to its destination that is written to while
/// it leaves is a *carrier*; nearly always there is one. Once a carrier has ended, whatever Chromium writes
/// to that destination may be the request again, and is held. If the request turns out to have been
/// answered, the held bytes go on. If not, their connections are cut, until Chromium gives the request up.
pub(crate) struct Guard(Arc<Watch>);

/// How a guarded request ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Answered,
    Failed,
}

pub(super) struct Watch {
    pub destination: Destination,
    /// Whether the request is other than a GET.
    writes: bool,
    /// If not, one of several carriers that ends after an answer is taken to have had another request. The
    /// answer could have been a 408.
    is_strict: bool,
    session: Session,
    state: Mutex<State>,
    ending: SetOnce<Ending>,
}

#[derive(Default)]
struct State {
    carriers: Vec<Arc<Link>>,
    /// Chromium has begun to write the request.
    sent: bool,
    /// No connection that is first written to from now on can be carrying it.
    carriers_known: bool,
    cutting: bool,
}

/// What Chromium is about to do.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Connect,
    /// A GET without TLS can be told from a request that writes.
    Write {
        link: &'a Arc<Link>,
        is_plain_read: bool,
    },
}

/// One connection through the relay.
pub(super) struct Link {
    browser: Mutex<Option<TcpStream>>,
    closer: OnceLock<Closer>,
    /// The bytes that the site has sent since Chromium last wrote.
    heard: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Closer {
    Browser,
    Site,
}

impl Guard {
    pub(super) fn new(destination: Destination, writes: bool, is_strict: bool, session: Session) -> Self {
        Self(Arc::new(Watch {
            destination,
            writes,
            is_strict,
            session,
            state: Mutex::default(),
            ending: SetOnce::new(),
        }))
    }

    pub(super) fn watch(&self) -> &Arc<Watch> {
        &self.0
    }

    /// Takes Chromium's report that it is writing the request. It reports only the first time.
    pub fn sent(&self) {
        self.0.state.lock().sent = true;
        let watch = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(MARGIN).await;
            if !watch.ending.initialized() {
                watch.catch_up().await;
                tokio::time::sleep(MARGIN).await;
                watch.state.lock().carriers_known = true;
            }
        });
    }

    pub fn end(self, ending: Ending) {
        let _ = self.0.ending.set(ending);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.ending.set(Ending::Failed);
    }
}

impl Watch {
    pub async fn admits(&self, step: Step<'_>) -> bool {
        if self.ending.initialized() {
            return true;
        }
        if self.state.lock().cutting {
            return false;
        }
        if self.has_lost_a_carrier() && !self.hold(!matches!(step, Step::Connect)).await {
            return false;
        }
        let mut state = self.state.lock();
        if let Step::Write { link, is_plain_read } = step
            && !(is_plain_read && self.writes)
            && !state.carriers_known
            && !state.carriers.iter().any(|carrier| Arc::ptr_eq(carrier, link))
        {
            state.carriers.push(link.clone());
        }
        true
    }

    fn has_lost_a_carrier(&self) -> bool {
        let carriers = &mut self.state.lock().carriers;
        if !self.is_strict && carriers.len() > 1 {
            carriers.retain(|carrier| !carrier.was_answered() || carrier.closer().is_none());
        }
        carriers.iter().any(|carrier| carrier.closer().is_some())
    }

    /// Waits to learn whether what is held is harmless.
    async fn hold(&self, has_bytes: bool) -> bool {
        let grace = async {
            tokio::time::sleep(GRACE).await;
            self.catch_up().await;
        };
        tokio::select! { _ = self.ending.wait() => {}, () = grace => {} }
        let mut state = self.state.lock();
        match self.ending.get() {
            Some(Ending::Answered) => true,
            // Chromium also closes a carrier when the request is called off, and then repeats nothing.
            Some(Ending::Failed) => {
                !has_bytes || state.carriers.iter().all(|carrier| carrier.closer() != Some(Closer::Site))
            }
            // The request has not left yet, so the connections that ended were carrying others.
            None if !state.sent => {
                state.carriers.retain(|carrier| carrier.closer().is_none());
                true
            }
            None => {
                state.cutting |= state.carriers.iter().any(|carrier| carrier.closer().is_some());
                !state.cutting
            }
        }
    }

    /// Makes a round trip through Chromium's network service, so that what it was doing is done and reported.
    async fn catch_up(&self) {
        let _ = self.session.send(GetCookiesParams { urls: Some(vec!["http://localhost/".into()]) }).await;
    }
}

impl Link {
    /// `browser` is a second handle on Chromium's end, which must not block.
    pub fn new(browser: TcpStream) -> Self {
        Self { browser: Mutex::new(Some(browser)), closer: OnceLock::new(), heard: 0.into() }
    }

    pub fn asked(&self) {
        self.heard.store(0, Ordering::Relaxed);
    }

    pub fn heard(&self, bytes: usize) {
        self.heard.fetch_add(bytes, Ordering::Relaxed);
    }

    fn was_answered(&self) -> bool {
        self.heard.load(Ordering::Relaxed) >= SHORTEST_ANSWER
    }

    pub fn close(&self, closer: Closer) {
        let _ = self.closer.set(closer);
    }

    /// Lets go of the socket, which would stay open for as long as a guard remembers the link.
    pub fn release(&self) {
        self.browser.lock().take();
    }

    /// After a 408 Chromium closes one connection and writes to the next at once, and the task of the second
    /// may run first. So this asks the socket itself.
    fn closer(&self) -> Option<Closer> {
        let peeked = self.browser.lock().as_ref().map(|socket| socket.peek(&mut [0]).map_err(|it| it.kind()));
        if !matches!(peeked, Some(Ok(1..) | Err(ErrorKind::WouldBlock))) {
            self.close(Closer::Browser);
        }
        self.closer.get().copied()
    }
}
