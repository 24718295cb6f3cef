//! Drives a tab directly, as a run would that allows everything, and keeps what the browser says.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rutter::browser::{Browser, Context, Notice, Options, Order, Report, Tab, Verdict};
use rutter::model::{Aim, Gesture, Hitch, Locator, Overlay, Part, Pattern, Probe, TabId, WatchId};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::site::{PATIENCE, Routes, Site};

/// For a wait that is meant to run out.
pub const BRIEF: Duration = Duration::from_millis(700);

pub async fn browser() -> Browser {
    let executable = std::env::var_os("RUTTER_BROWSER").map(Into::into);
    Browser::start(&Options { executable, ..Options::default() }).await.unwrap()
}

/// A tab in a context of its own, and the site that it is on.
pub struct Driver {
    pub site: Site,
    pub context: Context,
    pub tab: Tab,
    heard: watch::Receiver<Heard>,
    flushes: mpsc::UnboundedSender<oneshot::Sender<()>>,
}

#[derive(Clone, Debug, Default)]
pub struct Heard {
    pub readings: Vec<(WatchId, bool)>,
    pub aims: Vec<Aim>,
    pub masks: Vec<Overlay>,
    pub dialogs: Vec<(String, bool)>,
    pub addresses: Vec<String>,
    pub storms: usize,
}

impl Driver {
    /// Opens a site of one page.
    pub async fn on(browser: &Browser, html: &str) -> Self {
        Self::on_site(browser, Site::new().page("/", html)).await
    }

    /// Opens a site's front page.
    pub async fn on_site(browser: &Browser, routes: Routes) -> Self {
        let (notices, inbox) = mpsc::unbounded_channel();
        let (flushes, flush_requests) = mpsc::unbounded_channel();
        let (record, heard) = watch::channel(Heard::default());
        tokio::spawn(listen(inbox, flush_requests, record));
        let context = browser.context(notices).await.unwrap();
        let tab = context.open(TabId(0)).await.unwrap();
        let driver = Self { site: routes.start().await, context, tab, heard, flushes };
        driver.does(Gesture::Goto(driver.site.at("/"))).await;
        driver
    }

    #[track_caller]
    pub fn does(&self, gesture: Gesture) -> impl Future<Output = Report> {
        let place = std::panic::Location::caller();
        async move {
            let done = self.tab.perform(&gesture, order()).await;
            done.unwrap_or_else(|hitch| panic!("{gesture:?} at {place}: {hitch:?}"))
        }
    }

    /// Why a gesture fails. It is given little time.
    pub async fn refuses(&self, gesture: Gesture) -> Hitch {
        let result = self.tab.perform(&gesture, Order { timeout: BRIEF, ..order() }).await;
        result.expect_err(&format!("{gesture:?} should have failed"))
    }

    /// Arms probes with a gesture.
    pub async fn arms<const N: usize>(&self, gesture: Gesture, probes: [Probe; N]) -> [WatchId; N] {
        let ids = [(); N].map(|()| new_watch());
        let arm = ids.into_iter().zip(probes).collect();
        let done = self.tab.perform(&gesture, Order { arm, ..order() }).await;
        done.unwrap_or_else(|hitch| panic!("{gesture:?}: {hitch:?}"));
        ids
    }

    pub async fn text_of(&self, locator: Locator) -> Value {
        self.does(Gesture::Read(locator, Part::Content)).await.value
    }

    pub async fn runs(&self, source: &str) -> Value {
        self.does(js(source)).await.value
    }

    pub async fn holds(&self, probe: Probe) -> bool {
        self.tab.holds(&[probe], PATIENCE).await.unwrap()[0]
    }

    /// All that the browser has said so far.
    pub async fn heard(&self) -> Heard {
        let (flushed, wait) = oneshot::channel();
        self.flushes.send(flushed).unwrap();
        wait.await.unwrap();
        self.heard.borrow().clone()
    }

    /// What a watch has reported so far.
    pub async fn readings(&self, id: WatchId) -> Vec<bool> {
        self.heard()
            .await
            .readings
            .iter()
            .filter(|(watch, _)| *watch == id)
            .map(|(_, value)| *value)
            .collect()
    }

    pub async fn awaits(&self, what: &str, test: impl Fn(&Heard) -> bool) {
        let mut heard = self.heard.clone();
        let came = tokio::time::timeout(PATIENCE, heard.wait_for(|heard| test(heard))).await.is_ok();
        assert!(came, "expected {what}, and heard {:?}", self.heard().await);
    }

    pub async fn awaits_true(&self, id: WatchId) {
        self.awaits(&format!("{id:?} to hold"), |heard| heard.readings.contains(&(id, true))).await;
    }

    /// The page has noted exactly this, and has nothing more on its way.
    pub async fn noted(&self, expected: &[&str]) {
        if !expected.is_empty() {
            self.site.await_notes(expected.len()).await;
        }
        self.runs("await fetch('/after-the-notes')").await;
        assert_eq!(self.site.notes(), expected);
    }

    pub async fn close(self) {
        self.context.close().await;
    }
}

/// Opens a page, carries out gestures, and checks what the page noted.
pub async fn check<const N: usize>(browser: &Browser, html: &str, gestures: [Gesture; N], notes: &[&str]) {
    println!("{html}");
    let driver = Driver::on(browser, html).await;
    for gesture in gestures {
        driver.does(gesture).await;
    }
    driver.noted(notes).await;
    driver.close().await;
}

/// Opens a page, and checks that a gesture fails with these words and that the page noted nothing.
pub async fn check_refused(browser: &Browser, html: &str, gesture: Gesture, words: &str) {
    let driver = Driver::on(browser, html).await;
    let message = driver.refuses(gesture).await.to_string();
    assert!(message.contains(words), "expected {words:?} in {message:?} for {html}");
    driver.noted(&[]).await;
    driver.close().await;
}

async fn listen(
    mut inbox: mpsc::UnboundedReceiver<Notice>,
    mut flushes: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    record: watch::Sender<Heard>,
) {
    loop {
        tokio::select! {
            biased;
            Some(notice) = inbox.recv() => record.send_modify(|heard| heard.take(notice)),
            Some(flushed) = flushes.recv() => drop(flushed.send(())),
            else => return,
        }
    }
}

impl Heard {
    fn take(&mut self, notice: Notice) {
        match notice {
            Notice::Request { request, verdict, .. } => {
                let _ = verdict.send(if request.url.ends_with("/forbidden") {
                    Verdict::Block
                } else {
                    Verdict::Allow
                });
            }
            Notice::Ready { aim, permit, .. } => {
                let _ = permit.send(aim.name != "Forbidden");
                self.aims.push(aim);
            }
            Notice::Readings(readings) => self.readings.extend(readings),
            Notice::Masked { overlay, .. } => self.masks.push(overlay),
            Notice::Dialog { message, refused, .. } => self.dialogs.push((message, refused)),
            Notice::Navigated { url, .. } => self.addresses.push(url),
            Notice::Storm { .. } => self.storms += 1,
            _ => {}
        }
    }
}

pub fn order() -> Order {
    Order { timeout: PATIENCE / 6, ..Order::default() }
}

pub fn new_watch() -> WatchId {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    WatchId(NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn pattern(text: &str) -> Pattern {
    Pattern::with_wildcards(text)
}

pub fn named(role: &str, name: &str) -> Locator {
    Locator::Role { role: role.into(), name: Some(pattern(name)) }
}

pub fn role(role: &str) -> Locator {
    Locator::Role { role: role.into(), name: None }
}

pub fn button(name: &str) -> Locator {
    named("button", name)
}

pub fn field(label: &str) -> Locator {
    Locator::Field { label: pattern(label) }
}

pub fn text(words: &str) -> Locator {
    Locator::Text { words: pattern(words) }
}

pub fn css(selector: &str) -> Locator {
    Locator::Css { selector: selector.into() }
}

pub fn within(outer: Locator, inner: Locator) -> Locator {
    Locator::Within { outer: outer.into(), inner: inner.into() }
}

pub fn having(target: Locator, words: &str) -> Locator {
    Locator::Having { target: target.into(), words: pattern(words) }
}

pub fn nth(target: Locator, n: i64) -> Locator {
    Locator::Nth { target: target.into(), n }
}

pub fn click(name: &str) -> Gesture {
    Gesture::Click(button(name))
}

pub fn fill(label: &str, text: &str) -> Gesture {
    Gesture::Fill(field(label), text.into())
}

pub fn press(chord: &str) -> Gesture {
    Gesture::Press(chord.into())
}

pub fn js(source: &str) -> Gesture {
    Gesture::Js { source: source.into(), vars: Value::Null }
}
