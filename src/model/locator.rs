//! Elements, as the browser is asked to find them.

use serde::{Deserialize, Serialize};

/// A rendered [`Target`](super::Target).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "camelCase")]
pub enum Locator {
    Role { role: String, name: Option<Pattern> },
    Field { label: Pattern },
    Text { words: Pattern },
    TestId { id: String },
    Css { selector: String },
    Within { outer: Box<Locator>, inner: Box<Locator> },
    Having { target: Box<Locator>, words: Pattern },
    Nth { target: Box<Locator>, n: i64 },
    Element { id: ElementId },
}

/// Literal pieces of text with a wildcard between each two, so that a `*` in a piece is only a star.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern(pub Vec<String>);

/// One element of one document. It stops matching when the element leaves, or its role or name changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ElementId(pub String);

impl Pattern {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![text.into()])
    }

    /// Reads each `*` of an author's text as a wildcard.
    pub fn with_wildcards(text: &str) -> Self {
        Self(text.split('*').map(String::from).collect())
    }

    /// Whether the whole text matches, to the letter.
    pub fn matches(&self, text: &str) -> bool {
        match self.0.as_slice() {
            [] => text.is_empty(),
            [only] => text == only,
            [first, middle @ .., last] => text
                .strip_prefix(first.as_str())
                .and_then(|rest| rest.strip_suffix(last.as_str()))
                .and_then(|rest| {
                    middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
                })
                .is_some(),
        }
    }
}
