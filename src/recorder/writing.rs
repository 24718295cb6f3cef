//! Writes a diary as a workflow: a state for each page, and for each thing that was sent.

use url::Url;

use super::diary::{Beat, Deed, Diary};
use super::expect;
use super::inputs::{Inputs, Names};
use crate::model::{
    Action, Doing, Locator, Pattern, Secrecy, Sense, Signal, Target, Template, Verb, sounds_irreversible,
};
use crate::planner::Glossary;

struct Writer<'a> {
    site: String,
    beats: &'a [Beat],
    inputs: Inputs,
    /// A button keeps its name when an input happened to be the same word.
    secrets: Glossary,
    names: Names,
}

pub(super) fn workflow(name: &str, url: &Url, Diary { mut beats, mut origins, .. }: Diary) -> String {
    let inputs = Inputs::of(&beats);
    let secrets = inputs.glossary(&[]);
    beats.retain(|beat| !beat.is_idle());
    let site = url.origin().ascii_serialization();
    origins.remove(&site);

    let kinds =
        inputs.0.iter().map(|it| format!("{:?}: {}", it.name, if it.is_secret { "Secret" } else { "Text" }));
    let defaults =
        inputs.0.iter().filter(|it| it.has_default).map(|it| format!("{:?}: {:?}", it.name, it.value));
    let mut fields = vec![
        format!("name: {name:?}"),
        block("inputs: {", [r#""site": Url"#.into()].into_iter().chain(kinds), "}"),
        block("defaults: {", [format!(r#""site": {site:?}"#)].into_iter().chain(defaults), "}"),
    ];
    fields.extend((!origins.is_empty()).then(|| format!("allow: {:?}", Vec::from_iter(origins))));
    let mut writer = Writer { site, beats: &beats, inputs, secrets, names: Names::default() };
    fields.push(block("states: [", writer.states(), "]"));
    format!(
        "// Recorded. Each `expect` is a guess: see that it holds only when its state has worked.\n{}\n",
        block("Workflow(", fields, ")")
    )
}

impl Writer<'_> {
    fn states(&mut self) -> Vec<String> {
        let (mut states, mut start) = (Vec::new(), 0);
        for stay in self.beats.chunk_by(|a, b| a.popup == b.popup) {
            let mut inner = Vec::new();
            let whole = start..start + stay.len();
            for at in whole {
                if self.ends_state(at) {
                    inner.push(self.state(start, at));
                    start = at + 1;
                }
            }
            if stay[0].popup.is_some() {
                let name = format!("name: {:?}", self.names.like("", "window"));
                states.push(block(
                    "State(",
                    [name, "tab: Popup".into(), block("states: [", inner, "]")],
                    ")",
                ));
            } else {
                states.extend(inner);
            }
        }
        states
    }

    fn ends_state(&self, at: usize) -> bool {
        let (beat, next) = (&self.beats[at], self.beats.get(at + 1));
        let has_effect = beat.leaves_page() || beat.presses() && (beat.write.is_some() || sounds_final(beat));
        next.is_none_or(|next| next.popup != beat.popup || next.step().is_none())
            || beat.step().is_some() && has_effect
    }

    fn state(&mut self, first: usize, last: usize) -> String {
        let (beats, end) = (&self.beats[first..=last], &self.beats[last]);
        let opens_window = self.beats.get(last + 1).is_some_and(|next| {
            next.popup.is_some() && self.beats[..=last].iter().all(|beat| beat.popup != next.popup)
        });
        let expect = match end.step() {
            _ if opens_window => Some(Sense::Popup),
            _ if end.closed_its_window => Some(Sense::Closed),
            Some(_) if end.download.is_some() || !end.presses() && !end.leaves_page() => None,
            _ => expect::propose(end, &self.inputs.glossary(&self.beats[..=last]), &self.inputs),
        };
        let mut entry: Vec<_> = (first..last).map(|at| self.entry(at, "", false)).collect();
        entry.push(self.last_entry(beats, last, expect.is_some()));

        let page = if beats[0].step().is_some() { &beats[0].before } else { &beats[0].after };
        let heading = page.texts(|view| &view.headings).next().filter(|it| !self.inputs.tell(it));
        let name = format!("name: {:?}", self.names.like(heading.map_or("", String::as_str), "step"));
        let expect = expect.map(|sense| format!("expect: {}", Signal::Sense(sense)));
        block("State(", [name, block("entry: [", entry, "]")].into_iter().chain(expect), ")")
    }

    /// What sends a form is taken to be irreversible, unless it signs in: to ask once too often costs less.
    fn last_entry(&self, beats: &[Beat], at: usize, has_expect: bool) -> String {
        let beat = &self.beats[at];
        let mut steps = beats.iter().filter_map(Beat::step);
        let signs_in = steps.clone().any(|step| step.secrecy == Some(Secrecy::Login));
        let edits = steps.any(|step| !matches!(step.does, Verb::Click | Verb::DoubleClick | Verb::Press));
        let sends_form =
            beat.write.as_ref().is_some_and(|(write, _)| write.top_level || edits || beat.reply.is_some());
        let is_final = beat.presses() && (sounds_final(beat) || sends_form && !signs_in);
        match (is_final, has_expect) {
            (true, true) => self.entry(
                at,
                "Give this state a `verify`, or take `Irreversible` off if a repeat does no harm.",
                true,
            ),
            (true, false) => self.entry(
                at,
                "Nothing showed that this worked. Add an `expect`, and `Irreversible` around it.",
                false,
            ),
            _ if beat.presses() && beat.write.is_some() && !signs_in => self.entry(
                at,
                "This sent a write. Put `Irreversible` around it if a repeat would do harm.",
                false,
            ),
            _ => self.entry(at, "", false),
        }
    }

    /// The action of a beat, with any comments above it.
    fn entry(&self, at: usize, remark: &str, is_irreversible: bool) -> String {
        let beat = &self.beats[at];
        let words = self.inputs.glossary(&self.beats[..at]);
        let action = match &beat.deed {
            Deed::Goto(url) => self.goto(url),
            Deed::Move(step) => self.action(step, beat, &words, is_irreversible),
        };
        let Some(mut action) = action else {
            // The run must not pass over it, and go on as if it had been done.
            return "// What was done here could not be recorded. Put it in the place of this line.\nAssert(Expr(\"false\"))".into();
        };
        action = match beat.reply.as_deref().map(|text| self.inputs.answer(text)) {
            None => action,
            Some(None) => Action::Accept(action.into()),
            Some(Some(input)) => Action::Answer(action.into(), input.template()),
        };
        if is_irreversible {
            action = Action::Irreversible(action.into(), None);
        }
        let doubt = match beat.step().filter(|step| step.does != Verb::Press) {
            Some(step) if step.locator.as_ref().is_some_and(counts_places) => {
                "Only its position tells this element from others. See that it stays the same."
            }
            Some(step) if !step.proven => {
                "The page left before its frames said whether this fits something there too."
            }
            _ => "",
        };
        let comments = [doubt, remark].into_iter().filter(|it| !it.is_empty()).map(|it| format!("// {it}\n"));
        comments.chain([action.to_string()]).collect()
    }

    fn goto(&self, url: &str) -> Option<Action> {
        let mut url = Url::parse(url).ok()?;
        let query: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
        (url.set_username("").and(url.set_password(None))).ok()?;
        let origin = url.origin().ascii_serialization();
        let rest = url.as_str().strip_prefix(&origin)?.replace('{', "%7B");
        let start = if origin == self.site { "{{ site }}" } else { &origin };
        let tells = query.iter().chain([&rest]).any(|text| self.inputs.tell(text));
        (!tells).then(|| Action::Goto(Template(format!("{start}{rest}").into())))
    }

    fn action(&self, step: &Doing, beat: &Beat, words: &Glossary, is_irreversible: bool) -> Option<Action> {
        let text = || match self.inputs.find(step) {
            Some(input) => input.template(),
            None => self.secrets.template(&step.text),
        };
        if step.does == Verb::Press {
            return Some(Action::Press(text()));
        }
        let at = target(step.locator.as_ref()?, &self.secrets, words);
        Some(match step.does {
            Verb::Click if let Some(file) = &beat.download => Action::Download(at, words.template(file)),
            // An impatient second click on "Pay" is not to be repeated.
            Verb::DoubleClick if !is_irreversible => Action::DoubleClick(at),
            Verb::Click | Verb::DoubleClick => Action::Click(at),
            Verb::RightClick => Action::RightClick(at),
            Verb::Fill => Action::Fill(at, text()),
            Verb::Select => Action::Select(at, text()),
            Verb::Check => Action::Check(at),
            Verb::Uncheck => Action::Uncheck(at),
            Verb::Upload => Action::Upload(at, text()),
            Verb::Drag | Verb::Press => return None,
        })
    }
}

fn counts_places(locator: &Locator) -> bool {
    match locator {
        Locator::Within { outer, inner } => counts_places(outer) || counts_places(inner),
        other => matches!(other, Locator::Nth { .. }),
    }
}

fn sounds_final(beat: &Beat) -> bool {
    beat.step().is_some_and(|step| step.does != Verb::Press && sounds_irreversible(&step.name))
}

/// A locator as an author would write it. `labels` spells the names of controls, and `data` all other words.
pub(super) fn target(locator: &Locator, labels: &Glossary, data: &Glossary) -> Target {
    let spell = |words: &Glossary, pattern: &Pattern| words.template(&pattern.0.concat());
    let plain = |text: &str| Template(text.into());
    let inner = |locator| Box::new(target(locator, labels, data));
    match locator {
        Locator::Role { role, name } => match (role.as_str(), name) {
            ("button", Some(name)) => Target::Button(spell(labels, name)),
            ("link", Some(name)) => Target::Link(spell(data, name)),
            ("heading", Some(name)) => Target::Heading(spell(data, name)),
            (role, name) => Target::Role(plain(role), name.as_ref().map(|name| spell(data, name))),
        },
        Locator::Field { label } => Target::Field(spell(labels, label)),
        Locator::Text { words } => Target::Text(spell(data, words)),
        Locator::TestId { id } => Target::TestId(labels.template(id)),
        Locator::Css { selector } => Target::Css(plain(selector)),
        Locator::Within { outer, inner: part } => Target::Within(inner(outer), inner(part)),
        Locator::Having { target, words } => Target::Having(inner(target), spell(data, words)),
        Locator::Nth { target, n } => Target::Nth(inner(target), *n),
        Locator::Element { id } => Target::Element(id.clone()),
    }
}

/// Brackets with an item on each line.
fn block(open: &str, items: impl IntoIterator<Item = String>, close: &str) -> String {
    let items: String =
        items.into_iter().map(|item| format!("    {},\n", item.replace('\n', "\n    "))).collect();
    format!("{open}\n{items}{close}")
}
