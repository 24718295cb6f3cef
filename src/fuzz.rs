//! What `make fuzz` feeds with arbitrary bytes: each thing that rutter parses itself. A target finds a fault by
//! panicking, hanging or filling the memory.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use minijinja::value::Serde;
use serde_json::json;

use crate::batch::{Common, Rows};
use crate::chart::{Chart, Scope, table};
use crate::model::{Chord, Expression, OriginRule, Pattern, Sense, Stuck, Survey, Target, Template, Vars};
use crate::planner::{self, Glossary, Interest, Outline, Situation, Verdict};
use crate::runner::{Line, Recording};

type Fuzzed = fn(&[u8]);

const TARGETS: [(&str, Fuzzed); 6] = [
    ("workflow", |bytes| workflow(&String::from_utf8_lossy(bytes))),
    ("pattern", |bytes| pattern(&String::from_utf8_lossy(bytes))),
    ("chord", |bytes| chord(&String::from_utf8_lossy(bytes))),
    ("journal", journal),
    ("reply", |bytes| reply(&String::from_utf8_lossy(bytes))),
    ("rows", rows),
];

/// libFuzzer's way in.
///
/// # Safety
///
/// `data` points to `size` bytes.
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn take(data: *const u8, size: usize) -> i32 {
    static CHOSEN: LazyLock<Fuzzed> = LazyLock::new(|| {
        let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
        TARGETS.iter().find(|target| target.0 == name).expect("FUZZ_TARGET should name a target").1
    });
    CHOSEN(unsafe { std::slice::from_raw_parts(data, size) });
    0
}

fn workflow(text: &str) {
    match Chart::load("flow.ron", |_| Ok(text.into())) {
        Ok(chart) => _ = chart.draw(chart.main(), None),
        Err(problems) => _ = format!("{:?}", miette::Report::new(problems)),
    }
}

fn vars(value: &str) -> Vars {
    let rows = json!([{ "id": 1, "name": value }, { "id": -2.5, "name": null }]);
    Vars::from([("v".into(), value.into()), ("rows".into(), Serde(rows).into())])
}

/// The first line is rendered for each place that a template can stand in. The rest is the value of `v`.
fn pattern(text: &str) {
    let (source, value) = text.split_once('\n').unwrap_or((text, ""));
    let (vars, codes, template) = (vars(value), RefCell::default(), Template(source.into()));
    let scope = Scope { vars: &vars, url: "https://a.test/", title: value, unix_time: 59, codes: &codes };
    _ = (scope.url(&template), scope.glob(&template), scope.value(&Expression(source.into())));
    _ = (scope.locator(&Target::Css(template.clone())), scope.probe(&Sense::Store(template.clone())));
    if let (Ok(pattern), Ok(text)) = (scope.pattern(&template), scope.text(&template)) {
        assert!(pattern.matches(&text), "{pattern} should match its own text");
    }
    assert!(Pattern::with_wildcards(source).matches(&source.replace('*', value)));
    if let Some(rule) = OriginRule::parse(source) {
        assert_eq!(OriginRule::parse(&rule.to_string()).as_ref(), Some(&rule));
        _ = url::Url::parse(value).map(|url| rule.matches(&url));
    }
    _ = crate::store::retry_after(source, Some(value));
}

fn chord(text: &str) {
    match text.parse::<Chord>() {
        Ok(chord) => _ = (chord.text(), chord.is_shortcut(), chord.key.needs_shift()),
        Err(error) => _ = error.to_string(),
    }
}

/// Once as it is, and once without its broken lines, so that the machine meets events out of place.
fn journal(bytes: &[u8]) {
    let is_whole = |line: &&[u8]| serde_json::from_slice::<Line>(line).is_ok();
    let whole = bytes.split_inclusive(|&byte| byte == b'\n').filter(is_whole).collect::<Vec<_>>().concat();
    _ = Recording::open(file_of(bytes));
    let file = file_of(&whole);
    if let Ok(recording) = Recording::open(&file) {
        _ = (recording.replay(), recording.diagram());
    }
}

/// Whatever passes the check has to be an action that a learned plan can hold and give back.
fn reply(text: &str) {
    let item = |role, kind, name| json!({ "element": name, "role": role, "kind": kind, "name": name });
    let items = [
        item("button", "pressable", "Go *"),
        item("textbox", "typable", "Login"),
        item("checkbox", "checkable", "Agree"),
        item("text", "prose", "Hi {{ v }}"),
        json!({ "role": "combobox", "kind": "choosable", "name": "Size", "options": ["S", "pilot"] }),
    ];
    let survey: Survey = serde_json::from_value(json!({ "items": items })).expect("it is a survey");
    let stuck = r#"Fill(Field("User"), "{{ v }}")"#;
    let situation = Situation {
        purposes: Vec::new(),
        stuck: Stuck::Action(Chart::read_action(stuck).expect("it is an action")),
        text: Some("pilot".into()),
        expect: None,
        may_replace: true,
        reserved: None,
        edited: Vec::new(),
        awaited: vec!["Done".into()],
        glossary: Glossary::new(&vars("pilot"), stuck),
        recent: Vec::new(),
        feedback: None,
        examples: Vec::new(),
    };
    let outline = Outline::new(&survey, &Interest::default(), 2000);
    if let Ok(Verdict::Steps { steps, .. }) = planner::check(text, &situation, &survey, &outline) {
        for written in steps.iter().map(|(action, _)| action.to_string()) {
            assert_eq!(Chart::read_action(&written).map(|read| read.to_string()).ok(), Some(written));
        }
    }
    _ = planner::read_plan(text);
}

fn rows(bytes: &[u8]) {
    static CHART: LazyLock<Arc<Chart>> = LazyLock::new(|| {
        let source = r#"Workflow(name: "w", inputs: { "item": Text, "amount": Number }, states: [
            State(name: "s", entry: [Set("line", "item ~ amount")])])"#;
        Chart::load("flow.ron", |_| Ok(source.into())).expect("it is a workflow").into()
    });
    if let Ok(rows) = Rows::read(CHART.clone(), file_of(bytes), Common::default()) {
        (0..rows.len()).for_each(|row| _ = rows.job(row));
    }
    if let Ok((_, rows)) = table::stream(&String::from_utf8_lossy(bytes), None, |_| false) {
        table::write(rows.flatten().map(|row| row.cells), b',');
    }
}

fn file_of(bytes: &[u8]) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().expect("there is a temporary folder").into_temp_path();
    std::fs::write(&path, bytes).expect("there is room");
    path
}

#[test]
fn every_target_takes_every_seed() {
    let seeds = include_str!("../scripts/fuzz-seeds.txt").split("\n\n");
    seeds.for_each(|seed| TARGETS.iter().for_each(|(_, target)| target(seed.as_bytes())));
}
