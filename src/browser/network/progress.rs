//! Follows requests from their beginning to their end, and tells how they fared.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::cause::Purpose;
use super::{Exchange, Failure, Network, News, State, is_limit};
use crate::browser::Notice;
use crate::browser::relay::Ending;
use crate::browser::session::Event;
use crate::model::TabId;

/// The fields that matter of the `Network` events about one request.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step<'a> {
    request_id: &'a str,
    #[serde(default)]
    frame_id: &'a str,
    #[serde(default)]
    loader_id: &'a str,
    #[serde(default, rename = "type")]
    kind: &'a str,
    request: Option<Address>,
    #[serde(borrow, alias = "redirectResponse")]
    response: Option<Response<'a>>,
    status_code: Option<u16>,
    #[serde(borrow)]
    headers: Option<Headers<'a>>,
    #[serde(default)]
    error_text: String,
}

#[derive(Deserialize)]
struct Address {
    url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    url: String,
    status: u16,
    #[serde(borrow)]
    headers: Headers<'a>,
    #[serde(default)]
    mime_type: String,
}

#[derive(Deserialize)]
struct Headers<'a>(#[serde(borrow)] &'a RawValue);

/// The fields that matter of the events that end a document or a session.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Departure<'a> {
    #[serde(borrow)]
    frame: Frame<'a>,
    frame_id: &'a str,
    reason: &'a str,
    session_id: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame<'a> {
    id: &'a str,
    loader_id: &'a str,
}

impl Network {
    pub(super) fn follow(&self, event: &Event) -> Option<Vec<News>> {
        match event.method {
            "Network.requestWillBeSent" => Some(self.began(event.decode()?, event)),
            "Network.requestWillBeSentExtraInfo" => {
                let step: Step = event.decode()?;
                self.state().exchanges.get(step.request_id)?.guard.as_ref()?.sent();
                None
            }
            "Network.responseReceivedExtraInfo" => self.answered_on_the_wire(event.decode()?),
            "Network.responseReceived" => self.responded(event.decode()?),
            "Network.loadingFinished" | "Network.loadingFailed" => self.ended(event.decode()?),
            "Network.webSocketCreated" | "Network.webTransportCreated" => {
                self.state().has_side_lines = true;
                None
            }
            "Page.frameNavigated" => self.navigated(event.decode::<Departure>()?.frame),
            "Page.frameDetached" => {
                let Departure { frame_id, reason, .. } = event.decode()?;
                // A frame that moves to another process takes the request for its document along.
                let moves_along = |it: &Exchange| reason == "swap" && it.is_document();
                self.abandon(|_, it| it.frame == frame_id && !moves_along(it))
            }
            "Target.detachedFromTarget" => {
                let session = event.decode::<Departure>()?.session_id;
                self.abandon(|_, it| &*it.session == session)
            }
            "Inspector.targetCrashed" => self.abandon(|_, it| &*it.session == event.session.id()),
            _ => None,
        }
    }

    fn began(&self, step: Step, event: &Event) -> Vec<News> {
        let mut state = self.state();
        let exchange = state.exchange(step.request_id, &event.session);
        // A worker's script begins in the page's session, under no loader, and ends in the worker's.
        exchange.session = event.session.id.clone();
        (exchange.frame, exchange.loader) = (step.frame_id.into(), step.loader_id.into());
        exchange.counts = !matches!(step.kind, "EventSource" | "Ping" | "CSPViolationReport");
        exchange.is_script = step.kind == "Script" && !step.loader_id.is_empty();
        if let Some(request) = step.request.filter(|_| exchange.purpose.is_none()) {
            exchange.url = request.url;
        }
        // The scripts of shared and service workers end where nobody may be listening.
        exchange.counts &= !(step.loader_id.is_empty() && matches!(step.kind, "Script" | "Other"));
        let Some(redirect) = step.response else { return vec![News::Load] };
        exchange.note_status(redirect.status);
        vec![News::Response { url: redirect.url, status: redirect.status, serial: exchange.serial }]
    }

    /// The network service reports a status even when the page is busy, or is not allowed to see it.
    fn answered_on_the_wire(&self, step: Step) -> Option<Vec<News>> {
        let status = step.status_code.filter(|status| *status >= 200)?;
        let mut state = self.state();
        let tab = state.tab;
        let exchange = state.exchanges.get_mut(step.request_id)?;
        exchange.note_status(status);
        exchange.refusal = step.headers.and_then(|headers| headers.refusal(tab, exchange, status));
        // The report of a redirect may come late, when the guard is already that of the next hop.
        if !(300..400).contains(&status) {
            exchange.guard.take()?.end(Ending::Answered);
        }
        None
    }

    fn responded(&self, step: Step) -> Option<Vec<News>> {
        let response = step.response?;
        let mut state = self.state();
        let State { tab, exchanges, offline, .. } = &mut *state;
        let exchange = exchanges.get_mut(step.request_id)?;
        exchange.responded = true;
        exchange.note_status(response.status);
        self.conclude(*tab, exchange, Ending::Answered);
        if let Some(refusal) = response.headers.refusal(*tab, exchange, response.status) {
            self.0.traffic.notify(refusal);
        }
        let mut news = Vec::new();
        if response.url.starts_with("http") && std::mem::take(offline) {
            news.push(News::Online);
        }
        if response.mime_type == "text/event-stream" {
            exchange.counts = false;
            news.push(News::Load);
        }
        news.push(News::Response { url: response.url, status: response.status, serial: exchange.serial });
        Some(news)
    }

    fn ended(&self, step: Step) -> Option<Vec<News>> {
        let mut state = self.state();
        let mut exchange = state.exchanges.remove(step.request_id)?;
        self.conclude(state.tab, &mut exchange, Ending::Failed);
        let mut news = vec![News::Load];
        if step.error_text.is_empty() {
            return Some(news);
        }
        // A gateway's 429 often lacks the CORS headers. Then the page sees only a failure, and no response.
        if let Some(refusal) = exchange.refusal.take().filter(|_| !exchange.responded) {
            self.0.traffic.notify(refusal);
        }
        let failure = if exchange.blocked {
            Failure::Blocked
        } else {
            self.read_error(&exchange.url, &step.error_text)
        };
        if let Failure::Unreachable(error) = &failure
            && exchange.is_content()
            && !exchange.responded
        {
            let (url, error) = (exchange.url.clone(), error.clone());
            let awaited = exchange.caused || exchange.purpose == Some(Purpose::TopDocument);
            self.0.traffic.notify(Notice::Unreachable { tab: state.tab, url, error, awaited });
            if awaited && !std::mem::replace(&mut state.offline, true) {
                news.push(News::Offline);
            }
        }
        let has_document = exchange.responded && state.committed == step.request_id;
        if exchange.purpose == Some(Purpose::TopDocument) && !has_document {
            news.push(News::DocumentFailed { url: exchange.url, failure });
        }
        Some(news)
    }

    fn navigated(&self, frame: Frame) -> Option<Vec<News>> {
        let is_top = frame.id == self.0.top_frame;
        if is_top {
            let mut state = self.state();
            let requested = state.navigation.loader == frame.loader_id;
            // A page from the back/forward cache comes with no request.
            let at_our_request =
                if requested { state.navigation.at_our_request } else { state.causes.take_navigation() };
            state.causes.document_replaced(at_our_request);
            state.posted_loader = (requested && state.navigation.writes).then(|| frame.loader_id.into());
            state.committed = frame.loader_id.into();
        }
        // Chromium reports no end for most requests of a document that has gone.
        self.abandon(|id, it| {
            let is_next_document = it.is_document() && it.frame == frame.id && !it.responded;
            let is_new = id == frame.loader_id || it.loader == frame.loader_id;
            (is_top || it.frame == frame.id) && !is_new && !is_next_document
        })
    }

    fn abandon(&self, is_gone: impl Fn(&str, &Exchange) -> bool) -> Option<Vec<News>> {
        let mut state = self.state();
        let mut gone: Vec<_> =
            state.exchanges.extract_if(|id, it| is_gone(id, it)).map(|(_, it)| it).collect();
        gone.sort_by_key(|exchange| exchange.serial);
        for exchange in &mut gone {
            self.conclude(state.tab, exchange, Ending::Failed);
        }
        (!gone.is_empty()).then(|| vec![News::Load])
    }

    fn conclude(&self, tab: TabId, exchange: &mut Exchange, ending: Ending) {
        if let Some(guard) = exchange.guard.take() {
            guard.end(ending);
        }
        if let Some(answer) = exchange.answer.take() {
            self.0.traffic.notify(Notice::Answered { tab, answer });
        }
    }
}

impl Exchange {
    /// Keeps the first status, which is that of the write itself.
    fn note_status(&mut self, status: u16) {
        // A challenge that Chromium meets by itself is followed by the real answer.
        let is_open = |answer: &&mut crate::model::Answer| {
            answer.status.is_none() || (answer.status == Some(401) && answer.redirects.is_empty())
        };
        if let Some(answer) = self.answer.as_mut().filter(is_open) {
            answer.status = Some(status);
        }
    }

    fn is_document(&self) -> bool {
        matches!(self.purpose, Some(Purpose::TopDocument | Purpose::FrameDocument))
    }

    /// Whether what the page shows may depend on its answer.
    fn is_content(&self) -> bool {
        self.purpose.is_some_and(|purpose| purpose != Purpose::Ping)
    }
}

impl Headers<'_> {
    /// What the run is to hear of an answer that is an error.
    fn refusal(&self, tab: TabId, exchange: &Exchange, status: u16) -> Option<Notice> {
        let url = (exchange.is_content() && status >= 400).then(|| exchange.url.clone())?;
        let (retry_after, awaited) = (self.get("retry-after"), exchange.caused || exchange.is_document());
        Some(match is_limit(status, retry_after.is_some()) {
            true => Notice::Limited { tab, url, retry_after, date: self.get("date"), awaited },
            false => Notice::Erred { tab, url, status },
        })
    }

    /// A header that came more than once has a line for each value.
    fn get(&self, name: &str) -> Option<String> {
        let headers: BTreeMap<String, String> = serde_json::from_str(self.0.get()).ok()?;
        headers.into_iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}
