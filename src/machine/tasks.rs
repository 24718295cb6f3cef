//! Handing work to the host, and taking in what came of it.

use super::arming::Wants;
use super::script::may_write;
use super::tree::{NodeId, Role};
use super::{Context, Effect, Job, Machine, Outcome, Task, Ticket};
use crate::chart::StateId;
use crate::model::{Action, Hitch, Span, Step, Value};

/// A node's slow task.
#[derive(Clone, Debug)]
pub(super) struct Pending {
    ticket: Ticket,
    pub errand: Errand,
    pub sent: bool,
    cancelled: bool,
}

/// What a slow task is for.
#[derive(Clone, Debug)]
pub(super) enum Errand {
    /// The current step, which arms these signals.
    Step(Wants),
    Look(Wants),
    OpenTab,
    Reopen,
    SeekLogin,
    OfferLogin,
    Plan,
}

/// What a quick task is for.
#[derive(Clone, Debug)]
pub(super) enum Question {
    Items,
    Set,
    Assert,
    Bind(StateId),
    PollGuard,
    EdgeGuard(usize),
    FailMessage(Span),
    Once,
    Standing,
    Diagnosis,
}

impl Machine {
    fn task(&mut self, id: NodeId, job: Job) -> Ticket {
        let ticket = Ticket(self.next_serial());
        let node = &self.tree[id];
        // An action that was interrupted goes on with what is left of its time.
        let mut clock = node.clock;
        let is_step = matches!(job, Job::Act { .. });
        let timeout = if is_step {
            clock.deadline(self.now, node.timeout).saturating_sub(self.now)
        } else {
            node.timeout
        };
        let renewing = self.tree.is_within(id, |node| matches!(node.role, Role::Renewal { .. }));
        let context = Context {
            state: node.state,
            tab: node.tab,
            vars: self.vars_of(id),
            timeout,
            renewing,
            author: self.author(id),
        };
        if is_step {
            self.tree[id].clock = clock;
        }
        self.effects.push(Effect::Start(Box::new(Task { ticket, context, job })));
        ticket
    }

    /// Starts quick work.
    pub(super) fn ask(&mut self, id: NodeId, job: Job, question: Question) {
        self.question = Some((self.task(id, job), id, question));
    }

    /// Starts slow work.
    pub(super) fn dispatch(&mut self, id: NodeId, job: Job, errand: Errand) {
        let ticket = self.task(id, job);
        self.tree[id].task = Some(Pending { ticket, errand, sent: false, cancelled: false });
    }

    /// Calls off a node's task. Gives whether it has one, whose answer must then be waited for.
    pub(super) fn cancel(&mut self, id: NodeId) -> bool {
        let Some(task) = &mut self.tree[id].task else { return false };
        if !std::mem::replace(&mut task.cancelled, true) {
            self.effects.push(Effect::Cancel(task.ticket));
        }
        true
    }

    pub(super) fn owner(&self, ticket: Ticket) -> Option<NodeId> {
        let mut nodes = self.tree.nodes();
        Some(nodes.find(|(_, node)| node.task.as_ref().is_some_and(|task| task.ticket == ticket))?.0)
    }

    pub(super) fn sent(&mut self, ticket: Ticket) {
        let Some(id) = self.owner(ticket) else { return };
        let Some(task) = &mut self.tree[id].task else { return };
        task.sent = true;
        let Errand::Step(wants) = task.errand.clone() else { return };
        let Some(action) = self.current_step(id).map(|step| step.action.clone()) else { return };
        let (tab, now) = (self.tree[id].tab, self.now);
        for want in wants {
            if let Some(watch) = self.watch_mut(want, tab) {
                watch.start(now)
            }
        }
        self.note_author(id, &action);
        self.update_redo(id);
        let looks_on =
            self.tree.is_within(id, |node| matches!(node.role, Role::Renewal { .. } | Role::Verify));
        let is_aside =
            self.tree.is_within(id, |node| matches!(node.role, Role::Handler { .. } | Role::Overlay));
        let page = self.page_mut(id);
        // A late write of the state's own last click must not be put down to the overlay that it opened.
        page.blameless = looks_on || is_aside && !page.touched;
        match action.core() {
            Action::Goto(_) => page.reopen = None,
            Action::Back | Action::Reload => {}
            input if input.drives_page() && !page.blameless => page.input_sent(input.edits_form()),
            _ => {}
        }
        page.pressed |= may_write(&action) && !page.blameless;
        self.tree[id].step_sent = true;
        if action.is_irreversible() {
            self.deed_sent(id);
        }
    }

    pub(super) fn finished(&mut self, ticket: Ticket, outcome: Outcome) {
        if let Some((_, id, question)) = self.question.take_if(|(asked, ..)| *asked == ticket) {
            return self.answered(id, question, outcome);
        }
        let Some(id) = self.owner(ticket) else { return };
        let Some(task) = self.tree[id].task.take() else { return };
        self.tree[id].clock.stop(self.now);
        match (task.errand, outcome) {
            (Errand::SeekLogin, outcome @ (Outcome::Done | Outcome::Value(_))) => {
                self.sought_login(id, outcome)
            }
            (Errand::Plan, outcome) => self.advised(id, outcome),
            (Errand::Step(_), Outcome::Done) => self.acted(id, None),
            (Errand::Step(_), Outcome::Value(value)) => self.acted(id, Some(value)),
            (Errand::OpenTab, Outcome::Done) => self.page_mut(id).open = true,
            (Errand::Reopen, Outcome::Done) => self.reopened(id),
            (_, Outcome::Done | Outcome::Value(_) | Outcome::Advice(_)) => {}
            (_, Outcome::Standing(standing)) => self.take_standing(id, standing),
            (_, Outcome::Held(hold)) => {
                self.hold_before_step(id);
                self.pause(id, hold);
            }
            (errand, Outcome::Hitch(hitch)) => {
                if let Errand::Look(wants) = errand {
                    let tab = self.tree[id].tab;
                    for (owner, purpose) in wants {
                        self.drop_watches(owner, |watch| watch.purpose == purpose && watch.tab == tab);
                    }
                }
                if matches!(hitch, Hitch::Cancelled | Hitch::Covered(_)) && task.sent {
                    self.tree[id].step_sent = false;
                    self.settle_deed(id, false);
                }
                self.tree[id].hitch = Some(hitch).filter(|hitch| *hitch != Hitch::Cancelled);
            }
        }
    }

    fn acted(&mut self, id: NodeId, value: Option<Value>) {
        // A stand-in has the same wrappers, and assigns nothing.
        let steps = self.tree[id].steps.clone();
        let Some(Step { action, .. }) = steps.get(self.tree[id].next_step) else { return };
        if let Some((var, value)) = action.assigns().zip(value) {
            if matches!(action.core(), Action::Ask(..)) {
                let node = &mut self.tree[id];
                node.answers.insert(node.next_step, value.clone());
            }
            self.assign(id, var, value);
        }
        if action.is_irreversible() && self.chart[self.tree[id].state].expect.is_none() {
            self.settle_deed(id, true);
        }
        self.step_done(id);
    }

    fn answered(&mut self, id: NodeId, question: Question, outcome: Outcome) {
        let value = match (outcome, &question) {
            (outcome, Question::Diagnosis) => return self.diagnosed(outcome),
            (Outcome::Standing(standing), _) => return self.take_standing(id, standing),
            (Outcome::Held(hold), _) => return self.pause(id, hold),
            (Outcome::Hitch(hitch), Question::EdgeGuard(index)) => {
                return self.guard_failed(id, *index, hitch);
            }
            (Outcome::Hitch(hitch), Question::FailMessage(span)) => {
                return self.fail(id, *span, hitch.to_string());
            }
            (Outcome::Hitch(hitch), _) => return self.tree[id].hitch = Some(hitch),
            (Outcome::Value(value), _) => value,
            (Outcome::Done | Outcome::Advice(_), _) => Value::default(),
        };
        match question {
            Question::Items => self.take_items(id, &value),
            Question::Set => self.acted(id, Some(value)),
            Question::Assert if value.is_true() => self.step_done(id),
            Question::Assert => self.tree[id].hitch = Some(Hitch::Failed("it does not hold".into())),
            Question::Bind(root) => self.call(id, root, &value),
            Question::PollGuard => self.polled(id, value.is_true()),
            Question::EdgeGuard(index) => {
                _ = self.tree[id].verdicts.insert(index, (self.epoch, value.is_true()))
            }
            Question::FailMessage(span) => self.fail(id, span, value.to_string()),
            Question::Once => self.take_once(id, value.to_string()),
            Question::Standing | Question::Diagnosis => {}
        }
    }
}
