//! Reads `Custom` and `Call`, and holds them to the Rust functions that they name.

use indexmap::IndexMap;

use super::{Node, Reader};
use crate::extension::{Extension, Kind};
use crate::model::{Action, Guard, Template};

impl<'a> Reader<'a> {
    pub(super) fn custom_guard(&mut self, args: &[Node<'a>]) -> Guard {
        let (name, arguments) = self.invocation(true, args);
        Guard::Custom(name, arguments)
    }

    pub(super) fn custom_action(&mut self, args: &[Node<'a>]) -> Action {
        let (name, arguments) = self.invocation(false, args);
        Action::Call(name, arguments, args.get(2).map(|&variable| self.variable(variable)))
    }

    /// The ledger goes by the wrapper, and whoever reads the workflow should see it too.
    pub(super) fn demand_irreversible(&mut self, node: Node, action: &Action) {
        if let Action::Call(name, ..) = action.core()
            && !action.is_irreversible()
            && Extension::of_sort(false).any(|it| it.name == name && it.kind == Kind::Irreversible)
        {
            self.error(node, format!("`{name}` cannot be taken back, and this call is not marked so"))
                .help("write `Irreversible(Call(…))`, as the last entry action of a state");
        }
    }

    fn invocation(&mut self, is_guard: bool, args: &[Node<'a>]) -> (String, IndexMap<String, Template>) {
        let name = self.literal(args[0], "a function's name");
        let function = name.as_deref().and_then(|name| self.function(args[0], is_guard, name));
        let mut arguments = IndexMap::new();
        let mut missing: Vec<_> = function.iter().flat_map(|it| it.parameters).collect();
        for (argument, (key, value)) in self.map(args.get(1).copied()) {
            let template = self.template(value);
            if let Some(function) = function {
                let meant = self.judge_argument(function, (&argument, key), (&template, value));
                missing.retain(|it| Some(it.name) != meant);
            }
            arguments.insert(argument, template);
        }
        let name = name.unwrap_or_default();
        for parameter in missing.iter().filter(|it| (it.fits)(&serde_json::Value::Null).is_err()) {
            self.error(args[0], format!("`{name}` needs the argument `{}`", parameter.name))
                .help(format!(r#"pass it after the name, as in `{{"{}": "…"}}`"#, parameter.name));
        }
        (name, arguments)
    }

    fn function(&mut self, node: Node, is_guard: bool, name: &str) -> Option<&'static Extension> {
        let sort = |is_guard| if is_guard { ("guard", "Custom") } else { ("action", "Call") };
        let ((own, _), (other, others_word)) = (sort(is_guard), sort(!is_guard));
        let mut namesakes = Extension::of_sort(is_guard).filter(|it| it.name == name);
        if let Some(function) = namesakes.next() {
            if namesakes.next().is_some() {
                self.error(node, format!("this program has more than one {own} named `{name}`"))
                    .help("rename one of the functions");
            }
            return Some(function);
        }
        let mut known: Vec<_> = Extension::of_sort(is_guard).map(|it| it.name).collect();
        known.sort_unstable();
        let help = match self.findings.nearest(name, known.iter().copied()) {
            _ if Extension::of_sort(!is_guard).any(|it| it.name == name) => {
                format!("there is a custom {other} of that name, for `{others_word}`")
            }
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => {
                format!("this program has none: use the one in which it is marked `#[rutter::{own}]`")
            }
            None => format!("this program has {}", known.join(", ")),
        };
        self.error(node, format!("unknown custom {own}: `{name}`")).help(help);
        None
    }

    /// Gives the parameter that the argument is for, or is likely meant for.
    fn judge_argument(
        &mut self,
        function: &Extension,
        (name, key): (&str, Node),
        (template, value): (&Template, Node),
    ) -> Option<&'static str> {
        let Some(parameter) = function.parameters.iter().find(|it| it.name == name) else {
            let known: Vec<_> = function.parameters.iter().map(|it| it.name).collect();
            let near = self.findings.nearest(name, known.iter().copied());
            self.error(key, format!("`{}` has no argument `{name}`", function.name))
                .help(format!("it takes {}", if known.is_empty() { "none".into() } else { known.join(", ") }))
                .suggest(near);
            return near;
        };
        // What is no string at all has been reported already.
        let literal = template.as_literal().filter(|_| value.parse::<String>().is_some());
        if let Some(Err(why)) = literal.map(|text| (parameter.fits)(&text.into())) {
            self.error(value, function.misfit(name, &why));
        }
        Some(parameter.name)
    }
}
