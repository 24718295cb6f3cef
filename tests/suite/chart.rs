//! Loading and checking workflows.

use std::path::Path;

use indexmap::IndexMap;
use proptest::prelude::*;
use rutter::chart::limits::{MAX_FILE_BYTES, MAX_RUN_DEPTH};
use rutter::chart::{Chart, Problems};
use rutter::model::Value;

fn load(source: &str) -> Result<Chart, Problems> {
    Chart::load("flow.ron", |_| Ok(source.to_owned()))
}

fn workflow(top: &str, states: &str) -> String {
    format!("Workflow(name: \"test\", {top} states: [\n{states}\n])")
}

fn valid(top: &str, states: &str) -> Chart {
    load(&workflow(top, states)).unwrap()
}

/// A new case is a new file in `tests/bad-workflows`, whose snapshot `cargo insta review` then shows.
#[test]
fn bad_workflows_are_explained() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bad-workflows");
    let files: Vec<_> = glob::glob(&format!("{}/*.ron", folder.display())).unwrap().flatten().collect();
    assert!(!files.is_empty());
    for file in files {
        let read =
            |path: &str| std::fs::read_to_string(folder.join(path)).map_err(|why| why.kind().to_string());
        let outcome = Chart::load(file.file_name().unwrap().to_str().unwrap(), read);
        let problems = outcome.map_or_else(|errors| errors, |chart| chart.warnings().clone());
        assert!(!problems.is_empty(), "nothing is wrong with {}", file.display());
        insta::with_settings!({ snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(file.file_stem().unwrap().to_str().unwrap(), format!("{problems:?}"));
        });
    }
}

#[test]
fn every_word_is_shown_as_it_was_written() {
    let actions = r##"Goto("https://example.com/a")
        Back
        Reload
        ScrollTo(Text("End"))
        Hover(Link("Menu"))
        DoubleClick(Role("row"))
        RightClick(Role("cell", "A \"1\""))
        Fill(Field("Name"), "é\n")
        Type(TestId("pin"), "12")
        Press("Control+Enter")
        Select(Css("#size"), "Large")
        Check(Nth(Role("checkbox"), -1))
        Uncheck(Within(Having(Role("row"), "Ada"), Field("Admin")))
        Drag(Heading("One"), Button("Two"))
        Upload(Field("File"), "a.txt")
        Download(Link("Get"), "b.txt")
        Accept(Click(Button("Leave")))
        Answer(Click(Button("Rename")), "new")
        Read("a", Css("a"), Optional(Attr("rel")))
        ReadAll("b", Role("row"), {"x": (Css("a"), Href), "y": (Css("input"), Value)})
        Screenshot("c.png")
        Set("c", "a ~ 'x'")
        Js("d", "return vars.a")
        Assert(All([Not(In("only")), Any([Expr("c"), Page(Any([Hidden(Css("i")), Title("T*"), Idle]))])]))
        Http(method: "PUT", url: "http://api.test", headers: {"k": "v"}, json: "b", accept: [404], into: "e")
        ReadFile("f", "a.txt")
        ListFiles("g", "*.txt")
        WriteFile("h.txt", "{{ g }}")
        Ask("i", "Which?")
        Wait(All([Visible(Css("a")), Enabled(Css("a")), Focused(Css("a")), InView(Css("a")), Url("*/a")]))
        Wait(Any([Appears(Css("a")), Resizes(Css("a")), Response("*/a"), Response("*/a", 200), Store("app.ok")]))
        Wait(Any([PageEvent("x"), PageError, Popup, Closed, Offline, Online, Crashed, Raised("x"), After("1s")]))
        Wait(Throttle(Debounce(Changes(Css("a")), "100ms"), "1m 30s"))
        Poll([Reload], Expr("true"), "1s")
        Raise("x")
        Undoable(Click(Button("Keep")), [Click(Button("Drop"))])
        Reversible(Click(Button("Send code")))
        Irreversible(Click(Button("Pay")), Expr("true"))"##;
    let written: Vec<_> = actions.lines().map(str::trim).collect();
    let chart = valid("", &format!(r#"State(name: "only", expect: Idle, entry: [{}])"#, written.join(",\n")));
    let entry = &chart[chart.named("only")[0]].entry;
    assert_eq!(entry.iter().map(ToString::to_string).collect::<Vec<_>>(), written);
    assert_eq!(entry.iter().map(|step| chart.excerpt(step.span)).collect::<Vec<_>>(), written);
    assert_eq!(chart.place(entry[2].span), "flow.ron:4");
    assert_eq!(chart.main().allow, ["https://example.com", "http://api.test"]);
    assert_eq!(chart.main().budget.irreversible, 1);
}

#[test]
fn states_that_are_left_from_outside_are_fine() {
    let watcher = r#"State(name: "watch", on: [On(signal: PageError, fail: "Broken")])"#;
    for states in [
        format!(r#"State(name: "a", on: [On(signal: Idle, to: "z")], states: [{watcher}]), State(name: "z")"#),
        format!(r#"State(name: "a", regions: [State(name: "work", next: "z"), {watcher}]), State(name: "z")"#),
        r#"State(name: "a", on: [On(guard: Expr("true"), to: "no")], end: true), State(name: "no", on: [On(fail: "No")])"#.into(),
        r#"State(name: "a", on: [On(to: "b.y.two")]), State(name: "b", regions: [State(name: "x"),
           State(name: "y", states: [State(name: "one"), State(name: "two", on: [On(guard: In("x"), to: "one")])])])"#.into(),
    ] {
        assert!(valid("", &states).warnings().is_empty(), "{states}");
    }
}

#[test]
fn a_name_means_the_nearest_state() {
    let chart = valid(
        "",
        r#"State(name: "x"), State(name: "outer", states: [State(name: "a"), State(name: "x"), State(name: "b")])"#,
    );
    let path = |from, name| chart.find(chart.named(from)[0], name).map(|id| chart[id].path.as_str());
    assert_eq!(path("a", "x"), Some("outer.x"));
    assert_eq!(path("outer", "x"), Some("x"));
    assert_eq!(path("a", "outer.b"), Some("outer.b"));
    assert_eq!(path("a", "y"), None);
    assert_eq!(chart.named("x").len(), 2);
    assert!(!chart.uses_page());
}

#[test]
fn comments_options_and_windows_line_ends_change_nothing() {
    let plain = workflow("", "State(name: \"a\", expect: Idle, entry: [WriteFile(\"a\", \"1\n2\"), Back])");
    let odd = "\u{feff}// Hello\r\n#![enable(implicit_some)]\r\nWorkflow /* a */ (name: \"test\", states: [ // b\r\n\
        (name: r#\"a\"#, next: None, expect: /* c */ Some(Idle) /* d */, entry: [\r\n\
        WriteFile(\"a\", \"1\r\n2\" // e\r\n), // f\r\n Back // g\r\n],)]) // h";
    let drawn = |source| load(source).unwrap().diagram().to_dot();
    assert_eq!(drawn(odd), drawn(&plain));
}

#[test]
fn a_run_file_is_read_once_and_counts_toward_the_budget() {
    let mut asked = Vec::new();
    let main = r#"State(name: "a", entry: [Run("../lib/pay.ron")]), State(name: "b", entry: [Run("./../lib/pay.ron")])"#;
    let pay = r#"State(name: "pay", entry: [Irreversible(Http(method: "POST", url: "https://pay.test/"))])"#;
    let chart = Chart::load("jobs/flow.ron", |path| {
        asked.push(path.replace('\\', "/"));
        Ok(workflow("", if path.ends_with("pay.ron") { pay } else { main }))
    });
    assert_eq!(asked, ["jobs/flow.ron", "lib/pay.ron"]);
    assert_eq!(chart.unwrap().main().budget.irreversible, 2);
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let error = |source: &str| load(source).unwrap_err().to_string();
    assert!(error(&" ".repeat(MAX_FILE_BYTES + 1)).contains("larger than 8 MiB"));
    let nested = |depth| workflow("", &(r#"State(name: "a", states: ["#.repeat(depth) + &"])".repeat(depth)));
    assert!(load(&nested(25)).is_ok());
    assert!(error(&nested(5000)).contains("nest more than"));
    for chain in ["1 + ", "(", "not ", "-", "[1][0] and "] {
        let state = format!(r#"State(name: "a", entry: [Set("x", "{}1")])"#, chain.repeat(50_000));
        assert!(error(&workflow("", &state)).contains("operators"), "{chain}");
    }
    let branches = format!("{{% if 1 %}}{}{{% endif %}}", "{% elif 1 %}".repeat(5000));
    let state = format!(r#"State(name: "a", entry: [Press("{branches}")])"#);
    assert!(error(&workflow("", &state)).contains("`elif` branches"));
    let endless =
        Chart::load("f", |path| Ok(workflow("", &format!(r#"State(name: "a", entry: [Run("{path}f")])"#))));
    assert!(endless.unwrap_err().to_string().contains(&format!("{MAX_RUN_DEPTH} deep")));
}

#[test]
fn inputs_get_their_types_and_all_errors_come_at_once() {
    let chart = valid(
        r#"inputs: {"site": Url, "n": Number, "on": Bool, "rows": List, "key": Secret, "zip": Text},
           defaults: {"on": true, "rows": [1, 2.1]},"#,
        r#"State(name: "a")"#,
    );
    let bind = |given: &[(&str, Value)]| {
        chart.main().bind(
            given.iter().map(|(name, value)| (name.to_string(), value.clone())).collect::<IndexMap<_, _>>(),
        )
    };
    let vars = bind(&[
        ("site", "http://a.test".into()),
        ("n", "1.250".into()),
        ("key", " k ".into()),
        ("zip", "007".into()),
    ]);
    assert_eq!(
        serde_json::to_string(&vars.unwrap()).unwrap(),
        r#"{"key":" k ","n":1.25,"on":true,"rows":[1,2.1],"site":"http://a.test","zip":"007"}"#
    );
    let errors = bind(&[
        ("site", "a.test".into()),
        ("n", "1,5".into()),
        ("key", vec!["hunter2"].into()),
        ("zp", 1.into()),
    ]);
    insta::assert_snapshot!(errors.unwrap_err(), @r#"
    flow.ron has no input `zp`; did you mean `zip`?
    the input `site` of flow.ron must be an address that starts with http:// or https://, and is "a.test"
    the input `n` of flow.ron must be a number, such as 1234.5, and is "1,5"
    the input `key` of flow.ron must be text, and is a sequence
    the input `zip` (Text) of flow.ron is missing
    "#);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_never_panics(at: prop::sample::Index, cut in 0..12_usize, patch in r##"[\[\](){},:"'#/*é\n a0]{0,3}"##) {
        let [_, _, example] = crate::docs::blocks(include_str!("../../docs/language.md"))[0];
        let mut chars: Vec<_> = example.chars().collect();
        let at = at.index(chars.len() - cut);
        chars.splice(at..at + cut, patch.chars());
        match load(&String::from_iter(chars)) {
            Ok(chart) => prop_assert!(chart.diagram().to_dot().starts_with("digraph")),
            Err(problems) => prop_assert!(format!("{problems:?}").contains("flow.ron:"), "no place is named"),
        }
    }
}

#[test]
fn once_may_stand_around_an_irreversible_action() {
    let pay =
        r#"State(name: "pay", entry: [Irreversible(Http(url: "https://example.com/", method: "POST"))])"#;
    for holder in [format!("states: [{pay}]"), r#"entry: [Run("pay.ron")]"#.into()] {
        let states = format!(
            r#"State(name: "pick", entry: [Read("id", Text("No"))]),
               State(name: "holder", once: "{{{{ id }}}}", {holder}),
               State(name: "more", on: [On(guard: Page(Visible(Text("Unpaid"))), to: "pick")])"#
        );
        let main = workflow("budget: (irreversible: 5),", &states);
        let read = |file: &str| Ok(if file == "pay.ron" { workflow("", pay) } else { main.clone() });
        assert_eq!(Chart::load("flow.ron", read).err().map(|errors| format!("{errors:?}")), None);
    }
}
