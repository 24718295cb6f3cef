//! Diagrams of statecharts, and reports of their runs.
//!
//! A [`Diagram`] says what is there and how it nests, and nothing of how it looks. Each output format decides
//! that, and makes sure that the diagram's texts stay text in it. A [`Report`] is the same for a run.
//!
//! ```
//! use rutter_viz::{Diagram, Kind, Link, Node};
//!
//! let mut diagram = Diagram::new("door");
//! let shut = diagram.add(Node::new(Kind::State, "shut", None));
//! let open = diagram.add(Node::new(Kind::State, "open", None));
//! diagram.link(shut, open, Link { trigger: Some("push".into()), ..Link::default() });
//! assert!(diagram.to_dot().contains("n0 -> n1"));
//! ```

mod dot;
mod graphviz;
mod mermaid;
mod report;
mod text;

use std::collections::HashMap;

pub use graphviz::GraphvizError;
use petgraph::graph::{DiGraph, NodeIndex};
pub use report::{Excerpt, Report, Row, Topic};

/// Names a node of one [`Diagram`].
pub type NodeId = NodeIndex;

/// States that nest, and the transitions between them.
#[derive(Clone, Debug)]
pub struct Diagram {
    pub title: String,
    /// Lines under the title.
    pub notes: Vec<String>,
    /// Whether it shows one run, so that what the run did not reach is faint.
    pub shows_run: bool,
    graph: DiGraph<Node, Link>,
}

/// A state, a group of states, or a mark such as a start.
#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub name: String,
    /// The group that it lies in, which must have been added before it.
    pub parent: Option<NodeId>,
    /// What it is for, in words.
    pub about: Option<String>,
    /// What it does, a line for each step.
    pub steps: Vec<String>,
    /// Anything else that holds for it, a line each.
    pub notes: Vec<String>,
    /// How often the run came here.
    pub visits: usize,
    /// How the run stopped, if it did so here.
    pub stop: Option<Status>,
}

/// How a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    Failed,
    Paused,
    /// It was killed, or is still going on.
    Unfinished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    State,
    /// A state that does something which cannot be taken back.
    Irreversible,
    /// A group of which one state is active at a time.
    Sequence,
    /// A group whose states are all active at once.
    Parallel,
    /// Where its group begins.
    Start,
    /// Where its group is complete.
    End,
    /// Stands for whichever state of its group is active.
    Anywhere,
    /// The end of a run that failed. Its name says why.
    Failure,
}

/// A transition.
#[derive(Clone, Debug, Default)]
pub struct Link {
    pub cause: Cause,
    pub trigger: Option<String>,
    pub guard: Option<String>,
    /// How long the trigger is waited for.
    pub timeout: Option<String>,
    /// What is done on the way.
    pub steps: Vec<String>,
    /// How often the run took it.
    pub taken: usize,
}

/// Why a transition is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// The state has done what it is for.
    #[default]
    Completion,
    /// Something else came up.
    Event,
    Timeout,
}

impl Diagram {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), notes: Vec::new(), shows_run: false, graph: DiGraph::new() }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.graph.add_node(node)
    }

    /// Adds a transition. Neither end may be a group around the other: link to its [`Kind::Start`], or from a
    /// [`Kind::Anywhere`] in it.
    pub fn link(&mut self, from: NodeId, to: NodeId, link: Link) {
        for end in [from, to] {
            let node = &mut self.graph[end];
            if node.is_mark() {
                node.visits += link.taken;
            }
        }
        self.graph.add_edge(from, to, link);
    }

    /// The diagram in Graphviz's language, with a cluster for each group.
    pub fn to_dot(&self) -> String {
        dot::Dot::new(self).to_string()
    }

    /// The diagram as a picture, laid out by Graphviz's `dot`.
    pub fn to_svg(&self) -> Result<String, GraphvizError> {
        graphviz::svg(&self.to_dot())
    }

    /// The diagram in Mermaid's language, which GitHub and GitLab draw in Markdown.
    pub fn to_mermaid(&self) -> String {
        mermaid::Mermaid::new(self).to_string()
    }

    /// The nodes directly inside each group. `None` is the whole sheet.
    fn members(&self) -> HashMap<Option<NodeId>, Vec<NodeId>> {
        let mut members = HashMap::<_, Vec<_>>::new();
        for id in self.graph.node_indices() {
            members.entry(self.graph[id].parent).or_default().push(id);
        }
        members
    }
}

impl Node {
    pub fn new(kind: Kind, name: impl Into<String>, parent: Option<NodeId>) -> Self {
        let (steps, notes) = Default::default();
        Self { kind, name: name.into(), parent, about: None, steps, notes, visits: 0, stop: None }
    }

    fn is_mark(&self) -> bool {
        matches!(self.kind, Kind::Start | Kind::End | Kind::Anywhere | Kind::Failure)
    }

    /// Its name, with what became of the run there.
    fn heading(&self) -> String {
        let stop = self.stop.map(|stop| format!(" — {} here", stop.word())).unwrap_or_default();
        format!("{}{}{stop}", self.name, times(self.visits))
    }
}

impl Link {
    /// What is written beside it, a line each.
    fn texts(&self) -> Vec<String> {
        let mut texts: Vec<_> = self.trigger.iter().cloned().collect();
        texts.extend(self.guard.iter().map(|guard| format!("[{guard}]")));
        texts.extend(self.timeout.iter().map(|timeout| format!("within {timeout}")));
        texts.extend(self.steps.iter().map(|step| format!("/ {step}")));
        texts.extend((self.taken > 1).then(|| times(self.taken).trim().to_owned()));
        texts
    }
}

impl Status {
    fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Unfinished => "unfinished",
        }
    }
}

fn times(count: usize) -> String {
    if count > 1 { format!(" ×{count}") } else { String::new() }
}
