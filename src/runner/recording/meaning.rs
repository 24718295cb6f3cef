//! What an effect comes to once its templates are filled in. Two workflows behave alike if that is the same.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::json;

use super::places::{Places, awaited};
use crate::chart::{Chart, PAGE_TITLE, RenderError, Scope, StateId};
use crate::machine::{Arm, Deed, Effect, Ending, Job, Machine, Note, Outcome, Task};
use crate::model::{Action, Guard, Hitch, Signal, Span, Step, Template, Value, Vars};
use crate::runner::playback::told;
use crate::runner::render::{Place, Vault};
use crate::safety::Origins;

/// The journal does not have the page's title. This stands in for it.
const TITLE: &str = "[the page's title]";

/// One thing that a machine does.
pub(super) struct Move {
    pub state: StateId,
    pub span: Span,
    /// For a person.
    pub words: String,
    /// The same for two moves that the site and the ledger could not tell apart.
    pub key: String,
    pub kind: Kind,
    pub task: Option<Task>,
    pub watches: Vec<Watch>,
}

pub(super) enum Kind {
    /// It shows outside the machine, so the other workflow has to make it too.
    Outward,
    /// Entering a state or ending, which is decided by whatever came before.
    Arrival,
    /// Arming watches or readying a tab, which only serves other moves.
    Chore,
    /// Working something out. With `None`, only the page could tell.
    Question(Option<Outcome>),
}

/// Something that only the page can tell: a signal, or a guard.
pub(super) struct Watch {
    /// A guard has none.
    pub id: Option<u64>,
    pub state: StateId,
    pub span: Span,
    pub words: String,
    pub key: String,
}

/// Reads the effects of one chart. Secrets stay handles, which are rendered as any text is.
pub(super) struct Interpreter {
    pub chart: Arc<Chart>,
    pub origins: Origins,
    pub places: Places,
    vault: Vault,
    /// The irreversible actions that have taken place.
    deeds: u32,
}

impl Move {
    /// Whether it is a question that the variables cannot answer.
    pub fn is_open(&self) -> bool {
        matches!(self.kind, Kind::Question(None))
    }
}

impl Interpreter {
    pub fn new(chart: Arc<Chart>) -> Self {
        Self {
            vault: Vault::new(&chart, &Vars::new(), ""),
            origins: Origins::default(),
            places: Places::new(&chart),
            deeds: 0,
            chart,
        }
    }

    pub fn read(&mut self, effect: &Effect, machine: &Machine) -> Option<Move> {
        let chart = &*self.chart;
        let plain = |state: StateId, span, words: String, kind| {
            let key = format!("{} {words}", chart.label(state));
            Some(Move { state, span, words, key, kind, task: None, watches: Vec::new() })
        };
        match effect {
            Effect::Start(task) => Some(self.task(task, machine)),
            Effect::Note { note: Note::Exited | Note::Recovered, .. } => None,
            &Effect::Note { state, ref note } => {
                let (span, kind) = match note {
                    Note::Entered { .. } => (chart[state].span, Kind::Arrival),
                    Note::Took { on } => (chart[state].on[*on].span, Kind::Outward),
                    _ => (awaited(chart, state), Kind::Outward),
                };
                plain(state, span, told(chart, state, note), kind)
            }
            Effect::Settle { deed, happened } => {
                self.deeds += u32::from(*happened);
                let words = format!(
                    "counts the irreversible action as {}",
                    if *happened { "done" } else { "not done" }
                );
                plain(deed.state, chart[deed.state].span, words, Kind::Outward)
            }
            Effect::End(ending) => {
                let root = chart.main().root;
                let (state, span, words) = match ending {
                    Ending::Done { outputs, .. } => {
                        (root, chart[root].span, format!("is done, with the outputs {}", json!(outputs)))
                    }
                    Ending::Undone { count } => {
                        (root, chart[root].span, format!("has undone {count} actions"))
                    }
                    Ending::Failed { state, span, message } => (*state, *span, format!("fails: {message}")),
                    Ending::Paused { state, span, hold } => (*state, *span, format!("pauses: {hold}")),
                };
                plain(state, span, words, Kind::Outward)
            }
            _ => None,
        }
    }

    /// Some of the language, with each template in it filled in.
    pub fn fill(&self, written: &impl ToString, vars: &Arc<Vars>, url: &str) -> String {
        static QUOTED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("it is valid"));
        let written = written.to_string();
        if !written.contains('{') {
            return written;
        }
        let fill = |quoted: &Captures| {
            let template = serde_json::from_str::<Template>(&quoted[0]).ok();
            let text =
                template.and_then(|template| self.render(vars, url, |scope| scope.text(&template)).ok());
            text.filter(|text| !text.contains(TITLE))
                .map_or_else(|| quoted[0].to_owned(), |text| json!(text).to_string())
        };
        QUOTED.replace_all(&written, fill).into_owned()
    }

    fn render<T>(
        &self,
        vars: &Arc<Vars>,
        url: &str,
        render: impl FnOnce(&Scope) -> Result<T, RenderError>,
    ) -> Result<T, Hitch> {
        self.vault.render(vars, Place { url, title: TITLE }, render)
    }

    fn task(&self, task: &Task, machine: &Machine) -> Move {
        let (chart, state, vars) = (&*self.chart, task.context.state, &task.context.vars);
        let url = machine.url(task.context.tab);
        let mut span = self.places.of_task(task).map_or(chart[state].span, |spot| spot.span);
        let mut watches = Vec::new();
        if let Job::Act { arm, .. } | Job::Look(arm) = &task.job {
            watches.extend(arm.iter().map(|arm| self.watch(state, arm, url)));
        }
        let (words, detail, kind) = match &task.job {
            Job::Act { step, deed, .. } => {
                span = step.span;
                let (words, detail) = self.action(step, deed.as_ref(), task, machine);
                (words, detail, Kind::Outward)
            }
            Job::Look(_) => ("looks at the page".into(), String::new(), Kind::Chore),
            Job::OpenTab { opener } => ("opens a tab".into(), format!("{opener:?}"), Kind::Chore),
            Job::Reopen(url) => ("opens the page again".into(), url.clone(), Kind::Chore),
            Job::SeekLogin { .. } => ("asks for another run's login".into(), String::new(), Kind::Outward),
            Job::OfferLogin => ("offers its login to other runs".into(), String::new(), Kind::Chore),
            Job::Consult(deed) => {
                let words =
                    format!("asks the ledger about {:?} under the key {}", chart[deed.state].path, deed.key);
                (
                    words,
                    format!("{} {} {}", chart.flow_of(deed.state).name, deed.once, deed.key),
                    Kind::Outward,
                )
            }
            Job::Diagnose(signals) => {
                span = awaited(chart, state);
                let signals: Vec<_> = signals.iter().map(|signal| self.fill(signal, vars, url)).collect();
                let words = if signals.is_empty() {
                    "fails".into()
                } else {
                    format!("gives up waiting for {}", signals.join(" or "))
                };
                (words, String::new(), Kind::Outward)
            }
            Job::Plan(inquiry) => {
                let words = format!("asks the planner about {}", self.fill(&inquiry.stuck, vars, url));
                (words.clone(), words, Kind::Outward)
            }
            Job::Judge(guard) => match self.verdict(guard, task, machine) {
                Ok(Ok(holds)) => {
                    let words = format!("{guard} is {holds}");
                    (words, format!("guard {holds}"), Kind::Question(Some(Outcome::Value(holds.into()))))
                }
                Ok(Err(hitch)) => {
                    (format!("{guard} fails: {hitch}"), hitch.to_string(), Kind::Question(Some(hitch.into())))
                }
                Err(open) => (self.fill(guard, vars, url), open, Kind::Question(None)),
            },
            job @ (Job::Evaluate(_) | Job::Render(_) | Job::Bind(_)) => {
                let value = self
                    .vault
                    .compute(chart, task, Place { url, title: TITLE })
                    .unwrap_or(Ok(Value::default()));
                let (written, reads) = match job {
                    Job::Evaluate(it) => (it.to_string(), it.variables()),
                    Job::Render(it) => (it.to_string(), it.variables()),
                    _ => Default::default(),
                };
                let result = value
                    .as_ref()
                    .map_or_else(|hitch| format!("an error: {hitch}"), |it| json!(it).to_string());
                let source = if is_blind(reads, vars) { written.as_str() } else { "" };
                let outcome = value.map_or_else(Outcome::Hitch, Outcome::Value);
                (
                    format!("{written} gives {result}"),
                    format!("{source} {result}"),
                    Kind::Question(Some(outcome)),
                )
            }
        };
        let key = format!("{} {} {detail}", chart.label(state), task.context.tab.0);
        Move { state, span, words, key, kind, task: Some(task.clone()), watches }
    }

    fn watch(&self, state: StateId, arm: &Arm, url: &str) -> Watch {
        let signal = Signal::Sense(arm.sense.clone());
        let key = format!("{:?}", self.render(&arm.vars, url, |scope| scope.probe(&arm.sense)));
        // The state that arms a signal may lie inside the one that has it.
        let has_it = |state| Some((state, self.places.of_sense(state, &arm.sense)?));
        let owner = self.chart.lineage(state).find_map(has_it);
        let (state, span) = owner.unwrap_or((state, self.chart[state].span));
        Watch { id: Some(arm.id.0), state, span, words: self.fill(&signal, &arm.vars, url), key }
    }

    /// An action in words, and all that matters of it. The name of the variable that it sets does not.
    fn action(&self, step: &Step, deed: Option<&Deed>, task: &Task, machine: &Machine) -> (String, String) {
        let (action, vars, url) = (&step.action, &task.context.vars, machine.url(task.context.tab));
        let rendered = self.render(vars, url, |scope| {
            Ok(match (action.core(), scope.gesture(action)?) {
                (Action::Goto(to), Some(gesture)) => (Some(scope.url(to)?), format!("{gesture:?}")),
                (_, Some(gesture)) => (None, format!("{gesture:?}")),
                (Action::Http(http), _) => {
                    let headers: Vec<_> =
                        http.headers.iter().map(|(name, it)| (name, scope.text(it))).collect();
                    let body = http.json.as_ref().map(|body| scope.value(body)).transpose()?;
                    let to = scope.url(&http.url)?;
                    (
                        Some(to.clone()),
                        format!("{} {to} {headers:?} {} {:?}", http.method, json!(body), http.accept),
                    )
                }
                (other, _) => {
                    let var = other.assigns().map(|var| json!(var).to_string()).unwrap_or_default();
                    (None, self.fill(other, vars, url).replacen(&var, "", 1))
                }
            })
        });
        let (address, detail) = rendered.unwrap_or_else(|hitch| (None, hitch.to_string()));
        let last_guard = action.layers().find_map(|layer| match layer {
            Action::Irreversible(_, Some(guard)) => Some(self.verdict(guard, task, machine)),
            _ => None,
        });
        let last_guard = last_guard.unwrap_or(Ok(Ok(true)));
        let remarks = [
            (
                address.is_some_and(|it| self.origins.admit(&it).is_err()),
                ", to an origin that is not allowed",
            ),
            (deed.is_some() && self.deeds >= self.chart.main().budget.irreversible, ", past the budget"),
            (last_guard == Ok(Ok(false)), ", which its guard stops"),
            (task.context.tab.0 > 0, ", in another tab"),
        ];
        let remarks: String =
            remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect();
        let traits = (action.assigns().is_some(), action.is_irreversible(), last_guard);
        (self.fill(action, vars, url) + &remarks, format!("{detail} {traits:?}{remarks}"))
    }

    /// Whether a guard holds. An error has those of its parts that the variables cannot decide.
    fn verdict(&self, guard: &Guard, task: &Task, machine: &Machine) -> Result<Result<bool, Hitch>, String> {
        let (vars, url) = (&task.context.vars, machine.url(task.context.tab));
        match guard {
            Guard::Expr(it) if is_blind(it.variables(), vars) => Err(it.to_string()),
            Guard::Expr(it) => Ok(self.render(vars, url, |scope| scope.truth(it))),
            Guard::In(name) => {
                let state = self.chart.find(task.context.state, name);
                Ok(Ok(machine.configuration().any(|active| Some(active) == state)))
            }
            Guard::Page(_) | Guard::Custom(..) => Err(self.fill(guard, vars, url)),
            Guard::Not(inner) => {
                let verdict = self.verdict(inner, task, machine).map_err(|open| format!("Not({open})"))?;
                Ok(verdict.map(|holds| !holds))
            }
            Guard::All(parts) | Guard::Any(parts) => {
                let (decisive, mut open) = (matches!(guard, Guard::Any(_)), Vec::new());
                for part in parts {
                    match self.verdict(part, task, machine) {
                        Ok(Ok(holds)) if holds != decisive => {}
                        Ok(Err(hitch)) if !open.is_empty() => open.push(hitch.to_string()),
                        Ok(verdict) => return Ok(verdict),
                        Err(part) => open.push(part),
                    }
                }
                match open.len() {
                    0 => Ok(Ok(!decisive)),
                    1 => Err(open.concat()),
                    _ => Err(format!("{decisive} {open:?}")),
                }
            }
        }
    }
}

/// Whether it reads what the journal does not have: a secret, or the page's title.
fn is_blind(reads: impl IntoIterator<Item = String>, vars: &Vars) -> bool {
    reads.into_iter().any(|name| match vars.get(&name) {
        Some(value) => Value::as_str(value).is_some_and(|text| text.contains("[secret ")),
        None => name == PAGE_TITLE && !vars.contains_key("page"),
    })
}
