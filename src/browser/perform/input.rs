//! Trusted mouse and keyboard events. Those of one click or chord are sent together, since awaiting a move by
//! itself would cost a frame.

use futures::future::try_join_all;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::browser::session::{Fault, Reply, Session};
use crate::browser::tab::Point;
use crate::model::{Chord, Hitch, Key, Modifier};

/// The pointer at one place, in the coordinates of a session's own viewport.
#[derive(Clone)]
pub(super) struct Mouse {
    pub session: Session,
    pub point: Point,
}

#[derive(Clone, Copy)]
pub(super) enum Button {
    None,
    Left,
    Right,
}

impl Mouse {
    pub fn new(session: &Session, point: Point) -> Self {
        Self { session: session.clone(), point }
    }

    /// Moves here with no button down.
    pub async fn arrive(&self) -> Result<(), Hitch> {
        delivered([self.event("mouseMoved", Button::None, 0)]).await
    }

    pub async fn click(&self, button: Button, clicks: u8) -> Result<(), Hitch> {
        let mut events = vec![self.event("mouseMoved", Button::None, 0)];
        for count in 1..=clicks {
            events.extend(["mousePressed", "mouseReleased"].map(|kind| self.event(kind, button, count)));
        }
        delivered(events).await
    }

    pub async fn grab(&self) -> Result<(), Hitch> {
        delivered([self.event("mouseMoved", Button::None, 0), self.event("mousePressed", Button::Left, 1)])
            .await
    }

    /// Moves here with the left button down.
    pub async fn pull(&self) -> Result<(), Hitch> {
        delivered([self.event("mouseMoved", Button::Left, 0)]).await
    }

    pub async fn let_go(&self) -> Result<(), Hitch> {
        delivered([self.event("mouseReleased", Button::Left, 1)]).await
    }

    /// An event of HTML drag and drop, which the operating system would send.
    pub async fn drag(&self, kind: &str, data: &Value) -> Result<(), Hitch> {
        let params = json!({ "type": kind, "x": self.point.x, "y": self.point.y, "data": data });
        delivered([self.session.call("Input.dispatchDragEvent", params)]).await
    }

    fn event(&self, kind: &str, button: Button, clicks: u8) -> Reply<IgnoredAny> {
        let (name, bit) = match button {
            Button::None => ("none", 0),
            Button::Left => ("left", 1),
            Button::Right => ("right", 2),
        };
        let buttons = if kind == "mouseReleased" { 0 } else { bit };
        let params = json!({
            "type": kind,
            "x": self.point.x,
            "y": self.point.y,
            "button": name,
            "buttons": buttons,
            "clickCount": clicks,
            "force": if buttons == 0 { 0.0 } else { 0.5 },
        });
        self.session.call("Input.dispatchMouseEvent", params)
    }
}

/// Presses a chord, and lets go of its keys in reverse.
pub(super) async fn press(session: &Session, chord: &Chord) -> Result<(), Hitch> {
    let event = |kind: &str, key: &Key, held: &[Modifier], text: Option<&str>| {
        let shift = if key.needs_shift() { bit(Modifier::Shift) } else { 0 };
        let params = json!({
            "type": kind,
            "modifiers": held.iter().fold(shift, |bits, modifier| bits | bit(*modifier)),
            "key": key.name,
            "code": key.code,
            "windowsVirtualKeyCode": key.number,
            "text": text.unwrap_or_default(),
        });
        session.call("Input.dispatchKeyEvent", params)
    };
    let Chord { modifiers, key } = chord;
    let mut events = Vec::new();
    for (index, modifier) in modifiers.iter().enumerate() {
        events.push(event("rawKeyDown", &modifier.key(), &modifiers[..=index], None));
    }
    events.push(event(
        if chord.text().is_some() { "keyDown" } else { "rawKeyDown" },
        key,
        modifiers,
        chord.text(),
    ));
    events.push(event("keyUp", key, modifiers, None));
    for (index, modifier) in modifiers.iter().enumerate().rev() {
        events.push(event("keyUp", &modifier.key(), &modifiers[..index], None));
    }
    delivered(events).await
}

/// Presses one key, by a name that is known to be one.
pub(super) async fn press_named(session: &Session, name: &str) -> Result<(), Hitch> {
    press(session, &name.parse().expect("the key's name is a constant")).await
}

/// Enters text in one piece, as an input method does.
pub(super) async fn insert(session: &Session, text: &str) -> Result<(), Hitch> {
    delivered([session.call("Input.insertText", json!({ "text": text }))]).await
}

fn bit(modifier: Modifier) -> u8 {
    match modifier {
        Modifier::Alt => 1,
        Modifier::Control => 2,
        Modifier::Meta => 4,
        Modifier::Shift => 8,
    }
}

/// Input may well end its own frame or tab. What became of it is for the page to say.
async fn delivered(events: impl IntoIterator<Item = Reply<IgnoredAny>>) -> Result<(), Hitch> {
    match try_join_all(events).await {
        Ok(_) | Err(Fault::Detached | Fault::Refused { .. }) => Ok(()),
        Err(fault) => Err(fault.into()),
    }
}
