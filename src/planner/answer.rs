//! Reads a model's answer, and checks each step against the page that the model was shown.

use std::time::Duration;

use serde::Deserialize;

use super::wording::is_secret;
use super::{Outline, Situation};
use crate::model::{
    Action, ElementId, Item, ItemKind, Sense, Sequel, Signal, Stuck, Survey, Target, Template,
};

pub(super) const MOST_STEPS: usize = 8;

const KEYS: &[&str] = &[
    "Enter",
    "Escape",
    "Tab",
    "Space",
    "Home",
    "End",
    "PageUp",
    "PageDown",
    "ArrowUp",
    "ArrowDown",
    "ArrowLeft",
    "ArrowRight",
];

/// An answer that can be acted on.
#[derive(Debug)]
pub(crate) enum Verdict<'a> {
    Steps {
        /// Each with the item that it is aimed at.
        steps: Vec<(Action, Option<&'a Item>)>,
        then: Sequel,
        /// Where the next outline opens.
        opened: Option<ElementId>,
    },
    /// With the model's reason.
    GiveUp(String),
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    thought: Option<String>,
    #[serde(default)]
    steps: Option<Vec<Step>>,
    then: Then,
}

#[derive(Deserialize)]
struct Step {
    action: Verb,
    #[serde(default)]
    id: Option<usize>,
    #[serde(default, alias = "option", alias = "value", alias = "key", alias = "keys")]
    text: Option<String>,
    #[serde(default)]
    expects: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Click,
    Fill,
    Select,
    Press,
    Scroll,
    Read,
    Wait,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Then {
    Retry,
    Replace,
    Look,
    GiveUp,
}

/// An error says what is wrong, in words for the model.
pub(crate) fn check<'a>(
    text: &str,
    situation: &Situation,
    survey: &'a Survey,
    outline: &Outline,
) -> Result<Verdict<'a>, String> {
    let answer = parse(text)?;
    if answer.then == Then::GiveUp {
        return Ok(Verdict::GiveUp(answer.thought.unwrap_or_default().chars().take(300).collect()));
    }
    let given = answer.steps.unwrap_or_default();
    if given.len() > MOST_STEPS {
        return Err(format!("it has more than {MOST_STEPS} steps"));
    }
    let checker = Checker { situation, survey, outline };
    let (mut steps, mut opened) = (Vec::new(), None);
    for (position, step) in given.iter().enumerate() {
        let in_step = |why| format!("in step {}, {why}", position + 1);
        let item = checker.item(step).map_err(in_step)?;
        if matches!(step.action, Verb::Read | Verb::Scroll) {
            opened = item.map(|item| item.element.clone());
        }
        steps.extend(checker.action(step, item).map_err(in_step)?.map(|action| (action, item)));
        let words = step.expects.as_deref().filter(|words| !words.trim().is_empty() && !is_secret(words));
        let seen = words.map(|words| Sense::Visible(Target::Text(situation.glossary.template(words))));
        steps.extend(seen.map(|sense| (Action::Wait(Signal::Sense(sense)), None)));
    }
    let then = match (answer.then, &situation.stuck) {
        (Then::Replace, Stuck::Action(stuck)) => {
            // What follows the stand-in is the state's own business.
            while steps.pop_if(|(action, _)| matches!(action, Action::Wait(_))).is_some() {}
            checker.judge_stand_in(stuck, &steps)?;
            Sequel::Replace
        }
        (Then::Look, _) => Sequel::Look,
        _ if steps.is_empty() && opened.is_some() => Sequel::Look,
        _ => Sequel::Retry,
    };
    Ok(Verdict::Steps { steps, then, opened })
}

/// Models wrap their JSON in code fences, prose and thoughts.
fn parse(text: &str) -> Result<Answer, String> {
    let text = text.rsplit("</think>").next().unwrap_or(text);
    let start = text.find('{').ok_or("it is not a JSON object")?;
    Answer::deserialize(&mut serde_json::Deserializer::from_str(&text[start..]))
        .map_err(|error| format!("it does not fit the form: {error}"))
}

struct Checker<'a, 'b> {
    situation: &'b Situation,
    survey: &'a Survey,
    outline: &'b Outline,
}

impl<'a> Checker<'a, '_> {
    fn item(&self, step: &Step) -> Result<Option<&'a Item>, String> {
        let id = match (step.action, step.id) {
            (Verb::Press | Verb::Wait, _) => return Ok(None),
            (Verb::Scroll, None) => return Ok(self.survey.items.last()),
            (_, None) => return Err("`id` is missing".into()),
            (_, Some(id)) => id,
        };
        let at = id.wrapping_sub(1);
        match self.survey.items.get(at) {
            None => Err(format!("the outline has no number {id}")),
            Some(item) if matches!(step.action, Verb::Read | Verb::Scroll) => Ok(Some(item)),
            Some(_) if !self.outline.shown.contains(&at) => {
                Err(format!("number {id} is folded: read it first"))
            }
            Some(item) => Ok(Some(item)),
        }
    }

    fn action(&self, step: &Step, item: Option<&Item>) -> Result<Option<Action>, String> {
        let glossary = &self.situation.glossary;
        let text = || step.text.as_deref().map(|text| self.meaning(text)).ok_or("`text` is missing");
        let Some(item) = item else {
            return Ok(match step.action {
                Verb::Press => {
                    let text = text()?;
                    let key = KEYS.iter().find(|key| key.eq_ignore_ascii_case(text.trim()));
                    Some(Action::Press(Template((*key.ok_or("that key is not one of those listed")?).into())))
                }
                Verb::Wait if step.expects.is_none() => {
                    Some(Action::Wait(Signal::After(Duration::from_secs(1))))
                }
                _ => None,
            });
        };
        let target = glossary.target(self.survey, item);
        let is_reserved =
            self.situation.reserved.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&item.name));
        let is_set = (item.kind == ItemKind::Checkable || !item.value.is_empty())
            && self.situation.edited.contains(&item.name);
        Ok(Some(match (step.action, item.kind) {
            (Verb::Read, _) => return Ok(None),
            (Verb::Scroll, _) => Action::ScrollTo(target),
            (Verb::Fill | Verb::Select, _) | (_, ItemKind::Checkable) if is_set => {
                return Err("the workflow has set that field, and it has to stay so".into());
            }
            (Verb::Fill, _) if self.fakes_success(text()?) => {
                return Err("the awaited words have to come from the site".into());
            }
            (Verb::Click, _) if is_reserved => return Err("only the workflow may press that control".into()),
            // Said this way, a learned plan does not undo what is already so.
            (Verb::Click, ItemKind::Checkable) if item.is("checked") && item.role != "radio" => {
                Action::Uncheck(target)
            }
            (Verb::Click, ItemKind::Checkable) => Action::Check(target),
            (Verb::Click, ItemKind::Pressable | ItemKind::Typable | ItemKind::Choosable) => {
                Action::Click(target)
            }
            (Verb::Fill, ItemKind::Typable) if is_secret(text()?) && !item.is("password") => {
                return Err("a secret may be typed only into a password field".into());
            }
            (Verb::Fill, ItemKind::Typable) => Action::Fill(target, self.template(text()?)?),
            (Verb::Select, _) if is_secret(text()?) => return Err("a secret is no option".into()),
            (Verb::Select, ItemKind::Choosable) => Action::Select(target, self.template(text()?)?),
            (Verb::Select, ItemKind::Typable) if item.role == "combobox" => {
                Action::Select(target, self.template(text()?)?)
            }
            _ => return Err(format!("that action does not work on the {} {:?}", item.role, item.name)),
        }))
    }

    /// A page that echoes what is typed would show the awaited words, with nothing achieved.
    fn fakes_success(&self, text: &str) -> bool {
        let has = |text: &str, words: &str| text.to_lowercase().contains(&words.to_lowercase());
        let own = self.situation.text.as_deref().unwrap_or_default();
        self.situation.awaited.iter().any(|words| has(text, words) && !has(own, words))
    }

    /// A model may repeat the stuck action's template, or name a value, in place of the text itself.
    fn meaning<'t>(&'t self, text: &'t str) -> &'t str {
        let is_repeat = self.authored().is_some_and(|own| &*own.0 == text);
        let own = self.situation.text.as_deref().filter(|_| is_repeat);
        own.unwrap_or_else(|| self.situation.glossary.meaning(text))
    }

    /// The author's own template, where the model enters what the stuck action would have.
    fn template(&self, text: &str) -> Result<Template, String> {
        let own = self.authored().filter(|_| self.situation.text.as_deref() == Some(text));
        let template = own.cloned().unwrap_or_else(|| self.situation.glossary.template(text));
        if is_secret(&template.0) {
            Err("that secret is not among the given values".into())
        } else {
            Ok(template)
        }
    }

    fn authored(&self) -> Option<&Template> {
        match &self.situation.stuck {
            Stuck::Action(action) => action.text(),
            _ => None,
        }
    }

    /// A state's `expect` seldom shows which value was entered, so a stand-in has to enter the author's.
    fn judge_stand_in(&self, stuck: &Action, steps: &[(Action, Option<&Item>)]) -> Result<(), String> {
        if !self.situation.may_replace {
            return Err("\"replace\" is not possible here".into());
        }
        let does_the_same = |(action, item): &(Action, Option<&Item>)| match stuck.core() {
            Action::Select(..) if item.map(|item| &item.name) == self.situation.text.as_ref() => true,
            Action::Fill(..) | Action::Type(..) | Action::Select(..) => action.text() == self.authored(),
            Action::Check(_) => matches!(action, Action::Check(_)),
            Action::Uncheck(_) => matches!(action, Action::Uncheck(_)),
            Action::ScrollTo(_) => true,
            _ => !matches!(action, Action::ScrollTo(_) | Action::Wait(_) | Action::Fill(..)),
        };
        let ends_in_press = matches!(steps.last(), Some((Action::Click(_) | Action::Press(_), _)));
        match steps.iter().any(does_the_same) && (ends_in_press || !stuck.is_irreversible()) {
            true => Ok(()),
            false => {
                Err(format!("its steps do not do what {} does, so they cannot replace it", stuck.core()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::outline::tests::item;
    use super::super::wording::tests::vars;
    use super::super::{Glossary, Interest};
    use super::*;
    use crate::chart::Chart;

    fn judged(stuck: &str, text: Option<&str>, answer: &str) -> String {
        let situation = Situation {
            purposes: Vec::new(),
            stuck: Stuck::Action(Chart::read_action(stuck).unwrap()),
            text: text.map(String::from),
            expect: None,
            may_replace: true,
            reserved: Some("Submit".into()),
            edited: vec!["Amount".into()],
            awaited: vec!["Finished".into()],
            glossary: Glossary::new(&vars(), stuck),
            recent: Vec::new(),
            feedback: None,
            examples: Vec::new(),
        };
        let password = Item { states: vec!["password".into()], ..item("textbox", "PIN") };
        let amount = Item { value: "12".into(), ..item("textbox", "Amount") };
        let items = vec![
            item("button", "Start"),
            item("textbox", "Login"),
            password,
            item("text", "Hi"),
            item("button", "Submit"),
            amount,
        ];
        let survey = Survey { items, ..Survey::default() };
        match check(answer, &situation, &survey, &Outline::new(&survey, &Interest::default(), 2000)) {
            Ok(Verdict::Steps { steps, then, .. }) => {
                format!(
                    "{} {then:?}",
                    steps.iter().map(|(action, _)| action.to_string()).collect::<Vec<_>>().join(" ")
                )
            }
            Ok(Verdict::GiveUp(why)) | Err(why) => why,
        }
    }

    fn one(step: &str, then: &str) -> String {
        format!(r#"{{"steps": [{{"action": {step}}}], "then": "{then}"}}"#)
    }

    #[test]
    fn only_steps_that_fit_the_page_pass() {
        let go = r#"Click(Button("Go"))"#;
        for (answer, expected) in [
            (
                format!("<think>{{}}</think>```json\n{}\n```", one(r#""click", "id": 1"#, "replace")),
                r#"Click(Button("Start")) Replace"#,
            ),
            (
                one(r#""click", "id": 1, "expects": "Hi""#, "retry"),
                r#"Click(Button("Start")) Wait(Visible(Text("Hi"))) Retry"#,
            ),
            (one(r#""read", "id": 4"#, "retry"), " Look"),
            (one(r#""click", "id": 0"#, "retry"), "no number 0"),
            (one(r#""click", "id": 4"#, "retry"), "does not work on the text"),
            (one(r#""click", "id": 5"#, "retry"), "only the workflow"),
            (one(r#""fill", "id": 6, "text": "9""#, "retry"), "has to stay so"),
            (one(r#""fill", "id": 2, "text": "all finished""#, "retry"), "come from the site"),
            (one(r#""press", "text": "Control+V""#, "retry"), "not one of those"),
            (one(r#""goto", "text": "/""#, "retry"), "unknown variant"),
            (one(r#""wait""#, "replace"), "cannot replace"),
            (r#"{"steps": [{"action": "cli"#.into(), "does not fit"),
            ("Sure!".into(), "not a JSON object"),
        ] {
            let verdict = judged(go, None, &answer);
            assert!(verdict.contains(expected), "{answer} gave {verdict}");
        }
    }

    #[test]
    fn a_stand_in_enters_the_authors_value() {
        let fill = |text: &str| one(&format!(r#""fill", "id": 2, "text": "{text}""#), "replace");
        let stuck = r#"Fill(Field("User"), "{{ user | upper }}")"#;
        assert_eq!(
            judged(stuck, Some("PILOT"), &fill("PILOT")),
            r#"Fill(Field("Login"), "{{ user | upper }}") Replace"#
        );
        assert!(judged(stuck, Some("PILOT"), &fill("admin")).contains("cannot replace"));
    }

    #[test]
    fn a_secret_goes_only_where_the_author_meant_one() {
        let fill = |id: u32, text: &str| one(&format!(r#""fill", "id": {id}, "text": "{text}""#), "retry");
        let (stuck, text) = (r#"Fill(Field("Password"), "{{ password }}")"#, Some("[secret password]"));
        assert_eq!(
            judged(stuck, text, &fill(3, "[secret password]")),
            r#"Fill(Field("PIN"), "{{ password }}") Retry"#
        );
        for written in ["[secret password]", "{{ password }}", "x [secret password]"] {
            assert!(judged(stuck, text, &fill(2, written)).contains("only into a password field"));
        }
        let derived = r#"Fill(Field("Password"), "{{ password }}!")"#;
        let verdict = judged(derived, Some("[secret password]!"), &fill(2, "{{ password }}!"));
        assert!(verdict.contains("only into a password field"), "{verdict}");
        let go = r#"Click(Button("Go"))"#;
        assert!(judged(go, None, &fill(3, "[secret password]")).contains("not among the given values"));
        assert!(judged(go, None, &fill(2, "{{ password }}")).contains("{{ '{' }}{{ '{' }} password }}"));
    }
}
