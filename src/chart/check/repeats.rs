//! Checks how often an irreversible action can come round, also through the files that run its file.

use std::collections::HashSet;

use super::Routes;
use crate::chart::problem::Findings;
use crate::chart::read::{List, Mentions};
use crate::chart::{Body, Chart, StateId};
use crate::model::Span;

/// The irreversible actions of one action or file, with those of the files that it runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Deeds {
    pub count: u32,
    /// One of them that may be done any number of times.
    pub in_loop: Option<Span>,
    /// Whether one of them has no `once` to tell a round from the next.
    lacks_key: bool,
}

/// Checks a file, given the deeds of the files that it runs, and gives its own.
pub(super) fn check(
    chart: &Chart,
    file: usize,
    mentions: &Mentions,
    routes: &Routes,
    of_files: &[Deeds],
    findings: &mut Findings,
) -> Deeds {
    let mut sites: Vec<(StateId, Span, Deeds)> = Vec::new();
    for (id, state) in routes.states() {
        if let Some(step) = state.entry.last().filter(|_| state.is_irreversible()) {
            sites.push((id, step.span, Deeds { count: 1, in_loop: None, lacks_key: state.once.is_none() }));
        }
    }
    for run in &mentions.runs {
        let Some(&callee) = chart.flows[file].runs.get(&run.file) else { continue };
        let place = match run.list {
            _ if of_files[callee].count == 0 => continue,
            List::Entry => {
                sites.push((run.from, run.span, of_files[callee]));
                continue;
            }
            List::Undo => "the undo actions of `Undoable`",
            List::Other(place) => place,
        };
        findings
            .error(
                run.span,
                format!("{} has an irreversible action, so it cannot be run from {place}", run.file),
            )
            .help("run it from the `entry` of a state");
    }

    check_keys(chart, mentions, &sites, findings);

    let mut total = Deeds::default();
    for (id, span, deeds) in sites {
        let keyed = || chart.lineage(id).filter(|&outer| chart[outer].once.is_some());
        // A key is worked out as its state is entered, so it cannot tell the rounds of a loop inside apart.
        let has_new_key = !deeds.lacks_key || keyed().any(|outer| routes.share_a_loop(outer, id));
        let in_for_each = chart.lineage(id).any(|outer| chart[outer].for_each.is_some());
        let mut loops = in_for_each || routes.recurs(id);
        if loops && !has_new_key && !in_for_each {
            report_repeat(chart, id, span, findings);
            loops = false;
        } else if deeds.lacks_key && keyed().next().is_none() && !in_for_each {
            warn_of_retries(chart, id, span, findings);
        }
        total.count = total.count.saturating_add(deeds.count);
        total.in_loop = total.in_loop.or(deeds.in_loop).or(loops.then_some(span));
        total.lacks_key |= deeds.lacks_key && keyed().next().is_none();
    }
    total
}

/// A `once` needs an irreversible action in its state, below it or in a file that it runs, and a key that
/// changes from round to round.
fn check_keys(chart: &Chart, mentions: &Mentions, sites: &[(StateId, Span, Deeds)], findings: &mut Findings) {
    let holders: HashSet<_> = sites.iter().flat_map(|&(id, ..)| chart.lineage(id)).collect();
    for &(id, span) in &mentions.keys {
        let is_fixed = chart[id].once.as_ref().is_some_and(|key| key.variables().is_empty());
        let each = chart.lineage(id).find_map(|outer| chart[outer].for_each.as_ref());
        if !holders.contains(&id) {
            findings
                .error(span, "`once` is about an irreversible action, and this state has none")
                .help("it belongs on a state that has `Irreversible(…)` in its `entry`, a child or a file that it runs");
        } else if let Some(each) = each.filter(|_| is_fixed) {
            let message = "this key is the same in every round, so all but the first would be skipped";
            // Further in, it may well be meant for what only the first round has to do.
            let is_own = chart[id].for_each.is_some();
            let finding = if is_own { findings.error(span, message) } else { findings.warn(span, message) };
            finding.help(format!("make it from the item, such as \"{{{{ {} }}}}\"", each.var));
        }
    }
}

fn report_repeat(chart: &Chart, id: StateId, span: Span, findings: &mut Findings) {
    let message =
        format!("`{}` is irreversible, and can be reached again after it has completed", chart[id].path);
    // History may well lead past the state, which the routes cannot tell.
    let may_resume = chart.lineage(id).any(|outer| chart[outer].history.is_some());
    let finding = if may_resume { findings.warn(span, message) } else { findings.error(span, message) };
    finding.help(r#"say what tells one round from the next, with `once: "{{ key }}"` or `for_each`"#);
}

/// The ledger has the state skipped, so this is no error. But all that leads up to it is done again.
fn warn_of_retries(chart: &Chart, id: StateId, span: Span, findings: &mut Findings) {
    // Whether anything can still time out after it. A state that runs a file may have more to do.
    let mut goes_on = !chart[id].is_irreversible();
    for outer in chart.lineage(id) {
        let state = &chart[outer];
        goes_on |= outer != id && (state.expect.is_some() || matches!(state.body, Body::Regions(_)));
        if goes_on && state.retries > 0 {
            let message = format!(
                "the `retries` of `{}` can reach this irreversible action again after it has completed",
                state.path
            );
            findings.warn(span, message).help(
                "it would be skipped, and what comes before it repeated; put `retries` on the states that need them, or give it a `once`",
            );
            return;
        }
        goes_on |= state.next.is_some();
    }
}
