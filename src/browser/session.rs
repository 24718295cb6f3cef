//! One target's share of the connection: the commands that go to it, and the events that come from it.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use chromiumoxide::Command;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::oneshot;
use tokio::time::{Timeout, timeout};

use super::connection::{Connection, Outcome};
use crate::model::Hitch;

/// How long a command may take, unless its sender says otherwise.
const DEADLINE: Duration = Duration::from_secs(30);

/// A tab, an out-of-process frame, a worker, or the browser itself.
///
/// Commands leave when they are made, not when they are awaited, and in that order: make several and then
/// await them to save the round trips.
#[derive(Clone)]
pub(crate) struct Session {
    pub(super) connection: Connection,
    /// Empty for the browser itself.
    pub(super) id: Arc<str>,
}

impl Session {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The session with this id on the same connection.
    pub fn sibling(&self, id: &str) -> Session {
        Session { connection: self.connection.clone(), id: id.into() }
    }

    pub fn send<C: Command>(&self, command: C) -> Reply<C::Response> {
        self.send_within(command, DEADLINE)
    }

    pub fn send_within<C: Command>(&self, command: C, deadline: Duration) -> Reply<C::Response> {
        self.call_within(command.identifier(), command, deadline)
    }

    /// Sends a command whose answer is of no interest.
    pub fn post<C: Command>(&self, command: C) {
        self.tell(&command.identifier(), command);
    }

    /// Like [`send`](Self::send), for a command that the typed protocol lacks or decodes too strictly.
    pub fn call<T>(&self, method: &'static str, params: impl Serialize) -> Reply<T> {
        self.call_within(method, params, DEADLINE)
    }

    pub fn call_within<T>(
        &self,
        method: impl Into<Method>,
        params: impl Serialize,
        deadline: Duration,
    ) -> Reply<T> {
        let method = method.into();
        let (sender, outcome) = oneshot::channel();
        let id = self.connection.submit(&self.id, &method, params, Some(sender));
        let outcome = Box::pin(timeout(deadline, outcome));
        Reply { connection: self.connection.clone(), id, method, deadline, outcome, answer: PhantomData }
    }

    /// Like [`post`](Self::post), for a command that the typed protocol lacks.
    pub fn tell(&self, method: &str, params: impl Serialize) {
        self.connection.submit(&self.id, method, params, None);
    }

    /// Takes over this session's events, and those of sessions that attach under it from now on.
    pub fn listen(&self, listener: impl Fn(&Event) + Send + Sync + 'static) {
        self.connection.routes().listen(self.id.clone(), Arc::new(listener));
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Session({})", self.id)
    }
}

type Method = std::borrow::Cow<'static, str>;

/// Gets events on the task that reads the connection, so it must not block. In return, it has seen every
/// event that preceded an answer by the time that the answer is delivered.
pub(crate) type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// An event, not yet decoded.
#[derive(Debug)]
pub(crate) struct Event<'a> {
    pub session: Session,
    pub method: &'a str,
    pub params: &'a str,
}

impl<'a> Event<'a> {
    /// The parameters in any shape. A struct of only the needed fields is faster than the protocol's type,
    /// and survives values that a newer browser has added.
    pub fn decode<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.params)
            .inspect_err(|error| tracing::debug!(method = self.method, %error, "skipped an event"))
            .ok()
    }
}

/// The answer to a command that has been sent.
#[must_use = "use `post` for a command whose answer does not matter"]
pub(crate) struct Reply<T> {
    connection: Connection,
    id: u64,
    method: Method,
    deadline: Duration,
    outcome: Pin<Box<Timeout<oneshot::Receiver<Outcome>>>>,
    answer: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Future for Reply<T> {
    type Output = Result<T, Fault>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let outcome = ready!(self.outcome.as_mut().poll(context));
        let method = || self.method.to_string();
        let decode = |result: Box<RawValue>| {
            serde_json::from_str(result.get())
                .map_err(|error| Fault::Refused { method: method(), message: error.to_string() })
        };
        Poll::Ready(match outcome {
            Ok(Ok(Outcome::Result(result))) => decode(result),
            Ok(Ok(Outcome::Error(message))) => Err(Fault::Refused { method: method(), message }),
            Ok(Ok(Outcome::TooLarge(why))) => Err(Fault::TooLarge(why)),
            Ok(Ok(Outcome::Detached)) => Err(Fault::Detached),
            Ok(Ok(Outcome::Crashed) | Err(_)) => Err(Fault::Crashed),
            Err(_) => Err(Fault::Late { method: method(), deadline: self.deadline }),
        })
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.connection.forget(self.id);
    }
}

/// Why a command has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    /// The browser, or the target's process, died.
    #[error("the browser crashed")]
    Crashed,
    #[error("the tab or frame was closed")]
    Detached,
    #[error("the browser did not answer {method} within {}", humantime::format_duration(*.deadline))]
    Late { method: String, deadline: Duration },
    #[error("the browser refused {method}: {message}")]
    Refused { method: String, message: String },
    #[error("what the page gave is {0}")]
    TooLarge(String),
}

impl From<Fault> for Hitch {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Crashed => Hitch::Crashed,
            Fault::Late { .. } => Hitch::TimedOut(fault.to_string()),
            Fault::Detached | Fault::Refused { .. } | Fault::TooLarge(_) => Hitch::Failed(fault.to_string()),
        }
    }
}
