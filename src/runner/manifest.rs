//! What is fixed when a run starts, and stored with it for `resume`.

use std::path::PathBuf;
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, Inputs, Settings};
use crate::browser;
use crate::chart::{Chart, Input, InputKind};
use crate::model::{Value, Vars};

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
    /// See [`Seat::follows`](super::Seat::follows).
    pub follows: Vec<String>,
}

impl Manifest {
    pub fn new(chart: &Chart, vars: &Vars, settings: &Settings) -> Result<Self, Error> {
        Ok(Self {
            began: SystemTime::now(),
            files: files_of(chart),
            workdir: workdir(settings)?,
            tenant: settings.tenant.clone().unwrap_or_else(|| default_tenant(chart, vars)),
            origins: origins(chart, vars),
            job: fingerprint(job_of(chart, vars)),
            nonce: format!("{:08x}", fastrand::u32(..)),
            browser: browser::Options { proxy: None, attach: None, ..settings.browser.clone() },
            proxied: settings.browser.proxy.is_some(),
            login: settings.login.clone(),
            // What was approved for a rehearsal is not approved for the real thing.
            approve: if settings.dry_run { Vec::new() } else { settings.approve.clone() },
            again: settings.again,
            budget: settings.budget,
            follows: Vec::new(),
        })
    }

    /// The workflow as it was when the run began.
    pub fn chart(&self) -> Result<Chart, Error> {
        chart_of(&self.files)
    }
}

pub(super) fn workdir(settings: &Settings) -> Result<PathBuf, Error> {
    let folder = &settings.workdir;
    folder
        .canonicalize()
        .map_err(|error| Error::Usage(format!("cannot work in {}: {error}", folder.display())))
}

/// The text of each file by its path, the main one first.
pub(crate) fn files_of(chart: &Chart) -> IndexMap<String, String> {
    chart.flows().iter().map(|flow| (flow.file.clone(), flow.source.to_string())).collect()
}

/// The workflow in these files, the main one first.
pub(crate) fn chart_of(files: &IndexMap<String, String>) -> Result<Chart, Error> {
    let main = files.keys().next().map_or("", String::as_str);
    Ok(Chart::load(main, |file| files.get(file).cloned().ok_or("the run has no copy of it".into()))?)
}

/// The inputs that tell one job from another. One that has its default is left out, so that giving a workflow
/// a new input does not make old jobs new. Nor does another spelling of an address.
pub(crate) fn job_of(chart: &Chart, vars: &Vars) -> serde_json::Value {
    let tell = |(name, input): (&String, &Input)| {
        let plain = |value: &Value| match value
            .as_str()
            .filter(|_| input.kind == InputKind::Url)
            .map(url::Url::parse)
        {
            Some(Ok(url)) => url.as_str().trim_end_matches('/').into(),
            _ => serde_json::json!(value),
        };
        let value = plain(vars.get(name).filter(|_| input.kind != InputKind::Secret)?);
        (input.default.as_ref().map(plain).as_ref() != Some(&value)).then(|| (name.clone(), value))
    };
    chart.main().inputs.iter().filter_map(tell).collect()
}

pub(super) fn origins(chart: &Chart, vars: &Vars) -> Vec<String> {
    let origin = |url: &str| Some(url::Url::parse(url).ok()?.origin().ascii_serialization());
    let defaults = chart.flows().iter().skip(1).flat_map(|flow| flow.inputs.values());
    let defaults =
        defaults.filter(|input| input.kind == InputKind::Url).filter_map(|input| input.default.as_ref());
    let given = chart.main().inputs.iter().filter(|(_, input)| input.kind == InputKind::Url);
    let urls = given.filter_map(|(name, _)| vars.get(name)).chain(defaults);
    let allowed = chart.flows().iter().flat_map(|flow| flow.allow.iter().cloned());
    urls.filter_map(|url| origin(url.as_str()?)).chain(allowed).collect()
}

pub(crate) fn default_tenant(chart: &Chart, vars: &Vars) -> String {
    origins(chart, vars).into_iter().next().unwrap_or_default()
}

/// The same for equal values, whatever the order of their keys.
pub(crate) fn fingerprint(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    Sha256::digest(value.to_string())[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Adds the inputs that only the environment has.
pub(crate) fn with_environment(chart: &Chart, mut inputs: Inputs) -> Result<Inputs, Error> {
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

pub(crate) fn variable_for(input: &str) -> String {
    format!("RUTTER_INPUT_{}", input.to_uppercase())
}
