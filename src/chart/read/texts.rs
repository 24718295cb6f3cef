//! Reads the strings that have a meaning of their own: templates, expressions, URLs, scripts and names.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use regex::Regex;

use super::{Node, Reader};
use crate::chart::render::{Program, Syntax, literal_start};
use crate::model::{Chord, Expression, Template};

/// Words that an expression would not read as a variable.
const KEYWORDS: &[&str] =
    &["true", "True", "false", "False", "none", "None", "and", "or", "not", "in", "is", "if", "else", "self"];

impl<'a> Reader<'a> {
    pub(super) fn template(&mut self, node: Node) -> Template {
        let template = Template(self.string(node).unwrap_or_default().into());
        if template.as_literal().is_none() {
            self.compile(node, &template.0, Syntax::Template);
        }
        template
    }

    pub(super) fn expression(&mut self, node: Node) -> Expression {
        let source = self.scalar::<String>(node, r#"an expression in double quotes, such as "n + 1""#);
        Expression(
            source
                .map(Arc::from)
                .inspect(|it| self.compile(node, it, Syntax::Expression))
                .unwrap_or_default(),
        )
    }

    /// A map of templates, which may be left out.
    pub(super) fn templates(&mut self, node: Option<Node<'a>>) -> IndexMap<String, Template> {
        self.map(node).into_iter().map(|(name, (_, value))| (name, self.template(value))).collect()
    }

    /// An address to go to. An origin that is spelled out is thereby allowed.
    pub(super) fn url(&mut self, node: Node) -> Template {
        let template = self.template(node);
        let start = literal_start(&template.0).trim_start();
        let is_whole = template.as_literal().is_some();
        let host_is_whole = start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?', '#']));
        if is_whole || host_is_whole || start.starts_with('/') {
            match url::Url::parse(start) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => {
                    self.flow.allow.push(url.origin().ascii_serialization());
                }
                Err(why) if node.parse::<String>().is_some() => {
                    self.error(node, format!("this is not a whole URL: {why}"))
                        .help("start it with https://, or with an input such as {{ site }}");
                }
                _ => {}
            }
        }
        template
    }

    /// What `Press` takes.
    pub(super) fn keys(&mut self, node: Node) -> Template {
        let template = self.template(node);
        let literal = template.as_literal().filter(|_| node.parse::<String>().is_some());
        if let Some(Err(why)) = literal.map(str::parse::<Chord>) {
            self.error(node, why.to_string());
        }
        template
    }

    /// The body of a JavaScript function.
    pub(super) fn script(&mut self, node: Node) -> String {
        static INSERTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{\s*([A-Za-z_][0-9A-Za-z_]*)[^{};=]*\}\}").expect("it is valid")
        });
        for found in INSERTION.captures_iter(node.0) {
            let span = self.span(Node(found.get_match().as_str()));
            self.mentions.in_scripts.push((found[1].to_owned(), span));
        }
        self.string(node).unwrap_or_default()
    }

    /// Text that is taken as it stands, where one might expect a template.
    pub(super) fn literal(&mut self, node: Node, what: &str) -> Option<String> {
        let text = self.string(node)?;
        if text.trim().is_empty() {
            self.error(node, format!("{what} cannot be empty"));
        } else if text.contains("{{") {
            self.error(node, format!("{what} is taken as written, and cannot hold `{{{{ }}}}`"));
        } else {
            return Some(text);
        }
        None
    }

    /// The name of a variable that is given a value here.
    pub(super) fn variable(&mut self, node: Node) -> String {
        let Some(name) = self.string(node) else { return String::new() };
        if !is_variable_name(&name) {
            self.error(node, format!("{name:?} cannot be the name of a variable")).help(
                "use the letters a to z, digits and `_`, start with a letter, and avoid words like `in`",
            );
        }
        self.mentions.assigned.insert(name.clone());
        name
    }

    fn compile(&mut self, node: Node, source: &Arc<str>, syntax: Syntax) {
        match Program::of(source, syntax) {
            Ok(program) => {
                for name in &program.variables {
                    self.mentions.variables.push((name.clone(), self.span(word_in(node, name))));
                }
                for flaw in &program.flaws {
                    let finding = self.error(word_in(node, &flaw.word), &flaw.message);
                    finding.suggest(flaw.near);
                }
            }
            Err(error) => {
                let finding = self.error(node, error.to_string());
                if syntax == Syntax::Expression {
                    finding.help(
                        "an expression needs no `{{ }}`, and text in it needs quotes of its own: \"'a' ~ b\"",
                    );
                }
            }
        }
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(is_word_char)
        && !KEYWORDS.contains(&name)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The first place where a string's code has this word, else the whole string.
fn word_in<'a>(node: Node<'a>, word: &str) -> Node<'a> {
    // Past this length the search would cost more than the narrower underline is worth.
    let text = if node.0.len() < 2000 { node.0 } else { "" };
    let code = &text[text.find("{{").into_iter().chain(text.find("{%")).min().unwrap_or(0)..];
    let stands_alone = |&(at, _): &(usize, &str)| {
        !code[..at].ends_with(is_word_char) && !code[at + word.len()..].starts_with(is_word_char)
    };
    code.match_indices(word).find(stands_alone).map_or(node, |(_, found)| Node(found))
}
