//! Writes a learned plan into a workflow's text, and leaves all else there as it is.

use std::ops::Range;

use crate::chart::{Chart, StateId};
use crate::model::{Action, Plan, Signal};

/// The text of the plan's file with the plan in it, and that file's name. `None` if the workflow no longer
/// has the place that the plan is for.
pub(crate) fn accept<'a>(chart: &'a Chart, plan: &Plan) -> Option<(&'a str, String)> {
    let id = chart.state_of(plan)?;
    let flow = chart.flow_of(id);
    let step = chart[id].entry.iter().find(|step| step.action.to_string() == plan.stuck);
    let mut actions: Vec<_> =
        plan.actions.iter().map(|text| Chart::read_action(text).ok()).collect::<Option<_>>()?;
    let (range, text) = match step {
        Some(step) if plan.replaces || matches!(step.action, Action::Goal(_)) => {
            let last = actions.pop()?;
            actions.push(step.action.with_core(last));
            let range = step.span.start as usize..step.span.end as usize;
            (range.clone(), listed(&actions, &gap_before(&flow.source, range.start)))
        }
        None if plan.replaces || plan.stuck.starts_with("Goal(") => return None,
        _ => handler(chart, id, plan, &actions)?,
    };
    let mut source = flow.source.to_string();
    source.replace_range(range, &text);
    Some((&flow.file, source))
}

/// A unified diff of one file.
pub(crate) fn diff(file: &str, before: &str, after: &str) -> String {
    similar::TextDiff::from_lines(before, after).unified_diff().header(file, file).to_string()
}

fn handler(chart: &Chart, id: StateId, plan: &Plan, actions: &[Action]) -> Option<(Range<usize>, String)> {
    let source = &chart.flow_of(id).source;
    let when = Signal::Debounce(plan.when.parse::<Signal>().ok()?.into(), chart[id].plan_lull());
    let existing = chart.field(id, "handlers");
    let (key, _) =
        existing.clone().or_else(|| chart.field(id, "entry")).or_else(|| chart.field(id, "expect"))?;
    let outer = gap_before(source, key);
    let deeper = |gap: &str| if gap == " " { gap.into() } else { format!("{gap}    ") };
    let (gap, inner) = (deeper(&outer), deeper(&deeper(&outer)));
    let handler =
        format!("{gap}Handler({inner}when: {when},{inner}actions: [{}],{gap}),", listed(actions, " "));
    Some(match existing {
        Some((_, list)) if source[list.clone()].starts_with('[') => (list.start + 1..list.start + 1, handler),
        Some((_, none)) => (none, format!("[{handler}{outer}]")),
        None => (key..key, format!("handlers: [{handler}{outer}],{outer}")),
    })
}

fn listed(actions: &[Action], gap: &str) -> String {
    actions.iter().map(ToString::to_string).collect::<Vec<_>>().join(&format!(",{gap}"))
}

/// A line break and the same indentation if this place starts its line, else a space.
fn gap_before(source: &str, at: usize) -> String {
    let indent = source[..at].rsplit('\n').next().unwrap_or_default();
    if indent.trim().is_empty() { format!("\n{indent}") } else { " ".into() }
}

#[cfg(test)]
mod tests {
    use super::super::learned::tests::plan;
    use super::*;

    const SOURCE: &str = r#"// Top
Workflow(name: "w", states: [
    State(
        name: "visit",
        entry: [
            // Why
            Reversible(Click(Button("Go"))), // After
        ],
        expect: Visible(Text("Done")),
    ),
])
"#;

    fn accepted(source: &str, plan: &Plan) -> Option<String> {
        let load = |source: &str| Chart::load("w.ron", |_| Ok(source.into())).unwrap();
        accept(&load(source), plan).map(|(_, text)| text).inspect(|text| drop(load(text)))
    }

    #[test]
    fn plans_become_handlers_and_actions_and_comments_stay() {
        let go = r#"Reversible(Click(Button("Go")))"#;
        let mut text = SOURCE.to_string();
        for plan in [
            plan(go, &[r#"Click(Link("Trust"))"#], false),
            plan(r#"Visible(Text("Done"))"#, &[r#"Press("Escape")"#], false),
            plan(go, &[r#"Check(Field("Sure"))"#, r#"Click(Button("Start"))"#], true),
        ] {
            text = accepted(&text, &plan).unwrap();
        }
        insta::assert_snapshot!(text, @r#"
        // Top
        Workflow(name: "w", states: [
            State(
                name: "visit",
                handlers: [
                    Handler(
                        when: Debounce(All([Url("*/"), Visible(Heading("New \"device\""))]), "1s"),
                        actions: [Press("Escape")],
                    ),
                    Handler(
                        when: Debounce(All([Url("*/"), Visible(Heading("New \"device\""))]), "1s"),
                        actions: [Click(Link("Trust"))],
                    ),
                ],
                entry: [
                    // Why
                    Check(Field("Sure")),
                    Reversible(Click(Button("Start"))), // After
                ],
                expect: Visible(Text("Done")),
            ),
        ])
        "#);
        assert_eq!(accepted(&text, &plan(go, &[r#"Press("Enter")"#], true)), None);
    }
}
