//! Loads a workflow file and the files that it runs, and has them checked.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::limits::{MAX_FILE_BYTES, MAX_FILES, MAX_RUN_DEPTH, file_too_large};
use super::problem::Findings;
use super::read::{self, Mentions};
use super::{Chart, Flow, Problems, check};
use crate::model::Span;

impl Chart {
    /// Reads and checks a workflow.
    ///
    /// `read` gives the text of a file, or says why it cannot. It is asked for `file`, and then once for each
    /// file that is run, by its path joined to the folder of the file that names it.
    pub fn load(file: &str, read: impl FnMut(&str) -> Result<String, String>) -> Result<Chart, Problems> {
        let mut loader = Loader {
            read,
            chart: Chart {
                states: vec![],
                flows: vec![],
                warnings: Problems::default(),
                uses_page: false,
                logins: vec![],
            },
            findings: Findings::default(),
            mentions: vec![],
            known: HashMap::new(),
            running: vec![],
            callees_first: vec![],
        };
        loader.load(file).map_err(|why| Problems::of_file(file, why))?;
        let Loader { mut chart, mut findings, mentions, callees_first, .. } = loader;
        check::all(&mut chart, &mentions, &callees_first, &mut findings);
        chart.uses_page = mentions.iter().any(|file| file.uses_page);
        chart.warnings = findings.conclude(&chart.flows)?;
        chart.logins = super::logins::find(&chart, &mentions);
        Ok(chart)
    }
}

struct Loader<R> {
    read: R,
    chart: Chart,
    findings: Findings,
    /// One for each file.
    mentions: Vec<Mentions>,
    known: HashMap<String, usize>,
    /// The files whose `Run`s are being followed, outermost first.
    running: Vec<usize>,
    callees_first: Vec<usize>,
}

impl<R: FnMut(&str) -> Result<String, String>> Loader<R> {
    fn load(&mut self, file: &str) -> Result<usize, String> {
        let text = (self.read)(file)?;
        if text.len() > MAX_FILE_BYTES {
            return Err(file_too_large());
        }
        let index = self.chart.flows.len();
        let mut flow = blank_flow(file, &text);
        let mentions = read::file(index as u32, &mut flow, &mut self.chart.states, &mut self.findings);
        flow.reads_page =
            mentions.variables.iter().any(|(name, _)| name == "page") && !mentions.assigned.contains("page");
        let runs: Vec<_> = mentions.runs.iter().map(|run| (run.file.clone(), run.span)).collect();
        self.chart.flows.push(flow);
        self.mentions.push(mentions);
        self.known.insert(normalise(Path::new(file)), index);

        self.running.push(index);
        let folder = Path::new(file).parent().unwrap_or(Path::new(""));
        for (written, span) in runs {
            if let Some(callee) = self.follow(&normalise(&folder.join(&written)), span) {
                self.chart.flows[index].runs.insert(written, callee);
            }
        }
        self.running.pop();
        self.callees_first.push(index);
        Ok(index)
    }

    fn follow(&mut self, path: &str, span: Span) -> Option<usize> {
        let outcome = match self.known.get(path) {
            Some(callee) if self.running.contains(callee) => {
                let cycle = self.running.iter().skip_while(|file| *file != callee).chain([callee]);
                let names: Vec<_> = cycle.map(|&file| self.chart.flows[file].file.as_str()).collect();
                Err(format!("that is a cycle: {}", names.join(" runs ")))
            }
            Some(&callee) => Ok(callee),
            None if self.running.len() >= MAX_RUN_DEPTH => {
                Err(format!("files may run each other {MAX_RUN_DEPTH} deep at most"))
            }
            None if self.known.len() >= MAX_FILES => Err(format!("a workflow has {MAX_FILES} files at most")),
            None => self.load(path),
        };
        outcome.inspect_err(|why| _ = self.findings.error(span, format!("cannot run {path}: {why}"))).ok()
    }
}

impl Problems {
    /// An error at a line and column (from 1) of a file that is no workflow.
    pub(crate) fn at(file: &str, text: &str, (line, column): (usize, usize), message: String) -> Self {
        let flow = blank_flow(file, text);
        let from = flow.lines.get(line.saturating_sub(1)).map_or(flow.source.len(), |&at| at as usize);
        let rest = flow.source[from..].lines().next().unwrap_or_default();
        let skipped: usize = rest.chars().take(column.saturating_sub(1)).map(char::len_utf8).sum();
        let mut findings = Findings::default();
        findings.error(
            Span { file: 0, start: (from + skipped) as u32, end: (from + rest.len()) as u32 },
            message,
        );
        findings.conclude(&[flow]).unwrap_or_else(|errors| errors)
    }
}

/// The text with each line end as a line feed, which is the only one that RON and JSON count.
pub(crate) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A file of which only the text is known yet.
fn blank_flow(file: &str, text: &str) -> Flow {
    let source = with_line_feeds(text.trim_start_matches('\u{feff}'));
    let lines = std::iter::once(0).chain(source.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
    Flow { file: file.to_owned(), source: source.into(), lines, ..Flow::default() }
}

/// Takes `.` and `..` out of a path as far as its text allows.
pub(crate) fn normalise(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain.to_string_lossy().into_owned()
}
