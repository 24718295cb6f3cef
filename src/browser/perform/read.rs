//! Reading from the page, and scrolling through lists that show their rows only bit by bit.

use std::time::Duration;

use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Job;
use super::aim::{Intent, Quest};
use super::navigate::aim_at;
use crate::browser::tab::Outcome;
use crate::model::{Column, Hitch, Locator, Part};

/// How long the page gets to draw its rows after each stride: on the first pass, and on the second.
const PACES: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(200)];
/// How long a list that has been scrolled to its end gets to grow.
const GROWING_TIME: Duration = Duration::from_millis(600);
/// An endless feed is given up after this many strides.
const MAX_STRIDES: u32 = 10_000;
/// A list whose rows keep coming is given up after this many of the state's timeouts.
const LIST_TIMEOUTS: u32 = 20;

/// Rows in a frame: its document, and the locator that finds them there.
#[derive(Deserialize)]
struct FarRows {
    only: String,
    locator: Value,
}

impl Job<'_> {
    pub(super) async fn read(&mut self, locator: &Locator, part: &Part) -> Result<Value, Hitch> {
        self.inquire(&mut self.quest(locator, Intent::Hover), "read", json!({ "part": part })).await
    }

    /// Repeats an errand that sends no input, until it is done.
    async fn inquire(&mut self, quest: &mut Quest, command: &str, extra: Value) -> Result<Value, Hitch> {
        loop {
            match self.seek(quest, command, extra.clone()).await?.1 {
                Outcome::Done { value } => return Ok(value),
                outcome => self.endure(quest, outcome)?,
            }
        }
    }

    pub(super) async fn read_all(&mut self, rows: &Locator, columns: &[Column]) -> Result<Value, Hitch> {
        let _traffic = self.core.report_traffic();
        let mut quest = self.quest(rows, Intent::Hover);
        let value = self.inquire(&mut quest, "locateRows", json!({})).await?;
        let places: Vec<Option<FarRows>> = Outcome::Done { value }.value()?;
        let (mut all, began) = (Vec::new(), Instant::now());
        for place in places {
            let (document, locator) = match place {
                Some(FarRows { only, locator }) => (self.core.state().document_of(&only), locator),
                None => (self.core.state().document(&self.core.top).cloned(), json!(rows)),
            };
            let replaced = || Hitch::TimedOut("the page was replaced while its list was being read".into());
            let document = document.ok_or_else(replaced)?;
            let hears =
                *document.frame != *self.core.top || self.is_listened_to(&document, Value::Null).await;
            let extra = json!({ "locator": locator, "columns": columns, "hearsScrolling": hears });
            let errand = self.errand(&quest, self.order.timeout, extra);
            loop {
                match self.call(&document, "harvestRows", &errand, self.order.timeout).await? {
                    Outcome::Gone => return Err(replaced()),
                    Outcome::Late { why } => return Err(Hitch::TimedOut(self.core.with_address(&why))),
                    outcome => match outcome.value::<Option<Vec<Value>>>()? {
                        Some(rows) => break all.extend(rows),
                        None if began.elapsed() < self.order.timeout * LIST_TIMEOUTS => continue,
                        None => {
                            return Err(Hitch::Failed(format!(
                                "the list had not ended after {LIST_TIMEOUTS} times the state's timeout, which is \
                                 the limit. If it has an end, give the state a longer timeout"
                            )));
                        }
                    },
                }
            }
        }
        Ok(all.into())
    }

    pub(super) async fn scroll_to(&mut self, locator: &Locator) -> Result<(), Hitch> {
        let top = self.top_document().await?;
        let url = self.core.state().url.clone();
        self.permit(aim_at(&url)).await?;
        self.begin(Some(&top), false);
        self.start_watches(&top).await?;
        // Scrolling does no harm, so it can be called off to the last.
        self.search(&mut self.quest(locator, Intent::Hover)).await?;
        self.landed = true;
        self.settle(&top, None).await.map(drop)
    }

    /// Scrolls every list that could hold the target, until the target is there and in view.
    pub(super) async fn search(&mut self, quest: &mut Quest) -> Result<(), Hitch> {
        let floor = self.core.network.open_requests();
        let mut strides = 0;
        for (pass, pace) in PACES.into_iter().enumerate() {
            let mut moved = pass == 0 || self.sweep(quest, true).await?;
            let mut stuck_since = Instant::now();
            while stuck_since.elapsed() < GROWING_TIME.min(self.patience()) && strides < MAX_STRIDES {
                (quest.began, quest.limit) = (Instant::now(), if moved { pace } else { PACES[1] / 4 });
                if self.reveal(quest).await? {
                    return Ok(());
                }
                let fetching = self.core.network.open_requests() > floor;
                if fetching {
                    let loaded = self.core.until(self.patience(), |_| {
                        (self.core.network.open_requests() <= floor).then_some(())
                    });
                    if self.cancellable(loaded).await?.is_some() {
                        stuck_since = Instant::now();
                        continue;
                    }
                }
                moved = self.sweep(quest, false).await?;
                if moved {
                    (stuck_since, strides) = (Instant::now(), strides + 1);
                }
            }
        }
        (quest.began, quest.limit) = (Instant::now(), self.order.timeout);
        // A list may still grow late, and then has to be scrolled on.
        while !quest.left().is_zero() && strides < MAX_STRIDES {
            let mut glance = Quest {
                within: quest.within.clone(),
                limit: PACES[1],
                ..self.quest(&quest.locator, quest.intent)
            };
            if self.reveal(&mut glance).await? {
                return Ok(());
            }
            if self.sweep(quest, false).await? {
                (quest.began, strides) = (Instant::now(), strides + 1);
            }
        }
        quest.limit = Duration::ZERO;
        self.inquire(quest, "reveal", json!({ "explain": true })).await.map(drop)
    }

    /// Brings the target into view, if it turns up within the quest's limit.
    pub(super) async fn reveal(&mut self, quest: &mut Quest) -> Result<bool, Hitch> {
        match self.seek(quest, "reveal", json!({})).await?.1 {
            Outcome::Done { .. } => Ok(true),
            Outcome::Covered { overlay } if !self.landed => Err(Hitch::Covered(overlay)),
            Outcome::Failed { why } => Err(Hitch::Failed(why)),
            _ => Ok(false),
        }
    }

    /// Scrolls the lists one stride on, or back to their tops. Says whether any moved.
    async fn sweep(&self, quest: &Quest, rewind: bool) -> Result<bool, Hitch> {
        let documents: Vec<_> = match &quest.within {
            Some(document) => vec![document.clone()],
            None => self.core.state().documents().cloned().collect(),
        };
        let errand = json!({ "locator": quest.locator, "rewind": rewind });
        let sweeps =
            documents.iter().map(|document| self.core.call(document, "sweep", &errand, Duration::ZERO));
        let outcomes = self.cancellable(try_join_all(sweeps)).await?;
        Ok(outcomes.into_iter().any(|outcome| outcome.value().unwrap_or(false)))
    }
}
