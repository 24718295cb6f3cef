//! Keys and key chords, as `Press` spells them: `Enter`, `Control+Shift+k`, `Control++`.

use std::str::FromStr;

use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};

/// A key, pressed while modifiers are held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chord {
    /// In the order in which they go down.
    pub modifiers: Vec<Modifier>,
    pub key: Key,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    Alt,
    Control,
    Meta,
    Shift,
}

/// A key, as keyboard events describe it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Its name, or the character that it types.
    pub name: String,
    /// Its place on a US keyboard. Empty for a character that has none.
    pub code: &'static str,
    /// The legacy `keyCode`.
    pub number: i64,
}

/// Why a text is no chord.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChordError {
    #[error("a key is missing. Write one such as \"Enter\" or \"Control+a\"")]
    Empty,
    #[error("{0:?} is no modifier. Those are Control, Shift, Alt and Meta")]
    Modifier(String),
    #[error("{name:?} is no key. {}", advice(*.near))]
    Key { name: String, near: Option<&'static str> },
}

fn advice(near: Option<&str>) -> String {
    near.map_or("To enter text, use Type".into(), |near| format!("Did you mean {near:?}?"))
}

const ALIASES: &[(&str, &str)] = &[
    ("Ctrl", "Control"),
    ("Cmd", "Meta"),
    ("Command", "Meta"),
    ("Option", "Alt"),
    ("Esc", "Escape"),
    ("Return", "Enter"),
    ("Del", "Delete"),
    ("Space", " "),
    ("Plus", "+"),
    ("Up", "ArrowUp"),
    ("Down", "ArrowDown"),
    ("Left", "ArrowLeft"),
    ("Right", "ArrowRight"),
];

/// What a US keyboard types without Shift, and with it.
const UNSHIFTED: &str = "`1234567890-=[]\\;',./";
const SHIFTED: &str = "~!@#$%^&*()_+{}|:\"<>?";

impl FromStr for Chord {
    type Err = ChordError;

    fn from_str(text: &str) -> Result<Self, ChordError> {
        let text = if text.trim().is_empty() { text } else { text.trim() };
        // The last character is never a separator, so that "+" can be a key.
        let last = text.char_indices().next_back().ok_or(ChordError::Empty)?.0;
        let (held, name) = match text[..last].rfind('+') {
            Some(at) => (text[..at].split('+').collect(), text[at + 1..].trim()),
            None if last > 0 && text.ends_with('+') => return Err(ChordError::Empty),
            None => (Vec::new(), text),
        };
        let mut modifiers = Vec::new();
        for name in held.into_iter().map(str::trim) {
            let modifier = Modifier::named(name).ok_or_else(|| ChordError::Modifier(name.into()))?;
            if !modifiers.contains(&modifier) {
                modifiers.push(modifier);
            }
        }
        let mut key = Key::named(name)?;
        if let Some(character) = key.character().filter(|_| !modifiers.is_empty()) {
            // "Control+A" is written for the key, not for the capital.
            let shift = modifiers.contains(&Modifier::Shift);
            key = Key::typing(if shift { shifted(character) } else { character.to_ascii_lowercase() });
        }
        Ok(Self { modifiers, key })
    }
}

impl Chord {
    /// What pressing it types, if anything.
    pub fn text(&self) -> Option<&str> {
        match self.key.name.as_str() {
            _ if self.is_shortcut() => None,
            "Enter" => Some("\r"),
            name => self.key.character().map(|_| name),
        }
    }

    /// Whether a modifier other than Shift is held.
    pub fn is_shortcut(&self) -> bool {
        self.modifiers.iter().any(|modifier| *modifier != Modifier::Shift)
    }
}

impl Modifier {
    fn named(name: &str) -> Option<Self> {
        let name = unaliased(name);
        [Self::Alt, Self::Control, Self::Meta, Self::Shift]
            .into_iter()
            .find(|modifier| modifier.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Alt => "Alt",
            Self::Control => "Control",
            Self::Meta => "Meta",
            Self::Shift => "Shift",
        }
    }

    pub fn key(self) -> Key {
        Key::on_keyboard(self.name())
    }
}

impl Key {
    /// The key that types a character, of any script.
    pub fn typing(character: char) -> Self {
        match character {
            '\n' | '\r' => Self::on_keyboard("Enter"),
            '\t' => Self::on_keyboard("Tab"),
            _ => Self::on_keyboard(&character.to_string()),
        }
    }

    /// Whether a US keyboard types it with Shift.
    pub fn needs_shift(&self) -> bool {
        self.character().is_some_and(|it| it.is_ascii_uppercase() || SHIFTED.contains(it))
    }

    fn character(&self) -> Option<char> {
        self.name.parse().ok()
    }

    fn named(name: &str) -> Result<Self, ChordError> {
        let name = unaliased(name);
        if let Ok(character) = name.parse() {
            return Ok(Self::typing(character));
        }
        let spelled = |it: &&KeyDefinition| [it.key, it.code].iter().any(|it| it.eq_ignore_ascii_case(name));
        if let Some(found) = main_keys().find(spelled).filter(|_| !name.is_empty()) {
            return Ok(Self::on_keyboard(found.key));
        }
        let likeness = |known: &str| strsim::jaro_winkler(&known.to_lowercase(), &name.to_lowercase());
        let known = main_keys().map(|it| it.key).filter(|it| it.len() > 1 && likeness(it) > 0.85);
        Err(ChordError::Key {
            name: name.into(),
            near: known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))),
        })
    }

    fn on_keyboard(name: &str) -> Self {
        let found = main_keys().find(|it| it.key == name);
        Self {
            name: name.into(),
            code: found.map_or("", |it| it.code),
            number: found.map_or(0, |it| it.key_code),
        }
    }
}

/// The number pad repeats keys of the main block, and sometimes comes first in the table.
fn main_keys() -> impl Iterator<Item = &'static KeyDefinition> {
    USKEYBOARD_LAYOUT.iter().filter(|it| !it.code.starts_with("Numpad"))
}

fn unaliased(name: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, name)| name)
}

fn shifted(character: char) -> char {
    let pair = UNSHIFTED.chars().zip(SHIFTED.chars()).find(|(plain, _)| *plain == character);
    pair.map_or(character.to_ascii_uppercase(), |(_, shifted)| shifted)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn describe(text: &str) -> String {
        match text.parse::<Chord>() {
            Ok(chord) => {
                let Key { name, code, number } = &chord.key;
                format!("{text:?}: {:?} {name:?} {code} {number} types {:?}", chord.modifiers, chord.text())
            }
            Err(error) => format!("{text:?}: {error}"),
        }
    }

    #[test]
    fn reads_chords_as_people_write_them() {
        let texts = [
            "Enter",
            "esc",
            "Space",
            " ",
            "a",
            "A",
            "é",
            "+",
            "-",
            "F5",
            "KeyQ",
            "Shift",
            "Shift+Tab",
            "Shift+a",
            "Shift+1",
            "Control+A",
            "ctrl + shift + k",
            "Control++",
            "Control+Enter",
            "",
            "Control+",
            "Contrl+a",
            "Entr",
            "hello world",
            "a+b",
        ];
        insta::assert_snapshot!(texts.map(describe).join("\n"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_read_or_refused(text in "(Control|Shift|[+ ]|\\PC){0,6}") {
            if let Ok(chord) = text.parse::<Chord>() {
                prop_assert!(!chord.key.name.is_empty());
            }
        }
    }
}
