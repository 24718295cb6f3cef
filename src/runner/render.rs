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
    /// The handles of the secret inputs, and of what has been made from them.
    handles: Mutex<Vec<String>>,
    inputs: Vec<(String, SecretString)>,
    /// The latest value of each variable, masked and in the clear, so that a long list is searched only once.
    revealed: Mutex<BTreeMap<String, (Value, Value)>>,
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
        let handles = inputs.iter().map(|(name, value)| secrets.add(name, value.clone())).collect();
        Self {
            secrets: Mutex::new(secrets),
            handles: Mutex::new(handles),
            inputs,
            revealed: Mutex::default(),
        }
    }

    /// The secret inputs alone, with the handles that they have in the run with this nonce.
    pub fn under_nonce(&self, nonce: &str) -> Secrets {
        let mut secrets = Secrets::new(nonce);
        self.inputs.iter().for_each(|(name, value)| drop(secrets.add(name, value.clone())));
        secrets
    }

    fn reads_secret(&self, vars: &Vars, names: BTreeSet<String>) -> bool {
        names.iter().filter_map(|name| vars.get(name)).any(|value| self.is_secret(value))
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
        let handle = self.secrets().add(name, value.into());
        self.handles.lock().push(handle);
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

    /// Whether a masked value is a secret, or has one in its text.
    pub fn is_secret(&self, value: &Value) -> bool {
        value.as_str().is_some_and(|text| self.handles.lock().iter().any(|handle| text.contains(handle)))
    }

    pub fn reveal(&self, vars: &Arc<Vars>) -> Arc<Vars> {
        if self.handles.lock().is_empty() {
            return vars.clone();
        }
        let mut known = self.revealed.lock();
        let reveal = |(name, value): (&String, &Value)| {
            let is_known = |(masked, _): &&(Value, Value)| value.len().is_some() && masked == value;
            let clear = known.get(name).filter(is_known).map(|(_, clear)| clear.clone());
            let clear = clear.unwrap_or_else(|| self.secrets().reveal_value(value));
            known.insert(name.clone(), (value.clone(), clear.clone()));
            (name.clone(), clear)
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
        vars.values()
            .any(|value| self.is_secret(value))
            .then(|| render(&scope(vars, place, &RefCell::default())))
    }

    /// Keeps a text that was made from a secret, such as its upper case, out of all that is written.
    pub fn add_derived(&self, name: &str, text: &str) {
        if text.chars().count() >= SHORTEST_SECRET && self.mask(text) == text {
            self.add(name, text);
        }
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
