//! Turns what a user or a calling file gives into the variables that a workflow starts with.

use indexmap::IndexMap;
use minijinja::value::{Serde, ValueKind};

use super::render::{number, plain};
use super::{Flow, InputKind, nearest};
use crate::model::{Template, Value, Vars, check_bulk};

/// The bytes of the longest text that a fault quotes.
const LONGEST_QUOTED: usize = 1000;

/// Everything that is wrong with the inputs of a workflow, one fault a line. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, miette::Diagnostic)]
#[error("{}", .0.join("\n"))]
pub struct InputErrors(pub Vec<String>);

impl Flow {
    /// What a `Run` gives this file: its arguments, and for the other inputs the caller's variables.
    pub(crate) fn given<E>(
        &self,
        arguments: &IndexMap<String, Template>,
        vars: &Vars,
        render: impl Fn(&Template) -> Result<Value, E>,
    ) -> Result<IndexMap<String, Value>, E> {
        let input = |name: &String| {
            let value = arguments.get(name).map(&render).or_else(|| vars.get(name).cloned().map(Ok))?;
            Some(value.map(|value| (name.clone(), value)))
        };
        self.inputs.keys().filter_map(input).collect()
    }

    /// Gives each input its type, and fills in defaults. Text is read as the type that the input has.
    pub fn bind(&self, given: IndexMap<String, Value>) -> Result<Vars, InputErrors> {
        let file = &self.file;
        let mut errors = Vec::new();
        for name in given.keys().filter(|name| !self.inputs.contains_key(*name)) {
            let known: Vec<_> = self.inputs.keys().map(String::as_str).collect();
            let hint = match nearest(name, known.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if known.is_empty() => "it takes none".to_owned(),
                None => format!("it takes {}", known.join(", ")),
            };
            errors.push(format!("{file} has no input `{name}`; {hint}"));
        }
        let mut vars = Vars::new();
        for (name, input) in &self.inputs {
            let value = given.get(name).filter(|value| !value.is_none()).or(input.default.as_ref());
            match value.map(|value| input.kind.accept(value)) {
                Some(Ok(value)) => _ = vars.insert(name.clone(), value),
                Some(Err(why)) => errors.push(format!("the input `{name}` of {file} {why}")),
                None => errors.push(format!("the input `{name}` ({:?}) of {file} is missing", input.kind)),
            }
        }
        if errors.is_empty() { Ok(vars) } else { Err(InputErrors(errors)) }
    }
}

impl InputKind {
    /// The value as this type, or the end of a sentence that says why it is not one.
    pub(super) fn accept(self, value: &Value) -> Result<Value, String> {
        let converted = self.convert(value).ok_or_else(|| {
            let wanted = match self {
                Self::Text | Self::Secret => "text",
                Self::Url => "an address that starts with http:// or https://",
                Self::Number => "a number, such as 1234.5",
                Self::Bool => "true or false",
                Self::List => r#"a list, such as ["a", "b"]"#,
            };
            match value.as_str() {
                Some(text) if self != Self::Secret && text.len() <= LONGEST_QUOTED => {
                    format!("must be {wanted}, and is {text:?}")
                }
                _ => format!("must be {wanted}, and is a {}", value.kind()),
            }
        })?;
        plain(&converted).map_err(|why| format!("cannot be taken: {why}"))
    }

    fn convert(self, value: &Value) -> Option<Value> {
        let text = value.as_str().unwrap_or_default().trim();
        match (self, value.kind()) {
            (Self::Text | Self::Secret, ValueKind::String)
            | (Self::Number, ValueKind::Number)
            | (Self::Bool, ValueKind::Bool)
            | (Self::List, ValueKind::Seq | ValueKind::Iterable) => Some(value.clone()),
            (Self::Text | Self::Secret, ValueKind::Number | ValueKind::Bool) => {
                Some(value.to_string().to_lowercase().into())
            }
            (Self::Url, ValueKind::String) => {
                matches!(url::Url::parse(text).ok()?.scheme(), "http" | "https").then(|| text.into())
            }
            (Self::Number, ValueKind::String) => {
                // A bare `1.234` is how programs and command lines write a fraction.
                let decimal = text.parse::<f64>().is_ok().then_some('.');
                number::parse(text, decimal).ok()
            }
            (Self::Bool, ValueKind::String) => match text.to_lowercase().as_str() {
                "true" | "yes" | "1" => Some(true.into()),
                "false" | "no" | "0" => Some(false.into()),
                _ => None,
            },
            (Self::List, ValueKind::String) => {
                check_bulk(text).ok()?;
                serde_json::from_str::<Vec<serde_json::Value>>(text).ok().map(|list| Serde(list).into())
            }
            _ => None,
        }
    }
}
