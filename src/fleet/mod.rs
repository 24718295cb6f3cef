//! Runs on many machines that share no disk. Temporal is the queue, and keeps all that has to outlive a worker.

mod lease;
mod order;
mod remote;
mod seal;
mod submit;
mod worker;
mod workflows;

use std::sync::Arc;

pub use order::Word;
use seal::Seal;
pub use submit::Submission;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::{Client, ClientOptions, Connection, UntypedWorkflow, WorkflowExecutionDescription};

use crate::{batch, runner};

/// The task queue. Fleets that are to be apart use namespaces of their own.
const QUEUE: &str = "rutter";

/// A connection to the fleet's Temporal server. A cheap handle.
#[derive(Clone)]
pub struct Fleet {
    client: Client,
    seal: Arc<Seal>,
}

/// Why the fleet could not be asked.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("cannot reach Temporal at {address}: {why}")]
    #[diagnostic(help("set TEMPORAL_ADDRESS, or start a server with `temporal server start-dev`"))]
    Unreachable { address: String, why: String },
    #[error("Temporal: {0}")]
    Temporal(String),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Batch(#[from] batch::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Run(#[from] runner::Error),
}

impl Fleet {
    /// Takes the key from `RUTTER_FLEET_KEY`, and the server from `TEMPORAL_ADDRESS` and Temporal's other
    /// variables and profiles.
    pub async fn connect() -> Result<Self, Error> {
        let seal = Arc::new(Seal::from_environment()?);
        let (connection, options) = ClientOptions::load_from_config(Default::default()).map_err(temporal)?;
        let address = connection.target.origin().ascii_serialization();
        let unreachable = |error| Error::Unreachable { address, why: causes(&error) };
        let connection = Connection::connect(connection).await.map_err(unreachable)?;
        Ok(Self { client: Client::new(connection, options).map_err(temporal)?, seal })
    }

    /// The server answers this by itself, so a worker that hangs cannot hold it up.
    async fn describe(&self, id: &str) -> Result<Option<WorkflowExecutionDescription>, Error> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(status)) if !status.message().contains("amespace") => {
                Ok(None)
            }
            other => other.map(Some).map_err(temporal),
        }
    }

    /// Whether a run has a worker, or waits for one.
    async fn is_under_way(&self, run: &str) -> Result<bool, Error> {
        let open = self.describe(run).await?.filter(|found| found.close_time().is_none());
        Ok(open.is_some_and(|found| !found.raw().pending_activities.is_empty()))
    }

    /// What a workflow has noted for all to read.
    async fn noted<T: serde::de::DeserializeOwned + 'static>(&self, id: &str) -> Result<Option<T>, Error> {
        let found = self.describe(id).await?;
        found.map_or(Ok(None), |it| it.memo().get(workflows::NOTE).map_err(temporal))
    }
}

fn temporal(error: impl std::error::Error) -> Error {
    Error::Temporal(causes(&error))
}

/// An error's own words say little without those of its causes.
fn causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |it| it.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |all, cause| if all.contains(&cause) { all } else { format!("{all}: {cause}") },
    )
}
