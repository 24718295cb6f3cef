//! What the browser is asked to do and to watch, and why it may not manage.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Locator, Overlay, Part, Pattern};

/// A rendered [`Action`](super::Action) on a tab.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Gesture {
    /// Sends nothing. It arms watches, and ends when each has had a first look.
    Look,
    Goto(String),
    Back,
    Reload,
    ScrollTo(Locator),
    Hover(Locator),
    Click(Locator),
    DoubleClick(Locator),
    RightClick(Locator),
    Fill(Locator, String),
    Type(Locator, String),
    Press(String),
    Select(Locator, Pattern),
    /// The flag is the state that the control must end in.
    Check(Locator, bool),
    Drag(Locator, Locator),
    Upload(Locator, PathBuf),
    Download(Locator, PathBuf),
    Read(Locator, Part),
    ReadAll(Locator, Vec<Column>),
    Screenshot(PathBuf),
    Js {
        source: String,
        #[serde(skip)]
        vars: serde_json::Value,
    },
}

/// One column of a `ReadAll`, found within each row.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Column {
    pub name: String,
    pub locator: Locator,
    pub part: Part,
}

/// What to say to a native confirm or prompt that a gesture opens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DialogReply {
    #[default]
    Refuse,
    Accept,
    Answer(String),
}

/// A rendered [`Sense`](super::Sense).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "of", rename_all = "camelCase")]
pub enum Probe {
    Visible(Locator),
    Hidden(Locator),
    Enabled(Locator),
    Focused(Locator),
    InView(Locator),
    Url(Pattern),
    Title(Pattern),
    Idle,
    Store(String),
    Appears(Locator),
    Changes(Locator),
    Resizes(Locator),
    Response(Pattern, Option<u16>),
    PageEvent(String),
    PageError,
    Popup,
    Closed,
    Offline,
    Online,
    Crashed,
}

/// Names one armed [`Probe`]. It is never used twice in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WatchId(pub u64);

/// Why an action did not finish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Hitch {
    /// It was called off, and nothing reached the page.
    #[error("it was called off")]
    Cancelled,
    /// A wait ran out. The text says what the page showed instead.
    #[error("{0}")]
    TimedOut(String),
    /// Something is in the way of the target, and nothing reached the page.
    #[error("its target is covered by {:?}", .0.text)]
    Covered(Overlay),
    /// The network is gone, or the site cannot be reached.
    #[error("{0}")]
    Unreachable(String),
    /// The tab or the whole browser died.
    #[error("the browser crashed")]
    Crashed,
    /// Waiting would not help.
    #[error("{0}")]
    Failed(String),
}
