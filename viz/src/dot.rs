//! Writes a diagram in Graphviz's language.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use petgraph::visit::EdgeRef;

use crate::text::{ARROW_WIDTH, BOX_WIDTH, lines};
use crate::{Cause, Diagram, Kind, Link, Node, NodeId, Status};

const INK: &str = "#1f2933";
const FAINT: &str = "#616e7c";
const PALE: &str = "#b8c1cc";
const BLUE: &str = "#2563a8";
const GREEN: &str = "#15803d";
const AMBER: &str = "#b45309";
const RED: &str = "#b42318";

pub(crate) struct Dot<'a> {
    diagram: &'a Diagram,
    members: HashMap<Option<NodeId>, Vec<NodeId>>,
    /// The nodes at which arrows into and out of a group really end: Graphviz has no edges of clusters, and
    /// only cuts an edge off at a cluster's border.
    doors: HashMap<NodeId, (NodeId, NodeId)>,
}

impl<'a> Dot<'a> {
    pub fn new(diagram: &'a Diagram) -> Self {
        let graph = &diagram.graph;
        let (members, mut doors) = (diagram.members(), HashMap::new());
        for id in graph.node_indices().rev() {
            let Some(inside) = members.get(&Some(id)) else { continue };
            let find = |kind| inside.iter().copied().find(|&member| graph[member].kind == kind);
            let last_state = inside.iter().copied().rfind(|&member| !graph[member].is_mark());
            let (first, last) = (find(Kind::Start).unwrap_or(inside[0]), find(Kind::End).or(last_state));
            let through = |member| doors.get(&member).copied().unwrap_or((member, member));
            let pair = (through(first).0, through(last.unwrap_or(first)).1);
            doors.insert(id, pair);
        }
        Self { diagram, members, doors }
    }

    fn write_members(&self, f: &mut Formatter, group: Option<NodeId>, depth: usize) -> Result {
        let indent = "  ".repeat(depth);
        for &id in self.members.get(&group).into_iter().flatten() {
            let (node, number) = (&self.diagram.graph[id], id.index());
            let (border, fill) = self.colors(node);
            let class = format!("class=\"state-{number}\"");
            if !self.doors.contains_key(&id) {
                // Graphviz keeps the arrows between the nodes of one `group` straight.
                let is_aside = matches!(node.kind, Kind::Failure | Kind::Anywhere)
                    || group.is_some_and(|group| self.diagram.graph[group].kind == Kind::Parallel);
                let line = if is_aside { number } else { group.map_or(usize::MAX, NodeId::index) };
                let look = self.look(node, border, fill);
                writeln!(f, r#"{indent}n{number} [{class}, group=g{line}, color="{border}", {look}];"#)?;
                continue;
            }
            let dashes = if node.kind == Kind::Parallel { ",dashed" } else { "" };
            let fill = if depth % 2 == 1 { "#f1f4f8" } else { "#fbfcfd" };
            writeln!(f, "{indent}subgraph cluster_{number} {{")?;
            writeln!(
                f,
                r#"{indent}  graph [{class}, style="rounded,filled{dashes}", color="{border}", fillcolor="{fill}", margin=14, label={}];"#,
                self.card(node)
            )?;
            self.write_members(f, Some(id), depth + 1)?;
            writeln!(f, "{indent}}}")?;
        }
        Ok(())
    }

    fn is_unvisited(&self, node: &Node) -> bool {
        self.diagram.shows_run && node.visits == 0
    }

    /// A node's border and fill.
    fn colors(&self, node: &Node) -> (&'static str, &'static str) {
        match (node.stop, node.kind) {
            _ if self.is_unvisited(node) => (PALE, "white"),
            (Some(Status::Failed), _) | (_, Kind::Failure) => (RED, "#fef3f2"),
            (Some(Status::Paused | Status::Unfinished), _) => (BLUE, "#e8f1fc"),
            (_, Kind::Irreversible) if self.diagram.shows_run => (AMBER, "#e9f8ee"),
            (_, Kind::Irreversible) => (AMBER, "#fffaeb"),
            _ if self.diagram.shows_run => (GREEN, "#e9f8ee"),
            (_, Kind::Start | Kind::End) => (INK, "white"),
            _ => (FAINT, "white"),
        }
    }

    /// The attributes of a node that is no cluster.
    fn look(&self, node: &Node, border: &str, fill: &str) -> String {
        let color = if self.is_unvisited(node) { FAINT } else { border };
        let remark = || table(&[row(&[&node.name], ARROW_WIDTH, 10, color, None)], 1);
        match node.kind {
            Kind::Start => format!(r#"shape=point, width=0.14, fillcolor="{border}""#),
            Kind::End => format!(r#"shape=point, width=0.14, peripheries=2, fillcolor="{border}""#),
            Kind::Anywhere => format!(r#"style="rounded,dashed", height=0.3, label={}"#, remark()),
            Kind::Failure => format!(r#"fillcolor="{fill}", height=0.3, label={}"#, remark()),
            Kind::State | Kind::Irreversible | Kind::Sequence | Kind::Parallel => {
                let width = if node.kind == Kind::Irreversible || node.stop.is_some() { 2 } else { 1 };
                format!(r#"fillcolor="{fill}", penwidth={width}, label={}"#, self.card(node))
            }
        }
    }

    /// A state's name, with what is said of it underneath.
    fn card(&self, node: &Node) -> String {
        let ink = if self.is_unvisited(node) { FAINT } else { INK };
        let rows = [
            row(&[node.heading()], BOX_WIDTH, 13, ink, Some("b")),
            row(node.about.as_slice(), BOX_WIDTH, 10, FAINT, Some("i")),
            row(&node.steps, BOX_WIDTH, 10, ink, None),
            row(&node.notes, BOX_WIDTH, 10, FAINT, None),
        ];
        table(&rows, 2)
    }

    fn write_link(&self, f: &mut Formatter, from: NodeId, to: NodeId, link: &Link) -> Result {
        let (color, style) = match link.cause {
            _ if self.diagram.graph[to].kind == Kind::Failure => (RED, "dashed"),
            Cause::Completion => (INK, "solid"),
            Cause::Event => (BLUE, "dashed"),
            Cause::Timeout => (AMBER, "dotted"),
        };
        let (color, ink, width) = match link.taken {
            _ if !self.diagram.shows_run => (color, color, 1),
            0 => (PALE, FAINT, 1),
            _ if link.cause == Cause::Completion => (GREEN, INK, 2),
            _ => (color, color, 2),
        };
        let tail = self.doors.get(&from).map_or(from, |doors| doors.1);
        let head = self.doors.get(&to).map_or(to, |doors| doors.0);
        write!(
            f,
            r#"  n{} -> n{} [color="{color}", style={style}, penwidth={width}"#,
            tail.index(),
            head.index()
        )?;
        // The way that a run takes when all goes well is kept straight.
        if link.cause == Cause::Completion {
            f.write_str(", weight=10")?;
        }
        for (end, node, attribute) in [(from, tail, "ltail"), (to, head, "lhead")] {
            if end != node {
                write!(f, ", {attribute}=cluster_{}", end.index())?;
            }
        }
        let texts = link.texts();
        if !texts.is_empty() {
            write!(f, ", label={}", table(&[row(&texts, ARROW_WIDTH, 10, ink, None)], 4))?;
        }
        writeln!(f, "];")
    }
}

impl Display for Dot<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Diagram { title, notes, graph, .. } = self.diagram;
        let heading = [row(&[title], BOX_WIDTH, 18, INK, Some("b")), row(notes, 90, 10, FAINT, None)];
        writeln!(f, "digraph workflow {{")?;
        writeln!(
            f,
            "  graph [compound=true, fontname=Helvetica, labelloc=t, labeljust=l, pad=0.2, nodesep=0.4, ranksep=0.3, label={}];",
            table(&heading, 2)
        )?;
        writeln!(
            f,
            r#"  node [fontname=Helvetica, shape=box, style="rounded,filled", color="{FAINT}", fillcolor=white, margin=0.08];"#
        )?;
        writeln!(f, "  edge [fontname=Helvetica, arrowsize=0.7];")?;
        self.write_members(f, None, 1)?;
        for edge in graph.edge_references() {
            self.write_link(f, edge.source(), edge.target(), edge.weight())?;
        }
        writeln!(f, "}}")
    }
}

fn table(rows: &[String], padding: u8) -> String {
    let rows = Some(rows.concat()).filter(|rows| !rows.is_empty()).unwrap_or("<tr><td></td></tr>".into());
    format!(r#"<<table border="0" cellspacing="0" cellpadding="{padding}">{rows}</table>>"#)
}

/// Texts below each other in one cell, or nothing if they are blank: Graphviz refuses an empty `<font>`.
fn row(texts: &[impl AsRef<str>], width: usize, size: u8, color: &str, emphasis: Option<&str>) -> String {
    let lines = lines(texts, width);
    if lines.is_empty() {
        return String::new();
    }
    let mut text = lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("<br/>");
    if let Some(tag) = emphasis {
        text = format!("<{tag}>{text}</{tag}>");
    }
    format!(
        r#"<tr><td align="left" balign="left"><font point-size="{size}" color="{color}">{text}</font></td></tr>"#
    )
}

/// Graphviz reads `\N` and `\G` as names even in an HTML label, so a backslash is doubled.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', r"\\")
}
