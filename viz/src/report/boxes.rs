//! A diagram as nested boxes, for a page to lay out where Graphviz cannot.

use std::collections::HashMap;

use petgraph::visit::EdgeRef;
use serde::Serialize;

use crate::{Diagram, Kind, NodeId, Status};

#[derive(Serialize)]
pub(super) struct StateBox<'a> {
    number: usize,
    heading: String,
    about: Option<&'a str>,
    steps: &'a [String],
    visited: bool,
    stop: Option<&'static str>,
    irreversible: bool,
    /// The transitions that leave it, each with whether the run took it.
    ways: Vec<(String, bool)>,
    inside: Vec<StateBox<'a>>,
}

pub(super) fn of(diagram: &Diagram) -> Vec<StateBox<'_>> {
    inside(diagram, &diagram.members(), None)
}

fn inside<'a>(
    diagram: &'a Diagram,
    members: &HashMap<Option<NodeId>, Vec<NodeId>>,
    group: Option<NodeId>,
) -> Vec<StateBox<'a>> {
    let graph = &diagram.graph;
    let is_shown = |&&id: &&NodeId| !graph[id].is_mark() || graph[id].kind == Kind::Anywhere;
    let to_box = |&id: &NodeId| {
        let node = &graph[id];
        let mut edges: Vec<_> = graph.edges(id).collect();
        edges.sort_by_key(EdgeRef::id);
        let ways = edges.into_iter().map(|edge| {
            let target = &graph[edge.target()];
            let name = match target.kind {
                Kind::Start => "the start",
                Kind::End => "the end",
                _ => &target.name,
            };
            (format!("{} → {name}", edge.weight().texts().join(" ")), edge.weight().taken > 0)
        });
        StateBox {
            number: id.index(),
            heading: node.heading(),
            about: node.about.as_deref(),
            steps: &node.steps,
            visited: node.visits > 0,
            stop: node.stop.map(Status::word),
            irreversible: node.kind == Kind::Irreversible,
            ways: ways.collect(),
            inside: inside(diagram, members, Some(id)),
        }
    };
    members.get(&group).into_iter().flatten().filter(is_shown).map(to_box).collect()
}
