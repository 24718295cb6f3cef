//! Generated charts under a host that answers at random: whatever it says, the machine stays sound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use rutter::chart::{Body, Chart, StateId};
use rutter::machine::{Effect, Ending, Event, Hold, Job, Machine, Note, Outcome, Standing, Task, Time};
use rutter::model::{Answer, Control, ElementId, Hitch, Overlay, RequestId, TabId, Value, WatchId};

use super::generate::workflow;

/// The events that each chart is given.
const EVENTS: usize = 250;

/// Seeds that reach a rare corner: a state that is set back twice before it is entered.
const HARD_SEEDS: [u64; 1] = [3933];

#[test]
fn any_events_leave_a_legal_configuration_and_replay_alike() {
    let (mut valid, seeds) = (0, super::seeds(600));
    for seed in seeds.clone().chain(HARD_SEEDS) {
        let mut dice = Rng::with_seed(seed);
        let source = workflow(&mut dice);
        let Ok(chart) = super::load(&source) else { continue };
        valid += 1;
        let mut host = Host::new(chart.clone(), dice);
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| host.play()));
        assert!(played.is_ok(), "seed {seed}\n{source}\n{}", host.story());

        let mut machine = Machine::new(chart);
        for (at, event, effects) in &host.log {
            let stored = serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap();
            assert_eq!(&machine.step(*at, stored), effects, "seed {seed}");
        }
    }
    assert!(valid * 4 >= seeds.count(), "only {valid} of the generated workflows pass the checks");
}

struct Host {
    chart: Arc<Chart>,
    machine: Machine,
    dice: Rng,
    now: Time,
    log: Vec<(Time, Event, Vec<Effect>)>,
    /// Each with whether it has been sent, and whether it has been called off.
    tasks: Vec<(Task, bool, bool)>,
    watches: Vec<WatchId>,
    writes: Vec<(TabId, RequestId)>,
    /// The irreversible actions that were sent and not disproved, and whether each is known to be done.
    ledger: BTreeMap<(StateId, String), bool>,
    entered: BTreeSet<StateId>,
    is_undoing: bool,
}

impl Host {
    fn new(chart: Arc<Chart>, dice: Rng) -> Self {
        Self {
            machine: Machine::new(chart.clone()),
            chart,
            dice,
            now: Time::ZERO,
            log: Vec::new(),
            tasks: Vec::new(),
            watches: Vec::new(),
            writes: Vec::new(),
            ledger: BTreeMap::new(),
            entered: BTreeSet::new(),
            is_undoing: false,
        }
    }

    fn play(&mut self) {
        self.tell(Event::Start { vars: [("n".into(), 0.into())].into(), seed: 1 });
        while self.log.len() < EVENTS {
            match self.machine.ending() {
                Some(Ending::Paused { state, .. }) => {
                    let ruled = |dice: &mut Rng| Vec::from_iter((dice.u8(..4) == 0).then_some(*state));
                    let (happened, not_happened) = (ruled(&mut self.dice), ruled(&mut self.dice));
                    self.take_over(Event::Resumed { happened, not_happened });
                }
                Some(_) if self.is_undoing => return,
                Some(_) => self.take_over(Event::Undo),
                None => {
                    let can_move = !self.tasks.is_empty() || self.machine.alarm().is_some();
                    assert!(can_move, "the run waits for nothing that must come");
                    self.happen();
                }
            }
        }
    }

    fn take_over(&mut self, event: Event) {
        self.is_undoing |= event == Event::Undo;
        (self.tasks, self.watches, self.writes) = Default::default();
        self.tell(event);
    }

    fn happen(&mut self) {
        let tab = TabId(self.dice.u32(..3) / 2);
        let url = format!("https://a.test/{}", self.dice.u8(..2));
        let event = match self.dice.u8(..100) {
            _ if !self.tasks.is_empty() && self.dice.u8(..6) > 0 => return self.answer_a_task(),
            0..45 if !self.watches.is_empty() => {
                let count = self.dice.usize(1..3);
                let mut reading =
                    |_| (self.watches[self.dice.usize(..self.watches.len())], self.dice.u8(..4) > 0);
                Event::Readings { readings: (0..count).map(&mut reading).collect() }
            }
            45..50 => {
                Event::Navigated { tab, url, new_document: self.dice.bool(), by_post: self.dice.bool() }
            }
            50..54 => {
                let id = RequestId(self.log.len().to_string());
                self.writes.push((tab, id.clone()));
                Event::Wrote { tab, id, method: "POST".into(), url }
            }
            54..62 if let Some((tab, id)) = self.writes.pop() => {
                let status = self.dice.choice([None, Some(200), Some(401), Some(429)]).flatten();
                Event::Answered {
                    tab,
                    answer: Answer { id, method: "POST".into(), url, status, redirects: vec![] },
                }
            }
            62..64 => {
                Event::Limited { tab, url, wait: Some(Duration::from_secs(1)), incidental: self.dice.bool() }
            }
            64 => Event::Unreachable { tab, error: "gone".into() },
            65..67 => Event::Crashed { tab: self.dice.bool().then_some(tab) },
            67 => Event::Held { tab, hold: Hold::Interrupted },
            68 if let Some(&watch) = self.watches.last() => Event::Masked { watch, overlay: overlay() },
            69..71 => return self.take_over(Event::Resumed { happened: vec![], not_happened: vec![] }),
            _ => {
                self.now = self.machine.alarm().unwrap_or(self.now).max(self.now);
                Event::Tick
            }
        };
        self.tell(event);
    }

    fn answer_a_task(&mut self) {
        let at = self.dice.usize(..self.tasks.len());
        let (task, sent, cancelled) = self.tasks[at].clone();
        let standing = |key| match self.ledger.get(&key) {
            None => Standing::Open,
            Some(true) => Standing::Done,
            Some(false) => Standing::InDoubt { run: "1".into(), age: Duration::from_secs(1) },
        };
        let outcome = match &task.job {
            _ if cancelled && !sent => Outcome::Hitch(Hitch::Cancelled),
            Job::Consult(deed) => Outcome::Standing(standing((deed.state, deed.key.clone()))),
            Job::Evaluate(it) if it.0.starts_with('[') => {
                Outcome::Value(vec![Value::from(1); self.dice.usize(..3)].into())
            }
            Job::Evaluate(_) => Outcome::Value(self.dice.u8(..3).into()),
            Job::Render(_) | Job::Diagnose(_) => Outcome::Value("text".into()),
            Job::Judge(_) => Outcome::Value(self.dice.bool().into()),
            Job::Bind(_) => Outcome::Value(Value::from_pairs([("n", 1)])),
            _ if self.dice.u8(..12) == 0 => Outcome::Hitch(match self.dice.u8(..9) {
                0..3 => Hitch::TimedOut("nothing".into()),
                3..5 if !sent => Hitch::Covered(overlay()),
                3..7 => Hitch::Crashed,
                7 => Hitch::Unreachable("gone".into()),
                _ => Hitch::Failed("broken".into()),
            }),
            Job::Act { deed, .. } if !sent => {
                let key = deed.as_ref().map(|deed| (deed.state, deed.key.clone()));
                if let Some(standing) = key.clone().map(standing).filter(|it| *it != Standing::Open) {
                    Outcome::Standing(standing)
                } else {
                    self.ledger.extend(key.map(|key| (key, false)));
                    self.tasks[at].1 = true;
                    return self.tell(Event::Sent { ticket: task.ticket });
                }
            }
            _ => Outcome::Done,
        };
        self.tasks.remove(at);
        self.tell(Event::Finished { ticket: task.ticket, outcome });
    }

    fn tell(&mut self, event: Event) {
        self.log.push((self.now, event.clone(), Vec::new()));
        let effects = self.machine.step(self.now, event);
        self.log.last_mut().unwrap().2 = effects.clone();
        for effect in effects {
            match effect {
                Effect::Start(task) => {
                    if let Job::Act { arm, .. } | Job::Look(arm) = &task.job {
                        self.watches.extend(arm.iter().map(|arm| arm.id));
                    }
                    self.tasks.push((*task, false, false));
                }
                Effect::Cancel(ticket) => self.tasks.iter_mut().for_each(|it| it.2 |= it.0.ticket == ticket),
                Effect::Unwatch { watches, .. } => self.watches.retain(|id| !watches.contains(id)),
                Effect::Settle { deed, happened: true } => {
                    _ = self.ledger.insert((deed.state, deed.key), true)
                }
                Effect::Settle { deed, .. } => {
                    assert_ne!(
                        self.ledger.remove(&(deed.state, deed.key)),
                        Some(true),
                        "done, and then not done"
                    );
                }
                Effect::Note { state, note } if self.chart[state].span.file == 0 && !self.is_undoing => {
                    self.follow(state, &note)
                }
                _ => {}
            }
        }
        self.check_configuration();
    }

    /// A state is entered after its parent and left before it, and neither twice in a row.
    fn follow(&mut self, state: StateId, note: &Note) {
        match note {
            Note::Entered { .. } => {
                assert!(self.entered.insert(state), "{} is entered twice", self.chart[state].path);
                assert!(self.chart[state].parent.is_none_or(|parent| self.entered.contains(&parent)));
            }
            Note::Exited => {
                assert!(self.entered.remove(&state), "{} is left twice", self.chart[state].path);
                assert!(!self.chart[state].children().iter().any(|child| self.entered.contains(child)));
            }
            Note::Recovery { rung: rutter::machine::Rung::Undo { .. } } => self.is_undoing = true,
            _ => {}
        }
    }

    /// A sequence has at most one active child: it has none while a transition runs its actions.
    fn check_configuration(&self) {
        let in_main_file = self.machine.configuration().filter(|&state| self.chart[state].span.file == 0);
        let active: Vec<_> = in_main_file.collect();
        assert!(
            self.is_undoing || self.entered.iter().eq(&active),
            "{active:?}, by the notes {:?}",
            self.entered
        );
        for &state in &active {
            if let Body::Sequence(children) = &self.chart[state].body {
                assert!(children.iter().filter(|child| active.contains(child)).count() <= 1);
            }
        }
    }

    /// The last events, for a failure.
    fn story(&self) -> String {
        let effect = |effect: &Effect| match effect {
            Effect::Start(task) => format!(
                "\n    {:?} {} {:.90}",
                task.ticket,
                self.chart.label(task.context.state),
                format!("{:?}", task.job)
            ),
            Effect::Note { state, note } => format!("\n    {} {note:?}", self.chart.label(*state)),
            other => format!("\n    {other:?}"),
        };
        let last = &self.log[self.log.len().saturating_sub(8)..];
        last.iter()
            .map(|(at, event, effects)| {
                format!("{at:?} {event:?}{}\n", String::from_iter(effects.iter().map(effect)))
            })
            .collect()
    }
}

fn overlay() -> Overlay {
    let close = Control { element: ElementId("x".into()), role: "button".into(), name: "Close".into() };
    Overlay { id: "ad".into(), text: "News".into(), controls: vec![close] }
}
