//! Following plans, new or learned, and telling which of them worked.

use std::collections::BTreeSet;
use std::time::Duration;

use super::arming::Wants;
use super::tasks::Errand;
use super::tree::{NodeId, Role};
use super::watch::Purpose;
use super::{Machine, Note, Rung};
use crate::chart::{Chart, StateId};
use crate::model::{Action, Move, Plan, Proposal, Sense, Sequel, Signal, Step, Stuck};

/// The longest wait of a plan's step. Its target was there a moment ago.
const STEP_TIME: Duration = Duration::from_secs(10);

/// A plan that is followed whenever its page shows.
#[derive(Clone, Debug)]
pub(super) struct Known {
    plan: Plan,
    state: StateId,
    pub cue: Signal,
    /// Whether it has ever led to its state's completion.
    is_proven: bool,
    is_live: bool,
}

/// A plan that a state has followed on its way.
#[derive(Clone, Debug)]
pub(super) struct Leg {
    /// Its `when` is empty if its page could not be known again.
    pub plan: Plan,
    last: Option<Action>,
    /// The state's step at the time.
    step: usize,
    /// The fingerprint of the page that it was made for.
    page: Option<String>,
    /// Its position among the known plans, if it is one.
    known: Option<usize>,
    /// The variables of what it stands for. Unless it reads them too, it holds only for today's values.
    needs: BTreeSet<String>,
    is_for_goal: bool,
}

impl Machine {
    pub(super) fn brief(&mut self, has_planner: bool, plans: Vec<Plan>, repeat: bool) {
        (self.planning.has_planner, self.planning.questions) = (has_planner, 0);
        self.planning.known.iter_mut().for_each(|known| known.is_live = false);
        plans.into_iter().for_each(|plan| _ = self.adopt(plan, true));
        let recourses: Vec<_> = self.tree.nodes_mut().filter_map(|node| node.recourse.take()).collect();
        for leg in recourses.into_iter().flat_map(|recourse| recourse.trail) {
            if repeat && leg.known.is_none_or(|known| !self.planning.known[known].is_proven) {
                self.adopt(leg.plan, false);
            }
        }
    }

    /// Takes the place of any plan for the same page. Gives whether it is news.
    fn adopt(&mut self, plan: Plan, is_proven: bool) -> bool {
        let known = &mut self.planning.known;
        if known.iter().any(|it| it.is_live && it.is_proven && it.plan == plan) {
            return false;
        }
        let (Some(state), Ok(page)) = (self.chart.state_of(&plan), plan.when.parse::<Signal>()) else {
            return false;
        };
        known.iter_mut().filter(|it| it.plan.name() == plan.name()).for_each(|it| it.is_live = false);
        let at_rest = Signal::All(vec![page.clone(), Signal::Sense(Sense::Idle)]);
        let cue = Signal::Any(vec![at_rest, Signal::Debounce(page.into(), self.chart[state].plan_lull())]);
        known.push(Known { plan, state, cue, is_proven, is_live: true });
        true
    }

    /// The known plans for where a state is, less those that it has followed there.
    pub(super) fn plans_for(&self, id: NodeId) -> Wants {
        if self.planning.known.is_empty() {
            return Wants::new();
        }
        let node = &self.tree[id];
        let is_used = |at| node.recourse.as_ref().is_some_and(|it| it.used.contains(&(at, node.next_step)));
        let known = self.planning.known.iter().enumerate();
        let own: Vec<_> =
            known.filter(|(at, it)| it.is_live && it.state == node.state && !is_used(*at)).collect();
        let Some(stuck) = own.first().and_then(|_| self.stuck(id)) else { return Wants::new() };
        let may_replace = self.may_replace(id, &stuck);
        let stuck = stuck.to_string();
        let fitting =
            own.into_iter().filter(|(_, it)| it.plan.stuck == stuck && (may_replace || !it.plan.replaces));
        fitting.map(|(at, _)| (id, Purpose::Plan(at))).collect()
    }

    /// With no `expect`, the state would complete on a plan's word.
    pub(super) fn may_replace(&self, id: NodeId, stuck: &Stuck) -> bool {
        matches!(stuck, Stuck::Action(action) if action.can_be_replaced())
            && self.chart[self.tree[id].state].expect.is_some()
    }

    /// Starts a known plan whose page shows.
    pub(super) fn follow_known_plan(&mut self) -> bool {
        if self.planning.known.is_empty() {
            return false;
        }
        let is_free = |id: NodeId| {
            let node = &self.tree[id];
            node.pushed.is_none()
                && node.task.as_ref().is_none_or(|task| !task.sent && matches!(task.errand, Errand::Step(_)))
                && node.stand_in().is_none()
                && !self.is_relieved(id)
                && !self.page(id).is_writing()
        };
        let watches = self.tree.nodes().flat_map(|(id, node)| node.watches.iter().map(move |it| (id, it)));
        let mut due = watches.filter_map(|(id, watch)| match watch.purpose {
            Purpose::Plan(at) if watch.holds() && is_free(id) => Some((id, at)),
            _ => None,
        });
        let found = due.find(|&(id, at)| self.plans_for(id).contains(&(id, Purpose::Plan(at))));
        drop(due);
        let Some((id, at)) = found.filter(|&(id, _)| !self.cancel(id)) else { return false };
        let (plan, step) = (self.planning.known[at].plan.clone(), self.tree[id].next_step);
        self.recourse(id).used.insert((at, step));
        self.tree[id].hitch = None;
        let moves =
            plan.actions.iter().map(|action| Move { action: action.clone(), element: None }).collect();
        let then = if plan.replaces { Sequel::Replace } else { Sequel::Retry };
        self.follow(id, plan, moves, then, None, Some(at));
        true
    }

    pub(super) fn take_proposal(&mut self, id: NodeId, Proposal { moves, then, page, signature }: Proposal) {
        let state = self.tree[id].state;
        let mut plan = Plan {
            workflow: self.chart.flow_of(state).name.clone(),
            state: self.chart[state].path.clone(),
            stuck: self.stuck(id).map(|stuck| stuck.to_string()).unwrap_or_default(),
            when: signature.unwrap_or_default(),
            actions: moves.iter().map(|step| step.action.clone()).collect(),
            replaces: then == Sequel::Replace,
        };
        let step = self.tree[id].next_step;
        let recourse = self.recourse(id);
        (recourse.feedback, recourse.last_page) = (None, Some(page.clone()).filter(|_| !moves.is_empty()));
        // Whatever led back to this very page was in vain.
        let is_here =
            |leg: &Leg| leg.page.as_ref() == Some(&page) && leg.step + usize::from(leg.plan.replaces) >= step;
        let detour = recourse.trail.iter().position(is_here).filter(|_| !moves.is_empty());
        let vain = recourse.trail.split_off(detour.unwrap_or(recourse.trail.len()));
        // A second try at the click that a stand-in was for is what has to stand in from now on.
        let clicks = |plan: &Plan| plan.actions.last().is_some_and(|action| action.starts_with("Click("));
        let heir = vain
            .first()
            .filter(|leg| leg.plan.replaces && leg.step < step && clicks(&leg.plan) && clicks(&plan));
        let heir = heir.cloned();
        if let Some(leg) = &heir {
            (plan.stuck, plan.replaces) = (leg.plan.stuck.clone(), true);
        }
        vain.into_iter().for_each(|leg| self.drop_leg(id, leg));
        self.follow(id, plan, moves, then, Some(page), None);
        if let Some((old, new)) = heir.zip(self.recourse(id).trail.last_mut()) {
            (new.step, new.needs) = (old.step, old.needs);
        }
    }

    fn follow(
        &mut self,
        id: NodeId,
        plan: Plan,
        moves: Vec<Move>,
        then: Sequel,
        page: Option<String>,
        known: Option<usize>,
    ) {
        let read = |Move { action, element }: Move| {
            let action = Chart::read_action(&action).ok().filter(Action::suits_a_plan)?;
            Some(element.map_or(action.clone(), |element| action.aimed_at(element)))
        };
        let actions: Option<Vec<_>> = moves.into_iter().map(read).collect();
        let Some(mut actions) = actions.filter(|actions| !actions.is_empty()) else {
            return self.push_plan(id, Vec::new(), if then == Sequel::Look { then } else { Sequel::Retry });
        };
        let stuck = self.stuck(id);
        let needs = match &stuck {
            Some(Stuck::Goal(words)) => words.variables(),
            Some(Stuck::Action(action)) if then == Sequel::Replace => action.core().variables(),
            _ => BTreeSet::new(),
        };
        let rung = Rung::Plan { actions: plan.actions.clone(), learned: known.is_some() };
        self.note(id, Note::Recovery { rung });
        let (last, step) = (actions.pop_if(|_| then == Sequel::Replace), self.tree[id].next_step);
        let is_for_goal = matches!(stuck, Some(Stuck::Goal(_)));
        self.recourse(id).trail.push(Leg { plan, last, step, page, known, needs, is_for_goal });
        self.push_plan(id, actions, then);
    }

    pub(super) fn push_plan(&mut self, id: NodeId, actions: Vec<Action>, then: Sequel) {
        let span = self.span(id);
        let plan = self.push(
            id,
            Role::Plan(then),
            actions.into_iter().map(|action| Step { action, span }).collect(),
        );
        self.tree[plan].timeout = self.tree[id].timeout.min(STEP_TIME);
    }

    /// The state itself sends a plan's last step, so that it arms its signals and is held to its wrappers.
    pub(super) fn appoint_stand_in(&mut self, id: NodeId) {
        let own = self.current_step(id).cloned();
        let recourse = self.recourse(id);
        let last = recourse.trail.last().and_then(|leg| leg.last.clone());
        recourse.stand_in =
            own.zip(last).map(|(own, last)| Step { action: own.action.with_core(last), ..own });
    }

    /// Keeps of the latest leg only the steps that have been taken. `id` is the node that is at work on it.
    pub(super) fn cut_leg(&mut self, id: NodeId, state: NodeId) {
        let node = &self.tree[id];
        let is_whole = node.next_step == node.steps.len() && node.role != Role::Plan(Sequel::Replace);
        let done = (id != state).then_some(node.next_step);
        let trail = &mut self.recourse(state).trail;
        let Some(leg) = trail.last_mut().filter(|leg| leg.known.is_none() && !is_whole) else { return };
        leg.plan.actions.truncate(done.unwrap_or(leg.plan.actions.len() - 1));
        leg.plan.replaces = false;
        if leg.plan.actions.is_empty() {
            trail.pop();
        }
    }

    /// Drops the latest leg if it is a known plan, and gives whether it was.
    pub(super) fn drop_if_learned(&mut self, id: NodeId) -> bool {
        let leg = self.recourse(id).trail.pop_if(|leg| leg.known.is_some());
        leg.map(|leg| self.drop_leg(id, leg)).is_some()
    }

    /// Drops the known plans after which their page still shows.
    pub(super) fn drop_idle_plans(&mut self, id: NodeId) {
        let node = &mut self.tree[id];
        let Some(recourse) = &mut node.recourse else { return };
        let shows = |at| node.watches.iter().any(|watch| watch.purpose == Purpose::Plan(at) && watch.holds());
        let idle: Vec<_> = recourse.trail.extract_if(.., |leg| leg.known.is_some_and(shows)).collect();
        idle.into_iter().for_each(|leg| self.drop_leg(id, leg));
    }

    /// The state fails, so none of its plans has worked.
    pub(super) fn drop_trail(&mut self, id: NodeId) {
        let trail = self.tree[id].recourse.as_mut().map(|recourse| std::mem::take(&mut recourse.trail));
        trail.into_iter().flatten().for_each(|leg| self.drop_leg(id, leg));
    }

    fn drop_leg(&mut self, id: NodeId, Leg { plan, .. }: Leg) {
        self.planning.known.iter_mut().filter(|it| it.plan == plan).for_each(|it| it.is_live = false);
        if !plan.when.is_empty() {
            self.note(id, Note::Dropped { plan: plan.into() });
        }
    }

    /// The state has completed. The legs of a `Goal` make one plan, and any other is a plan by itself.
    pub(super) fn learn(&mut self, id: NodeId) {
        let Some(recourse) = self.tree[id].recourse.take() else { return };
        for legs in recourse.trail.chunk_by(|a, b| a.is_for_goal && b.is_for_goal) {
            let actions: Vec<_> = legs.iter().flat_map(|leg| leg.plan.actions.clone()).collect();
            let parsed = actions.iter().filter_map(|action| Chart::read_action(action).ok());
            let inputs = parsed.filter(|action| !matches!(action, Action::Wait(_)));
            let reads: BTreeSet<_> = inputs.flat_map(|action| action.variables()).collect();
            let plan = Plan { actions, ..legs[0].plan.clone() };
            let lasts = legs.iter().all(|leg| !leg.plan.when.is_empty() && leg.needs.is_subset(&reads));
            if lasts && self.adopt(plan.clone(), true) {
                self.note(id, Note::Learned { plan: plan.into() });
            }
        }
    }
}
