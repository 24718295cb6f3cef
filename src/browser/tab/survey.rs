//! All that a tab shows, frames included, as a list and as numbered screenshots.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::json;

use super::messages::frame_in;
use super::{Document, Tab};
use crate::model::{ElementId, Hitch, ItemKind, Survey};

/// What is read of one page, at most.
const MOST_ITEMS: usize = 20_000;
const MOST_FRAMES: usize = 20;
const SURVEY_TIME: Duration = Duration::from_secs(5);

impl Tab {
    /// Lists what the page shows. Secrets are not masked.
    pub async fn survey(&self) -> Result<Survey, Hitch> {
        let errand = &json!({ "most": MOST_ITEMS });
        let call = |document| async move { self.core.call(&document, "survey", errand, SURVEY_TIME).await };
        let mut survey: Survey = self.ask(SURVEY_TIME, call).await?.value()?;
        self.add_frames(&mut survey, &mut MOST_FRAMES.clone()).await;
        Ok(survey)
    }

    /// Puts the items of each frame behind the frame's own. One that does not answer stays empty.
    fn add_frames<'a>(&'a self, survey: &'a mut Survey, frames_left: &'a mut usize) -> BoxFuture<'a, ()> {
        async move {
            let total = survey.items.len();
            for frame in std::mem::take(&mut survey.items) {
                let is_open = frame.kind == ItemKind::Frame && *frames_left > 0;
                survey.items.push(frame.clone());
                if !is_open {
                    continue;
                }
                *frames_left -= 1;
                let room = MOST_ITEMS.saturating_sub(total.max(survey.items.len()));
                let Some(mut inner) = self.survey_frame(&frame.element, room).await else { continue };
                self.add_frames(&mut inner, frames_left).await;
                survey.is_cut |= inner.is_cut;
                for mut item in inner.items {
                    (item.in_view, item.depth) = (item.in_view && frame.in_view, frame.depth);
                    item.is_marginal |= frame.is_marginal;
                    survey.items.push(item);
                }
            }
        }
        .boxed()
    }

    async fn survey_frame(&self, element: &ElementId, most: usize) -> Option<Survey> {
        let parent = self.document_of(element)?;
        let frame = frame_in(&parent, &element.0).await.ok()??;
        let document = self.core.state().document(&frame).cloned()?;
        self.core.call(&document, "survey", json!({ "most": most }), Duration::ZERO).await.ok()?.value().ok()
    }

    /// A screenshot of the viewport around each of `regions`, with the numbers drawn on their elements and
    /// the secrets blanked. The page is scrolled back afterwards, also if the future is dropped.
    pub async fn numbered_screenshots(
        &self,
        regions: &[ElementId],
        numbers: &[(ElementId, usize)],
        secrets: &[String],
    ) -> Result<Vec<Vec<u8>>, Hitch> {
        let touched = Touched(self.core.state().documents().cloned().collect());
        touched.0.iter().for_each(|document| document.post("bringUp", json!({ "element": "" })));
        let mut shots = Vec::new();
        for region in regions {
            let Some(document) = self.document_of(region) else { continue };
            self.core.call(&document, "bringUp", json!({ "element": region }), Duration::ZERO).await?;
            for document in &touched.0 {
                self.core
                    .call(document, "drawNumbers", json!({ "numbers": numbers }), Duration::ZERO)
                    .await?;
            }
            shots.push(self.screenshot(secrets).await?);
        }
        Ok(shots)
    }

    fn document_of(&self, element: &ElementId) -> Option<Document> {
        self.core.state().document_of(&element.0)
    }
}

/// The documents that have to be put back as they were.
struct Touched(Vec<Document>);

impl Drop for Touched {
    fn drop(&mut self) {
        for document in &self.0 {
            document.post("drawNumbers", json!({ "numbers": [] }));
            document.post("bringUp", json!({ "element": null }));
        }
    }
}
