//! What is wrong with a workflow, shown with the source underlined.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, Severity};

use super::Flow;
use super::limits::MAX_PROBLEMS;
use crate::model::Span;

/// Lines longer than this are named, and not shown.
const LONGEST_SHOWN_LINE: usize = 1000;

/// Errors or warnings, in the order of the source.
///
/// `Display` gives the first on one line. `Debug` gives all of them with their source, and so does a
/// [`miette::Report`].
#[derive(Clone, Default)]
pub struct Problems(Vec<Problem>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {message}")]
struct Problem {
    severity: Severity,
    place: String,
    message: String,
    help: Option<String>,
    underline: Option<(NamedSource<Arc<str>>, LabeledSpan)>,
}

/// Gathers problems while a chart is read and checked.
#[derive(Default)]
pub(super) struct Findings {
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
    searches: Cell<usize>,
}

pub(super) struct Finding {
    span: Span,
    message: String,
    help: Option<String>,
}

impl Findings {
    pub fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        self.errors.push_mut(Finding { span, message: message.into(), help: None })
    }

    pub fn warn(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        self.warnings.push_mut(Finding { span, message: message.into(), help: None })
    }

    /// [`nearest`], until there are more problems than are shown: each search goes through all the names.
    pub fn nearest<'a>(&self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let searches = self.searches.replace(self.searches.get() + 1);
        (searches < 2 * MAX_PROBLEMS).then(|| nearest(word, known)).flatten()
    }

    /// The warnings, or the errors if there are any.
    pub fn conclude(self, flows: &[Flow]) -> Result<Problems, Problems> {
        if self.errors.is_empty() {
            Ok(Problems::new(self.warnings, Severity::Warning, flows))
        } else {
            Err(Problems::new(self.errors, Severity::Error, flows))
        }
    }
}

impl Finding {
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Puts a near name, if there is one, in the place of any other help.
    pub fn suggest(&mut self, near: Option<&str>) {
        if let Some(near) = near {
            self.help(format!("did you mean `{near}`?"));
        }
    }
}

/// The known name that `word` is most likely a slip for.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.chars().count() + 1) / 3;
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(word.len()) <= 4 * allowed && word.len() < 200)
        .map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, name)| name)
}

impl Problems {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An error about a file as a whole.
    pub(super) fn of_file(file: &str, message: String) -> Self {
        let place = file.to_owned();
        Self(vec![Problem { severity: Severity::Error, place, message, help: None, underline: None }])
    }

    fn new(mut findings: Vec<Finding>, severity: Severity, flows: &[Flow]) -> Self {
        let unshown = findings.len().saturating_sub(MAX_PROBLEMS);
        findings.truncate(MAX_PROBLEMS);
        findings.sort_by_key(|finding| (finding.span.file, finding.span.start));
        let locate = |Finding { span, message, help }| {
            let flow = &flows[span.file as usize];
            let place = format!("{}:{}", flow.file, flow.line_at(span.start));
            Problem { severity, place, message, help, underline: underline(flow, span) }
        };
        let mut problems: Vec<_> = findings.into_iter().map(locate).collect();
        if unshown > 0 {
            let (place, message) = (flows[0].file.clone(), format!("and {unshown} more"));
            problems.push(Problem { severity, place, message, help: None, underline: None });
        }
        Self(problems)
    }
}

/// Underlines the first line of a span, unless the lines around it are too long to show.
fn underline(flow: &Flow, span: Span) -> Option<(NamedSource<Arc<str>>, LabeledSpan)> {
    let from = flow.lines[flow.line_at(span.start).saturating_sub(2)] as usize;
    if flow.source[from..].lines().take(3).any(|line| line.len() > LONGEST_SHOWN_LINE) {
        return None;
    }
    let first_line = flow.source.get(span.start as usize..span.end as usize)?.lines().next();
    let label = LabeledSpan::underline((span.start as usize, first_line.map_or(0, str::len)));
    Some((NamedSource::new(&flow.file, flow.source.clone()), label))
}

impl Diagnostic for Problem {
    fn severity(&self) -> Option<Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(&self.underline.as_ref()?.0)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(self.underline.as_ref()?.1.clone())))
    }
}

/// The first problem stands for the list, and the others are related to it.
impl Diagnostic for Problems {
    fn severity(&self) -> Option<Severity> {
        self.0.first()?.severity()
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.0.first()?.help()
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        self.0.first()?.source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.0.first()?.labels()
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn Diagnostic> + '_>> {
        Some(Box::new(self.0.iter().skip(1).map(|problem| problem as &dyn Diagnostic)))
    }
}

impl std::error::Error for Problems {}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.first().map_or(Ok(()), |first| first.fmt(f))
    }
}

impl fmt::Debug for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor());
        let handler = handler.with_wrap_lines(false);
        self.0.iter().try_for_each(|problem| handler.render_report(f, problem))
    }
}
