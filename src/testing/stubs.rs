//! What a test has said that actions and guards will give, and how it names them.

use serde_json::Value;

use super::{Fault, Step};

#[derive(Clone, Default)]
pub(super) struct Stubs {
    /// The `Give`s and `Fault`s that are not used yet, and every `Always`.
    steps: Vec<Step>,
    /// Whether an expression in a guard waits for an answer too, so that a walk can try both.
    pub guards_are_open: bool,
}

/// All that an action or a guard can be called.
#[derive(Default)]
pub(super) struct Names {
    /// Its variable, or the name that it calls.
    pub plain: Vec<String>,
    /// Its text, as written and as rendered.
    pub texts: Vec<String>,
}

impl Stubs {
    pub fn add(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub fn take_value(&mut self, names: &Names) -> Option<Value> {
        let is_once = |step: &mut Step| matches!(step, Step::Give(name, _) if names.include(name));
        if let Some(Step::Give(_, value)) = self.steps.extract_if(.., is_once).next() {
            return Some(value);
        }
        self.steps.iter().rev().find_map(|step| match step {
            Step::Always(name, value) if names.include(name) => Some(value.clone()),
            _ => None,
        })
    }

    pub fn take_fault(&mut self, names: &Names) -> Option<Fault> {
        let fits = |step: &mut Step| matches!(step, Step::Fault(name, _) if names.include(name));
        match self.steps.extract_if(.., fits).next() {
            Some(Step::Fault(_, fault)) => Some(fault),
            _ => None,
        }
    }

    pub fn unused(&self) -> Option<&Step> {
        self.steps.iter().find(|step| !matches!(step, Step::Always(..)))
    }
}

impl Names {
    /// The name that is the least work to type.
    pub fn shortest(&self) -> &str {
        self.plain.iter().chain(&self.texts).next().map_or("", String::as_str)
    }

    pub fn include(&self, name: &str) -> bool {
        let start = stem(name);
        let begins = |text: &String| {
            bare(text).strip_prefix(&start).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        self.plain.iter().any(|plain| plain == name) || self.texts.iter().any(begins)
    }
}

/// Whether a file has an action of this name, as written.
pub(super) fn mentions(source: &str, name: &str) -> bool {
    bare(source).contains(&stem(name))
}

/// What every action of this name starts with.
fn stem(name: &str) -> String {
    bare(name).trim_end_matches([')', ',']).into()
}

fn bare(text: &str) -> String {
    text.split_whitespace().collect()
}
