//! Where a run is stuck, as far as a planner has to know.

use super::Glossary;
use crate::model::{Plan, Stuck};

/// All that goes into a prompt beside the page, and that an answer is checked against. Secrets are masked.
#[derive(Clone, Debug)]
pub(crate) struct Situation {
    /// What the workflow and the states around the stuck one are for, outermost first.
    pub purposes: Vec<String>,
    pub stuck: Stuck,
    /// What the stuck action types or chooses, or the words of the `Goal`, with the variables filled in.
    pub text: Option<String>,
    /// What completes the state.
    pub expect: Option<String>,
    /// Whether steps may stand in for the stuck action.
    pub may_replace: bool,
    /// The name of the control for an irreversible action that is still to come in this state.
    pub reserved: Option<String>,
    /// The names of the fields that the workflow has set on this page.
    pub edited: Vec<String>,
    /// The words that the state waits to see.
    pub awaited: Vec<String>,
    pub glossary: Glossary,
    /// The latest actions and signals, oldest first.
    pub recent: Vec<String>,
    /// What became of the planner's last answer.
    pub feedback: Option<String>,
    /// Earlier recoveries, each with whether it worked.
    pub examples: Vec<(Plan, bool)>,
}
