//! Finds where in a state something is written. The machine's effects do not say.

use std::collections::HashMap;
use std::sync::Arc;

use crate::chart::{Chart, Destination, StateId};
use crate::machine::{Job, Task};
use crate::model::{Action, Sense, Signal, Span, Step};
use crate::runner::guard::senses;

/// The signals, guards and expressions of a chart.
pub(super) struct Places(HashMap<(StateId, Written), Spot>);

pub(super) struct Spot {
    /// Stays the same when only what stands there is edited.
    pub name: String,
    pub span: Span,
}

#[derive(PartialEq, Eq, Hash)]
enum Written {
    /// A template or an expression, by its address, which tells it from another with the same text.
    Code(usize),
    Guard(String),
    Sense(String),
}

impl Written {
    fn code(source: &Arc<str>) -> Self {
        Self::Code(source.as_ptr().addr())
    }

    fn sense(sense: &Sense) -> Self {
        Self::Sense(format!("{sense:?}"))
    }
}

impl Places {
    pub fn new(chart: &Chart) -> Self {
        let mut spots = HashMap::new();
        for (id, state) in chart.states() {
            let mut add =
                |written, name: String, span| _ = spots.entry((id, written)).or_insert(Spot { name, span });
            let count = steps(chart, id).count();
            for (at, step) in steps(chart, id).enumerate() {
                let written = match step.action.core() {
                    Action::Set(_, expression) => Written::code(&expression.0),
                    Action::Assert(guard) | Action::Poll(_, guard, _) => Written::Guard(guard.to_string()),
                    _ => continue,
                };
                add(written, format!("step {at} of {count}, for {:?}", step.action.assigns()), step.span);
            }
            for (at, edge) in state.on.iter().enumerate() {
                if let Some(guard) = &edge.guard {
                    add(
                        Written::Guard(guard.to_string()),
                        format!("on {at} of {}", state.on.len()),
                        edge.span,
                    );
                }
                if let Destination::Fail(message) = &edge.destination {
                    add(Written::code(&message.0), "fail".into(), edge.span);
                }
            }
            state.once.iter().for_each(|key| add(Written::code(&key.0), "once".into(), state.span));
            state
                .for_each
                .iter()
                .for_each(|it| add(Written::code(&it.items.0), "for_each".into(), state.span));
            for (signal, span) in cues(chart, id) {
                senses(signal).into_iter().for_each(|sense| add(Written::sense(sense), String::new(), span));
            }
        }
        Self(spots)
    }

    /// Where the question that a task asks is written.
    pub fn of_task(&self, task: &Task) -> Option<&Spot> {
        let written = match &task.job {
            Job::Evaluate(expression) => Written::code(&expression.0),
            Job::Render(template) => Written::code(&template.0),
            Job::Judge(guard) => Written::Guard(guard.to_string()),
            _ => return None,
        };
        self.0.get(&(task.context.state, written))
    }

    pub fn of_sense(&self, state: StateId, sense: &Sense) -> Option<Span> {
        Some(self.0.get(&(state, Written::sense(sense)))?.span)
    }
}

/// The place of a state's `expect`, or else its own.
pub(super) fn awaited(chart: &Chart, state: StateId) -> Span {
    chart[state].expect.as_ref().map_or(chart[state].span, |cue| cue.span)
}

/// Every action that is written in a state.
fn steps(chart: &Chart, state: StateId) -> impl Iterator<Item = &Step> {
    fn inside(step: &Step) -> Vec<&Step> {
        let nested = step.action.layers().flat_map(|layer| match layer {
            Action::Poll(steps, ..) | Action::Undoable(_, steps) => &steps[..],
            _ => &[],
        });
        std::iter::once(step).chain(nested.flat_map(inside)).collect()
    }
    let state = &chart[state];
    let lists = [&state.entry, &state.exit].into_iter().chain(state.on.iter().map(|edge| &edge.actions));
    let lists = lists.chain(state.handlers.iter().map(|handler| &handler.actions));
    let lists = lists
        .chain(state.session.iter().map(|it| &it.renew))
        .chain(state.verify.iter().map(|it| &it.actions));
    lists.flat_map(|list| list.iter()).flat_map(inside)
}

/// Every signal that is written in a state.
fn cues(chart: &Chart, id: StateId) -> impl Iterator<Item = (&Signal, Span)> {
    let state = &chart[id];
    let verify = state.verify.iter().flat_map(|verify| std::iter::once(&verify.done).chain(&verify.not_done));
    let cues = state.expect.iter().chain(state.handlers.iter().map(|handler| &handler.when)).chain(verify);
    let cues =
        cues.chain(state.session.iter().map(|session| &session.expired)).map(|cue| (&cue.signal, cue.span));
    let waits = steps(chart, id).filter_map(|step| match step.action.core() {
        Action::Wait(signal) => Some((signal, step.span)),
        _ => None,
    });
    cues.chain(state.on.iter().filter_map(|edge| Some((edge.signal.as_ref()?, edge.span)))).chain(waits)
}
