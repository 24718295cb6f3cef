//! Which variables a piece of a chart reads. `page` counts as one, and so does [`PAGE_TITLE`].

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Program, Syntax};
use crate::model::{Action, Expression, Guard, Sense, Signal, Target, Template};

/// Stands beside `page` where its title may be read. Unlike the address, only a live tab has that.
pub(crate) const PAGE_TITLE: &str = "page.title";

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

impl Guard {
    /// The variables that it reads.
    pub fn variables(&self) -> BTreeSet<String> {
        match self {
            Self::Expr(expression) => expression.variables(),
            Self::Page(signal) => signal.variables(),
            Self::In(_) => BTreeSet::new(),
            Self::Custom(_, arguments) => arguments.values().flat_map(Template::variables).collect(),
            Self::Not(inner) => inner.variables(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::variables).collect(),
        }
    }
}

impl Action {
    /// The variables that its templates, expressions and guard read. A list of actions in it is left out.
    pub fn variables(&self) -> BTreeSet<String> {
        use Action::*;
        let mut reads = match self {
            Goto(text) | Press(text) | Screenshot(text) | Goal(text) => text.variables(),
            Fill(_, text) | Type(_, text) | Select(_, text) | Answer(_, text) => text.variables(),
            Upload(_, path) | Download(_, path) => path.variables(),
            ReadFile(_, text) | ListFiles(_, text) | Ask(_, text) => text.variables(),
            WriteFile(path, text) => &path.variables() | &text.variables(),
            Drag(_, to) => to.variables(),
            ReadAll(_, _, columns) => columns.values().flat_map(|(target, _)| target.variables()).collect(),
            Set(_, expression) => expression.variables(),
            Assert(guard) | Poll(_, guard, _) | Irreversible(_, Some(guard)) => guard.variables(),
            Wait(signal) => signal.variables(),
            Run(_, given) | Call(_, given, _) => given.values().flat_map(Template::variables).collect(),
            Http(http) => {
                let texts = http.headers.values().chain([&http.url]).flat_map(Template::variables);
                texts.chain(http.json.iter().flat_map(Expression::variables)).collect()
            }
            _ => BTreeSet::new(),
        };
        let inner = self.wrapped().map(Self::variables).or_else(|| self.target().map(Target::variables));
        reads.extend(inner.into_iter().flatten());
        reads
    }
}

fn read_by(source: &Arc<str>, syntax: Syntax) -> BTreeSet<String> {
    let Ok(program) = Program::of(source, syntax) else { return BTreeSet::new() };
    program.variables.iter().cloned().chain(program.reads_title.then(|| PAGE_TITLE.into())).collect()
}
