//! Tests as a file, for those who write no Rust: steps, and how each run has to end.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use indexmap::IndexMap;
use ron::value::RawValue;
use serde::Deserialize;
use serde_json::Value;

use super::host::value_of;
use super::{Coverage, Mistake, Simulation, Step, trace};
use crate::chart::{Chart, Problems};
use crate::machine::Ending;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scenario {
    /// From the scenario's folder.
    pub workflow: String,
    #[serde(default)]
    inputs: IndexMap<String, Value>,
    /// What every test begins with.
    #[serde(default)]
    before: Vec<Step>,
    #[serde(default)]
    pub tests: Vec<Test>,
    #[serde(skip)]
    lines_before: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Test {
    pub name: String,
    #[serde(default)]
    inputs: IndexMap<String, Value>,
    #[serde(default)]
    steps: Vec<Step>,
    #[serde(default)]
    ends: End,
    #[serde(default)]
    outputs: IndexMap<String, Value>,
    /// The line of its name, and of each step.
    #[serde(skip)]
    pub line: usize,
    #[serde(skip)]
    lines: Vec<usize>,
}

/// How a run stands after the last step. The texts are words from the trace's last line, or a state.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) enum End {
    #[default]
    Done,
    Failed(String),
    Paused(String),
    Waiting(String),
    Undone,
}

/// The same file as slices of its text, which tell where each thing stands.
#[derive(Deserialize)]
#[serde(rename = "Scenario")]
struct Slices<'a> {
    #[serde(borrow, default)]
    before: Vec<&'a RawValue>,
    #[serde(borrow, default)]
    tests: Vec<TestSlices<'a>>,
}

#[derive(Deserialize)]
#[serde(rename = "Test")]
struct TestSlices<'a> {
    #[serde(borrow)]
    name: &'a RawValue,
    #[serde(borrow, default)]
    steps: Vec<&'a RawValue>,
}

/// What came of one test.
pub(crate) struct Verdict {
    /// The line that went wrong, and how.
    pub failure: Option<(usize, String)>,
    pub trace: String,
    pub coverage: Coverage,
}

impl Scenario {
    pub fn read(file: &str, text: &str) -> Result<Self, Problems> {
        let text = &*crate::chart::with_line_feeds(text);
        let misread = |error: ron::error::SpannedError| {
            let why = match error.code {
                ron::Error::ExpectedDifferentStructName { found, .. } if found == "Workflow" => {
                    "this is a workflow; its tests go into a file of their own, as in \
                     Scenario(workflow: \"flow.ron\", tests: [Test(name: \"works\", steps: [])])"
                        .into()
                }
                code => code.to_string(),
            };
            Problems::at(file, text, (error.span.start.line, error.span.start.col), why)
        };
        let mut scenario: Self = ron::from_str(text).map_err(misread)?;
        let slices: Slices = ron::from_str(text).map_err(misread)?;
        let starts: Vec<_> = text.split('\n').map(|line| line.as_ptr()).collect();
        let line =
            |slice: &RawValue| starts.partition_point(|&start| start <= slice.trim().get_ron().as_ptr());
        scenario.lines_before = slices.before.into_iter().map(line).collect();
        let mut names = BTreeSet::new();
        for (test, slices) in scenario.tests.iter_mut().zip(slices.tests) {
            (test.line, test.lines) = (line(slices.name), slices.steps.into_iter().map(line).collect());
            test.name = test.name.trim().into();
            if test.name.is_empty() || test.name.contains(char::is_control) || !names.insert(&test.name) {
                let why = "each test needs a name of its own, on one line";
                return Err(Problems::at(file, text, (test.line, 1), why.into()));
            }
        }
        Ok(scenario)
    }

    pub fn run(&self, chart: &Arc<Chart>, test: &Test) -> Verdict {
        let mut run = self.simulation(chart, &test.inputs);
        let mut steps = self.before.iter().zip(&self.lines_before).chain(test.steps.iter().zip(&test.lines));
        let played = steps.try_for_each(|(step, &line)| run.play(step).map_err(|why| (line, why)));
        let judged = played.and_then(|()| test.judge(&mut run).map_err(|why| (test.line, why)));
        Verdict {
            failure: judged.err().map(|(line, why)| (line, why.0)),
            trace: run.trace_so_far(),
            coverage: run.host.coverage(),
        }
    }

    /// Writes tests, in the file's own syntax, for the transitions that `covered` lacks, and adds what they take.
    pub fn propose(&self, chart: &Arc<Chart>, covered: &mut Coverage) -> Result<String, Mistake> {
        let mut start = self.simulation(chart, &IndexMap::new());
        self.before.iter().try_for_each(|step| start.play(step))?;
        let mut text = String::new();
        for route in start.try_walk()?.routes {
            let Some(name) = covered.add(Coverage::new(chart, &route.taken)) else { continue };
            let steps: String = route.steps.iter().map(|step| format!("        {step},\n")).collect();
            _ = writeln!(
                text,
                "Test(\n    name: {name:?},\n    steps: [\n{steps}    ],\n    ends: {:?},\n),",
                route.end
            );
        }
        Ok(text)
    }

    fn simulation(&self, chart: &Arc<Chart>, inputs: &IndexMap<String, Value>) -> Simulation {
        let mut run = Simulation::new(chart.clone());
        run.inputs
            .extend(self.inputs.iter().chain(inputs).map(|(name, value)| (name.clone(), value_of(value))));
        run
    }
}

impl Test {
    fn judge(&self, run: &mut Simulation) -> Result<(), Mistake> {
        run.finish()?;
        let told = run
            .host
            .machine
            .ending()
            .map(|ending| trace::ending(&run.host.chart, ending, run.host.ledger.doubt()));
        match (&self.ends, End::of(run)) {
            (End::Done, End::Done) | (End::Undone, End::Undone) => {}
            (End::Waiting(state), End::Waiting(_)) => run.play(&Step::In(state.clone()))?,
            (End::Failed(words), End::Failed(_)) | (End::Paused(words), End::Paused(_))
                if told.as_ref().is_some_and(|told| told.contains(words)) => {}
            (wanted, _) => return Err(run.mistake(format!("it should end {wanted:?}"))),
        }
        for (name, wanted) in &self.outputs {
            let found = match run.host.machine.ending() {
                Some(Ending::Done { outputs, .. }) => outputs.get(name),
                _ => None,
            };
            let found = found.ok_or_else(|| Mistake(format!("the run has no output `{name}`")))?;
            if *found != value_of(wanted) {
                return Err(Mistake(format!(
                    "`{name}` should be {wanted}, and is {}",
                    serde_json::json!(found)
                )));
            }
        }
        Ok(())
    }
}

impl End {
    pub fn of(run: &Simulation) -> Self {
        let name = |state| trace::name(&run.host.chart, state);
        match (run.host.machine.ending(), run.host.ledger.doubt()) {
            (Some(&Ending::Paused { state, .. }), _) | (Some(Ending::Done { .. }), Some(state)) => {
                Self::Paused(name(state))
            }
            (Some(Ending::Done { .. }), None) => Self::Done,
            (Some(&Ending::Failed { state, .. }), _) => Self::Failed(name(state)),
            (Some(Ending::Undone { .. }), _) => Self::Undone,
            (None, _) => Self::Waiting(run.host.states().pop().unwrap_or_default()),
        }
    }
}
