//! One RON value at a time, with its place in the file.
//!
//! A derived `Deserialize` stops at the first mistake and forgets where things stood. So `ron` is asked to
//! take off one layer of brackets at a time, and to hand over what is inside as borrowed source text.

use std::fmt;
use std::ops::Range;

use ron::value::RawValue;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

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

    fn new(raw: &'a RawValue) -> Self {
        // Trimming comments parses the value once more, so it is done only where there may be some.
        let text = raw.get_ron().trim();
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        let commented = text.starts_with('/') || text.ends_with("*/") || last_line.contains("//");
        Self(if commented { raw.trim().get_ron() } else { text })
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
        Some(self.open(self.0, Shape::List)?.into_iter().map(|(_, item)| item).collect())
    }

    /// What is in `Name(a, b)`. A bare `Name` has no arguments.
    pub fn arguments(self) -> Option<Vec<Node<'a>>> {
        match &self.0[self.name().len()..] {
            "" => Some(Vec::new()),
            rest => Some(self.open(rest, Shape::Tuple)?.into_iter().map(|(_, item)| item).collect()),
        }
    }

    /// What is in `Name(key: a)`.
    pub fn fields(self) -> Option<Vec<(Node<'a>, Node<'a>)>> {
        self.open(&self.0[self.name().len()..], Shape::Struct)
    }

    /// What is in `{"key": a}`.
    pub fn entries(self) -> Option<Vec<(Node<'a>, Node<'a>)>> {
        self.open(self.0, Shape::Map)
    }

    /// Reads `None` and `Some(a)`, which an optional value may be written as.
    pub fn optional(self) -> Option<Node<'a>> {
        match self.name() {
            "None" => None,
            "Some" => Some(self.arguments().filter(|inner| inner.len() == 1).map_or(self, |inner| inner[0])),
            _ => Some(self),
        }
    }

    fn open(self, text: &'a str, shape: Shape) -> Option<Vec<(Node<'a>, Node<'a>)>> {
        // Not `from_str`: on a failure that counts the lines, and nobody is told of these failures.
        let mut ron = ron::Deserializer::from_str(text).ok()?;
        match shape {
            Shape::List => ron.deserialize_seq(shape),
            Shape::Tuple => ron.deserialize_tuple(0, shape),
            Shape::Struct => ron.deserialize_struct("", &[], shape),
            Shape::Map => ron.deserialize_map(shape),
        }
        .ok()
    }
}

/// A kind of brackets. As a visitor it gives each key and value; in a list, each value is its own key.
#[derive(Clone, Copy)]
enum Shape {
    List,
    Tuple,
    Struct,
    Map,
}

impl<'a> Visitor<'a> for Shape {
    type Value = Vec<(Node<'a>, Node<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("brackets")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut found = Vec::new();
        while let Some(item) = items.next_element()?.map(Node::new) {
            found.push((item, item));
        }
        Ok(found)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut found = Vec::new();
        loop {
            let key = match self {
                Shape::Struct => entries.next_key_seed(FieldName)?,
                _ => entries.next_key()?.map(Node::new),
            };
            let Some(key) = key else { return Ok(found) };
            found.push((key, Node::new(entries.next_value()?)));
        }
    }
}

struct FieldName;

impl<'a> DeserializeSeed<'a> for FieldName {
    type Value = Node<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Node<'a>, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl<'a> Visitor<'a> for FieldName {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the name of a field")
    }

    fn visit_borrowed_str<E>(self, name: &'a str) -> Result<Node<'a>, E> {
        Ok(Node(name))
    }
}
