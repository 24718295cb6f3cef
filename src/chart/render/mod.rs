//! From templates and expressions to plain values. What a variable holds stays data wherever it is put.

mod engine;
mod escape;
mod filters;
pub(super) mod number;
mod order;
mod program;
mod scope;
pub(crate) mod table;
mod value;
mod variables;

pub(super) use engine::is_built_in;
pub(super) use program::{Program, Syntax, literal_start};
pub use scope::Scope;
pub(crate) use value::plain;
pub(crate) use variables::PAGE_TITLE;

/// Why a template or an expression gave no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, miette::Diagnostic)]
#[error("{reason}, in `{text}`")]
pub struct RenderError {
    /// The start of the template or expression.
    text: String,
    reason: String,
}

impl RenderError {
    fn new(source: &str, reason: impl Into<String>) -> Self {
        Self { text: shorten(source), reason: reason.into() }
    }

    fn from_engine(source: &str, error: &minijinja::Error) -> Self {
        use minijinja::ErrorKind::*;
        let reason = match (error.kind(), error.detail()) {
            (OutOfFuel, _) => "more work than one template may do".to_owned(),
            (InvalidOperation | UndefinedError, Some(detail)) => detail.to_owned(),
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        };
        Self::new(source, reason)
    }
}

/// An error for a filter to return.
fn refusal(reason: impl Into<String>) -> minijinja::Error {
    minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, reason.into())
}

fn shorten(source: &str) -> String {
    match source.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &source[..end]),
        None => source.to_owned(),
    }
}

/// A value for a message. It is shown whole or not at all, since half a secret could not be masked.
fn quote(text: &str) -> String {
    match text.chars().count() {
        0..=200 => format!("\"{text}\""),
        length => format!("a text of {length} characters"),
    }
}
