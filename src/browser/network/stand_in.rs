//! Sends a write once in Chromium's place, where no relay can guard it: in an attached browser.
//!
//! The request goes from this process with the browser's headers and cookies, and the page is handed the
//! answer, redirects and cookies included. The page gets that answer whole, not as a stream, and the request
//! has none of the browser's own proxy, client certificates or HTTP logins. Chromium does not show the files
//! in a body, so such an upload is not sent at all.

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::fetch::{FailRequestParams, FulfillRequestParams, HeaderEntry};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;

use super::Network;
use super::hold::Paused;
use crate::browser::Notice;
use crate::browser::http::read_body;
use crate::browser::session::Session;
use crate::model::Hitch;

impl Network {
    pub(super) async fn stand_in(&self, paused: Paused, session: &Session) {
        // A request that was called off while it was held must not be sent after all.
        if paused.id() != paused.request_id && !self.state().exchanges.contains_key(paused.id()) {
            return session.post(FailRequestParams::new(paused.request_id, ErrorReason::Aborted));
        }
        match self.exchange_directly(&paused).await {
            Ok(answer) => session.post(answer),
            Err(hitch) => {
                let (tab, url) = (self.state().tab, paused.request.url);
                self.0.traffic.notify(Notice::Unreachable {
                    tab,
                    url,
                    error: hitch.to_string(),
                    awaited: true,
                });
                session.post(FailRequestParams::new(paused.request_id, ErrorReason::Failed));
            }
        }
    }

    async fn exchange_directly(&self, paused: &Paused) -> Result<FulfillRequestParams, Hitch> {
        let request = &paused.request;
        let Some(body) = request.pieces().into_iter().collect::<Option<Vec<_>>>() else {
            return Err(Hitch::Failed(
                "the upload was not sent, because an attached browser might send it twice. Run without attaching".into(),
            ));
        };
        let url = request.url.parse().map_err(|_| Hitch::Failed(format!("{} is not a URL", request.url)))?;
        // The encodings that Chromium accepts are not those that this client can decode.
        let headers =
            request.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("accept-encoding"));
        let headers: Vec<_> = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
        let response =
            self.0.traffic.transport.send(&request.method, &url, &headers, Some(body.concat())).await?;

        let mut answer = FulfillRequestParams::new(paused.request_id.clone(), response.status().as_u16());
        answer.response_phrase = Some(response.status().canonical_reason().unwrap_or("Unknown").into());
        let headers = response.headers().iter();
        let entries = headers
            .map(|(name, value)| HeaderEntry::new(name.as_str(), String::from_utf8_lossy(value.as_bytes())));
        answer.response_headers = Some(entries.collect());
        answer.body = Some(BASE64_STANDARD.encode(read_body(response).await?).into());
        Ok(answer)
    }
}
