//! Checks that every name means something: states, variables, the inputs of a `Run`, events.

use std::collections::BTreeSet;

use crate::chart::problem::Findings;
use crate::chart::read::{Mentions, RunMention, StateMention, Usage};
use crate::chart::render::is_built_in;
use crate::chart::{Chart, Destination, Flow, StateId};

/// Points each `to` and `next` at its state, and tells whether all were found.
pub(super) fn link_states(chart: &mut Chart, mentions: &Mentions, findings: &mut Findings) -> bool {
    let mut all_found = true;
    for mention in &mentions.states {
        let found = match mention.usage {
            Usage::Guard => chart.find(mention.from, &mention.name),
            _ => chart.destination(mention.from, &mention.name),
        };
        let Some(found) = found else {
            report_unknown_state(chart, mention, findings);
            all_found &= mention.usage == Usage::Guard;
            continue;
        };
        let state = &mut chart.states[mention.from.0 as usize];
        match mention.usage {
            Usage::Next => state.next = Some(found),
            Usage::Edge(position) => state.on[position].destination = Destination::To(found),
            Usage::Guard => {}
        }
    }
    all_found
}

fn report_unknown_state(chart: &Chart, mention: &StateMention, findings: &mut Findings) {
    let flow = chart.flow_of(mention.from);
    let last_name = mention.name.rsplit('.').next().unwrap_or_default();
    let near = findings.nearest(last_name, flow.by_name.keys().map(String::as_str));
    let spelling = |id: StateId| {
        let state = &chart[id];
        let in_sight = chart.destination(mention.from, &state.name) == Some(id);
        if in_sight { state.name.as_str() } else { state.path.as_str() }
    };
    findings
        .error(mention.span, format!("unknown state: `{}`", mention.name))
        .help("name a sibling, the sibling of a state around this one, or a dotted path from the root")
        .suggest(near.map(|name| spelling(flow.by_name[name][0])));
}

pub(super) fn check_variables(chart: &Chart, file: usize, all: &[Mentions], findings: &mut Findings) {
    let (flow, mentions) = (&chart.flows[file], &all[file]);
    let callee = |run: &RunMention| flow.runs.get(&run.file).filter(|&&callee| !all[callee].unreadable);
    let mut known: BTreeSet<&str> = mentions.assigned.iter().map(String::as_str).collect();
    known.extend(flow.runs.values().flat_map(|&callee| &chart.flows[callee].outputs).map(String::as_str));

    for (name, span) in mentions.in_scripts.iter().filter(|(name, _)| known.contains(name.as_str())) {
        findings
            .error(*span, "the source of `Js` is not a template")
            .help(format!("write `vars.{name}`, so that the value arrives as data"));
    }
    for run in &mentions.runs {
        if let Some(&callee) = callee(run) {
            check_run(run, &chart.flows[callee], &known, findings);
        }
    }
    // A file that could not be read may have set any variable.
    if mentions.runs.iter().any(|run| callee(run).is_none()) {
        return;
    }
    for (name, span) in &mentions.variables {
        if !known.contains(name.as_str()) && !is_built_in(name) {
            let near = findings.nearest(name, known.iter().copied().chain(["page"]));
            findings
                .error(*span, format!("unknown variable: `{name}`"))
                .help("name it in `inputs`, or give it a value with an action such as `Set` or `Read`")
                .suggest(near);
        }
    }
    for (name, span) in mentions.outputs.iter().filter(|(name, _)| !known.contains(name.as_str())) {
        let near = findings.nearest(name, known.iter().copied());
        findings.error(*span, format!("the output `{name}` is never set")).suggest(near);
    }
}

fn check_run(run: &RunMention, callee: &Flow, known: &BTreeSet<&str>, findings: &mut Findings) {
    let mut given = BTreeSet::new();
    for (name, span, value) in &run.given {
        given.insert(name.as_str());
        match (callee.inputs.get(name), value.as_literal()) {
            (None, _) => {
                let near = findings.nearest(name, callee.inputs.keys().map(String::as_str));
                findings.error(*span, format!("{} has no input `{name}`", callee.file)).suggest(near);
                given.extend(near);
            }
            (Some(input), Some(text)) => {
                if let Err(why) = input.kind.accept(&text.into()) {
                    findings.error(*span, format!("the input `{name}` of {} {why}", callee.file));
                }
            }
            (Some(_), None) => {}
        }
    }
    for (name, input) in &callee.inputs {
        if input.default.is_none() && !given.contains(name.as_str()) && !known.contains(name.as_str()) {
            findings.error(run.span, format!("{} needs the input `{name}`", callee.file)).help(format!(
                r#"pass it as `Run({:?}, {{"{name}": "…"}})`, or have a variable of that name"#,
                run.file
            ));
        }
    }
}

/// Only a warning, since a file may wait for an event of the file that runs it.
pub(super) fn check_events(all: &[Mentions], findings: &mut Findings) {
    let raised: BTreeSet<&str> = all.iter().flat_map(|file| &file.raised).map(String::as_str).collect();
    let awaited = all.iter().flat_map(|file| &file.awaited);
    for (name, span) in awaited.filter(|(name, _)| !raised.contains(name.as_str())) {
        let near = findings.nearest(name, raised.iter().copied());
        findings.warn(*span, format!("nothing raises `{name}`")).suggest(near);
    }
}
