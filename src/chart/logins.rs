//! Which parts of a chart log in, so that one run's login can serve others.
//!
//! The author has said how to log in by writing a `session`'s `renew`. A state that begins with the same
//! actions logs in too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::read::Mentions;
use super::{Chart, State, StateId};
use crate::model::{Action, Span, Step, Steps};

/// Keeps the search short in a chart of any size. Further ways are not shared.
const MOST_WAYS: usize = 16;

/// One way of logging in, which leaves nothing behind but cookies and storage.
#[derive(Debug)]
pub(crate) struct Login {
    /// The states whose `session` it renews.
    pub sessions: Vec<StateId>,
    /// The states whose entry begins with it, each with the number of actions that it takes.
    pub states: BTreeMap<StateId, usize>,
    /// The variables that it reads, which say whose login it is.
    pub reads: BTreeSet<String>,
    /// Whether those are all inputs of the main file that nothing sets, and so are known from the start.
    pub is_fixed: bool,
    /// The shortest that a `session` gives.
    pub lifetime: Option<Duration>,
}

pub(super) fn find(chart: &Chart, mentions: &[Mentions]) -> Vec<Login> {
    let mut ways: Vec<(&Steps, Vec<StateId>)> = Vec::new();
    for (id, state) in chart.states() {
        let Some(renew) = state.session.as_ref().map(|session| &session.renew) else { continue };
        let is_same = |(steps, sessions): &&mut (&Steps, Vec<StateId>)| {
            chart[sessions[0]].span.file == state.span.file
                && steps.iter().map(|step| &step.action).eq(renew.iter().map(|step| &step.action))
        };
        match ways.iter_mut().take(MOST_WAYS).find(is_same) {
            Some((_, sessions)) => sessions.push(id),
            None => ways.push((renew, vec![id])),
        }
    }
    ways.into_iter()
        .take(MOST_WAYS)
        .filter_map(|(renew, sessions)| login(chart, mentions, renew, sessions))
        .collect()
}

fn login(chart: &Chart, mentions: &[Mentions], renew: &Steps, sessions: Vec<StateId>) -> Option<Login> {
    let (owner, file) = (sessions[0], chart[sessions[0]].span.file);
    let in_file = chart.states().filter(|(_, state)| state.span.file == file && !state.is_irreversible());
    let states: BTreeMap<_, _> =
        in_file.filter_map(|(id, state)| Some((id, begins_with(&state.entry, renew)?))).collect();
    let own_sessions = sessions.iter().filter_map(|&id| chart[id].session.as_ref());
    let entries = states.iter().flat_map(|(&id, &length)| &chart[id].entry[..length]);
    let steps: Vec<_> =
        own_sessions.clone().flat_map(|session| session.renew.iter()).chain(entries).collect();

    let places: BTreeMap<_, _> = steps.iter().map(|step| (step.span.start, step.span.end)).collect();
    let is_inside =
        |span: &Span| places.range(..=span.start).next_back().is_some_and(|(_, &end)| span.end <= end);
    let mentioned = &mentions[file as usize];
    let (inside, outside): (Vec<_>, Vec<_>) =
        mentioned.variables.iter().partition(|(_, span)| is_inside(span));
    let mut reads: BTreeSet<_> = inside.into_iter().map(|(name, _)| name.clone()).collect();
    let mut sets = BTreeSet::new();
    let mut to_see = steps;
    while let Some(step) = to_see.pop() {
        sets.extend(step.action.assigns());
        match step.action.core() {
            Action::Run(file, given) => {
                let flow = chart.flow_run_by(owner, file);
                reads.extend(flow.inputs.keys().filter(|name| !given.contains_key(*name)).cloned());
                sets.extend(flow.outputs.iter().map(String::as_str));
            }
            Action::Js(_, source) => {
                reads.extend(mentioned.assigned.iter().filter(|it| source.contains(*it)).cloned())
            }
            Action::Poll(steps, ..) => to_see.extend(steps.iter()),
            Action::Raise(_) => return None,
            _ => {}
        }
    }
    // A run that took the login over would lack what it sets, such as a token.
    if outside.into_iter().chain(&mentioned.outputs).any(|(name, _)| sets.contains(name.as_str())) {
        return None;
    }
    reads.retain(|name| !sets.contains(name.as_str()) || chart.flow_of(owner).inputs.contains_key(name));
    let lifetime = own_sessions.filter_map(|session| session.lifetime).min();
    let is_fixed = file == 0
        && reads.iter().all(|name| chart.main().inputs.contains_key(name))
        && !sets_any(chart, &reads);
    Some(Login { sessions, states, reads, is_fixed, lifetime })
}

/// Whether the main file may give one of these variables another value.
fn sets_any(chart: &Chart, names: &BTreeSet<String>) -> bool {
    let sets = |state: &State| {
        state.actions().filter_map(Action::assigns).any(|name| names.contains(name))
            || state.for_each.as_ref().is_some_and(|each| names.contains(&each.var))
    };
    chart.flows().iter().skip(1).flat_map(|flow| &flow.outputs).any(|name| names.contains(name))
        || chart.states().any(|(_, state)| state.span.file == 0 && sets(state))
}

/// How many of an entry's first actions are those of `renew`. They may differ in how they wait, and a renewal
/// is on the login page already.
fn begins_with(entry: &[Step], renew: &[Step]) -> Option<usize> {
    fn deeds(steps: &[Step]) -> impl Iterator<Item = (usize, &Action)> {
        let actions = steps.iter().map(|step| &step.action).enumerate();
        actions.filter(|it| !matches!(it, (_, Action::Wait(_)) | (0, Action::Goto(_))))
    }
    let (mut own, mut end) = (deeds(entry), None);
    for (_, wanted) in deeds(renew) {
        end = Some(own.next().filter(|(_, action)| *action == wanted)?.0 + 1);
    }
    let waits = entry[end?..].iter().take_while(|step| matches!(step.action, Action::Wait(_)));
    Some(end? + waits.count())
}
