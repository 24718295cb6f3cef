//! What a planner advises, and what is kept of it. Actions and signals stand here as text in the language's
//! own syntax, which is how the journal and the home folder store them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Action, ElementId, Signal, Target, Template};

/// A way past one place where a state gets stuck.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub workflow: String,
    /// The state's path.
    pub state: String,
    /// The action that did not get on, or the `expect` that did not come.
    pub stuck: String,
    /// The signal by which the page is known again.
    pub when: String,
    pub actions: Vec<String>,
    /// Whether the last action stands in for the stuck one.
    pub replaces: bool,
}

/// Where a state does not get on.
#[derive(Clone, Debug, PartialEq)]
pub enum Stuck {
    Action(Action),
    /// Any one of these would do.
    Waiting(Vec<Signal>),
    Goal(Template),
}

/// What came of one call to a planner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub tokens: Tokens,
    pub counsel: Counsel,
}

/// What a model has read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// A planner's answer, once it has been checked against the page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Counsel {
    Steps(Proposal),
    /// Nothing of it can be carried out. The planner is told why.
    Unusable {
        why: String,
    },
    /// There was no answer, and there may be one later.
    Unavailable {
        why: String,
        #[serde(with = "humantime_serde")]
        wait: Option<Duration>,
    },
    /// Asking again would not help. The text goes on from "The planner".
    Hopeless {
        why: String,
    },
}

/// Steps to take on the page that the planner was shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub moves: Vec<Move>,
    pub then: Sequel,
    /// The same for a page that shows the same.
    pub page: String,
    /// The [`Plan::when`] of these steps. `None` if the page or a target could not be known again.
    pub signature: Option<String>,
}

/// One step of a [`Proposal`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub action: String,
    /// The very element that its target has to be.
    pub element: Option<ElementId>,
}

/// What follows a [`Proposal`]'s steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sequel {
    /// The stuck action or wait, once more.
    Retry,
    /// Whatever follows the stuck action, for which the last step stands in.
    Replace,
    /// Another call.
    Look,
}

impl Plan {
    /// The same for two plans that answer the same page in the same place.
    pub fn name(&self) -> String {
        format!("{} {} {}", self.state, self.stuck, self.when)
    }
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Action(action) => action.fmt(f),
            Self::Waiting(signals) if signals.len() == 1 => signals[0].fmt(f),
            Self::Waiting(signals) => Signal::Any(signals.clone()).fmt(f),
            Self::Goal(words) => Action::Goal(words.clone()).fmt(f),
        }
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}

impl Action {
    /// The element that it is aimed at.
    pub fn target(&self) -> Option<&Target> {
        use Action::*;
        match self.core() {
            ScrollTo(it)
            | Hover(it)
            | Click(it)
            | DoubleClick(it)
            | RightClick(it)
            | Check(it)
            | Uncheck(it)
            | Fill(it, _)
            | Type(it, _)
            | Select(it, _)
            | Drag(it, _)
            | Upload(it, _)
            | Download(it, _)
            | Read(_, it, _)
            | ReadAll(_, it, _) => Some(it),
            _ => None,
        }
    }

    /// What it types or chooses.
    pub fn text(&self) -> Option<&Template> {
        match self.core() {
            Self::Fill(_, text) | Self::Type(_, text) | Self::Select(_, text) => Some(text),
            _ => None,
        }
    }

    /// A plan's action, tied to one element.
    pub fn aimed_at(mut self, element: ElementId) -> Self {
        use Action::*;
        if let Click(it) | Fill(it, _) | Select(it, _) | Check(it) | Uncheck(it) | ScrollTo(it) = &mut self {
            *it = Target::Element(element);
        }
        self
    }

    /// Whether a plan may hold it.
    pub fn suits_a_plan(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Click(_) | Fill(..) | Select(..) | Check(_) | Uncheck(_) | Press(_) | ScrollTo(_) | Wait(_)
        )
    }

    /// Whether a plan may stand in for it. One that reads the page or moves a file would go wrong unnoticed.
    pub fn can_be_replaced(&self) -> bool {
        use Action::*;
        self.target().is_some() && !matches!(self.core(), Read(..) | ReadAll(..) | Upload(..) | Download(..))
    }

    /// Another action inside the wrappers of this one.
    pub fn with_core(&self, core: Action) -> Action {
        use Action::*;
        match self {
            Accept(inner) => Accept(inner.with_core(core).into()),
            Answer(inner, text) => Answer(inner.with_core(core).into(), text.clone()),
            Irreversible(inner, guard) => Irreversible(inner.with_core(core).into(), guard.clone()),
            Undoable(inner, undo) => Undoable(inner.with_core(core).into(), undo.clone()),
            Reversible(inner) => Reversible(inner.with_core(core).into()),
            _ => core,
        }
    }
}
