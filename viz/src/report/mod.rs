//! One run as one HTML file, which needs no other file and no network.

mod boxes;

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Diagram, NodeId, Status};

const SCRIPT: &str = include_str!("report.js");

/// Graphviz's time grows much faster than a diagram. Larger ones are shown as nested boxes.
const LARGEST_LAID_OUT: usize = 400;

/// What is told of a run. All its texts stay text in the page.
#[derive(Clone, Debug)]
pub struct Report {
    pub title: String,
    pub status: Status,
    /// Why it failed or paused.
    pub message: String,
    /// The source around the place where it did.
    pub excerpt: Option<Excerpt>,
    /// What the page looked like then, as a position in `pictures`.
    pub evidence: Option<usize>,
    /// Short figures, each with its name.
    pub facts: Vec<(String, String)>,
    /// Longer texts, each with its heading.
    pub sections: Vec<(String, String)>,
    pub diagrams: Vec<Diagram>,
    pub rows: Vec<Row>,
    /// Screenshots, as PNG.
    pub pictures: Vec<Vec<u8>>,
}

/// Some lines of a file.
#[derive(Clone, Debug, Serialize)]
pub struct Excerpt {
    pub file: String,
    /// Each with its number.
    pub lines: Vec<(usize, String)>,
    /// The number of the line that matters.
    pub marked: usize,
}

/// One entry of the timeline.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    #[serde(serialize_with = "clock")]
    pub at: Duration,
    pub topic: Topic,
    pub text: String,
    /// What came of it.
    pub result: String,
    /// Whether that is a mishap.
    pub went_wrong: bool,
    /// Where it stands, and how long it took.
    pub aside: String,
    /// Longer texts that open on request, each with its heading.
    pub details: Vec<(String, String)>,
    /// Its state: a position in [`Report::diagrams`], and a node of that diagram.
    #[serde(serialize_with = "anchor")]
    pub state: Option<(usize, NodeId)>,
    /// A position in [`Report::pictures`].
    pub picture: Option<usize>,
}

/// What a [`Row`] is about. The reader can hide each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    State,
    Action,
    Signal,
    /// Navigations, writes and their answers.
    Network,
    Recovery,
    Model,
    #[default]
    Run,
}

impl Report {
    /// The page. Diagrams are laid out by Graphviz if that is installed.
    pub fn to_html(&self) -> String {
        use Topic::*;
        let count = |topic| (topic, self.rows.iter().filter(|row| row.topic == topic).count());
        let pictures: Vec<_> =
            self.pictures.iter().map(|png| Value::from_safe_string(BASE64_STANDARD.encode(png))).collect();
        let values = context! {
            title => &self.title,
            status => self.status.word(),
            message => &self.message,
            excerpt => Serde(&self.excerpt),
            evidence => self.evidence,
            facts => Serde(&self.facts),
            sections => Serde(&self.sections),
            diagrams => self.diagrams.iter().map(draw).collect::<Vec<_>>(),
            topics => Serde([State, Action, Signal, Network, Recovery, Model, Run].map(count)),
            rows => Serde(&self.rows),
            pictures,
            style => include_str!("report.css"),
            script => SCRIPT,
            script_hash => BASE64_STANDARD.encode(Sha256::digest(SCRIPT.replace("\r\n", "\n"))),
        };
        // The name turns escaping on.
        let page = Environment::new().render_named_str("report.html", include_str!("report.html"), values);
        page.expect("the template is valid")
    }
}

fn draw(diagram: &Diagram) -> Value {
    let svg = match diagram.graph.node_count() {
        ..=LARGEST_LAID_OUT => diagram.to_svg().map_err(|why| why.to_string()),
        _ => Err("It is too large for a picture".to_owned()),
    };
    match svg {
        // The XML prologue has no place in HTML.
        Ok(svg) => context! { svg => &svg[svg.find("<svg").unwrap_or(0)..] },
        Err(why) => context! { why, title => &diagram.title, boxes => Serde(boxes::of(diagram)) },
    }
}

fn clock<S: serde::Serializer>(at: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    let (seconds, ms) = (at.as_secs(), at.subsec_millis());
    serializer.serialize_str(&match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}.{ms:03}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    })
}

fn anchor<S: serde::Serializer>(state: &Option<(usize, NodeId)>, serializer: S) -> Result<S::Ok, S::Error> {
    state.map(|(diagram, node)| format!("{diagram}-{}", node.index())).serialize(serializer)
}
