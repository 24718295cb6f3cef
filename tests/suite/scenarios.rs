//! `rutter test` and `rutter::testing`, and the scenarios of the bundled workflows in `tests/scenarios`.

use std::path::{Path, PathBuf};

use rutter::testing::{Coverage, Route, Simulation, Step};

use crate::command::Project;

const SHOP: &str = r#"Workflow(name: "shop", inputs: {"limit": Number}, outputs: ["price"], states: [
    State(name: "look", entry: [Goto("https://a.test/"), Read("text", Css("b")), Set("price", "text | number")],
        on: [On(guard: Expr("price > limit"), fail: "<{{ price }}> & more")]),
    State(name: "buy", entry: [Irreversible(Click(Button("Buy")))], expect: Appears(Text("Thanks")),
        on: [On(signal: Timeout, guard: Expr("price == 0"), to: "look")], once: "order",
        verify: (actions: [Reload], done: Visible(Text("Bought")), not_done: Visible(Text("Cart")))),
], budget: (irreversible: 1))"#;

const BUYS: &str = r#"Test(name: "buys", steps: [Give("text", "$4"), Signal(Appears(Text("Thanks")))], outputs: {"price": 4}),"#;

fn project(tests: &str) -> Project {
    Project::empty("").file("shop.ron", SHOP).file("shop.test.ron", &scenario(tests))
}

fn scenario(tests: &str) -> String {
    format!("Scenario(workflow: \"shop.ron\", inputs: {{\"limit\": 5}}, tests: [\n{tests}\n])")
}

fn files(pattern: &str) -> Vec<PathBuf> {
    glob::glob(pattern).unwrap().map(Result::unwrap).collect()
}

#[test]
fn the_bundled_workflows_keep_their_traces_and_take_every_transition() {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rutter"));
    let ran = command.args(["test", "--cover"]).args(files("tests/scenarios/*.ron")).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    for workflow in files("workflows/*.ron") {
        let traces = Path::new("tests/scenarios").join(workflow.file_name().unwrap()).with_extension("trace");
        assert!(
            traces.exists(),
            "{} needs a scenario and {}: see docs/testing.md",
            workflow.display(),
            traces.display()
        );
    }
}

#[tokio::test]
async fn each_failure_names_its_line_and_reaches_junit() {
    let project = project(&format!(
        r#"{BUYS}
        Test(name: "<dear>", steps: [Give("text", "9")]),
        Test(name: "other words", steps: [Give("text", "9")], ends: Failed("cheap")),
        Test(name: "other output", steps: [Give("text", "3"), Signal(Appears(Text("Thanks")))], outputs: {{"price": 4}}),
        Test(name: "other signal", steps: [Give("text", "4"),
            Signal(Appears(Text("Thank you")))]),
        Test(name: "unused stub", steps: [Give("txet", "4")], ends: Waiting("look")),
        Test(name: "other count", steps: [Give("text", "4"), Count(Click, 0)], ends: Waiting("buy")),
        Test(name: "count of nothing", steps: [Count(Click(Button("Bye")), 0)], ends: Waiting("look")),
        Test(name: "other state", ends: Waiting("buy")),"#
    ));
    let ran = project.command("test shop.test.ron --junit out/junit.xml --update").await;
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert!(!project.path("shop.test.trace").exists());
    let xml = std::fs::read_to_string(project.path("out/junit.xml")).unwrap();
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let suite = junit.root_element().first_element_child().unwrap();
    assert_eq!((suite.attribute("tests"), suite.attribute("failures")), (Some("9"), Some("8")));
    let case = |case: roxmltree::Node| {
        let failure = case.first_element_child().map_or("ok", |it| it.attribute("message").unwrap());
        format!("{}: {failure}\n", case.attribute("name").unwrap())
    };
    insta::assert_snapshot!(suite.children().filter(|it| it.is_element()).map(case).collect::<String>(), @r#"
    buys: ok
    <dear>: shop.test.ron:3: it should end Done: the run has failed: <9> & more
    other words: shop.test.ron:4: it should end Failed("cheap"): the run has failed: <9> & more
    other output: shop.test.ron:5: `price` should be 4, and is 3
    other signal: shop.test.ron:7: nothing is waiting for Appears(Text("Thank you")): the run is waiting in buy for:
    unused stub: shop.test.ron:8: Give("txet", "4") was never used: the run is waiting in look for:
    other count: shop.test.ron:9: the count of Click should be 0, and is 1
    count of nothing: shop.test.ron:10: no action of the workflow is written as Click(Button("Bye"))
    other state: shop.test.ron:11: the run is not in "buy": the run is waiting in look for:
    "#);
}

#[tokio::test]
async fn a_stored_trace_shows_what_an_edit_has_changed() {
    let project = project(BUYS);
    assert_eq!(project.command("test shop.test.ron --update").await.code, Some(0));
    let stored = std::fs::read_to_string(project.path("shop.test.trace")).unwrap();
    let project = project.file("shop.test.trace", &format!("\u{feff}{}", stored.replace('\n', " \r\n")));
    assert_eq!(project.command("test shop.test.ron").await.code, Some(0));

    let ran = project.file("shop.ron", &SHOP.replace("a.test", "b.test")).command("test shop.test.ron").await;
    assert_eq!(ran.code, Some(1));
    assert!(
        ran.stderr.contains("-    Goto(\"https://a.test/\")\n    +    Goto(\"https://b.test/\")"),
        "{}",
        ran.stderr
    );
}

#[tokio::test]
async fn a_walk_writes_the_tests_that_are_missing() {
    let project = project(BUYS);
    let ran = project.command("test shop.test.ron --cover --walk").await;
    assert_eq!(ran.code, Some(1));
    assert!(ran.stderr.contains("never taken: shop.ron:6: buy: verify finds it done"), "{}", ran.stderr);

    let project = project.file("shop.test.ron", &scenario(&format!("{BUYS}\n{}", ran.stdout)));
    let ran = project.command("test shop.test.ron --cover").await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
}

#[test]
fn a_state_of_another_file_goes_by_its_name_in_the_trace() {
    let mut run = Simulation::from_file("workflows/expenses.ron");
    run.input("site", "https://a.test").input("user", "u").input("password", "p").input("expenses", [0; 0]);
    assert_eq!(run.states(), ["login", "login:sign_in"]);
    assert!(run.play(&Step::In("login:sign_in".into())).is_ok());
    assert!(run.play(&Step::In("expenses:sign_in".into())).is_err());
}

#[tokio::test]
async fn a_bad_scenario_is_refused_before_any_test_runs() {
    let deep = format!(r#"Test(name: "a", steps: [Give("text", {})])"#, "[".repeat(100_000));
    for (text, words) in [
        (scenario(r#"Test(name: "a", step: [])"#), "bad.ron:2: Unexpected field named `step`"),
        (scenario(r#"Test(name: "a"), Test(name: "a")"#), "a name of its own"),
        (scenario(""), "has no tests"),
        (scenario(BUYS).replace("shop.ron", "gone.ron"), "gone.ron: it cannot be read"),
        (scenario(&deep), "recursion limit"),
        (SHOP.into(), "this is a workflow"),
        (String::new(), "bad.ron:1"),
    ] {
        let ran = project(BUYS).file("bad.ron", &text).command("test shop.test.ron bad.ron").await;
        assert_eq!(ran.code, Some(2), "{}", ran.stderr);
        assert!(ran.stderr.contains(words) && !ran.stderr.contains("buys"), "{}", ran.stderr);
    }
}

#[test]
fn the_routes_of_a_walk_play_again_and_take_every_transition() {
    let mut start = Simulation::from_source(SHOP);
    let walk = start.input("limit", 5).walk();
    let play = |route: &Route| {
        let mut run = start.clone();
        route.steps.iter().for_each(|step| _ = run.step(step.clone()));
        assert_eq!(run.trace(), route.trace);
        run.coverage()
    };
    let coverage: Coverage = walk.routes.iter().map(play).collect();
    assert!(coverage.is_complete(), "{coverage}");
    assert_eq!(coverage, walk.coverage);
}

#[tokio::test]
async fn the_example_in_the_docs_gives_what_they_show() {
    let blocks = crate::docs::blocks(include_str!("../../docs/testing.md"));
    let blocks: Vec<_> = blocks.into_iter().map(|[_, _, text]| text).collect();
    let [workflow, scenario, session, trace, ..] = blocks[..] else { panic!("the page has fewer examples") };
    let project = Project::empty("").file("order.ron", workflow).file("order.test.ron", scenario);
    let (command, output) = session.strip_prefix("$ rutter ").unwrap().split_once('\n').unwrap();
    assert_eq!(project.command(command).await.stderr, output);
    project.command(&format!("{command} --update")).await;
    assert!(std::fs::read_to_string(project.path("order.test.trace")).unwrap().contains(trace));
}
