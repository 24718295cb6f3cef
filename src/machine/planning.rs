//! The planner's rung: when it is asked, and what is done with its advice.
//!
//! A sub-plan is a script pushed on the stuck state, like a handler's. It can only hand back to that state,
//! so nothing but the state's own signals completes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use smallvec::smallvec;

use super::arming::Armed;
use super::ladder::backoff;
use super::plans::{Known, Leg};
use super::tasks::Errand;
use super::tree::{NodeId, Phase, Role};
use super::watch::{Purpose, needs_page};
use super::{Author, Inquiry, Job, Machine, Note, Outcome, Rung, Speed};
use crate::chart::StateId;
use crate::model::{Action, Advice, Counsel, Hitch, Sense, Sequel, Signal, Step, Stuck, TabId, Tokens};

/// The longest wait for a page to come to rest before it is looked at, or handed back.
const SETTLING: Duration = Duration::from_secs(2);
/// How long a `Goal` waits for its `expect` between two calls.
const GOAL_PATIENCE: Duration = Duration::from_secs(3);
/// How many calls in a row may go unanswered, and the longest wait that an endpoint may ask for.
const OUTAGES: u32 = 4;
const LONGEST_OUTAGE: Duration = Duration::from_secs(120);

/// What the whole run knows of planning.
#[derive(Clone, Debug, Default)]
pub(super) struct Planning {
    pub has_planner: bool,
    pub known: Vec<Known>,
    /// How many held writes a person is being asked about. Meanwhile the run stands still.
    pub questions: u32,
    calls: u32,
    tokens: Tokens,
    acts: BTreeMap<TabId, Acts>,
}

/// Who has acted in a tab lately. It outlasts a crash or a pause, as the page that is then loaded again does.
#[derive(Clone, Debug, Default)]
pub struct Acts {
    /// The state of the latest action.
    pub state: StateId,
    /// The actions of plans since the workflow's last. While there are any, writes are held.
    pub planned: BTreeSet<Arc<str>>,
}

/// What has been tried to get one state on.
#[derive(Clone, Debug, Default)]
pub(super) struct Recourse {
    pub trail: Vec<Leg>,
    /// The known plans that it has followed, each with the step that it was at.
    pub used: BTreeSet<(usize, usize)>,
    /// What is sent in place of its current step.
    pub stand_in: Option<Step>,
    /// What would make the planner's answer needless, beside the signal that is waited for.
    pub relief: Option<Signal>,
    pub feedback: Option<String>,
    pub last_page: Option<String>,
    /// What goes up the ladder if the planner cannot help.
    cause: Option<Hitch>,
    outages: u32,
    /// Why the planner is not asked again.
    verdict: Option<String>,
}

impl Planning {
    pub fn is_possible(&self) -> bool {
        self.has_planner || !self.known.is_empty()
    }
}

impl Machine {
    /// The calls to the planner so far, and their tokens.
    pub fn planner_usage(&self) -> (u32, Tokens) {
        (self.planning.calls, self.planning.tokens)
    }

    /// `None` until an action has been sent in the tab.
    pub fn acts(&self, tab: TabId) -> Option<&Acts> {
        self.planning.acts.get(&tab)
    }

    /// To be called as a node's step is sent.
    pub(super) fn note_author(&mut self, id: NodeId, action: &Action) {
        let (author, node) = (self.author(id), &self.tree[id]);
        if !self.planning.acts.contains_key(&node.tab) {
            self.planning.acts.retain(|tab, _| self.pages.contains_key(tab));
        }
        let acts = self.planning.acts.entry(node.tab).or_default();
        let may_write = action.drives_page() || matches!(action.core(), Action::Http(_) | Action::Js(..));
        match author {
            Author::Plan(written) if !action.is_irreversible() => _ = acts.planned.insert(written),
            // A stand-in for an irreversible action has been approved, with all that it sends.
            Author::Plan(_) | Author::Workflow if may_write => acts.planned.clear(),
            _ => return,
        }
        acts.state = node.state;
    }

    pub(super) fn recourse(&mut self, id: NodeId) -> &mut Recourse {
        self.tree[id].recourse.get_or_insert_default()
    }

    /// Where a state is, if a plan may help it there. None may while an irreversible action is in doubt: a
    /// page that a plan has found proves nothing.
    pub(super) fn stuck(&self, id: NodeId) -> Option<Stuck> {
        let node = &self.tree[id];
        let is_barred =
            self.tree.is_within(id, |it| it.in_transit() || it.role == Role::Verify || it.attempt.in_doubt());
        if is_barred || !node.is_state() || node.step_sent || self.undoing.is_some() {
            return None;
        }
        let signals = match (&node.phase, node.steps.get(node.next_step), node.steps.last()) {
            (Phase::Script, Some(Step { action, .. }), _) => match action.core() {
                Action::Wait(signal) => vec![signal.clone()],
                _ => return action.target().map(|_| Stuck::Action(action.clone())),
            },
            (Phase::Waiting, _, Some(Step { action: Action::Goal(words), .. })) => {
                return Some(Stuck::Goal(words.clone()));
            }
            (Phase::Waiting, ..) if !self.chart[node.state].is_irreversible() => self.awaited(id),
            _ => return None,
        };
        signals.iter().any(needs_page).then_some(Stuck::Waiting(signals))
    }

    fn has_calls_left(&self) -> bool {
        self.planning.has_planner && self.planning.calls < self.chart.main().budget.planner_calls
    }

    /// Turns to the planner, if that is possible. Gives whether it was.
    pub(super) fn ask_planner(&mut self, id: NodeId, cause: Option<Hitch>) -> bool {
        let has_verdict = self.tree[id].recourse.as_ref().is_some_and(|it| it.verdict.is_some());
        if !self.has_calls_left() || has_verdict {
            return false;
        }
        let Some(stuck) = self.stuck(id) else { return false };
        let target = if let Stuck::Action(action) = &stuck { action.target().cloned() } else { None };
        self.tree[id].hitch = None;
        let recourse = self.recourse(id);
        recourse.cause = cause;
        recourse.relief = target.map(|target| Signal::Sense(Sense::Appears(target)));
        self.push_plan(id, Vec::new(), Sequel::Look);
        true
    }

    /// A `Goal` does not wait for its timeout.
    pub(super) fn pursue_goal(&mut self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let is_goal = node.steps.last().is_some_and(|step| matches!(step.action, Action::Goal(_)));
        if !is_goal || !self.has_calls_left() || self.page(id).is_writing() {
            return false;
        }
        let is_untried = node.recourse.is_none() && self.plans_for(id).is_empty();
        let patience = if is_untried { Duration::ZERO } else { GOAL_PATIENCE };
        let moment = self.tree[id].clock.deadline(self.now, patience);
        self.reached(moment) && self.ask_planner(id, Some(Hitch::TimedOut("the goal was not reached".into())))
    }

    /// A sub-plan's steps have run, or it has none.
    pub(super) fn plan_ran(&mut self, id: NodeId, sequel: Sequel, speed: Speed) -> bool {
        let Some(state) = self.tree[id].parent.filter(|_| speed == Speed::Slow) else { return false };
        if sequel != Sequel::Replace {
            let mut wants = smallvec![(id, Purpose::Calm)];
            wants.extend(
                self.signal((id, Purpose::Relief))
                    .filter(|_| sequel == Sequel::Look)
                    .map(|_| (id, Purpose::Relief)),
            );
            if self.ensure_armed(id, wants, speed) != Armed::Already {
                return true;
            }
            // Until it is at rest, the page may still send a write, which has to be held.
            let node = &mut self.tree[id];
            let moment = node.clock.deadline(self.now, SETTLING.min(node.timeout));
            if !self.has_seen(id, Purpose::Calm) && !self.reached(moment) {
                return false;
            }
        }
        match sequel {
            Sequel::Look => self.think(id, state),
            Sequel::Retry => self.hand_back(id, state),
            Sequel::Replace => {
                self.hand_back(id, state);
                self.appoint_stand_in(state);
            }
        }
        true
    }

    /// The stuck action or wait begins anew.
    pub(super) fn hand_back(&mut self, id: NodeId, state: NodeId) {
        self.remove(id);
        let node = &mut self.tree[state];
        node.go_to_step(node.next_step);
        self.note(state, Note::Recovered);
    }

    fn think(&mut self, id: NodeId, state: NodeId) {
        self.drop_idle_plans(state);
        let Some(stuck) = self.stuck(state).filter(|_| self.has_calls_left()) else {
            return self.do_without_planner(id, state, None);
        };
        let may_replace = self.may_replace(state, &stuck);
        let endure = self.tree[id].dismissals.endured();
        let Recourse { feedback, last_page, .. } = self.recourse(state).clone();
        self.planning.calls += 1;
        self.note(state, Note::Recovery { rung: Rung::Planner { call: self.planning.calls } });
        let inquiry = Inquiry { stuck, may_replace, feedback, last_page, endure };
        self.dispatch(id, Job::Plan(inquiry), Errand::Plan);
    }

    pub(super) fn advised(&mut self, id: NodeId, outcome: Outcome) {
        let Some(state) = self.tree[id].parent else { return };
        if let Outcome::Advice(advice) = &outcome {
            self.planning.tokens += advice.tokens;
        }
        let counsel = match outcome {
            _ if self.tree[id].doom.is_some() => return,
            Outcome::Advice(Advice { counsel, .. }) => counsel,
            Outcome::Hitch(Hitch::Covered(dialog)) => {
                self.planning.calls -= 1;
                return self.close_if_harmless(id, dialog);
            }
            Outcome::Hitch(Hitch::Cancelled) => return,
            Outcome::Hitch(Hitch::Crashed) => return self.tree[id].hitch = Some(Hitch::Crashed),
            Outcome::Hitch(hitch) => {
                Counsel::Hopeless { why: format!("could not be shown the page: {hitch}") }
            }
            _ => Counsel::Hopeless { why: "gave no advice".into() },
        };
        let recourse = self.recourse(state);
        recourse.outages =
            if matches!(counsel, Counsel::Unavailable { .. }) { recourse.outages + 1 } else { 0 };
        let outages = recourse.outages;
        match counsel {
            Counsel::Steps(proposal) => {
                self.remove(id);
                self.take_proposal(state, proposal);
            }
            Counsel::Unusable { why } => recourse.feedback = Some(format!("was not used, because {why}")),
            Counsel::Unavailable { why, wait } => {
                let wait = backoff(outages, self.seed).max(wait.unwrap_or_default());
                if outages >= OUTAGES || wait > LONGEST_OUTAGE || !self.has_calls_left() {
                    return self.do_without_planner(id, state, Some(format!("is not available: {why}")));
                }
                self.note_backoff(state, why, wait, false);
                self.tree[id].phase = Phase::Asleep { until: self.now + wait, then: Box::new(Phase::Ran) };
            }
            Counsel::Hopeless { why } => self.do_without_planner(id, state, Some(why)),
        }
    }

    fn do_without_planner(&mut self, id: NodeId, state: NodeId, verdict: Option<String>) {
        self.remove(id);
        let recourse = self.recourse(state);
        recourse.verdict = verdict;
        self.tree[state].hitch = recourse.cause.take();
        self.note(state, Note::Recovered);
    }

    /// Ends a sub-plan, or the call for one, when what the state was waiting for has come.
    pub(super) fn drop_needless_plan(&mut self) -> bool {
        if !self.planning.is_possible() {
            return false;
        }
        let plans = self.tree.nodes().filter(|(_, node)| {
            matches!(node.role, Role::Plan(_)) && node.doom.is_none() && node.pushed.is_none()
        });
        let mut needless: Vec<_> = plans.filter_map(|(id, node)| Some((id, node.parent?))).collect();
        needless.retain(|&(id, state)| self.has_seen(id, Purpose::Relief) || self.is_relieved(state));
        let Some((id, state)) = needless.into_iter().find(|&(id, _)| !self.cancel(id)) else { return false };
        self.cut_leg(id, state);
        self.hand_back(id, state);
        true
    }

    pub(super) fn is_relieved(&self, state: NodeId) -> bool {
        let node = &self.tree[state];
        self.has_seen(
            state,
            if node.phase == Phase::Waiting { Purpose::Expect } else { Purpose::Wait(node.next_step) },
        )
    }

    /// Deals with a sub-plan's step, or a stand-in, that did not work. Gives whether the node is at one.
    pub(super) fn plan_stumbled(&mut self, id: NodeId, hitch: &Hitch) -> bool {
        let node = &self.tree[id];
        let has_stand_in = node.stand_in().is_some() && !node.step_sent;
        let state = match (node.role, node.parent) {
            (Role::Plan(_), Some(state)) => state,
            _ if has_stand_in => id,
            _ => return false,
        };
        let why = self.describe(id, hitch);
        let is_last_wait = node.role == Role::Plan(Sequel::Retry)
            && matches!(node.steps.get(node.next_step..), Some([Step { action: Action::Wait(_), .. }]));
        let was_learned = self.drop_if_learned(state);
        if !was_learned {
            self.cut_leg(id, state);
        }
        if id == state {
            let node = &mut self.tree[id];
            node.go_to_step(node.next_step);
        } else {
            self.hand_back(id, state);
        }
        self.recourse(state).feedback = Some(format!("was cut short: {why}"));
        if !was_learned && !is_last_wait {
            let cause = self.recourse(state).cause.clone();
            if !self.ask_planner(state, cause.clone()) {
                self.tree[state].hitch = cause;
            }
        }
        true
    }

    /// Whose idea a node's current step is.
    pub(super) fn author(&self, id: NodeId) -> Author {
        let node = &self.tree[id];
        let actions = |id: NodeId| Some(&self.tree[id].recourse.as_ref()?.trail.last()?.plan.actions);
        let planned = match (node.role, &node.recourse) {
            (Role::Overlay, _) => return Author::Engine,
            (Role::Plan(_), _) => node.parent.and_then(actions).and_then(|all| all.get(node.next_step)),
            (_, Some(recourse)) if recourse.stand_in.is_some() => actions(id).and_then(|all| all.last()),
            _ => return Author::Workflow,
        };
        Author::Plan(Arc::from(planned.map_or("", String::as_str)))
    }

    /// A person has been asked about a held write, or has answered. That took none of any state's time.
    pub(super) fn deliberate(&mut self, is_open: bool) {
        let questions = &mut self.planning.questions;
        *questions = if is_open { *questions + 1 } else { questions.saturating_sub(1) };
        for node in self.tree.nodes_mut() {
            node.clock = Default::default();
            node.hitch.take_if(|hitch| matches!(hitch, Hitch::TimedOut(_)) && !node.step_sent);
        }
    }

    /// What a failure's message says of the planner.
    pub(super) fn planner_epilogue(&self, id: NodeId) -> String {
        let Some(stuck) = self.stuck(id) else { return String::new() };
        let recourse = self.tree[id].recourse.as_ref();
        match recourse.and_then(|it| it.verdict.as_ref()) {
            Some(verdict) => format!("\nThe planner {verdict}"),
            None if self.planning.has_planner && !self.has_calls_left() => {
                let last = recourse.and_then(|it| it.feedback.as_ref());
                let last = last.map(|feedback| format!(" Its last answer {feedback}")).unwrap_or_default();
                format!(
                    "\nThe planner has had its {} calls (`budget.planner_calls`).{last}",
                    self.planning.calls
                )
            }
            None if matches!(stuck, Stuck::Goal(_)) && !self.planning.has_planner => {
                "\nA `Goal` needs a planner, and there is none: set RUTTER_MODEL".into()
            }
            None => String::new(),
        }
    }
}
