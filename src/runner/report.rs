//! How a run came out, in words that say what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::manifest::variable_for;
use super::{Error, Line, Record, Runner};
use crate::chart::{Chart, InputKind, StateId};
use crate::machine::{Ending, Hold};
use crate::model::Span;
use crate::safety::for_display;
use crate::store::{Entry, Home, Journal};

/// The command that has to take up this process's runs, if only it has their guards and actions.
pub(crate) static OWN_PROGRAM: std::sync::OnceLock<String> = std::sync::OnceLock::new();

/// The result of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    pub run: String,
    pub status: Status,
    /// The path of the state that it stopped in.
    pub state: String,
    pub outputs: serde_json::Map<String, serde_json::Value>,
    /// Why it failed, or why it paused and how to go on.
    pub message: String,
    pub planner_calls: u32,
    /// What the planner has read and written, as far as its endpoint tells.
    pub planner_tokens: crate::model::Tokens,
    /// The most navigations and writes that the tenant got in one minute, from all runs, while this one ran.
    pub requests_per_minute: u32,
    /// Why it paused. A report that was read back does not have it.
    #[serde(skip)]
    pub(crate) hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed,
    /// A person must decide.
    Paused,
}

/// One run, as its folder shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub run: String,
    pub workflow: String,
    /// Whether a process is at work on it.
    pub running: bool,
    /// `None` while it is running, and if it was killed.
    pub report: Option<Report>,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Paused => "paused",
        })
    }
}

impl Runner {
    /// The runs in the home folder, oldest first.
    pub fn runs(&self) -> Result<Vec<Summary>, Error> {
        if !self.settings.home.exists() {
            return Ok(Vec::new());
        }
        let home = Home::open(&self.settings.home)?;
        let summarise = |run: String| {
            // One run's damaged journal is no reason to hide the others.
            let (first, last) = Journal::ends::<Line>(home.journal_path(&run)).unwrap_or_default();
            let workflow = match first.map(|line| line.record) {
                Some(Record::Began { workflow, .. }) => workflow,
                _ => String::new(),
            };
            let report = match last.map(|line| line.record) {
                Some(Record::Ended { report }) => Some(report),
                _ => None,
            };
            Summary { running: home.is_running(&run), run, workflow, report }
        };
        Ok(home.run_ids()?.into_iter().map(summarise).collect())
    }
}

impl Report {
    /// `doubts` are the run's irreversible actions that nothing has settled. With any, it is not done.
    pub(super) fn new(run: &str, chart: &Chart, ending: &Ending, doubts: &[Entry]) -> Self {
        let in_state = |state: StateId, span: Span| match chart[state].path.as_str() {
            "" => format!("at {}", chart.place(span)),
            path => format!("in state {path:?} at {}", chart.place(span)),
        };
        let path = |state: &StateId| chart[*state].path.clone();
        let (status, state, mut message) = match (ending, doubts) {
            (Ending::Done { .. }, [doubt, ..]) => (
                Status::Paused,
                doubt.key.state.clone(),
                "The workflow has run to its end, but is not done.".into(),
            ),
            (Ending::Done { state, .. }, _) => (Status::Done, path(state), String::new()),
            (Ending::Undone { count }, _) => {
                (Status::Done, String::new(), format!("Undoable actions undone: {count}"))
            }
            (Ending::Failed { state, span, message }, _) => {
                (Status::Failed, path(state), format!("Failed {}: {message}", in_state(*state, *span)))
            }
            (Ending::Paused { state, span, hold }, _) => {
                let advice = advice(run, chart, &chart[*state].path, hold);
                (Status::Paused, path(state), format!("Paused {}: {hold}\n{advice}", in_state(*state, *span)))
            }
        };
        if let Some(doubt) = doubts.first().filter(|_| !matches!(ending, Ending::Paused { .. })) {
            let (state, more) = (&doubt.key.state, doubts.len() - 1);
            let others = if more > 0 { format!(" (the first of {})", more + 1) } else { String::new() };
            let advice = advice(run, chart, state, &Hold::Doubt { why: String::new() });
            message += &format!("\nThe irreversible action of {state:?} is in doubt{others}.\n{advice}");
        }
        let mut outputs = serde_json::Map::new();
        if let Ending::Done { outputs: values, .. } = ending {
            outputs.extend(
                chart.main().outputs.iter().map(|name| (name.clone(), serde_json::json!(values.get(name)))),
            );
        }
        let message = message.lines().map(for_display).collect::<Vec<_>>().join("\n");
        let hold = if let Ending::Paused { hold, .. } = ending { Some(hold.clone()) } else { None };
        Self {
            run: run.into(),
            status,
            state,
            outputs,
            message,
            planner_calls: 0,
            planner_tokens: Default::default(),
            requests_per_minute: 0,
            hold,
        }
    }

    /// The report of a run that stays where it was, because of something that a person can put right.
    #[cfg(feature = "fleet")]
    pub(crate) fn unmoved(run: &str, why: &Error) -> Self {
        let message = format!("Nothing was run: {why}\nTo try again: rutter resume {run}");
        let (state, outputs, planner_calls, planner_tokens, requests_per_minute, hold) = Default::default();
        Self {
            run: run.into(),
            status: Status::Paused,
            state,
            outputs,
            message,
            planner_calls,
            planner_tokens,
            requests_per_minute,
            hold,
        }
    }

    /// Whether it is the report of an `undo`. Of those that are done, no other has a message.
    pub(crate) fn is_of_undo(&self) -> bool {
        self.status == Status::Done && !self.message.is_empty()
    }
}

fn advice(run: &str, chart: &Chart, state: &str, hold: &Hold) -> String {
    let is_plain = state.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let state = if is_plain { state.into() } else { format!("'{}'", state.replace('\'', r"'\''")) };
    let resume = format!("{} resume {run}", OWN_PROGRAM.get().map_or("rutter", String::as_str));
    let advice = match hold {
        Hold::Approval { .. } => format!("To approve it: {resume} --approve {state}"),
        Hold::Budget { limit } => {
            format!("To allow more: {resume} --budget {}", limit.saturating_mul(2).max(1))
        }
        Hold::Repeat { .. } => format!("To do it once more: {resume} --again"),
        Hold::Doubt { .. } | Hold::Written { .. } => format!(
            "Look at the site. If it took effect: {resume} --happened {state}\nIf it did not: {resume} --not-happened {state}"
        ),
        Hold::PageLost { .. } => format!(
            "If you have finished the state by hand: {resume} --happened {state}\n\
             To enter it again on a freshly loaded page: {resume} --not-happened {state}"
        ),
        Hold::Question { var, .. } => format!("To answer: {resume} -i {var}=ANSWER"),
        Hold::Overlay { .. } => {
            format!("Answer it on the site, or give the workflow a handler for it. Then: {resume}")
        }
        Hold::Planned { .. } => format!("It was not sent. To allow it once: {resume} --allow"),
        Hold::DryRun { .. } => format!("To go on for real: {resume}"),
        Hold::Underway { .. } | Hold::Unavailable { .. } | Hold::Interrupted => format!("To go on: {resume}"),
    };
    let secrets = chart.main().inputs.iter().filter(|(_, input)| input.kind == InputKind::Secret);
    let variables: Vec<_> = secrets.map(|(name, _)| variable_for(name)).collect();
    match variables.as_slice() {
        [] => advice,
        _ if run.starts_with(super::FLEET_RUN) => advice,
        _ => format!("{advice}\nSecrets are not stored, so set {} again.", variables.join(", ")),
    }
}
