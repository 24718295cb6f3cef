//! The one place that every action passes on its way out, once its target is ready.
//!
//! The checks that may take time (the tenant's pace, other runs, a person, a guard) run in the action's task. The last
//! word is the driver's, which alone knows whether the machine has called the action off meanwhile.

use std::time::SystemTime;

use tokio::sync::oneshot;

use super::driver::Driver;
use super::lifecycle::Turn;
use super::sharing::CLASH;
use super::wire::Cause;
use super::work::Work;
use super::{Person, Record};
use crate::machine::{Deed, Event, Hold, Job, Outcome, Ticket};
use crate::model::{Action, Aim, Hitch};
use crate::safety::for_display;

/// An action asks whether it may be sent.
pub(super) struct Knock {
    pub aim: Aim,
    pub permit: oneshot::Sender<bool>,
}

/// What a task needs of the driver. A refusal is the task's outcome.
pub(super) enum Call {
    /// Whether the run's budget has room for one more irreversible action.
    Budget(oneshot::Sender<Result<(), Outcome>>),
    Send(Ticket, oneshot::Sender<Result<(), Outcome>>),
    /// The reply comes once the event is in the journal.
    Tell(Event, oneshot::Sender<Result<(), Outcome>>),
    Turn(Turn),
    /// A person has spoken on a held write. The hold is for if that was no.
    Ruled(Box<super::distrust::Ruling>, Hold),
    Warn(String),
}

impl Work {
    /// `secret` if the action carries one.
    pub async fn pass_gate(&mut self, aim: &Aim, secret: bool) -> Result<(), Outcome> {
        let (desk, task) = (self.desk.clone(), self.task.clone());
        if secret && let Err(refusal) = desk.setup.origins.admit(&aim.origin) {
            return Err(Outcome::Hitch(Hitch::Failed(format!("a secret may not be typed there: {refusal}"))));
        }
        self.keep_pace().await?;
        self.vet(aim).await?;
        if let Some(room) =
            desk.stay.as_ref().filter(|_| self.precedence.is_none()).map(|it| it.lock().room())
        {
            self.precedence = self.unless_cancelled(room.step_up(&task)).await?;
        }
        if let Job::Act { step, deed: Some(deed), .. } = &task.job {
            let action = self.describe(&step.action.core().to_string(), aim);
            if desk.setup.settings.dry_run {
                return Err(Outcome::Held(Hold::DryRun { action }));
            }
            // A person is asked only about what could go ahead. Since that takes time, the guard is judged again.
            self.call(Call::Budget).await?;
            self.judge_last_guard(&step.action).await?;
            if !self.is_approved(deed) {
                self.get_approval(deed, action).await?;
                self.judge_last_guard(&step.action).await?;
            }
        }
        self.call(|reply| Call::Send(task.ticket, reply)).await
    }

    async fn keep_pace(&self) -> Result<(), Outcome> {
        let remaining = || self.desk.store.held_until().ok()??.duration_since(SystemTime::now()).ok();
        while let Some(wait) = remaining() {
            let tenant = &self.desk.setup.manifest.tenant;
            let whole = humantime::format_duration(std::time::Duration::from_secs(wait.as_secs() + 1));
            if wait > crate::machine::LONGEST_WAIT {
                return Err(Outcome::Held(Hold::Unavailable {
                    why: format!("{tenant} has asked for a wait of {whole}"),
                }));
            }
            if wait.as_millis() > 100 {
                drop(
                    self.desk
                        .calls
                        .send(Call::Warn(format!("{tenant} has asked for a pause: waiting up to {whole}"))),
                );
            }
            self.unless_cancelled(tokio::time::sleep(wait)).await?;
        }
        Ok(())
    }

    async fn judge_last_guard(&mut self, action: &Action) -> Result<(), Outcome> {
        for layer in action.layers() {
            if let Action::Irreversible(_, Some(guard)) = layer
                && !self.judge(guard).await.map_err(Outcome::Hitch)?
            {
                return Err(Outcome::Hitch(Hitch::Failed(
                    "its guard does not hold, so it was not sent".into(),
                )));
            }
        }
        Ok(())
    }

    /// An approval covers the states inside the one named, and those of the files that it runs.
    fn is_approved(&self, deed: &Deed) -> bool {
        let setup = &self.desk.setup;
        self.approved
            || setup.approved.iter().any(|&approved| {
                setup.chart.contains(approved, deed.state)
                    || self.callers.iter().any(|&caller| setup.chart.contains(approved, caller))
            })
    }

    async fn get_approval(&mut self, deed: &Deed, action: String) -> Result<(), Outcome> {
        let state = self.desk.setup.chart.label(deed.state);
        let shown = action.lines().map(for_display).collect::<Vec<_>>().join("\n");
        self.approved = self.ask_person(move |person| person.approves(&state, &shown)).await? == Some(true);
        if self.approved { Ok(()) } else { Err(Outcome::Held(Hold::Approval { action })) }
    }

    /// Gives `None` if there is nobody to ask.
    pub async fn ask_person<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&dyn Person) -> T + Send + 'static,
    ) -> Result<Option<T>, Outcome> {
        let Some(person) = self.desk.setup.settings.person.clone() else { return Ok(None) };
        let (reply, replied) = oneshot::channel();
        drop(self.desk.calls.send(Call::Turn(Turn::Asking)));
        // Not one of tokio's blocking threads: the runtime would not end while that waits for a line.
        std::thread::spawn(move || drop(reply.send(ask(&*person))));
        let answer = self.unless_cancelled(replied).await;
        drop(self.desk.calls.send(Call::Turn(Turn::Answered)));
        Ok(answer?.ok())
    }

    pub fn describe(&self, action: &str, aim: &Aim) -> String {
        let mut text = match aim.role.as_str() {
            "" => format!("{action} {}", aim.name).trim_end().to_owned(),
            role => format!("{action} on the {role} {:?} at {}", aim.name, self.url),
        };
        for (name, value) in &aim.form {
            text += &format!("\n    {name}: {}", value.replace('\n', "\n        "));
        }
        self.desk.setup.vault.mask(text.trim_end())
    }

    pub async fn call(
        &self,
        call: impl FnOnce(oneshot::Sender<Result<(), Outcome>>) -> Call,
    ) -> Result<(), Outcome> {
        let (reply, replied) = oneshot::channel();
        drop(self.desk.calls.send(call(reply)));
        replied.await.unwrap_or(Err(Outcome::Hitch(Hitch::Cancelled)))
    }

    pub async fn unless_cancelled<T>(&self, future: impl Future<Output = T>) -> Result<T, Outcome> {
        self.cancel.run_until_cancelled(future).await.ok_or(Outcome::Hitch(Hitch::Cancelled))
    }
}

impl Driver {
    pub fn take_call(&mut self, call: Call) {
        match call {
            Call::Budget(reply) => drop(reply.send(self.check_budget())),
            Call::Send(ticket, reply) => drop(reply.send(self.let_out(ticket))),
            Call::Tell(event, reply) => {
                self.tell(event);
                self.flush_journal();
                drop(reply.send(self.journal_is_kept()));
            }
            Call::Ruled(ruling, hold) => self.take_ruling(*ruling, hold),
            Call::Turn(turn) => self.turns.push_back(turn),
            Call::Warn(text) => self.record(Record::Warning { text }),
        }
    }

    fn let_out(&mut self, ticket: Ticket) -> Result<(), Outcome> {
        let cancelled = Outcome::Hitch(Hitch::Cancelled);
        let active =
            self.active.get(&ticket).filter(|active| !active.cancel.is_cancelled()).ok_or(cancelled)?;
        let (task, claimed) = (active.task.clone(), active.claimed);
        let is_aside = task.context.renewing
            || self.machine.is_verifying(ticket)
            || self.desk.stage.holding.lock().is_logging_in();
        if self.desk.stay.as_ref().is_some_and(|stay| !stay.lock().acts(&task, is_aside)) {
            return Err(Hitch::Failed(CLASH.into()).into());
        }
        if let Job::Act { deed: Some(deed), .. } = &task.job
            && !claimed
        {
            self.sync_journal();
            self.journal_is_kept()?;
            self.claim(deed)?;
            self.active.entry(ticket).and_modify(|active| active.claimed = true);
        }
        self.traffic.cause = match &task.job {
            Job::Act { deed: Some(_), .. } => Cause::Deed { has_left: false },
            _ if task.context.renewing => Cause::Renewal,
            _ if self.machine.is_verifying(ticket) => Cause::Verify,
            Job::Act { step, .. }
                if !matches!(step.action.core(), Action::Goto(_) | Action::Back | Action::Reload) =>
            {
                Cause::Input
            }
            _ => Cause::Move,
        };
        self.desk.stage.touch();
        self.tell(Event::Sent { ticket });
        self.flush_journal();
        self.journal_is_kept().map_err(|_| Outcome::Hitch(Hitch::Cancelled))
    }

    fn journal_is_kept(&self) -> Result<(), Outcome> {
        self.journal_fault.clone().map_or(Ok(()), |why| Err(Outcome::Held(Hold::Unavailable { why })))
    }
}
