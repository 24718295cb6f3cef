//! Reads what a file says of itself: its name, inputs, outputs and allowances.

use indexmap::IndexSet;
use minijinja::value::Serde;

use super::syntax::Fields;
use super::{Node, Reader};
use crate::chart::limits::{DEFAULT_PLANNER_CALLS, DEFAULT_STEPS};
use crate::chart::{Budget, Input, InputKind};
use crate::model::{OriginRule, Pattern, Value};

const FIELDS: &[&str] = &[
    "name", "about", "inputs", "defaults", "outputs", "allow", "budget", "planner", "timeout", "on",
    "handlers", "session", "states",
];

const KINDS: &[(&str, InputKind)] = &[
    ("Text", InputKind::Text),
    ("Url", InputKind::Url),
    ("Secret", InputKind::Secret),
    ("Number", InputKind::Number),
    ("Bool", InputKind::Bool),
    ("List", InputKind::List),
];

impl<'a> Reader<'a> {
    pub(super) fn workflow(&mut self) -> Option<()> {
        let source = self.source;
        let node = Node::root(source).map_err(|(at, why)| _ = self.error(Node(&source[at]), why)).ok()?;
        let fields = self.record(node, "Workflow", FIELDS)?;

        let name = self.required(&fields, "name");
        self.flow.name = name.and_then(|name| self.literal(name, "a workflow's name")).unwrap_or_default();
        self.inputs(&fields);
        for output in self.list(fields.get("outputs")) {
            let Some(name) = self.string(output) else { continue };
            self.mentions.outputs.push((name.clone(), self.span(output)));
            self.flow.outputs.push(name);
        }
        for origin in self.list(fields.get("allow")) {
            let origin = self.origin(origin);
            self.flow.allow.extend(origin);
        }
        self.flow.budget = fields.get("budget").and_then(|budget| self.budget(budget)).unwrap_or_default();
        self.flow.may_write = fields.get("planner").and_then(|it| self.may_write(it)).unwrap_or_default();

        let (root, span) = (self.flow.root, self.span(node));
        let state = &mut self.states[root.0 as usize];
        (state.name, state.span) = (self.flow.name.clone(), span);
        self.fill_state(root, &fields, None);
        if self.flow.by_path.is_empty() && !self.mentions.has_gaps {
            self.error(node, "this workflow has no states").help(r#"add `states: [State(name: "start")]`"#);
        }
        self.flow.allow = self.flow.allow.drain(..).collect::<IndexSet<_>>().into_iter().collect();
        Some(())
    }

    fn inputs(&mut self, fields: &Fields<'a>) {
        for (_, (name, kind)) in self.map(fields.get("inputs")) {
            let name = self.variable(name);
            let kind = self.choice(kind, "input type", KINDS).unwrap_or(InputKind::Text);
            self.flow.inputs.insert(name, Input { kind, default: None });
        }
        for (name, (key, value)) in self.map(fields.get("defaults")) {
            let Some(kind) = self.flow.inputs.get(&name).map(|input| input.kind) else {
                let near = self.findings.nearest(&name, self.flow.inputs.keys().map(String::as_str));
                self.findings
                    .error(self.span(key), format!("`{name}` has a default, and is not an input"))
                    .help("name it in `inputs`, with its type")
                    .suggest(near);
                continue;
            };
            if kind == InputKind::Secret {
                let span = self.span(value);
                self.flow.secrets.push(span.start as usize..span.end as usize);
            }
            let Some(json) = self.scalar::<serde_json::Value>(value, "a plain value") else { continue };
            match kind.accept(&Value::from(Serde(json))) {
                Ok(default) => self.flow.inputs[&name].default = Some(default),
                Err(why) => _ = self.error(value, format!("the default of `{name}` {why}")),
            }
        }
    }

    fn origin(&mut self, node: Node) -> Option<String> {
        let origin = self.literal(node, "an allowed origin")?;
        let past_host = origin.trim().trim_end_matches('/').splitn(3, '/').nth(2).unwrap_or_default();
        match OriginRule::parse(&origin) {
            None => {
                self.error(node, format!("{origin:?} is not an origin")).help(
                    r#"write a scheme and a host, with `*` only for the subdomains or the port: "https://*.example.com""#,
                );
            }
            Some(rule) if past_host.contains(['/', '?', '#', '@']) => {
                self.error(node, format!("this is more than an origin, and would allow all of {rule}"))
                    .help(format!(r#"if that is what you mean, write "{rule}""#));
            }
            Some(_) => {}
        }
        Some(origin)
    }

    fn budget(&mut self, node: Node<'a>) -> Option<Budget> {
        let fields = self.record(node, "Budget", &["irreversible", "planner_calls", "steps"])?;
        self.mentions.states_its_budget = fields.get("irreversible").is_some();
        Some(Budget {
            irreversible: self.count(fields.get("irreversible")).unwrap_or(0),
            planner_calls: self.count(fields.get("planner_calls")).unwrap_or(DEFAULT_PLANNER_CALLS),
            steps: self.count(fields.get("steps")).unwrap_or(DEFAULT_STEPS),
        })
    }

    fn may_write(&mut self, node: Node<'a>) -> Option<Vec<Pattern>> {
        let fields = self.record(node, "Planner", &["may_write"])?;
        let patterns = self.list(fields.get("may_write")).into_iter();
        patterns
            .map(|it| Some(Pattern::with_wildcards(&self.literal(it, "a pattern of `may_write`")?)))
            .collect()
    }
}
