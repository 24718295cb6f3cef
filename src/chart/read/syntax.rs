//! The shapes that the language is made of: records, calls, lists, maps and plain values.

use std::time::Duration;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::{Node, Reader};
use crate::chart::limits::MAX_DURATION;

/// A word with its arguments, as a user is shown it: `Role(role, name?)`. One with `?` may be left out.
pub(super) type Form = &'static str;

/// The fields of a record.
pub(super) struct Fields<'a> {
    node: Node<'a>,
    found: Vec<(&'static str, Node<'a>)>,
}

impl<'a> Fields<'a> {
    pub fn get(&self, field: &str) -> Option<Node<'a>> {
        self.found.iter().find(|(name, _)| *name == field)?.1.optional()
    }
}

fn word_of(form: Form) -> &'static str {
    form.split('(').next().unwrap_or(form)
}

impl<'a> Reader<'a> {
    /// Reads `Name(field: value)`, where the name may be left out.
    pub(super) fn record(
        &mut self,
        node: Node<'a>,
        name: &str,
        known: &[&'static str],
    ) -> Option<Fields<'a>> {
        let Some(written) = node.fields() else {
            return self.mismatch(node, &format!("`{name}({}: …)`", known[0]));
        };
        if !["", name].contains(&node.name()) {
            self.error(Node(node.name()), format!("expected `{name}`, found `{}`", node.name()));
            self.findings.nearest(node.name(), [name]).or_else(|| self.gap())?;
        }
        let mut found = Vec::new();
        for (key, value) in written {
            let Some(field) = self.known_word(key, &format!("field of `{name}`"), known) else { continue };
            if found.iter().all(|(name, _)| *name != field) {
                found.push((field, value));
            } else if key.0 == field {
                self.error(key, format!("`{field}` is given twice"));
            }
        }
        Some(Fields { node, found })
    }

    pub(super) fn required(&mut self, fields: &Fields<'a>, field: &str) -> Option<Node<'a>> {
        fields.get(field).or_else(|| {
            self.error(fields.node, format!("the field `{field}` is missing"));
            None
        })
    }

    /// Which of the forms a node starts with.
    pub(super) fn form(&mut self, node: Node<'a>, kind: &str, forms: &[Form]) -> Option<Form> {
        if let Some(form) = forms.iter().find(|form| word_of(form) == node.name()) {
            return Some(form);
        }
        if node.name().is_empty() {
            let article = if kind.starts_with(['a', 'i']) { "an" } else { "a" };
            return self.mismatch(node, &format!("{article} {kind}, such as `{}`", forms[0]));
        }
        let words: Vec<_> = forms.iter().copied().map(word_of).collect();
        let word = self.known_word(Node(node.name()), kind, &words)?;
        forms.iter().copied().find(|form| word_of(form) == word)
    }

    /// The word of a form and its arguments, if there are as many as it takes.
    pub(super) fn arguments(&mut self, node: Node<'a>, form: Form) -> Option<(&'static str, Vec<Node<'a>>)> {
        let word = word_of(form);
        let most = if word == form { 0 } else { form.split(", ").count() };
        let least = most - form.matches('?').count();
        match node.arguments() {
            Some(mut given) if (least..=most).contains(&given.len()) => {
                let optional = given.split_off(least);
                given.extend(optional.into_iter().filter_map(Node::optional));
                Some((word, given))
            }
            _ => {
                self.error(node, format!("`{word}` has the wrong arguments")).help(format!("write `{form}`"));
                self.gap()
            }
        }
    }

    /// Reads `Word(a, b)` or `Word`.
    pub(super) fn call(
        &mut self,
        node: Node<'a>,
        kind: &str,
        forms: &[Form],
    ) -> Option<(&'static str, Vec<Node<'a>>)> {
        let form = self.form(node, kind, forms)?;
        self.arguments(node, form)
    }

    /// Reads one of a few bare words.
    pub(super) fn choice<T: Copy>(&mut self, node: Node<'a>, kind: &str, choices: &[(Form, T)]) -> Option<T> {
        let forms: Vec<_> = choices.iter().map(|(form, _)| *form).collect();
        let (word, _) = self.call(node, kind, &forms)?;
        choices.iter().find(|(form, _)| *form == word).map(|(_, choice)| *choice)
    }

    /// The items of a list. One that is left out has none.
    pub(super) fn list(&mut self, node: Option<Node<'a>>) -> Vec<Node<'a>> {
        let items = node.and_then(|node| node.items().or_else(|| self.mismatch(node, "a list in `[ ]`")));
        items.unwrap_or_default()
    }

    /// Each key of a map, with its node and its value. One that is left out has none.
    pub(super) fn map(&mut self, node: Option<Node<'a>>) -> IndexMap<String, (Node<'a>, Node<'a>)> {
        let entries = node.and_then(|node| {
            node.entries().or_else(|| self.mismatch(node, r#"a map, such as `{"name": …}`"#))
        });
        let mut map = IndexMap::new();
        for (key, value) in entries.unwrap_or_default() {
            if self.string(key).is_some_and(|name| map.insert(name, (key, value)).is_some()) {
                self.error(key, format!("the key {} is given twice", key.0));
            }
        }
        map
    }

    pub(super) fn scalar<T: DeserializeOwned>(&mut self, node: Node, expected: &str) -> Option<T> {
        node.parse().or_else(|| self.mismatch(node, expected))
    }

    pub(super) fn string(&mut self, node: Node) -> Option<String> {
        self.scalar(node, "text in double quotes")
    }

    pub(super) fn flag(&mut self, node: Option<Node>) -> bool {
        node.and_then(|node| self.scalar(node, "`true` or `false`")).unwrap_or(false)
    }

    pub(super) fn count<T: DeserializeOwned>(&mut self, node: Option<Node>) -> Option<T> {
        self.scalar(node?, "a whole number from 0 up")
    }

    pub(super) fn status(&mut self, node: Node) -> u16 {
        let status = node.parse().filter(|status| (100..600).contains(status));
        status.or_else(|| self.mismatch(node, "an HTTP status from 100 to 599")).unwrap_or_default()
    }

    pub(super) fn duration(&mut self, node: Node) -> Duration {
        match node.parse::<String>().and_then(|text| humantime::parse_duration(&text).ok()) {
            Some(duration) if duration <= MAX_DURATION => return duration,
            Some(_) => self.error(node, "a duration may be a year at most"),
            None => self
                .error(node, format!("{} is not a duration", glimpse(node)))
                .help(r#"write a number and its unit, in quotes: "500ms", "10s", "2m" or "1h 30m""#),
        };
        MAX_DURATION
    }

    /// A duration that makes no sense as zero.
    pub(super) fn period(&mut self, node: Node) -> Duration {
        let duration = self.duration(node);
        if duration.is_zero() {
            self.error(node, "this duration must be longer than zero");
        }
        duration
    }

    /// The word if it is known. Otherwise that is an error, and the near one stands in.
    fn known_word(&mut self, word: Node, kind: &str, known: &[&'static str]) -> Option<&'static str> {
        known.iter().copied().find(|name| *name == word.0).or_else(|| {
            let near = self.findings.nearest(word.0, known.iter().copied());
            self.error(word, format!("unknown {kind}: {}", glimpse(word)))
                .help(format!("expected one of {}", known.join(", ")))
                .suggest(near);
            near.or_else(|| self.gap())
        })
    }

    pub(super) fn mismatch<T>(&mut self, node: Node, expected: &str) -> Option<T> {
        self.error(node, format!("expected {expected}, found {}", glimpse(node)));
        self.gap()
    }

    fn gap<T>(&mut self) -> Option<T> {
        self.mentions.has_gaps = true;
        None
    }
}

/// The start of a node, for a message.
fn glimpse(node: Node) -> String {
    let start: String = node.0.chars().take_while(|&c| c != '\n').take(40).collect();
    format!("`{start}{}`", if start.len() < node.0.len() { "…" } else { "" })
}
