//! Helps to write workflows: lists a page's targets, and turns what a person does into a first draft.
//!
//! No chart runs here, and nothing passes the gate: it is the person who acts.

mod diary;
mod expect;
mod inputs;
mod listing;
mod writing;

use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::browser::{self, Browser, Context, Notice, Order, Tab, Verdict};
use crate::model::{Gesture, Hitch, Sight, TabId};
use diary::{Diary, Wire};
pub(crate) use listing::Listing;

/// How long the first page may take to load.
const LOADING_TIME: Duration = Duration::from_secs(30);

/// A browser with one tab, in which every request is let out.
pub(crate) struct Window {
    browser: Browser,
    context: Context,
    tab: Tab,
    wire: mpsc::UnboundedReceiver<(Instant, Wire)>,
    /// Ends a recording. The browser's death cancels it too.
    pub over: CancellationToken,
}

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Browser(#[from] browser::Error),
    #[error(transparent)]
    Page(#[from] Hitch),
}

impl Window {
    pub async fn open(options: &browser::Options) -> Result<Self, Error> {
        let browser = Browser::start(options).await?;
        let (notify, notices) = mpsc::unbounded_channel();
        let (tell, wire) = mpsc::unbounded_channel();
        let over = CancellationToken::new();
        tokio::spawn(let_all_out(notices, tell, over.clone()));
        let context = browser.context(notify).await?;
        let tab = context.open(TabId(0)).await?;
        Ok(Self { browser, context, tab, wire, over })
    }

    pub async fn visit(&self, url: &str) -> Result<(), Error> {
        let order = Order { timeout: LOADING_TIME, ..Order::default() };
        Ok(self.tab.perform(&Gesture::Goto(url.into()), order).await.map(drop)?)
    }

    /// Follows the person from `url` on, until the window closes or it is `over`, and gives the workflow.
    /// `show` is told of each move in words that hold nothing typed.
    pub async fn record(&mut self, url: &url::Url, name: &str, show: impl Fn(&str)) -> Result<String, Error> {
        let mut recording = self.tab.record();
        self.visit(url.as_str()).await?;
        show("Recording. Close the window, or press Ctrl-C here, when you are done.");
        let mut diary = Diary::new(url.as_str());
        let mut news = Vec::new();
        loop {
            let sight = recording.next(&self.over).await;
            // Placing a move in its frame takes a moment, in which the wire may have got ahead.
            let now = sight.as_ref().map(|(at, ..)| *at);
            news.extend(std::iter::from_fn(|| self.wire.try_recv().ok()));
            let due = news.extract_if(.., |(at, _)| now.is_none_or(|now| *at < now));
            due.for_each(|(at, wire)| diary.hear(at, wire));
            let Some((at, window, sight)) = sight else { break };
            if matches!(sight, Sight::Closed) && diary.is_main(&window) {
                break;
            }
            diary.see(at, window, sight).inspect(|words| show(words));
        }
        Ok(writing::workflow(name, url, diary))
    }

    pub async fn close(self) {
        self.context.close().await;
        self.browser.close().await;
    }
}

async fn let_all_out(
    mut notices: mpsc::UnboundedReceiver<Notice>,
    wire: mpsc::UnboundedSender<(Instant, Wire)>,
    over: CancellationToken,
) {
    while let Some(notice) = notices.recv().await {
        match notice {
            Notice::Ready { permit, .. } => _ = permit.send(true),
            Notice::Request { request, verdict, .. } => {
                _ = verdict.send(Verdict::Allow);
                _ = wire.send((Instant::now(), Wire::Left(request)));
            }
            Notice::Answered { answer, .. } => _ = wire.send((Instant::now(), Wire::Answered(answer))),
            Notice::Crashed { .. } => over.cancel(),
            _ => {}
        }
    }
}
