//! A tab's viewport, and how much of it the browser draws.
//!
//! Where nobody looks, turning a page into pixels is wasted work. So the page is laid out and run at its full
//! size, but only a corner of it is drawn, until something needs the rest.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::browser::session::Session;

/// The side of the corner, in pixels.
const CORNER: u32 = 8;

pub(in crate::browser) struct Screen {
    session: Session,
    viewport: (u32, u32),
    is_cropped: AtomicBool,
}

impl Screen {
    pub(super) fn new(session: &Session, viewport: (u32, u32), is_cropped: bool) -> Self {
        let screen = Self { session: session.clone(), viewport, is_cropped: is_cropped.into() };
        if is_cropped {
            screen.set((CORNER, CORNER), false);
        }
        screen.set(viewport, is_cropped);
        screen
    }

    /// Has all of it drawn from now on. A screenshot needs that. So does a frame in another process: the browser
    /// finds it by its pixels, and slows it down if it has none.
    pub fn draw_whole(&self) {
        if self.is_cropped.swap(false, Ordering::Relaxed) {
            self.set(self.viewport, false);
        }
    }

    fn set(&self, (width, height): (u32, u32), keep_drawn_size: bool) {
        let metrics = json!({
            "width": width,
            "height": height,
            "deviceScaleFactor": 1,
            "mobile": false,
            "dontSetVisibleSize": keep_drawn_size,
        });
        self.session.tell("Emulation.setDeviceMetricsOverride", metrics);
    }
}
