//! Requests and their answers, as far as a run has to know them.

use serde::{Deserialize, Serialize};

/// Names a request through all its redirects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RequestId(pub String);

/// A request that has not left yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub id: RequestId,
    pub method: String,
    pub url: String,
    /// The body as text, with a note in place of each file.
    pub body: String,
    /// Whether it loads a tab's top document: a navigation, one of its redirects, or a pop-up.
    pub top_level: bool,
    /// Whether a gesture caused it, as opposed to the page's own traffic (loading, beacons, a steady poll).
    pub caused: bool,
    /// Whether it is a beacon, a link's ping or a report, whose answer nobody waits for.
    pub beacon: bool,
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub id: RequestId,
    pub method: String,
    pub url: String,
    /// The status of the request itself, before any redirect. `None` if no answer came.
    pub status: Option<u16>,
    /// Where it was redirected to, in order.
    pub redirects: Vec<String>,
}

impl Request {
    /// Whether a request with this method is meant to change something.
    pub fn method_writes(method: &str) -> bool {
        !matches!(method, "GET" | "HEAD" | "OPTIONS")
    }

    pub fn is_write(&self) -> bool {
        Self::method_writes(&self.method)
    }
}
