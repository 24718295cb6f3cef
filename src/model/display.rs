//! Writes the words of the language as an author would, on one line.

use std::fmt::{Display, Formatter, Result, Write, from_fn};
use std::time::Duration;

use indexmap::IndexMap;

use super::{Action, Expression, Guard, Http, Locator, Part, Pattern, Sense, Signal, Step, Target, Template};

/// Writes `Word(a, b)`, or a bare `Word`.
macro_rules! call {
    ($f:expr, $word:expr) => { $f.write_str($word) };
    ($f:expr, $word:expr, $($argument:expr),+) => {
        write!($f, "{}({})", $word, joined(&[$(&$argument as &dyn Display),+]))
    };
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        use Action::*;
        match self {
            Goto(url) => call!(f, "Goto", url),
            Back => call!(f, "Back"),
            Reload => call!(f, "Reload"),
            ScrollTo(target) => call!(f, "ScrollTo", target),
            Hover(target) => call!(f, "Hover", target),
            Click(target) => call!(f, "Click", target),
            DoubleClick(target) => call!(f, "DoubleClick", target),
            RightClick(target) => call!(f, "RightClick", target),
            Fill(target, text) => call!(f, "Fill", target, text),
            Type(target, text) => call!(f, "Type", target, text),
            Press(keys) => call!(f, "Press", keys),
            Select(target, option) => call!(f, "Select", target, option),
            Check(target) => call!(f, "Check", target),
            Uncheck(target) => call!(f, "Uncheck", target),
            Drag(from, to) => call!(f, "Drag", from, to),
            Upload(target, path) => call!(f, "Upload", target, path),
            Download(target, path) => call!(f, "Download", target, path),
            Accept(action) => call!(f, "Accept", action),
            Answer(action, text) => call!(f, "Answer", action, text),
            Read(var, target, Part::Content) => call!(f, "Read", quoted(var), target),
            Read(var, target, part) => call!(f, "Read", quoted(var), target, part),
            ReadAll(var, rows, columns) => {
                let column = |(name, (target, part)): (&String, &(_, _))| {
                    format!("{}: ({target}, {part})", quoted(name))
                };
                let columns: Vec<_> = columns.iter().map(column).collect();
                call!(f, "ReadAll", quoted(var), rows, format!("{{{}}}", joined(&columns)))
            }
            Screenshot(path) => call!(f, "Screenshot", path),
            Set(var, value) => call!(f, "Set", quoted(var), value),
            Js(var, source) => call!(f, "Js", quoted(var), quoted(source)),
            Assert(guard) => call!(f, "Assert", guard),
            Http(http) => http.fmt(f),
            ReadFile(var, path) => call!(f, "ReadFile", quoted(var), path),
            ListFiles(var, glob) => call!(f, "ListFiles", quoted(var), glob),
            WriteFile(path, text) => call!(f, "WriteFile", path, text),
            Ask(var, question) => call!(f, "Ask", quoted(var), question),
            Wait(signal) => call!(f, "Wait", signal),
            Goal(words) => call!(f, "Goal", words),
            Poll(steps, guard, interval) => call!(f, "Poll", list(steps), guard, duration(interval)),
            Raise(name) => call!(f, "Raise", quoted(name)),
            Run(file, inputs) => with_arguments(f, "Run", file, inputs),
            Call(name, arguments, None) => with_arguments(f, "Call", name, arguments),
            Call(name, arguments, Some(var)) => call!(f, "Call", quoted(name), map(arguments), quoted(var)),
            Irreversible(action, None) => call!(f, "Irreversible", action),
            Irreversible(action, Some(guard)) => call!(f, "Irreversible", action, guard),
            Undoable(action, undo) => call!(f, "Undoable", action, list(undo)),
            Reversible(action) => call!(f, "Reversible", action),
        }
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.action.fmt(f)
    }
}

impl Display for Http {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "Http(method: {}, url: {}", quoted(&self.method), self.url)?;
        if !self.headers.is_empty() {
            write!(f, ", headers: {}", map(&self.headers))?;
        }
        if let Some(json) = &self.json {
            write!(f, ", json: {json}")?;
        }
        if !self.accept.is_empty() {
            write!(f, ", accept: {}", list(&self.accept))?;
        }
        if let Some(var) = &self.into {
            write!(f, ", into: {}", quoted(var))?;
        }
        f.write_str(")")
    }
}

impl Display for Part {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Attr(name) => call!(f, "Attr", quoted(name)),
            Self::Optional(part) => call!(f, "Optional", part),
            Self::Content | Self::Value | Self::Href => write!(f, "{self:?}"),
        }
    }
}

impl Display for Signal {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Sense(sense) => sense.fmt(f),
            Self::Raised(name) => call!(f, "Raised", quoted(name)),
            Self::After(time) => call!(f, "After", duration(time)),
            Self::Timeout => call!(f, "Timeout"),
            Self::All(parts) => call!(f, "All", list(parts)),
            Self::Any(parts) => call!(f, "Any", list(parts)),
            Self::Debounce(signal, time) => call!(f, "Debounce", signal, duration(time)),
            Self::Throttle(signal, time) => call!(f, "Throttle", signal, duration(time)),
        }
    }
}

impl Display for Sense {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        use Sense::*;
        match self {
            Visible(target) => call!(f, "Visible", target),
            Hidden(target) => call!(f, "Hidden", target),
            Enabled(target) => call!(f, "Enabled", target),
            Focused(target) => call!(f, "Focused", target),
            InView(target) => call!(f, "InView", target),
            Url(pattern) => call!(f, "Url", pattern),
            Title(pattern) => call!(f, "Title", pattern),
            Store(script) => call!(f, "Store", script),
            Appears(target) => call!(f, "Appears", target),
            Changes(target) => call!(f, "Changes", target),
            Resizes(target) => call!(f, "Resizes", target),
            Response(pattern, None) => call!(f, "Response", pattern),
            Response(pattern, Some(status)) => call!(f, "Response", pattern, status),
            PageEvent(name) => call!(f, "PageEvent", name),
            Idle | PageError | Popup | Closed | Offline | Online | Crashed => write!(f, "{self:?}"),
        }
    }
}

impl Display for Guard {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Expr(expression) => call!(f, "Expr", expression),
            Self::Page(signal) => call!(f, "Page", signal),
            Self::In(state) => call!(f, "In", quoted(state)),
            Self::Custom(name, arguments) => with_arguments(f, "Custom", name, arguments),
            Self::Not(guard) => call!(f, "Not", guard),
            Self::All(guards) => call!(f, "All", list(guards)),
            Self::Any(guards) => call!(f, "Any", list(guards)),
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        use Target::*;
        match self {
            Button(name) => call!(f, "Button", name),
            Link(name) => call!(f, "Link", name),
            Heading(name) => call!(f, "Heading", name),
            Role(role, None) => call!(f, "Role", role),
            Role(role, Some(name)) => call!(f, "Role", role, name),
            Field(label) => call!(f, "Field", label),
            Text(words) => call!(f, "Text", words),
            TestId(id) => call!(f, "TestId", id),
            Css(selector) => call!(f, "Css", selector),
            Within(outer, inner) => call!(f, "Within", outer, inner),
            Having(target, words) => call!(f, "Having", target, words),
            Nth(target, n) => call!(f, "Nth", target, n),
            Element(id) => call!(f, "Element", quoted(&id.0)),
        }
    }
}

impl Display for Locator {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        use Locator::*;
        match self {
            Role { role, name: None } => call!(f, "Role", as_json(role)),
            Role { role, name: Some(name) } => match role.as_str() {
                "button" => call!(f, "Button", name),
                "link" => call!(f, "Link", name),
                "heading" => call!(f, "Heading", name),
                _ => call!(f, "Role", as_json(role), name),
            },
            Field { label } => call!(f, "Field", label),
            Text { words } => call!(f, "Text", words),
            TestId { id } => call!(f, "TestId", as_json(id)),
            Css { selector } => call!(f, "Css", as_json(selector)),
            Within { outer, inner } => call!(f, "Within", outer, inner),
            Having { target, words } => call!(f, "Having", target, words),
            Nth { target, n } => call!(f, "Nth", target, n),
            Element { id } => call!(f, "Element", as_json(&id.0)),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        as_json(&self.0.join("*")).fmt(f)
    }
}

impl Display for Template {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        quoted(&self.0).fmt(f)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        quoted(&self.0).fmt(f)
    }
}

/// For what is written, and so may be read again. RON lacks JSON's escapes for most control characters.
fn quoted(text: &str) -> impl Display {
    from_fn(move |f| {
        f.write_char('"')?;
        text.chars().try_for_each(|c| match c {
            '"' | '\\' | '\0'..' ' => c.escape_default().fmt(f),
            _ => f.write_char(c),
        })?;
        f.write_char('"')
    })
}

/// For what is rendered. JSON is a form that secrets are masked in, and Rust's own `{:?}` is not.
fn as_json(text: &str) -> impl Display {
    serde_json::Value::from(text)
}

fn duration(time: &Duration) -> impl Display {
    format!("\"{}\"", humantime::format_duration(*time))
}

fn joined(items: &[impl Display]) -> impl Display {
    from_fn(move |f| {
        items
            .iter()
            .enumerate()
            .try_for_each(|(at, item)| write!(f, "{}{item}", if at > 0 { ", " } else { "" }))
    })
}

fn list(items: &[impl Display]) -> impl Display {
    from_fn(move |f| write!(f, "[{}]", joined(items)))
}

fn map(entries: &IndexMap<String, Template>) -> impl Display {
    let entries: Vec<_> = entries.iter().map(|(name, value)| format!("{}: {value}", quoted(name))).collect();
    format!("{{{}}}", joined(&entries))
}

fn with_arguments(
    f: &mut Formatter<'_>,
    word: &str,
    name: &str,
    given: &IndexMap<String, Template>,
) -> Result {
    if given.is_empty() { call!(f, word, quoted(name)) } else { call!(f, word, quoted(name), map(given)) }
}
