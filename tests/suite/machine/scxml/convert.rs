//! Writes an SCXML chart as a workflow. Which transitions are taken, and the order of exits, actions and
//! entries, are left to the interpreter: that is what the cases test.
//!
//! An event from outside is a `PageEvent`, and one from inside is `Raised`. A state with no children waits
//! for an event that never comes, since it would complete otherwise.

use std::collections::BTreeSet;
use std::path::Path;

use roxmltree::Node;

use super::Lack;
use super::script::{JAVASCRIPT, assignments, expression};

type Text = Result<String, Lack>;

const NEVER: &str = r#"expect: Raised("(never)")"#;
const EVENT_DATA: Lack = "data in events, and the system variables";
const MESSAGES: Lack = "messages to other targets, and cancelling them";
const SEVERAL_TARGETS: Lack = "a transition with several targets";

struct Converter<'a> {
    root: Node<'a, 'a>,
    folder: &'a Path,
    outside: BTreeSet<&'a str>,
    inside: BTreeSet<String>,
    variables: BTreeSet<&'a str>,
}

/// The fields of a workflow, all but its name. `outside` are the events that the case sends.
pub fn workflow<'a>(root: Node<'a, 'a>, folder: &'a Path, outside: BTreeSet<&'a str>) -> Text {
    root.descendants().find_map(lack).map_or(Ok(()), Err)?;
    let all = |tag| root.descendants().filter(move |node| is(*node, tag));
    let sent = all("raise").chain(all("send")).filter_map(|node| constant(node, "event").map(String::from));
    let done = all("final").flat_map(|node| node.ancestors().skip(1).take(2)).filter_map(done_event);
    let variables = all("data").filter_map(|node| node.attribute("id")).collect();
    let it = Converter { root, folder, outside, inside: sent.chain(done).collect(), variables };

    let mut start = String::new();
    for data in all("data") {
        let value = expression(&it.source(data, "expr").unwrap_or("undefined".into()), &it.variables)?;
        start += &format!("Set({:?}, {value:?}), ", data.attribute("id").unwrap());
    }
    for state in all("history").filter_map(|history| history.parent()) {
        start += &flag("left", state, false);
    }
    start.extend(all("final").map(|state| flag("done", state, false)));
    start += &it.actions(root)?;
    // What is sent waits outside the chart, until its time has come and the raised events are through.
    let timer = |send: Node| {
        let delay = constant(send, "delay").map_or("1ms".into(), |delay| format!("0{delay}"));
        let (id, event) = (send.id().get(), constant(send, "event").unwrap());
        format!(r#"On(signal: Debounce(Raised("send {id}"), {delay:?}), actions: [Raise({event:?})]), "#)
    };
    Ok(format!(
        "timeout: \"1h\", on: [{}{}], states: [\nState(name: \"(start)\", entry: [{start}], {NEVER}, on: [{}]),{}]",
        all("send").map(timer).collect::<String>(),
        it.transitions(children(root, "transition"))?,
        it.edge("", Vec::new(), "", Some(it.initial(root)?))?,
        states(root).map(|state| it.state(state)).collect::<Text>()?,
    ))
}

/// What keeps a chart from being converted, as far as one element shows.
fn lack(node: Node) -> Option<Lack> {
    let has = |names: &[&str]| names.iter().any(|&name| node.has_attribute(name));
    let mut events = node.attribute("event").unwrap_or_default().split(' ');
    let reads_system =
        |value: &str| ["_event", "_sessionid", "_name", "_ioproc"].iter().any(|it| value.contains(it));
    let whole = node.document().root();
    Some(match node.tag_name().name() {
        "scxml" if whole.descendants().any(|it| is(it, "invoke")) => {
            "<invoke>: charts that exchange messages"
        }
        "transition" if events.any(|event| event.starts_with("error")) => "errors as events",
        "if" | "foreach" => "<if> and <foreach> among actions",
        "donedata" | "param" | "content" => EVENT_DATA,
        "send" if has(&["namelist"]) => EVENT_DATA,
        "send" if has(&["targetexpr", "typeexpr", "idlocation"]) => MESSAGES,
        "send" if node.attribute("target").is_some_and(|it| it != "#_internal") => MESSAGES,
        "send" if node.attribute("type").is_some_and(|it| !it.ends_with("#SCXMLEventProcessor")) => MESSAGES,
        "history" if node.descendants().any(|it| is(it, "raise")) => {
            "actions on the way to a history's default"
        }
        "cancel" => MESSAGES,
        "send"
            if constant(node, "event").is_none()
                || has(&["delayexpr"]) && constant(node, "delay").is_none() =>
        {
            "an event's name or delay from a variable"
        }
        "scxml" if node.attribute("binding") == Some("late") => "late binding of data",
        "log" => return None,
        _ if node.attributes().any(|it| reads_system(it.value())) => EVENT_DATA,
        _ => return None,
    })
}

impl<'a> Converter<'a> {
    fn state(&self, state: Node<'a, 'a>) -> Text {
        let script = |tag| children(state, tag).map(|block| self.actions(block)).collect::<Text>();
        let (mut entry, mut exit) = (script("onentry")?, script("onexit")?);
        let own: Vec<_> = children(state, "transition").collect();
        let (inner, outer) =
            own.split_at(own.iter().rposition(|&it| self.is_internal(it)).map_or(0, |at| at + 1));
        let mut on = self.transitions(outer.iter().copied())?;
        let mut inside: Vec<_> = states(state).collect();
        let mut body = String::new();
        if inside.is_empty() {
            body += NEVER;
            let is_last = |node: &Node| {
                !is(node.parent().unwrap(), "parallel")
                    || states(node.parent().unwrap()).last() == Some(*node)
            };
            let around = state.ancestors().take_while(|&node| node != self.root).take_while(is_last);
            entry.extend(
                around
                    .filter_map(|node| node.parent())
                    .filter(|&it| has_eventless(it))
                    .map(|it| flag("full", it, true)),
            );
            let done = done_event(state.parent().unwrap()).filter(|_| is(state, "final"));
            if let Some(event) = done {
                entry += &format!("Raise({event:?}), {}", flag("done", state, true));
                exit += &flag("done", state, false);
            }
        } else if is(state, "parallel") {
            body += &format!("regions: [{}]", inside.iter().map(|&it| self.state(it)).collect::<Text>()?);
            let finals: Vec<_> =
                inside.iter().filter_map(|&region| children(region, "final").next()).collect();
            if finals.len() == inside.len() {
                let guards: String =
                    finals.iter().map(|it| format!("Expr(\"done{}\"), ", it.id().get())).collect();
                on += &format!(
                    "On(guard: All([{guards}]), actions: [Raise({:?})]), ",
                    done_event(state).unwrap()
                );
            }
        } else {
            let first = self.first_child(state)?;
            inside.sort_by_key(|&child| child != first);
            body += &format!("states: [{}]", inside.iter().map(|&it| self.state(it)).collect::<Text>()?);
            // An internal transition leaves a state's children and not the state, so it stands between the two.
            if !inner.is_empty() {
                let on = self.transitions(inner.iter().copied())?;
                body = format!(r#"states: [State(name: "(inside)", on: [{on}], {body})]"#);
            }
            let initial = children(state, "initial").flat_map(|it| children(it, "transition"));
            entry += &initial.map(|it| self.actions(it)).collect::<Text>()?;
        }
        if has_eventless(state) {
            entry += &flag("full", state, false);
        }
        if let Some(history) = self.history(state)? {
            exit += &flag("left", state, true);
            body += if history.attribute("type") == Some("deep") {
                ", history: Deep"
            } else {
                ", history: Shallow"
            };
        }
        Ok(format!(
            "\nState(name: {:?}, entry: [{entry}], exit: [{exit}], on: [{on}], {body}),",
            name_of(state)
        ))
    }

    fn transitions(&self, transitions: impl Iterator<Item = Node<'a, 'a>>) -> Text {
        transitions.map(|transition| self.transition(transition)).collect()
    }

    fn transition(&self, transition: Node<'a, 'a>) -> Text {
        let state = transition.parent().unwrap();
        let mut target = transition.attribute("target").map(|id| self.find(id)).transpose()?;
        let mut guards = Vec::from_iter(transition.attribute("cond").map(|it| self.guard(it)).transpose()?);
        let signal = transition.attribute("event").map(|patterns| self.signal(patterns)).unwrap_or_default();
        if signal.is_empty() && has_eventless(state) {
            // A parent's guard is tried before its children are entered. SCXML tries it after.
            guards.insert(0, format!("Expr(\"full{}\")", state.id().get()));
        } else if signal.is_empty()
            && target.is_none()
            && state.children().all(|it| !it.is_element() || is(it, "transition"))
        {
            // An `On` with no signal and no target is taken once. SCXML takes it for as long as it holds.
            target = Some(state);
        }
        self.edge(&signal, guards, &self.actions(transition)?, target)
    }

    /// History belongs to a state here, and to a transition in SCXML. So a transition that is not to recall
    /// anything names the child.
    fn edge(&self, signal: &str, guards: Vec<String>, actions: &str, target: Option<Node<'a, 'a>>) -> Text {
        let write = |guards: &[String], target: Option<Node>| {
            let guard = if guards.is_empty() {
                String::new()
            } else {
                format!("guard: All([{}]), ", guards.join(", "))
            };
            let to = target.map(|target| format!("to: {:?}", self.path(target))).unwrap_or_default();
            format!("On({signal}{guard}actions: [{actions}], {to}), ")
        };
        Ok(match target {
            Some(history) if is(history, "history") => {
                let state = history.parent().unwrap();
                let has_past = [&guards[..], &[format!("Expr(\"left{}\")", state.id().get())]].concat();
                write(&has_past, Some(state)) + &write(&guards, Some(self.initial(history)?))
            }
            Some(state) if self.history(state)?.is_some_and(|it| self.initial(state) != Ok(it)) => {
                write(&guards, Some(self.initial(state)?))
            }
            target => write(&guards, target),
        })
    }

    /// A case has only so many events, so a pattern is the list of those that it matches.
    fn signal(&self, patterns: &str) -> String {
        let matches = |event: &&str| {
            let mut stems =
                patterns.split_whitespace().map(|it| it.trim_end_matches('*').trim_end_matches('.'));
            stems.any(|stem| stem.is_empty() || format!("{event}.").starts_with(&format!("{stem}.")))
        };
        let outside = self.outside.iter().copied().filter(matches).map(|it| format!("PageEvent({it:?})"));
        let inside =
            self.inside.iter().map(String::as_str).filter(matches).map(|it| format!("Raised({it:?})"));
        match &outside.chain(inside).collect::<Vec<_>>()[..] {
            [] => r#"signal: Raised("(never)"), "#.into(),
            [only] => format!("signal: {only}, "),
            several => format!("signal: Any([{}]), ", several.join(", ")),
        }
    }

    fn guard(&self, condition: &str) -> Text {
        if let Some(inner) = condition.strip_prefix("!In(") {
            return Ok(format!("Not({})", self.guard(&format!("In({inner}"))?));
        }
        match condition.strip_prefix("In('").and_then(|rest| rest.strip_suffix("')")) {
            Some(id) if is(self.find(id)?, "history") => Ok(r#"Expr("false")"#.into()),
            Some(id) => Ok(format!("In({:?})", self.path(self.find(id)?))),
            None => Ok(format!("Expr({:?})", expression(condition, &self.variables)?)),
        }
    }

    fn actions(&self, block: Node) -> Text {
        let action = |node: Node| match node.tag_name().name() {
            "send" if !node.has_attribute("target") => Ok(format!("Raise(\"send {}\"), ", node.id().get())),
            "raise" | "send" => Ok(format!("Raise({:?}), ", constant(node, "event").unwrap())),
            "script" => assignments(&self.source(node, "").ok_or(JAVASCRIPT)?, &self.variables),
            "assign" => {
                let (name, value) = (node.attribute("location").unwrap(), self.source(node, "expr"));
                assignments(&format!("{name} = {}", value.ok_or(JAVASCRIPT)?), &self.variables)
            }
            _ => Ok(String::new()),
        };
        block.children().map(action).collect()
    }

    /// The code of an element: in an attribute, in a file or as its text.
    fn source(&self, node: Node, attribute: &str) -> Option<String> {
        match node.attribute("src") {
            Some(file) => std::fs::read_to_string(self.folder.join(file.trim_start_matches("file:"))).ok(),
            None => node.attribute(attribute).or(node.text()).map(String::from),
        }
    }

    /// Where a state or a history begins.
    fn initial(&self, state: Node<'a, 'a>) -> Result<Node<'a, 'a>, Lack> {
        let holder = if is(state, "history") { Some(state) } else { children(state, "initial").next() };
        let target = holder.and_then(|it| children(it, "transition").next()?.attribute("target"));
        match state.attribute("initial").or(target) {
            Some(id) => self.find(id),
            None => Ok(states(state).next().unwrap()),
        }
    }

    fn first_child(&self, state: Node<'a, 'a>) -> Result<Node<'a, 'a>, Lack> {
        let first = self.initial(state)?;
        let first = if is(first, "history") { self.initial(first)? } else { first };
        Some(first).filter(|it| it.parent() == Some(state)).ok_or("an initial state that is not a child")
    }

    /// The history of a state that something leads to.
    fn history(&self, state: Node<'a, 'a>) -> Result<Option<Node<'a, 'a>>, Lack> {
        let is_used = |history: &Node| {
            let mut targets =
                self.root.descendants().filter_map(|it| it.attribute("target").or(it.attribute("initial")));
            targets.any(|id| Some(id) == history.attribute("id"))
        };
        match children(state, "history").filter(is_used).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err("both kinds of history in one state"),
        }
    }

    fn is_internal(&self, transition: Node) -> bool {
        let state = transition.parent().unwrap();
        let target = transition.attribute("target").and_then(|id| self.find(id).ok());
        transition.attribute("type") == Some("internal")
            && is(state, "state")
            && target.is_some_and(|target| target.ancestors().skip(1).any(|it| it == state))
    }

    fn find(&self, id: &str) -> Result<Node<'a, 'a>, Lack> {
        self.root.descendants().find(|node| node.attribute("id") == Some(id)).ok_or(SEVERAL_TARGETS)
    }

    fn path(&self, state: Node) -> String {
        match state.parent().filter(|&parent| parent != self.root) {
            None => name_of(state),
            Some(parent) if children(parent, "transition").any(|it| self.is_internal(it)) => {
                format!("{}.(inside).{}", self.path(parent), name_of(state))
            }
            Some(parent) => format!("{}.{}", self.path(parent), name_of(state)),
        }
    }
}

/// A dot would join names into a path.
pub fn name(id: &str) -> String {
    id.replace('.', "_")
}

fn name_of(state: Node) -> String {
    state.attribute("id").map_or_else(|| format!("({})", state.id().get()), name)
}

/// An attribute, or its twin that takes an expression if that is a string.
fn constant<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attribute(name)
        .or_else(|| node.attribute(&*format!("{name}expr"))?.strip_prefix('\'')?.strip_suffix('\''))
}

fn done_event(state: Node) -> Option<String> {
    Some(format!("done.state.{}", state.attribute("id")?))
}

fn flag(what: &str, state: Node, value: bool) -> String {
    format!("Set(\"{what}{}\", \"{value}\"), ", state.id().get())
}

/// Whether a state has children, and a transition with no event.
fn has_eventless(state: Node) -> bool {
    states(state).next().is_some() && children(state, "transition").any(|it| !it.has_attribute("event"))
}

fn is(node: Node, tag: &str) -> bool {
    node.tag_name().name() == tag
}

fn children<'a>(node: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |&child| is(child, tag))
}

fn states<'a>(node: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(|&child| ["state", "parallel", "final"].iter().any(|tag| is(child, tag)))
}
