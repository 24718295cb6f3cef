//! Gathers what the HTML report tells of a run.

use std::collections::HashMap;
use std::path::{Component, Path};

use indexmap::IndexSet;
use rutter_viz::{Excerpt, Row, Status, Topic};
use serde_json::json;

use super::Recording;
use super::timeline::{Entry, Timeline, clip, span};
use super::trail::Tracker;
use crate::diagram::Passage;
use crate::machine::{Effect, Ending, Event, Job, Note, Rung};
use crate::model::Span;
use crate::runner::{self, Error, Record};

/// The bytes of screenshots in one report. Past that, the earliest are left out.
const ALL_PICTURES: usize = 48 << 20;
/// The characters of a message, or of one input or output.
const LONGEST_TEXT: usize = 4000;

impl Recording {
    /// One HTML page that tells the whole run. Screenshots are taken from the folder that the journal is in.
    pub fn to_html(&self) -> Result<String, Error> {
        let chart = &self.chart;
        let (mut tracker, mut timeline) = (Tracker::new(chart), Timeline::new(chart));
        let (mut result, mut evidence, mut inputs) = (None, None, String::new());
        let (mut actions, mut recoveries, mut length) = (0, 0, 0);
        let playback = self.play(|line, effects, machine| {
            tracker.follow(effects);
            timeline.take(line, effects, machine);
            length = line.at;
            match &line.record {
                Record::Began { .. } => result = None,
                Record::Ended { report } => result = Some(report.clone()),
                Record::Evidence { screenshot, responses, outline, .. } => {
                    evidence = Some((screenshot.clone(), responses.join("\n"), outline.clone()))
                }
                Record::Event { event: Event::Start { vars, .. } } => inputs = listed(&json!(vars)),
                _ => {}
            }
            for effect in effects {
                match effect {
                    Effect::Start(task) => actions += usize::from(matches!(task.job, Job::Act { .. })),
                    // These two only end a recovery that has been counted.
                    Effect::Note {
                        note: Note::Recovery { rung: Rung::Again | Rung::Verified { .. } },
                        ..
                    } => {}
                    Effect::Note { note: Note::Recovery { .. }, .. } => recoveries += 1,
                    _ => {}
                }
            }
        })?;

        let trail = tracker.finish(&playback.machine);
        let (mut diagrams, mut nodes) = (Vec::new(), HashMap::new());
        let is_shown = |flow: &&crate::chart::Flow| {
            flow.root == chart.main().root || trail.count(flow.root, Passage::Entered) > 0
        };
        for flow in chart.flows().iter().filter(is_shown) {
            let (diagram, own) = chart.draw(flow, Some(&trail));
            nodes.extend(own.into_iter().map(|(state, node)| (state, (diagrams.len(), node))));
            diagrams.push(diagram);
        }

        let mut film = Film {
            folder: self.journal.parent().unwrap_or(Path::new("")),
            pictures: IndexSet::new(),
            bytes: 0,
            left_out: 0,
        };
        let (screenshot, responses, outline) = evidence.unwrap_or_default();
        let evidence = screenshot.and_then(|name| film.add(&name));
        let to_row = |Entry { row, state, screenshot }| Row {
            state: nodes.get(&state).copied(),
            picture: screenshot.and_then(|name| film.add(&name)),
            ..row
        };
        let mut rows: Vec<_> = timeline.entries.into_iter().rev().map(to_row).collect();
        rows.push(Row { topic: Topic::Run, text: "The run begins".into(), ..Row::default() });
        rows.reverse();
        rows[0].details.extend((!inputs.is_empty()).then(|| ("inputs".into(), inputs)));

        let mut facts = vec![("run", self.run.clone()), ("length", span(length))];
        facts.extend(
            [("actions", actions), ("recoveries", recoveries)].map(|(name, count)| (name, count.to_string())),
        );
        facts.extend(
            result
                .iter()
                .filter(|it| it.planner_calls > 0)
                .map(|it| ("model calls", it.planner_calls.to_string())),
        );
        facts.extend((film.left_out > 0).then(|| ("screenshots left out", film.left_out.to_string())));
        let sections = [
            ("Outputs", result.as_ref().map(|report| listed(&json!(report.outputs))).unwrap_or_default()),
            ("The page", clip(&outline.unwrap_or_default(), 4 * LONGEST_TEXT)),
            ("Last responses", clip(&responses, LONGEST_TEXT)),
            (
                "The journal does not replay, so what follows may be wrong from here on",
                playback.difference.as_ref().map(ToString::to_string).unwrap_or_default(),
            ),
        ];
        let (status, message) = match result {
            None => (
                Status::Unfinished,
                "The journal ends before the run does: it was killed, or is still going on.".into(),
            ),
            Some(runner::Report { status: runner::Status::Done, message, .. }) => (Status::Done, message),
            Some(runner::Report { status: runner::Status::Failed, message, .. }) => (Status::Failed, message),
            Some(runner::Report { message, .. }) => (Status::Paused, message),
        };
        let report = rutter_viz::Report {
            title: clip(&chart.main().name, LONGEST_TEXT),
            status,
            message: clip(&message, LONGEST_TEXT),
            excerpt: match playback.machine.ending() {
                Some(Ending::Failed { span, .. } | Ending::Paused { span, .. }) => Some(self.excerpt(*span)),
                _ => None,
            },
            evidence,
            facts: facts.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            sections: sections
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(it, text)| (it.into(), text))
                .collect(),
            diagrams,
            rows,
            pictures: film.pictures.into_iter().collect(),
        };
        Ok(report.to_html())
    }

    fn excerpt(&self, span: Span) -> Excerpt {
        let flow = &self.chart.flows()[span.file as usize];
        let marked = flow.source[..span.start as usize].matches('\n').count() + 1;
        let near = (1..).zip(flow.source.lines()).skip(marked.saturating_sub(3)).take(5);
        let near: Vec<_> = near.collect();
        let indent = |line: &str| line.find(|c| c != ' ');
        let shared = near.iter().filter_map(|(_, line)| indent(line)).min().unwrap_or(0);
        let lines =
            near.into_iter().map(|(number, line)| (number, clip(line.get(shared..).unwrap_or(""), 400)));
        Excerpt { file: flow.file.clone(), lines: lines.collect(), marked }
    }
}

/// The screenshots of a report. Those that look the same are kept once.
struct Film<'a> {
    folder: &'a Path,
    pictures: IndexSet<Vec<u8>>,
    bytes: usize,
    left_out: usize,
}

impl Film<'_> {
    fn add(&mut self, name: &str) -> Option<usize> {
        // The journal may be somebody else's, and must not draw other files into the report.
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let path = Some(self.folder.join(name))
            .filter(|path| is_inside && self.bytes < ALL_PICTURES && path.is_file());
        let Some(png) =
            path.and_then(|path| std::fs::read(path).ok()).filter(|it| it.starts_with(b"\x89PNG"))
        else {
            self.left_out += 1;
            return None;
        };
        let size = png.len();
        let (position, is_new) = self.pictures.insert_full(png);
        self.bytes += if is_new { size } else { 0 };
        Some(position)
    }
}

/// The fields of an object, one a line.
fn listed(object: &serde_json::Value) -> String {
    let fields = object.as_object().into_iter().flatten();
    fields.map(|(name, value)| clip(&format!("{name}: {value}"), LONGEST_TEXT)).collect::<Vec<_>>().join("\n")
}
