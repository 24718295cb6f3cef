//! One RON value at a time, with its place in the file.
//!
//! A derived `Deserialize` stops at the first mistake and forgets where things stood. So `ron` checks the
//! syntax and reads the plain values, and brackets are taken off one layer at a time, as borrowed source text.

use std::ops::Range;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::brackets::split;
use crate::chart::limits::MAX_NESTING;

/// The source of one well-formed value: a slice of the file's text.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub &'a str);

impl<'a> Node<'a> {
    /// The value that a file holds, or where and how its syntax is wrong.
    pub fn root(source: &'a str) -> Result<Self, (Range<usize>, String)> {
        let locate = |error: ron::error::SpannedError| {
            let ron::error::Position { line, col } = error.span.end;
            let line_start: usize = source.split_inclusive('\n').take(line - 1).map(str::len).sum();
            let mut rest = source[line_start..].char_indices().skip(col - 1);
            let (at, found) = rest
                .next()
                .map_or((source.trim_end().len(), 0), |(at, found)| (line_start + at, found.len_utf8()));
            let message = match error.code {
                ron::Error::ExceededRecursionLimit => format!("brackets nest more than {MAX_NESTING} deep"),
                ron::Error::Eof => "the file ends too early".to_owned(),
                // Text that is pasted from a page or a word processor brings curly quotes and odd spaces.
                _ if let Some(odd) = source[at..].chars().next().filter(|c| !c.is_ascii() || *c == '\0') => {
                    format!("the character {odd:?} (U+{:04X}) cannot stand here", odd as u32)
                }
                code => format!("this is not valid RON: {code}"),
            };
            (at..at + found, message)
        };
        // `ron` counts each bracket twice.
        let options = ron::Options::default().with_recursion_limit(2 * MAX_NESTING);
        options.from_str::<IgnoredAny>(source).map_err(locate)?;
        Ok(Self(ron::Deserializer::from_str(source).map_err(locate)?.remainder().trim_end()))
    }

    /// The word that it starts with, such as `Click`. Empty if there is none.
    pub fn name(self) -> &'a str {
        let end = self.0.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.0.len());
        let is_raw_string = self.0[end..].starts_with(['"', '#']);
        if is_raw_string || self.0.starts_with(|c: char| c.is_ascii_digit()) {
            &self.0[..0]
        } else {
            &self.0[..end]
        }
    }

    /// The value as a string, a number or the like.
    pub fn parse<T: DeserializeOwned>(self) -> Option<T> {
        ron::from_str(self.0).ok()
    }

    /// What is in `[a, b]`.
    pub fn items(self) -> Option<Vec<Node<'a>>> {
        values(self.0, b'[')
    }

    /// What is in `Name(a, b)`. A bare `Name` has no arguments.
    pub fn arguments(self) -> Option<Vec<Node<'a>>> {
        match &self.0[self.name().len()..] {
            "" => Some(Vec::new()),
            rest => values(rest, b'('),
        }
    }

    /// What is in `Name(key: a)`.
    pub fn fields(self) -> Option<Vec<(Node<'a>, Node<'a>)>> {
        pairs(&self.0[self.name().len()..], b'(')
    }

    /// What is in `{"key": a}`.
    pub fn entries(self) -> Option<Vec<(Node<'a>, Node<'a>)>> {
        pairs(self.0, b'{')
    }

    /// Reads `None` and `Some(a)`, which an optional value may be written as.
    pub fn optional(self) -> Option<Node<'a>> {
        match self.name() {
            "None" => None,
            "Some" => Some(self.arguments().filter(|inner| inner.len() == 1).map_or(self, |inner| inner[0])),
            _ => Some(self),
        }
    }
}

fn values(text: &str, opener: u8) -> Option<Vec<Node<'_>>> {
    split(text, opener)?.into_iter().map(|item| item.key.is_none().then_some(Node(item.value))).collect()
}

fn pairs(text: &str, opener: u8) -> Option<Vec<(Node<'_>, Node<'_>)>> {
    split(text, opener)?.into_iter().map(|item| Some((Node(item.key?), Node(item.value)))).collect()
}
