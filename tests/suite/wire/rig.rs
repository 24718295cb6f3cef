//! A browser with one tab, whose requests get their verdicts from a function and whose notices are kept.

use rutter::browser::{
    Browser, Context, HttpClient, HttpReply, HttpRequest, Notice, Options, Order, Tab, Verdict,
};
use rutter::model::{Answer, Gesture, Hitch, Locator, Request, TabId};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use crate::site::PATIENCE;

pub struct Rig {
    pub browser: Browser,
    pub context: Context,
    pub tab: Tab,
    pub http: HttpClient,
    pub log: Log,
}

/// The notices about traffic, in order.
#[derive(Clone)]
pub struct Log(watch::Sender<Vec<Entry>>);

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Request(Request),
    Answered(Answer),
    Limited(String, Option<String>),
    Unreachable(String, String),
    BrowserCrashed,
}

pub type Judge = fn(&Request) -> Verdict;

pub const ALLOW: Judge = |_| Verdict::Allow;
pub const ONCE: Judge = |request| if request.is_write() { Verdict::Once } else { Verdict::Allow };

impl Rig {
    pub async fn start(judge: Judge) -> Self {
        Self::with(Options::default(), judge).await
    }

    pub async fn with(mut options: Options, judge: Judge) -> Self {
        if options.executable.is_none() && options.ca_file.is_none() {
            options.executable = std::env::var_os("RUTTER_BROWSER").map(Into::into);
        }
        Self::within(Browser::start(&options).await.unwrap(), &options, judge).await
    }

    /// Another context of a browser that is running.
    pub async fn within(browser: Browser, options: &Options, judge: Judge) -> Self {
        let (log, notices) = Log::start(judge);
        let http = HttpClient::new(options, notices.clone()).unwrap();
        let context = browser.context(notices).await.unwrap();
        let tab = context.open(TabId(0)).await.unwrap();
        Self { browser, context, tab, http, log }
    }

    pub async fn perform(&self, gesture: Gesture) -> Result<Value, Hitch> {
        let order = Order { timeout: PATIENCE, ..Order::default() };
        Ok(self.tab.perform(&gesture, order).await?.value)
    }

    pub async fn go(&self, url: &str) {
        self.perform(Gesture::Goto(url.into())).await.unwrap();
    }

    pub async fn click(&self, selector: &str) {
        self.perform(Gesture::Click(css(selector))).await.unwrap();
    }

    pub async fn js(&self, source: &str) -> Value {
        self.perform(Gesture::Js { source: source.into(), vars: serde_json::json!({}) }).await.unwrap()
    }

    pub async fn get(&self, url: &str) -> Result<HttpReply, Hitch> {
        self.http.send(Some(&self.context), TabId(0), request("GET", url)).await
    }
}

impl Log {
    pub fn start(judge: Judge) -> (Self, mpsc::UnboundedSender<Notice>) {
        let (sender, mut notices) = mpsc::unbounded_channel();
        let log = Self(watch::Sender::new(Vec::new()));
        let entries = log.0.clone();
        tokio::spawn(async move {
            let keep = |entry| entries.send_modify(|entries| entries.push(entry));
            while let Some(notice) = notices.recv().await {
                match notice {
                    Notice::Request { request, verdict, .. } => {
                        keep(Entry::Request(request.clone()));
                        let _ = verdict.send(judge(&request));
                    }
                    Notice::Answered { answer, .. } => keep(Entry::Answered(answer)),
                    Notice::Limited { url, retry_after, awaited: true, .. } => {
                        keep(Entry::Limited(url, retry_after))
                    }
                    Notice::Unreachable { url, error, awaited: true, .. } => {
                        keep(Entry::Unreachable(url, error))
                    }
                    Notice::Crashed { tab: None } => keep(Entry::BrowserCrashed),
                    Notice::Ready { permit, .. } => drop(permit.send(true)),
                    _ => {}
                }
            }
        });
        (log, sender)
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.0.borrow().clone()
    }

    /// Waits for the first entry of which `pick` makes something.
    pub async fn first<T>(&self, pick: impl Fn(&Entry) -> Option<T>) -> T {
        let mut entries = self.0.subscribe();
        let found = entries.wait_for(|entries| entries.iter().any(|entry| pick(entry).is_some()));
        let _ = tokio::time::timeout(PATIENCE, found).await;
        let entries = self.entries();
        entries.iter().find_map(pick).unwrap_or_else(|| panic!("it is not among {entries:#?}"))
    }

    pub async fn request(&self, path: &str) -> Request {
        self.first(|entry| match entry {
            Entry::Request(request) if request.url.ends_with(path) => Some(request.clone()),
            _ => None,
        })
        .await
    }

    pub async fn answer(&self, path: &str) -> Answer {
        self.first(|entry| match entry {
            Entry::Answered(answer) if answer.url.ends_with(path) => Some(answer.clone()),
            _ => None,
        })
        .await
    }
}

pub fn css(selector: &str) -> Locator {
    Locator::Css { selector: selector.into() }
}

pub fn request(method: &str, url: &str) -> HttpRequest {
    HttpRequest { method: method.into(), url: url.into(), headers: Vec::new(), json: None, timeout: PATIENCE }
}

/// The address of a port that refuses connections, for as long as the socket is kept.
pub fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}
