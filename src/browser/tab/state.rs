//! What is known of a tab at this moment. Events change it, and gestures wait on it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::Core;
use super::document::{Document, World};
use super::recording::Witness;
use super::watches::Watches;
use crate::browser::network::Failure;
use crate::browser::session::Session;
use crate::model::{DialogReply, Gesture, TabId};

/// A navigation that a page has asked for, and that the browser has not begun by then, was called off.
const START_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(in crate::browser) struct State {
    /// What notices call it. A pop-up goes by its opener's until it is adopted.
    pub id: TabId,
    pub adopted: bool,
    pub fate: Fate,
    pub url: String,
    /// Whether the top frame shows the browser's own page for a failed navigation.
    pub on_error_page: bool,
    /// Whether the top document is the answer to a write.
    pub by_post: bool,
    /// The address of the top document, if that has been [retired](super::blank).
    pub(super) retired: Option<url::Url>,
    /// The newest entry that an earlier run has left in the history, until those are removed.
    pub(super) old_entry: Option<i64>,
    /// How often the top frame has moved, within its document or to another.
    pub moves: u64,
    pub(super) frames: HashMap<Arc<str>, Frame>,
    /// The sessions of the tab and of its frames in other processes.
    pub sessions: Vec<Session>,
    /// The frame of each isolated world, by its session and number.
    pub(super) worlds: HashMap<(Arc<str>, i64), (Arc<str>, World)>,
    pub watches: Watches,
    pub popup: Option<Arc<Core>>,
    pub opener: std::sync::Weak<Core>,
    pub filled: Vec<Filled>,
    /// The answer for the next confirm or prompt.
    pub dialog_reply: DialogReply,
    pub effects: Effects,
    /// Set if a person is being recorded here.
    pub(super) witness: Option<Witness>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::browser) enum Fate {
    #[default]
    Open,
    Closed,
    Crashed,
}

/// What has happened since input was last sent.
#[derive(Default)]
pub(in crate::browser) struct Effects {
    /// The page's word on whether the input went to the element meant.
    pub landed: Option<bool>,
    /// The frames that began to navigate, and whether a link or a form made them.
    pub navigated: HashMap<Arc<str>, bool>,
    pub failed_document: Option<(String, Failure)>,
    pub refused_dialog: Option<String>,
    /// The file input whose chooser opened.
    pub chooser: Option<(Session, i64)>,
    /// What a drag carries, if the page uses HTML drag and drop.
    pub dragged: Option<Value>,
    pub download: Option<Download>,
}

#[derive(Clone)]
pub(in crate::browser) struct Download {
    pub guid: String,
    pub suggested_name: String,
    pub received: u64,
    /// What the site says it will send, or zero.
    pub announced: u64,
    /// Whether it came whole, once it has ended.
    pub complete: Option<bool>,
}

/// A gesture that filled a field, kept in case the page wipes that before the next click.
#[derive(Clone)]
pub(in crate::browser) struct Filled {
    pub ticket: u64,
    pub gesture: Gesture,
    pub document: Document,
    pub origin: String,
    /// The tab's address, unless the gesture itself sent the page on.
    pub url: Option<String>,
    /// What a later document needs to tell whether it has kept the value.
    pub record: Value,
}

#[derive(Default)]
pub(super) struct Frame {
    pub parent: Option<Arc<str>>,
    pub document: Option<Document>,
    /// Whether the document is parsed. A frame that shows something without scripts has only this.
    pub ready: bool,
    pub has_hung_script: bool,
    pub navigation: Option<Navigation>,
    /// What the parent's document wants to know of this frame.
    pub questions: Option<Value>,
    /// The expressions that the document has listeners for.
    pub stores: HashSet<String>,
}

pub(super) struct Navigation {
    pub url: String,
    pub stage: Stage,
}

pub(super) enum Stage {
    Requested(Instant),
    Started { loader: String },
}

impl State {
    pub(super) fn frame(&mut self, id: &str) -> &mut Frame {
        self.frames.entry(id.into()).or_default()
    }

    pub fn document(&self, frame: &str) -> Option<&Document> {
        self.frames.get(frame)?.document.as_ref()
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.frames.values().filter_map(|frame| frame.document.as_ref())
    }

    /// The document that an element's id names.
    pub fn document_of(&self, element: &str) -> Option<Document> {
        self.documents().find(|document| element.split(':').next() == Some(&document.id)).cloned()
    }

    pub fn parent_document(&self, frame: &str) -> Option<&Document> {
        self.document(self.frames.get(frame)?.parent.as_ref()?)
    }

    pub fn has_frame(&self, frame: &str) -> bool {
        self.frames.contains_key(frame)
    }

    pub fn is_current(&self, document: &Document) -> bool {
        self.document(&document.frame).is_some_and(|current| Arc::ptr_eq(&current.id, &document.id))
    }

    /// Where the frame is going, if it is on its way.
    pub fn destination(&self, frame: &str) -> Option<&str> {
        let Navigation { url, stage } = self.frames.get(frame)?.navigation.as_ref()?;
        let lapsed = matches!(stage, Stage::Requested(at) if at.elapsed() > START_TIME);
        (!lapsed).then_some(url)
    }

    /// Whether the browser has begun to fetch another document for the frame.
    pub fn is_leaving(&self, frame: &str) -> bool {
        let navigation = self.frames.get(frame).and_then(|frame| frame.navigation.as_ref());
        navigation.is_some_and(|it| matches!(it.stage, Stage::Started { .. }))
    }

    /// Whether the frame has got to where it was going, or is gone.
    pub fn has_arrived(&self, frame: &str) -> bool {
        self.destination(frame).is_none() && self.frames.get(frame).is_none_or(|frame| frame.ready)
    }

    pub fn ready_document(&self, frame: &str) -> Option<Document> {
        self.document(frame).filter(|_| self.fate == Fate::Open && self.has_arrived(frame)).cloned()
    }

    /// Whether input is to wait for the frame's scripts. One that never comes is waited for only once.
    pub fn awaits_scripts(&self, frame: &str) -> bool {
        self.frames.get(frame).is_some_and(|frame| !frame.has_hung_script)
    }

    pub fn give_up_on_scripts(&mut self, frame: &str) {
        self.frame(frame).has_hung_script = true;
    }

    pub fn forget_filled(&mut self) {
        self.filled.dedup_by(|a, b| a.document.id == b.document.id);
        for filled in self.filled.drain(..) {
            filled.document.post("forgetFields", false);
        }
    }

    /// Forgets the frames inside a frame, at any depth.
    pub(super) fn remove_children(&mut self, parent: &str) {
        let children = self.frames.extract_if(|_, frame| frame.parent.as_deref() == Some(parent));
        for child in children.map(|(id, _)| id).collect::<Vec<_>>() {
            self.remove_children(&child);
        }
    }
}
