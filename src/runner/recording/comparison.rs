//! Runs an edited workflow beside the recorded one, and finds the first move in which they differ.
//!
//! The edited machine hears the journal's events, with its own numbers for tasks and watches. What it asks
//! and the run did not is worked out from its variables. So an edit counts only where it changes an outcome.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;

use super::meaning::{Interpreter, Kind, Move, Watch};
use super::places::awaited;
use crate::chart::{Chart, StateId};
use crate::machine::{Effect, Event, Machine, Outcome, Ticket, Time};
use crate::model::{Hitch, Span, Vars, WatchId};
use crate::runner::manifest::origins;
use crate::runner::playback::{Difference, Playback};
use crate::runner::{Inputs, Line, Record};
use crate::safety::Origins;

/// The edited machine's own questions take no time, so its timers may be a little ahead.
const SKEW: Duration = Duration::from_millis(100);

/// The longest that a side of a difference is shown.
const LONGEST_WORDS: usize = 600;

pub(super) struct Comparison {
    recorded: Side,
    edited: Side,
    machine: Machine,
    /// The edited machine's task for each of the run's that is under way.
    tasks: BTreeMap<Ticket, Pair>,
    watches: HashMap<u64, u64>,
    /// The run's tasks that the edited machine did without. Until they end, the run is behind.
    skipped: BTreeSet<Ticket>,
    /// What the edited machine last did outwardly, which is what led to its next state.
    latest: Option<(StateId, Span)>,
    assumptions: IndexSet<String>,
    line: usize,
    difference: Option<Difference>,
}

struct Side {
    interpreter: Interpreter,
    /// Those that the other side has not made yet.
    moves: VecDeque<Move>,
    /// What only this side has watched for since both last made the same outward move.
    unmatched: Vec<Watch>,
}

struct Pair {
    edited: Move,
    ticket: Ticket,
    /// How long each may wait: the run's task, and the edited one.
    timeouts: [Duration; 2],
}

impl Comparison {
    pub fn new(recorded: Arc<Chart>, edited: Arc<Chart>) -> Self {
        let side =
            |chart| Side { interpreter: Interpreter::new(chart), moves: VecDeque::new(), unmatched: vec![] };
        Self {
            machine: Machine::new(edited.clone()),
            recorded: side(recorded),
            edited: side(edited),
            tasks: BTreeMap::new(),
            watches: HashMap::new(),
            skipped: BTreeSet::new(),
            latest: None,
            assumptions: IndexSet::new(),
            line: 0,
            difference: None,
        }
    }

    /// Takes the journal's next line, and passes it on to the recorded machine.
    pub fn take(&mut self, line: &Line, playback: &mut Playback) {
        if self.difference.is_none() {
            self.line = playback.lines + 1;
            self.difference = self.follow(line, playback).err().map(|difference| *difference);
        }
    }

    pub fn finish(mut self) -> (Option<Difference>, Vec<String>) {
        let difference = self.difference.take().or_else(|| self.judge_unmatched().err().map(|it| *it));
        (difference, self.assumptions.into_iter().collect())
    }

    fn follow(&mut self, line: &Line, playback: &mut Playback) -> Result<(), Box<Difference>> {
        let now = Duration::from_millis(line.at);
        match &line.record {
            Record::Event { event } => {
                if !matches!(event, Event::Resumed { .. } | Event::Undo) {
                    self.pass_time(now, &playback.machine)?;
                }
                self.translate(event)?.into_iter().for_each(|event| self.step(now, event));
            }
            Record::Acted { ticket, ms, .. } => self.judge_duration(Ticket(*ticket), *ms)?,
            _ => {}
        }
        let (effects, recorded) = (playback.take(line), &playback.machine);
        self.recorded.take(&effects, recorded);
        for effect in effects {
            if let Effect::Unwatch { watches, .. } = effect {
                watches.iter().for_each(|watch| _ = self.watches.remove(&watch.0));
            }
        }
        self.align(recorded)
    }

    /// Lets the edited machine's timers go off before the run's next event, if the run had no such timer.
    fn pass_time(&mut self, until: Time, recorded: &Machine) -> Result<(), Box<Difference>> {
        let is_own =
            |alarm: &Time| *alarm < until && recorded.alarm().is_none_or(|other| other > *alarm + SKEW);
        while let Some(alarm) = self.machine.alarm().filter(is_own).filter(|_| self.edited.moves.is_empty()) {
            self.step(alarm, Event::Tick);
            self.align(recorded)?;
        }
        Ok(())
    }

    fn step(&mut self, now: Time, event: Event) {
        let effects = self.machine.step(now, event);
        self.edited.take(&effects, &self.machine);
    }

    /// The event as the edited machine would have heard it, if at all.
    fn translate(&mut self, event: &Event) -> Result<Option<Event>, Box<Difference>> {
        let watch = |watch: &WatchId| self.watches.get(&watch.0).copied().map(WatchId);
        Ok(match event {
            Event::Start { vars, seed } => Some(Event::Start { vars: self.start(vars)?, seed: *seed }),
            Event::Sent { ticket } => self.tasks.get(ticket).map(|pair| Event::Sent { ticket: pair.ticket }),
            Event::Finished { ticket, outcome } => {
                self.skipped.remove(ticket);
                let Some(Pair { edited, ticket, timeouts: [was, is] }) = self.tasks.remove(ticket) else {
                    return Ok(None);
                };
                if matches!(outcome, Outcome::Hitch(Hitch::TimedOut(_))) && is > was + SKEW {
                    let recorded = format!("{} times out after {was:.1?}", edited.words);
                    return Err(self.differ(
                        edited.state,
                        edited.span,
                        recorded,
                        format!("waits up to {is:.1?}"),
                    ));
                }
                Some(Event::Finished { ticket, outcome: outcome.clone() })
            }
            Event::Readings { readings } => {
                let readings = readings.iter().filter_map(|(id, holds)| Some((watch(id)?, *holds)));
                Some(Event::Readings { readings: readings.collect() })
            }
            Event::Masked { watch: id, overlay } => {
                watch(id).map(|watch| Event::Masked { watch, overlay: overlay.clone() })
            }
            Event::Resumed { happened, not_happened } => {
                let [was, is] = [&self.recorded, &self.edited].map(|side| &side.interpreter.chart);
                let same = |&state: &StateId| {
                    is.named(&was[state].path).into_iter().find(|&it| is.label(it) == was.label(state))
                };
                let [happened, not_happened] =
                    [happened, not_happened].map(|states| states.iter().filter_map(same).collect());
                self.tasks.clear();
                self.skipped.clear();
                self.recorded.moves.clear();
                self.edited.moves.clear();
                Some(Event::Resumed { happened, not_happened })
            }
            Event::Navigated { url: text, .. } | Event::Denied { message: text, .. } => {
                text.split(' ').try_for_each(|word| self.judge_origin(word))?;
                Some(event.clone())
            }
            _ => Some(event.clone()),
        })
    }

    /// The edited workflow's inputs. One that had its default then has its default now.
    fn start(&mut self, vars: &Vars) -> Result<Vars, Box<Difference>> {
        let [was, is] = [&self.recorded, &self.edited].map(|side| side.interpreter.chart.clone());
        let is_given = |(name, value): &(&String, _)| {
            let had_default =
                was.main().inputs.get(*name).is_some_and(|it| it.default.as_ref() == Some(*value));
            is.main().inputs.get(*name).is_some_and(|input| input.default.is_none() || !had_default)
        };
        let given: Inputs =
            vars.iter().filter(is_given).map(|(name, it)| (name.clone(), it.clone())).collect();
        let root = is.main().root;
        let refuse =
            |errors| self.differ(root, is[root].span, "starts".into(), format!("cannot start: {errors}"));
        let bound = is.main().bind(given).map_err(refuse)?;
        for (side, vars) in [(&mut self.recorded, vars), (&mut self.edited, &bound)] {
            let allowed = origins(&side.interpreter.chart, vars);
            side.interpreter.origins = Origins::new(allowed.iter().map(String::as_str)).unwrap_or_default();
        }
        Ok(bound)
    }

    /// Pairs the moves of both sides off, as far as both have come.
    fn align(&mut self, recorded: &Machine) -> Result<(), Box<Difference>> {
        let has_more = |machine: &Machine| machine.alarm().is_some_and(|alarm| alarm <= machine.now());
        let is_inward = |it: &Move| matches!(it.kind, Kind::Chore | Kind::Question(_));
        loop {
            let is_behind = !self.skipped.is_empty() || has_more(recorded);
            match (self.recorded.moves.front(), self.edited.moves.front()) {
                (None, None) => return Ok(()),
                (Some(was), Some(is)) if was.key == is.key => self.pair()?,
                (None, Some(_)) if is_behind => return Ok(()),
                (Some(_), None) if has_more(&self.machine) => self.step(self.machine.now(), Event::Tick),
                (Some(was), Some(is)) if self.is_same_question(was, is) => return Err(self.diverge()),
                // The guard that only the page can answer may be the next that the run asked.
                (Some(was), Some(is)) if is.is_open() && is_inward(was) && !was.is_open() => self.skip(),
                (_, Some(is)) if is_inward(is) => self.answer(),
                (Some(was), _) if is_inward(was) => self.skip(),
                _ => return Err(self.diverge()),
            }
        }
    }

    /// Whether both are the same guard or expression, which an edit has given another answer.
    fn is_same_question(&self, was: &Move, is: &Move) -> bool {
        let [before, after] = [(&self.recorded, was), (&self.edited, is)].map(|(side, it)| {
            let spot = side.interpreter.places.of_task(it.task.as_ref()?)?;
            Some((side.interpreter.chart.label(it.state), &spot.name))
        });
        before.is_some() && before == after
    }

    fn pair(&mut self) -> Result<(), Box<Difference>> {
        let (Some(mut was), Some(mut is)) = (self.recorded.moves.pop_front(), self.edited.moves.pop_front())
        else {
            return Ok(());
        };
        self.recorded.unmatched.append(&mut was.watches);
        self.edited.unmatched.append(&mut is.watches);
        self.match_watches();
        if matches!(is.kind, Kind::Outward | Kind::Arrival) {
            self.judge_unmatched()?;
            self.latest = Some((is.state, is.span));
        }
        if let Some((was, task)) = was.task.zip(is.task.take()) {
            let timeouts = [was.context.timeout, task.context.timeout];
            self.tasks.insert(was.ticket, Pair { edited: is, ticket: task.ticket, timeouts });
        }
        Ok(())
    }

    /// Answers a task that only the edited machine has.
    fn answer(&mut self) {
        let Some(mut it) = self.edited.pop() else { return };
        self.match_watches();
        let outcome = match std::mem::replace(&mut it.kind, Kind::Chore) {
            Kind::Question(outcome) => outcome.unwrap_or(Outcome::Value(false.into())),
            _ => Outcome::Done,
        };
        if let Some(task) = it.task {
            self.step(self.machine.now(), Event::Finished { ticket: task.ticket, outcome });
        }
    }

    /// Passes over a task that only the run had.
    fn skip(&mut self) {
        self.skipped.extend(self.recorded.pop().and_then(|it| Some(it.task?.ticket)));
        self.match_watches();
    }

    fn match_watches(&mut self) {
        self.edited.unmatched.retain(|is| {
            // A guard cannot be matched late: by then the edited one has been answered.
            let at = self.recorded.unmatched.iter().position(|was| was.key == is.key);
            let Some((at, id)) = at.zip(is.id) else { return true };
            self.watches.extend(self.recorded.unmatched.remove(at).id.map(|was| (was, id)));
            false
        });
    }

    /// A signal in the place of another is a difference. One more signal is taken never to have come.
    fn judge_unmatched(&mut self) -> Result<(), Box<Difference>> {
        let [dropped, added] =
            [&mut self.recorded, &mut self.edited].map(|side| std::mem::take(&mut side.unmatched));
        if let (Some(was), Some(is)) = (dropped.first(), added.first()) {
            let [recorded, replayed] = [was, is].map(|watch| format!("looks for {}", watch.words));
            return Err(self.differ(is.state, is.span, recorded, replayed));
        }
        let chart = &self.edited.interpreter.chart;
        for watch in added {
            // A signal in a loop is named once, as it is written.
            let written = chart.excerpt(watch.span);
            let what = if watch.span == chart[watch.state].span { watch.words } else { written };
            self.assumptions.insert(format!("{}: {what}", chart.place(watch.span)));
        }
        Ok(())
    }

    fn judge_duration(&self, ticket: Ticket, ms: f64) -> Result<(), Box<Difference>> {
        let took = Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default();
        match self.tasks.get(&ticket) {
            Some(&Pair { ref edited, timeouts: [was, is], .. }) if is + SKEW < was && is < took => {
                let recorded = format!("{} takes {took:.1?}", edited.words);
                Err(self.differ(edited.state, edited.span, recorded, format!("gives up after {is:.1?}")))
            }
            _ => Ok(()),
        }
    }

    fn judge_origin(&self, url: &str) -> Result<(), Box<Difference>> {
        let [was, is] =
            [&self.recorded, &self.edited].map(|side| side.interpreter.origins.admit(url).is_ok());
        let words = |allowed| format!("{} {url}", if allowed { "may go to" } else { "may not go to" });
        let (state, span) = self.latest.unwrap_or_else(|| self.standing());
        if was == is { Ok(()) } else { Err(self.differ(state, span, words(was), words(is))) }
    }

    /// The difference between the next moves of both sides.
    fn diverge(&mut self) -> Box<Difference> {
        let awaits = self.edited.unmatched.last().map(|watch| (watch.state, watch.span, watch.words.clone()));
        if let Err(difference) = self.judge_unmatched() {
            return difference;
        }
        let chart = &self.edited.interpreter.chart;
        let recorded = self.recorded.moves.front().map_or("goes on waiting".into(), |was| was.words.clone());
        let (state, span, replayed) = match (self.edited.moves.front(), awaits) {
            (Some(is @ Move { kind: Kind::Arrival, .. }), _) => {
                let (state, span) = self.latest.unwrap_or((is.state, is.span));
                let span = if span == awaited(chart, state) { chart[state].span } else { span };
                (state, span, format!("{} ({})", is.words, chart.place(is.span)))
            }
            (Some(is), _) => (is.state, is.span, is.words.clone()),
            (None, Some((state, span, words))) => (state, span, format!("waits for {words}")),
            (None, None) => {
                let (state, span) = self.standing();
                (state, span, "goes on waiting".into())
            }
        };
        self.differ(state, span, recorded, replayed)
    }

    /// Where the edited machine is waiting.
    fn standing(&self) -> (StateId, Span) {
        let chart = &self.edited.interpreter.chart;
        let state = self.machine.configuration().last().unwrap_or(chart.main().root);
        (state, awaited(chart, state))
    }

    fn differ(&self, state: StateId, span: Span, recorded: String, replayed: String) -> Box<Difference> {
        let chart = &self.edited.interpreter.chart;
        // Of two long texts, the part in which they differ is shown.
        let shared = recorded.chars().zip(replayed.chars()).take_while(|(a, b)| a == b).count();
        let from = if shared > LONGEST_WORDS / 2 { shared - 40 } else { 0 };
        let [recorded, replayed] = [recorded, replayed].map(|words| {
            let rest: String = words.chars().skip(from).collect();
            format!("{}{}", if from > 0 { "…" } else { "" }, super::timeline::clip(&rest, LONGEST_WORDS))
        });
        Box::new(Difference {
            line: self.line,
            state: chart.label(state),
            place: chart.place(span),
            recorded,
            replayed,
        })
    }
}

impl Side {
    fn take(&mut self, effects: &[Effect], machine: &Machine) {
        self.moves.extend(effects.iter().filter_map(|effect| self.interpreter.read(effect, machine)));
    }

    /// Takes a move that the other side does not make, and notes what it would have learned from the page.
    fn pop(&mut self) -> Option<Move> {
        let mut it = self.moves.pop_front()?;
        self.unmatched.append(&mut it.watches);
        if it.is_open() {
            let (words, key) = (it.words.clone(), it.key.clone());
            self.unmatched.push(Watch { id: None, state: it.state, span: it.span, words, key });
        }
        Some(it)
    }
}
