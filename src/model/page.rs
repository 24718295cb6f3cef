//! What the browser tells of a page.

use serde::{Deserialize, Serialize};

use super::ElementId;

/// A tab of a run. The caller numbers them; the first is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TabId(pub u32);

/// Where a gesture is about to land.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aim {
    /// The origin of the document that gets the input: the element's frame, or the focused one for a key.
    pub origin: String,
    pub role: String,
    pub name: String,
    /// The labels and values of the element's form, if they were asked for. Passwords are left blank.
    pub form: Vec<(String, String)>,
}

/// Something that covers a target, or a modal dialog that hides it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    /// Stays the same for as long as the same overlay shows the same controls.
    pub id: String,
    /// Its visible text, without that of its controls.
    pub text: String,
    pub controls: Vec<Control>,
}

/// Something in an [`Overlay`] that can be pressed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Control {
    pub element: ElementId,
    pub role: String,
    pub name: String,
}
