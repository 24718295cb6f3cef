//! Finds, for elements in any frame, locators that match them and nothing else.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Core, Document, Tab, new_ticket};
use crate::model::{ElementId, Hitch, Locator};

/// How long the page may wait for its frames to answer.
const FRAME_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Deserialize, Serialize)]
struct Located {
    id: ElementId,
    /// Best first.
    locators: Vec<Locator>,
}

impl Tab {
    /// A locator for each element that a target can reach. The top document has proved every one.
    pub async fn pinpoint(&self, elements: &[ElementId]) -> Result<Vec<Option<Locator>>, Hitch> {
        let core = &self.core;
        let mut by_document = BTreeMap::new();
        for (position, element) in elements.iter().enumerate() {
            let Some(document) = core.state().document_of(&element.0) else { continue };
            by_document.entry(document.id.clone()).or_insert((document, Vec::new())).1.push(position);
        }
        let mut located = vec![None; elements.len()];
        for (document, positions) in by_document.into_values() {
            let Some(frames) = core.frames_around(&document).await else { continue };
            let ids: Vec<_> = positions.iter().map(|&position| &elements[position]).collect();
            let found: Vec<Option<Located>> =
                core.errand(&document, "pinpointAll", json!({ "ids": ids })).await?;
            for (position, mut found) in positions.into_iter().zip(found) {
                if let Some(Located { locators, .. }) = &mut found {
                    locators.extend(locators.first().map(|plain| inside(&frames, plain.clone())));
                }
                located[position] = found;
            }
        }
        core.errand(&core.ready_document(FRAME_TIME).await?, "prove", json!({ "located": located })).await
    }
}

impl Core {
    /// The frames that lead to a document, innermost first. `None` if one of them is hidden or gone.
    pub(super) async fn frames_around(&self, document: &Document) -> Option<Vec<Locator>> {
        let (mut frames, mut frame) = (Vec::new(), document.frame.clone());
        while *frame != *self.top {
            let parent = self.state().parent_document(&frame)?.clone();
            let holder: Option<_> =
                self.errand(&parent, "pinpointFrame", json!({ "frame": frame })).await.ok()?;
            frames.push(holder?);
            frame = parent.frame;
        }
        Some(frames)
    }

    async fn errand<T: DeserializeOwned>(
        &self,
        document: &Document,
        command: &str,
        mut errand: Value,
    ) -> Result<T, Hitch> {
        (errand["ticket"], errand["timeout"]) = (new_ticket().into(), json!(FRAME_TIME.as_millis()));
        self.call(document, command, errand, FRAME_TIME).await?.value()
    }
}

/// A locator of a frame's document, as the top document has to put it.
pub(super) fn inside(frames: &[Locator], locator: Locator) -> Locator {
    frames
        .iter()
        .fold(locator, |inner, frame| Locator::Within { outer: frame.clone().into(), inner: inner.into() })
}
