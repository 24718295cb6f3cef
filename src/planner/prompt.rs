//! Words a situation and a page for a model.

use std::fmt::Write;

use serde_json::{Value, json};

use super::answer::MOST_STEPS;
use super::{Outline, Prompt, Situation};
use crate::model::{Stuck, Survey};
use crate::safety::for_display;

/// In characters: of an address, a value or a line of history.
const LONGEST: usize = 300;

pub(crate) fn prompt(
    situation: &Situation,
    survey: &Survey,
    outline: &Outline,
    images: Vec<Vec<u8>>,
) -> Prompt {
    let mut question = String::new();
    let mut section = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            _ = writeln!(question, "{title}:\n- {}\n", lines.join("\n- "));
        }
    };
    let example = |(plan, worked): &(crate::model::Plan, bool)| {
        let then = if plan.replaces { "replace" } else { "retry" };
        let result = if *worked { "it worked" } else { "it did NOT work" };
        short(&format!("{result}: {}, then {then}, when stuck at {}", plan.actions.join(", "), plan.stuck))
    };
    section("Earlier recoveries", situation.examples.iter().map(example).collect());
    section("Purpose", situation.purposes.clone());
    section("What happened lately", situation.recent.iter().map(|line| short(line)).collect());
    let value = |(name, value)| format!("{name} = {}", json!(short(value)));
    section("Values", situation.glossary.offered().map(value).collect());
    section("Your task", task(situation));
    section("Your last answer", situation.feedback.iter().map(|line| short(&format!("It {line}"))).collect());
    if !images.is_empty() {
        question += "The screenshots show parts of the same page, with the outline's numbers drawn on.\n\n";
    }
    let (url, title) = (json!(short(&survey.url)), json!(short(&survey.title)));
    let page = format!("address: {url}\ntitle: {title}\n{}", outline.text);
    _ = write!(question, "<page>\n{}</page>", page.replace("</", "<\\/"));
    Prompt {
        instructions: include_str!("instructions.txt"),
        question: for_display(&question).into_owned(),
        images,
        schema: schema(situation.may_replace),
    }
}

fn task(situation: &Situation) -> Vec<String> {
    let mut lines = vec![match &situation.stuck {
        Stuck::Action(action) => format!("The workflow cannot carry out {action}."),
        Stuck::Waiting(signals) => {
            let signals: Vec<_> = signals.iter().map(ToString::to_string).collect();
            format!("The workflow waits in vain for {}.", signals.join(" or "))
        }
        Stuck::Goal(_) => format!("Reach this goal: {}", situation.text.as_deref().unwrap_or_default()),
    }];
    let entered = situation.text.iter().filter(|_| matches!(situation.stuck, Stuck::Action(_)));
    lines.extend(entered.map(|text| format!("That action enters {}.", json!(short(text)))));
    lines.extend(
        situation.expect.iter().map(|expect| format!("The state is done when this holds: {expect}.")),
    );
    lines.extend((!situation.may_replace).then(|| "\"replace\" is not possible here.".into()));
    lines
}

/// One line of bounded length.
fn short(text: &str) -> String {
    let cut = text.chars().take(LONGEST).chain(text.chars().nth(LONGEST).map(|_| '…'));
    cut.map(|c| if c == '\n' { ' ' } else { c }).collect()
}

/// In the subset that OpenAI's strict mode takes: every key is required, and what may be left out is null.
fn schema(may_replace: bool) -> Value {
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    };
    let step = object(json!({
        "action": { "type": "string", "enum": ["click", "fill", "select", "press", "scroll", "read", "wait"] },
        "id": { "type": ["integer", "null"] },
        "text": { "type": ["string", "null"], "maxLength": 1000 },
        "expects": { "type": ["string", "null"], "maxLength": 80 },
    }));
    let mut sequels = vec!["retry", "replace", "look", "give_up"];
    sequels.retain(|&sequel| may_replace || sequel != "replace");
    object(json!({
        "thought": { "type": "string", "maxLength": 300 },
        "steps": { "type": "array", "items": step, "maxItems": MOST_STEPS },
        "then": { "type": "string", "enum": sequels },
    }))
}
