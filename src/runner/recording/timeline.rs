//! Turns the lines of a journal into the rows of a report's timeline.

use std::collections::HashMap;
use std::time::Duration;

use rutter_viz::{Row, Topic};

use super::meaning::Interpreter;
use crate::chart::{Chart, Destination, StateId};
use crate::machine::{Author, Effect, Event, Job, Machine, Note, Outcome, Rung, Task};
use crate::model::{Counsel, Hitch, Signal};
use crate::runner::playback::told;
use crate::runner::{Line, Record};
use crate::safety::for_display;

/// The characters of a row's text, of what it shows as its result, and of a text that opens on request.
const LONGEST_TEXT: usize = 400;
const LONGEST_RESULT: usize = 160;
const LONGEST_DETAIL: usize = 20_000;
/// The characters that the values of a whole run may open to. Later ones are only in the journal.
const ALL_DETAILS: usize = 8 << 20;

pub(super) struct Timeline<'a> {
    pub entries: Vec<Entry>,
    chart: &'a Chart,
    interpreter: Interpreter,
    /// The entry of each action that is under way.
    actions: HashMap<u64, usize>,
    /// Each watch in words, with its state and what it last read.
    watches: HashMap<u64, (String, StateId, bool)>,
    /// The entry of each write that has no answer yet.
    writes: HashMap<String, usize>,
    /// When each active state was entered.
    entered: HashMap<StateId, u64>,
    /// The state that did something last, and the time of the line that is being read.
    state: StateId,
    at: u64,
    details: usize,
}

/// A row whose state and screenshot have yet to be found in the report.
pub(super) struct Entry {
    pub row: Row,
    pub state: StateId,
    pub screenshot: Option<String>,
}

impl<'a> Timeline<'a> {
    pub fn new(chart: &'a std::sync::Arc<Chart>) -> Self {
        Self {
            entries: Vec::new(),
            interpreter: Interpreter::new(chart.clone()),
            actions: HashMap::new(),
            watches: HashMap::new(),
            writes: HashMap::new(),
            entered: HashMap::new(),
            state: chart.main().root,
            at: 0,
            details: 0,
            chart,
        }
    }

    pub fn take(&mut self, line: &Line, effects: &[Effect], machine: &Machine) {
        self.at = line.at;
        self.record(&line.record);
        for effect in effects {
            match effect {
                Effect::Start(task) => self.task(task, machine),
                Effect::Note { state, note } => self.note(*state, note),
                Effect::Unwatch { watches, .. } => {
                    watches.iter().for_each(|it| _ = self.watches.remove(&it.0))
                }
                _ => {}
            }
        }
    }

    fn record(&mut self, record: &Record) {
        match record {
            Record::Event { event } => self.event(event),
            Record::Acted { ticket, read_back, ms, screenshot, .. } => {
                let Some(entry) = self.actions.get(ticket).map(|&at| &mut self.entries[at]) else { return };
                entry.row.aside += &format!(" · {}", span(*ms as u64));
                entry.screenshot.clone_from(screenshot);
                // A field that holds what was typed needs no remark.
                let typed = |text: &&String| entry.row.text.contains(&serde_json::json!(text).to_string());
                let changed = read_back.as_ref().filter(|text| !typed(text));
                entry.row.result = changed
                    .map_or_else(String::new, |it| clip(&format!("reads back {it:?}"), LONGEST_RESULT));
            }
            Record::Model { ticket, instructions, question, screenshots, answer, tokens, ms, .. } => {
                let Some(entry) = self.actions.get(ticket).map(|&at| &mut self.entries[at]) else { return };
                entry.row.aside =
                    format!("{} + {} tokens · {}", tokens.input, tokens.output, span(*ms as u64));
                entry.screenshot = screenshots.first().cloned();
                let texts = [
                    ("instructions", Some(instructions)),
                    ("question", Some(question)),
                    ("answer", answer.as_ref()),
                ];
                let texts = texts
                    .into_iter()
                    .filter_map(|(name, text)| Some((name.into(), clip(text?, LONGEST_DETAIL))));
                entry.row.details.extend(texts);
            }
            Record::Blocked { method, url, .. } => {
                self.add(
                    Topic::Network,
                    &format!("{method} {url} followed a plan's step, and was held back"),
                )
                .went_wrong = true;
            }
            Record::Ledger { happened, .. } => {
                self.add(
                    Topic::Run,
                    match happened {
                        None => "The ledger has the irreversible action as about to be sent",
                        Some(true) => "The ledger has it as done",
                        Some(false) => "The ledger has it as not done",
                    },
                );
            }
            Record::Dialog { dialog, message, refused, .. } => {
                let verb = if *refused { "refused" } else { "accepted" };
                self.add(Topic::Signal, &format!("{verb} the page's {dialog} {message:?}")).went_wrong =
                    *refused;
            }
            Record::Storm { .. } => {
                _ = self.add(Topic::Signal, "the page changes faster than it can be followed")
            }
            Record::Warning { text } => _ = self.add(Topic::Recovery, text),
            Record::Evidence { url, screenshot: name @ Some(_), .. } => {
                self.add(Topic::Run, &format!("The page at the failure: {url}"));
                self.entries.last_mut().into_iter().for_each(|entry| entry.screenshot.clone_from(name));
            }
            Record::Ended { report } => {
                let row = self.add(
                    Topic::Run,
                    &format!("The run is {}", report.status).replace("is failed", "has failed"),
                );
                row.result = clip(report.message.lines().next().unwrap_or_default(), LONGEST_TEXT);
                row.went_wrong = report.status == crate::runner::Status::Failed;
            }
            _ => {}
        }
    }

    fn event(&mut self, event: &Event) {
        let (topic, text, went_wrong) = match event {
            Event::Finished { ticket, outcome } => return self.finish(ticket.0, outcome),
            Event::Readings { readings } => {
                return readings.iter().for_each(|(id, holds)| self.read(id.0, *holds));
            }
            Event::Answered { answer, .. } => {
                let Some(at) = self.writes.remove(&answer.id.0) else { return };
                let status = answer.status.map_or("no answer".into(), |status| status.to_string());
                let chain = std::iter::once(status).chain(answer.redirects.iter().cloned());
                let row = &mut self.entries[at].row;
                row.result = clip(&chain.collect::<Vec<_>>().join(" → "), LONGEST_TEXT);
                row.went_wrong = answer.status.is_none_or(|status| status >= 400);
                row.aside = span(self.at.saturating_sub(row.at.as_millis() as u64));
                return;
            }
            Event::Wrote { id, method, url, .. } => {
                self.writes.insert(id.0.clone(), self.entries.len());
                self.add(Topic::Network, &format!("{method} {url}")).result = "no answer was seen".into();
                return;
            }
            Event::Navigated { url, .. } => (Topic::Network, format!("at {url}"), false),
            Event::Limited { url, .. } => (Topic::Network, format!("{url} asks for a pause"), true),
            Event::Unreachable { error, .. } => (Topic::Network, error.clone(), true),
            Event::Masked { overlay, .. } => {
                (Topic::Signal, format!("a dialog is in the way: {:?}", overlay.text), false)
            }
            Event::Crashed { tab: Some(_) } => (Topic::Run, "The tab crashed".into(), true),
            Event::Crashed { tab: None } => (Topic::Run, "The browser crashed".into(), true),
            Event::Denied { message, .. } => (Topic::Run, message.clone(), true),
            Event::Resumed { .. } => (Topic::Run, "The run is resumed".into(), false),
            Event::Undo => (Topic::Run, "A person asks for undo".into(), false),
            _ => return,
        };
        self.add(topic, &text).went_wrong = went_wrong;
    }

    fn task(&mut self, task: &Task, machine: &Machine) {
        let (context, url) = (&task.context, machine.url(task.context.tab));
        self.state = context.state;
        if let Job::Act { arm, .. } | Job::Look(arm) = &task.job {
            for arm in arm {
                let words = self.interpreter.fill(&Signal::Sense(arm.sense.clone()), &arm.vars, url);
                self.watches.insert(arm.id.0, (words, context.state, false));
            }
        }
        let (topic, text, place) = match &task.job {
            Job::Act { .. } if let Author::Plan(words) = &context.author => {
                (Topic::Action, format!("{words}, from a plan"), None)
            }
            Job::Act { step, .. } => {
                (Topic::Action, self.interpreter.fill(&step.action, &context.vars, url), Some(step.span))
            }
            Job::Plan(inquiry) => (
                Topic::Model,
                format!("Stuck at {}", self.interpreter.fill(&inquiry.stuck, &context.vars, url)),
                None,
            ),
            Job::Judge(guard) => (Topic::Signal, self.interpreter.fill(guard, &context.vars, url), None),
            Job::Evaluate(expression) => {
                let place = self.interpreter.places.of_task(task).map(|spot| spot.span);
                let step = place.filter(|&span| span != self.chart[context.state].span);
                (
                    Topic::Action,
                    step.map_or_else(|| format!("for each of {expression}"), |it| self.chart.excerpt(it)),
                    place,
                )
            }
            _ => return,
        };
        self.actions.insert(task.ticket.0, self.entries.len());
        let aside = place.map(|span| self.place(span)).unwrap_or_default();
        self.add(topic, &text).aside = aside;
    }

    fn finish(&mut self, ticket: u64, outcome: &Outcome) {
        let Some(row) = self.actions.remove(&ticket).map(|at| &mut self.entries[at].row) else { return };
        match outcome {
            Outcome::Value(value) => {
                let json = serde_json::json!(value);
                row.result = clip(&format!("→ {json}"), LONGEST_RESULT);
                if row.result.ends_with('…') && self.details < ALL_DETAILS {
                    let value = clip(&format!("{json:#}"), LONGEST_DETAIL);
                    self.details += value.len();
                    row.details.push(("value".into(), value));
                }
            }
            Outcome::Hitch(hitch) => {
                row.result = clip(&hitch.to_string(), LONGEST_DETAIL);
                row.went_wrong = *hitch != Hitch::Cancelled;
            }
            Outcome::Held(hold) => row.result = clip(&format!("not sent, since {hold}"), LONGEST_DETAIL),
            Outcome::Advice(advice) => {
                let (words, went_wrong) = match &advice.counsel {
                    Counsel::Steps(proposal) => {
                        let steps: String =
                            proposal.moves.iter().map(|it| format!("{}, ", it.action)).collect();
                        (format!("→ {steps}then {}", format!("{:?}", proposal.then).to_lowercase()), false)
                    }
                    Counsel::Unusable { why } | Counsel::Unavailable { why, .. } => (why.clone(), true),
                    Counsel::Hopeless { why } => (format!("The planner {why}"), true),
                };
                (row.result, row.went_wrong) = (clip(&words, LONGEST_DETAIL), went_wrong);
            }
            Outcome::Standing(_) => row.result = "not sent, since the ledger has it".into(),
            _ => {}
        }
    }

    fn read(&mut self, watch: u64, holds: bool) {
        let Some((words, state, held)) = self.watches.get_mut(&watch) else { return };
        if std::mem::replace(held, holds) != holds {
            let (text, state) = (if holds { words.clone() } else { format!("no longer {words}") }, *state);
            let latest = std::mem::replace(&mut self.state, state);
            self.add(Topic::Signal, &text);
            self.state = latest;
        }
    }

    fn note(&mut self, state: StateId, note: &Note) {
        self.state = state;
        let (chart, name) = (self.chart, self.chart.label(state));
        let (topic, text, aside) = match note {
            // A file's root says nothing that its states do not.
            Note::Entered { .. } | Note::Completed if chart[state].parent.is_none() => return,
            Note::Entered { round } => {
                self.entered.insert(state, self.at);
                let round = round.map(|(round, rounds)| format!(", round {round} of {rounds}"));
                (Topic::State, name + &round.unwrap_or_default(), self.place(chart[state].span))
            }
            Note::Completed => {
                let took = self.entered.remove(&state).map(|entered| span(self.at.saturating_sub(entered)));
                (Topic::State, format!("✓ {name}"), took.unwrap_or_default())
            }
            Note::Skipped => (Topic::State, format!("{name} was done before, and is skipped"), String::new()),
            Note::Took { on } => {
                let edge = &chart[state].on[*on];
                let goal = match &edge.destination {
                    Destination::To(target) => chart.label(*target),
                    Destination::Fail(_) => "fail".into(),
                    Destination::Stay => "stays".into(),
                };
                (Topic::State, format!("{name} → {goal}"), self.place(edge.span))
            }
            // The call has a row of its own.
            Note::Recovery { rung: Rung::Planner { .. } } => return,
            Note::Learned { .. } | Note::Dropped { .. } => {
                (Topic::Model, format!("{name} {}", told(chart, state, note)), String::new())
            }
            Note::Recovery { rung } => (Topic::Recovery, rung.to_string(), clip(&name, LONGEST_TEXT)),
            _ => return,
        };
        self.add(topic, &text).aside = aside;
    }

    /// A line of a file, without the file's folder.
    fn place(&self, span: crate::model::Span) -> String {
        self.chart.place(span).rsplit(['/', '\\']).next().unwrap_or_default().into()
    }

    fn add(&mut self, topic: Topic, text: &str) -> &mut Row {
        let row = Row {
            at: Duration::from_millis(self.at),
            topic,
            text: clip(text, LONGEST_TEXT),
            ..Row::default()
        };
        &mut self.entries.push_mut(Entry { row, state: self.state, screenshot: None }).row
    }
}

/// The start of a text, fit to be shown.
pub(super) fn clip(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", for_display(&text[..end])),
        None => for_display(text).into_owned(),
    }
}

/// A length of time.
pub(super) fn span(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..120_000 => format!("{:.1} s", ms as f64 / 1000.0),
        _ => humantime::format_duration(Duration::from_secs(ms / 1000)).to_string(),
    }
}
