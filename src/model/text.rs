//! Templates, expressions, the values that they read, and their places in a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The value of a variable. Cheap to clone.
pub type Value = minijinja::Value;

/// The variables of one workflow file.
pub type Vars = BTreeMap<String, Value>;

/// A MiniJinja template, as written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(pub Arc<str>);

/// A MiniJinja expression, as written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Expression(pub Arc<str>);

/// A range of bytes in one of a chart's source files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The file's position in the chart's list of workflow files.
    pub file: u32,
    pub start: u32,
    pub end: u32,
}
