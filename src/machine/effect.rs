//! What the machine asks of its host.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Hold, Standing, Ticket};
use crate::chart::{PAGE_TITLE, StateId};
use crate::model::{
    Expression, Guard, Plan, Sense, Signal, Span, Step, Stuck, TabId, Template, Vars, WatchId,
};

/// One thing for the host to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Start this, and answer with [`Event::Finished`](super::Event::Finished).
    Start(Box<Task>),
    /// Call a task off if nothing of it has been sent. It is answered either way.
    Cancel(Ticket),
    Unwatch {
        tab: TabId,
        watches: Vec<WatchId>,
    },
    /// The run is through with a tab. One that the page opened is the page's to close.
    Release {
        tab: TabId,
        close: bool,
    },
    /// Write the outcome of an irreversible action into the ledger.
    Settle {
        deed: Deed,
        happened: bool,
    },
    /// For the journal and for whoever is watching.
    Note {
        state: StateId,
        note: Note,
    },
    /// The machine has stopped.
    End(Ending),
}

/// A piece of work and all that is needed to do it.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub ticket: Ticket,
    pub context: Context,
    pub job: Job,
}

/// Where a task stands in the run.
#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    pub state: StateId,
    pub tab: TabId,
    pub vars: Arc<Vars>,
    /// The longest that one wait may last.
    pub timeout: Duration,
    /// Whether it is part of logging in again.
    pub renewing: bool,
    pub author: Author,
}

/// Whose idea an action is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    Workflow,
    /// It closes an overlay.
    Engine,
    /// With the action as the plan words it.
    Plan(Arc<str>),
}

/// What a planner is to be asked.
#[derive(Clone, Debug, PartialEq)]
pub struct Inquiry {
    pub stuck: Stuck,
    pub may_replace: bool,
    /// What became of its last answer.
    pub feedback: Option<String>,
    /// The page that its last steps were for.
    pub last_page: Option<String>,
    /// The dialogs that are to be shown to it. Any other ends the task as [`Hitch::Covered`](crate::model::Hitch).
    pub endure: Vec<String>,
}

/// The kinds of task.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Carry out an action, and arm watches as it is sent. Overlays in `endure` are waited out.
    Act { step: Step, arm: Vec<Arm>, endure: Vec<String>, deed: Option<Deed> },
    /// Arm watches now.
    Look(Vec<Arm>),
    /// Make the context's tab: a blank one, or the window that `opener` last opened.
    OpenTab { opener: Option<TabId> },
    /// Go to this address, where the tab was before.
    Reopen(String),
    /// Gives the expression's value.
    Evaluate(Expression),
    /// Gives the template's text.
    Render(Template),
    /// Gives whether the guard holds.
    Judge(Guard),
    /// Gives the variables that the file of this `Run` starts with.
    Bind(Step),
    /// Gives the deed's [`Standing`].
    Consult(Deed),
    /// If another run has a login that serves, takes it over and gives the address that it led to. `login`
    /// tells the chart's ways of logging in apart.
    SeekLogin { login: usize, may_take: bool },
    /// The run has logged in, and others may take that over.
    OfferLogin,
    /// Keeps the evidence of a failure, and gives what the page shows in place of the awaited signals.
    Diagnose(Vec<Signal>),
    /// Gives a planner's [`Advice`](crate::model::Advice).
    Plan(Inquiry),
}

impl Task {
    /// Whether it needs the page's title, which costs a round trip.
    pub(crate) fn reads_title(&self) -> bool {
        !self.context.vars.contains_key("page") && self.job.variables().contains(PAGE_TITLE)
    }
}

impl Job {
    /// The variables that it reads.
    pub(crate) fn variables(&self) -> BTreeSet<String> {
        let of_arms = |arms: &[Arm]| arms.iter().flat_map(|arm| arm.sense.variables()).collect();
        match self {
            Self::Act { step, arm, .. } => &step.action.variables() | &of_arms(arm),
            Self::Look(arm) => of_arms(arm),
            Self::Evaluate(expression) => expression.variables(),
            Self::Render(text) | Self::Plan(Inquiry { stuck: Stuck::Goal(text), .. }) => text.variables(),
            Self::Judge(guard) => guard.variables(),
            Self::Bind(Step { action, .. }) | Self::Plan(Inquiry { stuck: Stuck::Action(action), .. }) => {
                action.variables()
            }
            Self::Diagnose(signals) | Self::Plan(Inquiry { stuck: Stuck::Waiting(signals), .. }) => {
                signals.iter().flat_map(Signal::variables).collect()
            }
            _ => BTreeSet::new(),
        }
    }
}

/// A watch for the browser to start.
#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    pub id: WatchId,
    pub sense: Sense,
    pub vars: Arc<Vars>,
}

/// One irreversible action, told apart from every other of the workflow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deed {
    pub state: StateId,
    /// Whether the key begins with a `once`. If not, it holds only together with the run's inputs.
    pub once: bool,
    pub key: String,
}

impl Deed {
    /// Its standing once `run` has done it. `is_own` if the run that asks did it, or found that out.
    pub(crate) fn done_by(&self, run: String, is_own: bool) -> Standing {
        if self.once || is_own { Standing::Done } else { Standing::Repeat { run } }
    }
}

/// Something that a state went through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Note {
    /// In a `for_each`, with the round (from 1) and how many there are.
    Entered {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        round: Option<(usize, usize)>,
    },
    Completed,
    /// It completed without its irreversible action, which had been done before.
    Skipped,
    /// It took the `On` at this position in its list.
    Took {
        on: usize,
    },
    Exited,
    Recovery {
        rung: Rung,
    },
    /// The latest recovery is over, and the author's own actions go on.
    Recovered,
    /// A plan has led to its completion.
    Learned {
        plan: Box<Plan>,
    },
    /// A plan has not helped it.
    Dropped {
        plan: Box<Plan>,
    },
}

/// A rung of the recovery ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Rung {
    #[error("handling {when}")]
    Handler { when: String },
    #[error("logging in again{}", if *.ahead { " before the login ends" } else { "" })]
    Renewal { ahead: bool },
    #[error("closing {text:?} with {by}")]
    Overlay { text: String, by: String },
    #[error("{cause}: waiting {:.1} s", .wait.as_secs_f64())]
    Backoff {
        cause: String,
        #[serde(with = "humantime_serde")]
        wait: Duration,
        /// Whether the site asked for it, so that every run on the tenant has to wait.
        shared: bool,
    },
    #[error("entering the state again")]
    Again,
    #[error("going back to {to}, to get the page as it was")]
    Back { to: String },
    #[error("finding out whether the irreversible action took place")]
    Verify,
    #[error("the irreversible action {}", if *.happened { "took place" } else { "did not take place" })]
    Verified { happened: bool },
    #[error("asking the planner (call {call})")]
    Planner { call: u32 },
    #[error("following {} plan: {}", if *.learned { "a learned" } else { "the planner's" }, .actions.join(", "))]
    Plan { actions: Vec<String>, learned: bool },
    #[error("undoing {action}")]
    Undo { action: String },
}

/// How a run stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// `state` is the last that completed.
    Done {
        state: StateId,
        outputs: Vars,
    },
    Failed {
        state: StateId,
        span: Span,
        message: String,
    },
    Paused {
        state: StateId,
        span: Span,
        hold: Hold,
    },
    /// A person asked for undo, and this many actions were undone.
    Undone {
        count: usize,
    },
}
