//! Reads actions, and judges what can be told of each from where it stands.

use super::signals::Site;
use super::syntax::Form;
use super::{List, Node, Reader, RunMention};
use crate::model::{Action, Http, Step, Steps, Target, sounds_irreversible};

const HTTP: Form = "Http(url: url)";

const ACTIONS: &[Form] = &[
    "Click(target)",
    "DoubleClick(target)",
    "RightClick(target)",
    "Goto(url)",
    "Back",
    "Reload",
    "ScrollTo(target)",
    "Hover(target)",
    "Fill(target, text)",
    "Type(target, text)",
    "Press(keys)",
    "Select(target, option)",
    "Check(target)",
    "Uncheck(target)",
    "Drag(target, target)",
    "Upload(target, path)",
    "Download(target, path)",
    "Accept(action)",
    "Answer(action, text)",
    "Read(variable, target, part?)",
    "ReadAll(variable, rows, {columns})",
    "Screenshot(path)",
    "Set(variable, expression)",
    "Js(variable, source)",
    "Assert(guard)",
    HTTP,
    "ReadFile(variable, path)",
    "ListFiles(variable, glob)",
    "WriteFile(path, text)",
    "Ask(variable, question)",
    "Wait(signal)",
    "Goal(words)",
    "Poll([actions], guard, interval)",
    "Raise(name)",
    "Run(file, {inputs}?)",
    "Call(name, {arguments}?, variable?)",
    "Irreversible(action, guard?)",
    "Undoable(action, [actions])",
    "Reversible(action)",
];

const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

impl<'a> Reader<'a> {
    /// A list of actions, which may be left out.
    pub(super) fn steps(&mut self, node: Option<Node<'a>>, list: List) -> Steps {
        let nodes = self.list(node);
        let mut steps = Vec::with_capacity(nodes.len());
        for (position, &node) in nodes.iter().enumerate() {
            let Some(action) = self.action(node, list) else { continue };
            self.mentions.uses_page |= action.uses_page();
            self.judge_effect(node, &action, list, position + 1 == nodes.len());
            self.demand_irreversible(node, &action);
            steps.push(Step { action, span: self.span(node) });
        }
        steps.into()
    }

    pub(super) fn action(&mut self, node: Node<'a>, list: List) -> Option<Action> {
        use Action::*;
        let form = self.form(node, "action", ACTIONS)?;
        if form == HTTP {
            return self.http(node).map(|http| Http(http.into()));
        }
        let (word, args) = self.arguments(node, form)?;
        Some(match word {
            "Goto" => Goto(self.url(args[0])),
            "Back" => Back,
            "Reload" => Reload,
            "ScrollTo" => ScrollTo(self.target(args[0])),
            "Hover" => Hover(self.target(args[0])),
            "Click" => Click(self.target(args[0])),
            "DoubleClick" => DoubleClick(self.target(args[0])),
            "RightClick" => RightClick(self.target(args[0])),
            "Fill" => Fill(self.target(args[0]), self.template(args[1])),
            "Type" => Type(self.target(args[0]), self.template(args[1])),
            "Press" => Press(self.keys(args[0])),
            "Select" => Select(self.target(args[0]), self.template(args[1])),
            "Check" => Check(self.target(args[0])),
            "Uncheck" => Uncheck(self.target(args[0])),
            "Drag" => Drag(self.target(args[0]), self.target(args[1])),
            "Upload" => Upload(self.target(args[0]), self.template(args[1])),
            "Download" => Download(self.target(args[0]), self.template(args[1])),
            "Accept" => Accept(self.action(args[0], list)?.into()),
            "Answer" => Answer(self.action(args[0], list)?.into(), self.template(args[1])),
            "Read" => Read(self.variable(args[0]), self.target(args[1]), self.part(args.get(2))),
            "ReadAll" => ReadAll(self.variable(args[0]), self.target(args[1]), self.columns(args[2])),
            "Screenshot" => Screenshot(self.template(args[0])),
            "Set" => Set(self.variable(args[0]), self.expression(args[1])),
            "Js" => Js(self.variable(args[0]), self.script(args[1])),
            "Assert" => Assert(self.guard(args[0])),
            "ReadFile" => ReadFile(self.variable(args[0]), self.template(args[1])),
            "ListFiles" => ListFiles(self.variable(args[0]), self.template(args[1])),
            "WriteFile" => WriteFile(self.template(args[0]), self.template(args[1])),
            "Ask" => Ask(self.variable(args[0]), self.template(args[1])),
            "Wait" => Wait(self.signal(args[0], Site::Elsewhere)),
            "Goal" => Goal(self.template(args[0])),
            "Poll" => Poll(
                self.steps(Some(args[0]), List::Other("a `Poll`")),
                self.guard(args[1]),
                self.period(args[2]),
            ),
            "Raise" => {
                let name = self.literal(args[0], "an event's name")?;
                self.mentions.raised.insert(name.clone());
                Raise(name)
            }
            "Run" => self.run(&args, list)?,
            "Call" => self.custom_action(&args),
            "Irreversible" => {
                Irreversible(self.action(args[0], list)?.into(), args.get(1).map(|&guard| self.guard(guard)))
            }
            "Undoable" => Undoable(self.action(args[0], list)?.into(), self.steps(Some(args[1]), List::Undo)),
            _ => Reversible(self.action(args[0], list)?.into()),
        })
    }

    fn run(&mut self, args: &[Node<'a>], list: List) -> Option<Action> {
        let mut given = Vec::new();
        for (name, (key, value)) in self.map(args.get(1).copied()) {
            given.push((name, self.span(key), self.template(value)));
        }
        let file = self.literal(args[0], "the file of a `Run`")?;
        let inputs = given.iter().map(|(name, _, value)| (name.clone(), value.clone())).collect();
        let span = self.span(args[0]);
        self.mentions.runs.push(RunMention { from: self.state, file: file.clone(), span, given, list });
        Some(Action::Run(file, inputs))
    }

    fn http(&mut self, node: Node<'a>) -> Option<Http> {
        let fields =
            self.record(node, node.name(), &["url", "method", "headers", "json", "accept", "into"])?;
        let json = fields.get("json").map(|json| self.expression(json));
        let method = match fields.get("method") {
            Some(method) => self.method(method),
            None if json.is_some() => "POST".to_owned(),
            None => "GET".to_owned(),
        };
        Some(Http {
            method,
            json,
            headers: self.templates(fields.get("headers")),
            accept: self.list(fields.get("accept")).into_iter().map(|status| self.status(status)).collect(),
            into: fields.get("into").map(|name| self.variable(name)),
            url: self.required(&fields, "url").map(|url| self.url(url))?,
        })
    }

    fn method(&mut self, node: Node) -> String {
        let Some(method) = self.string(node).map(|method| method.to_uppercase()) else {
            return String::new();
        };
        if !METHODS.contains(&method.as_str()) {
            self.error(node, format!("unknown HTTP method: `{method}`"))
                .help(format!("expected one of {}", METHODS.join(", ")));
        }
        method
    }

    /// Checks the wrappers of an action against each other, their core and their place.
    fn judge_effect(&mut self, node: Node, action: &Action, list: List, is_last: bool) {
        use Action::*;
        let layers = |test: fn(&Action) -> bool| action.layers().filter(|layer| test(layer)).count();
        let effects = layers(|layer| matches!(layer, Irreversible(..) | Undoable(..) | Reversible(_)));
        let replies = layers(|layer| matches!(layer, Accept(_) | Answer(..)));
        let reaches_page = action.drives_page() || matches!(action.core(), Js(..));

        if effects > 1 {
            self.error(node, "an action is only one of `Irreversible`, `Undoable` and `Reversible`");
        }
        if replies > 1 || replies == 1 && !reaches_page {
            self.error(node, "`Accept` and `Answer` go once around the action that opens the dialog")
                .help(r#"for example `Accept(Click(Button("Leave")))`"#);
        }
        if matches!(action.core(), Goal(_)) && (list != List::Entry || !is_last || action.wrapped().is_some())
        {
            self.error(node, "a `Goal` must be the last in the `entry` of a state, with nothing around it")
                .help("give it a state of its own, whose `expect` tells that it is reached");
        }
        if action.is_irreversible() {
            if !reaches_page && !matches!(action.core(), Http(_) | Call(..)) {
                self.error(
                    node,
                    "`Irreversible` goes around the one click, key press or request that does it",
                );
            } else if list != List::Entry || !is_last {
                self.error(node, "an `Irreversible` action must be the last in the `entry` of a state")
                    .help("give it a state of its own, whose `expect` tells that it took place");
            }
        } else if let (0, Click(target) | DoubleClick(target)) = (effects, action.core())
            && let Some(name) = name_of(target).filter(|name| sounds_irreversible(name))
            && list != List::Undo
        {
            self.findings
                .warn(self.span(node), format!("a click on {name:?} sounds as if it cannot be taken back"))
                .help("put `Irreversible(…)` around it so that it never happens twice, or `Reversible(…)` if it is harmless");
        }
    }
}

/// What the element is called, as the author wrote it.
fn name_of(target: &Target) -> Option<&str> {
    use Target::*;
    match target {
        Button(name) | Link(name) | Text(name) | TestId(name) | Role(_, Some(name)) => Some(&name.0),
        Within(_, inner) | Having(inner, _) | Nth(inner, _) => name_of(inner),
        _ => None,
    }
}
