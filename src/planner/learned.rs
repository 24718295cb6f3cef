//! The file that a learned plan is kept in: RON, in the language's own terms.

use ron::value::RawValue;
use serde::Deserialize;

use crate::chart::{Chart, with_line_feeds};
use crate::model::{Plan, Signal, Template};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(rename = "Plan")]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
#[serde(rename = "Plan")]
struct Stored<'a> {
    workflow: String,
    state: String,
    #[serde(borrow)]
    stuck: &'a RawValue,
    when: &'a RawValue,
    actions: Vec<&'a RawValue>,
    then: Then,
}

#[derive(Debug, PartialEq, Deserialize)]
enum Then {
    Retry,
    Replace,
}

pub(crate) fn write_plan(plan: &Plan) -> String {
    let Plan { workflow, state, stuck, when, actions, replaces } = plan;
    let (workflow, state) = (Template(workflow.as_str().into()), Template(state.as_str().into()));
    let actions: String = actions.iter().map(|action| format!("        {action},\n")).collect();
    let then = if *replaces { Then::Replace } else { Then::Retry };
    format!(
        "Plan(\n    version: {VERSION},\n    workflow: {workflow},\n    state: {state},\n    stuck: {stuck},\n    \
         when: {when},\n    actions: [\n{actions}    ],\n    then: {then:?},\n)\n"
    )
}

/// Reads a plan, and holds it to what a planner could have proposed.
pub(crate) fn read_plan(text: &str) -> Result<Plan, String> {
    let text = &with_line_feeds(text);
    let Versioned { version } = ron::from_str(text).map_err(|error| error.to_string())?;
    if version > VERSION {
        return Err(format!("it is in format {version}, and this rutter reads up to format {VERSION}"));
    }
    let stored: Stored = ron::from_str(text).map_err(|error| error.to_string())?;
    let action = |raw: &&RawValue| match Chart::read_action(raw.get_ron())? {
        action if action.suits_a_plan() => Ok(action.to_string()),
        action => Err(format!("a plan cannot hold {action}")),
    };
    Ok(Plan {
        workflow: stored.workflow,
        state: stored.state,
        stuck: stored.stuck.trim().get_ron().into(),
        when: stored.when.get_ron().parse::<Signal>().map_err(|problems| problems.to_string())?.to_string(),
        actions: stored.actions.iter().map(action).collect::<Result<_, _>>()?,
        replaces: stored.then == Then::Replace,
    })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn plan(stuck: &str, actions: &[&str], replaces: bool) -> Plan {
        Plan {
            workflow: "w".into(),
            state: "visit".into(),
            stuck: stuck.into(),
            when: r#"All([Url("*/"), Visible(Heading("New \"device\""))])"#.into(),
            actions: actions.iter().map(ToString::to_string).collect(),
            replaces,
        }
    }

    #[test]
    fn a_plan_reads_back_and_nothing_else_passes_for_one() {
        let plan = plan(r#"Click(Button("Go"))"#, &[r#"Click(Link("Trust"))"#, r#"Press("Enter")"#], true);
        let text = write_plan(&plan);
        assert_eq!(read_plan(&text), Ok(plan));
        assert!(read_plan(&text.replace("version: 1", "version: 2")).unwrap_err().contains("format 2"));
        let script = text.replace(r#"Press("Enter")"#, r#"Js("x", "pay()")"#);
        assert!(read_plan(&script).unwrap_err().contains("cannot hold"));
        assert!(read_plan(&text[..text.len() / 2]).is_err());
    }
}
