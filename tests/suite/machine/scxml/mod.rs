//! The interpreter against the cases of the npm package `@scion-scxml/test-framework`, which
//! `make test-scxml` fetches. Each is converted to a workflow. The snapshot lists those that cannot be.

mod convert;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use rutter::testing::{Simulation, Step};
use serde::Deserialize;

/// What a case uses that the language does not have.
type Lack = &'static str;

/// Here the package expects that a region's transition to itself does not leave the state around it. By the
/// W3C algorithm it does (`findLCCA` passes over a `<parallel>`), which the package keeps as `legacySemantics`.
const AGAINST_W3C: [&str; 2] = ["more-parallel/test10", "more-parallel/test10b"];

/// The `.json` file beside a chart.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    initial_configuration: BTreeSet<String>,
    events: Vec<Turn>,
    legacy_semantics: Option<Box<Case>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    /// The milliseconds that pass first.
    #[serde(default)]
    after: u64,
    event: Named,
    next_configuration: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[test]
#[ignore = "needs the cases: run `make test-scxml`"]
fn every_case_that_the_language_can_express_passes() {
    let folder = std::env::var("SCXML_CASES").expect("SCXML_CASES names the package's `test` folder");
    let (mut passed, mut failures) = (0, String::new());
    let mut others = BTreeMap::<Lack, Vec<String>>::new();
    for file in glob::glob(&format!("{}/*/*.json", glob::Pattern::escape(&folder))).unwrap() {
        let file = file.unwrap();
        let name = file.strip_prefix(&folder).unwrap().with_extension("").with_extension("");
        let name = name.display().to_string();
        let case: Case = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let differs = AGAINST_W3C.contains(&&*name);
        let case = if differs { *case.legacy_semantics.unwrap() } else { case };
        match convert(&file.with_extension("scxml"), &case) {
            Err(lack) => others.entry(lack).or_default().push(name),
            Ok(workflow) => match play(&workflow, &case) {
                Ok(()) => passed += usize::from(!differs),
                Err(why) => writeln!(failures, "FAILED {name}: {why}\n{workflow}\n").unwrap(),
            },
        }
    }
    let mut list = format!(
        "{passed} pass.\n{} give the W3C result, where the package expects another: {}.\n{} use what the language lacks:\n",
        AGAINST_W3C.len(),
        AGAINST_W3C.join(", "),
        others.values().flatten().count()
    );
    for (lack, names) in others {
        let lines: Vec<_> = names.chunks(4).map(|names| names.join(", ")).collect();
        write!(list, "\n{lack} ({}):\n    {}\n", names.len(), lines.join(",\n    ")).unwrap();
    }
    assert!(failures.is_empty(), "{failures}\n{list}");
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false, snapshot_path => "." }, {
        insta::assert_snapshot!("results", list);
    });
}

fn convert(file: &Path, case: &Case) -> Result<String, Lack> {
    let text = std::fs::read_to_string(file).map_err(|_| "the package has no chart for the case")?;
    let document = roxmltree::Document::parse(&text).unwrap();
    let events = case.events.iter().map(|turn| turn.event.name.as_str()).collect();
    convert::workflow(document.root_element(), file.parent().unwrap(), events)
}

fn play(workflow: &str, case: &Case) -> Result<(), String> {
    let mut run = Simulation::new(super::load(workflow).map_err(|problems| format!("{problems:?}"))?);
    // A case that judges itself ends in `pass`, and may need its timers for that.
    if case.events.is_empty() {
        run.wait("1m");
    }
    compare(&mut run, &case.initial_configuration)?;
    for turn in &case.events {
        run.step(Step::Wait(Duration::from_millis(turn.after)));
        match run.play(&Step::Signal(format!("PageEvent({:?})", turn.event.name))) {
            Err(mistake) if !mistake.to_string().starts_with("nothing is waiting") => {
                return Err(mistake.to_string());
            }
            _ => compare(&mut run, &turn.next_configuration)?,
        }
    }
    Ok(())
}

/// The cases name the active states that have no children.
fn compare(run: &mut Simulation, expected: &BTreeSet<String>) -> Result<(), String> {
    let paths = run.states();
    let leaves = paths.iter().filter(|path| !paths.iter().any(|it| it.starts_with(&format!("{path}."))));
    let found: BTreeSet<_> = leaves.map(|path| path.rsplit('.').next().unwrap().to_owned()).collect();
    match run.ending() {
        None if found == expected.iter().map(|id| convert::name(id)).collect() => Ok(()),
        _ => Err(format!("in {found:?}, and not in {expected:?}\n{}", run.trace_so_far())),
    }
}
