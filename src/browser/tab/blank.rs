//! Makes a tab blank between two runs.
//!
//! Loading a blank page costs nearly as much as loading a real one, and the next run usually begins with a `Goto`.
//! So a page that has no line to the outside is only *retired*: emptied, and stripped of its listeners and timers.
//! It counts as no document, and a real blank page takes its place as soon as anything asks for one.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetScriptExecutionDisabledParams;
use chromiumoxide::cdp::browser_protocol::page::ResetNavigationHistoryParams;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{Instant, sleep};
use url::{Position, Url};

use super::Core;
use crate::model::{Hitch, Probe};

const BLANK: &str = "about:blank";

/// A page that takes longer to leave is not worth keeping.
const LEAVING: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(2);

impl Core {
    /// `while_open` runs once the page has had its last word, if that can be arranged, and before it goes.
    pub async fn make_blank(&self, while_open: impl Future<Output = ()>) -> Result<(), Hitch> {
        let newest = self.history().await?.entries.iter().map(|entry| entry.id).max();
        {
            let mut state = self.state();
            (state.watches, state.filled, state.popup) = Default::default();
            state.old_entry = newest;
        }
        let is_retired = self.retire().await;
        while_open.await;
        if !is_retired {
            self.load_blank().await?;
        }
        self.network.start_over();
        let mut state = self.state();
        (state.effects, state.dialog_reply) = Default::default();
        Ok(())
    }

    /// Gives whether the tab's page is now retired.
    async fn retire(&self) -> bool {
        let document = {
            let state = self.state();
            if state.retired.is_some() {
                return true;
            }
            state.ready_document(&self.top).filter(|_| state.frames.len() == 1 && self.network.is_cut_off())
        };
        let Some(document) = document else { return false };
        // What the page has queued, or does on being emptied, comes to nothing.
        self.session.post(SetScriptExecutionDisabledParams::new(true));
        let emptied = self.call(&document, "retire", (), Duration::ZERO).await;
        let address: Option<String> = emptied.and_then(|outcome| outcome.value()).ok();
        let state = &mut *self.state();
        state.retired = address
            .and_then(|it| it.parse().ok())
            .filter(|_| self.network.is_cut_off() && state.has_arrived(&self.top));
        if state.retired.is_some() {
            (state.url, state.by_post, state.on_error_page) = (BLANK.into(), false, false);
            state.frame(&self.top).document = None;
        }
        state.retired.is_some()
    }

    async fn load_blank(&self) -> Result<(), Hitch> {
        let moves = self.state().moves;
        self.session.post(SetScriptExecutionDisabledParams::new(false));
        self.session.call_within::<IgnoredAny>("Page.navigate", json!({ "url": BLANK }), LEAVING).await?;
        let blank = self.until(LEAVING, |state| {
            (state.moves > moves && state.url == BLANK && state.has_arrived(&self.top)).then_some(())
        });
        blank.await?.ok_or_else(|| self.still_loading())?;
        // A window keeps its name from one page to the next.
        self.session.tell("Runtime.evaluate", json!({ "expression": "name = ''" }));
        self.forget_old_history().await
    }

    /// Puts a blank page in the place of a retired one.
    pub async fn replace_retired(&self) -> Result<(), Hitch> {
        let is_retired = self.state().retired.is_some();
        if is_retired { self.load_blank().await } else { Ok(()) }
    }

    /// Does the same if one of these could hold on a blank page.
    pub async fn prepare_to_watch(&self, mut probes: impl Iterator<Item = &Probe>) -> Result<(), Hitch> {
        let needs_page = probes.any(|probe| match probe {
            Probe::Url(pattern) => pattern.matches(BLANK),
            _ => matches!(probe, Probe::Hidden(_) | Probe::Title(_) | Probe::Store(_) | Probe::Idle),
        });
        if needs_page { self.replace_retired().await } else { Ok(()) }
    }

    /// Readies the tab for a navigation to this address.
    pub async fn prepare_to_load(&self, url: &Url) -> Result<(), Hitch> {
        let Some(retired) = self.state().retired.clone() else { return Ok(()) };
        // The browser would take that for a reload, or for a move within the document.
        if retired[..Position::AfterQuery] == url[..Position::AfterQuery] {
            return self.load_blank().await;
        }
        self.session.post(SetScriptExecutionDisabledParams::new(false));
        Ok(())
    }

    /// Call when a navigation has ended. No way is to lead back to an earlier run's page.
    pub async fn forget_old_history(&self) -> Result<(), Hitch> {
        let Some(old) = self.state().old_entry else { return Ok(()) };
        let began = Instant::now();
        // The page tells of its new document before the browser has taken note of it, and nothing tells of that.
        loop {
            self.session.post(ResetNavigationHistoryParams {});
            if self.history().await?.entries.iter().all(|entry| entry.id > old) {
                self.state().old_entry = None;
                return Ok(());
            }
            if began.elapsed() > LEAVING {
                return Err(Hitch::Failed("the browser kept an earlier run's page in its history".into()));
            }
            sleep(RETRY).await;
        }
    }
}
