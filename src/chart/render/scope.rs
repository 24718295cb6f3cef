//! Renders the written words of a chart with the variables of a run.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::engine::{HOLE, RENDERING, Rendering};
use super::escape::Pieces;
use super::{Program, RenderError, Syntax, plain};
use crate::chart::limits::MAX_VALUE_BYTES;
use crate::model::{
    Action, Column, DialogReply, Expression, Gesture, Locator, Pattern, Probe, Sense, Target, Template,
    Value, Vars,
};

type Rendered<T> = Result<T, RenderError>;

/// All that a template or an expression can read.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub vars: &'a Vars,
    /// `page.url`, unless the workflow has a variable named `page`.
    pub url: &'a str,
    /// `page.title`.
    pub title: &'a str,
    /// The time for the `totp` filter.
    pub unix_time: u64,
    /// Takes each one-time code that `totp` makes, so that the caller can keep it secret.
    pub codes: &'a RefCell<Vec<String>>,
}

impl Scope<'_> {
    /// Text, with values as they are.
    pub fn text(&self, template: &Template) -> Rendered<String> {
        Ok(self.pieces(template)?.join())
    }

    /// An address, with each value percent-encoded unless it starts it.
    pub fn url(&self, template: &Template) -> Rendered<String> {
        Ok(self.escaped(template, Pieces::for_url)?.join())
    }

    /// A name, in which only the author's stars are wildcards.
    pub fn pattern(&self, template: &Template) -> Rendered<Pattern> {
        Ok(self.pieces(template)?.pattern())
    }

    /// An input for another file. A template that is one `{{ }}` and nothing else keeps its value's type.
    pub fn argument(&self, template: &Template) -> Rendered<Value> {
        let pieces = self.pieces(template)?;
        let is_one_tag = template.0.starts_with("{{") && pieces.texts.iter().all(String::is_empty);
        match pieces.values.as_slice() {
            [only] if is_one_tag && !only.value.is_undefined() => {
                plain(&only.value).map_err(|why| RenderError::new(&template.0, why))
            }
            _ => Ok(pieces.join().into()),
        }
    }

    /// A value that holds only what JSON can.
    pub fn value(&self, expression: &Expression) -> Rendered<Value> {
        let (_, value, _) = self.run(&expression.0, Syntax::Expression)?;
        plain(&value.unwrap_or_default()).map_err(|why| RenderError::new(&expression.0, why))
    }

    /// Whether an expression holds. `false`, `none`, zero and anything empty do not.
    pub fn truth(&self, expression: &Expression) -> Rendered<bool> {
        Ok(self.value(expression)?.is_true())
    }

    pub fn locator(&self, target: &Target) -> Rendered<Locator> {
        let role = |role: &str, name: Option<&Template>| {
            Ok(Locator::Role {
                role: role.to_lowercase(),
                name: name.map(|it| self.pattern(it)).transpose()?,
            })
        };
        let boxed = |target| self.locator(target).map(Box::new);
        Ok(match target {
            Target::Button(name) => role("button", Some(name))?,
            Target::Link(name) => role("link", Some(name))?,
            Target::Heading(name) => role("heading", Some(name))?,
            Target::Role(kind, name) => role(&self.text(kind)?, name.as_ref())?,
            Target::Field(label) => Locator::Field { label: self.pattern(label)? },
            Target::Text(words) => Locator::Text { words: self.words(words)? },
            Target::TestId(id) => Locator::TestId { id: self.text(id)? },
            Target::Css(selector) => {
                Locator::Css { selector: self.escaped(selector, Pieces::for_css)?.join() }
            }
            Target::Within(outer, inner) => Locator::Within { outer: boxed(outer)?, inner: boxed(inner)? },
            Target::Having(target, words) => {
                Locator::Having { target: boxed(target)?, words: self.words(words)? }
            }
            Target::Nth(target, n) => Locator::Nth { target: boxed(target)?, n: *n },
            Target::Element(id) => Locator::Element { id: id.clone() },
        })
    }

    pub fn probe(&self, sense: &Sense) -> Rendered<Probe> {
        let url_pattern = |template| self.escaped(template, Pieces::for_url).map(Pieces::pattern);
        Ok(match sense {
            Sense::Visible(target) => Probe::Visible(self.locator(target)?),
            Sense::Hidden(target) => Probe::Hidden(self.locator(target)?),
            Sense::Enabled(target) => Probe::Enabled(self.locator(target)?),
            Sense::Focused(target) => Probe::Focused(self.locator(target)?),
            Sense::InView(target) => Probe::InView(self.locator(target)?),
            Sense::Url(pattern) => Probe::Url(url_pattern(pattern)?),
            Sense::Title(pattern) => Probe::Title(self.pattern(pattern)?),
            Sense::Idle => Probe::Idle,
            Sense::Store(script) => Probe::Store(self.escaped(script, Pieces::for_script)?.join()),
            Sense::Appears(target) => Probe::Appears(self.locator(target)?),
            Sense::Changes(target) => Probe::Changes(self.locator(target)?),
            Sense::Resizes(target) => Probe::Resizes(self.locator(target)?),
            Sense::Response(pattern, status) => Probe::Response(url_pattern(pattern)?, *status),
            Sense::PageEvent(name) => Probe::PageEvent(self.text(name)?),
            Sense::PageError => Probe::PageError,
            Sense::Popup => Probe::Popup,
            Sense::Closed => Probe::Closed,
            Sense::Offline => Probe::Offline,
            Sense::Online => Probe::Online,
            Sense::Crashed => Probe::Crashed,
        })
    }

    /// What an action asks of a tab, whatever is wrapped around it. Paths are as the author wrote them.
    pub fn gesture(&self, action: &Action) -> Rendered<Option<(Gesture, DialogReply)>> {
        let at = |target| self.locator(target);
        let gesture = match action.core() {
            Action::Goto(url) => Gesture::Goto(self.url(url)?),
            Action::Back => Gesture::Back,
            Action::Reload => Gesture::Reload,
            Action::ScrollTo(target) => Gesture::ScrollTo(at(target)?),
            Action::Hover(target) => Gesture::Hover(at(target)?),
            Action::Click(target) => Gesture::Click(at(target)?),
            Action::DoubleClick(target) => Gesture::DoubleClick(at(target)?),
            Action::RightClick(target) => Gesture::RightClick(at(target)?),
            Action::Fill(target, text) => Gesture::Fill(at(target)?, self.text(text)?),
            Action::Type(target, text) => Gesture::Type(at(target)?, self.text(text)?),
            Action::Press(keys) => Gesture::Press(self.text(keys)?),
            Action::Select(target, option) => Gesture::Select(at(target)?, self.pattern(option)?),
            Action::Check(target) => Gesture::Check(at(target)?, true),
            Action::Uncheck(target) => Gesture::Check(at(target)?, false),
            Action::Drag(from, to) => Gesture::Drag(at(from)?, at(to)?),
            Action::Upload(target, path) => Gesture::Upload(at(target)?, self.text(path)?.into()),
            Action::Download(target, path) => Gesture::Download(at(target)?, self.text(path)?.into()),
            Action::Read(_, target, part) => Gesture::Read(at(target)?, part.clone()),
            Action::ReadAll(_, rows, columns) => {
                let columns = columns.iter().map(|(name, (target, part))| {
                    Ok(Column { name: name.clone(), locator: at(target)?, part: part.clone() })
                });
                Gesture::ReadAll(at(rows)?, columns.collect::<Rendered<_>>()?)
            }
            Action::Screenshot(path) => Gesture::Screenshot(self.text(path)?.into()),
            Action::Js(_, source) => Gesture::Js { source: source.clone(), vars: self.vars_for(source)? },
            _ => return Ok(None),
        };
        let reply = action.layers().find_map(|layer| match layer {
            Action::Accept(_) => Some(Ok(DialogReply::Accept)),
            Action::Answer(_, text) => Some(self.text(text).map(DialogReply::Answer)),
            _ => None,
        });
        Ok(Some((gesture, reply.transpose()?.unwrap_or_default())))
    }

    /// A file pattern, in which only the author's `*`, `?` and `[ ]` are special.
    pub fn glob(&self, template: &Template) -> Rendered<String> {
        let mut pieces = self.pieces(template)?;
        for value in pieces.values.iter_mut().filter(|value| value.prepared_by.as_deref() != Some("safe")) {
            value.text = glob::Pattern::escape(&value.text);
        }
        Ok(pieces.join())
    }

    /// Words to look for within a text. Empty ones would be found everywhere.
    fn words(&self, template: &Template) -> Rendered<Pattern> {
        match self.pattern(template)? {
            Pattern(pieces) if pieces.len() == 1 && pieces[0].trim().is_empty() => {
                Err(RenderError::new(&template.0, "there are no words to look for"))
            }
            pattern => Ok(pattern),
        }
    }

    /// The variables that a script names as `vars.name`, or all if it uses `vars` in another way. So a page
    /// is not handed a secret that the script has no use for.
    fn vars_for(&self, script: &str) -> Rendered<serde_json::Value> {
        static USE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u:\b)vars(?-u:\b)(?:(?:\??\.|\[['"])([0-9A-Za-z_]+))?"#).expect("it is valid")
        });
        let named: Option<BTreeSet<_>> =
            USE.captures_iter(script).map(|it| Some(it.get(1)?.as_str())).collect();
        let is_used = |name: &str| named.as_ref().is_none_or(|named| named.contains(name));
        let used: BTreeMap<_, _> = self.vars.iter().filter(|(name, _)| is_used(name)).collect();
        serde_json::to_value(used).map_err(|why| RenderError::new(script, why.to_string()))
    }

    fn escaped(&self, template: &Template, escape: fn(Pieces) -> Result<Pieces, String>) -> Rendered<Pieces> {
        escape(self.pieces(template)?).map_err(|why| RenderError::new(&template.0, why))
    }

    fn pieces(&self, template: &Template) -> Rendered<Pieces> {
        if let Some(text) = template.as_literal() {
            return Ok(Pieces { texts: vec![text.to_owned()], values: Vec::new() });
        }
        let (output, _, rendering) = self.run(&template.0, Syntax::Template)?;
        let values = std::mem::take(&mut rendering.traces().insertions);
        let texts: Vec<_> = output.split(HOLE).map(String::from).collect();
        if output.len() + values.iter().map(|value| value.text.len()).sum::<usize>() > MAX_VALUE_BYTES {
            Err(RenderError::new(
                &template.0,
                format!("the text is larger than {} MiB", MAX_VALUE_BYTES >> 20),
            ))
        } else if texts.len() != values.len() + 1 {
            Err(RenderError::new(&template.0, "a recursive `loop()` must stand alone in its `{{ }}`"))
        } else {
            Ok(Pieces { texts, values })
        }
    }

    fn run(&self, source: &Arc<str>, syntax: Syntax) -> Rendered<(String, Option<Value>, Arc<Rendering>)> {
        let program = Program::of(source, syntax)?;
        let rendering = Arc::new(Rendering::at(self.unix_time));
        let page = || Value::from_pairs([("url", self.url), ("title", self.title)]);
        let look_up = |name: &String| {
            let value = self.vars.get(name).cloned().or_else(|| (name == "page").then(page))?;
            Some((Value::from(name), value))
        };
        let extra = (Value::from(RENDERING), Value::from_dyn_object(rendering.clone()));
        let outcome =
            program.run(Value::from_pairs(program.lookups.iter().filter_map(look_up).chain([extra])));
        self.codes.borrow_mut().append(&mut rendering.traces().codes);

        let is_unset = |name: &&String| !self.vars.contains_key(*name) && !super::is_built_in(name);
        let unset = || program.variables.iter().find(is_unset);
        let not_set = |name| RenderError::new(source, format!("`{name}` has no value yet"));
        match outcome {
            Ok((_, Some(value)))
                if value.is_undefined()
                    && let Some(name) = unset() =>
            {
                Err(not_set(name))
            }
            Ok((text, value)) => Ok((text, value, rendering)),
            Err(error) => Err(RenderError::from_engine(source, &error)),
        }
    }
}
