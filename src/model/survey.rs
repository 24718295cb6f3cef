//! All that a page shows, as a flat list. A planner's outline is cut from it.

use serde::{Deserialize, Serialize};

use super::{ElementId, Overlay};

/// A page with its frames and shadow roots, off-screen parts included. A modal dialog hides the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    pub url: String,
    pub title: String,
    /// In reading order. The first has the number 1.
    pub items: Vec<Item>,
    /// The dialog that is open.
    pub dialog: Option<Overlay>,
    /// Whether the page goes on past the most items that are read.
    pub is_cut: bool,
}

/// A control, a heading or a run of text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    /// For text, the element around it.
    pub element: ElementId,
    /// An ARIA role; `text`; or `clickable` for what only looks like a control.
    pub role: String,
    pub name: String,
    pub kind: ItemKind,
    /// What a field holds. Never that of one which hides its text.
    pub value: String,
    /// Such as `checked`, `disabled` and `password`.
    pub states: Vec<String>,
    pub options: Vec<String>,
    pub row: Option<Row>,
    /// Whether it lies in a header, footer, side bar or navigation.
    pub is_marginal: bool,
    pub in_view: bool,
    /// Its distance from the top of the page, in viewport heights.
    pub depth: f64,
}

/// What can be done with an [`Item`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemKind {
    #[default]
    Prose,
    Pressable,
    Checkable,
    Typable,
    Choosable,
    /// The items of its document follow it.
    Frame,
}

/// One of a list's or table's rows, or of a run of boxes that look alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub id: ElementId,
    /// Empty if it has none.
    pub role: String,
    /// How many rows of its list come before it, and how many there are.
    pub position: usize,
    pub of: usize,
}

impl Item {
    /// Whether the two are in the same row, or both in none.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.row.as_ref().map(|row| &row.id) == other.row.as_ref().map(|row| &row.id)
    }

    pub fn is(&self, state: &str) -> bool {
        self.states.iter().any(|own| own == state)
    }
}
