//! The border between secrets and their handles. The machine and the journal have only handles; templates
//! are rendered with the secrets themselves, and whatever comes back is masked again.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use minijinja::value::ValueKind;
use parking_lot::{Mutex, MutexGuard};
use secrecy::SecretString;

use crate::chart::{Chart, InputKind, RenderError, Scope};
use crate::machine::{Job, Task};
use crate::model::{Action, Hitch, Overlay, Template, Value, Vars};
use crate::safety::{Secrets, for_display};

/// Something shorter that is made from a secret cannot be masked: it would be found in any text.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Vault {
    secrets: Mutex<Secrets>,

    inputs: Vec<(String, SecretString)>,
    /// The latest value of each variable, so that a long list is searched only once. If it has a secret
    /// anywhere in it, it comes with the same in the clear.
    revealed: Mutex<BTreeMap<String, (Value, Option<Value>)>>,
}

/// What templates see of the page.
#[derive(Clone, Copy, Default)]
pub(super) struct Place<'a> {
    pub url: &'a str,
    pub title: &'a str,
}

impl Vault {
    pub fn new(chart: &Chart, inputs: &Vars, nonce: &str) -> Self {
        let declared = chart.main().inputs.iter().filter(|(_, input)| input.kind == InputKind::Secret);
        let given = declared.filter_map(|(name, _)| Some((name.clone(), inputs.get(name)?.as_str()?.into())));
        let inputs: Vec<(String, SecretString)> = given.collect();
        let mut secrets = Secrets::new(nonce);
        inputs.iter().for_each(|(name, value)| drop(secrets.add(name, value.clone())));
        Self { secrets: Mutex::new(secrets), inputs, revealed: Mutex::default() }
    }

    /// The secret inputs alone, with the handles that they have in the run with this nonce.
    pub fn under_nonce(&self, nonce: &str) -> Secrets {
        let mut secrets = Secrets::new(nonce);
        self.inputs.iter().for_each(|(name, value)| drop(secrets.add(name, value.clone())));
        secrets
    }

    fn reads_secret(&self, vars: &Vars, names: BTreeSet<String>) -> bool {
        names.iter().any(|name| self.is_secret(vars, name))
    }

    /// Whether a task works out a value from a secret.
    pub fn is_touched_by(&self, task: &Task) -> bool {
        match &task.job {
            Job::Evaluate(it) => self.reads_secret(&task.context.vars, it.variables()),
            Job::Render(it) => self.reads_secret(&task.context.vars, it.variables()),
            job => matches!(job, Job::Bind(_)),
        }
    }

    fn add(&self, name: &str, value: &str) {
        self.secrets().add(name, value.into());
    }

    pub fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.secrets.lock()
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets().mask(text).into_owned()
    }

    pub fn mask_overlay(&self, mut overlay: Overlay) -> Overlay {
        let names = overlay.controls.iter_mut().map(|control| &mut control.name);
        names.chain([&mut overlay.text]).for_each(|text| *text = self.mask(text));
        overlay
    }

    pub fn mask_hitch(&self, hitch: Hitch) -> Hitch {
        match hitch {
            Hitch::TimedOut(text) => Hitch::TimedOut(self.mask(&text)),
            Hitch::Unreachable(text) => Hitch::Unreachable(self.mask(&text)),
            Hitch::Failed(text) => Hitch::Failed(self.mask(&text)),
            Hitch::Covered(overlay) => Hitch::Covered(self.mask_overlay(overlay)),
            Hitch::Cancelled | Hitch::Crashed => hitch,
        }
    }

    /// Whether a variable has a secret anywhere in it.
    pub fn is_secret(&self, vars: &Vars, name: &str) -> bool {
        vars.get(name).is_some_and(|value| self.in_the_clear(name, value).is_some())
    }

    /// `None` if it has no secret.
    fn in_the_clear(&self, name: &str, value: &Value) -> Option<Value> {
        let mut known = self.revealed.lock();
        if let Some((_, clear)) =
            known.get(name).filter(|(masked, _)| value.len().is_some() && masked == value)
        {
            return clear.clone();
        }
        let clear = Some(self.secrets().reveal_value(value)).filter(|clear| clear != value);
        known.insert(name.into(), (value.clone(), clear.clone()));
        clear
    }

    fn is_empty(&self) -> bool {
        self.secrets().values().is_empty()
    }

    pub fn reveal(&self, vars: &Arc<Vars>) -> Arc<Vars> {
        if self.is_empty() {
            return vars.clone();
        }
        let reveal = |(name, value): (&String, &Value)| {
            (name.clone(), self.in_the_clear(name, value).unwrap_or_else(|| value.clone()))
        };
        Arc::new(vars.iter().map(reveal).collect())
    }

    /// Renders with the secrets in the clear.
    pub fn render<T>(
        &self,
        vars: &Arc<Vars>,
        place: Place,
        render: impl FnOnce(&Scope) -> Result<T, RenderError>,
    ) -> Result<T, Hitch> {
        let url = self.secrets().reveal(place.url).into_owned();
        let codes = RefCell::default();
        let rendered = render(&scope(&self.reveal(vars), Place { url: &url, ..place }, &codes));
        codes.take().iter().for_each(|code| self.add("code", code));
        rendered.map_err(|error| Hitch::Failed(error.to_string()))
    }

    /// Renders with handles in place of the secrets, if there are any, to see what owes something to them.
    pub fn render_blind<T>(
        &self,
        vars: &Vars,
        place: Place,
        render: impl FnOnce(&Scope) -> Result<T, RenderError>,
    ) -> Option<Result<T, RenderError>> {
        (!self.is_empty() && vars.keys().any(|name| self.is_secret(vars, name)))
            .then(|| render(&scope(vars, place, &RefCell::default())))
    }

    /// Keeps a text that was made from a secret, such as its upper case, out of all that is written.
    pub fn add_derived(&self, name: &str, text: &str) {
        if text.chars().count() >= SHORTEST_SECRET && self.mask(text) == text {
            self.add(name, text);
        }
    }

    /// The same for the parts of an address that it does not have when it is rendered blind.
    pub fn add_derived_parts(&self, url: &str, blind: &str) {
        let parts = |url| str::split(url, ['/', '?', '&', '=', '#']).collect::<BTreeSet<_>>();
        parts(url).difference(&parts(blind)).for_each(|part| self.add_derived("address", part));
    }

    /// Works out a value that the machine will keep, and masks it.
    pub fn evaluate(
        &self,
        task: &Task,
        place: Place,
        reads_secret: bool,
        evaluate: impl Fn(&Scope) -> Result<Value, RenderError>,
    ) -> Result<Value, Hitch> {
        let vars = &task.context.vars;
        let value = self.render(vars, place, &evaluate)?;
        let masked = self.secrets().mask_value(&value);
        let is_derived = reads_secret
            && !matches!(value.kind(), ValueKind::Bool | ValueKind::None)
            && self
                .render_blind(vars, place, &evaluate)
                .is_some_and(|blind| blind.ok().as_ref() != Some(&masked));
        match value.as_str() {
            _ if !is_derived => Ok(masked),
            // The ticket gives it the same handle when the run is resumed.
            Some(text) if text.chars().count() >= SHORTEST_SECRET => {
                self.add(&format!("value{}", task.ticket.0), text);
                Ok(self.secrets().mask_value(&value))
            }
            _ => Err(Hitch::Failed(
                "this takes a secret apart, and the pieces could not be kept out of the journal. \
                 Write the expression in the action that needs it"
                    .into(),
            )),
        }
    }

    /// Does a task that only works out a value, if it is one.
    pub fn compute(&self, chart: &Chart, task: &Task, place: Place) -> Option<Result<Value, Hitch>> {
        let vars = &task.context.vars;
        let any_secret = |names| self.reads_secret(vars, names);
        Some(match &task.job {
            Job::Evaluate(it) => {
                self.evaluate(task, place, any_secret(it.variables()), |scope| scope.value(it))
            }
            Job::Render(it) => self
                .evaluate(task, place, any_secret(it.variables()), |scope| scope.text(it).map(Value::from)),
            Job::Bind(step) => {
                let Action::Run(file, arguments) = step.action.core() else { return None };
                let flow = chart.flow_run_by(task.context.state, file);
                let argument = |it: &Template| {
                    self.evaluate(task, place, any_secret(it.variables()), |scope| scope.argument(it))
                };
                flow.given(arguments, vars, argument).and_then(|given| {
                    let clear =
                        given.into_iter().map(|(name, value)| (name, self.secrets().reveal_value(&value)));
                    let bound =
                        flow.bind(clear.collect()).map_err(|errors| Hitch::Failed(errors.to_string()))?;
                    Ok(self.secrets().mask_value(&Value::from(bound)))
                })
            }
            _ => return None,
        })
    }
}

fn scope<'a>(vars: &'a Vars, place: Place<'a>, codes: &'a RefCell<Vec<String>>) -> Scope<'a> {
    let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Scope { vars, url: place.url, title: place.title, unix_time, codes }
}

/// Shortens the handles in an output to what a reader needs.
pub(super) fn tidy_handles(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(text) if text.contains("[secret ") => {
            *text = text.split('\n').map(for_display).collect::<Vec<_>>().join("\n");
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(tidy_handles),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(tidy_handles),
        _ => {}
    }
}
