//! What is sealed and sent through Temporal.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::runner::Inputs;
use crate::store::Key;

/// What to run.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    /// The text of each workflow file by its path, the main file first.
    pub files: IndexMap<String, String>,
    /// All but the secrets.
    pub inputs: Inputs,
    pub tenant: String,
    pub word: Word,
}

/// What a person has to say to a run, as it starts or goes on. See [`Settings`](crate::Settings) and
/// [`Resume`](crate::Resume).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Word {
    pub approve: Vec<String>,
    pub again: bool,
    pub dry_run: bool,
    pub budget: Option<u32>,
    pub happened: Vec<String>,
    pub not_happened: Vec<String>,
    pub allow: bool,
    /// The answer to an `Ask`, under its variable's name.
    pub answers: Inputs,
}

/// All that another worker needs to go on with a run.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// The journal and the documents of the run's folder, by name.
    pub files: BTreeMap<String, String>,
    /// Where in the ledger the run may have an attempt.
    pub keys: BTreeSet<Key>,
}
