//! What a test can do to a run. A scenario file holds the same steps, in RON.

use std::fmt;
use std::time::Duration;

use ron::value::RawValue;
use serde::{Deserialize, Deserializer, Serialize};

/// One step of a test.
///
/// A stub names an action by its variable (`total`), by the name that it calls, or by how it starts, as
/// written or as rendered: `Http`, `Fill(Field("Amount"))`. A guard is named in the same way.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub enum Step {
    /// Sets an input, for the next run that begins.
    Input(String, serde_json::Value),
    /// The page shows this, in the language's own syntax. `All([..])` shows several things at once, and
    /// `Timeout` lets time pass until something comes of it. A condition holds until the next click, key
    /// press or navigation.
    Signal(#[serde(deserialize_with = "words")] String),
    /// A condition stops holding.
    Gone(#[serde(deserialize_with = "words")] String),
    Wait(#[serde(with = "humantime_serde")] Duration),
    /// What an action reads, or a guard answers, the next time.
    Give(#[serde(deserialize_with = "words")] String, serde_json::Value),
    /// What it gives whenever no `Give` is left for it.
    Always(#[serde(deserialize_with = "words")] String, serde_json::Value),
    /// What goes wrong with an action, the next time.
    Fault(#[serde(deserialize_with = "words")] String, Fault),
    /// Checks that a state is active.
    In(String),
    /// Checks how often an action has been carried out, in this run and those before it.
    Count(#[serde(deserialize_with = "words")] String, usize),
    /// The browser crashes.
    Crash,
    /// The process is killed, unless the run is paused, and `rutter resume` takes over.
    Resume,
    /// `rutter resume --happened STATE`.
    Happened(String),
    /// `rutter resume --not-happened STATE`.
    NotHappened(String),
    /// `rutter undo`.
    Undo,
    /// A new run begins, with the same ledger.
    NewRun,
}

/// What can go wrong with an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// Its target never comes, so it waits until it is interrupted or times out.
    Missing,
    /// It fails with this message, and sends nothing.
    Fails(String),
    /// An overlay with this text and these buttons covers its target.
    Covered(String, Vec<String>),
    /// Nobody has approved it.
    Unapproved,
    /// Its request is answered with this status. That makes a click a write.
    Status(u16),
    /// Its request is answered 429, with this `Retry-After`.
    RateLimit(#[serde(with = "humantime_serde")] Duration),
    /// Its request leaves, and the connection drops.
    LostAnswer,
    /// Its request leaves, and stays open.
    Hangs,
    /// It is sent, and the tab crashes.
    Crash,
}

/// Words of the language, with or without quotes around them.
fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    Ok(raw.into_rust().unwrap_or_else(|_| raw.trim().get_ron().into()))
}

/// As a scenario file has it.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |name: &str| if name.ends_with(')') { name.into() } else { format!("{name:?}") };
        let ron = |value| ron::to_string::<serde_json::Value>(value).unwrap_or_default();
        match self {
            Self::Input(input, value) => write!(f, "Input({input:?}, {})", ron(value)),
            Self::Signal(signal) => write!(f, "Signal({signal})"),
            Self::Gone(signal) => write!(f, "Gone({signal})"),
            Self::Wait(time) => write!(f, "Wait(\"{}\")", humantime::format_duration(*time)),
            Self::Give(what, value) => write!(f, "Give({}, {})", name(what), ron(value)),
            Self::Always(what, value) => write!(f, "Always({}, {})", name(what), ron(value)),
            Self::Fault(what, fault) => write!(f, "Fault({}, {fault})", name(what)),
            Self::Count(what, times) => write!(f, "Count({}, {times})", name(what)),
            other => write!(f, "{other:?}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&ron::to_string(self).unwrap_or_default())
    }
}
