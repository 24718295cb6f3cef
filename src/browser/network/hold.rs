//! Holds a navigation or a write on the wire, asks the run, and carries out its verdict.

use std::collections::BTreeMap;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{ContinueRequestParams, FailRequestParams};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::cause::Purpose;
use super::{Navigation, Network};
use crate::browser::relay::Ending;
use crate::browser::session::{Event, Session};
use crate::browser::{Notice, Verdict};
use crate::model::{Answer, Request, RequestId, TabId};

/// `Fetch.requestPaused`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Paused {
    pub request_id: String,
    pub request: Outgoing,
    #[serde(default)]
    frame_id: String,
    resource_type: String,
    network_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outgoing {
    pub url: String,
    pub method: String,
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    has_post_data: bool,
    post_data_entries: Option<Vec<Piece>>,
}

#[derive(Deserialize)]
struct Piece {
    bytes: Option<String>,
}

impl Network {
    pub(super) fn hold(&self, event: &Event) {
        let Some(paused) = decode(event) else { return };
        let (tab, request) = self.describe(&paused, &event.session);
        if !(request.top_level || request.is_write() || request.caused) {
            return event.session.post(ContinueRequestParams::new(paused.request_id));
        }
        let (verdict, coming) = oneshot::channel();
        self.state().holding += 1;
        self.0.traffic.notify(Notice::Request { tab, request, verdict });
        let (network, session) = (self.clone(), event.session.clone());
        tokio::spawn(async move {
            let verdict = coming.await.unwrap_or(Verdict::Block);
            network.state().holding -= 1;
            network.carry_out(verdict, paused, session).await;
        });
    }

    /// Notes a new request or the next hop of one, and puts it in the run's words.
    fn describe(&self, paused: &Paused, session: &Session) -> (TabId, Request) {
        let Outgoing { url, method, .. } = &paused.request;
        let purpose = match paused.resource_type.as_str() {
            "Document" if paused.frame_id == self.0.top_frame => Purpose::TopDocument,
            "Document" => Purpose::FrameDocument,
            "Ping" | "CSPViolationReport" => Purpose::Ping,
            _ => Purpose::Fetch,
        };
        let (id, writes, body) = (paused.id(), Request::method_writes(method), paused.request.body_as_text());
        let top_level = purpose == Purpose::TopDocument;

        let actor = (!self.state().has_tab).then(|| self.0.traffic.last_actor.lock().upgrade()).flatten();
        let for_actor = actor.map(|actor| {
            let mut actor = actor.state.lock();
            (actor.tab, actor.causes.judge(purpose, writes, [url, &body], Instant::now()))
        });

        let mut state = self.state();
        let earlier_hop = state.exchanges.get(id).filter(|it| it.purpose.is_some()).map(|it| it.caused);
        if top_level && earlier_hop.is_none() {
            let at_our_request = state.causes.take_navigation();
            state.navigation = Navigation { loader: id.into(), at_our_request, ..Navigation::default() };
        }
        if top_level {
            state.navigation.writes = writes;
        }
        if let Some((tab, _)) = for_actor {
            state.tab = tab;
        }
        let caused = earlier_hop.or(for_actor.map(|(_, caused)| caused)).unwrap_or_else(|| {
            (top_level && state.navigation.at_our_request)
                || state.causes.judge(purpose, writes, [url, &body], Instant::now())
        });
        // Without this id, no event would ever tell of the request's end.
        if paused.network_id.is_some() {
            let exchange = state.exchange(id, session);
            (exchange.purpose, exchange.caused) = (Some(purpose), caused);
            exchange.url.clone_from(url);
            if exchange.frame.is_empty() {
                exchange.frame.clone_from(&paused.frame_id);
            }
            if let Some(guard) = exchange.guard.take() {
                guard.end(Ending::Answered);
            }
            if let Some(answer) = &mut exchange.answer {
                answer.redirects.push(url.clone());
            }
        }
        let (id, beacon) = (RequestId(id.into()), purpose == Purpose::Ping);
        (state.tab, Request { id, method: method.clone(), url: url.clone(), body, top_level, caused, beacon })
    }

    async fn carry_out(&self, verdict: Verdict, paused: Paused, session: Session) {
        if verdict == Verdict::Block {
            return self.block(paused, &session);
        }
        let is_guarded = self.let_out(verdict, &paused, &session);
        if verdict == Verdict::Once && Request::method_writes(&paused.request.method) && !is_guarded {
            self.stand_in(paused, &session).await;
        } else {
            session.post(ContinueRequestParams::new(paused.request_id));
        }
    }

    /// Begins to follow a write, or a read that is to be sent once. Says whether the relay guards it.
    fn let_out(&self, verdict: Verdict, paused: &Paused, session: &Session) -> bool {
        let Outgoing { url, method, .. } = &paused.request;
        let writes = Request::method_writes(method);
        if !writes && verdict != Verdict::Once {
            return false;
        }
        let id = RequestId(paused.id().into());
        let answer =
            Answer { id, method: method.clone(), url: url.clone(), status: None, redirects: Vec::new() };
        let mut state = self.state();
        let Some(exchange) = state.exchanges.get_mut(paused.id()) else {
            // Its page has gone or called it off meanwhile, or Chromium will not report on it.
            self.0.traffic.notify(Notice::Answered { tab: state.tab, answer });
            return false;
        };
        exchange.answer.get_or_insert(answer);
        let relay = self.0.traffic.relay.as_ref().filter(|_| verdict != Verdict::Allow);
        let is_strict = verdict == Verdict::Once;
        exchange.guard = relay.and_then(|relay| relay.guard(url, writes, is_strict, session.clone()));
        exchange.guard.is_some()
    }

    fn block(&self, paused: Paused, session: &Session) {
        let mut state = self.state();
        if let Some(exchange) = state.exchanges.get_mut(paused.id()) {
            exchange.blocked = true;
        }
        state.navigation.blocked |= state.navigation.loader == paused.id();
        // An aborted navigation leaves the page as it was. Any other reason would put an error page there.
        let is_document = paused.resource_type == "Document";
        let reason = if is_document { ErrorReason::Aborted } else { ErrorReason::BlockedByClient };
        session.post(FailRequestParams::new(paused.request_id, reason));
    }
}

/// A request that cannot be read cannot be judged, and must neither leave nor hang.
fn decode(event: &Event) -> Option<Paused> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Unreadable {
        request_id: String,
    }
    event.decode().or_else(|| {
        let id = event.decode::<Unreadable>()?.request_id;
        event.session.post(FailRequestParams::new(id, ErrorReason::BlockedByClient));
        None
    })
}

impl Paused {
    pub fn id(&self) -> &str {
        self.network_id.as_deref().unwrap_or(&self.request_id)
    }
}

impl Outgoing {
    /// The parts of the body. Chromium does not show those that are files on disk, or streams.
    pub fn pieces(&self) -> Vec<Option<Vec<u8>>> {
        match &self.post_data_entries {
            Some(pieces) => pieces.iter().map(|it| BASE64_STANDARD.decode(it.bytes.as_ref()?).ok()).collect(),
            None => Vec::from_iter(self.has_post_data.then_some(None)),
        }
    }

    fn body_as_text(&self) -> String {
        let text = |piece: Option<Vec<u8>>| match piece.map(String::from_utf8) {
            Some(Ok(text)) => text,
            Some(Err(binary)) => format!("[{} bytes]", binary.as_bytes().len()),
            None => "[file]".into(),
        };
        self.pieces().into_iter().map(text).collect()
    }
}
