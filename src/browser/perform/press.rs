//! Clicks, hovers and key presses. Each lands exactly once on the element meant, or says why not.

use serde_json::json;

use super::Job;
use super::aim::{Intent, Quest, Target};
use super::input::{self, Button};
use crate::browser::tab::Outcome;
use crate::model::{Chord, Hitch, Locator};

impl Job<'_> {
    pub(super) async fn click(&mut self, locator: &Locator, intent: Intent) -> Result<(), Hitch> {
        let mut quest = self.quest(locator, intent);
        // An element that the page pointed out is an overlay's control, and no part of the form at hand.
        quest.refill = intent != Intent::RightClick && !matches!(locator, Locator::Element { .. });
        self.click_until_landed(&mut quest).await?;
        if quest.refill {
            self.core.state().forget_filled();
        }
        Ok(())
    }

    pub(super) async fn click_until_landed(&mut self, quest: &mut Quest) -> Result<Target, Hitch> {
        loop {
            let target = self.acquire(quest).await?;
            if self.click_once(quest, &target, None).await?.is_some() {
                return Ok(target);
            }
        }
    }

    /// `None` if the click was swallowed.
    pub(super) async fn click_once(
        &mut self,
        quest: &mut Quest,
        target: &Target,
        wanted: Option<&str>,
    ) -> Result<Option<Outcome>, Hitch> {
        let (button, clicks) = match quest.intent {
            Intent::DoubleClick => (Button::Left, 2),
            Intent::RightClick => (Button::Right, 1),
            _ => (Button::Left, 1),
        };
        let sent = target.mouse.click(button, clicks).await;
        self.after_input(quest, target, sent, wanted).await
    }

    /// Lets the page react, and gives what it then says. `None` if the input did not land.
    pub(super) async fn after_input(
        &mut self,
        quest: &mut Quest,
        target: &Target,
        sent: Result<(), Hitch>,
        wanted: Option<&str>,
    ) -> Result<Option<Outcome>, Hitch> {
        let settled = match sent {
            Ok(()) => self.settle(&target.document, wanted).await,
            Err(hitch) => Err(hitch),
        };
        // With no word from the page, the input may have landed.
        let outcome = settled.inspect_err(|_| self.landed = true)?;
        Ok(self.has_landed(quest, target)?.then_some(outcome))
    }

    pub(super) async fn hover(&mut self, locator: &Locator) -> Result<(), Hitch> {
        let mut quest = self.quest(locator, Intent::Hover);
        loop {
            let target = self.acquire(&mut quest).await?;
            if self.admit(&mut quest, &target).await? {
                target.mouse.arrive().await?;
                return self.settle(&target.document, None).await.map(drop);
            }
        }
    }

    /// The anchor check, for input that has no event of its own to check.
    pub(super) async fn admit(&mut self, quest: &mut Quest, target: &Target) -> Result<bool, Hitch> {
        self.call_after_input(&target.document, "admit", json!({})).await?;
        self.has_landed(quest, target)
    }

    pub(super) async fn press(&mut self, chord: &str) -> Result<(), Hitch> {
        let chord: Chord = chord.parse().map_err(|error| Hitch::Failed(format!("{error}")))?;
        let mut quest = self.quest(json!({ "by": "css", "selector": ":root" }), Intent::Press);
        quest.refill = chord.key.name != "Escape";
        loop {
            let target = self.acquire(&mut quest).await?;
            let sent = input::press(&target.document.session, &chord).await;
            if self.after_input(&mut quest, &target, sent, None).await?.is_none() {
                continue;
            }
            // What becomes of a field after such a key is the key's doing, and no wiping.
            if chord.key.name == "Enter" || chord.is_shortcut() {
                self.core.state().forget_filled();
            } else if chord.key.name != "Tab" {
                target.document.post("forgetFields", true);
            }
            return Ok(());
        }
    }
}
