//! What a batch or a worker settles about a run before the runner takes it up.

use std::sync::Arc;

use super::Crew;
use crate::store::{Home, Local, Result, RunDir, Store};

/// What the id of a run begins with if it is a fleet's.
pub(crate) const FLEET_RUN: &str = "fleet-";

pub(crate) struct Seat {
    pub run: RunDir,
    /// Earlier runs at the same job, which failed. What they have done counts as this run's doing.
    pub follows: Vec<String>,
    /// By default the home folder's.
    pub store: Option<Arc<dyn Store>>,
    pub crew: Option<Arc<Crew>>,
}

impl Seat {
    pub fn new(run: RunDir) -> Self {
        Self { run, follows: Vec::new(), store: None, crew: None }
    }

    pub(super) fn store(&mut self, home: &Home, tenant: &str) -> Result<Arc<dyn Store>> {
        let store = match self.store.take() {
            Some(store) => store,
            None => Arc::new(Local::open(home, self.run.id(), tenant)?),
        };
        Ok(self.store.insert(store).clone())
    }
}
