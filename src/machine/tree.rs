//! What is going on in a run, as a tree: the active states, and the scripts pushed on top of them.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::Time;
use super::deed::Attempt;
use super::overlay::Dismissals;
use super::page::Start;
use super::reentry::{Cause, Redo};
use super::select::Enabled;
use super::states::{Arrival, Recall};
use super::tasks::Pending;
use super::undo::OpenUndos;
use super::variables::{Receipts, Round, Saved};
use super::watch::Watch;
use crate::chart::{StateId, Then};
use crate::model::{Hitch, Steps, TabId, Value, Vars};

#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    slots: Vec<Option<Node>>,
    free: Vec<usize>,
    pub root: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeId(usize);

/// A few nodes. Such lists are made at every move, so they stay off the heap.
pub(super) type Nodes = SmallVec<[NodeId; 8]>;

/// An active state, or a script that runs on a state's behalf.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub role: Role,
    pub phase: Phase,
    pub state: StateId,
    pub parent: Option<NodeId>,
    pub children: Vec<NodeId>,
    /// What is pushed on top of this node, which waits until that ends.
    pub pushed: Option<NodeId>,
    /// The node that holds the variables: the root of this one's file.
    pub scope: NodeId,
    pub tab: TabId,
    pub timeout: Duration,

    pub steps: Steps,
    pub next_step: usize,
    pub task: Option<Pending>,
    /// Why the current step did not finish. The ladder deals with it once nothing more urgent is left.
    pub hitch: Option<Hitch>,
    /// Whether the current step has reached the page or the network.
    pub step_sent: bool,
    pub clock: Stopwatch,
    pub watches: Vec<Watch>,
    pub dismissals: Dismissals,
    pub recourse: Option<Box<super::planning::Recourse>>,

    pub entered: bool,
    /// Whether its entry has run, so that its `on` counts.
    pub judged: bool,
    /// Set once it has to leave.
    pub doom: Option<Doom>,
    /// The descendant that a transition leads to.
    pub heading: Option<StateId>,
    /// Whether an ancestor's deep history is being restored.
    pub deep: bool,
    pub round: Option<Round>,
    /// For each of its `On`s, the guard's latest answer and the epoch that it was given in.
    pub verdicts: BTreeMap<usize, (u64, bool)>,
    /// The `On`s with neither signal nor target that it has taken. Each is taken once.
    pub taken: Vec<usize>,
    pub logged_in_at: Time,
    pub sharing: super::login::Sharing,

    pub start: Start,
    pub saved: Saved,
    pub receipts: Option<Box<Receipts>>,
    pub redo: Redo,
    /// The answers to its `Ask`s, by step. A person is not asked again because the engine had to start over.
    pub answers: BTreeMap<usize, Value>,
    pub retries: u32,
    pub once: Option<String>,
    pub attempt: Attempt,
    pub open_undos: Option<Box<OpenUndos>>,

    pub vars: Arc<Vars>,
    pub history: BTreeMap<StateId, Recall>,
}

/// Why a node exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    State,
    /// Stands where a state was left, runs the transition's actions, and makes way for the target.
    Transition(StateId),
    /// The actions of an `On` that stays in its state, or fails the run.
    Reaction(Enabled),
    /// The actions of the `Poll` that its parent is at, which times out `until`.
    Poll {
        until: Time,
    },
    Handler {
        owner: NodeId,
        index: usize,
        then: Then,
    },
    /// `lost` unless it comes ahead of time.
    Renewal {
        owner: NodeId,
        lost: bool,
    },
    Overlay,
    /// A planner's or a learned plan's steps, and what follows them.
    Plan(crate::model::Sequel),
    Verify,
    Undo,
    /// A state around an [`Role::Undo`]. Only its handlers and session are live.
    Backdrop,
}

/// How far a node has come.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    /// Not entered yet: its `for_each` has to be evaluated first.
    New,
    /// Entered. A login that is about to end is renewed now.
    Entered,
    /// About to run its script.
    Ready,
    /// The signals that no action of its script will arm are armed now.
    Arming,
    Script,
    /// The script has run.
    Ran,
    Children,
    /// For `expect`, or for whatever its role waits for.
    Waiting,
    /// Nothing is left but to complete.
    Finished,
    /// A region that waits for the others.
    Done,
    Asleep {
        until: Time,
        then: Box<Phase>,
    },
    /// To be entered again.
    Again(Cause),
    /// Its irreversible action is in doubt.
    Doubt,
}

#[derive(Clone, Debug)]
pub(super) struct Doom {
    /// The engine takes the node away: no exit actions, and no history.
    pub silent: bool,
    /// Whether it has begun its exit actions.
    pub leaving: bool,
    /// What takes its place.
    pub arrival: Option<Arrival>,
}

/// Measures a wait, without the time spent on something else.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stopwatch {
    counted: Duration,
    since: Option<Time>,
}

impl Stopwatch {
    /// Starts or goes on, and gives the moment at which `limit` is reached.
    pub fn deadline(&mut self, now: Time, limit: Duration) -> Time {
        self.since.get_or_insert(now).saturating_add(limit.saturating_sub(self.counted))
    }

    pub fn stop(&mut self, now: Time) {
        self.counted += self.since.take().map_or(Duration::ZERO, |since| now - since);
    }
}

impl Node {
    pub fn is_state(&self) -> bool {
        self.role == Role::State
    }

    /// Whether it is something that came between the author's steps.
    pub fn is_aside(&self) -> bool {
        use Role::*;
        matches!(self.role, Reaction(_) | Handler { .. } | Renewal { .. } | Overlay | Plan(_) | Verify)
    }

    /// What a plan sends in place of its current step.
    pub fn stand_in(&self) -> Option<&crate::model::Step> {
        self.recourse.as_ref()?.stand_in.as_ref()
    }

    pub fn is_leaving(&self) -> bool {
        self.doom.as_ref().is_some_and(|doom| doom.leaving)
    }

    /// Whether it belongs to a transition that is under way.
    pub fn in_transit(&self) -> bool {
        self.doom.is_some() || matches!(self.role, Role::Transition(_))
    }

    /// Moves to a step of its script, with nothing left over from the last.
    pub fn go_to_step(&mut self, index: usize) {
        self.next_step = index;
        self.hitch = None;
        self.step_sent = false;
        self.clock = Stopwatch::default();
        self.dismissals = Dismissals::default();
        self.recourse.iter_mut().for_each(|recourse| recourse.stand_in = None);
    }
}

impl Tree {
    /// Makes a node that inherits from its parent. The caller hangs it in.
    pub fn add(&mut self, parent: Option<NodeId>, role: Role, state: StateId, steps: Steps) -> NodeId {
        let id = NodeId(self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        }));
        let (scope, tab, timeout) = parent.map_or((id, TabId(0), crate::chart::DEFAULT_TIMEOUT), |parent| {
            (self[parent].scope, self[parent].tab, self[parent].timeout)
        });
        self.slots[id.0] = Some(Node {
            phase: if role == Role::State { Phase::New } else { Phase::Ready },
            role,
            state,
            parent,
            children: Vec::new(),
            pushed: None,
            scope,
            tab,
            timeout,
            steps,
            next_step: 0,
            task: None,
            hitch: None,
            step_sent: false,
            clock: Stopwatch::default(),
            watches: Vec::new(),
            dismissals: Dismissals::default(),
            recourse: None,
            entered: false,
            judged: false,
            doom: None,
            heading: None,
            deep: false,
            round: None,
            verdicts: BTreeMap::new(),
            taken: Vec::new(),
            logged_in_at: Time::ZERO,
            sharing: Default::default(),
            start: Start::default(),
            saved: Saved::default(),
            receipts: None,
            redo: Redo::default(),
            answers: BTreeMap::new(),
            retries: 0,
            once: None,
            attempt: Attempt::default(),
            open_undos: None,
            vars: Arc::default(),
            history: BTreeMap::new(),
        });
        id
    }

    /// Takes out a node that has nothing below it, and puts `successor` in its place.
    pub fn replace(&mut self, id: NodeId, successor: Option<NodeId>) {
        match self[id].parent {
            None => self.root = successor,
            Some(parent) if self[parent].pushed == Some(id) => self[parent].pushed = successor,
            Some(parent) => {
                let children = &mut self[parent].children;
                match (children.iter().position(|&child| child == id), successor) {
                    (Some(at), Some(successor)) => children[at] = successor,
                    (Some(at), None) => _ = children.remove(at),
                    (None, _) => {}
                }
            }
        }
        self.slots[id.0] = None;
        self.free.push(id.0);
    }

    /// Every node, in no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((NodeId(index), slot.as_ref()?)))
    }

    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.slots.iter_mut().flatten()
    }

    /// A node and those above it, innermost first.
    pub fn lineage(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    pub fn contains(&self, outer: NodeId, inner: NodeId) -> bool {
        self.lineage(inner).any(|id| id == outer)
    }

    /// Whether a node, or one above it, passes the test.
    pub fn is_within(&self, id: NodeId, test: impl Fn(&Node) -> bool) -> bool {
        self.lineage(id).any(|id| test(&self[id]))
    }

    /// The nodes right below one, in document order.
    pub fn below(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self[id].children.iter().copied().chain(self[id].pushed)
    }

    /// A node and all below it, in document order.
    pub fn subtree(&self, id: NodeId) -> Nodes {
        let mut found = Nodes::new();
        self.collect_subtree(id, &mut found);
        found
    }

    fn collect_subtree(&self, id: NodeId, found: &mut Nodes) {
        found.push(id);
        self.below(id).for_each(|id| self.collect_subtree(id, found));
    }

    pub fn in_order(&self) -> Nodes {
        self.root.map_or_else(Nodes::new, |root| self.subtree(root))
    }

    /// The nodes below `id` that have nothing below them, in document order.
    pub fn tips(&self, id: NodeId) -> Nodes {
        let mut tips = self.subtree(id);
        tips.retain(|&mut id| self[id].children.is_empty() && self[id].pushed.is_none());
        tips
    }

    /// The nodes that may work now, in SCXML's order: exits from last to first, then the actions of
    /// transitions, then the rest.
    pub fn runnable(&self) -> Nodes {
        let mut found = Nodes::new();
        if let Some(root) = self.root {
            self.collect_runnable(root, &mut found);
        }
        if found.len() > 1 {
            let is_exit = |id| self.is_within(id, |node| node.doom.is_some());
            let (mut exits, mut rest): (Nodes, Nodes) = found.into_iter().partition(|&id| is_exit(id));
            exits.reverse();
            rest.sort_by_key(|&id| !self.is_within(id, Node::in_transit));
            exits.extend(rest);
            found = exits;
        }
        found
    }

    fn collect_runnable(&self, mut id: NodeId, found: &mut Nodes) {
        let mut node = &self[id];
        // Mostly the way down is a plain line of states.
        while let (None, &[only]) = (node.pushed, &node.children[..])
            && let child = &self[only]
            && child.phase != Phase::Done
        {
            (id, node) = (only, child);
        }
        let is_done = |child: &NodeId| self[*child].phase == Phase::Done && self[*child].doom.is_none();
        match (node.pushed, node.children.last()) {
            (Some(pushed), _) => self.collect_runnable(pushed, found),
            (None, Some(&last)) if node.doom.is_some() || node.phase != Phase::Children => {
                self.collect_runnable(last, found);
            }
            _ if node.children.iter().all(is_done) => found.push(id),
            _ => node.children.iter().for_each(|&child| self.collect_runnable(child, found)),
        }
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.slots[id.0].as_ref().expect("a node is not named after it has left")
    }
}

impl IndexMut<NodeId> for Tree {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.slots[id.0].as_mut().expect("a node is not named after it has left")
    }
}
