//! Dragging, both where the page follows the mouse itself and where it uses HTML drag and drop.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::SetInterceptDragsParams;
use serde_json::{Value, json};

use super::Job;
use super::aim::{Intent, Target};
use super::input::{self, Mouse};
use crate::browser::tab::Point;
use crate::model::{Hitch, Locator};

/// Far enough, in pixels, for any page to take a press for the start of a drag.
const NUDGES: [f64; 2] = [6.0, 12.0];
/// Sortable lists and sliders follow the pointer on its way, and not only at its end.
const STEPS: u32 = 4;
const OVERSHOOT: f64 = 2.0;
/// Pages swallow clicks for a moment after a drag, lest its own release count as one.
const AFTERMATH: Duration = Duration::from_millis(80);

impl Job<'_> {
    pub(super) async fn drag(&mut self, from: &Locator, to: &Locator) -> Result<(), Hitch> {
        let mut quest = self.quest(from, Intent::Grab);
        let source = loop {
            let source = self.acquire(&mut quest).await?;
            source.mouse.grab().await?;
            self.call_after_input(&source.document, "drawn", json!({})).await?;
            if self.has_landed(&mut quest, &source)? {
                break source;
            }
            source.mouse.let_go().await?;
        };
        // The browser would otherwise hand an HTML drag to the operating system, and wait for a real mouse.
        let intercept = |on| source.mouse.session.post(SetInterceptDragsParams::new(on));
        intercept(true);
        let dropped = self.carry(&source, to).await;
        if dropped.is_err() {
            self.put_back(&source).await?;
        }
        intercept(false);
        dropped?;
        tokio::time::sleep(AFTERMATH).await;
        self.settle(&source.document, None).await.map(drop)
    }

    async fn carry(&mut self, source: &Target, to: &Locator) -> Result<(), Hitch> {
        let mut mouse = source.mouse.clone();
        for nudge in NUDGES {
            mouse.point = Point { x: source.mouse.point.x + nudge, y: source.mouse.point.y + nudge / 2.0 };
            if self.core.state().effects.dragged.is_none() {
                mouse.pull().await?;
            }
        }
        self.call_after_input(&source.document, "drawn", json!({})).await?;
        // A place to drop may show up, or move, only once the drag has begun.
        let mut goal = self.aim(&mut self.quest(to, Intent::Drop)).await?;
        // A list puts an item behind another only once it has passed that one's middle.
        let (across, down) = (goal.in_tab.x - source.in_tab.x, goal.in_tab.y - source.in_tab.y);
        if across.abs() > down.abs() {
            goal.in_tab.x += OVERSHOOT.copysign(across);
        } else {
            goal.in_tab.y += OVERSHOOT.copysign(down);
        }
        let dragged = self.core.state().effects.dragged.clone();
        if let Some(data) = dragged {
            let taken = self.drop_on(&goal, &data).await?;
            return taken
                .then_some(())
                .ok_or_else(|| Hitch::Failed("the place to drop it does not take it".into()));
        }
        // The pointer stays with the frame that it was pressed in.
        let start = mouse.point;
        let end = Point {
            x: goal.in_tab.x - source.in_tab.x + source.mouse.point.x,
            y: goal.in_tab.y - source.in_tab.y + source.mouse.point.y,
        };
        for step in 1..=STEPS {
            let share = f64::from(step) / f64::from(STEPS);
            mouse.point =
                Point { x: start.x + (end.x - start.x) * share, y: start.y + (end.y - start.y) * share };
            mouse.pull().await?;
        }
        // Some pages only ask what is under the pointer on the move after the one that got there.
        mouse.pull().await?;
        mouse.let_go().await
    }

    /// Brings what HTML drag and drop carries over a target, and lets go if the page takes it there.
    pub(super) async fn drop_on(&mut self, goal: &Target, data: &Value) -> Result<bool, Hitch> {
        let mouse = Mouse::new(&self.core.session, goal.in_tab);
        for kind in ["dragEnter", "dragOver", "dragOver"] {
            mouse.drag(kind, data).await?;
            self.call_after_input(&goal.document, "drawn", json!({})).await?;
        }
        let taken = self.call_after_input(&goal.document, "takesDrop", json!({})).await?.value()?;
        mouse.drag(if taken { "drop" } else { "dragCancel" }, data).await?;
        self.call_after_input(&goal.document, "drawn", json!({})).await?;
        Ok(taken)
    }

    /// Ends a drag that has nowhere to go.
    async fn put_back(&self, source: &Target) -> Result<(), Hitch> {
        let dragged = self.core.state().effects.dragged.take();
        if let Some(data) = dragged {
            return source.mouse.drag("dragCancel", &data).await;
        }
        input::press_named(&source.mouse.session, "Escape").await?;
        source.mouse.pull().await?;
        source.mouse.let_go().await
    }
}
