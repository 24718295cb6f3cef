//! Which variables a piece of a chart reads. `page` counts as one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Program, Syntax};
use crate::model::{Expression, Sense, Signal, Target, Template};

impl Template {
    /// The variables that it reads.
    pub fn variables(&self) -> BTreeSet<String> {
        if self.as_literal().is_some() { BTreeSet::new() } else { read_by(&self.0, Syntax::Template) }
    }
}

impl Expression {
    /// The variables that it reads.
    pub fn variables(&self) -> BTreeSet<String> {
        read_by(&self.0, Syntax::Expression)
    }
}

impl Target {
    /// The variables that it reads.
    pub fn variables(&self) -> BTreeSet<String> {
        use Target::*;
        match self {
            Button(text)
            | Link(text)
            | Heading(text)
            | Field(text)
            | Text(text)
            | TestId(text)
            | Css(text)
            | Role(text, None) => text.variables(),
            Role(role, Some(name)) => &role.variables() | &name.variables(),
            Within(outer, inner) => &outer.variables() | &inner.variables(),
            Having(target, words) => &target.variables() | &words.variables(),
            Nth(target, _) => target.variables(),
            Element(_) => BTreeSet::new(),
        }
    }
}

impl Sense {
    /// The variables that it reads.
    pub fn variables(&self) -> BTreeSet<String> {
        use Sense::*;
        match self {
            Visible(target) | Hidden(target) | Enabled(target) | Focused(target) | InView(target)
            | Appears(target) | Changes(target) | Resizes(target) => target.variables(),
            Url(text) | Title(text) | Store(text) | Response(text, _) | PageEvent(text) => text.variables(),
            Idle | PageError | Popup | Closed | Offline | Online | Crashed => BTreeSet::new(),
        }
    }
}

impl Signal {
    /// The variables that it reads.
    pub fn variables(&self) -> BTreeSet<String> {
        match self {
            Self::Sense(sense) => sense.variables(),
            other => other.parts().iter().flat_map(Self::variables).collect(),
        }
    }
}

fn read_by(source: &Arc<str>, syntax: Syntax) -> BTreeSet<String> {
    Program::of(source, syntax).map(|program| program.variables.clone()).unwrap_or_default()
}
