//! Choosing from a dropdown that the page has built itself: open it, find the option, click it, read it back.

use std::time::Duration;

use serde_json::json;

use super::Job;
use super::aim::{Intent, Quest, Target, Way};
use crate::browser::tab::Outcome;
use crate::model::{Hitch, Pattern};

/// How long an option gets to show up by itself, before it is typed or scrolled for.
const OPENING_TIME: Duration = Duration::from_millis(400);

impl Job<'_> {
    /// `None` if the click that was to open the dropdown did not land.
    pub(super) async fn choose(
        &mut self,
        quest: &mut Quest,
        control: &Target,
    ) -> Result<Option<Outcome>, Hitch> {
        if control.way == Way::Dropdown && self.click_once(quest, control, None).await?.is_none() {
            return Ok(None);
        }
        let name = quest.option.clone().unwrap_or_else(|| Pattern::literal(""));
        let option = json!({ "by": "option", "of": control.element, "name": name });
        let new_quest = |job: &Self, intent| Quest {
            within: Some(control.document.clone()),
            ..job.quest(&option, intent)
        };

        let mut glance = Quest { limit: OPENING_TIME.min(self.patience()), ..new_quest(self, Intent::Hover) };
        if !self.reveal(&mut glance).await? && !self.type_to_filter(control, &name).await? {
            self.search(&mut new_quest(self, Intent::Hover)).await?;
        }
        let chosen = self.click_until_landed(&mut new_quest(self, Intent::Click)).await?;
        let errand = json!({
            "control": control.element,
            "locator": quest.locator,
            "option": chosen.element,
            "name": chosen.aim.name,
        });
        self.call_after_input(&control.document, "readChoice", errand).await.map(Some)
    }

    /// A dropdown with a text box shows a long list's options only once their start is typed.
    async fn type_to_filter(&mut self, control: &Target, name: &Pattern) -> Result<bool, Hitch> {
        let text = name.0.iter().map(|piece| piece.trim()).find(|piece| !piece.is_empty());
        let found = self.call(&control.document, "filterBox", &control.element, Duration::ZERO).await?;
        let (Some(text), Ok(Some(id))) = (text, found.value::<Option<String>>()) else { return Ok(false) };
        let mut quest = self.quest(json!({ "by": "element", "id": id }), Intent::Type);
        quest.within = Some(control.document.clone());
        loop {
            let field = self.acquire(&mut quest).await?;
            if Box::pin(self.work(&mut quest, &field, text)).await?.is_some() {
                control.document.post("forgetFields", true);
                return Ok(true);
            }
        }
    }
}
