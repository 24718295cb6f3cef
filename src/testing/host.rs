//! Stands where the runner does: it feeds the machine, keeps the ledger and the clock, and does the tasks
//! that only compute. Whoever plays the site takes up the others, which stay in [`Host::open`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::coverage::{Coverage, Tally};
use super::ledger::Ledger;
use super::page::{Page, Watch};
use super::trace::Trace;
use crate::chart::{Chart, RenderError, Scope};
use crate::machine::{
    Arm, Context, Effect, Event, Hold, Job, Machine, Note, Outcome, Rung, Standing, Task, Ticket, Time,
};
use crate::model::{Action, Answer, Hitch, Probe, RequestId, Step, TabId, Value, Vars};

/// What a missing target's timeout says in the place of what the page showed.
const NOT_THERE: &str = "it is not there";

#[derive(Clone)]
pub(super) struct Host {
    pub chart: Arc<Chart>,
    pub machine: Machine,
    pub now: Time,
    /// The events of the present run.
    pub journal: Vec<(Time, Event)>,
    /// How many more there were, which a walk has taken out.
    pub forgotten: usize,
    pub open: Vec<Open>,
    pub pages: BTreeMap<TabId, Page>,
    pub ledger: Ledger,
    pub trace: Trace,
    pub tally: Tally,
    /// When the latest backoff ends.
    pub backoff_until: Time,
}

/// A task that has not been answered.
#[derive(Clone)]
pub(super) struct Open {
    pub task: Arc<Task>,
    /// When it times out, if it is waiting for something.
    pub deadline: Option<Time>,
    /// Whether it is never to get what it waits for.
    pub stuck: bool,
    sent: bool,
    cancelled: bool,
}

impl Host {
    pub fn new(chart: Arc<Chart>) -> Self {
        Self {
            machine: Machine::new(chart.clone()),
            trace: Trace::new(chart.clone()),
            chart,
            now: Time::ZERO,
            journal: Vec::new(),
            forgotten: 0,
            open: Vec::new(),
            pages: BTreeMap::new(),
            ledger: Ledger::default(),
            tally: Tally::default(),
            backoff_until: Time::ZERO,
        }
    }

    pub fn has_begun(&self) -> bool {
        !self.journal.is_empty()
    }

    pub fn begin(&mut self, vars: Vars, seed: u64) {
        self.ledger.begin_run(serde_json::json!(vars).to_string());
        self.tell(Event::Start { vars, seed });
    }

    /// A new process takes over, and knows only the first so many events of the journal.
    pub fn reboot(&mut self, events: usize) {
        self.journal.truncate(events);
        self.machine = Machine::new(self.chart.clone());
        for (at, event) in &self.journal {
            self.machine.step(*at, event.clone());
        }
        (self.open, self.pages, self.backoff_until) = Default::default();
    }

    pub fn tell(&mut self, event: Event) {
        self.journal.push((self.now, event.clone()));
        for effect in self.machine.step(self.now, event) {
            self.carry_out(effect);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Start(task) => {
                self.open.push(Open {
                    task: task.into(),
                    deadline: None,
                    stuck: false,
                    sent: false,
                    cancelled: false,
                });
            }
            Effect::Cancel(ticket) => self.change(ticket, |open| open.cancelled = true),
            Effect::Unwatch { tab, watches } => self.page(tab).watches.retain(|id, _| !watches.contains(id)),
            Effect::Release { tab, .. } => _ = self.pages.remove(&tab),
            Effect::Settle { deed, happened } => {
                if self.ledger.settle(&deed, happened) {
                    self.trace.detail(if happened { "ledger: done" } else { "ledger: not done" });
                }
            }
            Effect::Note { state, note } => {
                if let Note::Recovery { rung: Rung::Backoff { wait, .. } } = note {
                    self.backoff_until = self.backoff_until.max(self.now + wait);
                }
                self.tally.note(&self.chart, &self.machine, state, &note);
                self.trace.note(state, &note);
            }
            Effect::End(ending) => {
                self.open.clear();
                self.trace.ending(&ending, self.ledger.doubt());
            }
        }
    }

    /// Does one thing that needs nobody to play the site. Gives whether there was one.
    pub fn do_chore(&mut self) -> bool {
        for at in 0..self.open.len() {
            let open = self.open[at].clone();
            let outcome = match &open.task.job {
                _ if open.cancelled && !open.sent => Err(Hitch::Cancelled),
                _ if open.deadline.is_some_and(|at| at <= self.now) => Err(Hitch::TimedOut(NOT_THERE.into())),
                Job::Act { .. } | Job::Reopen(_) | Job::Judge(_) => continue,
                _ => self.compute(&open.task),
            };
            self.finish(open.task.ticket, outcome.unwrap_or_else(Outcome::Hitch));
            return true;
        }
        let is_due = self.machine.alarm().is_some_and(|alarm| alarm <= self.now);
        if is_due {
            self.tell(Event::Tick);
        }
        is_due
    }

    fn compute(&mut self, Task { context, job, .. }: &Task) -> Result<Outcome, Hitch> {
        Ok(Outcome::Value(match job {
            Job::Evaluate(expression) => {
                let value = self.render(context, |scope| scope.value(expression))?;
                self.trace.evaluated(expression, &value);
                value
            }
            Job::Render(template) => self.render(context, |scope| scope.text(template))?.into(),
            Job::Bind(step) => self.bind(context, step)?.into(),
            Job::Consult(deed) => return Ok(Outcome::Standing(self.ledger.standing(deed, self.now))),
            Job::Look(arm) => {
                self.arm(context, arm)?;
                self.look(context.tab, &[]);
                return Ok(Outcome::Done);
            }
            _ => return Ok(Outcome::Done),
        }))
    }

    fn bind(&mut self, context: &Context, step: &Step) -> Result<Vars, Hitch> {
        let Action::Run(file, arguments) = step.action.core() else { return Ok(Vars::new()) };
        self.trace.detail(format_args!("Run({file:?})"));
        let flow = self.chart.flow_run_by(context.state, file);
        let given =
            flow.given(arguments, &context.vars, |it| self.render(context, |scope| scope.argument(it)))?;
        flow.bind(given).map_err(|errors| Hitch::Failed(errors.to_string()))
    }

    /// When time alone will next change something.
    pub fn next_moment(&self) -> Option<Time> {
        self.open.iter().filter_map(|open| open.deadline).chain(self.machine.alarm()).min()
    }

    pub fn change(&mut self, ticket: Ticket, change: impl FnOnce(&mut Open)) {
        self.open.iter_mut().find(|open| open.task.ticket == ticket).map(change);
    }

    /// A task begins to wait, unless it waits already.
    pub fn start_clock(&mut self, task: &Task) {
        let deadline = self.now + task.context.timeout;
        self.change(task.ticket, |open| _ = open.deadline.get_or_insert(deadline));
    }

    pub fn latest_task(&self) -> Option<Ticket> {
        self.open.last().map(|open| open.task.ticket)
    }

    /// The gate's last word: an irreversible action has to fit the budget, and goes into the ledger.
    pub fn claim(&mut self, task: &Task) -> Result<(), Outcome> {
        let Job::Act { deed: Some(deed), .. } = &task.job else { return Ok(()) };
        let limit = self.chart.main().budget.irreversible;
        match self.ledger.standing(deed, self.now) {
            _ if self.ledger.spent() >= limit as usize => Err(Outcome::Held(Hold::Budget { limit })),
            Standing::Open => {
                self.ledger.claim(deed, self.now);
                Ok(())
            }
            standing => Err(Outcome::Standing(standing)),
        }
    }

    /// Lets a task out, and arms the watches that go with it.
    pub fn send(&mut self, task: &Task) -> Result<(), Hitch> {
        if let Job::Act { arm, .. } = &task.job {
            self.arm(&task.context, arm)?;
        }
        self.change(task.ticket, |open| open.sent = true);
        self.tell(Event::Sent { ticket: task.ticket });
        Ok(())
    }

    pub fn finish(&mut self, ticket: Ticket, outcome: Outcome) {
        self.open.retain(|open| open.task.ticket != ticket);
        self.tell(Event::Finished { ticket, outcome });
    }

    fn arm(&mut self, context: &Context, arms: &[Arm]) -> Result<(), Hitch> {
        for arm in arms {
            let probe = self.render_with(&arm.vars, context.tab, |scope| scope.probe(&arm.sense))?;
            let watch =
                Watch { probe, vars: arm.vars.clone(), is_condition: arm.sense.is_condition(), holds: false };
            self.page(context.tab).watches.insert(arm.id, watch);
        }
        Ok(())
    }

    pub fn page(&mut self, tab: TabId) -> &mut Page {
        self.pages.entry(tab).or_default()
    }

    /// Tells the machine what has changed in a tab, and what has happened there.
    pub fn look(&mut self, tab: TabId, happened: &[Probe]) {
        let readings = self.page(tab).look(happened);
        if !readings.is_empty() {
            self.tell(Event::Readings { readings });
        }
    }

    /// A tab gets a new, empty document.
    pub fn navigate(&mut self, tab: TabId, url: &str, by_post: bool) {
        let page = self.page(tab);
        (page.url, page.shown, page.busy) = (url.into(), Vec::new(), false);
        self.tell(Event::Navigated { tab, url: url.into(), new_document: true, by_post });
    }

    /// A write leaves. Gives the answer to it, still without a status.
    pub fn write(&mut self, tab: TabId, method: &str, url: &str) -> Answer {
        let id = RequestId((self.forgotten + self.journal.len()).to_string());
        self.tell(Event::Wrote { tab, id: id.clone(), method: method.into(), url: url.into() });
        Answer { id, method: method.into(), url: url.into(), status: None, redirects: Vec::new() }
    }

    /// A tab dies, or with `None` the whole browser, and so does what was at work there.
    pub fn crash(&mut self, which: Option<TabId>) {
        let is_hit = |tab| which.is_none_or(|which| which == tab);
        self.pages.retain(|&tab, _| !is_hit(tab));
        let uses_page = |job: &Job| match job {
            Job::Act { step, .. } => step.action.uses_page(),
            job => matches!(job, Job::Look(_) | Job::Reopen(_)),
        };
        let tasks = self.open.iter().map(|open| &open.task);
        let lost: Vec<_> =
            tasks.filter(|it| is_hit(it.context.tab) && uses_page(&it.job)).map(|it| it.ticket).collect();
        self.tell(Event::Crashed { tab: which });
        lost.into_iter().for_each(|ticket| self.finish(ticket, Outcome::Hitch(Hitch::Crashed)));
    }

    pub fn render<T>(
        &self,
        context: &Context,
        render: impl FnOnce(&Scope) -> Result<T, RenderError>,
    ) -> Result<T, Hitch> {
        self.render_with(&context.vars, context.tab, render)
    }

    /// The simulated clock starts in 1970, so one-time codes are the same in every test run.
    pub fn render_with<T>(
        &self,
        vars: &Vars,
        tab: TabId,
        render: impl FnOnce(&Scope) -> Result<T, RenderError>,
    ) -> Result<T, Hitch> {
        let (title, codes) = (self.pages.get(&tab).map(Page::title).unwrap_or_default(), RefCell::default());
        let scope = Scope {
            vars,
            url: self.machine.url(tab),
            title: &title,
            unix_time: self.now.as_secs(),
            codes: &codes,
        };
        render(&scope).map_err(|error| Hitch::Failed(error.to_string()))
    }

    pub fn states(&self) -> Vec<String> {
        let inside_a_file = self.machine.configuration().filter(|&state| self.chart[state].parent.is_some());
        inside_a_file.map(|state| self.chart.label(state)).collect()
    }

    pub fn coverage(&self) -> Coverage {
        Coverage::new(&self.chart, &self.tally.taken)
    }
}

pub(super) fn value_of(json: &serde_json::Value) -> Value {
    minijinja::value::Serde(json).into()
}
