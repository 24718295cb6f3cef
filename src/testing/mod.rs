//! Testing a workflow with no browser: signals and simulated time go in, and a short trace comes out.
//!
//! A [`Simulation`] runs the real interpreter, and really evaluates templates and expressions. Each action
//! succeeds at once, unless the test has put a [`Fault`] in its way.
//!
//! ```
//! use rutter::testing::Simulation;
//!
//! let mut run = Simulation::from_source(
//!     r#"Workflow(name: "price", outputs: ["price"], states: [
//!         State(name: "search", entry: [Press("Enter")], expect: Appears(Heading("Results"))),
//!         State(name: "read", entry: [Read("text", TestId("price")), Set("price", "text | number")]),
//!     ])"#,
//! );
//! run.signal(r#"Appears(Heading("Results"))"#).give("text", "$4.50");
//! insta::assert_snapshot!(run.trace(), @r#"
//! enter search
//!     Press("Enter")
//! > Appears(Heading("Results"))
//! complete search
//! enter read
//!     Read("text", TestId("price")) = "$4.50"
//!     Set("price") = 4.5
//! complete read
//! done {"price":4.5}
//! "#);
//! ```
//!
//! The module is pure, but for [`Simulation::from_file`].

mod act;
#[cfg(test)]
mod chaos;
mod coverage;
mod host;
mod ledger;
mod page;
mod play;
mod scenario;
mod step;
mod stubs;
mod trace;
mod walk;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

pub use coverage::Coverage;
pub(crate) use scenario::Scenario;
pub use step::{Fault, Step};
pub use walk::{Route, Walk};

use crate::chart::Chart;
use crate::machine::Ending;
use crate::model::Value;
use host::Host;
use stubs::{Names, Stubs};

/// A run of a workflow against a page that the test plays. A clone goes on by itself from the same point.
///
/// The run moves only when the test has to see it move: before a signal, a wait or a look at the result. So
/// a test can be written in the order in which things happen, with each stub just before it is needed.
///
/// # Panics
///
/// Its methods panic on a mistake in the test, such as a signal that nothing waits for, and show the trace
/// so far. [`play`](Self::play) and [`finish`](Self::finish) give the [`Mistake`] instead.
#[derive(Clone)]
pub struct Simulation {
    host: Host,
    inputs: IndexMap<String, Value>,
    stubs: Stubs,
    /// The actions that have been carried out, in all runs.
    done: Vec<Arc<Names>>,
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/testing.md")]
struct Manual;

/// Why a test cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Simulation {
    pub fn new(chart: impl Into<Arc<Chart>>) -> Self {
        Self {
            host: Host::new(chart.into()),
            inputs: IndexMap::new(),
            stubs: Stubs::default(),
            done: Vec::new(),
        }
    }

    #[track_caller]
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        Self::new(Chart::from_file(path).expect("the workflow should be valid"))
    }

    /// For a workflow that runs no other file.
    #[track_caller]
    pub fn from_source(source: &str) -> Self {
        let mut source = Some(source.to_owned());
        let read = |_: &str| source.take().ok_or_else(|| "only one file was given".into());
        Self::new(Chart::load("workflow.ron", read).expect("the workflow should be valid"))
    }

    /// See [`Step::Input`].
    #[track_caller]
    pub fn input(&mut self, name: &str, value: impl Serialize) -> &mut Self {
        self.step(Step::Input(name.into(), serde_json::json!(value)))
    }

    /// See [`Step::Signal`].
    #[track_caller]
    pub fn signal(&mut self, signal: &str) -> &mut Self {
        self.step(Step::Signal(signal.into()))
    }

    /// Lets time pass, such as `"5s"`.
    #[track_caller]
    pub fn wait(&mut self, duration: &str) -> &mut Self {
        self.step(Step::Wait(humantime::parse_duration(duration).expect("a duration is written as \"5s\"")))
    }

    /// See [`Step::Give`].
    #[track_caller]
    pub fn give(&mut self, name: &str, value: impl Serialize) -> &mut Self {
        self.step(Step::Give(name.into(), serde_json::json!(value)))
    }

    /// See [`Step::Always`].
    #[track_caller]
    pub fn always(&mut self, name: &str, value: impl Serialize) -> &mut Self {
        self.step(Step::Always(name.into(), serde_json::json!(value)))
    }

    /// See [`Step::Fault`].
    #[track_caller]
    pub fn fault(&mut self, action: &str, fault: Fault) -> &mut Self {
        self.step(Step::Fault(action.into(), fault))
    }

    /// Takes any step, also those that have no method of their own.
    #[track_caller]
    pub fn step(&mut self, step: Step) -> &mut Self {
        let played = self.play(&step);
        self.or_panic(played)
    }

    /// All that has happened, a line for each thing, and what the run waits for if it has not stopped. Every
    /// stub has to be used by now.
    #[track_caller]
    pub fn trace(&mut self) -> String {
        let finished = self.finish();
        self.or_panic(finished).trace_so_far()
    }

    /// How the run has stopped, if it has.
    #[track_caller]
    pub fn ending(&mut self) -> Option<&Ending> {
        self.at_rest().machine.ending()
    }

    /// The paths of the active states, in document order.
    #[track_caller]
    pub fn states(&mut self) -> Vec<String> {
        self.at_rest().states()
    }

    /// The transitions that it has taken, and those that it has not.
    #[track_caller]
    pub fn coverage(&mut self) -> Coverage {
        self.at_rest().coverage()
    }

    /// The trace, without moving the run or checking anything.
    pub fn trace_so_far(&self) -> String {
        let mut trace = self.host.trace.text().to_owned();
        if self.host.has_begun() && self.host.machine.ending().is_none() {
            trace += &format!("{}\n", self.waiting());
        }
        trace
    }

    #[track_caller]
    fn at_rest(&mut self) -> &Host {
        let settled = self.settle();
        &self.or_panic(settled).host
    }

    #[track_caller]
    fn or_panic(&mut self, result: Result<(), Mistake>) -> &mut Self {
        if let Err(mistake) = result {
            panic!("{mistake}\n\nThe trace so far:\n{}", self.host.trace.text());
        }
        self
    }
}
