//! A worker: takes runs from Temporal, and carries each out in one activity.

use std::sync::Arc;

use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio_util::task::AbortOnDropHandle;

use super::lease::Lease;
use super::order::{Checkpoint, Order, Word};
use super::remote::Remote;
use super::seal::{LARGEST_TEXT, Sealed};
use super::workflows::{self, Stint, Stop};
use super::{Error, Fleet, QUEUE, temporal};
use crate::machine::Hold;
use crate::runner::{self, Crew, Report, Resume, Runner, Seat, Settings, Status, has_begun};
use crate::store::{Home, Pace, RunDir};

/// How many workflow tasks a worker takes at a time. Each lasts a moment.
const WORKFLOW_TASKS: usize = 32;

/// Is told how each run ended here, or why it was left to another worker.
type Tell = Box<dyn Fn(&str, Result<&Report, &Error>) + Send + Sync>;

pub struct Hand {
    fleet: Fleet,
    runner: Runner,
    home: Home,
    crew: Arc<Crew>,
    tell: Tell,
}

impl Fleet {
    /// Carries out runs, `jobs` at a time, until the runner's `interrupt` is cancelled. Those under way then
    /// pass to other workers. `tell` hears how each run ended here, or why it was left to another worker.
    ///
    /// It needs tokio's multi-threaded runtime.
    pub async fn work(
        &self,
        runner: &Runner,
        jobs: usize,
        share_logins: bool,
        tell: impl Fn(&str, Result<&Report, &Error>) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let settings = runner.settings().clone();
        if settings.browser.attach.is_some() {
            return Err(Error::Usage(
                "a worker cannot attach to a browser: it could not hold back its requests".into(),
            ));
        }
        let (home, interrupt) =
            (Home::open(&settings.home).map_err(runner::Error::from)?, settings.interrupt.clone());
        let crew = Arc::new(Crew::new(share_logins));
        let hand = Hand {
            fleet: self.clone(),
            runner: runner.with(settings),
            home,
            crew: crew.clone(),
            tell: Box::new(tell),
        };
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(jobs.max(1)))
            .workflow_task_slot_supplier(slots(WORKFLOW_TASKS))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        // A cached workflow would wait for this very worker, though it may be dead. The histories are short.
        let mut options = WorkerOptions::new(QUEUE).max_cached_workflows(0).tuner(tuner.build()).build();
        options.register_activities(hand);
        options.register_workflow::<workflows::Run>().map_err(temporal)?;
        options.register_workflow::<workflows::Deed>().map_err(temporal)?;
        options.register_workflow::<workflows::Pace>().map_err(temporal)?;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(temporal)?;
        let mut worker = Worker::new(&runtime, self.client.clone(), options).map_err(temporal)?;
        let shut_down = worker.shutdown_handle();
        let stop = async {
            interrupt.cancelled().await;
            shut_down();
            std::future::pending().await
        };
        let worked = tokio::select! { worked = worker.run() => worked, never = stop => never };
        crew.close().await;
        worked.map_err(temporal)
    }
}

#[activities]
impl Hand {
    /// It answers Temporal by itself. The SDK, which sees no heartbeat, would take it for timed out.
    #[activity(name = "rutter.stint.v1")]
    pub async fn carry_out(
        self: Arc<Self>,
        ctx: ActivityContext,
        stint: Stint,
    ) -> Result<Stop, ActivityError> {
        let run = ctx.info().workflow_id.clone().unwrap_or_default();
        match self.attempt(&ctx, &run, stint).await {
            Ok(report) => {
                (self.tell)(&run, Ok(&report));
                Err(ActivityError::WillCompleteAsync)
            }
            Err(error) => {
                (self.tell)(&run, Err(&error));
                Err(error.into())
            }
        }
    }
}

impl Hand {
    async fn attempt(&self, ctx: &ActivityContext, id: &str, stint: Stint) -> Result<Report, Error> {
        let seal = &self.fleet.seal;
        let mut order: Order = seal.open(id, &stint.order)?;
        if let Some(word) = &stint.word {
            order.word = seal.open(id, word)?;
        }
        let beaten: Option<Sealed> = ctx.heartbeat_details().deserialize().map_err(temporal)?;
        if beaten.is_some() && beaten != stint.checkpoint {
            // Another worker has gone on with these, and the run may have a new doubt or question by now.
            (order.word.happened, order.word.not_happened, order.word.allow, order.word.answers) =
                Default::default();
        }
        let carried = beaten.or(stint.checkpoint);
        let Checkpoint { files, keys } =
            carried.as_ref().map_or(Ok(Checkpoint::default()), |it| seal.open(id, it))?;
        let run = self.home.unpack_run(id, &files).map_err(runner::Error::from)?;
        let lease = Arc::new(Lease::take(self.fleet.clone(), ctx.info(), &run, carried).await?);
        *lease.keys.lock() = keys;
        let beating = lease.clone();
        let beats = AbortOnDropHandle::new(tokio::spawn(async move { beating.keep().await }));

        let report = match self.drive(order, run, &lease).await {
            Ok(report) => report,
            // This worker is at fault, and another may do better.
            Err(error @ (runner::Error::Browser(_) | runner::Error::Store(_))) => return Err(error.into()),
            Err(error) => Report::unmoved(id, &error),
        };
        let is_paused = report.status == Status::Paused;
        if is_paused {
            _ = lease.beat().await;
        }
        if !lease.holds() {
            return Err(Error::Temporal("it has had no heartbeat from this worker for too long".into()));
        }
        if report.hold == Some(Hold::Interrupted) {
            return Err(Error::Usage("this worker is stopping".into()));
        }
        let checkpoint = lease.carried().await.filter(|_| is_paused);
        drop(beats);
        let stop = Stop { status: report.status, report: self.seal_report(&report), checkpoint };
        lease.activity.complete(Some(stop), Default::default()).await.map_err(temporal)?;
        Ok(report)
    }

    /// Temporal would refuse one that is too long, and the run would be tried for ever.
    fn seal_report(&self, report: &Report) -> Sealed {
        let sealed = self.fleet.seal.close(&report.run, report);
        if sealed.0.len() <= LARGEST_TEXT {
            return sealed;
        }
        let start: String = report.message.chars().take(10_000).collect();
        let place = self.home.path().display();
        let message = format!(
            "{start}\nThe result is too large for a fleet. It is in the journal, under {place} on its worker."
        );
        self.fleet.seal.close(&report.run, &Report { outputs: Default::default(), message, ..report.clone() })
    }

    async fn drive(&self, order: Order, run: RunDir, lease: &Arc<Lease>) -> Result<Report, runner::Error> {
        let Order { files, inputs, tenant, word } = order;
        let Word { approve, again, dry_run, budget, happened, not_happened, allow, answers } = word;
        let store = Arc::new(Remote::open(lease.clone(), Pace::open(&self.home, &tenant)?, &tenant).await?);
        let common = self.runner.settings();
        let interrupt = common.interrupt.child_token();
        let (lease, remote, stop) = (lease.clone(), store.clone(), interrupt.clone());
        let _watch = AbortOnDropHandle::new(tokio::spawn(async move {
            lease.lost.run_until_cancelled(remote.follow_pace()).await;
            stop.cancel();
        }));

        let tenant = Some(tenant);
        let runner = self.runner.with(Settings {
            approve,
            again,
            dry_run,
            budget,
            tenant,
            interrupt,
            ..common.clone()
        });
        let is_begun = has_begun(&run.journal_path())?;
        let seat = Some(Seat { store: Some(store), crew: Some(self.crew.clone()), ..Seat::new(run) });
        if is_begun {
            runner.resume_in(Resume { run: None, inputs: answers, happened, not_happened, allow }, seat).await
        } else {
            runner.run_in(runner::chart_of(&files)?.into(), inputs, seat).await
        }
    }
}
