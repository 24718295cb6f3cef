//! What the gate asks of a plan: a person's word for a grave control, and a hold on the wire for writes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use tokio::sync::oneshot;

use super::Record;
use super::driver::Driver;
use super::gate::Call;
use super::lifecycle::Turn;
use super::manifest::fingerprint;
use super::work::Work;
use crate::browser::Verdict;
use crate::chart::StateId;
use crate::machine::{Acts, Author, Ending, Event, Hold, Job, Machine, Outcome};
use crate::model::{Action, Aim, Request, TabId, sounds_irreversible};
use crate::safety::for_display;
use crate::store::KnownWrites;

/// The most writes that are remembered for one state.
const MOST_WRITES: usize = 200;

/// The kinds of write that each state has sent.
pub(super) type Sent = BTreeMap<StateId, std::collections::BTreeSet<String>>;

/// A write that has waited for a person.
pub(super) struct Ruling {
    tab: TabId,
    request: Request,
    verdict: oneshot::Sender<Verdict>,
    is_approved: bool,
}

/// What a person allows on `resume`: the very thing that the run paused for, and what led up to it.
/// `--approve` is enough for a write.
pub(super) fn permits(
    machine: &Machine,
    chart: &crate::chart::Chart,
    approve: &[String],
    allow: bool,
) -> Vec<String> {
    let Some(Ending::Paused { state, hold: Hold::Planned { codes, is_write, .. }, .. }) = machine.ending()
    else {
        return Vec::new();
    };
    let mut approved = approve.iter().flat_map(|name| chart.named(name));
    let is_approved = *is_write && approved.any(|outer| chart.contains(outer, *state));
    if allow || is_approved { codes.clone() } else { Vec::new() }
}

impl super::driver::Setup {
    /// Uses up a person's permit for something. Without one, gives the codes that would get the run past it.
    fn use_permit(&self, state: StateId, what: serde_json::Value) -> Result<(), Vec<String>> {
        let code = fingerprint(serde_json::json!([state, what]));
        let mut permits = self.permits.lock();
        match permits.iter_mut().find(|(own, is_used)| *own == code && !is_used) {
            Some((_, is_used)) => *is_used = true,
            None => {
                let used = permits.iter().filter(|(_, is_used)| *is_used).map(|(own, _)| own.clone());
                return Err(used.chain([code]).collect());
            }
        }
        Ok(())
    }
}

impl Work {
    /// Has a person decide on a plan's step if its control sounds grave, or if it stands in for an
    /// irreversible action. No `--approve` covers that: it was given for what the workflow says.
    pub async fn vet(&mut self, aim: &Aim) -> Result<(), Outcome> {
        let (desk, task) = (self.desk.clone(), self.task.clone());
        let Job::Act { step, deed, .. } = &task.job else { return Ok(()) };
        let Author::Plan(written) = &task.context.author else {
            if step.action.edits_form() {
                let mut memory = desk.memory.lock();
                let edited = memory.edited.entry(task.context.tab).or_default();
                edited.extend(Some(aim.name.clone()).filter(|name| !edited.contains(name)));
            }
            return Ok(());
        };
        let is_grave = match step.action.core() {
            Action::Click(_) | Action::Check(_) => {
                sounds_irreversible(if aim.name.is_empty() { written } else { &aim.name })
            }
            Action::Press(key) => matches!(&*key.0, "Enter" | "Space") && sounds_irreversible(&aim.name),
            Action::Select(_, option) => sounds_irreversible(&option.0),
            _ => false,
        };
        if self.approved || !is_grave && deed.is_none() {
            return Ok(());
        }
        let name = desk.setup.vault.mask(&aim.name);
        if let Err(codes) =
            desk.setup.use_permit(task.context.state, serde_json::json!([**written, for_display(&name)]))
        {
            let mut action = self.describe(written, aim);
            if deed.is_some() {
                let own = desk.setup.chart.excerpt(step.span);
                action = format!("in place of {own}: {action}");
            }
            let (state, shown) = (desk.setup.chart.label(task.context.state), proposed(&action));
            if self.ask_person(move |person| person.approves(&state, &shown)).await? != Some(true) {
                return Err(Outcome::Held(Hold::Planned { action, is_write: false, codes }));
            }
        }
        self.approved = true;
        Ok(())
    }
}

impl Driver {
    /// Gives a request its verdict, at once or when a person has spoken.
    pub fn screen(&mut self, tab: TabId, request: Request, verdict: oneshot::Sender<Verdict>) {
        let desk = self.desk.clone();
        let setup = &desk.setup;
        let acts = self.machine.acts(tab).filter(|acts| request.is_write() && !acts.planned.is_empty());
        let acts = acts.filter(|_| !(setup.settings.dry_run && request.caused));
        let Some(&Acts { state, ref planned }) = acts else { return self.release(tab, request, verdict) };
        let (kind, planned) =
            (self.kind_of(&request), planned.iter().map(ToString::to_string).collect::<Vec<_>>());
        if self.may_write(state, &request, &kind) {
            return self.release(tab, request, verdict);
        }
        let Err(codes) = setup.use_permit(state, serde_json::json!([planned, kind])) else {
            return self.release(tab, request, verdict);
        };
        let action = setup.vault.mask(&format!("{} {}\n{}", request.method, request.url, request.body));
        let action: String = action.trim_end().chars().take(super::wire::SHOWN_BODY).collect();
        let hold = Hold::Planned { action: action.clone(), is_write: true, codes };
        // Nearly every page reports to some third party, and does not mind if that fails.
        let is_aside = !request.caused && self.is_foreign(tab, &request.url);
        let Some(person) = setup.settings.person.clone().filter(|_| !is_aside) else {
            return self.refuse(tab, &request, verdict, Some(hold).filter(|_| !is_aside));
        };
        self.tell(Event::Deliberating { is_open: true });
        self.turns.push_back(Turn::Asking);
        let (state, calls) = (setup.chart.label(state), desk.calls.clone());
        std::thread::spawn(move || {
            let is_approved = person.approves(&state, &proposed(&action));
            drop(calls.send(Call::Ruled(Box::new(Ruling { tab, request, verdict, is_approved }), hold)));
        });
    }

    pub fn take_ruling(&mut self, Ruling { tab, request, verdict, is_approved }: Ruling, hold: Hold) {
        self.turns.push_back(Turn::Answered);
        match is_approved {
            true => self.release(tab, request, verdict),
            false => self.refuse(tab, &request, verdict, Some(hold)),
        }
        self.tell(Event::Deliberating { is_open: false });
    }

    fn refuse(
        &mut self,
        tab: TabId,
        request: &Request,
        verdict: oneshot::Sender<Verdict>,
        hold: Option<Hold>,
    ) {
        _ = verdict.send(Verdict::Block);
        let url = self.desk.setup.vault.mask(&request.url);
        self.record(Record::Blocked { tab, method: request.method.clone(), url });
        hold.into_iter().for_each(|hold| self.tell(Event::Held { tab, hold }));
    }

    /// Hands a request on to the rules for everyone's.
    fn release(&mut self, tab: TabId, request: Request, verdict: oneshot::Sender<Verdict>) {
        let kind = request.is_write().then(|| self.kind_of(&request));
        let given = self.judge_request(tab, request);
        if let Some((kind, acts)) = kind.zip(self.machine.acts(tab)).filter(|_| given != Verdict::Block) {
            let sent = self.sent.entry(acts.state).or_default();
            sent.extend(Some(kind).filter(|_| sent.len() < MOST_WRITES));
        }
        _ = verdict.send(given);
    }

    fn may_write(&self, state: StateId, request: &Request, kind: &str) -> bool {
        let chart = &self.desk.setup.chart;
        let flow = chart.flow_of(state);
        // Or a query that ends like the pattern would let anything through.
        let address = |with_query| {
            if with_query { &request.url } else { request.url.split(['?', '#']).next().unwrap_or_default() }
        };
        let mut patterns = flow.may_write.iter().chain(&chart.main().may_write);
        let is_known =
            |writes: KnownWrites| writes.get(&chart[state].path).is_some_and(|own| own.contains(kind));
        patterns.any(|pattern| pattern.matches(address(pattern.0.iter().any(|piece| piece.contains('?')))))
            || !chart[state].is_irreversible()
                && self.desk.home.learned(&flow.name).writes().is_ok_and(is_known)
    }

    fn kind_of(&self, request: &Request) -> String {
        for_display(&self.desk.setup.vault.mask(&kind_of(request))).into_owned()
    }

    /// The run is done, so what its states have sent is known to be theirs.
    pub fn remember_writes(&mut self) {
        let desk = self.desk.clone();
        let chart = &desk.setup.chart;
        let mut by_workflow = BTreeMap::<_, Vec<_>>::new();
        for (state, sent) in std::mem::take(&mut self.sent) {
            if !chart[state].is_irreversible() {
                by_workflow.entry(&chart.flow_of(state).name).or_default().push((&chart[state].path, sent));
            }
        }
        for (workflow, states) in by_workflow {
            let learned = desk.home.learned(workflow);
            let before = learned.writes().unwrap_or_default();
            let mut writes = before.clone();
            for (state, sent) in states {
                let known = writes.entry(state.clone()).or_default();
                *known = sent.iter().chain(known.difference(&sent)).take(MOST_WRITES).cloned().collect();
            }
            if let Some(Err(error)) = (writes != before).then(|| learned.save_writes(&writes)) {
                self.warn(format!("the run's writes could not be remembered: {error}"));
            }
        }
    }
}

fn proposed(action: &str) -> String {
    format!("the planner's idea, {}", for_display(action))
}

/// The same for two requests that do the same kind of thing: the method, the address without its query, the
/// fields by which one address serves many purposes, and the GraphQL operations.
fn kind_of(request: &Request) -> String {
    static OPERATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\w*)\s*(\w*)[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)").expect("the pattern is valid")
    });
    let url = request.url.split('#').next().unwrap_or_default();
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let mut parts = vec![request.method.clone(), address.into()];
    let fields =
        [query, &request.body].into_iter().flat_map(|text| url::form_urlencoded::parse(text.as_bytes()));
    let purposes = fields.filter(|(name, _)| matches!(&**name, "action" | "_method" | "operationName"));
    parts.extend(purposes.map(|(name, value)| format!("{name}={value}")));
    let body: serde_json::Value = serde_json::from_str(&request.body).unwrap_or_default();
    for call in body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice) {
        parts.extend(call["operationName"].as_str().map(String::from));
        let operation = call["query"].as_str().and_then(|query| OPERATION.captures(query.trim_start()));
        parts.extend(operation.map(|found| found.extract::<3>().1.join(" ")));
    }
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_differ_by_purpose_and_not_by_values() {
        let kind = |url: &str, body: &str| {
            let (id, method) = (crate::model::RequestId(String::new()), "POST".into());
            kind_of(&Request {
                id,
                method,
                url: url.into(),
                body: body.into(),
                top_level: false,
                caused: true,
                beacon: false,
            })
        };
        assert_eq!(kind("http://a/save?t=1#x", "name=A"), "POST http://a/save");
        assert_eq!(
            kind("http://a/?action=edit", "_method=DELETE"),
            "POST http://a/ action=edit _method=DELETE"
        );
        let call = |query: &str| kind("http://a/graphql", &serde_json::json!({ "query": query }).to_string());
        assert_eq!(call("mutation Save($a: ID) { save(id: 1) }"), call(" mutation Save { x: save(id: 2) }"));
        assert_ne!(call("mutation { save }"), call("mutation { save: erase }"));
        assert_ne!(
            kind("http://a/", r#"[{"operationName": "A"}]"#),
            kind("http://a/", r#"[{"operationName": "A"}, {"operationName": "B"}]"#)
        );
    }
}
