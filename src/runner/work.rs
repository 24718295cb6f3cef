//! One task of the machine's, from its start to its outcome.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Record;
use super::driver::Desk;
use super::gate::Knock;
use super::render::Place;
use crate::browser::{Order, Tab};
use crate::chart::{RenderError, Scope, StateId};
use crate::machine::{Arm, Job, Machine, Outcome, Task, Ticket};
use crate::model::{Action, DialogReply, Gesture, Hitch, Value};

pub(super) struct Work {
    pub desk: Arc<Desk>,
    pub task: Arc<Task>,
    pub cancel: CancellationToken,
    knocks: mpsc::UnboundedReceiver<Knock>,
    /// Masked.
    pub url: String,
    title: String,
    /// The active states, if a guard may ask.
    pub configuration: Vec<StateId>,
    /// The states whose `Run` led to an irreversible action.
    pub callers: Vec<StateId>,
    verifying: bool,
    /// Whether a person has approved this very action.
    pub approved: bool,
    /// Keeps other runs with the same login waiting until the task has ended.
    pub precedence: Option<Box<dyn Send + Sync>>,
    pub parameters: serde_json::Value,
    read_back: Option<String>,
    pub records: Vec<Record>,
}

pub(super) struct Finished {
    pub ticket: Ticket,
    pub outcome: Outcome,
    pub records: Vec<Record>,
}

impl From<Hitch> for Outcome {
    fn from(hitch: Hitch) -> Self {
        Self::Hitch(hitch)
    }
}

pub(super) fn failed(why: impl ToString) -> Hitch {
    Hitch::Failed(why.to_string())
}

impl Work {
    pub fn new(
        desk: Arc<Desk>,
        task: Arc<Task>,
        machine: &Machine,
        cancel: CancellationToken,
        knocks: mpsc::UnboundedReceiver<Knock>,
    ) -> Self {
        let is_deed = matches!(task.job, Job::Act { deed: Some(_), .. });
        let has_guard = is_deed || matches!(task.job, Job::Judge(_));
        Self {
            url: machine.url(task.context.tab).into(),
            title: String::new(),
            configuration: if has_guard { machine.configuration().collect() } else { Vec::new() },
            callers: if is_deed { machine.callers(task.ticket) } else { Vec::new() },
            verifying: machine.is_verifying(task.ticket),
            approved: false,
            precedence: None,
            parameters: serde_json::Value::Null,
            read_back: None,
            records: Vec::new(),
            desk,
            task,
            cancel,
            knocks,
        }
    }

    pub async fn run(mut self) -> Finished {
        let (desk, task) = (self.desk.clone(), self.task.clone());
        let state = tracing::info_span!("state", path = desk.setup.chart.label(task.context.state));
        let span = match &task.job {
            Job::Act { step, .. } => tracing::info_span!(parent: &state, "action", action = %step.action),
            _ => state.clone(),
        };
        let outcome = self.do_job().instrument(span.clone()).await;
        let outcome = match outcome.unwrap_or_else(|outcome| outcome) {
            Outcome::Hitch(hitch) => Outcome::Hitch(desk.setup.vault.mask_hitch(hitch)),
            outcome => outcome,
        };
        span.in_scope(|| tracing::info!(?outcome));
        Finished { ticket: task.ticket, outcome, records: self.records }
    }

    /// An error is an outcome too: one that ended the task early.
    async fn do_job(&mut self) -> Result<Outcome, Outcome> {
        let (desk, task) = (self.desk.clone(), self.task.clone());
        let context = &task.context;
        if let Some(tab) = desk.stage.tab(context.tab).filter(|_| task.reads_title()) {
            self.title = match tab.title().await {
                // The evidence of a failure is worth keeping without it.
                Err(_) if matches!(task.job, Job::Diagnose(_)) => String::new(),
                title => title?,
            };
        }
        if let Some(value) = desk.setup.vault.compute(&desk.setup.chart, &task, self.place()) {
            return Ok(Outcome::Value(value?));
        }
        match &task.job {
            Job::Act { step, arm, endure, .. } => return Ok(self.act(&step.action, arm, endure).await),
            Job::Judge(guard) => return Ok(Outcome::Value(self.judge(guard).await?.into())),
            Job::Diagnose(awaited) => return Ok(Outcome::Value(self.diagnose(awaited).await.into())),
            Job::Plan(inquiry) => return self.consult_planner(inquiry).await,
            &Job::SeekLogin { login, may_take } => return self.seek_login(login, may_take).await,
            Job::OfferLogin => return self.offer_login().await,
            Job::OpenTab { opener } => {
                desk.open_tab(context.tab, *opener, context.timeout, &self.cancel).await?
            }
            Job::Look(arm) => drop(self.perform(&Gesture::Look, DialogReply::Refuse, arm, &[], false).await?),
            Job::Reopen(url) => {
                let url = desk.setup.vault.secrets().reveal(url).into_owned();
                self.perform(&Gesture::Goto(url), DialogReply::Refuse, &[], &[], false).await?;
            }
            Job::Evaluate(_) | Job::Render(_) | Job::Bind(_) | Job::Consult(_) => {
                unreachable!("answered above")
            }
        }
        Ok(Outcome::Done)
    }

    async fn act(&mut self, action: &Action, arm: &[Arm], endure: &[String]) -> Outcome {
        let began = Instant::now();
        let result = match action.uses_page() {
            true => self.act_on_page(action, arm, endure).await,
            false => self.act_outside(action).await,
        };
        let ms = began.elapsed().as_micros() as f64 / 1000.0;
        let (desk, ticket) = (self.desk.clone(), self.task.ticket.0);
        let is_filmed = desk.setup.settings.film && action.uses_page() && result.is_ok();
        let screenshot =
            if is_filmed { self.screenshot(format!("film/{ticket:08}.png")).await } else { None };
        let secrets = desk.setup.vault.secrets();
        let mut parameters = self.parameters.take();
        secrets.mask_json(&mut parameters);
        let read_back = self.read_back.take().map(|text| secrets.mask(&text).into_owned());
        self.records.push(Record::Acted { ticket, parameters, read_back, ms, screenshot });
        match result {
            // What a journal could not give back would make the run impossible to resume.
            Ok(value) if action.assigns().is_some() => match crate::chart::plain(&value) {
                Ok(value) => Outcome::Value(secrets.mask_value(&value)),
                Err(why) => failed(format!("its result cannot be kept: {why}")).into(),
            },
            Ok(_) => Outcome::Done,
            Err(outcome) => outcome,
        }
    }

    async fn act_on_page(
        &mut self,
        action: &Action,
        arm: &[Arm],
        endure: &[String],
    ) -> Result<Value, Outcome> {
        let desk = self.desk.clone();
        let (setup, vars) = (&desk.setup, self.task.context.vars.clone());
        let Some((mut gesture, dialog)) = self.render(|scope| scope.gesture(action))? else {
            return Err(failed("it is no page action").into());
        };
        let blind = setup
            .vault
            .render_blind(&vars, self.place(), |scope| scope.gesture(action))
            .map(|blind| blind.ok().flatten());
        let typed = |(gesture, dialog): (&Gesture, &DialogReply)| match (gesture, dialog) {
            (Gesture::Fill(_, text) | Gesture::Type(_, text) | Gesture::Press(text), _)
            | (_, DialogReply::Answer(text)) => Some(text.clone()),
            _ => None,
        };
        let text = typed((&gesture, &dialog));
        let secret =
            blind.as_ref().is_some_and(|blind| blind.as_ref().and_then(|(g, d)| typed((g, d))) != text);
        if let Some(text) = text.filter(|_| secret) {
            setup.vault.add_derived("typed", &text);
        }
        self.parameters = match &blind {
            Some(blind) => serde_json::json!(blind.as_ref().map(|(gesture, _)| gesture)),
            None => serde_json::json!(gesture),
        };
        match &mut gesture {
            Gesture::Goto(url) => {
                if let Some(Some((Gesture::Goto(blind), _))) = &blind {
                    setup.vault.add_derived_parts(url, blind);
                }
                setup.origins.admit(url).map_err(failed)?
            }
            Gesture::Upload(_, path) | Gesture::Download(_, path) | Gesture::Screenshot(path) => {
                *path = setup.paths.admit(path).map_err(failed)?;
            }
            // The page's own scripts can read what is handed in, so a secret goes only where it is named.
            Gesture::Js { source, vars: serde_json::Value::Object(handed) } => {
                let words: Vec<_> = source.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
                handed
                    .retain(|name, _| words.contains(&name.as_str()) || !setup.vault.is_secret(&vars, name));
            }
            _ => {}
        }
        let report = self.perform(&gesture, dialog, arm, endure, secret).await?;
        self.read_back = report.read_back.filter(|_| !secret);
        Ok(Value::from(minijinja::value::Serde(report.value)))
    }

    async fn perform(
        &mut self,
        gesture: &Gesture,
        dialog: DialogReply,
        arm: &[Arm],
        endure: &[String],
        secret: bool,
    ) -> Result<crate::browser::Report, Outcome> {
        let (tab, task) = (self.tab()?, self.task.clone());
        let vault = &self.desk.setup.vault;
        let probe =
            |arm: &Arm| Ok((arm.id, vault.render(&arm.vars, self.place(), |scope| scope.probe(&arm.sense))?));
        let order = Order {
            ticket: task.ticket.0,
            timeout: task.context.timeout,
            arm: arm.iter().map(probe).collect::<Result<_, Hitch>>()?,
            dialog,
            cancel: self.cancel.clone(),
            with_form: matches!(task.job, Job::Act { deed: Some(_), .. }),
            endure: endure.to_vec(),
            fresh: self.verifying,
        };
        if matches!(gesture, Gesture::Screenshot(_) | Gesture::Fill(..) | Gesture::Type(..)) {
            self.desk.conceal_secrets().await;
        }
        let mut performing = std::pin::pin!(tab.perform(gesture, order));
        let (mut refusal, mut was_permitted) = (None, false);
        loop {
            tokio::select! {
                result = &mut performing => return result.map_err(|hitch| refusal.unwrap_or(hitch.into())),
                Some(Knock { aim, permit }) = self.knocks.recv() => {
                    let passed = self.pass_gate(&aim, secret).await;
                    let _ = permit.send(passed.is_ok());
                    // After an input that the page swallowed, the plain word that nothing landed has to get through.
                    refusal = passed.clone().err().filter(|_| !was_permitted);
                    was_permitted |= passed.is_ok();
                }
            }
        }
    }

    pub fn tab(&self) -> Result<Tab, Hitch> {
        self.desk.stage.tab(self.task.context.tab).ok_or(Hitch::Crashed)
    }

    pub fn place(&self) -> Place<'_> {
        Place { url: &self.url, title: &self.title }
    }

    pub fn render<T>(&self, render: impl FnOnce(&Scope) -> Result<T, RenderError>) -> Result<T, Hitch> {
        self.desk.setup.vault.render(&self.task.context.vars, self.place(), render)
    }
}
