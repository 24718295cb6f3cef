//! Moving a node through its phases, and through its list of actions.

use std::time::Duration;

use super::arming::{Armed, Wants};
use super::tasks::{Errand, Question};
use super::tree::{NodeId, Phase, Role};
use super::watch::Purpose;
use super::{Job, Machine, Speed};
use crate::model::{Action, Guard, Hitch, Step, Steps};

/// Whether the write rule holds an action to account. What a page sends while one types (a check of the
/// value, a draft) may be sent again.
pub(super) fn may_write(action: &Action) -> bool {
    use Action::*;
    action.is_irreversible()
        || matches!(
            action.core(),
            Click(_)
                | DoubleClick(_)
                | RightClick(_)
                | Press(_)
                | Select(..)
                | Check(_)
                | Uncheck(_)
                | Drag(..)
                | Upload(..)
                | Download(..)
                | Js(..)
                | Http(_)
                | Call(..)
                | Run(..)
                | Poll(..)
        )
}

impl Machine {
    /// Moves a node one step on, if it has work of this speed. Gives whether it did.
    pub(super) fn advance(&mut self, id: NodeId, speed: Speed) -> bool {
        let node = &self.tree[id];
        if node.task.is_some() {
            return false;
        }
        if node.doom.is_some() && !node.is_leaving() {
            self.begin_exit(id);
            return true;
        }
        if let Some(hitch) = &node.hitch {
            if speed == Speed::Slow {
                self.climb_ladder(id, hitch.clone());
            }
            return speed == Speed::Slow;
        }
        if let Some(moved) = self.share_login(id, speed) {
            return moved;
        }
        let node = &self.tree[id];
        match &node.phase {
            Phase::New => self.enter(id),
            Phase::Entered => {
                self.tree[id].phase = Phase::Ready;
                self.renew_ahead(id);
                return self.go_on(id, speed);
            }
            Phase::Ready => {
                self.begin_script(id);
                return self.go_on(id, speed);
            }
            Phase::Arming => {
                let wants = self.ready_to_arm(id, self.upcoming(id, node.next_step, false));
                match self.ensure_armed(id, wants, speed) {
                    Armed::Already => self.tree[id].phase = Phase::Script,
                    armed => return armed == Armed::Now,
                }
                return self.go_on(id, speed);
            }
            Phase::Script => return self.run_step(id, speed),
            Phase::Ran => return self.after_script(id, speed),
            Phase::Children => self.children_done(id),
            Phase::Waiting if node.role == Role::Verify => {
                return speed == Speed::Slow && self.judge_verify(id);
            }
            Phase::Waiting => return self.await_expect(id, speed),
            Phase::Finished => return speed == Speed::Slow && self.complete(id),
            Phase::Done => return false,
            Phase::Asleep { until, then } => {
                let (until, then) = (*until, (**then).clone());
                if !self.reached(until) {
                    return false;
                }
                self.tree[id].phase = then;
            }
            Phase::Again(cause) => self.enter_again(id, cause.clone()),
            Phase::Doubt => self.resolve_doubt(id),
        }
        true
    }

    /// Follows a move that nothing else can notice with the node's next, without a search for what is urgent.
    pub(super) fn go_on(&mut self, id: NodeId, speed: Speed) -> bool {
        if self.tree[id].pushed.is_none() {
            self.advance(id, speed);
        }
        true
    }

    pub(super) fn begin_script(&mut self, id: NodeId) {
        let seq = self.next_serial();
        self.tree[id].start = self.page_mut(id).begin(seq);
        self.tree[id].phase = Phase::Arming;
        self.set_mark(id);
    }

    fn run_step(&mut self, id: NodeId, speed: Speed) -> bool {
        if self.consult_if_due(id) {
            return true;
        }
        let node = &self.tree[id];
        let index = node.next_step;
        if index >= node.steps.len() {
            self.tree[id].phase = Phase::Ran;
            return self.go_on(id, speed);
        }
        let steps = node.steps.clone();
        let stand_in = node.stand_in().cloned();
        let step = stand_in.as_ref().unwrap_or(&steps[index]);
        // The gate has to see an irreversible action, however quick it is.
        let action = if step.action.is_irreversible() { &step.action } else { step.action.core() };
        match action {
            Action::Set(_, value) => self.ask_on_page(id, Job::Evaluate(value.clone()), Question::Set),
            Action::Assert(guard) => self.ask_on_page(id, Job::Judge(guard.clone()), Question::Assert),
            Action::Raise(event) => {
                self.raised.push_back(event.clone());
                self.step_done(id);
            }
            Action::Run(file, _) => {
                let root = self.chart.flow_run_by(node.state, file).root;
                self.ask_on_page(id, Job::Bind(step.clone()), Question::Bind(root));
            }
            Action::Poll(actions, ..) => {
                self.push(id, Role::Poll { until: self.now.saturating_add(node.timeout) }, actions.clone());
            }
            Action::Ask(var, _) if node.answers.contains_key(&index) => {
                self.assign(id, var, node.answers[&index].clone());
                self.step_done(id);
            }
            Action::Goal(_) => self.step_done(id),
            Action::Wait(_) => {
                return self.await_signals(id, Some(Purpose::Wait(index)), speed, Self::step_done);
            }
            _ if speed == Speed::Quick => return false,
            _ => self.act(id, step),
        }
        true
    }

    fn act(&mut self, id: NodeId, step: &Step) {
        let action = &step.action;
        let leaves_page = matches!(action.core(), Action::Goto(_));
        let lacks_page = action.guard().is_some_and(|guard| self.lacks_page_for(id, guard))
            || self.lacks_title(id, || action.variables());
        if self.arm_live(id, Speed::Slow) != Armed::Already
            || (lacks_page || action.uses_page()) && self.ready_tab(id, lacks_page || !leaves_page)
        {
            return;
        }
        let mut wants = Wants::new();
        if action.drives_page() {
            wants = self.upcoming(id, self.tree[id].next_step + 1, true);
            wants.retain(|&mut want| self.can_render(want));
        }
        let arm = self.arm(self.tree[id].tab, &wants);
        let node = &self.tree[id];
        let deed = node.attempt.deed.clone().filter(|_| action.is_irreversible());
        let job = Job::Act { step: step.clone(), arm, endure: node.dismissals.endured(), deed };
        self.dispatch(id, job, Errand::Step(wants));
    }

    pub(super) fn arm_live(&mut self, id: NodeId, speed: Speed) -> Armed {
        let wants = self.live_signals(id);
        if wants.is_empty() {
            Armed::Already
        } else {
            self.ensure_armed(id, self.ready_to_arm(id, wants), speed)
        }
    }

    /// Waits for one of the node's signals, or with `None` only for an `On`, until its timeout.
    pub(super) fn await_signals(
        &mut self,
        id: NodeId,
        purpose: Option<Purpose>,
        speed: Speed,
        then: fn(&mut Self, NodeId),
    ) -> bool {
        let armed = match purpose.filter(|&purpose| self.watch((id, purpose), self.tree[id].tab).is_none()) {
            Some(purpose) => self.ensure_armed(id, smallvec::smallvec![(id, purpose)], speed),
            None => self.arm_live(id, speed),
        };
        if armed != Armed::Already || speed == Speed::Quick {
            return armed == Armed::Now;
        }
        if purpose.is_some_and(|purpose| self.has_seen(id, purpose)) {
            self.page_mut(id).unobserved = false;
            then(self, id);
            return true;
        }
        purpose.is_some_and(|purpose| self.unmask(id, purpose)) || self.time_out_if_due(id)
    }

    pub(super) fn time_out_if_due(&mut self, id: NodeId) -> bool {
        let node = &mut self.tree[id];
        let deadline = node.clock.deadline(self.now, node.timeout);
        let due = self.reached(deadline);
        if due {
            self.tree[id].hitch = Some(Hitch::TimedOut(String::new()));
        }
        due
    }

    pub(super) fn step_done(&mut self, id: NodeId) {
        let index = self.tree[id].next_step;
        self.record_undo(id);
        self.drop_watches(id, |watch| watch.purpose == Purpose::Wait(index));
        self.tree[id].go_to_step(index + 1);
        self.made_progress(id);
    }

    pub(super) fn current_step(&self, id: NodeId) -> Option<&Step> {
        let node = &self.tree[id];
        node.stand_in().or(node.steps.get(node.next_step))
    }

    /// Puts a script on top of a node, which goes on when that has run.
    pub(super) fn push(&mut self, id: NodeId, role: Role, steps: Steps) -> NodeId {
        let pushed = self.tree.add(Some(id), role, self.tree[id].state, steps);
        self.tree[id].pushed = Some(pushed);
        self.tree[id].clock.stop(self.now);
        pushed
    }

    fn after_script(&mut self, id: NodeId, speed: Speed) -> bool {
        if self.tree[id].doom.is_some() {
            self.remove(id);
            return true;
        }
        match self.tree[id].role {
            Role::State => return self.after_entry(id, speed),
            Role::Verify => self.tree[id].phase = Phase::Waiting,
            Role::Poll { .. } => {
                let Some((_, guard, _)) = self.poll_of(id) else { return false };
                self.ask_on_page(id, Job::Judge(guard.clone()), Question::PollGuard);
            }
            Role::Transition(target) => {
                let round = self.tree[id].round.take();
                self.arrive(id, target, round);
            }
            Role::Plan(sequel) => return self.plan_ran(id, sequel, speed),
            Role::Undo | Role::Backdrop => return speed == Speed::Slow && self.undo_done(id),
            Role::Reaction(_) | Role::Handler { .. } | Role::Renewal { .. } | Role::Overlay => {
                self.aside_done(id)
            }
        }
        true
    }

    /// The caller of a node that polls, and the guard and interval of the `Poll`.
    fn poll_of(&self, id: NodeId) -> Option<(NodeId, &Guard, Duration)> {
        let caller = self.tree[id].parent?;
        let Action::Poll(_, guard, interval) = self.current_step(caller)?.action.core() else { return None };
        Some((caller, guard, *interval))
    }

    pub(super) fn polled(&mut self, id: NodeId, holds: bool) {
        let (Role::Poll { until }, Some((caller, _, interval))) = (self.tree[id].role, self.poll_of(id))
        else {
            return;
        };
        if holds || self.now >= until {
            self.remove(id);
            if holds {
                self.step_done(caller);
            } else {
                self.tree[caller].hitch = Some(Hitch::TimedOut("its guard never held".into()));
            }
        } else {
            let until = self.now.saturating_add(interval).min(until);
            self.tree[id].phase = Phase::Asleep { until, then: Box::new(Phase::Arming) };
            self.tree[id].go_to_step(0);
        }
    }
}
