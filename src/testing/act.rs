//! Plays the site for actions and guards: each succeeds at once, or does what a stub says.

use futures::FutureExt;
use serde_json::{Value as Json, json};

use super::host::{Open, value_of};
use super::stubs::{Names, Stubs};
use super::{Fault, Simulation, trace};
use crate::extension::{CALL_METHOD, Extension, Kind};
use crate::machine::{Context, Event, Hold, Job, Outcome, Task};
use crate::model::{Action, Control, ElementId, Guard, Hitch, Http, Overlay, Request, Signal};

/// What a task needs from the test before it can go on.
pub(super) enum Need {
    Value {
        name: String,
        is_reply: bool,
    },
    Verdict {
        name: String,
    },
    /// Nothing will help it.
    Time {
        action: String,
    },
}

/// Why a task did not run its usual course.
enum Stop {
    Needs(Need),
    Ends(Outcome),
}

impl From<Hitch> for Stop {
    fn from(hitch: Hitch) -> Self {
        Self::Ends(Outcome::Hitch(hitch))
    }
}

impl Simulation {
    /// Answers one open task. If none can be answered, gives what they need.
    pub(super) fn serve(&mut self) -> Result<(), Vec<Need>> {
        let mut needs = Vec::new();
        for open in self.host.open.clone() {
            // A task that has to wait after all must leave the stubs as they were.
            let mut stubs = self.stubs.clone();
            let outcome = match self.attempt(&open, &mut stubs) {
                Err(Stop::Needs(need)) => {
                    needs.push(need);
                    continue;
                }
                Ok(outcome) | Err(Stop::Ends(outcome)) => outcome,
            };
            self.stubs = stubs;
            self.host.finish(open.task.ticket, outcome);
            return Ok(());
        }
        Err(needs)
    }

    fn attempt(&mut self, open: &Open, stubs: &mut Stubs) -> Result<Outcome, Stop> {
        let task = &*open.task;
        match &task.job {
            Job::Judge(guard) => {
                let holds = self.judge(&task.context, guard, stubs)?;
                self.host.trace.detail(format_args!("{guard} = {holds}"));
                Ok(Outcome::Value(holds.into()))
            }
            Job::Reopen(url) => {
                self.host.trace.detail(format_args!("reopen {url}"));
                self.host.send(task)?;
                self.host.navigate(task.context.tab, url, false);
                self.host.look(task.context.tab, &[]);
                Ok(Outcome::Done)
            }
            Job::Act { step, .. } => self.act(open, &step.action, stubs),
            _ => Ok(Outcome::Done),
        }
    }

    fn act(&mut self, open: &Open, action: &Action, stubs: &mut Stubs) -> Result<Outcome, Stop> {
        let task = &*open.task;
        let text = self.host.render(&task.context, |scope| trace::action(scope, action))?;
        let mut names = Names { texts: vec![text.clone()], ..Names::default() };
        names.texts.extend(action.layers().map(Action::to_string));
        names.plain.extend(action.assigns().map(String::from));
        if let Action::Call(name, ..) = action.core() {
            names.plain.push(name.clone());
        }
        let text = if action.is_irreversible() { format!("Irreversible({text})") } else { text };
        if open.stuck {
            return Err(Stop::Needs(Need::Time { action: text }));
        }
        let fault = stubs.take_fault(&names);
        let is_http = matches!(action.core(), Action::Http(_));
        let value =
            if matches!(fault, None | Some(Fault::Status(_))) { stubs.take_value(&names) } else { None };
        if fault.is_none() && value.is_none() && action.assigns().is_some() {
            // Nobody hurries a person.
            if !matches!(action.core(), Action::Ask(..)) {
                self.host.start_clock(task);
            }
            return Err(Stop::Needs(Need::Value { name: names.shortest().into(), is_reply: is_http }));
        }
        for layer in action.layers() {
            if let Action::Irreversible(_, Some(guard)) = layer
                && !self.judge(&task.context, guard, stubs)?
            {
                return Err(Hitch::Failed("its guard does not hold, so it was not sent".into()).into());
            }
        }

        let given = value.iter().map(|value| format!(" = {value}"));
        let line: String = [text.clone()]
            .into_iter()
            .chain(given)
            .chain(fault.iter().map(|it| format!(" ! {it}")))
            .collect();
        self.host.trace.detail(line);
        match &fault {
            Some(Fault::Missing) => return Err(self.get_stuck(task, text, stubs)),
            Some(Fault::Fails(why)) if !calls_a_writer(action) => {
                return Err(Hitch::Failed(why.clone()).into());
            }
            Some(Fault::Covered(words, buttons)) => {
                return Err(Hitch::Covered(overlay(words, buttons)).into());
            }
            Some(Fault::Unapproved) => return Ok(Outcome::Held(Hold::Approval { action: text })),
            _ => {}
        }
        self.host.claim(task).map_err(Stop::Ends)?;
        self.done.push(names.into());
        if action.drives_page()
            || action.is_irreversible()
            || is_http
            || calls_a_writer(action)
            || matches!(action.core(), Action::Js(..))
        {
            self.host.send(task)?;
        }
        let status = self.request(task, action, fault.as_ref())?;
        match action.core() {
            Action::Http(_) | Action::Goto(_) | Action::Call(..) if fault == Some(Fault::Hangs) => {
                Err(self.get_stuck(task, text, stubs))
            }
            Action::Call(..) if let Some(Fault::Fails(why)) = fault => Err(Hitch::Failed(why).into()),
            Action::Http(http) => Ok(Outcome::Value(value_of(&reply(http, status, value)?))),
            _ => Ok(value.map_or(Outcome::Done, |value| Outcome::Value(value_of(&value)))),
        }
    }

    /// Plays the request that an action causes, and what becomes of its page. Gives the status.
    fn request(&mut self, task: &Task, action: &Action, fault: Option<&Fault>) -> Result<u16, Hitch> {
        let (host, tab) = (&mut self.host, task.context.tab);
        let here = host.machine.url(tab).to_owned();
        let (method, url) = match action.core() {
            Action::Http(http) => {
                (http.method.as_str(), host.render(&task.context, |scope| scope.url(&http.url))?)
            }
            Action::Goto(url) => ("GET", host.render(&task.context, |scope| scope.url(url))?),
            Action::Reload | Action::Back => ("GET", here),
            Action::Call(name, ..) if calls_a_writer(action) => (CALL_METHOD, format!("`{name}`")),
            _ if action.is_irreversible() && action.uses_page() => ("POST", here),
            _ => (if matches!(fault, None | Some(Fault::Crash)) { "GET" } else { "POST" }, here),
        };
        let write = Request::method_writes(method).then(|| host.write(tab, method, &url));
        let status = match fault {
            Some(Fault::Crash) => {
                host.crash(Some(tab));
                return Err(Hitch::Crashed);
            }
            Some(Fault::Hangs) => {
                host.page(tab).busy = true;
                return Ok(0);
            }
            Some(Fault::LostAnswer) => None,
            Some(Fault::RateLimit(_)) => Some(429),
            Some(&Fault::Status(status)) => Some(status),
            _ => Some(200),
        };
        if let Some(mut answer) = write {
            answer.status = status;
            host.tell(Event::Answered { tab, answer });
        }
        let loads = matches!(action.core(), Action::Goto(_) | Action::Reload | Action::Back);
        if status.is_none() {
            let error = format!("{url} could not be reached");
            host.tell(Event::Unreachable { tab, error: error.clone() });
            if loads || !action.uses_page() {
                return Err(Hitch::Unreachable(error));
            }
        } else if status == Some(429) {
            let wait = if let Some(&Fault::RateLimit(wait)) = fault { Some(wait) } else { None };
            host.tell(Event::Limited { tab, url: url.clone(), wait, incidental: false });
        }
        if loads {
            host.navigate(tab, &url, false);
        } else if action.drives_page() && !action.edits_form() {
            host.page(tab).shown.clear();
        }
        host.look(tab, &[]);
        Ok(status.unwrap_or_default())
    }

    fn get_stuck(&mut self, task: &Task, action: String, stubs: &Stubs) -> Stop {
        self.stubs = stubs.clone();
        self.host.start_clock(task);
        self.host.change(task.ticket, |open| open.stuck = true);
        Stop::Needs(Need::Time { action })
    }

    /// A stub can answer for any part of a guard. `All` and `Any` stop at the first part that decides.
    fn judge(&self, context: &Context, guard: &Guard, stubs: &mut Stubs) -> Result<bool, Stop> {
        let mut names = Names { texts: vec![guard.to_string()], ..Names::default() };
        if let Guard::Custom(name, _) = guard {
            names.plain.push(name.clone());
        }
        if let Some(answer) = stubs.take_value(&names) {
            let no_verdict =
                || Hitch::Failed(format!("the test gives {answer} for {guard}, not true or false"));
            return Ok(answer.as_bool().ok_or_else(no_verdict)?);
        }
        Ok(match guard {
            Guard::Expr(expression) if !stubs.guards_are_open => {
                self.host.render(context, |scope| scope.truth(expression))?
            }
            Guard::Custom(name, written)
                if let guard = Extension::named(true, name)
                    && !guard.is_async
                    && !stubs.guards_are_open =>
            {
                let render = |it: &_| {
                    self.host.render(context, |scope| scope.argument(it)).map_err(|why| why.to_string())
                };
                let verdict =
                    guard.bind(written, render).map(guard.call).map_err(Hitch::Failed)?.now_or_never();
                verdict.transpose().map_err(|why| Hitch::Failed(format!("`{name}` failed: {why}")))?
                    == Some(true.into())
            }
            Guard::In(name) => {
                let state = self.host.chart.find(context.state, name);
                self.host.machine.configuration().any(|active| Some(active) == state)
            }
            Guard::Page(signal) if self.is_shown(context, signal) => true,
            Guard::Not(inner) => !self.judge(context, inner, stubs)?,
            Guard::All(parts) | Guard::Any(parts) => {
                let decisive = matches!(guard, Guard::Any(_));
                let mut verdicts = parts.iter().map(|part| self.judge(context, part, stubs));
                verdicts
                    .find(|verdict| !verdict.as_ref().is_ok_and(|&it| it != decisive))
                    .unwrap_or(Ok(!decisive))?
            }
            _ => return Err(Stop::Needs(Need::Verdict { name: names.shortest().into() })),
        })
    }

    fn is_shown(&self, context: &Context, signal: &Signal) -> bool {
        match signal {
            Signal::Sense(sense) => {
                let probe = self.host.render(context, |scope| scope.probe(sense)).ok();
                probe.zip(self.host.pages.get(&context.tab)).is_some_and(|(probe, page)| page.holds(&probe))
            }
            Signal::All(parts) => parts.iter().all(|part| self.is_shown(context, part)),
            _ => signal.parts().iter().any(|part| self.is_shown(context, part)),
        }
    }
}

/// Whether it calls a function that may have had its effect even when it fails.
fn calls_a_writer(action: &Action) -> bool {
    let Action::Call(name, ..) = action.core() else { return false };
    action.is_irreversible() || Extension::named(false, name).kind != Kind::Reads
}

/// The reply to an `Http`, with the fields that the test has given.
fn reply(http: &Http, status: u16, given: Option<Json>) -> Result<Json, Hitch> {
    let mut reply = json!({ "status": status, "headers": {}, "text": "", "json": null });
    match given {
        Some(Json::Object(fields)) if fields.keys().all(|name| reply.get(name).is_some()) => {
            fields.into_iter().for_each(|(name, value)| reply[name] = value);
        }
        Some(_) => {
            return Err(Hitch::Failed(
                r#"the test has to give fields of the reply, as in {"json": [1]}"#.into(),
            ));
        }
        None => {}
    }
    match reply["status"].as_u64().and_then(|status| u16::try_from(status).ok()) {
        Some(status) if http.accepts(status) => Ok(reply),
        _ => Err(Hitch::Failed(format!("it was answered with {}", reply["status"]))),
    }
}

fn overlay(text: &str, buttons: &[String]) -> Overlay {
    let control = |name: &String| Control {
        element: ElementId(name.clone()),
        role: "button".into(),
        name: name.clone(),
    };
    Overlay { id: text.into(), text: text.into(), controls: buttons.iter().map(control).collect() }
}
