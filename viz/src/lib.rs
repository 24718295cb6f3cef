//! Diagrams of statecharts.
//!
//! A [`Diagram`] says what is there and how it nests, and nothing of how it looks. Each output format decides
//! that, and makes sure that the diagram's texts stay text in it.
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

use petgraph::graph::{DiGraph, NodeIndex};

/// Names a node of one [`Diagram`].
pub type NodeId = NodeIndex;

/// States that nest, and the transitions between them.
#[derive(Clone, Debug)]
pub struct Diagram {
    pub title: String,
    /// Lines under the title.
    pub notes: Vec<String>,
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
        Self { title: title.into(), notes: Vec::new(), graph: DiGraph::new() }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.graph.add_node(node)
    }

    /// Adds a transition. Neither end may be a group around the other: link to its [`Kind::Start`], or from a
    /// [`Kind::Anywhere`] in it.
    pub fn link(&mut self, from: NodeId, to: NodeId, link: Link) {
        self.graph.add_edge(from, to, link);
    }

    /// The diagram in Graphviz's language, with a cluster for each group.
    pub fn to_dot(&self) -> String {
        dot::Dot::new(self).to_string()
    }
}

impl Node {
    pub fn new(kind: Kind, name: impl Into<String>, parent: Option<NodeId>) -> Self {
        Self { kind, name: name.into(), parent, about: None, steps: Vec::new(), notes: Vec::new() }
    }
}
