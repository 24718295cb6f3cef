//! What is fixed when a run starts, and stored with it for `resume`.

use std::path::PathBuf;
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, Inputs, Settings};
use crate::browser;
use crate::chart::{Chart, InputKind};
use crate::model::Vars;

/// The stored document's name.
pub(super) const NAME: &str = "run";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(with = "humantime_serde")]
    pub began: SystemTime,
    /// The text of each workflow file by its path, the main file first.
    pub files: IndexMap<String, String>,
    pub workdir: PathBuf,
    pub origins: Vec<String>,
    pub tenant: String,
    /// Stands for the inputs, secrets aside, in the ledger's keys.
    pub job: String,
    /// Makes the handles of this run's secrets its own.
    pub nonce: String,
    /// Without the proxy and the address to attach to, which may hold credentials.
    pub browser: browser::Options,
    pub proxied: bool,
    pub login: Option<String>,
    pub approve: Vec<String>,
    pub again: bool,
    pub budget: Option<u32>,
}

impl Manifest {
    pub fn new(chart: &Chart, vars: &Vars, settings: &Settings) -> Result<Self, Error> {
        let of_kind = |test: fn(InputKind) -> bool| {
            let inputs = chart.main().inputs.iter().filter(move |(_, input)| test(input.kind));
            inputs.filter_map(|(name, _)| vars.get_key_value(name))
        };
        let origin = |url: &str| Some(url::Url::parse(url).ok()?.origin().ascii_serialization());
        let defaults = chart.flows().iter().skip(1).flat_map(|flow| flow.inputs.values());
        let defaults =
            defaults.filter(|input| input.kind == InputKind::Url).filter_map(|input| input.default.as_ref());
        let urls = of_kind(|kind| kind == InputKind::Url).map(|(_, url)| url).chain(defaults);
        let mut origins: Vec<_> = urls.filter_map(|url| origin(url.as_str()?)).collect();
        origins.extend(chart.flows().iter().flat_map(|flow| flow.allow.iter().cloned()));
        let job: IndexMap<_, _> = of_kind(|kind| kind != InputKind::Secret).collect();
        let workdir = settings.workdir.canonicalize().map_err(|error| {
            Error::Usage(format!("cannot work in {}: {error}", settings.workdir.display()))
        })?;
        Ok(Self {
            began: SystemTime::now(),
            files: chart.flows().iter().map(|flow| (flow.file.clone(), flow.source.to_string())).collect(),
            workdir,
            tenant: settings.tenant.clone().or(origins.first().cloned()).unwrap_or_default(),
            origins,
            job: fingerprint(serde_json::json!(job)),
            nonce: format!("{:08x}", fastrand::u32(..)),
            browser: browser::Options { proxy: None, attach: None, ..settings.browser.clone() },
            proxied: settings.browser.proxy.is_some(),
            login: settings.login.clone(),
            // What was approved for a rehearsal is not approved for the real thing.
            approve: if settings.dry_run { Vec::new() } else { settings.approve.clone() },
            again: settings.again,
            budget: settings.budget,
        })
    }

    /// The workflow as it was when the run began.
    pub fn chart(&self) -> Result<Chart, Error> {
        let main = self.files.keys().next().map_or("", String::as_str);
        Ok(Chart::load(main, |file| self.files.get(file).cloned().ok_or("the run has no copy of it".into()))?)
    }
}

/// The same for equal values, whatever the order of their keys.
pub(super) fn fingerprint(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    Sha256::digest(value.to_string())[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Adds the inputs that only the environment has.
pub(super) fn with_environment(chart: &Chart, mut inputs: Inputs) -> Result<Inputs, Error> {
    for name in chart.main().inputs.keys() {
        let variable = variable_for(name);
        match std::env::var(&variable) {
            Ok(value) => drop(inputs.entry(name.clone()).or_insert(value.into())),
            Err(std::env::VarError::NotPresent) => {}
            Err(_) => return Err(Error::Usage(format!("{variable} is not valid Unicode"))),
        }
    }
    Ok(inputs)
}

pub(super) fn variable_for(input: &str) -> String {
    format!("RUTTER_INPUT_{}", input.to_uppercase())
}
