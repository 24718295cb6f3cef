//! The wording of a trace. It names no line and no ticket, so that it changes only when the run does.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::Duration;

use crate::chart::{Chart, Destination, Edge, RenderError, Scope, StateId};
use crate::machine::{Ending, Note};
use crate::model::{Action, Expression, Gesture, Probe, Value};

#[derive(Clone)]
pub(super) struct Trace {
    chart: Arc<Chart>,
    text: String,
    /// The variable of each `Set`, by the address of its expression, which is all that a task tells.
    variables: Arc<HashMap<usize, String>>,
    /// The states that have completed and are not left yet. Their leaving goes without saying.
    completed: BTreeSet<StateId>,
    rounds: BTreeMap<StateId, usize>,
    /// The time that the test has let pass since the last line.
    pub elapsed: Duration,
}

impl Trace {
    pub fn new(chart: Arc<Chart>) -> Self {
        let sets = chart.states().flat_map(|(_, state)| state.actions()).filter_map(|action| match action {
            Action::Set(name, expression) => Some((address(expression), name.clone())),
            _ => None,
        });
        let variables = Arc::new(sets.collect());
        Self {
            chart,
            text: String::new(),
            variables,
            completed: BTreeSet::new(),
            rounds: BTreeMap::new(),
            elapsed: Duration::ZERO,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Gives the lines so far, and goes on without them.
    pub fn take_text(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    /// The latest round of each `for_each`.
    pub fn rounds(&self) -> &BTreeMap<StateId, usize> {
        &self.rounds
    }

    /// Something that the test did.
    pub fn stimulus(&mut self, text: impl Display) {
        self.line(format_args!("> {text}"));
    }

    /// Something that a state did.
    pub fn detail(&mut self, text: impl Display) {
        self.line(format_args!("    {text}"));
    }

    pub fn tell_time(&mut self) {
        if !self.elapsed.is_zero() {
            _ = writeln!(
                self.text,
                "> {} later",
                humantime::format_duration(std::mem::take(&mut self.elapsed))
            );
        }
    }

    fn line(&mut self, text: impl Display) {
        self.tell_time();
        _ = writeln!(self.text, "{}", text.to_string().replace('\n', "\n    "));
    }

    pub fn evaluated(&mut self, expression: &Expression, value: &Value) {
        if let Some(name) = self.variables.clone().get(&address(expression)) {
            self.detail(format_args!("Set({name:?}) = {}", serde_json::json!(value)));
        }
    }

    pub fn note(&mut self, state: StateId, note: &Note) {
        let chart = self.chart.clone();
        let name = name(&chart, state);
        match note {
            Note::Took { on } => {
                self.line(format_args!("take {name}: {}", edge(&chart, &chart[state].on[*on])))
            }
            Note::Recovery { rung } => self.line(format_args!("recover {name}: {rung}")),
            _ if chart[state].parent.is_none() => {}
            Note::Entered { round } => {
                self.completed.remove(&state);
                self.rounds.extend(round.map(|(nth, _)| (state, nth)));
                let round = round.map(|(nth, all)| format!(" ({nth} of {all})")).unwrap_or_default();
                self.line(format_args!("enter {name}{round}"));
            }
            Note::Completed => {
                self.completed.insert(state);
                self.line(format_args!("complete {name}"));
            }
            Note::Skipped => self.detail("ledger: already done"),
            Note::Exited if !self.completed.remove(&state) => self.line(format_args!("leave {name}")),
            _ => {}
        }
    }

    pub fn ending(&mut self, how: &Ending, doubt: Option<StateId>) {
        self.line(ending(&self.chart, how, doubt));
    }
}

/// `doubt` is the state of an irreversible action that nothing has settled.
pub(super) fn ending(chart: &Chart, ending: &Ending, doubt: Option<StateId>) -> String {
    let name = |state: StateId| name(chart, state);
    match (ending, doubt) {
        (Ending::Done { .. }, Some(state)) => format!("paused at the end: {} is in doubt", name(state)),
        (Ending::Done { outputs, .. }, _) if outputs.is_empty() => "done".into(),
        (Ending::Done { outputs, .. }, _) => format!("done {}", serde_json::json!(outputs)),
        (Ending::Failed { state, message, .. }, _) => format!("failed in {}: {message}", name(*state)),
        (Ending::Paused { state, hold, .. }, _) => format!("paused in {}: {hold}", name(*state)),
        (Ending::Undone { count }, _) => format!("undone: {count}"),
    }
}

fn address(expression: &Expression) -> usize {
    expression.0.as_ptr().addr()
}

/// A state's label, or for the main file's root the workflow's name.
pub(super) fn name(chart: &Chart, state: StateId) -> String {
    if state == chart.main().root { chart.main().name.clone() } else { chart.label(state) }
}

pub(super) fn edge(chart: &Chart, on: &Edge) -> String {
    let signal = on.signal.iter().map(|signal| format!("on {signal} "));
    let guard = on.guard.iter().map(|guard| format!("if {guard} "));
    let end = match on.destination {
        Destination::Stay => "-> stay".into(),
        Destination::To(target) => format!("-> {}", chart.label(target)),
        Destination::Fail(_) => "-> fail".into(),
    };
    signal.chain(guard).chain([end]).collect()
}

/// An action without its wrappers, with the values of its templates in their place.
pub(super) fn action(scope: &Scope, action: &Action) -> Result<String, RenderError> {
    use Gesture::*;
    let quoted = |template| scope.text(template).map(serde_json::Value::from);
    let written = action.core().to_string();
    let word = written.split('(').next().unwrap_or_default();
    let var = action.assigns().map(|var| format!("{var:?}, ")).unwrap_or_default();
    let arguments = match (scope.gesture(action)?.map(|(gesture, _)| gesture), action.core()) {
        (Some(Goto(text) | Press(text)), _) => serde_json::json!(text).to_string(),
        (Some(ScrollTo(at) | Hover(at) | Click(at) | DoubleClick(at) | RightClick(at) | Check(at, _)), _)
        | (Some(Read(at, _) | ReadAll(at, _)), _) => format!("{var}{at}"),
        (Some(Fill(at, text) | Type(at, text)), _) => format!("{at}, {}", serde_json::json!(text)),
        (Some(Select(at, option)), _) => format!("{at}, {option}"),
        (Some(Drag(from, to)), _) => format!("{from}, {to}"),
        (Some(Upload(at, path) | Download(at, path)), _) => format!("{at}, {path:?}"),
        (Some(Screenshot(path)), _) => format!("{path:?}"),
        (_, Action::Js(var, _)) => format!("{var:?}"),
        (_, Action::Http(http)) => {
            let body = http.json.as_ref().map(|body| scope.value(body)).transpose()?;
            let body = body.map(|body| format!(", json: {}", serde_json::json!(body))).unwrap_or_default();
            http.headers.values().try_for_each(|value| scope.text(value).map(drop))?;
            format!("method: {:?}, url: {:?}{body}", http.method, scope.url(&http.url)?)
        }
        (_, Action::ReadFile(_, text) | Action::ListFiles(_, text) | Action::Ask(_, text)) => {
            format!("{var}{}", quoted(text)?)
        }
        (_, Action::WriteFile(path, text)) => format!("{}, {}", quoted(path)?, quoted(text)?),
        (_, Action::Call(name, arguments, _)) => {
            let arguments = arguments
                .iter()
                .map(|(name, value)| Ok((name.clone(), serde_json::json!(scope.argument(value)?))));
            format!("{name:?}, {}", serde_json::Value::Object(arguments.collect::<Result<_, _>>()?))
        }
        _ => return Ok(written),
    };
    Ok(format!("{word}({arguments})"))
}

/// A probe as a test would name it.
pub(super) fn probe(probe: &Probe) -> String {
    use Probe::*;
    let debug = format!("{probe:?}");
    let word = debug.split('(').next().unwrap_or_default();
    match probe {
        Visible(at) | Hidden(at) | Enabled(at) | Focused(at) | InView(at) | Appears(at) | Changes(at)
        | Resizes(at) => format!("{word}({at})"),
        Url(pattern) | Title(pattern) | Response(pattern, None) => format!("{word}({pattern})"),
        Response(pattern, Some(status)) => format!("{word}({pattern}, {status})"),
        _ => debug,
    }
}
