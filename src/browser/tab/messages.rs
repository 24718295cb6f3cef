//! What the page scripts say by themselves, and the relay between a document and its frames.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Core;
use super::document::Document;
use super::recording::Testimony;
use super::scripts::BINDING;
use super::state::State;
use crate::browser::Notice;
use crate::browser::session::{Fault, Session};
use crate::model::{Overlay, WatchId};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BindingCall {
    name: String,
    payload: String,
    execution_context_id: i64,
}

#[derive(Deserialize)]
#[serde(tag = "says", rename_all = "camelCase")]
enum Message {
    Hello {
        document: String,
    },
    Ready,
    /// The conditions' values at the moment of the input.
    Before {
        readings: Vec<(WatchId, bool)>,
    },
    Readings {
        readings: Vec<(WatchId, bool)>,
    },
    Baseline {
        watch: WatchId,
        baseline: String,
    },
    Masked {
        watch: WatchId,
        overlay: Overlay,
    },
    Input {
        landed: bool,
    },
    Storm,
    Witness(Box<Testimony>),
    /// Are there closed shadow roots that no script attached?
    ClosedRoots,
    /// Which frame does this element hold?
    Link {
        element: String,
    },
    Ask {
        frame: String,
        questions: Value,
    },
    Answers {
        answers: Value,
        blank: bool,
    },
}

impl Core {
    pub(super) fn take_message(
        self: &Arc<Self>,
        state: &mut State,
        session: &Session,
        call: BindingCall,
    ) -> Option<()> {
        let key = (call.name == BINDING).then(|| (session.id.clone(), call.execution_context_id))?;
        let (frame, world) = state.worlds.get(&key)?.clone();
        let message = serde_json::from_str(&call.payload)
            .inspect_err(|error| tracing::debug!(%error, "skipped a message from the page"))
            .ok()?;
        if let Message::Hello { document } = message {
            self.greet(state, Document { id: document.into(), frame, session: session.clone(), world });
            return Some(());
        }
        let document = state.document(&frame).filter(|it| it.world.unique == world.unique)?.clone();
        match message {
            Message::Hello { .. } => {}
            Message::Ready => state.frame(&frame).ready = true,
            Message::Before { readings } => state.watches.held_before(&readings),
            Message::Readings { readings } => {
                // The browser's own error page is not the site's: nothing holds on it, not even `Hidden`.
                let trusted = !state.on_error_page;
                self.report(
                    state.watches.read(readings.into_iter().map(|(id, value)| (id, value && trusted))),
                );
            }
            Message::Baseline { watch, baseline } => state.watches.note_baseline(watch, baseline),
            Message::Masked { watch, overlay } => {
                state.watches.is_heard(watch).then(|| self.notify(Notice::Masked { watch, overlay }))?;
            }
            Message::Input { landed } => state.effects.landed = Some(landed),
            Message::Witness(said) => self.take_testimony(state, document, *said)?,
            Message::Storm => self.notify(Notice::Storm { tab: state.id }),
            Message::ClosedRoots => drop(tokio::spawn(async move { document.show_closed_roots().await })),
            Message::Link { element } => drop(tokio::spawn(self.clone().link(document, element))),
            Message::Ask { frame: child, questions } => {
                let child_frame = state.frames.get_mut(child.as_str())?;
                match &child_frame.document {
                    Some(asked) => asked.post("answerParent", &questions),
                    None => document.post("heard", json!({ "frame": child })),
                }
                child_frame.questions = Some(questions);
            }
            Message::Answers { answers, blank } => {
                let news = json!({ "frame": &*frame, "answers": answers, "blank": blank });
                state.parent_document(&frame)?.post("heard", news);
            }
        }
        Some(())
    }

    /// Gives a new document what its frame's last one had: the parent's questions, and the watches.
    fn greet(&self, state: &mut State, document: Document) {
        let frame = state.frame(&document.frame);
        if let Some(questions) = &frame.questions {
            document.post("answerParent", questions);
        }
        (frame.document, frame.ready) = (Some(document.clone()), false);
        self.hand_over_watches(state, &document);
        state.witness.iter().for_each(|_| document.post("record", ()));
    }

    /// Has the worlds that outlived a navigation announce their documents, which they do not do by themselves.
    /// `outlived` is given a world's session and frame.
    pub(super) fn wake(&self, state: &State, outlived: impl Fn(&str, &str) -> bool) {
        for ((session, _), (frame, world)) in state.worlds.iter().filter(|((a, _), (b, _))| outlived(a, b)) {
            let (frame, session) = (frame.clone(), self.session.sibling(session));
            Document { id: "".into(), frame, session, world: world.clone() }.post("announce", ());
        }
    }

    /// Tells a document which frame one of its elements holds.
    async fn link(self: Arc<Self>, parent: Document, element: String) {
        let frame = frame_in(&parent, &element).await.ok().flatten();
        if let Some(frame) = &frame {
            self.state().frame(frame).parent = Some(parent.frame.clone());
        }
        parent.post("linked", json!({ "element": element, "frame": frame }));
    }
}

pub(super) async fn frame_in(parent: &Document, element: &str) -> Result<Option<String>, Fault> {
    let Some(object) = parent.object(element).await? else { return Ok(None) };
    let object = json!({ "objectId": object });
    let described = parent.session.call::<Value>("DOM.describeNode", &object);
    parent.session.tell("Runtime.releaseObject", &object);
    Ok(described.await?["node"]["frameId"].as_str().map(Into::into))
}
