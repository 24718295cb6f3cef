//! Follows a person in a tab, and in the windows that its pages open.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use chromiumoxide::cdp::browser_protocol::page::AddScriptToEvaluateOnNewDocumentParams;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::pinpoint::inside;
use super::scripts::WORLD;
use super::state::{Stage, State};
use super::{Core, Document, Tab};
use crate::browser::session::{Event, Session};
use crate::model::{Doing, Locator, Sight, View};

/// Where a tab that is recorded sends what it sees.
pub(super) type Witness = mpsc::UnboundedSender<Seen>;

pub(super) struct Seen {
    at: Instant,
    core: Arc<Core>,
    document: Option<Document>,
    sight: Sight,
}

/// What a person does, in order.
pub struct Recording {
    sights: mpsc::UnboundedReceiver<Seen>,
    /// The frames around each document, for when a click in it has already taken the page away.
    frames: HashMap<Arc<str>, Vec<Locator>>,
}

/// What `record.js` says.
#[derive(Deserialize)]
pub(super) struct Testimony {
    view: Option<View>,
    step: Option<Doing>,
}

/// The fields that are of use here, of the events that tell of a person.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct About {
    frame_id: String,
    session_id: String,
    url: String,
    navigation_type: String,
    #[serde(rename = "type")]
    kind: String,
    result: bool,
    user_input: String,
    suggested_filename: String,
}

impl Tab {
    /// Follows the documents that are loaded from now on. Their confirms and prompts are left to the person.
    pub fn record(&self) -> Recording {
        let (witness, sights) = mpsc::unbounded_channel();
        self.core.state().witness = Some(witness);
        self.core.start_recording(&self.core.session);
        Recording { sights, frames: HashMap::new() }
    }
}

impl Recording {
    /// When and in which window something was seen. Locators are as that window's top document has to put them.
    /// Once `stop` has come, only what has been seen by then is given.
    pub async fn next(&mut self, stop: &CancellationToken) -> Option<(Instant, String, Sight)> {
        if stop.is_cancelled() {
            self.sights.close();
        }
        let Seen { at, core, document, mut sight } = tokio::select! {
            biased;
            seen = self.sights.recv() => seen?,
            () = stop.cancelled() => return None,
        };
        if let Some(document) = document {
            let is_due = matches!(sight, Sight::Did(_)) || !self.frames.contains_key(&document.id);
            if is_due && let Some(frames) = core.frames_around(&document).await {
                self.frames.insert(document.id.clone(), frames);
            }
            match (&mut sight, self.frames.get(&document.id)) {
                (Sight::Did(step), Some(frames)) => {
                    step.locator = step.locator.take().map(|it| inside(frames, it))
                }
                (Sight::Did(step), None) => step.proven = false,
                // No target reaches into a hidden frame.
                (Sight::Showed(view), None) => *view = View { frame: view.frame.clone(), ..View::default() },
                _ => {}
            }
        }
        Some((at, core.top.clone(), sight))
    }
}

impl Core {
    pub(super) fn start_recording(&self, session: &Session) {
        if self.state().witness.is_some() {
            let mut script = AddScriptToEvaluateOnNewDocumentParams::new("rutter('record')");
            (script.world_name, script.run_immediately) = (Some(WORLD.into()), Some(true));
            session.post(script);
        }
    }

    pub(super) fn take_testimony(
        self: &Arc<Self>,
        state: &State,
        from: Document,
        said: Testimony,
    ) -> Option<()> {
        let (document, frame) = (from.id.to_string(), from.frame.to_string());
        let sight = match said.step {
            Some(step) => Sight::Did(Doing { document, ..step }),
            None => Sight::Showed(View { document, frame, ..said.view? }),
        };
        self.testify(state, Some(from), sight)
    }

    fn testify(self: &Arc<Self>, state: &State, document: Option<Document>, sight: Sight) -> Option<()> {
        state.witness.as_ref()?.send(Seen { at: Instant::now(), core: self.clone(), document, sight }).ok()
    }

    /// Notes what a person does outside the page. Gives whether the event is theirs alone to answer.
    pub(super) fn witness(self: &Arc<Self>, state: &State, event: &Event) -> bool {
        if state.witness.is_none() {
            return false;
        }
        let about = || event.decode::<About>().unwrap_or_default();
        let sight = match event.method {
            "Page.javascriptDialogOpening" => {
                let asks = matches!(about().kind.as_str(), "confirm" | "prompt");
                asks.then(|| self.testify(state, None, Sight::Asked));
                return asks;
            }
            "Page.javascriptDialogClosed" => {
                let About { result, user_input, .. } = about();
                Sight::Replied(result.then_some(user_input))
            }
            "Page.downloadWillBegin" => Sight::Downloaded(about().suggested_filename),
            "Page.frameStartedNavigating" => {
                let About { frame_id, url, navigation_type, .. } = about();
                let asked = state.frames.get(frame_id.as_str()).and_then(|frame| frame.navigation.as_ref());
                let is_the_pages = asked.is_some_and(|it| matches!(it.stage, Stage::Requested(_)));
                if frame_id != self.top || is_the_pages || navigation_type == "sameDocument" {
                    return false;
                }
                Sight::Jumped(url)
            }
            "Target.detachedFromTarget" if about().session_id == self.session.id() => Sight::Closed,
            _ => return false,
        };
        self.testify(state, None, sight);
        false
    }
}
