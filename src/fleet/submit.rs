//! Hands rows to the fleet, collects their results, and speaks to runs that are paused.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{WorkflowIdConflictPolicy, WorkflowIdReusePolicy, WorkflowStartOptions};

use super::order::{Order, Word};
use super::seal::{LARGEST_TEXT, Sealed};
use super::workflows::{Run, Stint, TASK_TIMEOUT};
use super::{Error, Fleet, QUEUE, temporal};
use crate::batch::{Common, News, Outcome, Results, Rows, Tally};
use crate::chart::{Chart, InputKind};
use crate::runner::{self, FLEET_RUN, Report, fingerprint};

/// How many rows are sent, or waited for, at a time. Heartbeats queue behind them on a small server.
const AT_ONCE: usize = 8;

/// How long a wait for a run goes on while Temporal does not answer.
const OUTAGE: Duration = Duration::from_secs(300);

/// How the rows are to be run.
#[derive(Clone, Debug)]
pub struct Submission {
    pub word: Word,
    /// Makes the rows others than the same rows of any other round, and lets them repeat what those did.
    pub round: Option<String>,
    /// After this long with no sign of its worker, a run passes to another.
    pub heartbeat: Duration,
}

impl Submission {
    fn run_of(&self, job: &str) -> String {
        format!(
            "{FLEET_RUN}{}",
            self.round.as_ref().map_or(job.into(), |round| fingerprint(json!([job, round])))
        )
    }
}

impl Fleet {
    /// As [`Rows::read`], but the secrets are the workers' to give.
    pub fn read_rows(
        chart: impl Into<Arc<Chart>>,
        file: impl AsRef<Path>,
        mut common: Common,
    ) -> Result<Rows, Error> {
        let chart = chart.into();
        for (name, _) in chart.main().inputs.iter().filter(|(_, input)| input.kind == InputKind::Secret) {
            if common.inputs.insert(name.clone(), "".into()).is_some() {
                return Err(not_sent(name));
            }
        }
        Ok(Rows::read(chart, file, common)?)
    }

    /// Starts a run for each row that has none or has failed, and has those that are paused go on.
    pub async fn submit(&self, rows: &Rows, submission: &Submission) -> Result<(), Error> {
        rows.secret_columns().next().map_or(Ok(()), |(name, _)| Err(not_sent(name)))?;
        let mut word = submission.word.clone();
        word.again |= submission.round.is_some();
        word.approve.iter().try_for_each(|state| runner::named(&rows.chart, state, "--approve").map(drop))?;
        let order_for = |row| {
            let job = rows.job(row);
            let (run, inputs) = (submission.run_of(&job.id), job.inputs(&rows.chart, false));
            let order = Order {
                files: runner::files_of(&rows.chart),
                inputs,
                tenant: job.tenant,
                word: word.clone(),
            };
            (self.seal.close(&run, &order), run)
        };
        if let Some(row) = (0..rows.len()).find(|&row| order_for(row).0.0.len() > LARGEST_TEXT) {
            let (number, limit) = (rows.number(row), LARGEST_TEXT >> 10);
            return Err(Error::Usage(format!(
                "row {number} and the workflow take more than {limit} KiB, compressed"
            )));
        }
        let start = async |(order, run): (Sealed, String)| {
            let options = WorkflowStartOptions::new(QUEUE, &run)
                .id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicateFailedOnly)
                .id_conflict_policy(WorkflowIdConflictPolicy::Fail)
                .task_timeout(TASK_TIMEOUT);
            let stint = Stint { heartbeat: submission.heartbeat, order, checkpoint: None, word: None };
            match self.client.start_workflow(Run::run, stint, options.build()).await {
                Err(WorkflowStartError::AlreadyStarted { .. }) => self.tell(&run, &word).await,
                started => started.map(drop).map_err(temporal),
            }
        };
        stream::iter(0..rows.len()).map(order_for).map(start).buffer_unordered(AT_ONCE).try_collect().await
    }

    /// Waits until the run of each submitted row has ended or paused, and writes the results.
    pub async fn collect(
        &self,
        rows: &Rows,
        submission: &Submission,
        mut results: Results<'_>,
        mut tell: impl FnMut(News),
    ) -> Result<Tally, Error> {
        let wait = async |row| (row, self.report(&submission.run_of(&rows.job(row).id)).await);
        let (mut reports, mut tally) =
            (stream::iter(0..rows.len()).map(wait).buffered(AT_ONCE), Tally::default());
        while let Some((row, report)) = reports.next().await {
            let outcome = match report {
                Err(Error::Usage(why)) => Outcome::not_run(why),
                report => report?.into(),
            };
            tell(News::Finished { row: rows.number(row), outcome: &outcome, before: false });
            tally.add(&outcome);
            results.add(&outcome)?;
        }
        results.finish()?;
        Ok(tally)
    }

    /// Has a paused run go on, and waits until it ends or pauses again. One that has ended gives its result.
    pub async fn resume(&self, run: &str, word: &Word) -> Result<Report, Error> {
        self.tell(run, word).await?;
        self.report(run).await
    }

    async fn tell(&self, run: &str, word: &Word) -> Result<(), Error> {
        // It would ignore the word, but only after that has cost a worker a task.
        if self.is_under_way(run).await? {
            return Ok(());
        }
        let handle = self.client.get_workflow_handle::<Run>(run);
        match handle.signal(Run::go_on, self.seal.close(run, word), Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            other => other.map_err(temporal),
        }
    }

    async fn report(&self, run: &str) -> Result<Report, Error> {
        let handle = self.client.get_workflow_handle::<Run>(run);
        let mut answered = tokio::time::Instant::now();
        loop {
            match self.describe(run).await {
                Ok(None) => return Err(Error::Usage(format!("the fleet has no run {run}"))),
                Ok(Some(found)) if found.close_time().is_some() => {
                    match handle.get_result(Default::default()).await {
                        Ok(sealed) => return self.seal.open(run, &sealed),
                        Err(WorkflowGetResultError::Failed(failure)) if failure.failure().cause.is_none() => {
                            return self.seal.open(run, &Sealed(failure.failure().message.clone()));
                        }
                        Err(WorkflowGetResultError::Rpc(_)) => {}
                        Err(ended) => {
                            return Err(Error::Usage(format!("run {run} was ended in Temporal: {ended}")));
                        }
                    }
                }
                // This fails if the run ends first, or the server is restarted.
                Ok(Some(_)) => match handle.execute_update(Run::stopped, (), Default::default()).await {
                    Ok(Some(sealed)) => return self.seal.open(run, &sealed),
                    _ => answered = tokio::time::Instant::now(),
                },
                Err(error) if answered.elapsed() > OUTAGE => return Err(error),
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

fn not_sent(secret: &str) -> Error {
    let variable = runner::variable_for(secret);
    Error::Usage(format!(
        "`{secret}` is a secret, and those are not sent to a fleet. Set {variable} for each worker"
    ))
}
