//! The checks that need a whole chart. Each takes time in proportion to the chart's size.

mod names;
mod repeats;
mod routes;

use super::Chart;
use super::problem::Findings;
use super::read::Mentions;
use repeats::Deeds;
use routes::Routes;

/// Links each `to` and `next` to its state, checks every file, and fills in the default budget.
pub(super) fn all(
    chart: &mut Chart,
    mentions: &[Mentions],
    callees_first: &[usize],
    findings: &mut Findings,
) {
    let mut deeds = vec![Deeds::default(); mentions.len()];
    for &file in callees_first.iter().filter(|&&file| !mentions[file].unreadable) {
        let linked = names::link_states(chart, &mentions[file], findings);
        names::check_variables(chart, file, mentions, findings);
        // With a transition missing, every state behind it would be reported too.
        if linked && !mentions[file].has_gaps {
            let routes = Routes::new(chart, chart.flows[file].root);
            routes.check(findings);
            deeds[file] = repeats::check(chart, file, &mentions[file], &routes, &deeds, findings);
        }
    }
    names::check_events(mentions, findings);

    if !mentions[0].states_its_budget {
        chart.flows[0].budget.irreversible = deeds[0].count;
        if let Some(span) = deeds[0].in_loop {
            findings
                .error(span, "an irreversible action is in a loop, and nothing limits how often it is done")
                .help(format!("add `budget: (irreversible: N)` to {}", chart.main().file));
        }
    }
}
