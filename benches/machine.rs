//! How many transitions the interpreter makes in a second, for small and large charts and short and long
//! runs. The host answers every task at once.
//!
//! `cargo bench --bench machine` prints the table. `-- KIND STATES TRANSITIONS` makes one run, for a profiler.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use rutter::chart::Chart;
use rutter::machine::{Effect, Ending, Event, Job, Machine, Outcome, Time};
use rutter::model::{Value, Vars};

/// Each kind of state, with its fields. `NEXT` stands for the state after it.
const KINDS: [(&str, &str); 4] = [
    ("empty", ""),
    ("signal", r#"on: [On(signal: PageEvent("go"), to: "NEXT")]"#),
    ("click", r#"entry: [Click(Button("Next"))], expect: Appears(Text("Saved"))"#),
    ("undoable", r#"entry: [Undoable(Set("n", "1"), [Set("n", "0")])]"#),
];

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with("--")).collect();
    println!("{:>9} {:>7} {:>12} {:>12}", "kind", "states", "transitions", "a second");
    if let [kind, states, transitions] = &arguments[..] {
        return measure(kind, states.parse().unwrap(), transitions.parse().unwrap());
    }
    for (kind, _) in KINDS {
        for (states, transitions) in [(100, 50_000), (10_000, 50_000), (100, 500_000)] {
            measure(kind, states, transitions);
        }
    }
}

fn measure(kind: &str, states: usize, transitions: usize) {
    let (_, fields) = KINDS.iter().find(|it| it.0 == kind).expect("no such kind");
    let state = |n| format!("State(name: \"s{n}\", {}),\n", fields.replace("NEXT", &format!("s{}", n + 1)));
    let source = format!(
        r#"Workflow(name: "bench", budget: (steps: 1000000000), states: [
            State(name: "round", for_each: ("round", "[]"), states: [{} State(name: "s{states}")])])"#,
        (0..states).map(state).collect::<String>()
    );
    let chart = Arc::new(Chart::load("bench.ron", |_| Ok(source.clone())).unwrap());
    let rounds = transitions.div_ceil(states);
    let began = Instant::now();
    run(chart, rounds);
    let transitions = rounds * states;
    let rate = transitions as f64 / began.elapsed().as_secs_f64();
    println!("{kind:>9} {states:>7} {transitions:>12} {rate:>12.0}");
}

#[inline(never)]
fn run(chart: Arc<Chart>, rounds: usize) {
    let mut machine = Machine::new(chart);
    let mut events = VecDeque::from([Event::Start { vars: Vars::new(), seed: 0 }]);
    let mut items = Some(Value::from(vec![0; rounds]));
    while machine.ending().is_none() {
        for effect in machine.step(Time::ZERO, events.pop_front().unwrap_or(Event::Tick)) {
            let Effect::Start(task) = effect else { continue };
            let ticket = task.ticket;
            if matches!(task.job, Job::Act { .. }) {
                events.push_back(Event::Sent { ticket });
            }
            let outcome = match task.job {
                Job::Evaluate(_) => Outcome::Value(items.take().unwrap_or(1.into())),
                _ => Outcome::Done,
            };
            events.push_back(Event::Finished { ticket, outcome });
            if let Job::Act { arm, .. } | Job::Look(arm) = &task.job {
                events.push_back(Event::Readings { readings: arm.iter().map(|it| (it.id, true)).collect() });
            }
        }
    }
    assert!(matches!(machine.ending(), Some(Ending::Done { .. })), "{:?}", machine.ending());
}
