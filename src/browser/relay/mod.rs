//! A SOCKS5 relay on loopback that carries a context's connections, so that a write can be sent at most once.
//!
//! When a connection that Chromium has used before ends without an answer, or answers 408, Chromium sends the
//! request again on another, whatever its method: one click, two payments. That happens below the reach of
//! the DevTools protocol, which does not even report it. The relay sees it coming, because the first
//! connection ends before the second is written to: see [`Guard`]. It copies bytes and never opens TLS, so
//! the site talks to Chromium's own network stack, and uploads and streams pass as they are.
//!
//! Not covered:
//! - A request that the page's script, or a proxy on the way, sends again. The first is a new request, and
//!   gets a verdict of its own.
//! - A `keepalive` fetch or a beacon, once the document that sent it has gone.
//! - Repeats on a connection that stays open, which the server asks for by saying that it has not acted:
//!   an authentication challenge, a 421, a refused HTTP/2 stream.
//!
//! A strict guard errs on the safe side. If a request over TLS and HTTP/1 left together with the write, and its connection
//! ends while the write is still unanswered, the page's other requests to that site fail until the write ends.
//!
//! An attached browser cannot be given a relay; `network::stand_in` serves there.

mod dial;
mod guard;
mod socks;

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};

pub(super) use dial::{Dialer, Trouble, is_loopback, is_refused_login};
use guard::{Closer, Link, Step};
pub(super) use guard::{Ending, Guard};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::io::InspectReader;
use url::Url;

use super::session::Session;

const CHUNK: usize = 32 * 1024;

/// Says whether anything may still be sent.
pub(super) type Fence = Box<dyn Fn() -> bool + Send>;

/// Stops, with all its connections, when it is dropped.
pub(super) struct Relay {
    shared: Arc<Shared>,
    rules: String,
    listeners: Mutex<JoinSet<()>>,
}

struct Shared {
    dialer: Dialer,
    guards: Mutex<Vec<Weak<guard::Watch>>>,
    /// Chromium reports every failure to connect as the relay's, so the real reasons are kept here.
    troubles: Mutex<HashMap<Destination, Trouble>>,
    fence: Mutex<Option<Fence>>,
}

/// A host, as a URL writes it, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Destination {
    host: String,
    port: u16,
}

/// What Chromium will speak on a connection. A web proxy takes the two in different ways.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Speech {
    PlainHttp,
    Opaque,
}

impl Relay {
    pub async fn start(dialer: Dialer) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            dialer,
            guards: Mutex::default(),
            troubles: Mutex::default(),
            fence: Mutex::default(),
        });
        let mut listeners = JoinSet::new();
        let mut rules = Vec::new();
        for (scheme, speech) in [("http", Speech::PlainHttp), ("socks", Speech::Opaque)] {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            rules.push(format!("{scheme}=socks5://{}", listener.local_addr()?));
            listeners.spawn(accept(listener, speech, shared.clone()));
        }
        Ok(Self { shared, rules: rules.join(";"), listeners: Mutex::new(listeners) })
    }

    pub fn stop(&self) {
        self.listeners.lock().abort_all();
    }

    pub fn fence(&self, fence: Fence) {
        *self.shared.fence.lock() = Some(fence);
    }

    /// The relay's addresses, as Chromium's proxy setting.
    pub fn proxy_rules(&self) -> &str {
        &self.rules
    }

    /// Guards the request to `url` that is about to be let out.
    pub fn guard(&self, url: &str, writes: bool, is_strict: bool, session: Session) -> Option<Guard> {
        let guard = Guard::new(Destination::of(url)?, writes, is_strict, session);
        let mut guards = self.shared.guards.lock();
        guards.retain(|guard| guard.strong_count() > 0);
        guards.push(Arc::downgrade(guard.watch()));
        Some(guard)
    }

    /// Why the last connection for this address was not made.
    pub fn trouble(&self, url: &str) -> Option<Trouble> {
        self.shared.troubles.lock().get(&Destination::of(url)?).cloned()
    }
}

impl Destination {
    fn of(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        Some(Self { host: url.host_str()?.to_owned(), port: url.port_or_known_default()? })
    }
}

async fn accept(mut listener: TcpListener, speech: Speech, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        // axum's `accept` waits out errors such as a full descriptor table.
        let (browser, _) = axum::serve::Listener::accept(&mut listener).await;
        while connections.try_join_next().is_some() {}
        connections.spawn(shared.clone().serve(browser, speech));
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut browser: TcpStream, speech: Speech) -> io::Result<()> {
        browser.set_nodelay(true)?;
        if self.dialer.has_credentials() && !socks::is_from_this_user(&browser).await? {
            return Ok(());
        }
        let destination = socks::read_request(&mut browser).await?;
        let site = if self.admits(&destination, Step::Connect).await {
            self.dialer.connect(&destination, speech).await
        } else {
            Err(Trouble::Passing("the connection ended without an answer".into()))
        };
        match site {
            Ok(site) => {
                self.troubles.lock().remove(&destination);
                socks::reply(&mut browser, true).await?;
                self.carry(browser, site, &destination).await
            }
            Err(trouble) => {
                self.troubles.lock().insert(destination, trouble);
                socks::reply(&mut browser, false).await
            }
        }
    }

    /// Copies both ways. Guards hear of the end of a connection before Chromium does.
    async fn carry(&self, browser: TcpStream, site: dial::Stream, to: &Destination) -> io::Result<()> {
        let browser = browser.into_std()?;
        let link = Arc::new(Link::new(browser.try_clone()?));
        let mut browser = TcpStream::from_std(browser)?;
        let (mut from_browser, mut to_browser) = browser.split();
        let (from_site, mut to_site) = tokio::io::split(site);
        let up = async {
            let mut chunk = Vec::with_capacity(CHUNK);
            while matches!(from_browser.read_buf(&mut chunk).await, Ok(1..)) {
                let step = Step::Write { link: &link, is_plain_read: chunk.starts_with(b"GET /") };
                if !self.admits(to, step).await {
                    break;
                }
                link.asked();
                // A site may answer and hang up before it has read everything. Its answer still counts.
                let _ = to_site.write_all(&chunk).await;
                chunk.clear();
            }
            link.close(Closer::Browser);
        };
        let down = async {
            let from_site = InspectReader::new(from_site, |bytes| link.heard(bytes.len()));
            let mut from_site = tokio::io::BufReader::with_capacity(CHUNK, from_site);
            let copied = tokio::io::copy_buf(&mut from_site, &mut to_browser).await;
            link.close(Closer::Site);
            if copied.is_ok() && to_browser.shutdown().await.is_ok() {
                std::future::pending().await
            }
        };
        let broken = tokio::select! { () = up => false, () = down => true };
        if broken {
            // Passed on as a reset, so that an answer that was cut short does not look whole.
            browser.set_zero_linger()?;
        }
        link.release();
        Ok(())
    }

    /// Whether Chromium may take a step. It may take a moment to tell.
    async fn admits(&self, to: &Destination, step: Step<'_>) -> bool {
        let guards: Vec<_> = self.guards.lock().iter().filter_map(Weak::upgrade).collect();
        for guard in guards.iter().filter(|guard| guard.destination == *to) {
            if !guard.admits(step).await {
                return false;
            }
        }
        self.fence.lock().as_ref().is_none_or(|is_open| is_open())
    }
}
