//! Joins an author's text and the values inserted into it, so that no value is taken for syntax.

use std::fmt::Write;

use minijinja::value::ValueKind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::engine::Insertion;
use super::{plain, quote};
use crate::model::{Pattern, Value};

/// A rendered template: the author's texts, with a value between each two.
pub(super) struct Pieces {
    pub texts: Vec<String>,
    pub values: Vec<Insertion>,
}

impl Pieces {
    pub fn join(self) -> String {
        let mut values = self.values.iter().map(|value| value.text.as_str());
        self.texts.iter().flat_map(|text| [text.as_str(), values.next().unwrap_or_default()]).collect()
    }

    /// Only the author's stars are wildcards.
    pub fn pattern(self) -> Pattern {
        let (mut pieces, mut current) = (Vec::new(), String::new());
        for (at, text) in self.texts.iter().enumerate() {
            for (nth, part) in text.split('*').enumerate() {
                if nth > 0 {
                    pieces.push(std::mem::take(&mut current));
                }
                current += part;
            }
            current.extend(self.values.get(at).map(|value| value.text.as_str()));
        }
        pieces.push(current);
        Pattern(pieces)
    }

    /// Percent-encodes each value but one that starts the URL.
    pub fn for_url(mut self) -> Result<Self, String> {
        let mut in_path = true;
        for (at, value) in self.values.iter_mut().enumerate() {
            let (before, after) = (&self.texts[at], &self.texts[at + 1]);
            in_path &= !before.contains(['?', '#']);
            if at == 0 && before.trim().is_empty() {
                // A site is given with a last slash as often as without.
                if after.starts_with('/') && value.text.ends_with('/') {
                    value.text.pop();
                }
                in_path = !value.text.contains(['?', '#']);
                continue;
            }
            // No encoding hides these from a browser: it takes `%2E%2E` for a step up too.
            let is_segment =
                before.ends_with('/') && (after.is_empty() || after.starts_with(['/', '?', '#']));
            if in_path && is_segment && matches!(value.text.as_str(), "." | "..") {
                return Err(format!(
                    "the value {} would lead to another folder of the site",
                    quote(&value.text)
                ));
            }
            if !matches!(value.prepared_by.as_deref(), Some("urlencode" | "safe")) {
                value.text = percent(&value.text);
            }
        }
        Ok(self)
    }

    /// Makes each value a string, a part of the author's string, or a part of a name.
    pub fn for_css(mut self) -> Result<Self, String> {
        let mut open_quote = None;
        for (at, value) in self.values.iter_mut().enumerate() {
            let (before, after) = (&self.texts[at], &self.texts[at + 1]);
            let mut chars = before.chars();
            while let Some(c) = chars.next() {
                match c {
                    '\\' => _ = chars.next().ok_or(AFTER_BACKSLASH)?,
                    '"' | '\'' if open_quote.is_none() => open_quote = Some(c),
                    _ if open_quote == Some(c) => open_quote = None,
                    _ => {}
                }
            }
            let text = &value.text;
            let in_nth = before.rsplit_once(":nth-").is_some_and(|(_, rest)| !rest.contains(')'));
            value.text = if value.prepared_by.as_deref() == Some("safe") {
                continue;
            } else if open_quote.is_some() {
                css_escape(text, false)
            } else if before.trim_end().ends_with('=') && after.starts_with([']', ' ']) {
                format!("\"{}\"", css_escape(text, false))
            } else if in_nth && text.parse::<i64>().is_ok() {
                continue;
            } else if text.is_empty() && !before.ends_with(|c: char| c.is_alphanumeric() || "-_".contains(c))
            {
                return Err("an empty value cannot be a name in a selector".to_owned());
            } else {
                css_escape(text, true)
            };
        }
        Ok(self)
    }

    /// Makes each value a JavaScript literal, or a part of the author's string or regular expression.
    pub fn for_script(mut self) -> Result<Self, String> {
        let mut script = Script::default();
        for (before, value) in self.texts.iter().zip(&mut self.values) {
            script.read(before)?;
            value.text = match (script.in_literal(), value.prepared_by.as_deref()) {
                (_, Some("safe")) | (false, Some("tojson")) => value.text.clone(),
                (true, _) => js_escape(&value.text),
                (false, _) => js_literal(&plain(&value.value)?),
            };
            script.after_value = true;
        }
        Ok(self)
    }
}

const AFTER_BACKSLASH: &str = "a value cannot follow a backslash";

pub(super) fn percent(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Escapes text for a CSS string, or for a name, which also cannot start with a digit or have a space.
fn css_escape(text: &str, is_name: bool) -> String {
    let mut escaped = String::new();
    for (at, c) in text.chars().enumerate() {
        let is_plain = if is_name {
            c.is_alphabetic() || c == '_' || at > 0 && (c.is_ascii_digit() || c == '-')
        } else {
            !c.is_control() && !"\"'\\".contains(c)
        };
        if is_plain { escaped.push(c) } else { _ = write!(escaped, "\\{:x} ", c as u32) }
    }
    escaped
}

/// Escapes all punctuation, so that the text means itself in any kind of quotes and in a regular expression.
fn js_escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_ascii_punctuation() || c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            _ = write!(escaped, "\\u{:04x}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn js_literal(value: &Value) -> String {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::String => format!("\"{}\"", js_escape(value.as_str().unwrap_or_default())),
        ValueKind::Bool => value.is_true().to_string(),
        // In brackets, `1-{{ n }}` does not become `1--2`.
        ValueKind::Number if *value < Value::from(0) => format!("({value})"),
        ValueKind::Number => value.to_string(),
        ValueKind::Seq => {
            format!("[{}]", items().map(|item| js_literal(&item)).collect::<Vec<_>>().join(", "))
        }
        ValueKind::Map => {
            let entry = |key| {
                format!("[{}]: {}", js_literal(&key), js_literal(&value.get_item(&key).unwrap_or_default()))
            };
            format!("({{{}}})", items().map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => "null".to_owned(),
    }
}

/// Follows JavaScript just far enough to know whether its end is inside a literal.
#[derive(Default)]
struct Script {
    /// The characters that will close what is open, innermost last. A line feed closes a `//` comment, and a
    /// star the other kind.
    closers: Vec<char>,
    /// Whether a slash would be a division here, and not start a regular expression.
    after_value: bool,
}

impl Script {
    fn in_literal(&self) -> bool {
        self.closers.last().is_some_and(|&closer| closer != '}')
    }

    fn read(&mut self, code: &str) -> Result<(), &'static str> {
        let mut chars = code.chars().peekable();
        while let Some(c) = chars.next() {
            match (self.closers.last().copied(), c) {
                (Some('*'), '*') if chars.next_if_eq(&'/').is_none() => {}
                (Some(closer), _) if closer == c => {
                    self.closers.pop();
                    self.after_value |= !matches!(c, '*' | '\n');
                }
                (Some('*' | '\n'), _) => {}
                (_, '\\') => _ = chars.next().ok_or(AFTER_BACKSLASH)?,
                (Some('`'), '$') if chars.next_if_eq(&'{').is_some() => self.closers.push('}'),
                (Some('/'), '[') => self.closers.push(']'),
                _ if self.in_literal() || c.is_whitespace() => {}
                (_, '"' | '\'' | '`') => self.closers.push(c),
                (_, '/') if chars.next_if_eq(&'/').is_some() => self.closers.push('\n'),
                (_, '/') if chars.next_if_eq(&'*').is_some() => self.closers.push('*'),
                (_, '/') if !self.after_value => self.closers.push('/'),
                _ => {
                    self.closers.extend((c == '{').then_some('}'));
                    self.after_value = c.is_alphanumeric() || "_$)]".contains(c);
                }
            }
        }
        Ok(())
    }
}
