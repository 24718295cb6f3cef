//! What a state does, as an author writes it.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Expression, Guard, Signal, Span, Target, Template};

/// Actions that run in order.
pub type Steps = Arc<[Step]>;

/// An action and its place in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    pub span: Span,
}

/// One action. Where the first field is a `String`, it names the variable that takes the result.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Goto(Template),
    Back,
    Reload,
    ScrollTo(Target),
    Hover(Target),
    Click(Target),
    DoubleClick(Target),
    RightClick(Target),
    Fill(Target, Template),
    Type(Target, Template),
    Press(Template),
    Select(Target, Template),
    Check(Target),
    Uncheck(Target),
    Drag(Target, Target),
    Upload(Target, Template),
    Download(Target, Template),
    Accept(Box<Action>),
    Answer(Box<Action>, Template),
    Read(String, Target, Part),
    ReadAll(String, Target, IndexMap<String, (Target, Part)>),
    Screenshot(Template),
    Set(String, Expression),
    /// The source is a function body and no template: variables arrive as `vars`.
    Js(String, String),
    Assert(Guard),
    Http(Box<Http>),
    ReadFile(String, Template),
    ListFiles(String, Template),
    WriteFile(Template, Template),
    Ask(String, Template),
    Wait(Signal),
    /// Left to the planner. The state's `expect` tells when it is reached.
    Goal(Template),
    Poll(Steps, Guard, Duration),
    /// The event's name is literal.
    Raise(String),
    /// A literal path, relative to the file that names it, and inputs.
    Run(String, IndexMap<String, Template>),
    /// A function of the program's, its arguments, and the variable that takes its result.
    Call(String, IndexMap<String, Template>, Option<String>),
    Irreversible(Box<Action>, Option<Guard>),
    Undoable(Box<Action>, Steps),
    Reversible(Box<Action>),
}

/// A request that the host sends, with the browser's cookies.
#[derive(Clone, Debug, PartialEq)]
pub struct Http {
    /// In upper case.
    pub method: String,
    pub url: Template,
    pub headers: IndexMap<String, Template>,
    pub json: Option<Expression>,
    /// Statuses outside 2xx that are no failure.
    pub accept: Vec<u16>,
    pub into: Option<String>,
}

/// What to read of an element.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    #[default]
    Content,
    Value,
    Href,
    Attr(String),
    /// `none` where the element or the part is missing.
    Optional(Box<Part>),
}

impl Http {
    /// Whether an answer with this status lets the run go on.
    pub(crate) fn accepts(&self, status: u16) -> bool {
        (200..300).contains(&status) || self.accept.contains(&status)
    }
}

impl Action {
    /// The action that this one wraps, if it only says how to treat another.
    pub fn wrapped(&self) -> Option<&Action> {
        match self {
            Self::Accept(inner)
            | Self::Answer(inner, _)
            | Self::Irreversible(inner, _)
            | Self::Undoable(inner, _)
            | Self::Reversible(inner) => Some(inner),
            _ => None,
        }
    }

    /// This action and those that it wraps, outermost first.
    pub fn layers(&self) -> impl Iterator<Item = &Action> {
        std::iter::successors(Some(self), |action| action.wrapped())
    }

    /// The action inside all wrappers.
    pub fn core(&self) -> &Action {
        self.layers().last().unwrap_or(self)
    }

    pub fn is_irreversible(&self) -> bool {
        self.layers().any(|layer| matches!(layer, Self::Irreversible(..)))
    }

    /// If it is `Undoable`, the action in that, and those that take it back.
    pub fn undo(&self) -> Option<(&Action, &Steps)> {
        self.layers().find_map(|layer| match layer {
            Self::Undoable(action, steps) => Some((&**action, steps)),
            _ => None,
        })
    }

    /// The guard of an `Assert`, a `Poll` or an `Irreversible`.
    pub fn guard(&self) -> Option<&Guard> {
        self.layers().find_map(|layer| match layer {
            Self::Assert(guard) | Self::Poll(_, guard, _) => Some(guard),
            Self::Irreversible(_, guard) => guard.as_ref(),
            _ => None,
        })
    }

    /// Whether it moves the page or sends it input. Such an action arms the signals that follow it.
    pub fn drives_page(&self) -> bool {
        use Action::*;
        self.edits_form()
            || matches!(
                self.core(),
                Goto(_)
                    | Back
                    | Reload
                    | ScrollTo(_)
                    | Hover(_)
                    | Click(_)
                    | DoubleClick(_)
                    | RightClick(_)
                    | Press(_)
                    | Drag(..)
                    | Download(..)
            )
    }

    /// Whether it puts something into a control, which a reload would lose.
    pub fn edits_form(&self) -> bool {
        use Action::*;
        matches!(self.core(), Fill(..) | Type(..) | Select(..) | Check(_) | Uncheck(_) | Upload(..))
    }

    /// Whether it needs a tab.
    pub fn uses_page(&self) -> bool {
        use Action::*;
        self.drives_page() || matches!(self.core(), Read(..) | ReadAll(..) | Screenshot(_) | Js(..) | Goal(_))
    }

    /// The variable that takes its result.
    pub fn assigns(&self) -> Option<&str> {
        use Action::*;
        match self.core() {
            Read(var, ..)
            | ReadAll(var, ..)
            | Set(var, _)
            | Js(var, _)
            | ReadFile(var, _)
            | ListFiles(var, _)
            | Ask(var, _) => Some(var),
            Http(http) => http.into.as_deref(),
            Call(_, _, var) => var.as_deref(),
            _ => None,
        }
    }
}
