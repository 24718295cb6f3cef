//! A worker's hold on a run, which is Temporal's heartbeat. Each beat carries the run's checkpoint.
//!
//! Temporal gives a run to another worker when it has had no beat for a time, and refuses the old worker's from
//! then on. So an answered beat proves that the run is this worker's for that long, counted from when the beat
//! was sent. The SDK's own heartbeats are put off and merged, and tell nobody whether they arrived.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use temporalio_client::errors::AsyncActivityError;
use temporalio_client::{ActivityIdentifier, AsyncActivityHandle, Client};
use temporalio_sdk::activities::ActivityInfo;
use tokio_util::sync::CancellationToken;

use super::order::Checkpoint;
use super::seal::Sealed;
use super::{Error, Fleet, temporal};
use crate::store::{self, Key, RunDir};

/// The longest sealed checkpoint. Temporal takes 2 MiB in one message, which has the order in it too.
const LARGEST_CHECKPOINT: usize = 1536 << 10;

/// How long one request to Temporal may take, before it is sent again.
const REQUEST: Duration = Duration::from_secs(8);

/// How long requests may go on failing while heartbeats get through, before the run is given up.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Lease {
    pub fleet: Fleet,
    pub run: String,
    pub activity: AsyncActivityHandle<Client>,
    /// It is cancelled for good once the run may be another worker's.
    pub lost: CancellationToken,
    /// Where in the ledger the run may have an attempt.
    pub keys: Mutex<BTreeSet<Key>>,
    folder: std::path::PathBuf,
    timeout: Duration,
    /// When the latest answered beat was sent. One clock stands still while the machine sleeps, and the other
    /// can be set back.
    renewed: Mutex<(Instant, SystemTime)>,
    /// What the latest beat carried. It is locked during a beat, so that an older never follows a newer.
    carried: tokio::sync::Mutex<Option<Sealed>>,
}

impl Lease {
    /// A task may have waited long in a stopped worker, so the first beat comes before anything else.
    pub async fn take(
        fleet: Fleet,
        info: &ActivityInfo,
        run: &RunDir,
        carried: Option<Sealed>,
    ) -> Result<Self, Error> {
        let token = ActivityIdentifier::from_task_token(info.task_token.clone().into());
        let (activity, sent) =
            (fleet.client.get_async_activity_handle(token), (Instant::now(), SystemTime::now()));
        activity.heartbeat(carried.clone(), Default::default()).await.map_err(temporal)?;
        Ok(Self {
            fleet,
            run: run.id().into(),
            activity,
            lost: CancellationToken::new(),
            keys: Mutex::default(),
            folder: run.path().into(),
            timeout: info.heartbeat_timeout.unwrap_or_default(),
            renewed: sent.into(),
            carried: carried.into(),
        })
    }

    /// It ends well before Temporal's timeout, so that what has been let out has arrived by then.
    pub fn holds(&self) -> bool {
        let (steady, wall) = *self.renewed.lock();
        if steady.elapsed().max(wall.elapsed().unwrap_or_default()) > self.timeout * 3 / 4 {
            self.lost.cancel();
        }
        !self.lost.is_cancelled()
    }

    /// Beats until the run is lost.
    pub async fn keep(&self) {
        while self.lost.run_until_cancelled(tokio::time::sleep(self.timeout / 6)).await.is_some() {
            // A checkpoint that cannot be had stops the run at its next write, which says why.
            _ = self.beat().await;
        }
    }

    /// Puts the run's folder, as it is now, where the next worker will find it.
    pub async fn beat(&self) -> store::Result<()> {
        let mut carried = self.carried.lock().await;
        let taken = self.checkpoint().map(|checkpoint| *carried = Some(checkpoint));
        let beat = async || {
            let sent = (Instant::now(), SystemTime::now());
            match self.activity.heartbeat(carried.clone(), Default::default()).await {
                Ok(answer)
                    if !answer.cancel_requested && !answer.activity_paused && !answer.activity_reset => {}
                Ok(_) | Err(AsyncActivityError::NotFound(_)) => self.lost.cancel(),
                Err(error) => return Err(temporal(error)),
            }
            Ok(sent)
        };
        *self.renewed.lock() = self.insist(beat).await?;
        taken
    }

    /// The latest checkpoint that could be taken.
    pub async fn carried(&self) -> Option<Sealed> {
        self.carried.lock().await.clone()
    }

    fn checkpoint(&self) -> store::Result<Sealed> {
        let checkpoint = Checkpoint { files: RunDir::pack(&self.folder)?, keys: self.keys.lock().clone() };
        let sealed = self.fleet.seal.close(&self.run, &checkpoint);
        if sealed.0.len() > LARGEST_CHECKPOINT {
            let limit = LARGEST_CHECKPOINT >> 10;
            return Err(store::Error::Remote(format!(
                "the run's journal has grown past the {limit} KiB, compressed, that a fleet can keep. Split the \
                 work into more rows"
            )));
        }
        Ok(sealed)
    }

    /// Repeats a request until it is answered, and gives the answer only if the run is still this worker's.
    pub async fn insist<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl Fn() -> F,
    ) -> store::Result<T> {
        let began = Instant::now();
        while self.holds() && began.elapsed() < PATIENCE {
            match self
                .lost
                .run_until_cancelled(tokio::time::timeout(REQUEST.min(self.timeout / 2), request()))
                .await
            {
                Some(Ok(Ok(answer))) if self.holds() => return Ok(answer),
                Some(Ok(Err(error))) => {
                    tracing::warn!(run = self.run, "{error}");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
                _ => {}
            }
        }
        self.lost.cancel();
        Err(store::Error::Remote(
            "this worker has lost touch with Temporal, and the run passes to another".into(),
        ))
    }
}
