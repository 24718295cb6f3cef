//! The one connection to a browser: it pairs answers with commands, and hands events to their listeners.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::routes::{self, Routes};
use super::session::{Event, Session};
use crate::model::check_bulk;

/// The protocol's error code for a session that does not exist.
const NO_SUCH_SESSION: i64 = -32001;

#[derive(Clone)]
pub(crate) struct Connection(Arc<Shared>);

struct Shared {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    next_id: AtomicU64,
    pending: Mutex<HashMap<u64, Pending>>,
    routes: Mutex<Routes>,
    ended: CancellationToken,
}

struct Pending {
    session: Arc<str>,
    outcome: oneshot::Sender<Outcome>,
}

/// How a command ended.
#[derive(Clone)]
pub(super) enum Outcome {
    Result(Box<RawValue>),
    Error(String),
    TooLarge(String),
    Detached,
    Crashed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a, P> {
    id: u64,
    #[serde(skip_serializing_if = "str::is_empty")]
    session_id: &'a str,
    method: &'a str,
    params: P,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<'a> {
    id: Option<u64>,
    #[serde(default)]
    session_id: &'a str,
    method: Option<&'a str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    code: i64,
    message: String,
}

impl Connection {
    /// A connection, and the messages that a transport is to carry for it.
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Vec<u8>>) {
        let (outgoing, messages) = mpsc::unbounded_channel();
        let shared = Shared {
            outgoing,
            next_id: AtomicU64::new(1),
            pending: Mutex::default(),
            routes: Mutex::default(),
            ended: CancellationToken::new(),
        };
        (Self(Arc::new(shared)), messages)
    }

    /// The session of the browser itself.
    pub fn root(&self) -> Session {
        Session { connection: self.clone(), id: "".into() }
    }

    /// Is cancelled when the connection ends, for whatever reason.
    pub fn ended(&self) -> &CancellationToken {
        &self.0.ended
    }

    pub(super) fn routes(&self) -> MutexGuard<'_, Routes> {
        self.0.routes.lock()
    }

    pub(super) fn submit(
        &self,
        session: &Arc<str>,
        method: &str,
        params: impl Serialize,
        outcome: Option<oneshot::Sender<Outcome>>,
    ) -> u64 {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let message = serde_json::to_vec(&Outgoing { id, session_id: session, method, params })
            .expect("a command's parameters are plain JSON");
        // Parameters are never logged: they hold what is typed, passwords too.
        tracing::trace!(id, %session, method, "command");
        if let Some(outcome) = outcome {
            let mut pending = self.0.pending.lock();
            if self.0.ended.is_cancelled() {
                return id;
            }
            pending.insert(id, Pending { session: session.clone(), outcome });
        }
        let _ = self.0.outgoing.send(message);
        id
    }

    pub(super) fn forget(&self, id: u64) {
        self.0.pending.lock().remove(&id);
    }

    /// Takes one message from the browser. One that makes no sense is skipped.
    pub(super) fn receive(&self, message: &str) {
        let message = well_formed(message);
        let Ok(message) = serde_json::from_str::<Incoming>(&message) else {
            return tracing::debug!("skipped a message that is not of the protocol");
        };
        if let Some(id) = message.id {
            let outcome = match (message.result, message.error) {
                (Some(result), _) => check_bulk(result.get())
                    .map_or_else(Outcome::TooLarge, |()| Outcome::Result(result.to_owned())),
                (_, Some(Refusal { code: NO_SUCH_SESSION, .. })) => Outcome::Detached,
                (_, error) => Outcome::Error(error.map(|error| error.message).unwrap_or_default()),
            };
            if let Outcome::Error(reason) = &outcome {
                tracing::debug!(id, reason, "a command was refused");
            }
            if let Some(pending) = self.0.pending.lock().remove(&id) {
                let _ = pending.outcome.send(outcome);
            }
        } else if let Some(method) = message.method {
            tracing::trace!(session = message.session_id, method, "event");
            let session = Session { connection: self.clone(), id: message.session_id.into() };
            routes::deliver(&Event { session, method, params: message.params.map_or("{}", RawValue::get) });
        }
    }

    /// Ends the commands that a session will never answer.
    pub(super) fn abandon(&self, session: &str, outcome: Outcome) {
        for (_, pending) in self.0.pending.lock().extract_if(|_, pending| &*pending.session == session) {
            let _ = pending.outcome.send(outcome.clone());
        }
    }

    /// Ends the connection on purpose.
    pub(super) fn close(&self) {
        let routes = std::mem::take(&mut *self.routes());
        drop(routes);
        self.end();
    }

    /// Ends the connection. Contexts that are still open hear of it as a crash, before any command fails.
    pub(super) fn end(&self) {
        let routes = std::mem::take(&mut *self.routes());
        let mut pending = self.0.pending.lock();
        self.0.ended.cancel();
        routes.report_crash();
        pending.clear();
        // Listeners may own replies, which take this lock when they are dropped.
        drop(pending);
    }
}

/// A page's text is UTF-16, and may hold half a surrogate pair, as when a script has cut an emoji in two.
/// Chromium passes that on, and no `String` can hold it.
fn well_formed(json: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("it is valid"));
    if !json.contains(r"\ud") {
        return json.into();
    }
    ESCAPES.replace_all(json, |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned())
}
