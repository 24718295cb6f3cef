//! What `#[guard]` and `#[action]` expand to: a function's entry in the table, and the way of values in and out.

use std::fmt::Display;
use std::pin::Pin;

pub use inventory::submit;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// A function that workflows can name.
pub struct Extension {
    pub name: &'static str,
    pub kind: Kind,
    pub is_async: bool,
    pub parameters: &'static [Parameter],
    /// Nothing of the function runs until the future is polled.
    pub call: fn(Arguments) -> Running,
}

inventory::collect!(Extension);

pub type Running = Pin<Box<dyn Future<Output = Result<Value, String>>>>;

/// A guard, or an action by its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Guard,
    Reads,
    Writes,
    Irreversible,
}

pub struct Parameter {
    pub name: &'static str,
    /// Says why a value will not do. One that is left out is `null`.
    pub fits: fn(&Value) -> Result<(), String>,
}

impl Parameter {
    pub const fn of<T: Argument>(name: &'static str) -> Self {
        Self { name, fits: |value| T::read(value).map(drop) }
    }
}

pub struct Arguments(pub Map<String, Value>);

impl Arguments {
    pub fn take<T: Argument>(&self, name: &str) -> Result<T, String> {
        T::read(self.0.get(name).unwrap_or(&Value::Null))
    }
}

#[diagnostic::on_unimplemented(
    message = "a workflow cannot pass a `{Self}`",
    label = "this type has to implement `serde::Deserialize`, and own its data"
)]
pub trait Argument: Sized {
    fn read(value: &Value) -> Result<Self, String>;
}

/// Templates and pages give text, so text is also tried as the JSON that it spells, and a number as its text.
#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Argument for T {
    fn read(value: &Value) -> Result<Self, String> {
        T::deserialize(value).or_else(|error| {
            let respelled = match value {
                Value::String(text) => serde_json::from_str(text).ok().filter(|it: &Value| !it.is_null()),
                Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
                _ => None,
            };
            respelled.and_then(|value| T::deserialize(value).ok()).ok_or_else(|| error.to_string())
        })
    }
}

#[diagnostic::on_unimplemented(
    message = "a guard cannot return `{Self}`",
    label = "return `bool`, or `Result<bool, E>` where `E: Display`"
)]
pub trait Verdict {
    fn holds(self) -> Result<bool, String>;
}

#[diagnostic::do_not_recommend]
impl Verdict for bool {
    fn holds(self) -> Result<bool, String> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> Verdict for Result<bool, E> {
    fn holds(self) -> Result<bool, String> {
        self.map_err(with_causes)
    }
}

/// It is not for every `Serialize`, which `Result` is too: an error would be stored as a success.
#[diagnostic::on_unimplemented(
    message = "an action cannot return `{Self}`",
    label = "return nothing, or `Result<T, E>` where `T: serde::Serialize` and `E: Display`"
)]
pub trait Output {
    fn value(self) -> Result<Value, String>;
}

#[diagnostic::do_not_recommend]
impl Output for () {
    fn value(self) -> Result<Value, String> {
        Ok(Value::Null)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize, E: Display> Output for Result<T, E> {
    fn value(self) -> Result<Value, String> {
        let value = serde_json::to_value(self.map_err(with_causes)?);
        value.map_err(|why| format!("what it returned cannot be kept in a variable: {why}"))
    }
}

pub fn verdict(result: impl Verdict) -> Result<Value, String> {
    result.holds().map(Value::Bool)
}

pub fn output(result: impl Output) -> Result<Value, String> {
    result.value()
}

/// `anyhow` and its like add an error's causes in the alternate form.
fn with_causes(error: impl Display) -> String {
    format!("{error:#}")
}
