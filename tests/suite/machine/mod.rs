//! The interpreter, with no browser: a snapshot of the trace for each of its rules, and property tests.

mod generate;
mod irreversible;
mod properties;
mod recovery;
mod scxml;
mod signals;
mod transitions;

use std::sync::Arc;

use rutter::chart::{Chart, Problems};
use rutter::testing::{Simulation, Step};

/// Other files that the workflows here can run.
const FILES: &[(&str, &str)] = &[
    (
        "double.ron",
        r#"Workflow(name: "double", inputs: {"n": Number, "by": Number}, defaults: {"by": 2}, outputs: ["result"],
            states: [State(name: "work", entry: [Set("result", "n * by"), Set("own", "1")], expect: After("1s"))])"#,
    ),
    (
        "pay.ron",
        r#"Workflow(name: "pay", states: [State(name: "send",
            entry: [Irreversible(Http(method: "POST", url: "https://a.test/pay"))])])"#,
    ),
];

/// `fields` are those of a workflow, all but its name.
fn load(fields: &str) -> Result<Arc<Chart>, Problems> {
    let main = format!(r#"Workflow(name: "flow", {fields})"#);
    let read = |file: &str| Ok(FILES.iter().find(|it| it.0 == file).map_or(main.clone(), |it| it.1.into()));
    Chart::load("flow.ron", read).map(Arc::new)
}

/// The trace of a workflow under steps that are written as in a scenario file.
#[track_caller]
fn trace(fields: &str, steps: &str) -> String {
    let mut run = Simulation::new(load(fields).unwrap());
    for step in ron::from_str::<Vec<Step>>(&format!("[{steps}]")).unwrap() {
        run.step(step);
    }
    run.trace()
}

/// A test for each case, with a snapshot of its trace. A case with several scripts has all their traces.
macro_rules! cases {
    ($($name:ident($fields:expr $(, $steps:expr)+ $(,)?);)*) => {$(
        #[test]
        fn $name() {
            let traces = [$(super::trace(&$fields, $steps)),+].join("\n");
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!(traces);
            });
        }
    )*};
}
use cases;

/// The seeds to try: so many, unless `RUTTER_SEEDS` gives a range such as `0..100000`.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("RUTTER_SEEDS") else { return 0..count };
    let (from, to) = range.split_once("..").expect("RUTTER_SEEDS is a range");
    from.parse().unwrap()..to.parse().unwrap()
}
