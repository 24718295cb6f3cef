//! Follows the protocol's events for one tab: its frames, their navigations, its dialogs and its end.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide::cdp::browser_protocol::page::{
    self, AddScriptToEvaluateOnNewDocumentParams, HandleJavaScriptDialogParams,
};
use chromiumoxide::cdp::js_protocol::runtime::{self, AddBindingParams, RunIfWaitingForDebuggerParams};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Core;
use super::document::World;
use super::scripts::{self, BINDING, WORLD};
use super::state::{Fate, Navigation, Stage, State};
use crate::browser::Notice;
use crate::browser::network::{News, Source};
use crate::browser::routes::Attached;
use crate::browser::session::{Event, Session};
use crate::model::{DialogReply, Probe};

/// The fields that are of use here, of all the events that are about a frame.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct About {
    frame_id: String,
    parent_frame_id: Option<String>,
    session_id: String,
    loader_id: String,
    request_id: String,
    url: String,
    reason: String,
    disposition: String,
    navigation_type: String,
    canceled: bool,
    backend_node_id: Option<i64>,
    execution_context_unique_id: String,
}

#[derive(Deserialize)]
struct Committed {
    frame: CommittedFrame,
    #[serde(rename = "type", default)]
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommittedFrame {
    id: String,
    loader_id: String,
    url: String,
    url_fragment: Option<String>,
    unreachable_url: Option<String>,
}

#[derive(Deserialize)]
struct DialogOpening {
    #[serde(rename = "type")]
    kind: String,
    message: String,
    #[serde(rename = "defaultPrompt")]
    default_prompt: Option<String>,
}

impl Core {
    /// Prepares a new session, which waits for this, and lets it run.
    pub(super) fn set_up(&self, session: &Session, source: Source) {
        if source != Source::Worker {
            self.state().sessions.push(session.clone());
            session.post(page::EnableParams::default());
            session.post(runtime::EnableParams {});
            // Nothing here reads a stack, and the page would pay for one at each error and each line that it logs.
            session.post(runtime::SetMaxCallStackSizeToCaptureParams::new(0));
            session
                .post(AddBindingParams { name: BINDING.into(), execution_context_name: Some(WORLD.into()) });
            for (source, world) in
                [(scripts::agent(self.unattended), Some(WORLD)), (scripts::main_world(), None)]
            {
                let mut script = AddScriptToEvaluateOnNewDocumentParams::new(source);
                (script.world_name, script.run_immediately) = (world.map(Into::into), Some(true));
                session.post(script);
            }
            self.start_recording(session);
            // A tab in the background would otherwise see no focus events, and draw no frames.
            session.post(SetFocusEmulationEnabledParams::new(true));
        }
        if source == Source::Frame {
            self.screen.draw_whole();
        }
        self.network.enable(session, source);
        let filter = [json!({ "type": "iframe" }), json!({ "type": "worker" })];
        let attach =
            json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter });
        session.tell("Target.setAutoAttach", attach);
        session.post(RunIfWaitingForDebuggerParams {});
    }

    /// Takes an event of one of the tab's sessions, and says how the tab fares.
    pub(super) fn take(self: &Arc<Self>, event: &Event) -> Fate {
        let news = self.network.handle(event);
        if event.method == "Target.attachedToTarget"
            && let Some(Attached { session_id, target_info }) = event.decode()
        {
            let source = if target_info.kind == "iframe" { Source::Frame } else { Source::Worker };
            self.set_up(&event.session.sibling(session_id), source);
        }
        let state = &mut *self.state();
        let matters = self.follow(state, event).is_some() || !news.is_empty();
        for news in news {
            self.hear(state, news);
        }
        if matters {
            self.changed.notify_waiters();
        }
        state.fate
    }

    /// `None` if the event changes nothing here.
    fn follow(self: &Arc<Self>, state: &mut State, event: &Event) -> Option<()> {
        let session = &event.session;
        match event.method {
            _ if self.witness(state, event) => {}
            "Runtime.bindingCalled" => self.take_message(state, session, event.decode()?)?,
            "Runtime.executionContextCreated" => note_world(state, session, &event.decode()?)?,
            "Runtime.executionContextDestroyed" => {
                let unique = event.decode::<About>()?.execution_context_unique_id;
                self.lose_worlds(state, |_, world| *world.unique == unique);
            }
            "Runtime.executionContextsCleared" => self.lose_worlds(state, |owner, _| owner == session.id()),
            "Runtime.exceptionThrown" => {
                self.report(state.watches.happened(|probe, _| *probe == Probe::PageError))
            }
            "Page.frameAttached" => {
                let About { frame_id, parent_frame_id, .. } = event.decode()?;
                state.frame(&frame_id).parent = parent_frame_id.map(Into::into);
            }
            "Page.frameDetached" => self.detach_frame(state, &event.decode()?),
            "Page.frameRequestedNavigation" => {
                let About { frame_id, url, reason, disposition, .. } = event.decode()?;
                let stage = (disposition == "currentTab").then(|| Stage::Requested(Instant::now()))?;
                state.frame(&frame_id).navigation = Some(Navigation { url, stage });
                let by_element = reason == "anchorClick" || reason.starts_with("formSubmission");
                state.effects.navigated.insert(frame_id.into(), by_element);
            }
            "Page.frameStartedNavigating" => {
                let About { frame_id, url, loader_id: loader, navigation_type, .. } = event.decode()?;
                let stays = navigation_type.to_lowercase().contains("samedocument");
                let stage = if stays { Stage::Requested(Instant::now()) } else { Stage::Started { loader } };
                state.frame(&frame_id).navigation = Some(Navigation { url, stage });
                state.effects.navigated.entry(frame_id.into()).or_default();
            }
            "Page.frameNavigated" => self.commit(state, session, event.decode()?),
            "Page.navigatedWithinDocument" => {
                let About { frame_id, url, .. } = event.decode()?;
                state
                    .frame(&frame_id)
                    .navigation
                    .take_if(|it| matches!(it.stage, Stage::Requested(_)) && it.url == url);
                if frame_id == self.top {
                    self.moved(state, url, None);
                }
            }
            "Page.frameStoppedLoading" => {
                let frame = state.frames.get_mut(&*event.decode::<About>()?.frame_id)?;
                frame.navigation.take_if(|it| matches!(it.stage, Stage::Started { .. }));
                frame.ready |= frame.document.is_none();
            }
            // A navigation's request has its loader's id. It ends so when it turns out to be a download or a 204.
            "Network.loadingFailed" => {
                let about = event.decode::<About>().filter(|about| about.canceled)?;
                let is_it = |it: &mut Navigation| matches!(&it.stage, Stage::Started { loader } if *loader == about.request_id);
                state.frames.values_mut().find_map(|frame| frame.navigation.take_if(is_it))?;
            }
            "Page.javascriptDialogOpening" => self.answer_dialog(state, session, event.decode()?),
            "Page.fileChooserOpened" => {
                state.effects.chooser = Some((session.clone(), event.decode::<About>()?.backend_node_id?));
            }
            "Input.dragIntercepted" => state.effects.dragged = Some(event.decode::<Value>()?["data"].take()),
            "Inspector.targetCrashed" if session.id() == self.session.id() => {
                self.end(state, Fate::Crashed, &Probe::Crashed);
                if state.adopted {
                    self.notify(Notice::Crashed { tab: Some(state.id) });
                }
            }
            "Inspector.targetCrashed" => self.lose_worlds(state, |owner, _| owner == session.id()),
            "Target.detachedFromTarget" => {
                let gone = event.decode::<About>()?.session_id;
                state.sessions.retain(|session| session.id() != gone);
                self.lose_worlds(state, |owner, _| owner == gone);
                if gone == self.session.id() {
                    self.end(state, Fate::Closed, &Probe::Closed);
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn hear(&self, state: &mut State, news: News) {
        match news {
            News::Response { url, status, serial } => {
                self.report(state.watches.responded(url, status, serial))
            }
            News::Load => self.push_traffic(state),
            News::DocumentFailed { url, failure } => state.effects.failed_document = Some((url, failure)),
            News::Offline => self.report(state.watches.happened(|probe, _| *probe == Probe::Offline)),
            News::Online => self.report(state.watches.happened(|probe, _| *probe == Probe::Online)),
        }
    }

    fn commit(&self, state: &mut State, session: &Session, Committed { frame, kind }: Committed) {
        state.remove_children(&frame.id);
        self.lose_document(state, &frame.id);
        state.frame(&frame.id).navigation = None;
        if frame.id == self.top {
            state.retired = None;
            state.on_error_page = frame.unreachable_url.is_some();
            let url = frame.unreachable_url.unwrap_or(frame.url + &frame.url_fragment.unwrap_or_default());
            self.moved(state, url, Some(&frame.loader_id));
        }
        let restored = kind == "BackForwardCacheRestore";
        self.wake(state, |owner, of| restored || (owner == session.id() && of == frame.id));
    }

    /// `loader` is that of the new document, if there is one.
    fn moved(&self, state: &mut State, url: String, loader: Option<&str>) {
        state.moves += 1;
        state.url.clone_from(&url);
        state.by_post = loader.map_or(state.by_post, |loader| self.network.by_post(loader));
        if state.adopted {
            let by_post = state.by_post;
            self.notify(Notice::Navigated { tab: state.id, url, new_document: loader.is_some(), by_post });
        }
    }

    fn detach_frame(&self, state: &mut State, About { frame_id, reason, .. }: &About) {
        // A frame that moves to another process is detached from the old one, and lives on.
        if reason != "swap" {
            if let Some(parent) = state.parent_document(frame_id) {
                parent.post("heard", json!({ "frame": frame_id, "gone": true }));
            }
            state.remove_children(frame_id);
            state.frames.remove(frame_id.as_str());
        }
    }

    fn lose_worlds(&self, state: &mut State, is_lost: impl Fn(&str, &World) -> bool) {
        let lost: Vec<_> =
            state.worlds.extract_if(|(session, _), (_, world)| is_lost(session, world)).collect();
        for (_, (frame, world)) in lost {
            if state.document(&frame).is_some_and(|document| document.world.unique == world.unique) {
                self.lose_document(state, &frame);
            }
        }
    }

    fn lose_document(&self, state: &mut State, id: &str) {
        let frame = state.frame(id);
        (frame.document, frame.ready, frame.has_hung_script) = (None, false, false);
        frame.stores.clear();
        if frame.questions.is_some()
            && let Some(parent) = state.parent_document(id)
        {
            parent.post("heard", json!({ "frame": id }));
        }
    }

    fn end(&self, state: &mut State, fate: Fate, signal: &Probe) {
        state.fate = fate;
        state.popup = None;
        self.report(state.watches.happened(|probe, _| probe == signal));
    }

    /// A dialog stops its page until it is answered, so that is done here and now.
    fn answer_dialog(&self, state: &mut State, session: &Session, dialog: DialogOpening) {
        let DialogOpening { kind, message, default_prompt } = dialog;
        let asks = kind == "confirm" || kind == "prompt";
        let reply = if asks { std::mem::take(&mut state.dialog_reply) } else { DialogReply::Accept };
        let refused = reply == DialogReply::Refuse;
        let prompt_text = if let DialogReply::Answer(text) = reply { Some(text) } else { default_prompt };
        session.post(HandleJavaScriptDialogParams { accept: !refused, prompt_text });
        if refused {
            state.effects.refused_dialog = Some(message.clone());
        }
        self.notify(Notice::Dialog { tab: state.id, kind, message, refused });
    }
}

fn note_world(state: &mut State, session: &Session, created: &Value) -> Option<()> {
    let context = Some(&created["context"]).filter(|context| context["name"] == WORLD)?;
    let world = World { number: context["id"].as_i64()?, unique: context["uniqueId"].as_str()?.into() };
    let frame = context["auxData"]["frameId"].as_str()?.into();
    state.worlds.insert((session.id.clone(), world.number), (frame, world));
    Some(())
}
