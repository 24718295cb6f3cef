//! Filling, typing and checking, each read back, and done again if the page wipes it before the next click.

use std::time::Duration;

use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::aim::{Intent, Quest, Target, Way};
use super::{Job, Order, input};
use crate::browser::tab::{Document, Filled, Outcome};
use crate::model::{Chord, Gesture, Hitch, Key};

/// How often one key is sent again when the focus was elsewhere as it arrived.
const KEY_TRIES: u32 = 3;
const MAX_SLIDER_STEPS: u32 = 10_000;

/// What the page says between two keys.
#[derive(Deserialize)]
struct Typed {
    keys: u64,
    value: Option<String>,
}

impl Job<'_> {
    /// Gives what the control holds afterwards.
    pub(super) async fn edit(&mut self, gesture: &Gesture) -> Result<Option<String>, Hitch> {
        let (locator, intent, text) = match gesture {
            Gesture::Fill(locator, text) => (locator, Intent::Fill, text.as_str()),
            Gesture::Type(locator, text) => (locator, Intent::Type, text.as_str()),
            Gesture::Check(locator, true) => (locator, Intent::Check, ""),
            Gesture::Check(locator, false) => (locator, Intent::Uncheck, ""),
            Gesture::Select(locator, _) => (locator, Intent::Select, ""),
            _ => unreachable!("only gestures that edit a control come here"),
        };
        let mut quest = self.quest(locator, intent);
        quest.is_secret = self.tab.context.tabs().secrets.lock().iter().any(|secret| text.contains(secret));
        if let Gesture::Select(_, option) = gesture {
            quest.option = Some(option.clone());
        }
        let (target, outcome, requests) = loop {
            let target = self.acquire(&mut quest).await?;
            let requests = self.core.network.open_requests();
            if let Some(outcome) = self.work(&mut quest, &target, text).await? {
                break (target, outcome, requests);
            }
        };
        // The change has sent the page on, and there is nothing left to read.
        let held: Option<String> = if matches!(outcome, Outcome::Gone) { None } else { outcome.value()? };
        if intent == Intent::Select && self.core.state().effects.navigated.is_empty() {
            // A choice often fetches the options of the next list, which still shows those of the last choice.
            let fetched = |_: &mut _| (self.core.network.open_requests() <= requests).then_some(());
            self.core.until(self.read_back_time(), fetched).await?;
        }

        let mut state = self.core.state();
        let mut filled = std::mem::take(&mut state.filled);
        filled.retain(|it| {
            it.ticket != self.ticket
                && (state.is_current(&it.document) || it.url.as_ref() == Some(&state.url))
        });
        let repeatable =
            state.effects.navigated.is_empty() && held.as_deref() != Some("") && !text.ends_with('\n');
        filled.push(Filled {
            ticket: self.ticket,
            gesture: gesture.clone(),
            document: target.document,
            origin: target.aim.origin,
            url: repeatable.then(|| state.url.clone()),
            record: json!({ "ticket": self.ticket, "locator": locator, "after": held }),
        });
        state.filled = filled;
        // A mask may have made of a secret something that is no longer recognised as one.
        Ok(held.filter(|_| !quest.is_secret))
    }

    /// Works the control in the way that the page asks for. `None` if nothing landed.
    pub(super) async fn work(
        &mut self,
        quest: &mut Quest,
        target: &Target,
        text: &str,
    ) -> Result<Option<Outcome>, Hitch> {
        match target.way {
            Way::Nothing | Way::Files => {
                self.call_off();
                Ok(Some(Outcome::Done { value: json!(quest.intent == Intent::Check).to_string().into() }))
            }
            Way::Pointer => self.click_once(quest, target, Some(text)).await,
            Way::Script => {
                let errand = json!({ "text": text, "option": quest.option });
                match self.call_after_input(&target.document, "setValue", errand).await? {
                    Outcome::Failed { why } if self.core.state().effects.landed.is_none() => {
                        Err(Hitch::Failed(why))
                    }
                    outcome => Ok(self.has_landed(quest, target)?.then_some(outcome)),
                }
            }
            Way::Dropdown | Way::List => self.choose(quest, target).await,
            Way::Keys | Way::Editor | Way::Slider => {
                let entered = self.call_after_input(&target.document, "enter", json!({})).await?;
                if !self.has_landed(quest, target)? {
                    return Ok(None);
                }
                let held: Option<String> = entered.value()?;
                self.enter_text(target, text, &held.unwrap_or_default()).await?;
                // Keys such as Enter and Tab do more than write.
                let wanted =
                    Some(text).filter(|text| target.way != Way::Keys || !text.contains(['\n', '\t']));
                self.settle(&target.document, wanted).await.map(Some)
            }
        }
    }

    /// The field has the focus, and what it `held` is selected.
    async fn enter_text(&mut self, target: &Target, text: &str, held: &str) -> Result<(), Hitch> {
        let session = &target.document.session;
        match target.way {
            Way::Slider => self.slide(&target.document, text, held).await,
            _ if text.is_empty() => input::press_named(session, "Backspace").await,
            Way::Editor => input::insert(session, text).await,
            _ => self.type_keys(&target.document, text).await,
        }
    }

    async fn type_keys(&mut self, document: &Document, text: &str) -> Result<(), Hitch> {
        let mut arrived = 0;
        let mut characters = text.replace("\r\n", "\n").chars().collect::<Vec<_>>().into_iter().peekable();
        let mut tries = 0;
        while let Some(&character) = characters.peek() {
            let chord = Chord { modifiers: Vec::new(), key: Key::typing(character) };
            input::press(&document.session, &chord).await?;
            let is_last = characters.len() == 1;
            match self.typed(document, character == '\t', is_last).await? {
                Some(Typed { keys, .. }) if keys > arrived => {
                    (arrived, tries, _) = (keys, 0, characters.next())
                }
                Some(_) if tries < KEY_TRIES => tries += 1,
                None if is_last => break,
                _ => {
                    return Err(Hitch::Failed(
                        "the field lost the focus or went away during the typing".into(),
                    ));
                }
            }
        }
        Ok(())
    }

    /// `None` if the field is gone.
    async fn typed(&mut self, document: &Document, follow: bool, last: bool) -> Result<Option<Typed>, Hitch> {
        match self.call_after_input(document, "nextKey", json!({ "follow": follow, "last": last })).await? {
            Outcome::Gone => Ok(None),
            outcome => outcome.value(),
        }
    }

    /// A slider that is no `input` can only be moved step by step.
    async fn slide(&mut self, document: &Document, text: &str, held: &str) -> Result<(), Hitch> {
        let goal: f64 = text.trim().parse().map_err(|_| Hitch::Failed("a slider takes a number".into()))?;
        let mut at: f64 = held.parse().unwrap_or_default();
        let key = if goal > at { "ArrowUp" } else { "ArrowDown" };
        for _ in 0..MAX_SLIDER_STEPS {
            if (key == "ArrowUp" && at >= goal) || (key == "ArrowDown" && at <= goal) {
                break;
            }
            input::press_named(&document.session, key).await?;
            match self.typed(document, false, false).await?.and_then(|it| it.value?.parse().ok()) {
                Some(now) if now != at => at = now,
                _ => break,
            }
        }
        Ok(())
    }

    /// Tells a page that has loaded itself again what had been filled in. Says whether there was anything.
    pub(super) fn recall_filled(&self, document: &Document) -> bool {
        let state = &mut *self.core.state();
        let mut any = false;
        for filled in &mut state.filled {
            let is_replaced = filled.document.frame == document.frame && filled.document.id != document.id;
            if is_replaced && filled.url.as_ref() == Some(&state.url) {
                document.post("recall", &filled.record);
                (filled.document, any) = (document.clone(), true);
            }
        }
        any
    }

    /// The gestures that the page has undone in other documents than the one that is about to get input.
    pub(super) async fn wiped_elsewhere(&mut self, here: &Document) -> Result<Option<Vec<u64>>, Hitch> {
        let mut others: Vec<_> = {
            let state = self.core.state();
            let documents = state.filled.iter().map(|filled| &filled.document);
            documents
                .filter(|it| it.id != here.id && state.ready_document(&it.frame).is_some())
                .cloned()
                .collect()
        };
        others.dedup_by(|a, b| a.id == b.id);
        for document in others {
            let tickets: Vec<u64> =
                self.call(&document, "wiped", (), Duration::ZERO).await?.value().unwrap_or_default();
            if !tickets.is_empty() {
                return Ok(Some(tickets));
            }
        }
        Ok(None)
    }

    /// Carries out earlier gestures again, under the permits that they had.
    pub(super) fn refill<'a>(&'a mut self, tickets: &'a [u64]) -> BoxFuture<'a, Result<(), Hitch>> {
        Box::pin(async move {
            self.call_off();
            let wiped = Vec::from_iter(
                self.core.state().filled.iter().filter(|it| tickets.contains(&it.ticket)).cloned(),
            );
            for Filled { ticket, gesture, origin, .. } in wiped {
                tracing::debug!("filling a field again that the page has wiped");
                let order = Order { arm: Vec::new(), dialog: Default::default(), ..self.order.clone() };
                let mut job = Job::new(self.tab, order);
                (job.ticket, job.repeats_in) = (ticket, Some(origin));
                job.carry_out(&gesture).await?;
            }
            Ok(())
        })
    }
}
