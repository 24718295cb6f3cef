//! The expense workflow against a model of the demo site, on simulated time, under the site's random faults
//! and kills of the process and the browser. What the site stored is the judge.
//!
//! `CHAOS_PURE_SEEDS` is how many runs to make.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::host::{Host, value_of};
use crate::chart::Chart;
use crate::demo::faults::{Occasion, Saboteur};
use crate::demo::{Fault, Faults, WORKFLOWS};
use crate::machine::{Ending, Event, Job, Outcome, Task, Time};
use crate::model::{Answer, Control, ElementId, Gesture, Hitch, Locator, Overlay, Pattern, Probe, TabId};

const SITE: &str = "https://site.test";
const REFERENCES: [&str; 3] = ["R-1", "R-10", "R-2"];
const FAULT_RATE: f64 = 0.15;

/// What was typed into a form, in order.
type Form = Vec<String>;

#[derive(Debug, Default)]
struct Tally {
    runs: usize,
    finished_alone: usize,
    duplicates: usize,
    false_successes: usize,
    faults: usize,
    kills: usize,
    /// Why the others stopped.
    stops: BTreeMap<String, usize>,
}

#[test]
fn no_expense_is_filed_twice_or_reported_falsely() {
    let seeds = std::env::var("CHAOS_PURE_SEEDS").map_or(1000, |count| count.parse().unwrap());
    let tally = Tally::of(seeds, str::to_owned);
    println!("{tally:#?}");
    assert_eq!((tally.duplicates, tally.false_successes), (0, 0));
    assert!(tally.finished_alone * 100 >= tally.runs * 99);
}

#[test]
fn a_workflow_that_misreads_the_site_is_found_out() {
    let blind = Tally::of(60, |source| source.replace("rowheader", "columnheader"));
    assert!(blind.duplicates > 0, "{blind:?}");
    let hopeful = Tally::of(60, |source| {
        source.replace(r#"Role("rowheader", "{{ expense.reference }}")"#, r#"Heading("*")"#)
    });
    assert!(hopeful.false_successes > 0, "{hopeful:?}");
}

impl Tally {
    fn of(seeds: u64, edit: impl Fn(&str) -> String) -> Self {
        let read = |file: &str| Ok(edit(WORKFLOWS.iter().find(|it| it.0 == file).unwrap().1));
        let chart = Arc::new(Chart::load("expenses.ron", read).unwrap());
        let mut tally = Self::default();
        (0..seeds).for_each(|seed| tally.add(World::new(chart.clone(), seed)));
        tally
    }

    fn add(&mut self, mut world: World) {
        self.runs += 1;
        world.run();
        if world.is_done() {
            self.finished_alone += 1;
        } else {
            *self.stops.entry(world.host.trace.text().lines().last().unwrap().into()).or_default() += 1;
            // Whoever finds it stopped runs the same command again, and that must be safe too.
            world.restart(0);
            world.run();
        }
        let whole = |reference: &str| [reference, "Ferry", "Travel", "18.50"].map(String::from).to_vec();
        let counts = REFERENCES.map(|it| world.stored.iter().filter(|&form| *form == whole(it)).count());
        self.duplicates += world.stored.len() - counts.iter().filter(|&&count| count > 0).count();
        self.false_successes += usize::from(world.is_done() && counts.contains(&0));
        self.faults += world.saboteur.sprung.len();
        self.kills += world.kills;
    }
}

struct World {
    host: Host,
    dice: Rng,
    saboteur: Saboteur,
    signed_in: bool,
    stored: Vec<Form>,
    documents: BTreeMap<TabId, Document>,
    flights: Vec<Flight>,
    /// The kills so far, how many there are to be, and when the next is due.
    kills: usize,
    most_kills: usize,
    kill_at: Option<Time>,
}

#[derive(Clone, Default)]
struct Document {
    path: String,
    shown: Vec<Probe>,
    form: Form,
    fault: Option<Fault>,
}

/// An action on its way, and the request that it causes. Each stage takes time, so a kill can fall anywhere.
struct Flight {
    task: Arc<Task>,
    gesture: Gesture,
    stage: Stage,
    at: Time,
    write: Option<Answer>,
    /// Whether the tab still waits for the answer. The site goes on with the request either way.
    heard: bool,
}

enum Stage {
    Claimed,
    Sent,
    Requested { path: String, form: Option<Form> },
    Answered { status: Option<u16>, document: Document },
}

impl World {
    fn new(chart: Arc<Chart>, seed: u64) -> Self {
        let mut dice = Rng::with_seed(!seed);
        let mut world = Self {
            host: Host::new(chart),
            saboteur: Saboteur::new(Faults::Random { seed, rate: FAULT_RATE }),
            most_kills: dice.usize(1..=3),
            dice,
            signed_in: false,
            stored: Vec::new(),
            documents: BTreeMap::new(),
            flights: Vec::new(),
            kills: 0,
            kill_at: None,
        };
        world.plan_kill();
        world.restart(0);
        world
    }

    /// A new process takes over, with so many events of the journal. With none it is a new run.
    fn restart(&mut self, events: usize) {
        self.lose_browser();
        self.host.reboot(events);
        if events > 0 {
            return self.host.tell(Event::Resumed { happened: Vec::new(), not_happened: Vec::new() });
        }
        let expense =
            |it| json!({ "reference": it, "description": "Ferry", "category": "Travel", "amount": "18.50" });
        let inputs = [
            ("site", json!(SITE)),
            ("user", json!("pilot")),
            ("password", json!("word")),
            ("expenses", json!(REFERENCES.map(expense))),
        ];
        self.host
            .begin(inputs.map(|(name, value)| (name.into(), value_of(&value))).into(), self.dice.u64(..));
    }

    fn is_done(&self) -> bool {
        matches!(self.host.machine.ending(), Some(Ending::Done { .. })) && self.host.ledger.doubt().is_none()
    }

    /// Goes on until the run has stopped, and the site has dealt with all that was sent to it.
    fn run(&mut self) {
        while self.host.machine.ending().is_none() || !self.flights.is_empty() {
            let is_running = self.host.machine.ending().is_none();
            if is_running && (self.host.do_chore() || self.start_action()) {
                continue;
            }
            let now = self.host.now;
            if is_running && self.kill_at.is_some_and(|at| at <= now) {
                self.kill();
            } else if let Some(due) = self.flights.iter().position(|flight| flight.at <= now) {
                let flight = self.flights.remove(due);
                self.fly(flight);
            } else {
                let moments = self.flights.iter().map(|flight| flight.at).chain(self.host.next_moment());
                self.host.now =
                    moments.chain(self.kill_at.filter(|_| is_running)).min().expect("something is to come");
            }
        }
    }

    /// Half the kills come at any moment. The others wait for a submission, when they do most harm.
    fn plan_kill(&mut self) {
        self.kill_at = (self.kills < self.most_kills && self.dice.bool()).then(|| self.soon(800));
    }

    fn kill(&mut self) {
        self.kills += 1;
        if self.dice.bool() {
            self.lose_browser();
            self.host.crash(None);
        } else {
            // The journal may lack its last lines.
            self.host.now = self.soon(500);
            let kept = self.host.journal.len().saturating_sub(self.dice.usize(..4));
            self.restart(kept.max(1));
        }
        self.plan_kill();
    }

    fn lose_browser(&mut self) {
        self.documents.clear();
        self.flights.retain(|flight| matches!(flight.stage, Stage::Requested { .. }));
        self.flights.iter_mut().for_each(|flight| flight.heard = false);
        // The latest cookie may not have been saved.
        self.signed_in &= self.dice.u8(..4) > 0;
    }

    fn soon(&mut self, most_ms: u64) -> Time {
        self.host.now + Duration::from_millis(self.dice.u64(..=most_ms))
    }

    /// Takes up an action whose target is there. Gives whether there was one.
    fn start_action(&mut self) -> bool {
        for task in self.host.open.iter().map(|open| open.task.clone()).collect::<Vec<_>>() {
            if self.flights.iter().any(|flight| flight.heard && flight.task.ticket == task.ticket) {
                continue;
            }
            let gesture = match &task.job {
                Job::Act { step, .. } => {
                    self.host.render(&task.context, |it| it.gesture(&step.action)).unwrap().unwrap().0
                }
                Job::Reopen(url) => Gesture::Goto(url.clone()),
                job => panic!("the workflow has no {job:?}"),
            };
            let document = self.documents.entry(task.context.tab).or_default();
            let is_covered = document.fault == Some(Fault::Modal) && !document.form.is_empty();
            let refusal = match &gesture {
                Gesture::Goto(_) | Gesture::Click(Locator::Element { .. }) => None,
                _ if is_covered => Some(Hitch::Covered(modal()).into()),
                Gesture::Fill(target, _) | Gesture::Select(target, _) | Gesture::Click(target)
                    if document.shown.contains(&Probe::Visible(target.clone())) =>
                {
                    None
                }
                _ => {
                    self.host.start_clock(&task);
                    continue;
                }
            };
            let is_hard_to_hit = matches!(document.fault, Some(Fault::Shift | Fault::OffScreen));
            match refusal.map_or_else(|| self.host.claim(&task), Err) {
                Err(outcome) => self.host.finish(task.ticket, outcome),
                Ok(()) => {
                    let is_aimed_at = matches!(task.job, Job::Act { deed: Some(_), .. });
                    if is_aimed_at && self.kill_at.is_none() && self.kills < self.most_kills {
                        self.kill_at = Some(self.soon(60));
                    }
                    let at = self.soon(if is_hard_to_hit { 60 } else { 20 });
                    self.flights.push(Flight {
                        task,
                        gesture,
                        stage: Stage::Claimed,
                        at,
                        write: None,
                        heard: true,
                    });
                }
            }
            return true;
        }
        false
    }

    fn fly(&mut self, mut flight: Flight) {
        let (ticket, tab) = (flight.task.ticket, flight.task.context.tab);
        flight.at = self.soon(10);
        flight.stage = match flight.stage {
            Stage::Claimed if !self.host.open.iter().any(|open| open.task.ticket == ticket) => return,
            Stage::Claimed => {
                self.host.send(&flight.task).unwrap();
                Stage::Sent
            }
            Stage::Sent => {
                let Some((path, form)) = self.input(tab, &flight.gesture) else {
                    return self.host.finish(ticket, Outcome::Done);
                };
                flight.write = form.is_some().then(|| self.host.write(tab, "POST", &format!("{SITE}{path}")));
                self.host.page(tab).busy = true;
                // Now and then the site is slow to store an expense, though within the state's timeout.
                if path == "/expenses" && form.is_some() && self.dice.u8(..8) == 0 {
                    flight.at = self.soon(4000);
                }
                Stage::Requested { path, form }
            }
            Stage::Requested { path, form } => {
                let (status, document) = self.serve(&path, form);
                Stage::Answered { status, document }
            }
            Stage::Answered { .. } if !flight.heard => return,
            Stage::Answered { status, document } => {
                let url = format!("{SITE}{}", document.path);
                let by_post = flight.write.as_ref().is_some_and(|write| write.url == url);
                if let Some(write) = flight.write {
                    let redirects = Vec::from_iter((!by_post).then(|| url.clone()));
                    self.host.tell(Event::Answered { tab, answer: Answer { status, redirects, ..write } });
                }
                let wait = Some(Duration::from_secs(1));
                match status {
                    None => self.host.tell(Event::Unreachable { tab, error: "the connection closed".into() }),
                    Some(429) => {
                        self.host.tell(Event::Limited { tab, url: url.clone(), wait, incidental: false })
                    }
                    Some(_) => {}
                }
                self.host.navigate(
                    tab,
                    if status.is_some() { &url } else { "chrome-error://chromewebdata/" },
                    by_post,
                );
                self.host.page(tab).shown = document.shown.clone();
                self.host.look(tab, &document.shown);
                self.documents.insert(tab, document);
                return self.host.finish(ticket, Outcome::Done);
            }
        };
        self.flights.push(flight);
    }

    /// What a gesture does to its document. Gives the request that it causes.
    fn input(&mut self, tab: TabId, gesture: &Gesture) -> Option<(String, Option<Form>)> {
        let document = self.documents.entry(tab).or_default();
        match gesture {
            Gesture::Goto(url) => return Some((url.replace(SITE, ""), None)),
            Gesture::Fill(_, text) => document.form.push(text.clone()),
            Gesture::Select(_, option) => document.form.push(option.0.concat()),
            Gesture::Click(Locator::Element { id }) => {
                assert_eq!(id.0, "No thanks");
                document.fault = None;
            }
            _ => return Some((document.path.replace("/new", ""), Some(std::mem::take(&mut document.form)))),
        }
        None
    }

    fn serve(&mut self, path: &str, form: Option<Form>) -> (Option<u16>, Document) {
        let page = |path: &str, heading, mut parts: Vec<Locator>, fault| {
            parts.push(role("heading", heading));
            let shown = parts.into_iter().map(Probe::Visible).collect();
            Document { path: path.into(), shown, form: Form::new(), fault }
        };
        let controls = |labels: &[&str], button| {
            let fields = labels.iter().map(|&label| Locator::Field { label: Pattern(vec![label.into()]) });
            fields.chain([role("button", button)]).collect()
        };
        if path == "/login" && form.is_some() {
            self.signed_in = true;
            return (Some(200), page("/", "Topics", vec![role("button", "Sign out")], None));
        }
        let occasion = match path {
            _ if form.is_some() => Occasion::Submission,
            "/expenses/new" => Occasion::Form,
            _ => Occasion::Page,
        };
        let fault = if self.signed_in && path != "/login" { self.saboteur.strike(occasion) } else { None };
        self.signed_in &= fault != Some(Fault::LoginExpires);
        if path == "/login" || !self.signed_in {
            return (
                Some(200),
                page("/login", "Sign in", controls(&["Username", "Password"], "Sign in"), None),
            );
        }
        self.stored.extend(form.filter(|_| !matches!(fault, Some(Fault::RateLimit | Fault::Lost))));
        match (fault, occasion) {
            (Some(Fault::RateLimit), _) => (Some(429), page(path, "Too many requests", vec![], None)),
            (Some(Fault::Lost | Fault::StoredButError), _) => {
                (Some(502), page(path, "Bad gateway", vec![], None))
            }
            (Some(Fault::StoredButDropped), _) => (None, page(path, "No answer", vec![], None)),
            (_, Occasion::Submission) => (Some(200), page("/expenses/filed", "Expense filed", vec![], None)),
            (_, Occasion::Form) => {
                let parts = controls(&["Reference", "Description", "Category", "Amount"], "Submit expense");
                (Some(200), page(path, "New expense", parts, fault))
            }
            (_, Occasion::Page) => {
                let rows = self.stored.iter().map(|form| role("rowheader", &form[0])).collect();
                (Some(200), page(path, "My expenses", rows, None))
            }
        }
    }
}

fn role(role: &str, name: &str) -> Locator {
    Locator::Role { role: role.into(), name: Some(Pattern(vec![name.into()])) }
}

fn modal() -> Overlay {
    let button =
        |name: &str| Control { element: ElementId(name.into()), role: "button".into(), name: name.into() };
    Overlay {
        id: "offer".into(),
        text: "Never miss a topic".into(),
        controls: ["Subscribe", "No thanks"].map(button).into(),
    }
}
