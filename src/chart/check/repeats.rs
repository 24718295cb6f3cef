//! Checks how often an irreversible action can come round, also through the files that run its file.

use super::Routes;
use crate::chart::problem::Findings;
use crate::chart::read::{List, Mentions};
use crate::chart::{Chart, StateId};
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

    let mut total = Deeds::default();
    for (id, span, deeds) in sites {
        let in_for_each = chart.lineage(id).any(|outer| chart[outer].for_each.is_some());
        let mut loops = in_for_each || routes.recurs(id);
        if loops && deeds.lacks_key && !in_for_each {
            report_repeat(chart, id, span, findings);
            loops = false;
        }
        total.count = total.count.saturating_add(deeds.count);
        total.in_loop = total.in_loop.or(deeds.in_loop).or(loops.then_some(span));
        total.lacks_key |= deeds.lacks_key;
    }
    total
}

fn report_repeat(chart: &Chart, id: StateId, span: Span, findings: &mut Findings) {
    let message =
        format!("`{}` is irreversible, and can be reached again after it has completed", chart[id].path);
    // History may well lead past the state, which the routes cannot tell.
    let may_resume = chart.lineage(id).any(|outer| chart[outer].history.is_some());
    let finding = if may_resume { findings.warn(span, message) } else { findings.error(span, message) };
    finding.help(r#"say what tells one round from the next, with `once: "{{ key }}"` or `for_each`"#);
}
