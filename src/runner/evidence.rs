//! What is kept of a failure, and what its message says of the page.

use std::time::Duration;

use super::Record;
use super::guard::senses;
use super::work::Work;
use crate::model::Signal;

/// A page that hangs must not keep its own failure from being reported.
const PATIENCE: Duration = Duration::from_secs(5);

impl Work {
    /// Gives the lines to add to the failure's message.
    pub async fn diagnose(&mut self, awaited: &[Signal]) -> String {
        let mut lines = Vec::new();
        let mut screenshot = None;
        if let Ok(tab) = self.tab() {
            for sense in awaited.iter().flat_map(senses) {
                let Ok(probe) = self.render(|scope| scope.probe(sense)) else { continue };
                let Ok(seen) = tokio::time::timeout(PATIENCE, tab.explain(&probe)).await else { break };
                lines.push(seen);
            }
            lines.dedup();
            lines.extend(Some(format!("Page: {}", self.url)).filter(|_| !self.url.is_empty()));
            screenshot = self.screenshot(format!("failure-{}.png", self.task.ticket.0)).await;
            lines.extend(
                screenshot
                    .iter()
                    .map(|name| format!("Screenshot: {}", self.desk.run.path().join(name).display())),
            );
        }
        let outline = tokio::time::timeout(PATIENCE, self.last_outline(awaited)).await.ok().flatten();
        self.records.push(Record::Evidence {
            url: self.url.clone(),
            screenshot,
            responses: Vec::new(),
            outline,
        });
        let lines: String =
            lines.iter().filter(|line| !line.is_empty()).map(|line| format!("\n{line}")).collect();
        self.desk.setup.vault.mask(&lines)
    }

    /// Puts a screenshot into the run's folder, and gives its name back if that worked.
    pub async fn screenshot(&self, name: String) -> Option<String> {
        let secrets = self.desk.setup.vault.secrets().values();
        let png = tokio::time::timeout(PATIENCE, self.tab().ok()?.screenshot(&secrets)).await.ok()?.ok()?;
        self.desk.run.write(&name, png).ok().map(|_| name)
    }
}
