//! Writes a diagram in Graphviz's language.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use petgraph::visit::EdgeRef;

use crate::{Cause, Diagram, Kind, Link, Node, NodeId};

const INK: &str = "#1f2933";
const FAINT: &str = "#616e7c";
const BLUE: &str = "#2563a8";
const AMBER: &str = "#b45309";
const RED: &str = "#b42318";

/// The characters of a line in a box, and on an arrow.
const BOX_WIDTH: usize = 60;
const ARROW_WIDTH: usize = 40;
/// The lines that one text may be wrapped into, and the texts of one list.
const MOST_WRAPS: usize = 3;
const MOST_TEXTS: usize = 12;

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
        let (mut members, mut doors) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for id in graph.node_indices() {
            members.entry(graph[id].parent).or_default().push(id);
        }
        for id in graph.node_indices().rev() {
            let Some(inside) = members.get(&Some(id)) else { continue };
            let find = |kind| inside.iter().copied().find(|&member| graph[member].kind == kind);
            let last_state = inside.iter().copied().rfind(|&member| !is_mark(&graph[member]));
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
            let node = &self.diagram.graph[id];
            if !self.doors.contains_key(&id) {
                writeln!(f, "{indent}n{} [{}];", id.index(), look(node))?;
                continue;
            }
            let dashes = if node.kind == Kind::Parallel { ",dashed" } else { "" };
            let fill = if depth % 2 == 1 { "#f1f4f8" } else { "#fbfcfd" };
            writeln!(f, "{indent}subgraph cluster_{} {{", id.index())?;
            writeln!(
                f,
                r##"{indent}  graph [style="rounded,filled{dashes}", color="#9aa5b1", fillcolor="{fill}", margin=14, label={}];"##,
                card(node)
            )?;
            self.write_members(f, Some(id), depth + 1)?;
            writeln!(f, "{indent}}}")?;
        }
        Ok(())
    }

    fn write_link(&self, f: &mut Formatter, from: NodeId, to: NodeId, link: &Link) -> Result {
        let (color, style) = match link.cause {
            _ if self.diagram.graph[to].kind == Kind::Failure => (RED, "dashed"),
            Cause::Completion => (INK, "solid"),
            Cause::Event => (BLUE, "dashed"),
            Cause::Timeout => (AMBER, "dotted"),
        };
        let tail = self.doors.get(&from).map_or(from, |doors| doors.1);
        let head = self.doors.get(&to).map_or(to, |doors| doors.0);
        write!(f, r#"  n{} -> n{} [color="{color}", style={style}"#, tail.index(), head.index())?;
        // The way that a run takes when all goes well is kept straight.
        if link.cause == Cause::Completion {
            f.write_str(", weight=10")?;
        }
        for (end, node, attribute) in [(from, tail, "ltail"), (to, head, "lhead")] {
            if end != node {
                write!(f, ", {attribute}=cluster_{}", end.index())?;
            }
        }
        let mut texts: Vec<_> = link.trigger.iter().cloned().collect();
        texts.extend(link.guard.iter().map(|guard| format!("[{guard}]")));
        texts.extend(link.timeout.iter().map(|timeout| format!("within {timeout}")));
        texts.extend(link.steps.iter().map(|step| format!("/ {step}")));
        if !texts.is_empty() {
            write!(f, ", label={}", table(&[row(&texts, ARROW_WIDTH, 10, color, None)], 4))?;
        }
        writeln!(f, "];")
    }
}

impl Display for Dot<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Diagram { title, notes, graph } = self.diagram;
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

fn is_mark(node: &Node) -> bool {
    matches!(node.kind, Kind::Start | Kind::End | Kind::Anywhere | Kind::Failure)
}

/// The attributes of a node that is no cluster.
fn look(node: &Node) -> String {
    let remark = |color| table(&[row(&[&node.name], ARROW_WIDTH, 10, color, None)], 1);
    match node.kind {
        Kind::Start => format!(r#"shape=point, width=0.14, color="{INK}", fillcolor="{INK}""#),
        Kind::End => format!(r#"shape=point, width=0.14, peripheries=2, color="{INK}", fillcolor="{INK}""#),
        Kind::Anywhere => format!(r#"style="rounded,dashed", height=0.3, label={}"#, remark(FAINT)),
        Kind::Failure => {
            format!(r##"color="{RED}", fillcolor="#fef3f2", height=0.3, label={}"##, remark(RED))
        }
        Kind::Irreversible => {
            format!(r##"color="{AMBER}", fillcolor="#fffaeb", penwidth=2, label={}"##, card(node))
        }
        Kind::State | Kind::Sequence | Kind::Parallel => format!("label={}", card(node)),
    }
}

/// A state's name, with what is said of it underneath.
fn card(node: &Node) -> String {
    let rows = [
        row(&[&node.name], BOX_WIDTH, 13, INK, Some("b")),
        row(node.about.as_slice(), BOX_WIDTH, 10, FAINT, Some("i")),
        row(&node.steps, BOX_WIDTH, 10, INK, None),
        row(&node.notes, BOX_WIDTH, 10, FAINT, None),
    ];
    table(&rows, 2)
}

fn table(rows: &[String], padding: u8) -> String {
    let rows = Some(rows.concat()).filter(|rows| !rows.is_empty()).unwrap_or("<tr><td></td></tr>".into());
    format!(r#"<<table border="0" cellspacing="0" cellpadding="{padding}">{rows}</table>>"#)
}

/// Texts below each other in one cell, or nothing if they are blank: Graphviz refuses an empty `<font>`.
fn row(texts: &[impl AsRef<str>], width: usize, size: u8, color: &str, emphasis: Option<&str>) -> String {
    let mut lines: Vec<_> =
        texts.iter().take(MOST_TEXTS).flat_map(|text| wrap(text.as_ref(), width)).collect();
    if texts.len() > MOST_TEXTS {
        lines.push(format!("… and {} more", texts.len() - MOST_TEXTS));
    }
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

fn wrap(text: &str, width: usize) -> Vec<String> {
    // XML, and so Graphviz, has no way to write these characters.
    let printable = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    let text: String = text.chars().map(printable).collect();
    let options = textwrap::Options::new(width)
        .subsequent_indent("    ")
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    let lines = textwrap::wrap(text.trim(), options).into_iter().filter(|line| !line.is_empty());
    let mut lines: Vec<_> = lines.map(String::from).collect();
    if lines.len() > MOST_WRAPS {
        lines.truncate(MOST_WRAPS);
        lines[MOST_WRAPS - 1].push('…');
    }
    lines
}

/// Graphviz reads `\N` and `\G` as names even in an HTML label, so a backslash is doubled.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', r"\\")
}
