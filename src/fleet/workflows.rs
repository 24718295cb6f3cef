//! The three Temporal workflows: a run, one key of the ledger, and a tenant's pace.
//!
//! Temporal replays these from their histories, some of which last for years. A change to the commands that
//! one gives needs `ctx.patched`, or a new name.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use temporalio_common::{MemoValues, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ContinueAsNewOptions, MemoValue, SyncWorkflowContext,
    WorkflowContext, WorkflowContextView, WorkflowResult,
};

use super::seal::Sealed;
use super::worker::Hand;
use crate::runner::Status;
use crate::store::{self, Entry, Key};

/// The memo in which a workflow shows its state.
pub(super) const NOTE: &str = "rutter";

/// After this long, a workflow task that a dead or stopped worker has taken goes to another.
pub(super) const TASK_TIMEOUT: Duration = Duration::from_secs(5);

/// Temporal asks for some limit. It is the heartbeat that finds a worker gone.
const LONGEST_STINT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// How many messages a workflow takes before it goes on with a fresh history.
const MESSAGES: u32 = 500;

/// A run from its start, or from a pause, until it stops.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stint {
    pub heartbeat: Duration,
    pub order: Sealed,
    pub checkpoint: Option<Sealed>,
    /// In place of the order's.
    pub word: Option<Sealed>,
}

/// How a stint ended.
#[derive(Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub report: Sealed,
    /// If it is paused, and had begun.
    pub checkpoint: Option<Sealed>,
}

/// Stays open while the run is paused. It fails if the run does, with the sealed report as its message.
#[workflow]
#[derive(Default)]
pub struct Run {
    /// While no stint is under way.
    report: Option<Sealed>,
    is_paused: bool,
    word: Option<Sealed>,
}

#[workflow_methods]
impl Run {
    #[run(name = "rutter.run.v1")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, stint: Stint) -> WorkflowResult<Sealed> {
        let mut stint = stint;
        loop {
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_STINT)
                .heartbeat_timeout(stint.heartbeat)
                .retry_policy(RetryPolicy::builder().maximum_interval(stint.heartbeat).build());
            let Stop { status, report, checkpoint } =
                ctx.execute_activity(Hand::carry_out, stint.clone(), options.build()).await?;
            ctx.state_mut(|run| {
                (run.report, run.is_paused) = (Some(report.clone()), status == Status::Paused)
            });
            match status {
                Status::Done => return Ok(report),
                Status::Failed => return Err(ApplicationFailure::non_retryable(report.0).into()),
                Status::Paused => ctx.wait_condition(|run| !run.is_paused).await?,
            }
            stint = Stint { checkpoint, word: ctx.state_mut(|run| run.word.take()), ..stint };
            // Each pause adds two checkpoints to the history, and Temporal ends a workflow whose history has 50 MB.
            if ctx.continue_as_new_suggested() {
                ctx.continue_as_new(stint.clone(), Default::default())?;
            }
        }
    }

    /// A run that is not paused ignores it: a ruling must not meet a later doubt than the one that was meant.
    #[signal]
    pub fn go_on(&mut self, _ctx: &mut SyncWorkflowContext<Self>, word: Sealed) {
        if self.is_paused {
            *self = Self { word: Some(word), ..Self::default() };
        }
    }

    /// Gives the report, once the run has paused or ended.
    #[update]
    pub async fn stopped(ctx: &mut WorkflowContext<Self>, _input: ()) -> Option<Sealed> {
        ctx.wait_condition(|run| run.report.is_some()).await.ok()?;
        ctx.state(|run| run.report.clone())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    pub key: Key,
    pub run: String,
    pub again: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub attempt: i64,
    pub run: String,
    pub happened: bool,
}

/// The attempts under one key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Attempts {
    made: i64,
    done: Option<Entry>,
    /// It is later than the one that is done.
    in_doubt: Option<Entry>,
}

impl Attempts {
    pub fn latest(&self) -> Option<&Entry> {
        self.in_doubt.as_ref().or(self.done.as_ref())
    }
}

/// One key of the ledger. It never ends, because Temporal forgets what has ended.
#[workflow]
pub struct Deed {
    attempts: Attempts,
    messages: u32,
}

#[workflow_methods]
impl Deed {
    #[init]
    pub fn new(_ctx: &WorkflowContextView, attempts: Attempts) -> Self {
        Self { attempts, messages: 0 }
    }

    #[run(name = "rutter.deed.v1")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        ctx.wait_condition(|deed| deed.messages >= MESSAGES).await?;
        // The next history would otherwise get the memo that this one began with, and not the latest.
        let (attempts, mut memo) = (ctx.state(|deed| deed.attempts.clone()), MemoValues::new());
        memo.insert(NOTE, attempts.clone());
        ctx.continue_as_new(attempts, ContinueAsNewOptions::builder().memo(memo).build())?;
        Ok(())
    }

    /// Gives the new attempt, or the one that forbids it.
    #[update]
    pub fn claim(&mut self, ctx: &mut SyncWorkflowContext<Self>, claim: Claim) -> (bool, Entry) {
        let Claim { key, run, again } = claim;
        self.messages += 1;
        if let Some(last) = self.attempts.latest().filter(|last| last.forbids(&run, again)) {
            return (false, last.clone());
        }
        self.attempts.made += 1;
        let (id, attempted_at) = (self.attempts.made, ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH));
        let entry = Entry { id, key, run, settled_by: None, attempted_at, status: store::Status::InDoubt };
        self.attempts.in_doubt = Some(entry.clone());
        note(ctx, self.attempts.clone());
        (true, entry)
    }

    #[update]
    pub fn settle(&mut self, ctx: &mut SyncWorkflowContext<Self>, finding: Finding) -> Option<Entry> {
        self.messages += 1;
        let settled = self.attempts.in_doubt.take_if(|entry| entry.id == finding.attempt);
        if let Some(entry) = settled.filter(|_| finding.happened) {
            self.attempts.done =
                Some(Entry { status: store::Status::Done, settled_by: Some(finding.run), ..entry });
        }
        note(ctx, self.attempts.clone());
        self.attempts.latest().cloned()
    }
}

/// Lasts for as long as a tenant's runs have to hold back.
#[workflow]
#[derive(Default)]
pub struct Pace {
    until: Option<SystemTime>,
}

#[workflow_methods]
impl Pace {
    #[run(name = "rutter.pace.v1")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        while let Some(wait) = ctx
            .state(|pace| pace.until)
            .zip(ctx.workflow_time())
            .and_then(|(until, now)| until.duration_since(now).ok())
        {
            ctx.timer(wait + Duration::from_millis(1)).await;
        }
        Ok(())
    }

    /// It never shortens a hold.
    #[signal]
    pub fn hold(&mut self, ctx: &mut SyncWorkflowContext<Self>, until: SystemTime) {
        self.until = self.until.max(Some(until));
        note(ctx, self.until);
    }
}

/// The memo changes in the same step as the history, so whoever has had an answer can read it there.
fn note<W>(ctx: &SyncWorkflowContext<W>, state: impl Serialize + Send + Sync + 'static) {
    ctx.upsert_memo([(NOTE, Some(MemoValue::new(state)))]).expect("it is plain data");
}
