//! The tabs of a context: those that a run opens, and the windows that pages open by themselves.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use chromiumoxide::cdp::js_protocol::runtime::RunIfWaitingForDebuggerParams;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use super::screen::Screen;
use super::state::{Download, Fate, Navigation, Stage, State};
use super::{Core, Tab};
use crate::browser::network::{Network, Source, Traffic};
use crate::browser::routes::Attached;
use crate::browser::session::{Event, Session};
use crate::browser::{Context, Notice};
use crate::model::{Hitch, Probe, TabId};

const OPENING_TIME: Duration = Duration::from_secs(30);
/// The most windows that pages may have open, beside those that the run has taken over.
const MAX_POPUPS: usize = 50;

#[derive(Default)]
pub(in crate::browser) struct Tabs {
    listening: OnceLock<()>,
    by_target: Mutex<HashMap<String, Arc<Core>>>,
    /// The tab that was last used. Service workers act for it.
    active: Mutex<Weak<Core>>,
    pub secrets: Mutex<Vec<String>>,
    /// Where downloads go is a setting of the whole context, so they take turns.
    pub downloading: tokio::sync::Mutex<()>,
    /// Those that have begun and not ended.
    pub downloads: Mutex<HashSet<String>>,
}

/// What a new tab needs of its context. The context itself would keep its own listener alive.
struct Surroundings {
    traffic: Arc<Traffic>,
    notices: mpsc::UnboundedSender<Notice>,
    unattended: bool,
    viewport: (u32, u32),
}

impl Context {
    /// Opens a blank tab.
    pub async fn open(&self, id: TabId) -> Result<Tab, Hitch> {
        self.tabs().listening.get_or_init(|| {
            let tabs = self.tabs().clone();
            let surroundings = Surroundings {
                traffic: self.traffic().clone(),
                notices: self.notices().clone(),
                unattended: !self.options().headed && self.options().attach.is_none(),
                viewport: self.options().viewport,
            };
            self.listen(move |event| tabs.take(event, &surroundings));
            self.refuse_downloads();
        });
        let target = self.create_target().await?;
        let core = self.tabs().by_target.lock().get(&target).cloned();
        let core = core.ok_or_else(|| Hitch::Failed("the browser did not attach to the new tab".into()))?;
        // A navigation could otherwise overtake the commands that set the tab up, and commit unreported.
        core.session.call::<IgnoredAny>("Page.getFrameTree", serde_json::json!({})).await?;
        self.take_over(core, id, OPENING_TIME).await
    }

    /// Takes over the window that a tab last opened, waiting for one if need be.
    pub async fn adopt(&self, id: TabId, opener: TabId, timeout: Duration) -> Result<Tab, Hitch> {
        let is_opener = |core: &Arc<Core>| {
            let state = core.state();
            state.adopted && state.id == opener
        };
        let opener = self.tabs().all().into_iter().find(is_opener);
        let opener =
            opener.ok_or_else(|| Hitch::Failed("the tab that was to open a window is closed".into()))?;
        let popup = opener.until(timeout, |state| state.popup.take()).await?;
        let popup = popup.ok_or_else(|| Hitch::TimedOut(opener.with_address("the page opened no window")))?;
        self.take_over(popup, id, timeout).await
    }

    pub(in crate::browser) fn open_tabs(&self) -> Vec<Tab> {
        self.tabs().all().into_iter().map(|core| Tab { context: self.clone(), core }).collect()
    }

    /// Has `Gesture::Screenshot` blank whatever shows one of these, and keeps a field that is given one from telling it.
    pub fn conceal(&self, secrets: Vec<String>) {
        *self.tabs().secrets.lock() = secrets;
    }

    async fn take_over(&self, core: Arc<Core>, id: TabId, timeout: Duration) -> Result<Tab, Hitch> {
        core.network.adopt(id);
        {
            let mut state = core.state();
            (state.id, state.adopted) = (id, true);
            if !matches!(state.url.as_str(), "" | "about:blank") {
                let url = state.url.clone();
                core.notify(Notice::Navigated { tab: id, url, new_document: true, by_post: false });
            }
        }
        self.tabs().activate(&core);
        // A window that has already done its work and closed is still the one meant. One that is slow to load
        // is waited for again by its first gesture.
        core.until(timeout, |state| {
            (state.fate == Fate::Closed || state.has_arrived(&core.top)).then_some(())
        })
        .await?;
        Ok(Tab { context: self.clone(), core })
    }
}

impl Tabs {
    pub fn activate(&self, core: &Arc<Core>) {
        *self.active.lock() = Arc::downgrade(core);
    }

    fn all(&self) -> Vec<Arc<Core>> {
        self.by_target.lock().values().cloned().collect()
    }

    fn take(self: &Arc<Self>, event: &Event, surroundings: &Surroundings) {
        match event.method {
            "Target.attachedToTarget" => {
                let Some(attached) = event.decode::<Attached>() else { return };
                let session = event.session.sibling(attached.session_id);
                match attached.target_info.kind {
                    "page" => self.add_tab(session, &attached, surroundings),
                    _ => self.add_worker(&session, attached.target_info.target_id, surroundings),
                }
            }
            "Browser.downloadWillBegin" => event.decode().into_iter().for_each(|it| self.download_began(it)),
            "Browser.downloadProgress" => {
                event.decode().into_iter().for_each(|it| self.download_went_on(&it))
            }
            _ => {}
        }
    }

    fn add_tab(self: &Arc<Self>, session: Session, attached: &Attached, surroundings: &Surroundings) {
        let top = attached.target_info.target_id;
        let opener = attached.target_info.opener_id.and_then(|id| self.by_target.lock().get(id).cloned());
        let mut state = State::default();
        state.frame(top);
        let network = match &opener {
            Some(opener) => {
                (state.id, state.opener) = (opener.state().id, Arc::downgrade(opener));
                state.witness = opener.state().witness.clone();
                // Its first document is an empty one, which is normally about to be replaced.
                let stage = Stage::Requested(Instant::now());
                state.frame(top).navigation =
                    Some(Navigation { url: "the new window's address".into(), stage });
                opener.network.for_popup(top)
            }
            None => Network::new(&surroundings.traffic, TabId::default(), top),
        };
        let core = Arc::new(Core {
            session: session.clone(),
            top: top.into(),
            network,
            screen: Screen::new(&session, surroundings.viewport, surroundings.unattended),
            notices: surroundings.notices.clone(),
            unattended: surroundings.unattended,
            state: Mutex::new(state),
            changed: Notify::new(),
        });
        self.by_target.lock().insert(top.into(), core.clone());
        let (tabs, listener) = (Arc::downgrade(self), core.clone());
        session.listen(move |event| {
            if listener.take(event) == Fate::Closed {
                tabs.upgrade().inspect(|tabs| drop(tabs.by_target.lock().remove(&listener.top)));
            }
        });
        core.set_up(&session, Source::Tab);
        if let Some(opener) = opener {
            let strays = self.all().iter().filter(|core| !core.state().adopted).count();
            let mut state = opener.state();
            if strays > MAX_POPUPS {
                let why = format!("the page has opened more than {MAX_POPUPS} windows, which is the limit");
                opener.notify(Notice::Excess { tab: state.id, why });
            }
            state.popup = Some(core);
            opener.report(state.watches.happened(|probe, _| *probe == Probe::Popup));
            opener.changed.notify_waiters();
        }
    }

    fn add_worker(&self, session: &Session, target: &str, surroundings: &Surroundings) {
        let active = self.active.lock().upgrade();
        let network = match active {
            Some(core) => core.network.clone(),
            None => Network::new(&surroundings.traffic, TabId::default(), target),
        };
        network.enable(session, Source::Worker);
        session.listen(move |event| drop(network.handle(event)));
        session.post(RunIfWaitingForDebuggerParams {});
    }

    fn download_began(&self, began: DownloadBegan) {
        let Some(mut core) = self.all().into_iter().find(|core| core.state().has_frame(&began.frame_id))
        else {
            return;
        };
        self.downloads.lock().insert(began.guid.clone());
        // A link that opens a new window for its file was still clicked in the old one.
        let opener =
            Some(core.state()).filter(|state| !state.adopted).and_then(|state| state.opener.upgrade());
        core = opener.unwrap_or(core);
        let download = Download {
            guid: began.guid,
            suggested_name: began.suggested_filename,
            received: 0,
            announced: 0,
            complete: None,
        };
        core.state().effects.download.get_or_insert(download);
        core.changed.notify_waiters();
    }

    fn download_went_on(&self, progress: &DownloadProgress) {
        if progress.state != "inProgress" {
            self.downloads.lock().remove(&progress.guid);
        }
        for core in self.all() {
            if let Some(download) =
                core.state().effects.download.as_mut().filter(|it| it.guid == progress.guid)
            {
                download.received = progress.received_bytes as u64;
                download.announced = progress.total_bytes as u64;
                download.complete = (progress.state != "inProgress").then(|| progress.state == "completed");
                core.changed.notify_waiters();
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DownloadBegan {
    frame_id: String,
    guid: String,
    suggested_filename: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DownloadProgress {
    guid: String,
    received_bytes: f64,
    total_bytes: f64,
    state: String,
}
