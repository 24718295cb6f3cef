//! `rutter test`: runs scenario files with no browser, and compares their traces with the stored ones.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use indexmap::IndexMap;
use miette::{IntoDiagnostic, miette};
use serde::Serialize;

use super::output::{print, write};
use crate::chart::limits::MAX_FILE_BYTES;
use crate::chart::{Chart, normalise};
use crate::load::read_text;
use crate::safety::for_display;
use crate::testing::{Coverage, Scenario};

/// The first line of a file of traces.
const HEADER: &str = "rutter traces, version 1";

/// The largest file of traces, in bytes.
const LARGEST_TRACES: usize = 64 << 20;

/// How much of its trace a failed test shows.
const SHOWN_LINES: usize = 30;

const JUNIT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
{%- for suite in suites %}
  <testsuite name="{{ suite.file }}" tests="{{ suite.cases | length }}" failures="{{ suite.cases | selectattr("failure") | list | length }}" errors="0">
  {%- for case in suite.cases %}
    <testcase name="{{ case.name }}" classname="{{ suite.file }}" file="{{ suite.file }}" line="{{ case.line }}">
      {%- if case.failure %}<failure message="{{ case.failure | lines | first }}">{{ case.failure }}</failure>{% endif -%}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
"#;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Store the traces beside each file, for later runs to be compared with
    #[arg(long)]
    update: bool,
    /// Fail if there is a transition that no test takes
    #[arg(long)]
    cover: bool,
    /// Print tests, ready to paste, for the transitions that no test takes
    #[arg(long)]
    walk: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// A scenario file, with all that it needs.
struct Subject<'a> {
    path: &'a Path,
    scenario: Scenario,
    chart: Arc<Chart>,
    /// By the test's name.
    traces: Option<IndexMap<String, String>>,
}

#[derive(Serialize)]
struct Suite {
    file: String,
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    name: String,
    line: usize,
    failure: Option<String>,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let load = |path| Subject::load(path, args.update);
    let subjects = args.files.iter().map(PathBuf::as_path).map(load).collect::<miette::Result<Vec<_>>>()?;
    if let Some(empty) = subjects.iter().find(|it| it.scenario.tests.is_empty() && !args.walk) {
        return Err(miette!(help = "`--walk` proposes some", "{} has no tests", empty.path.display()));
    }
    let mut coverage = Coverage::default();
    let run = |subject: &Subject| subject.run(args.update, &mut coverage);
    let mut suites = subjects.iter().map(run).collect::<miette::Result<Vec<_>>>()?;
    let cases = || suites.iter().flat_map(|suite| &suite.cases);
    let failed = cases().filter(|case| case.failure.is_some()).count();
    say(format!("\n{} passed, {failed} failed\n{coverage}", cases().count() - failed));

    let is_short = args.cover && !coverage.is_complete();
    if args.cover {
        let failure = is_short.then(|| coverage.to_string());
        let cases = vec![Case { name: "every transition is taken".into(), line: 1, failure }];
        suites.push(Suite { file: "coverage".into(), cases });
    }
    if let Some(path) = &args.junit {
        let suites = minijinja::Value::from(minijinja::value::Serde(&suites));
        let xml =
            minijinja::Environment::new().render_named_str("junit.xml", JUNIT, minijinja::context!(suites));
        write(path, &for_display(&xml.into_diagnostic()?).replace(['\u{fffe}', '\u{ffff}'], ""))?;
    }
    if args.walk {
        walk(&subjects, coverage)?;
    }
    Ok(if failed > 0 || is_short { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn walk(subjects: &[Subject], mut coverage: Coverage) -> miette::Result<()> {
    for Subject { path, scenario, chart, .. } in subjects {
        let tests =
            scenario.propose(chart, &mut coverage).map_err(|why| miette!("{}: {why}", path.display()))?;
        if !tests.is_empty() {
            print(format!("// For {}\n{}", path.display(), for_display(&tests)))?;
        }
    }
    coverage.missed().for_each(|way| say(format!("the walk found no way to {way}")));
    Ok(())
}

impl<'a> Subject<'a> {
    fn load(path: &'a Path, update: bool) -> miette::Result<Self> {
        let read =
            |path: &Path, limit| read_text(path, limit).map_err(|why| miette!("{}: {why}", path.display()));
        let scenario = Scenario::read(&path.to_string_lossy(), &read(path, MAX_FILE_BYTES)?)?;
        let chart = Arc::new(Chart::from_file(normalise(&path.with_file_name(&scenario.workflow)))?);
        let stored = path.with_extension("trace");
        let mut traces = None;
        if !update && stored.exists() {
            let unknown = || {
                miette!(
                    help = "`--update` writes it anew",
                    "{} does not begin with `{HEADER}`",
                    stored.display()
                )
            };
            traces = Some(split_traces(&read(&stored, LARGEST_TRACES)?).ok_or_else(unknown)?);
        }
        Ok(Self { path, scenario, chart, traces })
    }

    fn run(&self, update: bool, coverage: &mut Coverage) -> miette::Result<Suite> {
        let file = self.path.display().to_string();
        say(&file);
        coverage.add(Coverage::of(&self.chart));
        let (mut cases, mut traces) = (Vec::new(), format!("{HEADER}\n"));
        for test in &self.scenario.tests {
            let verdict = self.scenario.run(&self.chart, test);
            let trace = tidy(&for_display(&verdict.trace));
            let failure = match verdict.failure {
                Some((line, why)) => Some((line, format!("{why}{}", tail(&trace)))),
                None => self.difference(&test.name, &trace).map(|why| (test.line, why)),
            };
            let failure = failure.map(|(line, why)| format!("{file}:{line}: {why}"));
            match &failure {
                None => say(format!("  ok      {}", test.name)),
                Some(why) => say(format!(
                    "  FAILED  {}\n\n    {}\n",
                    test.name,
                    why.trim_end().replace('\n', "\n    ")
                )),
            }
            coverage.add(verdict.coverage);
            traces += &format!("\n== {}\n{trace}", test.name);
            cases.push(Case { name: test.name.clone(), line: test.line, failure });
        }
        // The trace of a test that has failed is nothing to hold later runs to.
        if update && cases.iter().all(|case| case.failure.is_none()) {
            let stored = self.path.with_extension("trace");
            write(&stored, &traces)?;
            say(format!("  stored the traces in {}", stored.display()));
        }
        Ok(Suite { file, cases })
    }

    fn difference(&self, name: &str, trace: &str) -> Option<String> {
        let Some(stored) = self.traces.as_ref()?.get(name).map(|stored| tidy(stored)) else {
            return Some(format!("no trace is stored for it; `--update` stores this one{}", tail(trace)));
        };
        (stored != trace).then(|| {
            let diff = similar::TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&*stored, trace);
            format!(
                "its trace has changed; `--update` accepts that\n{}",
                diff.unified_diff().header("stored", "now")
            )
        })
    }
}

/// Gives `None` if the text is not in the format that `--update` writes.
fn split_traces(text: &str) -> Option<IndexMap<String, String>> {
    let text = tidy(text);
    let tests = text.strip_prefix(HEADER).filter(|rest| rest.starts_with('\n'))?.split("\n== ").skip(1);
    Some(
        tests
            .filter_map(|test| test.split_once('\n'))
            .map(|(name, trace)| (name.into(), trace.into()))
            .collect(),
    )
}

/// Takes out what an editor or a checkout may change: line ends, empty lines, and space at the end of a line.
fn tidy(text: &str) -> String {
    let lines = text.split(['\r', '\n']).map(str::trim_end).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn tail(trace: &str) -> String {
    let lines: Vec<_> = trace.lines().collect();
    match lines.len().saturating_sub(SHOWN_LINES) {
        _ if lines.is_empty() => String::new(),
        0 => format!("\n\nThe trace:\n{trace}"),
        hidden => format!("\n\nThe end of the trace:\n{}", lines[hidden..].join("\n")),
    }
}

/// Standard output is kept for what `--walk` proposes.
fn say(text: impl AsRef<str>) {
    eprintln!("{}", for_display(text.as_ref()));
}
