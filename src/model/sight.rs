//! What is seen of a person who uses a window. A recorded workflow is written from it.

use serde::Deserialize;

use super::Locator;

/// One thing that happened in a window.
#[derive(Clone, Debug)]
pub enum Sight {
    Did(Doing),
    Showed(View),
    /// The window went to this address, and no page had asked for it: the address bar, back or reload.
    Jumped(String),
    /// A native confirm or prompt opened.
    Asked,
    /// A native dialog was accepted with this text, or refused.
    Replied(Option<String>),
    /// A download with this file name began.
    Downloaded(String),
    Closed,
}

/// Something that a person did to an element. It replaces an earlier one with the same document and serial.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Doing {
    pub document: String,
    pub serial: u64,
    pub origin: String,
    pub does: Verb,
    /// What the element is called.
    pub name: String,
    /// `None` if no target reaches it.
    pub locator: Option<Locator>,
    /// Whether the locator is known to match nothing else, in any frame.
    pub proven: bool,
    /// What was typed, chosen or pressed.
    pub text: String,
    pub secrecy: Option<Secrecy>,
    /// Whether the element does not look made for clicking.
    pub inert: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    #[default]
    Click,
    DoubleClick,
    RightClick,
    Drag,
    Press,
    Fill,
    Select,
    Check,
    Uncheck,
    Upload,
}

/// Why a typed text may not be written down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Secrecy {
    /// A password or a one-time code.
    Login,
    Other,
}

/// The words that one document shows.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct View {
    pub document: String,
    pub frame: String,
    pub top: bool,
    pub url: String,
    pub headings: Vec<String>,
    /// The lines of its status messages and alerts.
    pub notices: Vec<String>,
    pub lines: Vec<String>,
}
