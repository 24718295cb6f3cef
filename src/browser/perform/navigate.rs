//! `Goto`, `Back` and `Reload`, and scripts that run in the page.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{
    NavigateToHistoryEntryParams, ReloadParams, StopLoadingParams,
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Job;
use crate::browser::network::Failure;
use crate::browser::session::Fault;
use crate::browser::tab::{Entry, Evaluated, History};
use crate::model::{Aim, Hitch};

/// No limit: it is the wait beside the command that has one, and leaves out the time of a held request.
const UNBOUNDED: Duration = Duration::from_secs(86_400);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Navigated {
    loader_id: Option<String>,
    error_text: Option<String>,
    #[serde(default)]
    is_download: bool,
}

impl Job<'_> {
    pub(super) async fn goto(&mut self, url: &str) -> Result<(), Hitch> {
        let parsed =
            Url::parse(url).map_err(|error| Hitch::Failed(format!("{url:?} is no address: {error}")))?;
        self.core.prepare_to_load(&parsed).await?;
        let moves = self.depart(url, url.contains('#')).await?;
        let reply =
            self.core.session.call_within::<Navigated>("Page.navigate", json!({ "url": url }), UNBOUNDED);
        let navigated = tokio::select! {
            navigated = reply => navigated?,
            late = self.core.until(self.order.timeout, |_| None::<()>) => return late.and(Err(self.give_up(url))),
        };
        if navigated.is_download {
            return Err(Hitch::Failed(format!("{url} is a file, not a page. Use Download on a link to it")));
        }
        // An error status with an empty body is still the site's answer.
        if let Some(error) =
            navigated.error_text.filter(|it| !it.is_empty() && !it.contains("HTTP_RESPONSE_CODE"))
        {
            let reported = self.core.state().effects.failed_document.take();
            let (url, failure) =
                reported.unwrap_or_else(|| (url.into(), self.core.network.failure(url, &error)));
            return self.fail(&url, failure).await;
        }
        let stayed = navigated.loader_id.is_none();
        self.arrive(url, moves, stayed).await?;
        self.core.forget_old_history().await?;
        if stayed && self.order.fresh { self.reload().await } else { Ok(()) }
    }

    pub(super) async fn back(&mut self) -> Result<(), Hitch> {
        self.top_document().await?;
        self.core.forget_old_history().await?;
        let History { current_index, entries } = self.core.history().await?;
        let earlier = current_index.checked_sub(1).and_then(|index| entries.get(index));
        let earlier = earlier.filter(|entry| entry.url != "about:blank");
        let Entry { id, url } =
            earlier.ok_or_else(|| Hitch::Failed("there is no page to go back to".into()))?;
        let moves = self.depart(url, true).await?;
        self.core.session.send(NavigateToHistoryEntryParams::new(*id)).await?;
        self.arrive(url, moves, true).await
    }

    pub(super) async fn reload(&mut self) -> Result<(), Hitch> {
        self.core.replace_retired().await?;
        let (url, by_post) = {
            let state = self.core.state();
            (state.url.clone(), state.by_post)
        };
        if by_post {
            let why =
                "this page is the answer to a form, and reloading it would send the form again. Use Goto";
            return Err(Hitch::Failed(self.core.with_address(why)));
        }
        let moves = self.depart(&url, false).await?;
        self.core.session.post(ReloadParams::default());
        self.arrive(&url, moves, false).await
    }

    /// Gets the permit and arms the watches. Gives how often the tab has moved so far.
    async fn depart(&mut self, url: &str, may_stay: bool) -> Result<u64, Hitch> {
        self.core.until(Duration::ZERO, |_| None::<()>).await?;
        self.permit(aim_at(url)).await?;
        self.begin(None, true);
        self.landed = true;
        self.core.state().forget_filled();
        // If the document stays, the watches have to know how it was before.
        let document = self.core.state().ready_document(&self.core.top).filter(|_| may_stay);
        if let Some(document) = document {
            self.start_watches(&document).await?;
        }
        Ok(self.core.state().moves)
    }

    async fn arrive(&mut self, url: &str, moves: u64, may_stay: bool) -> Result<(), Hitch> {
        let before = self.core.state().document(&self.core.top).cloned().filter(|_| may_stay);
        let ended = self.core.until(self.order.timeout, |state| match state.effects.failed_document.take() {
            // This navigation may have ended an earlier one.
            Some((_, Failure::Aborted)) if state.destination(&self.core.top).is_some() => None,
            Some(failed) => Some(Some(failed)),
            None => (state.moves > moves).then_some(None),
        });
        if let Some((url, failure)) = ended.await?.ok_or_else(|| self.give_up(url))? {
            return self.fail(&url, failure).await;
        }
        let stayed = before.filter(|document| self.core.state().is_current(document));
        if let Some(document) = stayed {
            self.settle(&document, None).await?;
        }
        Ok(())
    }

    /// While a navigation is under way the page takes no commands, not even for a screenshot.
    fn give_up(&self, url: &str) -> Hitch {
        self.core.session.post(StopLoadingParams {});
        Hitch::TimedOut(format!("no answer had come from {url}"))
    }

    async fn fail(&mut self, url: &str, failure: Failure) -> Result<(), Hitch> {
        match failure {
            Failure::Blocked => Err(Hitch::Failed(format!("the request for {url} was blocked"))),
            Failure::Unreachable(why) => {
                Err(Hitch::Unreachable(format!("{url} could not be reached ({why})")))
            }
            Failure::Refused(why) => Err(Hitch::Failed(why)),
            // A 204 leaves the old document in place.
            Failure::Aborted => {
                let document = self.top_document().await?;
                self.settle(&document, None).await.map(drop)
            }
        }
    }

    /// Runs a function body in the page's own world.
    pub(super) async fn run_script(&mut self, source: &str, vars: &Value) -> Result<Value, Hitch> {
        let document = self.top_document().await?;
        let url = self.core.state().url.clone();
        self.permit(aim_at(&url)).await?;
        self.begin(Some(&document), false);
        self.start_watches(&document).await?;
        self.landed = true;
        let params = json!({
            "expression": format!("(async function (vars) {{\n{source}\n}})({vars})"),
            "awaitPromise": true,
            "returnByValue": true,
            "userGesture": true,
            "timeout": self.order.timeout.as_millis(),
        });
        let value = match document
            .session
            .call_within::<Evaluated>("Runtime.evaluate", params, self.order.timeout)
            .await
        {
            Ok(evaluated) => {
                let verb = if evaluated.has_thrown() { "threw" } else { "ran, but" };
                evaluated.into_value().map_err(|why| Hitch::Failed(format!("the script {verb} {why}")))?
            }
            Err(Fault::Late { .. }) => return Err(Hitch::TimedOut("the script did not finish".into())),
            Err(Fault::Refused { message, .. }) => {
                return Err(Hitch::Failed(format!("the script gave no result: {message}")));
            }
            Err(fault) => return Err(fault.into()),
        };
        // Whatever it has done to the fields was meant.
        self.core.state().forget_filled();
        self.settle(&document, None).await?;
        Ok(value)
    }
}

/// The aim of a gesture that is for a page as a whole.
pub(super) fn aim_at(url: &str) -> Aim {
    let origin = Url::parse(url).map(|url| url.origin()).ok().filter(|origin| origin.is_tuple());
    Aim { origin: origin.map_or_else(|| url.into(), |origin| origin.ascii_serialization()), ..Aim::default() }
}
