//! Writes a diagram as a state diagram in Mermaid's language.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use petgraph::graph::EdgeReference;
use petgraph::visit::EdgeRef;

use crate::text::{ARROW_WIDTH, BOX_WIDTH, lines};
use crate::{Diagram, Kind, Link, Node, NodeId, Status};

/// Or Mermaid would wrap each line once more, to a few words.
const WIDE_LABELS: &str =
    r#"%%{init: {"state": {"wrappingWidth": 520}, "flowchart": {"wrappingWidth": 520}}}%%"#;

const CLASSES: &[(&str, &str)] = &[
    ("irreversible", "fill:#fffaeb,stroke:#b45309,stroke-width:2px,color:#1f2933"),
    ("failed", "fill:#fef3f2,stroke:#b42318,color:#b42318"),
    ("stopped", "fill:#e8f1fc,stroke:#2563a8,stroke-width:2px,color:#1f2933"),
    ("visited", "fill:#e9f8ee,stroke:#15803d,color:#1f2933"),
    ("unvisited", "fill:#ffffff,stroke:#b8c1cc,color:#616e7c"),
];

pub(crate) struct Mermaid<'a> {
    diagram: &'a Diagram,
    members: HashMap<Option<NodeId>, Vec<NodeId>>,
    /// By the group that they are written in. Naming a state in another group would move it there, so a
    /// link between groups is written outside them all.
    links: HashMap<Option<NodeId>, Vec<EdgeReference<'a, Link>>>,
}

impl<'a> Mermaid<'a> {
    pub fn new(diagram: &'a Diagram) -> Self {
        let graph = &diagram.graph;
        let mut links = HashMap::<_, Vec<_>>::new();
        for edge in graph.edge_references() {
            let (from, to) = (&graph[edge.source()], &graph[edge.target()]);
            let group = from.parent.filter(|_| from.parent == to.parent);
            let has_regions = group.is_some_and(|group| graph[group].kind == Kind::Parallel);
            match (from.kind, to.kind) {
                // Mermaid's regions start and end together without being told.
                (Kind::Start, _) | (_, Kind::End) if has_regions => {}
                (Kind::End, _) | (_, Kind::Start) => links.entry(None).or_default().push(edge),
                _ => links.entry(group.filter(|_| !has_regions)).or_default().push(edge),
            }
        }
        Self { diagram, members: diagram.members(), links }
    }

    fn write_group(&self, f: &mut Formatter, group: Option<NodeId>, depth: usize) -> Result {
        let (graph, indent) = (&self.diagram.graph, "    ".repeat(depth));
        let has_regions = group.is_some_and(|group| graph[group].kind == Kind::Parallel);
        let members = self.members.get(&group).into_iter().flatten();
        let named = members.filter(|&&id| !matches!(graph[id].kind, Kind::Start | Kind::End));
        for (position, &id) in named.enumerate() {
            let (node, number) = (&graph[id], id.index());
            if has_regions && position > 0 && !node.is_mark() {
                writeln!(f, "{indent}--")?;
            }
            if self.members.contains_key(&Some(id)) {
                // A group's title has room for one line.
                writeln!(f, "{indent}state \"{}\" as s{number} {{", escape(&node.heading()))?;
                self.write_group(f, Some(id), depth + 1)?;
                writeln!(f, "{indent}}}")?;
            } else {
                writeln!(f, "{indent}state \"{}\" as s{number}", card(node))?;
            }
        }
        self.links.get(&group).into_iter().flatten().try_for_each(|edge| self.write_link(f, *edge, &indent))
    }

    fn write_link(&self, f: &mut Formatter, edge: EdgeReference<Link>, indent: &str) -> Result {
        // `[*]` is a start at the tail and an end at the head. Anywhere else, the group stands in for it.
        let name = |id: NodeId, own: Kind| match &self.diagram.graph[id] {
            node if node.kind == own => "[*]".to_owned(),
            Node { kind: Kind::Start | Kind::End, parent: Some(group), .. } => format!("s{}", group.index()),
            _ => format!("s{}", id.index()),
        };
        write!(f, "{indent}{} --> {}", name(edge.source(), Kind::Start), name(self.head(edge), Kind::End))?;
        let mut texts = lines(&edge.weight().texts(), ARROW_WIDTH);
        // Mermaid cannot colour one arrow.
        if edge.weight().taken > 0 {
            texts.insert(0, "✔".into());
        }
        if !texts.is_empty() {
            write!(f, " : {}", joined(&texts))?;
        }
        writeln!(f)
    }

    /// Mermaid has no arrow to a start, and draws one to the group around its tail badly. So an arrow that
    /// begins a sequence again goes to its first state.
    fn head(&self, edge: EdgeReference<Link>) -> NodeId {
        let (graph, head) = (&self.diagram.graph, edge.target());
        let mut firsts = graph.neighbors(head).filter(|_| graph[head].kind == Kind::Start);
        firsts.next().filter(|_| firsts.next().is_none()).unwrap_or(head)
    }

    fn class(&self, node: &Node) -> Option<&'static str> {
        Some(match (node.stop, node.kind) {
            (_, Kind::Start | Kind::End | Kind::Sequence | Kind::Parallel) => return None,
            _ if self.diagram.shows_run && node.visits == 0 => "unvisited",
            (Some(Status::Failed), _) | (_, Kind::Failure) => "failed",
            (Some(_), _) => "stopped",
            _ if self.diagram.shows_run => "visited",
            (_, Kind::Irreversible) => "irreversible",
            _ => return None,
        })
    }
}

impl Display for Mermaid<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "stateDiagram-v2\n    %% {}", escape(&self.diagram.title))?;
        writeln!(f, "    {WIDE_LABELS}")?;
        self.write_group(f, None, 1)?;
        let graph = &self.diagram.graph;
        for (class, style) in CLASSES {
            let members = graph.node_indices().filter(|&id| self.class(&graph[id]) == Some(class));
            let names: Vec<_> = members.map(|id| format!("s{}", id.index())).collect();
            if !names.is_empty() {
                writeln!(f, "    classDef {class} {style}\n    class {} {class}", names.join(","))?;
            }
        }
        Ok(())
    }
}

fn card(node: &Node) -> String {
    if node.is_mark() {
        return joined(&lines(&[&node.name], ARROW_WIDTH));
    }
    let rest = [lines(&node.steps, BOX_WIDTH), lines(&node.notes, BOX_WIDTH)].concat();
    let gap = if rest.is_empty() { "" } else { "<br/>" };
    format!("<b>{}</b>{gap}{}", escape(&node.heading()), joined(&rest))
}

fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| escape(line.trim())).collect::<Vec<_>>().join("<br/>")
}

/// A label is read as Mermaid, then as Markdown, then as HTML. So all but the harmless characters are
/// written by number.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        // Mermaid finds `direction TB`, and mends the colours of a `style` or `classDef`, even inside quotes.
        let rest = &text.as_bytes()[at..];
        let starts =
            |word: &str| rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
        let is_harmless = c.is_alphanumeric() || " (),/?'—×✔↻…".contains(c) || at > 0 && ".-".contains(c);
        if c.is_control() {
            escaped.push(' ');
        } else if is_harmless && !["direction", "style", "classDef", "www", "--"].into_iter().any(starts) {
            escaped.push(c);
        } else {
            escaped += &format!("#{};", u32::from(c));
        }
    }
    escaped
}
