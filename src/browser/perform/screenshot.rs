//! Screenshots, with whatever shows a secret blanked.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::Job;
use super::files::cannot;
use crate::browser::Tab;
use crate::model::Hitch;

const CAPTURE_TIME: Duration = Duration::from_secs(10);
/// In pixels. Chromium draws nothing larger in one piece.
const MAX_SIDE: f64 = 16_384.0;

impl Tab {
    /// A PNG of the viewport. Text and fields that show one of the secrets are blank in it.
    pub async fn screenshot(&self, secrets: &[String]) -> Result<Vec<u8>, Hitch> {
        self.capture(secrets, json!({})).await
    }

    async fn capture(&self, secrets: &[String], params: Value) -> Result<Vec<u8>, Hitch> {
        let core = &self.core;
        core.screen.draw_whole();
        let staying =
            core.until(Duration::from_secs(1), |state| (!state.is_leaving(&core.top)).then_some(()));
        staying.await?.ok_or_else(|| core.still_loading())?;
        let documents = Vec::from_iter(core.state().documents().filter(|_| !secrets.is_empty()).cloned());
        let captured = async {
            let conceal = json!({ "secrets": secrets });
            let blanked =
                documents.iter().map(|document| core.call(document, "conceal", &conceal, Duration::ZERO));
            for outcome in try_join_all(blanked).await? {
                outcome.value::<()>()?;
            }
            let shot: Value =
                core.session.call_within("Page.captureScreenshot", params, CAPTURE_TIME).await?;
            // A document that has come since was not blanked.
            if !documents.iter().all(|document| core.state().is_current(document)) {
                return Err(Hitch::Failed("the page was replaced during the screenshot".into()));
            }
            BASE64_STANDARD
                .decode(shot["data"].as_str().unwrap_or_default())
                .map_err(|error| Hitch::Failed(format!("the browser's screenshot is damaged: {error}")))
        };
        let captured = captured.await;
        documents.iter().for_each(|document| document.post("conceal", json!({ "secrets": [] })));
        captured
    }
}

impl Job<'_> {
    /// Saves the whole page, not only the viewport.
    pub(super) async fn save_screenshot(&mut self, path: &Path) -> Result<(), Hitch> {
        self.top_document().await?;
        let metrics: Value = self.core.session.call("Page.getLayoutMetrics", json!({})).await?;
        let side = |name: &str| metrics["cssContentSize"][name].as_f64().unwrap_or(1.0).clamp(1.0, MAX_SIDE);
        let clip = json!({ "x": 0, "y": 0, "width": side("width"), "height": side("height"), "scale": 1 });
        let secrets = self.tab.context.tabs().secrets.lock().clone();
        let png = self.tab.capture(&secrets, json!({ "clip": clip, "captureBeyondViewport": true })).await?;
        let failed = |error| cannot("save a screenshot to", path, error);
        tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await.map_err(failed)?;
        tokio::fs::write(path, png).await.map_err(failed)
    }
}
