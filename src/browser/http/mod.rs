//! The `Http` action: requests from this process, with the browser's cookies and under the same gate.

mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{DATE, HeaderMap, LOCATION, RETRY_AFTER, SET_COOKIE};
use tokio::sync::{mpsc, oneshot};
pub use transport::MAX_BODY;
pub(super) use transport::{Transport, read_body};
use url::Url;

use super::cookies::{self, Cookie};
use super::network::is_limit;
use super::{Context, Error, Notice, Options, Storage, Verdict};
use crate::model::{Answer, Hitch, Request, RequestId, TabId};

/// As many as a browser follows.
const MAX_REDIRECTS: usize = 20;

/// The author's headers that go on to another origin. Any other may be a credential, whatever its name.
const HARMLESS_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

/// Sends the requests of `Http` actions, and never sends one again by itself.
#[derive(Clone)]
pub struct HttpClient {
    transport: Transport,
    notices: mpsc::UnboundedSender<Notice>,
    /// The cookies of a run that has no browser.
    jar: Arc<Mutex<Vec<Cookie>>>,
    sent: Arc<AtomicU64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub json: Option<serde_json::Value>,
    /// For each hop, with its body. Waiting for a verdict does not count.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub text: String,
}

/// One request of a chain of redirects.
struct Hop {
    method: String,
    url: Url,
    headers: Vec<(String, String)>,
    body: Option<String>,
}

impl HttpClient {
    pub fn new(options: &Options, notices: mpsc::UnboundedSender<Notice>) -> Result<Self, Error> {
        Ok(Self { transport: Transport::new(options)?, notices, jar: Arc::default(), sent: Arc::default() })
    }

    /// Sends a request with the context's cookies, or with the client's own, and follows its redirects. Each
    /// hop waits for the verdict on a [`Notice::Request`]. The body may have [`MAX_BODY`] bytes.
    pub async fn send(
        &self,
        context: Option<&Context>,
        tab: TabId,
        request: HttpRequest,
    ) -> Result<HttpReply, Hitch> {
        let timeout = request.timeout;
        let mut hop = Hop::first(request)?;
        let id = RequestId(format!("http.{}", self.sent.fetch_add(1, Ordering::Relaxed) + 1));
        let mut write = Write { notices: &self.notices, tab, answer: None };
        for _ in 0..=MAX_REDIRECTS {
            self.ask(tab, &id, &hop).await?;
            write.let_out(&id, &hop);
            let late = |_| {
                let timeout = humantime::format_duration(timeout);
                Hitch::TimedOut(format!("{} {} got no whole answer within {timeout}", hop.method, hop.url))
            };
            let deadline = tokio::time::Instant::now() + timeout;
            let response =
                tokio::time::timeout_at(deadline, self.exchange(context, &hop)).await.map_err(late)??;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let location = header(&headers, LOCATION).filter(|_| matches!(status, 301..=303 | 307 | 308));
            let next = location.map(|location| hop.redirected(status, &location)).transpose();
            write.answered(status, next.as_ref().ok().and_then(Option::as_ref));
            if let Some(next) = next? {
                hop = next;
                continue;
            }
            drop(write);
            let retry_after = header(&headers, RETRY_AFTER);
            if is_limit(status, retry_after.is_some()) {
                let (url, date) = (hop.url.to_string(), header(&headers, DATE));
                let _ = self.notices.send(Notice::Limited { tab, url, retry_after, date, awaited: true });
            }
            let body = tokio::time::timeout_at(deadline, read_body(response)).await.map_err(late)??;
            return HttpReply::new(status, headers, body).await;
        }
        Err(Hitch::Failed(format!("it was redirected more than {MAX_REDIRECTS} times, last to {}", hop.url)))
    }

    /// The cookies that it got while it had no context.
    pub fn save(&self) -> Storage {
        Storage::of_cookies(self.jar.lock().clone())
    }

    pub fn restore(&self, storage: &Storage) {
        cookies::merge(&mut self.jar.lock(), storage.cookies().to_vec());
    }

    async fn ask(&self, tab: TabId, id: &RequestId, hop: &Hop) -> Result<(), Hitch> {
        let (method, url, body) =
            (hop.method.clone(), hop.url.to_string(), hop.body.clone().unwrap_or_default());
        let request =
            Request { id: id.clone(), method, url, body, top_level: true, caused: true, beacon: false };
        let (verdict, coming) = oneshot::channel();
        let _ = self.notices.send(Notice::Request { tab, request, verdict });
        match coming.await {
            Ok(Verdict::Allow | Verdict::Guarded | Verdict::Once) => Ok(()),
            Ok(Verdict::Block) | Err(_) => {
                Err(Hitch::Failed(format!("{} {} was blocked", hop.method, hop.url)))
            }
        }
    }

    async fn exchange(&self, context: Option<&Context>, hop: &Hop) -> Result<reqwest::Response, Hitch> {
        let mut headers = hop.headers.clone();
        if !has_header(&headers, "cookie") {
            let value = match context {
                Some(context) => cookies::header(&context.cookies().await?, &hop.url),
                None => cookies::header(&self.jar.lock(), &hop.url),
            };
            headers.extend(value.map(|value| ("cookie".into(), value)));
        }
        let response =
            self.transport.send(&hop.method, &hop.url, &headers, hop.body.clone().map(Into::into)).await?;
        let lines = response.headers().get_all(SET_COOKIE).iter();
        let set = lines.filter_map(|line| Cookie::parse(&String::from_utf8_lossy(line.as_bytes()), &hop.url));
        let set: Vec<_> = set.collect();
        match context {
            Some(context) => context.set_cookies(&set).await?,
            None => cookies::merge(&mut self.jar.lock(), set),
        }
        Ok(response)
    }
}

impl Hop {
    fn first(request: HttpRequest) -> Result<Self, Hitch> {
        let HttpRequest { method, url, mut headers, json, .. } = request;
        let method = method.trim().to_ascii_uppercase();
        transport::parse_method(&method)?;
        transport::parse_headers(&headers)?;
        if json.is_some() && !has_header(&headers, "content-type") {
            headers.push(("content-type".into(), "application/json".into()));
        }
        let body = json.map(|json| json.to_string()).or(Request::method_writes(&method).then(String::new));
        Ok(Self { method, url: web_address(&url, None)?, headers, body })
    }

    /// The next hop, by the rules of the Fetch standard.
    fn redirected(&self, status: u16, location: &str) -> Result<Self, Hitch> {
        let url = web_address(location, Some(&self.url))?;
        let becomes_get = (status == 303 && self.method != "HEAD") || (status < 303 && self.method == "POST");
        let mut headers = self.headers.clone();
        headers.retain(|(name, _)| {
            let name = name.to_ascii_lowercase();
            let may_go = url.origin() == self.url.origin() || HARMLESS_HEADERS.contains(&name.as_str());
            may_go && !(becomes_get && name.starts_with("content-"))
        });
        let method = if becomes_get { "GET".into() } else { self.method.clone() };
        Ok(Self { method, url, headers, body: self.body.clone().filter(|_| !becomes_get) })
    }
}

impl HttpReply {
    async fn new(status: u16, headers: HeaderMap, body: Vec<u8>) -> Result<Self, Hitch> {
        let text =
            |value: &reqwest::header::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let listed = headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect();
        // reqwest decodes by the charset and the byte order mark, but has no limit of its own on the size.
        let mut whole = hyper::Response::new(body);
        *whole.headers_mut() = headers;
        let text = reqwest::Response::from(whole).text().await.map_err(|it| Hitch::Failed(it.to_string()))?;
        Ok(Self { status, headers: listed, text })
    }
}

/// Reports a write that was let out, however its sending ends: also when the action is called off.
struct Write<'a> {
    notices: &'a mpsc::UnboundedSender<Notice>,
    tab: TabId,
    answer: Option<Answer>,
}

impl Write<'_> {
    fn let_out(&mut self, id: &RequestId, hop: &Hop) {
        if self.answer.is_none() && Request::method_writes(&hop.method) {
            let (method, url) = (hop.method.clone(), hop.url.to_string());
            self.answer = Some(Answer { id: id.clone(), method, url, status: None, redirects: Vec::new() });
        }
    }

    fn answered(&mut self, status: u16, next: Option<&Hop>) {
        if let Some(answer) = &mut self.answer {
            answer.status.get_or_insert(status);
            answer.redirects.extend(next.map(|next| next.url.to_string()));
        }
    }
}

impl Drop for Write<'_> {
    fn drop(&mut self) {
        if let Some(answer) = self.answer.take() {
            let _ = self.notices.send(Notice::Answered { tab: self.tab, answer });
        }
    }
}

fn web_address(text: &str, base: Option<&Url>) -> Result<Url, Hitch> {
    let url = Url::options().base_url(base).parse(text).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Hitch::Failed(format!("{text:?} is not an http:// or https:// URL")))
}

fn has_header(headers: &[(String, String)], wanted: &str) -> bool {
    headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted))
}

fn header(headers: &HeaderMap, name: reqwest::header::HeaderName) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}
