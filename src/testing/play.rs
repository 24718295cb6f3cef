//! Takes a test's steps, and lets the run go as far as it can between them.

use std::time::Duration;

use indexmap::IndexSet;

use super::act::Need;
use super::host::value_of;
use super::page::fits;
use super::stubs::mentions;
use super::{Mistake, Simulation, Step, trace};
use crate::chart::StateId;
use crate::chart::limits::MAX_DURATION;
use crate::machine::{Ending, Event, Hold, Time};
use crate::model::{Probe, Sense, Signal, TabId, Vars};

/// The events that a run may take for each transition of its budget before it counts as never resting.
const EVENTS_PER_TRANSITION: u64 = 20;

impl Simulation {
    /// Takes one step.
    pub fn play(&mut self, step: &Step) -> Result<(), Mistake> {
        match step {
            Step::Input(..) if self.host.has_begun() => {
                return Err(Mistake("the run has begun, so an input can change only after `NewRun`".into()));
            }
            Step::Input(name, value) => _ = self.inputs.insert(name.clone(), value_of(value)),
            Step::Give(..) | Step::Always(..) | Step::Fault(..) => self.stubs.add(step.clone()),
            _ => {
                self.settle()?;
                self.stimulate(step)?;
            }
        }
        Ok(())
    }

    /// Lets the run go as far as it can, and checks that every stub was used.
    pub fn finish(&mut self) -> Result<(), Mistake> {
        self.settle()?;
        match self.stubs.unused() {
            Some(step) => Err(self.mistake(format!("{step} was never used"))),
            None => Ok(()),
        }
    }

    fn stimulate(&mut self, step: &Step) -> Result<(), Mistake> {
        let (is_running, events) = (self.host.machine.ending().is_none(), self.host.journal.len());
        match step {
            Step::Signal(text) | Step::Gone(text) => {
                let signal =
                    text.parse().map_err(|problems| Mistake(format!("{text} is no signal\n{problems:?}")))?;
                match signal {
                    Signal::Timeout => self.time_out()?,
                    Signal::Sense(Sense::Crashed) => self.stimulate(&Step::Crash)?,
                    signal => self.show(&signal, matches!(step, Step::Signal(_)))?,
                }
            }
            Step::In(name) => {
                let states = self.named(name);
                if !self.host.machine.configuration().any(|active| states.contains(&active)) {
                    return Err(self.mistake(format!("the run is not in {name:?}")));
                }
            }
            Step::Count(name, times) => self.count(name, *times)?,
            Step::Wait(time) if *time > MAX_DURATION => {
                return Err(Mistake("a wait may be a year at most".into()));
            }
            Step::Wait(time) => self.wait_for(*time)?,
            Step::Crash if is_running => {
                self.host.trace.stimulus("the browser crashes");
                self.host.crash(None);
            }
            Step::Crash => return Err(self.mistake("there is no browser to crash".into())),
            Step::Happened(name) | Step::NotHappened(name) => {
                self.rule(name, matches!(step, Step::Happened(_)))?
            }
            Step::Undo => self.take_over("undo", events, Some(Event::Undo)),
            Step::NewRun => self.take_over("a new run", 0, None),
            _ => {
                let resumed = Event::Resumed { happened: Vec::new(), not_happened: Vec::new() };
                self.take_over(if is_running { "kill, and resume" } else { "resume" }, events, Some(resumed));
            }
        }
        Ok(())
    }

    /// A name that can fit nothing is a mistake: its count would be none whatever the run did.
    fn count(&self, name: &str, times: usize) -> Result<(), Mistake> {
        let count = self.done.iter().filter(|names| names.include(name)).count();
        let word = name.split('(').next().unwrap_or_default().trim();
        Err(Mistake(if ["Set", "Assert", "Raise", "Wait", "Poll", "Run"].contains(&word) {
            format!("{word} is not counted: name an action on the page or outside it")
        } else if count != times {
            format!("the count of {name} should be {times}, and is {count}")
        } else if count == 0 && !self.host.chart.flows().iter().any(|flow| mentions(&flow.source, name)) {
            format!("no action of the workflow is written as {name}")
        } else {
            return Ok(());
        }))
    }

    /// The states with this name or path, or the one that a trace calls so.
    fn named(&self, name: &str) -> Vec<StateId> {
        let chart = &self.host.chart;
        let in_file = name.split_once(':').into_iter().flat_map(|(_, path)| chart.named(path));
        in_file.filter(|&state| chart.label(state) == name).chain(chart.named(name)).collect()
    }

    fn take_over(&mut self, what: &str, events: usize, first: Option<Event>) {
        self.host.trace.stimulus(what);
        self.host.reboot(events);
        first.into_iter().for_each(|event| self.host.tell(event));
    }

    /// A person says what became of an action in doubt, or of a state that the write rule has stopped.
    fn rule(&mut self, name: &str, happened: bool) -> Result<(), Mistake> {
        let states = self.named(name);
        let paused =
            match self.host.machine.ending() {
                Some(Ending::Paused {
                    state, hold: Hold::Written { .. } | Hold::PageLost { .. }, ..
                }) if states.contains(state) => vec![*state],
                _ if self.host.ledger.rule(&states, happened) => Vec::new(),
                _ => return Err(self.mistake(format!("nothing is in doubt in {name:?}"))),
            };
        let (flag, event) = match happened {
            true => ("happened", Event::Resumed { happened: paused, not_happened: Vec::new() }),
            false => ("not-happened", Event::Resumed { happened: Vec::new(), not_happened: paused }),
        };
        self.take_over(&format!("resume --{flag} {name}"), self.host.journal.len(), Some(event));
        Ok(())
    }

    /// Shows a signal, or takes it away, in each tab where something watches for it.
    fn show(&mut self, signal: &Signal, holds: bool) -> Result<(), Mistake> {
        let parts = if let Signal::All(parts) = signal { parts } else { std::slice::from_ref(signal) };
        let mut seen: Vec<(TabId, Probe, bool)> = Vec::new();
        for part in parts {
            let Signal::Sense(sense) = part else {
                let advice = "name what the page shows, or let time pass with a wait";
                return Err(Mistake(format!("{part} does not come from the page: {advice}")));
            };
            let before = seen.len();
            for (&tab, page) in &self.host.pages {
                for watch in page.watches.values() {
                    // The test may use the templates that the workflow does.
                    let Ok(probe) = self.host.render_with(&watch.vars, tab, |scope| scope.probe(sense))
                    else {
                        continue;
                    };
                    let ends_it =
                        matches!((&watch.probe, &probe), (Probe::Visible(a), Probe::Hidden(b)) if a == b);
                    if fits(&watch.probe, &probe) || ends_it && watch.holds {
                        seen.push((tab, probe, sense.is_condition()));
                        break;
                    }
                }
            }
            if seen.len() == before {
                // Templates read the address and the title, so these matter even if no signal is about them.
                let is_read =
                    matches!(sense, Sense::Url(_) | Sense::Title(_)) && self.host.machine.ending().is_none();
                let tab = self.host.pages.keys().next_back().filter(|_| is_read);
                let probe = |&tab| {
                    Some((tab, self.host.render_with(&Vars::new(), tab, |it| it.probe(sense)).ok()?, true))
                };
                seen.push(
                    tab.and_then(probe)
                        .ok_or_else(|| self.mistake(format!("nothing is waiting for {part}")))?,
                );
            }
        }
        // A new address brings a new document, which the rest is shown in.
        seen.sort_by_key(|(_, probe, _)| !matches!(probe, Probe::Url(_)));
        self.host.trace.stimulus(format_args!("{}{signal}", if holds { "" } else { "no longer " }));
        for tab in seen.iter().map(|(tab, ..)| *tab).collect::<IndexSet<_>>() {
            let mut happened = Vec::new();
            for (_, probe, is_condition) in seen.iter().filter(|(there, ..)| *there == tab).cloned() {
                let page = self.host.page(tab);
                match &probe {
                    _ if !holds => {
                        page.shown.retain(|shown| !fits(&probe, shown));
                        continue;
                    }
                    Probe::Url(url) if url.0.len() == 1 => self.host.navigate(tab, &url.0[0], false),
                    Probe::Appears(target) => page.show(Probe::Visible(target.clone())),
                    Probe::Idle => page.busy = false,
                    _ if is_condition => page.show(probe.clone()),
                    _ => {}
                }
                happened.push(probe);
            }
            self.host.look(tab, &happened);
        }
        Ok(())
    }

    /// Lets time pass until something comes of it, and stops before what could use a stub.
    fn time_out(&mut self) -> Result<(), Mistake> {
        let (lines, task) = (self.host.trace.text().len(), self.host.latest_task());
        while self.host.trace.text().len() == lines && self.host.latest_task() <= task {
            let moment =
                self.host.next_moment().ok_or_else(|| self.mistake("nothing can time out".into()))?;
            self.pass_time(moment)?;
            while self.host.do_chore() {}
        }
        Ok(())
    }

    fn wait_for(&mut self, time: Duration) -> Result<(), Mistake> {
        let (until, was_running) = (self.host.now + time, self.host.machine.ending().is_none());
        while self.host.now < until && was_running == self.host.machine.ending().is_none() {
            self.pass_time(self.host.next_moment().map_or(until, |moment| moment.min(until)))?;
            self.work()?;
        }
        self.host.trace.tell_time();
        Ok(())
    }

    fn pass_time(&mut self, until: Time) -> Result<(), Mistake> {
        if let Some(Need::Verdict { name }) =
            self.work()?.iter().find(|it| matches!(it, Need::Verdict { .. }))
        {
            return Err(Mistake(format!(
                "no time can pass while {name} has no answer: give it true or false"
            )));
        }
        self.host.trace.elapsed += until - self.host.now;
        self.host.now = until;
        Ok(())
    }

    /// Lets the run go on until it waits for the test. A backoff is no such wait: it passes by itself.
    pub(super) fn settle(&mut self) -> Result<(), Mistake> {
        if !self.host.has_begun() {
            let vars = self.host.chart.main().bind(self.inputs.clone());
            self.host.begin(vars.map_err(|errors| Mistake(errors.to_string()))?, 0);
        }
        while self.work()?.is_empty() && self.host.now < self.host.backoff_until {
            self.host.now = self.host.next_moment().unwrap_or(Time::MAX).min(self.host.backoff_until);
        }
        Ok(())
    }

    /// Does all that takes no time, and gives what the open tasks need.
    pub(super) fn work(&mut self) -> Result<Vec<Need>, Mistake> {
        let limit = self.host.chart.main().budget.steps.max(1000).saturating_mul(EVENTS_PER_TRANSITION);
        while (self.host.journal.len() as u64) < limit {
            if !self.host.do_chore()
                && let Err(needs) = self.serve()
            {
                return Ok(needs);
            }
        }
        Err(Mistake(format!("the run has not come to rest after {limit} events")))
    }

    /// What the page is watched for, and does not show yet.
    pub(super) fn awaited(&self) -> IndexSet<String> {
        let watches = self.host.pages.values().flat_map(|page| page.watches.values());
        watches.filter(|watch| !watch.holds).map(|watch| trace::probe(&watch.probe)).collect()
    }

    /// Where a run at rest is, and what would move it.
    pub(super) fn waiting(&self) -> String {
        let needs = self.clone().serve().err().unwrap_or_default().into_iter().map(|need| match need {
            Need::Value { name, .. } => format!("a value for {name}"),
            Need::Verdict { name } => format!("true or false for {name}"),
            Need::Time { action } => format!("the timeout of {action}"),
        });
        let mut wanted: Vec<_> = needs.chain(self.awaited()).collect();
        if wanted.is_empty() {
            wanted.push("time to pass".into());
        }
        let (chart, active) = (&self.host.chart, self.host.machine.configuration().collect::<Vec<_>>());
        let is_innermost = |&&state: &&_| active.iter().all(|&other| chart[other].parent != Some(state));
        let states: Vec<_> = active.iter().filter(is_innermost).map(|&it| trace::name(chart, it)).collect();
        format!("waiting in {} for:\n    {}", states.join(", "), wanted.join("\n    "))
    }

    pub(super) fn mistake(&self, what: String) -> Mistake {
        Mistake(match self.host.machine.ending() {
            None => format!("{what}: the run is {}", self.waiting()),
            Some(Ending::Paused { hold, .. }) => format!("{what}: the run is paused, because {hold}"),
            Some(Ending::Failed { message, .. }) => format!("{what}: the run has failed: {message}"),
            Some(_) if self.host.ledger.doubt().is_some() => {
                format!("{what}: the run is paused at its end, with an action in doubt")
            }
            Some(_) => format!("{what}: the run is done"),
        })
    }
}
