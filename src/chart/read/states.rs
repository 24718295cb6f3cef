//! Reads states, with their transitions and interruptions.

use std::time::Duration;

use super::signals::Site;
use super::syntax::Fields;
use super::{List, Node, Reader, Usage};
use crate::chart::limits::MAX_NAME_CHARS;
use crate::chart::{
    Body, Destination, Edge, ForEach, Handler, History, Session, State, StateId, Tab, Then, Verify,
};
use crate::model::{Action, Sense, Signal};

const FIELDS: &[&str] = &[
    "name", "about", "entry", "exit", "expect", "on", "next", "end", "timeout", "retries", "states",
    "regions", "tab", "history", "for_each", "handlers", "session", "verify", "once",
];

impl<'a> Reader<'a> {
    /// Fills in a state, or a file's root, that has its name and place already. Its children follow it.
    pub(super) fn fill_state(&mut self, id: StateId, fields: &Fields<'a>, inherited: Option<Duration>) {
        self.state = id;
        let mut state = std::mem::take(&mut self.states[id.0 as usize]);
        state.about = fields.get("about").and_then(|about| self.string(about));
        state.timeout = fields.get("timeout").map(|timeout| self.period(timeout)).or(inherited);
        state.retries = self.count(fields.get("retries")).unwrap_or(0);
        state.entry = self.steps(fields.get("entry"), List::Entry);
        state.exit = self.steps(fields.get("exit"), List::Other("an `exit`"));
        state.expect = fields.get("expect").map(|signal| self.cue(signal));
        for edge in self.list(fields.get("on")) {
            state.on.extend(self.edge(edge, state.on.len()));
        }
        let tabs = [("New", Tab::New), ("Popup", Tab::Popup)];
        state.tab = fields.get("tab").and_then(|tab| self.choice(tab, "kind of tab", &tabs));
        let depths = [("Shallow", History::Shallow), ("Deep", History::Deep)];
        state.history =
            fields.get("history").and_then(|depth| self.choice(depth, "kind of history", &depths));
        state.for_each = fields.get("for_each").and_then(|pair| self.for_each(pair));
        state.handlers =
            self.list(fields.get("handlers")).into_iter().filter_map(|it| self.handler(it)).collect();
        state.session = fields.get("session").and_then(|session| self.session(session));
        state.verify = fields.get("verify").and_then(|verify| self.verify(verify));
        state.once = fields.get("once").map(|key| self.template(key));
        self.mentions.keys.extend(fields.get("once").map(|key| (id, self.span(key))));
        if let Some(next) = fields.get("next") {
            self.mention_state(next, Usage::Next);
        }

        state.body = self.body(id, &state, fields);
        state.last = StateId(self.states.len() as u32 - 1);
        if let (Some(history), Body::Leaf) = (fields.get("history"), &state.body) {
            self.error(history, "`history` remembers a child, and this state has none");
        }
        if let Some(goal) = state.entry.last().filter(|step| matches!(step.action, Action::Goal(_)))
            && (state.expect.is_none() || !state.children().is_empty())
        {
            self.findings
                .error(goal.span, "a state with a `Goal` needs an `expect`, and can have no children")
                .help("only the page can tell that the goal is reached: a model's word is not enough");
        }
        self.judge_irreversible(&state, fields);
        self.states[id.0 as usize] = state;
    }

    fn body(&mut self, id: StateId, state: &State, fields: &Fields<'a>) -> Body {
        let mut children = |field| -> Vec<_> {
            let nodes = self.list(fields.get(field));
            nodes.into_iter().filter_map(|node| self.child(node, id, state)).collect()
        };
        let (sequence, regions) = (children("states"), children("regions"));
        for pair in sequence.windows(2) {
            if let [(earlier, false), (later, _)] = *pair {
                self.states[earlier.0 as usize].next = Some(later);
            }
        }
        let ids = |children: Vec<(StateId, bool)>| children.into_iter().map(|(id, _)| id).collect();
        match (sequence.is_empty(), regions.is_empty()) {
            (true, true) => Body::Leaf,
            (false, true) => Body::Sequence(ids(sequence)),
            (true, false) => Body::Regions(ids(regions)),
            (false, false) => {
                self.mentions.has_gaps = true;
                self.findings
                    .error(state.span, "a state has either `states` or `regions`")
                    .help("put the regions into a child of their own");
                Body::Sequence(ids(sequence))
            }
        }
    }

    /// Reads a state, and tells whether it has `end: true`.
    fn child(&mut self, node: Node<'a>, parent_id: StateId, parent: &State) -> Option<(StateId, bool)> {
        let fields = self.record(node, "State", FIELDS)?;
        let id = StateId(self.states.len() as u32);
        let name_node = self.required(&fields, "name");
        let name = name_node.and_then(|name| self.state_name(name)).unwrap_or_else(|| format!("#{}", id.0));
        let path = if parent.path.is_empty() { name.clone() } else { format!("{}.{name}", parent.path) };
        if *self.flow.by_path.entry(path.clone()).or_insert(id) != id {
            self.error(name_node.unwrap_or(node), format!("there is already a state `{path}`"))
                .help("states in one list need different names");
        }
        self.flow.by_name.entry(name.clone()).or_default().push(id);
        self.states.push(State {
            name,
            path,
            span: self.span(node),
            parent: Some(parent_id),
            ..State::default()
        });
        self.fill_state(id, &fields, parent.timeout);

        let ends = self.flag(fields.get("end"));
        if let (true, Some(next)) = (ends, fields.get("next")) {
            self.error(next, "a state has either `next` or `end: true`");
        }
        Some((id, ends))
    }

    fn state_name(&mut self, node: Node) -> Option<String> {
        let name = self.literal(node, "a state's name")?;
        if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            self.error(node, format!("a state's name is one line of {MAX_NAME_CHARS} characters at most"))
                .help("say more in `about`");
            return None;
        }
        if name.contains('.') {
            self.error(node, "a state's name cannot have a dot")
                .help("dots join names into paths; use `-` or `_`");
        }
        Some(name)
    }

    fn edge(&mut self, node: Node<'a>, position: usize) -> Option<Edge> {
        let fields = self.record(node, "On", &["signal", "guard", "actions", "to", "fail", "refused"])?;
        if let Some(to) = fields.get("to") {
            self.mention_state(to, Usage::Edge(position));
            if fields.get("fail").is_some() {
                self.error(node, "an `On` has either `to` or `fail`");
            }
        }
        let edge = Edge {
            signal: fields.get("signal").map(|signal| self.signal(signal, Site::On)),
            guard: fields.get("guard").map(|guard| self.guard(guard)),
            actions: self.steps(fields.get("actions"), List::Other("an `On`")),
            destination: fields
                .get("fail")
                .map_or(Destination::Stay, |message| Destination::Fail(self.template(message))),
            refused: self.flag(fields.get("refused")),
            span: self.span(node),
        };
        if edge.refused && edge.signal.as_ref().map_or(edge.guard.is_none(), comes_with_time) {
            self.error(node, "only a sign from the site can show that it refused; the passing of time cannot")
                .help("the action may have gone through unanswered: take `refused` away, and add `verify` to find out");
        }
        Some(edge)
    }

    fn for_each(&mut self, node: Node<'a>) -> Option<ForEach> {
        match node.arguments().as_deref() {
            Some(&[var, items]) => Some(ForEach { var: self.variable(var), items: self.expression(items) }),
            _ => self.mismatch(node, r#"a variable and an expression, such as `("row", "rows")`"#),
        }
    }

    fn handler(&mut self, node: Node<'a>) -> Option<Handler> {
        let fields = self.record(node, "Handler", &["when", "actions", "then"])?;
        let ways = [("Continue", Then::Continue), ("Restart", Then::Restart)];
        Some(Handler {
            actions: self.steps(fields.get("actions"), List::Other("a handler")),
            then: fields
                .get("then")
                .and_then(|way| self.choice(way, "way to go on", &ways))
                .unwrap_or_default(),
            when: self.required(&fields, "when").map(|signal| self.cue(signal))?,
        })
    }

    fn session(&mut self, node: Node<'a>) -> Option<Session> {
        let fields = self.record(node, "Session", &["expired", "renew", "lifetime"])?;
        let renew = self.required(&fields, "renew");
        Some(Session {
            renew: self.steps(renew, List::Other("`renew`")),
            lifetime: fields.get("lifetime").map(|lifetime| self.period(lifetime)),
            expired: self.required(&fields, "expired").map(|signal| self.cue(signal))?,
        })
    }

    fn verify(&mut self, node: Node<'a>) -> Option<Verify> {
        let fields = self.record(node, "Verify", &["actions", "done", "not_done"])?;
        Some(Verify {
            actions: self.steps(fields.get("actions"), List::Other("`verify`")),
            not_done: fields.get("not_done").map(|signal| self.cue(signal)),
            done: self.required(&fields, "done").map(|signal| self.cue(signal))?,
        })
    }

    /// Checks that a state has what its irreversible action needs, or nothing that needs one.
    fn judge_irreversible(&mut self, state: &State, fields: &Fields) {
        let is_leaf = matches!(state.body, Body::Leaf);
        let Some(step) = state.entry.iter().find(|step| step.action.is_irreversible()) else {
            let stray = fields.get("verify").map(|verify| ("verify", self.span(verify))).into_iter();
            let refusals = state.on.iter().filter(|edge| edge.refused && is_leaf);
            for (field, span) in stray.chain(refusals.map(|edge| ("refused", edge.span))).collect::<Vec<_>>()
            {
                self.findings
                    .error(
                        span,
                        format!("`{field}` is about an irreversible action, and this state has none"),
                    )
                    .help("it belongs on the state whose `entry` ends with `Irreversible(…)`");
            }
            return;
        };
        if !is_leaf {
            self.findings
                .error(step.span, "a state with children cannot have an `Irreversible` action")
                .help("move the action into a child of its own");
        } else if state.expect.is_none() && !matches!(step.action.core(), Action::Http(_) | Action::Call(..))
        {
            self.findings
                .error(step.span, format!("`{}` has an irreversible action and no `expect`", state.name))
                .help("add the signal which shows that the action took place");
        } else if state.verify.is_none() {
            self.findings
                .warn(step.span, format!("`{}` has an irreversible action and no `verify`", state.name))
                .help("without it, a run that gets no answer has to pause and ask a person");
        }
    }
}

/// Whether waiting is enough to bring the signal about.
fn comes_with_time(signal: &Signal) -> bool {
    match signal {
        Signal::Timeout | Signal::After(_) | Signal::Sense(Sense::Idle) => true,
        Signal::All(parts) => parts.iter().all(comes_with_time),
        other => other.parts().iter().any(comes_with_time),
    }
}
