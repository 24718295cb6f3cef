//! Reads signals and guards.

use super::syntax::Form;
use super::{Node, Reader, Usage};
use crate::chart::Cue;
use crate::model::{Guard, Sense, Signal};

const SIGNALS: &[Form] = &[
    "Visible(target)",
    "Hidden(target)",
    "Enabled(target)",
    "Focused(target)",
    "InView(target)",
    "Url(pattern)",
    "Title(pattern)",
    "Idle",
    "Store(script)",
    "Appears(target)",
    "Changes(target)",
    "Resizes(target)",
    "Response(pattern, status?)",
    "PageEvent(name)",
    "PageError",
    "Popup",
    "Closed",
    "Offline",
    "Online",
    "Crashed",
    "Raised(name)",
    "After(duration)",
    "Timeout",
    "All([signals])",
    "Any([signals])",
    "Debounce(signal, duration)",
    "Throttle(signal, duration)",
];

const GUARDS: &[Form] = &[
    "Expr(expression)",
    "Page(signal)",
    "In(state)",
    "Custom(name, {arguments}?)",
    "Not(guard)",
    "All([guards])",
    "Any([guards])",
];

/// Where a signal stands, which limits what it may be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Site {
    /// The whole signal of an `On`.
    On,
    /// Directly in the `Any` that is the whole signal of an `On`.
    OnAlternative,
    /// In a `Page` guard.
    Guard,
    Elsewhere,
}

impl<'a> Reader<'a> {
    pub(super) fn cue(&mut self, node: Node<'a>) -> Cue {
        Cue { signal: self.signal(node, Site::Elsewhere), span: self.span(node) }
    }

    pub(super) fn signal(&mut self, node: Node<'a>, site: Site) -> Signal {
        let Some((word, args)) = self.call(node, "signal", SIGNALS) else {
            return Signal::Sense(Sense::Idle);
        };
        let inside = match site {
            Site::On if word == "Any" => Site::OnAlternative,
            Site::Guard => Site::Guard,
            _ => Site::Elsewhere,
        };
        let signal = match word {
            "Raised" => Signal::Raised(self.awaited_event(args[0])),
            "After" => Signal::After(self.duration(args[0])),
            "Timeout" => Signal::Timeout,
            "All" => Signal::All(self.members(args[0], |reader, part| reader.signal(part, inside))),
            "Any" => Signal::Any(self.members(args[0], |reader, part| reader.signal(part, inside))),
            "Debounce" => Signal::Debounce(self.signal(args[0], inside).into(), self.period(args[1])),
            "Throttle" => Signal::Throttle(self.signal(args[0], inside).into(), self.period(args[1])),
            _ => Signal::Sense(self.sense(word, &args)),
        };
        let can_hold = match &signal {
            Signal::Sense(sense) => sense.is_condition(),
            other => matches!(other, Signal::All(_) | Signal::Any(_)),
        };
        if site == Site::Guard && !can_hold {
            self.error(
                node,
                format!("a `Page` guard asks what holds now, and `{word}` is something that happens"),
            )
            .help("use Visible, Hidden, Enabled, Focused, InView, Url, Title, Idle or Store");
        } else if signal == Signal::Timeout && site == Site::Elsewhere {
            self.error(node, "`Timeout` can only be the signal of an `On`, alone or directly in its `Any`")
                .help(r#"to let some time pass, use `After("5s")`"#);
        }
        signal
    }

    fn sense(&mut self, word: &str, args: &[Node<'a>]) -> Sense {
        use Sense::*;
        self.mentions.uses_page = true;
        match word {
            "Visible" => Visible(self.target(args[0])),
            "Hidden" => Hidden(self.target(args[0])),
            "Enabled" => Enabled(self.target(args[0])),
            "Focused" => Focused(self.target(args[0])),
            "InView" => InView(self.target(args[0])),
            "Url" => Url(self.template(args[0])),
            "Title" => Title(self.template(args[0])),
            "Store" => Store(self.template(args[0])),
            "Appears" => Appears(self.target(args[0])),
            "Changes" => Changes(self.target(args[0])),
            "Resizes" => Resizes(self.target(args[0])),
            "Response" => Response(self.template(args[0]), args.get(1).map(|&status| self.status(status))),
            "PageEvent" => PageEvent(self.template(args[0])),
            "PageError" => PageError,
            "Popup" => Popup,
            "Closed" => Closed,
            "Offline" => Offline,
            "Online" => Online,
            "Crashed" => Crashed,
            _ => Idle,
        }
    }

    pub(super) fn guard(&mut self, node: Node<'a>) -> Guard {
        let Some((word, args)) = self.call(node, "guard", GUARDS) else { return Guard::All(Vec::new()) };
        match word {
            "Expr" => Guard::Expr(self.expression(args[0])),
            "Page" => Guard::Page(self.signal(args[0], Site::Guard)),
            "In" => Guard::In(self.mention_state(args[0], Usage::Guard)),
            "Custom" => self.custom_guard(&args),
            "Not" => Guard::Not(self.guard(args[0]).into()),
            "All" => Guard::All(self.members(args[0], Self::guard)),
            _ => Guard::Any(self.members(args[0], Self::guard)),
        }
    }

    /// The list of an `All` or an `Any`.
    fn members<T>(&mut self, node: Node<'a>, read: impl Fn(&mut Self, Node<'a>) -> T) -> Vec<T> {
        let members = self.list(Some(node));
        if members.is_empty() && node.0.starts_with('[') {
            self.error(node, "this list cannot be empty");
        }
        members.into_iter().map(|member| read(self, member)).collect()
    }

    fn awaited_event(&mut self, node: Node) -> String {
        let name = self.literal(node, "an event's name");
        self.mentions.awaited.extend(name.clone().zip(Some(self.span(node))));
        name.unwrap_or_default()
    }
}
