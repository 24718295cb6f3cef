//! Finds where in a state something is written. The machine's effects do not say.

use crate::chart::{Chart, Edge, Goal, StateId};
use crate::machine::{Job, Task};
use crate::model::{Action, Signal, Span, Step};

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
pub(super) fn cues(chart: &Chart, id: StateId) -> impl Iterator<Item = (&Signal, Span)> {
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

/// Where a question is written, and a name for that spot which editing the question does not change.
pub(super) fn spot(chart: &Chart, task: &Task) -> Option<(String, Span)> {
    let (id, state) = (task.context.state, &chart[task.context.state]);
    let mut edges = state.on.iter().enumerate();
    let count = steps(chart, id).count();
    let in_steps = steps(chart, id).enumerate().find(|(_, step)| match (&task.job, step.action.core()) {
        (Job::Evaluate(asked), Action::Set(_, written)) => asked == written,
        (Job::Judge(asked), Action::Assert(written) | Action::Poll(_, written, _)) => asked == written,
        _ => false,
    });
    let in_steps = in_steps
        .map(|(at, step)| (format!("step {at} of {count}, for {:?}", step.action.assigns()), step.span));
    let edge = |(at, edge): (usize, &Edge)| (format!("on {at} of {}", state.on.len()), edge.span);
    in_steps.or_else(|| match &task.job {
        Job::Judge(asked) => edges.find(|(_, edge)| edge.guard.as_ref() == Some(asked)).map(edge),
        Job::Render(asked) if state.once.as_ref() == Some(asked) => Some(("once".into(), state.span)),
        Job::Render(asked) => {
            let fails = |edge: &&Edge| matches!(&edge.goal, Goal::Fail(it) if it == asked);
            state.on.iter().find(fails).map(|edge| ("fail".into(), edge.span))
        }
        Job::Evaluate(_) => Some(("for_each".into(), state.span)),
        _ => None,
    })
}
