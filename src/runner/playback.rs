//! Feeds a journal to the machine again, and holds what the machine does against what the journal says it did.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::render::tidy_handles;
use super::{Line, Record, Report, Status};
use crate::chart::{Chart, Destination, StateId};
use crate::machine::{Effect, Job, Machine, Note};
use crate::model::Span;
use crate::safety::for_display;

/// The first point at which a replay does something else than the run did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The line of the journal, from 1.
    pub line: usize,
    /// The path of the state that the replay is in.
    pub state: String,
    /// The file and line of the replayed workflow, such as `flow.ron:12`.
    pub place: String,
    /// What the run did.
    pub recorded: String,
    /// What the replay does.
    pub replayed: String,
}

pub(super) struct Playback {
    pub machine: Machine,
    pub difference: Option<Difference>,
    /// How many lines it has taken.
    pub lines: usize,
    chart: Arc<Chart>,
    /// What the machine has done, and the journal has yet to tell of.
    owed: VecDeque<(StateId, Deed)>,
}

/// The effects that have a line of their own in the journal.
enum Deed {
    Note(Note),
    Action { ticket: u64, span: Span },
}

impl Playback {
    pub fn new(chart: Arc<Chart>) -> Self {
        Self {
            machine: Machine::new(chart.clone()),
            difference: None,
            lines: 0,
            chart,
            owed: VecDeque::new(),
        }
    }

    /// Takes the journal's next line, and gives the machine's effects if that is an event.
    pub fn take(&mut self, line: &Line) -> Vec<Effect> {
        self.lines += 1;
        if self.difference.is_none() {
            self.difference = self.check(&line.record).map(|recorded| self.differ(recorded));
        }
        let Record::Event { event } = &line.record else { return Vec::new() };
        let effects = self.machine.step(Duration::from_millis(line.at), event.clone());
        self.owed.extend(effects.iter().filter_map(|effect| match effect {
            Effect::Note { state, note } => Some((*state, Deed::Note(note.clone()))),
            Effect::Start(task) => match &task.job {
                Job::Act { step, .. } => {
                    Some((task.context.state, Deed::Action { ticket: task.ticket.0, span: step.span }))
                }
                _ => None,
            },
            _ => None,
        }));
        effects
    }

    /// What a record says, if that is not what the machine did.
    fn check(&mut self, record: &Record) -> Option<String> {
        let owed = self.owed.front().map(|(state, deed)| (self.chart.label(*state), deed));
        match (record, owed) {
            // The last process may have been killed before it had written everything down.
            (Record::Began { .. }, _) => self.owed.clear(),
            (Record::State { state, note }, Some((own, Deed::Note(noted))))
                if (state, note) == (&own, noted) =>
            {
                self.owed.pop_front();
            }
            (Record::Acting { state, ticket, .. }, Some((own, Deed::Action { ticket: started, .. })))
                if (state, ticket) == (&own, started) =>
            {
                self.owed.pop_front();
            }
            (Record::State { state, note }, _) => return Some(note_in_words(state, note)),
            (Record::Acting { action, .. }, _) => return Some(action.clone()),
            (Record::Event { .. }, Some(_)) => return Some("waits".into()),
            (Record::Ended { report }, _) => {
                // What is in doubt pauses a run whatever the machine says, and only the ledger knows of that.
                let agrees = |own: Report| {
                    report.status == Status::Paused
                        || (own.status, &own.outputs) == (report.status, &report.outputs)
                };
                return (!self.result().is_some_and(agrees)).then(|| result_in_words(report));
            }
            _ => {}
        }
        None
    }

    fn result(&self) -> Option<Report> {
        let mut report = Report::new("", &self.chart, self.machine.ending()?, &[]);
        report.outputs.values_mut().for_each(tidy_handles);
        Some(report)
    }

    fn differ(&self, recorded: String) -> Difference {
        let chart = &self.chart;
        let (state, span, replayed) = match self.owed.front() {
            Some((state, Deed::Action { span, .. })) => (*state, *span, chart.excerpt(*span)),
            Some((state, Deed::Note(note))) => (*state, chart[*state].span, told(chart, *state, note)),
            None => {
                let state = self.machine.configuration().last().unwrap_or(chart.main().root);
                (state, chart[state].span, self.result().as_ref().map_or("waits".into(), result_in_words))
            }
        };
        Difference {
            line: self.lines,
            state: chart.label(state),
            place: chart.place(span),
            recorded,
            replayed,
        }
    }
}

/// A note, with the `On` that it means spelled out.
pub(super) fn told(chart: &Chart, state: StateId, note: &Note) -> String {
    let Note::Took { on } = note else { return note_in_words(&chart.label(state), note) };
    match &chart[state].on[*on].destination {
        Destination::To(target) => format!("takes the `On` to {:?}", chart.label(*target)),
        Destination::Fail(_) => "takes an `On` that fails".into(),
        Destination::Stay => "takes an `On` that stays".into(),
    }
}

fn note_in_words(state: &str, note: &Note) -> String {
    let state = if state.is_empty() { "the workflow".into() } else { format!("{state:?}") };
    match note {
        Note::Entered { round: None } => format!("enters {state}"),
        Note::Entered { round: Some((round, rounds)) } => {
            format!("enters {state}, round {round} of {rounds}")
        }
        Note::Completed => format!("completes {state}"),
        Note::Skipped => format!("skips {state}, which was done before"),
        Note::Took { on } => format!("takes `On` number {} of {state}", on + 1),
        Note::Exited => format!("leaves {state}"),
        Note::Recovery { rung } => format!("recovers: {rung}"),
        Note::Recovered => "has recovered".into(),
        Note::Learned { plan } => format!("learns the plan {}", plan.actions.join(", ")),
        Note::Dropped { plan } => format!("drops the plan {}", plan.actions.join(", ")),
    }
}

fn result_in_words(report: &Report) -> String {
    match report.message.lines().next() {
        Some(message) => message.into(),
        None => format!("is done, with the outputs {}", serde_json::json!(report.outputs)),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, state, place, recorded, replayed } = self;
        let state = if state.is_empty() { String::new() } else { format!("in state {state:?} ") };
        let text = format!(
            "First difference {state}at {place} (journal line {line}):\n  the run:    {recorded}\n  the replay: {replayed}"
        );
        f.write_str(&for_display(&text))
    }
}
