//! Swaps secrets for handles in all that a run keeps or shows, and back in what it sends.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use minijinja::value::ValueKind;
use regex::{Captures, Regex};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::encodings::spellings;
use crate::model::Value;

/// `[secret NAME TAG]`, with the encoding's name at the end unless it is the plain text.
static HANDLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[secret ([^ \[\]]+) ([0-9a-f]{8})(?: [a-z0-9.-]+)?\]").expect("the pattern is valid")
});

/// A shorter secret is masked only as a word of its own: blanking each "e" in a text would give it away.
const MIN_INSIDE_WORDS: usize = 4;

/// A number with fewer digits that equals a secret is more likely a count or a duration, and stays a number.
const MIN_DIGITS: usize = 6;

/// The secrets of one run.
#[derive(Clone)]
pub struct Secrets {
    /// Made from the run's nonce. A page does not know it, so it cannot write a handle that gets revealed.
    tag: String,
    plain: Vec<(String, SecretString)>,
    /// Each handle with the spelling that it stands for, in the order of preference.
    spellings: Arc<indexmap::IndexMap<String, SecretString>>,
    /// The handles that stand for a number, as opposed to its digits.
    numbers: BTreeMap<String, u64>,
    /// Long spellings go first, so that a short secret inside a longer one does not break it up.
    finders: OnceLock<Arc<[Finder; 2]>>,
}

impl Secrets {
    /// The same nonce, with the same names added, gives the same handles.
    pub fn new(nonce: &str) -> Self {
        Self {
            tag: Sha256::digest(nonce)[..4].iter().map(|byte| format!("{byte:02x}")).collect(),
            plain: Vec::new(),
            spellings: Arc::default(),
            numbers: BTreeMap::new(),
            finders: OnceLock::new(),
        }
    }

    /// Gives the secret's handle. A further value under the same name gets a handle of its own.
    pub fn add(&mut self, name: &str, value: SecretString) -> String {
        let name = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let name = if name.is_empty() { "_".into() } else { name };
        let secret = value.expose_secret();
        let mut namesakes = 0;
        for (label, known) in &self.plain {
            if label.split('#').next() == Some(&name) {
                if known.expose_secret() == secret {
                    return format!("[secret {label} {}]", self.tag);
                }
                namesakes += 1;
            }
        }
        let label = if namesakes == 0 { name } else { format!("{name}#{}", namesakes + 1) };
        let stem = format!("[secret {label} {}", self.tag);
        let table = Arc::make_mut(&mut self.spellings);
        table.insert(format!("{stem}]"), value.clone());
        table
            .extend(spellings(secret).into_iter().map(|(how, text)| (format!("{stem} {how}]"), text.into())));
        if let Ok(number) = secret.parse::<u64>()
            && number.to_string().len() >= MIN_DIGITS
        {
            table.insert(format!("{stem} number]"), number.to_string().into());
            self.numbers.insert(format!("{stem} number]"), number);
        }
        self.plain.push((label, value));
        self.finders = OnceLock::new();
        format!("{stem}]")
    }

    /// Puts a handle in place of each secret, in any usual encoding. Handles already there are left alone.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let finders =
            self.finders.get_or_init(|| Arc::new([false, true].map(|short| Finder::new(self, short))));
        finders
            .iter()
            .fold(text.into(), |text, finder| finder.mask(&text, &self.tag).map_or(text, Cow::Owned))
    }

    /// The inverse of [`mask`](Self::mask).
    pub fn reveal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        HANDLE.replace_all(text, |handle: &Captures| {
            self.spellings.get(&handle[0]).map_or(&handle[0], |text| text.expose_secret()).to_owned()
        })
    }

    /// The secrets in the clear, for whoever has to find them on a page.
    pub fn values(&self) -> Vec<String> {
        let values = self.plain.iter().map(|(_, value)| value.expose_secret());
        values.filter(|value| !value.is_empty()).map(String::from).collect()
    }

    pub fn mask_value(&self, value: &Value) -> Value {
        self.map_value(value, &|leaf| match leaf.as_str() {
            Some(text) => self.mask(text).as_ref().into(),
            None => {
                let number = leaf.as_i64().filter(|_| leaf.is_integer()).and_then(|n| n.try_into().ok());
                self.handle_of(number).map_or_else(|| leaf.clone(), Value::from)
            }
        })
    }

    pub fn reveal_value(&self, value: &Value) -> Value {
        self.map_value(value, &|leaf| match leaf.as_str() {
            Some(text) => {
                self.numbers.get(text).map_or_else(|| self.reveal(text).as_ref().into(), |&n| n.into())
            }
            None => leaf.clone(),
        })
    }

    pub fn mask_json(&self, json: &mut Json) {
        self.map_json(json, Self::mask, &|leaf| self.handle_of(leaf.as_u64()).map(Json::from));
    }

    pub fn reveal_json(&self, json: &mut Json) {
        self.map_json(json, Self::reveal, &|leaf| self.numbers.get(leaf.as_str()?).map(|&n| n.into()));
    }

    fn handle_of(&self, number: Option<u64>) -> Option<&str> {
        self.numbers.iter().find(|(_, known)| Some(**known) == number).map(|(handle, _)| handle.as_str())
    }

    fn map_value(&self, value: &Value, leaf: &impl Fn(&Value) -> Value) -> Value {
        let items = || value.try_iter().into_iter().flatten();
        match value.kind() {
            _ if self.plain.is_empty() => value.clone(),
            ValueKind::Seq | ValueKind::Iterable => items().map(|item| self.map_value(&item, leaf)).collect(),
            ValueKind::Map => Value::from_pairs(
                items()
                    .map(|key| (leaf(&key), self.map_value(&value.get_item(&key).unwrap_or_default(), leaf))),
            ),
            _ => leaf(value),
        }
    }

    /// Applies `text` to keys and strings. `retype` may replace a whole leaf instead.
    fn map_json(&self, json: &mut Json, text: Rewrite, retype: &impl Fn(&Json) -> Option<Json>) {
        match json {
            _ if self.plain.is_empty() => {}
            Json::Array(items) => items.iter_mut().for_each(|item| self.map_json(item, text, retype)),
            Json::Object(fields) => {
                fields.values_mut().for_each(|field| self.map_json(field, text, retype));
                if fields.keys().any(|key| text(self, key) != key.as_str()) {
                    let old = std::mem::take(fields).into_iter();
                    *fields = old.map(|(key, field)| (text(self, &key).into_owned(), field)).collect();
                }
            }
            _ => {
                if let Some(other) = retype(json) {
                    *json = other;
                } else if let Json::String(string) = json
                    && let Cow::Owned(changed) = text(self, string)
                {
                    *string = changed;
                }
            }
        }
    }
}

type Rewrite = for<'a> fn(&Secrets, &'a str) -> Cow<'a, str>;

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.plain.iter().map(|(label, _)| label)).finish()
    }
}

/// Makes masked text fit for a terminal: handles lose their tag, and page text cannot move the cursor,
/// change colours or reorder the line.
pub fn for_display(text: &str) -> Cow<'_, str> {
    let harmful = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let text = HANDLE.replace_all(text, "[secret $1]");
    if !text.contains(harmful) {
        return text;
    }
    let spell = |c: char| if harmful(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spell).collect()
}

/// Finds either the long spellings, anywhere, or the short ones, as whole words.
struct Finder {
    automaton: AhoCorasick,
    handles: Vec<String>,
    whole_words: bool,
}

impl Finder {
    fn new(secrets: &Secrets, short: bool) -> Self {
        let mut handles = HashMap::new();
        for (handle, text) in secrets.spellings.iter() {
            let text = text.expose_secret();
            if !text.is_empty() && (text.chars().count() < MIN_INSIDE_WORDS) == short {
                handles.entry(text).or_insert(handle);
            }
        }
        let (texts, handles): (Vec<_>, _) =
            handles.into_iter().map(|(text, handle)| (text, handle.clone())).unzip();
        let kind = if short { MatchKind::Standard } else { MatchKind::LeftmostLongest };
        let automaton = AhoCorasick::builder().match_kind(kind).build(texts);
        Self {
            automaton: automaton.expect("secrets are far smaller than its limits"),
            handles,
            whole_words: short,
        }
    }

    /// `None` if there is nothing to mask.
    fn mask(&self, text: &str, tag: &str) -> Option<String> {
        if self.handles.is_empty() || !self.automaton.is_match(text) {
            return None;
        }
        let present = HANDLE.captures_iter(text).filter(|handle| &handle[2] == tag);
        let present = present.map(|handle| handle.get_match().range());
        let (mut masked, mut copied, mut gap_start) = (String::new(), 0, 0);
        for handle in present.chain(std::iter::once(text.len()..text.len())) {
            for found in self.find(&text[gap_start..handle.start]) {
                if gap_start + found.start() >= copied {
                    masked.push_str(&text[copied..gap_start + found.start()]);
                    masked.push_str(&self.handles[found.pattern()]);
                    copied = gap_start + found.end();
                }
            }
            gap_start = handle.end;
        }
        (copied > 0).then(|| masked + &text[copied..])
    }

    /// Leftmost first, and of those the longest.
    fn find(&self, text: &str) -> Vec<aho_corasick::Match> {
        if !self.whole_words {
            return self.automaton.find_iter(text).collect();
        }
        let matches = self.automaton.find_overlapping_iter(text);
        let mut words: Vec<_> = matches
            .filter(|found| is_word_edge(text, found.start()) && is_word_edge(text, found.end()))
            .collect();
        words.sort_by_key(|found| (found.start(), std::cmp::Reverse(found.end())));
        words
    }
}

fn is_word_edge(text: &str, at: usize) -> bool {
    let (before, after) = text.as_bytes().split_at(at);
    let in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let after_escape = matches!(before, [.., b'%', _, _] | [.., b'\\', _]);
    after_escape || !in_word(before.last()) || !in_word(after.first())
}

#[cfg(test)]
mod tests;
