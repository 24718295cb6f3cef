//! Makes an input of each text that was typed, and names things.

use std::collections::HashSet;

use super::diary::Beat;
use crate::chart::is_variable_name;
use crate::model::{Doing, Template, Vars, Verb};
use crate::planner::Glossary;

const LONGEST_NAME: usize = 4;

pub(super) struct Input {
    pub name: String,
    label: String,
    pub value: String,
    pub is_secret: bool,
    /// Whether its value may stand in the file.
    pub has_default: bool,
}

pub(super) struct Inputs(pub Vec<Input>);

/// Gives out names in `snake_case`, each once.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// From the first words of a text.
    pub fn like(&mut self, text: &str, fallback: &str) -> String {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty() && it.is_ascii());
        let stem = words.take(LONGEST_NAME).collect::<Vec<_>>().join("_").to_lowercase();
        let stem = if is_variable_name(&stem) { &stem } else { fallback };
        let mut names = std::iter::once(stem.to_owned()).chain((2..).map(|n| format!("{stem}_{n}")));
        names.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}

impl Inputs {
    /// A secret is one input however often it was typed, and wherever.
    pub fn of(beats: &[Beat]) -> Self {
        let mut typed: Vec<_> =
            beats.iter().filter_map(Beat::step).filter(|step| takes_input(step)).collect();
        typed.sort_by_key(|step| step.secrecy.is_none());
        let (mut inputs, mut names) = (Self(Vec::new()), Names(["site".into()].into()));
        for step in typed {
            if inputs.find(step).is_none() {
                let is_secret = step.secrecy.is_some() || inputs.0.iter().any(|it| it.is_inside(&step.text));
                let name = names.like(&step.name, if is_secret { "secret" } else { "text" });
                inputs.0.push(Input {
                    name,
                    label: step.name.clone(),
                    value: step.text.clone(),
                    is_secret,
                    has_default: !is_secret,
                });
            }
        }
        // Nothing tells whether a prompt asked for a password.
        for value in beats.iter().filter_map(|beat| beat.reply.clone()).filter(|text| !text.is_empty()) {
            if inputs.answer(&value).is_none() {
                let name = names.like("", "answer");
                inputs.0.push(Input {
                    label: name.clone(),
                    name,
                    value,
                    is_secret: false,
                    has_default: false,
                });
            }
        }
        inputs.0.sort_by_key(|input| input.is_secret);
        inputs
    }

    pub fn find(&self, step: &Doing) -> Option<&Input> {
        let is_it =
            |input: &&Input| input.value == step.text && (input.is_secret || input.label == step.name);
        self.0.iter().find(is_it).filter(|_| takes_input(step))
    }

    /// The input for what was typed into a native prompt.
    pub fn answer(&self, text: &str) -> Option<&Input> {
        self.0.iter().find(|input| !input.has_default && input.value == text)
    }

    /// The words for the secrets, and for what was typed in these beats.
    pub fn glossary(&self, beats: &[Beat]) -> Glossary {
        let typed = beats.iter().filter_map(|beat| self.find(beat.step()?));
        let known = self.0.iter().filter(|input| input.is_secret).chain(typed);
        Glossary::new(&known.map(|it| (it.name.clone(), it.value.as_str().into())).collect::<Vars>(), "")
    }

    /// Whether a text would give a secret away.
    pub fn tell(&self, text: &str) -> bool {
        self.0.iter().any(|input| input.is_inside(text))
    }
}

impl Input {
    pub fn template(&self) -> Template {
        Template(format!("{{{{ {} }}}}", self.name).into())
    }

    /// A shorter secret, such as a card's check digits, is found in any text by chance.
    fn is_inside(&self, text: &str) -> bool {
        self.is_secret && self.value.len() >= 4 && text.contains(&self.value)
    }
}

fn takes_input(step: &Doing) -> bool {
    matches!(step.does, Verb::Fill | Verb::Upload) && !step.text.is_empty()
}
