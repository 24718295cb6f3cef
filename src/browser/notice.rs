//! What the browser tells a run, in the order in which it happened.

use tokio::sync::oneshot;

use crate::model::{Aim, Answer, Overlay, Request, TabId, WatchId};

/// Something that happened in a [`Context`](super::Context).
#[derive(Debug)]
pub enum Notice {
    /// A top-level navigation (each hop of it), a write or a caused fetch, held until the verdict comes. Dropping
    /// the sender blocks it. For a pop-up that has not been adopted, `tab` is its opener.
    Request { tab: TabId, request: Request, verdict: oneshot::Sender<Verdict> },
    /// A write that was let out has ended, and so have its redirects.
    Answered { tab: TabId, answer: Answer },
    /// A document or a fetch got a 429, or a 503 or 413 with Retry-After. It follows the write's `Answered`,
    /// and precedes that document's readings. It is `awaited` unless it is a fetch that no gesture caused.
    Limited { tab: TabId, url: String, retry_after: Option<String>, date: Option<String>, awaited: bool },
    /// A document or a fetch got no answer, though nobody aborted or blocked it.
    Unreachable { tab: TabId, url: String, error: String, awaited: bool },
    /// A document or a fetch got some other status of 400 or more.
    Erred { tab: TabId, url: String, status: u16 },
    /// A gesture's target is ready, and nothing is sent until it is permitted.
    Ready { ticket: u64, aim: Aim, permit: oneshot::Sender<bool> },
    /// What the page saw in one look.
    Readings(Vec<(WatchId, bool)>),
    /// The watch would hold, but an open modal dialog hides its target.
    Masked { watch: WatchId, overlay: Overlay },
    /// The top frame moved. It precedes that document's readings.
    Navigated { tab: TabId, url: String, new_document: bool, by_post: bool },
    /// A native dialog was answered.
    Dialog { tab: TabId, kind: String, message: String, refused: bool },
    /// The document changes faster than it can be followed. At most once for each document.
    Storm { tab: TabId },
    /// The page has gone past a limit, and the run is not to go on with it.
    Excess { tab: TabId, why: String },
    /// A tab died, or with `None` the whole browser.
    Crashed { tab: Option<TabId> },
}

/// What becomes of a held request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// Let it out, and make sure that Chromium cannot send it again by itself.
    Once,
    /// Like `Once`, as far as that costs the page none of its other requests, and needs no stand-in.
    Guarded,
    Block,
}
