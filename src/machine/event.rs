//! What the machine is told. The journal stores these, so their shape is part of its format.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::chart::StateId;
use crate::model::{Advice, Answer, Hitch, Overlay, Plan, RequestId, TabId, Value, Vars, WatchId};

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Event {
    /// What the run can turn to, told before it starts or resumes. With `repeat`, the plans that were under way
    /// are followed once more, since a person has allowed what they led to.
    Briefed {
        planner: bool,
        plans: Vec<Plan>,
        repeat: bool,
    },
    /// Before the start: other runs may have a login for this one, or want its own.
    SharesLogins,
    /// The run begins with these inputs. The seed decides the jitter of every backoff.
    Start {
        vars: Vars,
        seed: u64,
    },
    /// Only time has passed.
    Tick,
    /// A task is about to reach the page or the network. From here on it may not be possible to cancel it.
    Sent {
        ticket: Ticket,
    },
    Finished {
        ticket: Ticket,
        outcome: Outcome,
    },
    /// What the browser saw in one look.
    Readings {
        readings: Vec<(WatchId, bool)>,
    },
    /// A watch would hold, but a modal dialog hides its target.
    Masked {
        watch: WatchId,
        overlay: Overlay,
    },
    Navigated {
        tab: TabId,
        url: String,
        new_document: bool,
        by_post: bool,
    },
    /// A write that an action caused is about to leave.
    Wrote {
        tab: TabId,
        id: RequestId,
        method: String,
        url: String,
    },
    Answered {
        tab: TabId,
        answer: Answer,
    },
    /// The site asked for a pause. `incidental` if the run may not need that request: a third party's, or the page's own.
    Limited {
        tab: TabId,
        url: String,
        #[serde(with = "humantime_serde")]
        wait: Option<Duration>,
        incidental: bool,
    },
    /// A request got no answer.
    Unreachable {
        tab: TabId,
        error: String,
    },
    /// A tab died, or with `None` the whole browser.
    Crashed {
        tab: Option<TabId>,
    },
    /// The page did something that ends the run, such as leaving the allowed origins.
    Denied {
        tab: TabId,
        message: String,
    },
    /// The run has to stop for a person.
    Held {
        tab: TabId,
        hold: Hold,
    },
    /// A person is being asked about a write that is held, or has answered.
    Deliberating {
        is_open: bool,
    },
    /// A new process takes over, with a new browser, and with what a person has ruled.
    Resumed {
        happened: Vec<StateId>,
        not_happened: Vec<StateId>,
    },
    /// A person asks for the undoable actions to be undone.
    Undo,
}

/// Names a [`Task`](super::Task).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ticket(pub u64);

/// How a task ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Value(Value),
    /// What the ledger says of an irreversible action, which was not sent.
    Standing(Standing),
    Advice(Advice),
    /// Nothing was sent, and a person must decide.
    Held(Hold),
    Hitch(Hitch),
}

/// What the ledger says of an irreversible action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It may be sent.
    Open,
    /// It took place, in this run or under a `once` key.
    Done,
    /// Another run did the same with the same inputs.
    Repeat { run: String },
    /// It was attempted this long ago, and nobody knows with what result.
    InDoubt {
        run: String,
        #[serde(with = "humantime_serde")]
        age: Duration,
    },
    /// Another run is in the middle of it.
    Underway { run: String },
}

/// Why a run waits for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Hold {
    #[error("an irreversible action needs approval: {action}")]
    Approval { action: String },
    #[error("the run has used its budget of {limit} irreversible actions")]
    Budget { limit: u32 },
    #[error("run {run} has already done this with the same inputs")]
    Repeat { run: String },
    #[error("run {run} is doing this right now")]
    Underway { run: String },
    #[error("it is not known whether the irreversible action took place: {why}")]
    Doubt { why: String },
    #[error("{cause}, and entering the state again could repeat {request}, which the site did not refuse")]
    Written { cause: String, request: String },
    #[error("{cause}, and what earlier states did on the page cannot be brought back")]
    PageLost { cause: String },
    #[error("it asks: {question}")]
    Question { var: String, question: String },
    #[error("the page asks something that only a person may answer: {text:?}")]
    Overlay { text: String },
    /// The codes stand for it, and for what a person has allowed on the way to it.
    #[error("a plan led to {}, which needs a person: {action}", if *.is_write { "a write" } else { "a step" })]
    Planned { action: String, is_write: bool, codes: Vec<String> },
    /// The site, the network or the disk will not serve for now.
    #[error("{why}")]
    Unavailable { why: String },
    #[error("this is a dry run, which held back {action}")]
    DryRun { action: String },
    #[error("it was interrupted")]
    Interrupted,
}
