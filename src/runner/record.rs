//! The lines of a run's journal.

use serde::{Deserialize, Serialize};

use super::{Activity, Report};
use crate::machine::{Event, Note};
use crate::model::{TabId, Tokens};

/// One line. Secrets stand in it only as handles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// Milliseconds since the run began.
    pub at: u64,
    #[serde(flatten)]
    pub record: Record,
}

/// What a line says. Replay needs only the events; the rest explains them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Record {
    /// A process takes the run up: at its start, and at each `resume` or `undo`.
    Began {
        run: String,
        workflow: String,
    },
    /// The path and the text of each workflow file, the main file first. With it a journal stands alone.
    Source {
        files: Vec<(String, String)>,
    },
    /// What the machine was told.
    Event {
        event: Event,
    },
    /// What the machine made of it. `state` is a path, after its file's name and `:` if a `Run` led there.
    State {
        state: String,
        note: Note,
    },
    /// An action is started.
    Acting {
        ticket: u64,
        state: String,
        place: String,
        action: String,
    },
    /// An action has ended. Its result is in the `finished` event that follows.
    Acted {
        ticket: u64,
        /// Its arguments, with the templates filled in.
        #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
        parameters: serde_json::Value,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        read_back: Option<String>,
        ms: f64,
        /// A file in the run's folder.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        screenshot: Option<String>,
    },
    /// A call to the planner has ended. What was made of it is in the `finished` event that follows.
    Model {
        ticket: u64,
        state: String,
        /// The prompt's two parts.
        instructions: String,
        question: String,
        /// Files in the run's folder.
        screenshots: Vec<String>,
        /// As the model wrote it.
        answer: Option<String>,
        /// Why there is no answer.
        error: Option<String>,
        tokens: Tokens,
        ms: f64,
    },
    /// A write that followed a plan's step was kept from leaving.
    Blocked {
        tab: TabId,
        method: String,
        url: String,
    },
    /// The numbers that readings go by, and the signals that they stand for.
    Watching {
        tab: TabId,
        watches: Vec<(u64, String)>,
    },
    /// The ledger was written to: the intent of an irreversible action, or with `happened` its outcome.
    Ledger {
        state: String,
        happened: Option<bool>,
    },
    Activity {
        activity: Activity,
    },
    Dialog {
        tab: TabId,
        dialog: String,
        message: String,
        refused: bool,
    },
    /// A page changes faster than it can be followed, so its changes are looked at in batches.
    Storm {
        tab: TabId,
    },
    Warning {
        text: String,
    },
    /// What was kept of a failure.
    Evidence {
        url: String,
        screenshot: Option<String>,
        responses: Vec<String>,
        /// The page as a planner would read it.
        outline: Option<String>,
    },
    Ended {
        report: Report,
    },
}
