//! A tab: its frames, their documents, and the watches that live in them.

mod blank;
mod document;
mod events;
mod messages;
mod pinpoint;
mod recording;
mod registry;
mod screen;
mod scripts;
mod state;
mod survey;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::target::CloseTargetParams;
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout};

pub(super) use self::document::{Document, Evaluated, Outcome, Point, new_ticket};
pub use self::recording::Recording;
pub(super) use self::registry::Tabs;
use self::screen::Screen;
pub(super) use self::scripts::listener_test;
pub(super) use self::state::{Download, Fate, Filled, State};
pub(super) use self::watches::Armed;
use super::network::Network;
use super::session::Session;
use super::{Context, Notice};
use crate::model::{Hitch, Probe, WatchId};

/// How long a question to the page may take when its asker names no limit.
const QUESTION_TIME: Duration = Duration::from_secs(3);
/// How often a wait checks whether its time has run out, when nothing wakes it.
const TICK: Duration = Duration::from_millis(100);

/// A tab of a [`Context`]. A cheap handle.
#[derive(Clone)]
pub struct Tab {
    pub(super) context: Context,
    pub(super) core: Arc<Core>,
}

/// What a tab's handles share with the listener that takes its events.
pub(super) struct Core {
    pub session: Session,
    /// The tab's target, which is also its top frame.
    pub top: String,
    pub network: Network,
    pub screen: Screen,
    notices: mpsc::UnboundedSender<Notice>,
    /// Whether no person can be using the browser.
    unattended: bool,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    pub current_index: usize,
    pub entries: Vec<Entry>,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    /// A later entry has a greater one.
    pub id: i64,
    pub url: String,
}

impl Tab {
    pub async fn close(self) {
        self.core.state().watches.clear();
        let _ = self.context.root().send(CloseTargetParams::new(self.core.top.clone())).await;
    }

    pub fn unwatch(&self, ids: &[WatchId]) {
        let mut state = self.core.state();
        if state.watches.remove(ids) {
            state.documents().for_each(|document| document.post("unwatch", ids));
        }
    }

    /// From here on, a field that was filled earlier is not filled again if the page wipes it.
    pub fn forget_fields(&self) {
        self.core.state().forget_filled();
    }

    /// Whether each condition holds now.
    pub async fn holds(&self, probes: &[Probe], timeout: Duration) -> Result<Vec<bool>, Hitch> {
        let _traffic = probes.contains(&Probe::Idle).then(|| self.core.report_traffic());
        let outcome = self.ask(timeout, |document| async move {
            self.core.install_stores(&document, probes).await?;
            let errand = json!({ "ticket": new_ticket(), "timeout": timeout.as_millis(), "probes": probes });
            self.core.call(&document, "holdNow", errand, timeout).await
        });
        let values: Vec<bool> = outcome.await?.value()?;
        let on_error_page = self.core.state().on_error_page;
        Ok(values.into_iter().map(|holds| holds && !on_error_page).collect())
    }

    /// What the page shows in place of what the probe waits for.
    pub async fn explain(&self, probe: &Probe) -> String {
        let seen = match probe {
            Probe::Response(..) => self.core.state().watches.recent_responses(),
            Probe::PageError => "no script of the page failed".into(),
            Probe::Popup => "the page opened no window".into(),
            Probe::Closed | Probe::Crashed => "the tab stayed open".into(),
            Probe::Offline | Probe::Online => "the network did not change".into(),
            Probe::Idle if self.core.network.open_requests() > 0 => {
                "the page still had a request open".into()
            }
            _ => {
                let errand = &json!({ "ticket": new_ticket(), "timeout": 1500, "probe": probe });
                let outcome = self.ask(Duration::from_millis(500), |document| async move {
                    self.core.call(&document, "explain", errand, QUESTION_TIME).await
                });
                outcome.await.and_then(Outcome::value).unwrap_or_else(|hitch| hitch.to_string())
            }
        };
        if matches!(probe, Probe::Url(_)) { seen } else { self.core.with_address(&seen) }
    }

    pub async fn title(&self) -> Result<String, Hitch> {
        let title = |document| async move { self.core.call(&document, "title", (), QUESTION_TIME).await };
        self.ask(QUESTION_TIME, title).await?.value()
    }

    /// Asks the top document once it is ready, and again if another takes its place meanwhile.
    async fn ask<F: Future<Output = Result<Outcome, Hitch>>>(
        &self,
        limit: Duration,
        question: impl Fn(Document) -> F,
    ) -> Result<Outcome, Hitch> {
        let began = Instant::now();
        loop {
            match question(self.core.ready_document(limit).await?).await? {
                Outcome::Gone if began.elapsed() < limit => {}
                outcome => return Ok(outcome),
            }
        }
    }
}

impl Core {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn notify(&self, notice: Notice) {
        let _ = self.notices.send(notice);
    }

    /// Waits until `look` finds something, or gives `None` at the limit. The time for which a request is held
    /// for its verdict does not count.
    pub async fn until<T>(
        &self,
        limit: Duration,
        mut look: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<Option<T>, Hitch> {
        let mut left = limit;
        loop {
            let changed = self.changed.notified();
            {
                let mut state = self.state();
                if let Some(found) = look(&mut state) {
                    return Ok(Some(found));
                }
                self.check(state.fate)?;
            }
            if left.is_zero() {
                return Ok(None);
            }
            let (began, was_holding) = (Instant::now(), self.network.is_holding());
            let _ = timeout(left.min(TICK), changed).await;
            if !was_holding {
                left = left.saturating_sub(began.elapsed());
            }
        }
    }

    fn check(&self, fate: Fate) -> Result<(), Hitch> {
        match fate {
            _ if self.session.connection.ended().is_cancelled() => Err(Hitch::Crashed),
            Fate::Crashed => Err(Hitch::Crashed),
            Fate::Closed => Err(Hitch::Failed("the tab has been closed".into())),
            Fate::Open => Ok(()),
        }
    }

    /// The top document, once it is parsed and no other is on its way.
    pub async fn ready_document(&self, limit: Duration) -> Result<Document, Hitch> {
        self.replace_retired().await?;
        let found = self.until(limit, |state| state.ready_document(&self.top)).await?;
        found.ok_or_else(|| self.still_loading())
    }

    pub async fn history(&self) -> Result<History, Hitch> {
        Ok(self.session.call("Page.getNavigationHistory", json!({})).await?)
    }

    pub fn still_loading(&self) -> Hitch {
        let state = self.state();
        Hitch::TimedOut(match state.destination(&self.top) {
            Some(url) => format!("no answer had come from {url}"),
            None => format!("the page {} was still loading", state.url),
        })
    }

    pub fn with_address(&self, text: &str) -> String {
        format!("{text} (at {})", self.state().url)
    }
}
