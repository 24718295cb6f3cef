//! Puts what a page shows and a model says into the language's own words, so that a plan reads like an
//! author's and still holds when the inputs are others.

use minijinja::value::ValueKind;

use crate::model::{Item, ItemKind, Sense, Survey, Target, Template, Value, Vars};
use crate::safety::for_display;

/// A shorter value is found inside a text by chance.
const SHORTEST_PART: usize = 3;
/// The most characters of a page's text that go into a target.
const LONGEST_NAME: usize = 120;
/// How many controls, beside the one that a plan begins with, make up a page's signature.
const LANDMARKS: usize = 2;

/// The run's plain values, each with the expression that gives it. A secret stands as its placeholder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Glossary(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    path: String,
    value: String,
    /// Whether the stuck step reads it. Only then is the planner told of it.
    is_offered: bool,
}

impl Glossary {
    /// `step` is the text of what is stuck.
    pub fn new(vars: &Vars, step: &str) -> Self {
        let mut terms = Vec::new();
        let code: Vec<_> = step.split("{{").skip(1).filter_map(|rest| rest.split("}}").next()).collect();
        let mut add = |path: String, value: &Value| {
            if matches!(value.kind(), ValueKind::String | ValueKind::Number) {
                let is_offered = code.iter().any(|code| find_word(code, &path).is_some());
                terms.push(Term { path, value: for_display(&value.to_string()).into_owned(), is_offered });
            }
        };
        for (name, value) in vars {
            add(name.clone(), value);
            let keys = value.try_iter().ok().filter(|_| value.kind() == ValueKind::Map).into_iter().flatten();
            for key in keys.take(200) {
                let is_plain = |key: &&str| key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                let path = match key.as_str().filter(is_plain) {
                    Some(key) => format!("{name}.{key}"),
                    None => format!("{name}[{}]", serde_json::json!(key)),
                };
                add(path, &value.get_item(&key).unwrap_or_default());
            }
        }
        terms.retain(|term| !term.value.is_empty() && (term.is_offered || !is_secret(&term.value)));
        terms.sort_by_key(|term| (std::cmp::Reverse(term.value.len()), !term.is_offered));
        Self(terms)
    }

    pub fn offered(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|term| term.is_offered).map(|term| (term.path.as_str(), term.value.as_str()))
    }

    /// What a model means by a text: itself, or the offered value that it names as `{{ name }}`.
    pub fn meaning<'a>(&'a self, text: &'a str) -> &'a str {
        let named = text.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).map(str::trim);
        self.offered().find(|(path, _)| Some(*path) == named).map_or(text, |(_, value)| value)
    }

    /// A template that gives this text now, with variables in place of their values. Nothing else in it is
    /// syntax: a model's `{{ password }}` stays those characters.
    pub fn template(&self, text: &str) -> Template {
        Template(self.spell(text, &literal).into())
    }

    fn spell(&self, text: &str, plain: &dyn Fn(&str) -> String) -> String {
        let fits = |term: &&Term| term.value.len() >= SHORTEST_PART || term.is_offered && term.value == text;
        match self.0.iter().filter(fits).find_map(|term| Some((term, find_word(text, &term.value)?))) {
            Some((Term { path, value, .. }, at)) => {
                let (before, after) = (&text[..at], &text[at + value.len()..]);
                format!("{}{{{{ {path} }}}}{}", self.spell(before, plain), self.spell(after, plain))
            }
            None => plain(text),
        }
    }

    /// A name that still matches when a count or a date in it has changed.
    pub fn loose(&self, text: &str) -> Template {
        let without_numbers = |text: &str| {
            let chars: Vec<_> = text.chars().collect();
            let runs = chars.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
            runs.map(
                |run| if run[0].is_ascii_digit() { "*".into() } else { literal(&String::from_iter(run)) },
            )
            .collect()
        };
        Template(self.spell(text, &without_numbers).into())
    }

    /// The target for an item: by its name, and by its row if others have that name too.
    pub fn target(&self, survey: &Survey, item: &Item) -> Target {
        let own = named(item, self.template(&item.name));
        let is_namesake = |other: &&Item| other.role == item.role && other.name == item.name;
        let Some(row) = item.row.as_ref().filter(|row| !row.role.is_empty()) else { return own };
        if survey.items.iter().filter(is_namesake).count() < 2 {
            return own;
        }
        let neighbours =
            survey.items.iter().filter(|other| other.row.as_ref() == Some(row) && !is_namesake(other));
        let cells: Vec<_> =
            neighbours.flat_map(|other| other.name.split(" | ")).filter(|it| is_usable(it)).collect();
        let words =
            self.0.iter().filter(|term| term.value.len() >= SHORTEST_PART).map(|term| term.value.as_str());
        let mut words = words.filter(|value| cells.iter().any(|cell| find_word(cell, value).is_some()));
        let Some(words) = words.next().or(cells.first().copied()) else { return own };
        let row = Target::Having(
            Target::Role(Template(row.role.as_str().into()), None).into(),
            self.template(words),
        );
        Target::Within(row.into(), own.into())
    }

    /// What may tell this page from others: its address, its heading, and some of its controls.
    pub fn landmarks(&self, survey: &Survey) -> Vec<Sense> {
        let usable = || survey.items.iter().filter(|item| !item.is_marginal && is_usable(&item.name));
        let heading = usable().find(|item| item.role == "heading");
        let controls = usable().filter(|item| item.kind != ItemKind::Prose && item.kind != ItemKind::Frame);
        let prose = usable().find(|item| item.role == "text" && !item.name.contains(" | "));
        let items =
            heading.or(prose).into_iter().chain(controls.filter(|item| item.row.is_none()).take(LANDMARKS));
        let visible = items.map(|item| Sense::Visible(named(item, self.loose(&item.name))));
        self.address(&survey.url).map(Sense::Url).into_iter().chain(visible).collect()
    }

    /// A pattern for the path on any origin, with a wildcard for each part that looks like an id.
    pub fn address(&self, address: &str) -> Option<Template> {
        let url = url::Url::parse(address).ok()?;
        let is_plain = |part: &str| {
            part.len() < 30 && part.chars().all(|c| c.is_ascii_alphabetic() || "-_.".contains(c))
        };
        let part = |part| if is_plain(part) { self.template(part).0.to_string() } else { "*".into() };
        let path: Vec<_> = url.path().split('/').map(part).collect();
        let rest = if url.query().or(url.fragment()).is_some() { "*" } else { "" };
        Some(Template(format!("*{}{rest}", path.join("/")).into()))
    }
}

/// Whether a text has a secret's placeholder in it.
pub(crate) fn is_secret(text: &str) -> bool {
    text.contains("[secret ")
}

fn is_usable(name: &str) -> bool {
    name.contains(char::is_alphabetic) && name.chars().count() <= LONGEST_NAME && !is_secret(name)
}

fn named(item: &Item, name: Template) -> Target {
    match (item.kind, item.role.as_str()) {
        (_, "button") => Target::Button(name),
        (_, "link") => Target::Link(name),
        (_, "heading") => Target::Heading(name),
        (_, "text" | "clickable") => Target::Text(name),
        (ItemKind::Typable | ItemKind::Choosable, _) | (_, "checkbox" | "radio") => Target::Field(name),
        (_, role) => Target::Role(Template(role.into()), Some(name).filter(|name| !name.0.is_empty())),
    }
}

/// Template source in which nothing is a tag or a wildcard.
fn literal(text: &str) -> String {
    text.chars().map(|c| if matches!(c, '{' | '*') { format!("{{{{ '{c}' }}}}") } else { c.into() }).collect()
}

/// Where a value stands in a text as a whole: "INV-1" is not in "INV-10".
fn find_word(text: &str, word: &str) -> Option<usize> {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let mut places = text.match_indices(word).map(|(at, _)| at);
    places.find(|&at| !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins))
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::super::outline::tests::invoices;
    use super::*;
    use crate::chart::Scope;

    pub fn vars() -> Vars {
        let row =
            Value::from(minijinja::value::Serde(serde_json::json!({ "id": "INV-7", "due date": "1 May" })));
        let plain = [("user", "pilot"), ("password", "[secret password 0123abcd]")];
        plain
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .chain([("row".into(), row)])
            .collect()
    }

    #[test]
    fn values_become_their_variables() {
        let glossary = Glossary::new(&vars(), "");
        assert_eq!(
            &*glossary.template("INV-7 of pilot, not INV-70").0,
            "{{ row.id }} of {{ user }}, not INV-70"
        );
        assert_eq!(&*glossary.template("1 May").0, r#"{{ row["due date"] }}"#);
        assert_eq!(&*glossary.template("[secret password]").0, "[secret password]");
        let survey = invoices(9);
        assert_eq!(
            glossary.target(&survey, &survey.items[16]).to_string(),
            r#"Within(Having(Role("row"), "{{ row.id }}"), Button("Open"))"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_template_gives_back_its_text(text in "(\\{|\\}|%|#|\\*|'|\"| |pilot|password|INV-7|é|\n){0,12}") {
            let vars = vars();
            let scope = Scope { vars: &vars, url: "", title: "", unix_time: 0, codes: &Default::default() };
            let pattern = scope.pattern(&Glossary::new(&vars, "").template(&text)).unwrap();
            prop_assert_eq!(pattern.0, [text]);
        }
    }
}
