//! The store of a run on a worker: the ledger, the checkpoint and the tenant's pace are in Temporal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde_json::json;
use temporalio_client::{
    WorkflowExecuteUpdateOptions, WorkflowIdConflictPolicy, WorkflowStartOptions,
    WorkflowUpdateWithStartOptions,
};

use super::lease::Lease;
use super::workflows::{self, Attempts, Claim, Deed, Finding, TASK_TIMEOUT};
use super::{QUEUE, temporal};
use crate::runner::fingerprint;
use crate::store::{Entry, Key, Pace, Result, Status, Store};

/// How often a run looks whether its tenant has asked some other worker to wait.
const PACE_LOOK: Duration = Duration::from_secs(1);

pub(super) struct Remote {
    lease: Arc<Lease>,
    /// The worker's copy of the tenant's pace, which can be read before every action.
    pace: Pace,
    pace_id: String,
    /// The run's attempts that are done or in doubt. No other run settles one while this is at work.
    own: Mutex<BTreeMap<Key, Entry>>,
    began: SystemTime,
}

impl Remote {
    pub async fn open(lease: Arc<Lease>, pace: Pace, tenant: &str) -> Result<Self> {
        let pace_id = format!("rutter-pace-{}", fingerprint(json!(tenant)));
        let remote = Self { lease, pace, pace_id, own: Mutex::default(), began: SystemTime::now() };
        let keys = remote.lease.keys.lock().clone();
        let reads: Vec<_> = keys.iter().map(|key| remote.read(key)).collect();
        futures::stream::iter(reads).buffer_unordered(16).try_collect::<Vec<_>>().await?;
        remote.copy_pace().await?;
        Ok(remote)
    }

    /// Goes on until the run is lost.
    pub async fn follow_pace(&self) {
        while self.lease.holds() {
            tokio::time::sleep(PACE_LOOK).await;
            _ = self.copy_pace().await;
        }
    }

    async fn copy_pace(&self) -> Result<()> {
        let until = self.lease.insist(|| self.lease.fleet.noted(&self.pace_id)).await?;
        until.map_or(Ok(()), |until| self.pace.hold(until))
    }

    async fn read(&self, key: &Key) -> Result<Option<Entry>> {
        let id = id_of(key);
        let attempts: Option<Attempts> = self.lease.insist(|| self.lease.fleet.noted(&id)).await?;
        Ok(self.learn(key, attempts.unwrap_or_default().latest().cloned()))
    }

    /// Takes note of a key's latest attempt.
    fn learn(&self, key: &Key, latest: Option<Entry>) -> Option<Entry> {
        let mut own = self.own.lock();
        if own.get(key).is_some_and(|entry| entry.status == Status::InDoubt) {
            own.remove(key);
        }
        let mut entry = latest?;
        if entry.run == self.lease.run {
            self.lease.keys.lock().insert(key.clone());
            own.insert(key.clone(), entry.clone());
        }
        // Another worker could have sent the action at any time until it lost the run.
        entry.attempted_at = entry.attempted_at.max(self.began);
        Some(entry)
    }
}

/// The driver goes on only when it has its answer. Other runs move to another thread meanwhile.
fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(future))
}

fn id_of(key: &Key) -> String {
    format!("rutter-deed-{}", fingerprint(json!(key)))
}

/// A request that is sent again has the same one, and Temporal carries it out only once.
fn update_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

impl Store for Remote {
    fn latest(&self, key: &Key) -> Result<Option<Entry>> {
        wait(self.read(key))
    }

    fn claim(&self, key: &Key, again: bool) -> Result<Result<(), Entry>> {
        let (lease, update) = (&self.lease, update_id());
        // Whoever takes the run over has to know where to look for this attempt.
        lease.keys.lock().insert(key.clone());
        self.publish()?;
        let (is_granted, entry) = wait(lease.insist(|| async {
            let claim = Claim { key: key.clone(), run: lease.run.clone(), again };
            let options =
                WorkflowUpdateWithStartOptions::new(QUEUE, id_of(key), WorkflowIdConflictPolicy::UseExisting);
            let options = options.task_timeout(TASK_TIMEOUT).update_id(update.clone()).build();
            let (client, none) = (&lease.fleet.client, Attempts::default());
            client
                .execute_update_with_start_workflow(Deed::run, none, Deed::claim, claim, options)
                .await
                .map_err(temporal)
        }))?;
        Ok(self.learn(key, Some(entry)).filter(|_| !is_granted).map_or(Ok(()), Err))
    }

    fn settle(&self, entry: &Entry, happened: bool) -> Result<()> {
        let (lease, update) = (&self.lease, update_id());
        let deed = lease.fleet.client.get_workflow_handle::<Deed>(id_of(&entry.key));
        let latest = wait(lease.insist(|| async {
            let finding = Finding { attempt: entry.id, run: lease.run.clone(), happened };
            let options = WorkflowExecuteUpdateOptions::builder().update_id(update.clone()).build();
            deed.execute_update(Deed::settle, finding, options).await.map_err(temporal)
        }))?;
        self.learn(&entry.key, latest);
        Ok(())
    }

    fn spent(&self) -> Result<u32> {
        Ok(self.own.lock().len() as u32)
    }

    fn doubts(&self) -> Result<Vec<Entry>> {
        let mut doubts: Vec<_> =
            self.own.lock().values().filter(|it| it.status == Status::InDoubt).cloned().collect();
        doubts.sort_by_key(|entry| entry.attempted_at);
        Ok(doubts)
    }

    /// One that waits for a worker counts: it will look into its own doubt.
    fn is_running(&self, run: &str) -> bool {
        wait(self.lease.insist(|| self.lease.fleet.is_under_way(run))).unwrap_or(true)
    }

    fn hold(&self, until: SystemTime) -> Result<()> {
        self.pace.hold(until)?;
        wait(self.lease.insist(|| async {
            let options = WorkflowStartOptions::new(QUEUE, &self.pace_id).task_timeout(TASK_TIMEOUT);
            let options = options.id_conflict_policy(WorkflowIdConflictPolicy::UseExisting).build();
            let (run, hold) = (workflows::Pace::run, workflows::Pace::hold);
            self.lease
                .fleet
                .client
                .signal_with_start_workflow(run, (), hold, until, options)
                .await
                .map(drop)
                .map_err(temporal)
        }))
    }

    fn held_until(&self) -> Result<Option<SystemTime>> {
        self.pace.held_until()
    }

    /// Only this worker's requests are counted.
    fn count(&self, now: SystemTime) -> Result<u32> {
        self.pace.count(now)
    }

    fn publish(&self) -> Result<()> {
        wait(self.lease.beat())
    }

    fn is_ours(&self) -> bool {
        self.lease.holds()
    }
}
