//! Guards and actions written in Rust. Those below are part of this test binary, so it runs them as a library.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rutter::demo::{Faults, Forum};
use rutter::testing::{Fault, Simulation};
use rutter::{Chart, Inputs, Report, Resume, Runner, Settings, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::command::Project;
use crate::site::{Site, status};

const TOKEN: &str = "tops3cret-t0ken";

#[rutter::guard]
fn at_most(amount: f64, limit: Option<u32>) -> bool {
    amount <= f64::from(limit.unwrap_or(100))
}

#[rutter::guard]
async fn is_open(day: &str) -> Result<bool, String> {
    tokio::time::sleep(Duration::from_millis(1)).await;
    if day == "never" { Err("no such day".into()) } else { Ok(day != "Sunday") }
}

#[rutter::action(reads)]
fn echo(text: String, r#type: Option<Vec<u8>>) -> Result<(String, Option<Vec<u8>>), String> {
    Ok((text, r#type))
}

#[rutter::action(reads)]
fn blurt(text: &str) {
    panic!("I was told {text}");
}

#[rutter::action(reads)]
fn dawdle() {
    std::thread::sleep(Duration::from_secs(600));
}

#[rutter::action(writes)]
async fn note(url: &str, text: &str) -> std::io::Result<()> {
    post(url, text).await
}

#[rutter::action(irreversible)]
async fn wire(url: &str, amount: f64, token: Option<String>) -> std::io::Result<f64> {
    post(url, &format!("{amount} {}", token.unwrap_or_default())).await.map(|()| amount)
}

async fn post(url: &str, body: &str) -> std::io::Result<()> {
    let mut stream = tokio::net::TcpStream::connect(url.trim_start_matches("http://")).await?;
    let head = format!("POST /in HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    if answer.starts_with("HTTP/1.1 200") {
        Ok(())
    } else {
        Err(std::io::Error::other(format!("{body} bounced")))
    }
}

fn source(states: &str) -> String {
    format!(r#"Workflow(name: "t", inputs: {{ "site": Url, "token": Secret }}, states: [{states}])"#)
}

fn load(source: &str) -> Result<Chart, rutter::chart::Problems> {
    Chart::load("flow.ron", |_| Ok(source.into()))
}

/// A home folder, and a site that takes what the functions send.
struct Bench {
    site: Site,
    project: Project,
}

impl Bench {
    async fn answering(code: u16) -> Self {
        Self::new(Site::new().route("POST /in", move |_| status(code)).start().await)
    }

    fn new(site: Site) -> Self {
        Self { project: Project::empty(&site.url), site }
    }

    fn runner(&self, settings: Settings) -> Runner {
        Runner::new(Settings { home: self.project.path(".rutter"), ..settings })
    }

    fn inputs(&self) -> Inputs {
        Inputs::from([("site".into(), self.site.url.as_str().into()), ("token".into(), TOKEN.into())])
    }

    async fn run(&self, source: &str, settings: Settings) -> Report {
        self.runner(settings).run(load(source).unwrap(), self.inputs()).await.unwrap()
    }

    async fn resume(&self, settings: Settings, resume: Resume) -> Report {
        let inputs = Inputs::from([("token".into(), TOKEN.into())]);
        self.runner(settings).resume(Resume { inputs, ..resume }).await.unwrap()
    }

    fn received(&self) -> Vec<String> {
        self.site.hits("POST /in").into_iter().map(|hit| hit.body).collect()
    }

    #[track_caller]
    fn assert_no_secret_is_stored(&self) {
        for spelling in [TOKEN.to_owned(), TOKEN.to_uppercase()] {
            assert_eq!(self.project.files_with(&spelling), [] as [PathBuf; 0]);
        }
    }
}

fn approving() -> Settings {
    Settings { approve: vec!["pay".into()], ..Settings::default() }
}

#[track_caller]
fn assert_ended(report: &Report, status: Status, words: &str) {
    assert_eq!(report.status, status, "{}", report.message);
    assert!(report.message.contains(words), "expected {words:?} in: {}", report.message);
}

const PAY: &str = r#"State(name: "pay", entry: [
    Irreversible(Call("wire", { "url": "{{ site }}", "amount": "12.5", "token": "{{ token | upper }}" })),
])"#;

#[test]
fn check_knows_the_names_and_their_arguments() {
    let states = r#"State(name: "a", entry: [
    Assert(Custom("at_mots", { "amount": "1" })),
    Assert(Custom("note")),
    Call("launch"),
    Assert(Custom("at_most", { "amont": "1", "limit": "-5", "colour": "red" })),
    Call("note", { "url": "{{ site }}" }),
    Reversible(Call("wire", { "url": "{{ site }}", "amount": "{{ amount }}" })),
])"#;
    insta::assert_snapshot!(format!("{:?}", load(&source(states)).unwrap_err()));
}

#[tokio::test]
async fn arguments_arrive_typed_and_results_become_variables() {
    let bench = Bench::answering(200).await;
    let flow = r#"Workflow(name: "t", inputs: { "site": Url, "token": Secret }, outputs: ["got"], states: [
        State(name: "a", entry: [
            Assert(Custom("at_most", { "amount": "9.00", "limit": "{{ 500 }}" })),
            Assert(Not(Custom("at_most", { "amount": "{{ '$1,200' | number }}" }))),
            Assert(All([Custom("is_open", { "day": "Monday" }), Not(Custom("is_open", { "day": "Sunday" }))])),
            Call("echo", { "text": "{{ 7 }}", "type": "{{ [1, 2] }}" }, "got"),
        ]),
    ])"#;
    let report = bench.run(flow, Settings::default()).await;
    assert_ended(&report, Status::Done, "");
    assert_eq!(report.outputs["got"], serde_json::json!(["7", [1, 2]]));
}

#[tokio::test]
async fn errors_panics_and_hangs_fail_the_run_and_tell_no_secret() {
    let bench = Bench::answering(500).await;
    for (timeout, action, words) in [
        ("30s", r#"Assert(Not(Custom("is_open", { "day": "never" })))"#, "`is_open` failed: no such day"),
        (
            "30s",
            r#"Assert(Custom("at_most", { "amount": "{{ token }}" }))"#,
            "`amount` of `at_most` does not fit",
        ),
        ("30s", r#"Call("note", { "url": "{{ site }}", "text": "{{ token | upper }}" })"#, "bounced"),
        ("30s", r#"Call("blurt", { "text": "{{ token }}" })"#, "`blurt` panicked: I was told [secret token"),
        ("50ms", r#"Call("dawdle")"#, "`dawdle` has not returned"),
    ] {
        let state = format!(r#"State(name: "a", timeout: "{timeout}", entry: [{action}])"#);
        assert_ended(&bench.run(&source(&state), Settings::default()).await, Status::Failed, words);
    }
    bench.assert_no_secret_is_stored();
}

#[tokio::test]
async fn an_irreversible_action_needs_approval_and_happens_once() {
    let bench = Bench::answering(200).await;
    assert_ended(&bench.run(&source(PAY), Settings::default()).await, Status::Paused, "amount: 12.5");
    assert!(bench.received().is_empty());
    assert_ended(&bench.resume(approving(), Resume::default()).await, Status::Done, "");
    assert_ended(&bench.run(&source(PAY), approving()).await, Status::Paused, "has already done this");
    assert_eq!(bench.received(), [format!("12.5 {}", TOKEN.to_uppercase())]);
    bench.assert_no_secret_is_stored();
}

#[tokio::test]
async fn one_that_fails_is_in_doubt_until_a_person_rules() {
    let bench = Bench::answering(502).await;
    let flow = source(&PAY.replace("entry:", "retries: 1, entry:"));
    assert_ended(&bench.run(&flow, approving()).await, Status::Paused, "not known whether");
    assert_ended(&bench.resume(approving(), Resume::default()).await, Status::Paused, "not known whether");
    let happened = Resume { happened: vec!["pay".into()], ..Resume::default() };
    assert_ended(&bench.resume(approving(), happened).await, Status::Done, "");
    assert_eq!(bench.received().len(), 1);
}

#[tokio::test]
async fn an_argument_that_does_not_fit_leaves_nothing_in_doubt() {
    let bench = Bench::answering(200).await;
    let report = bench.run(&source(&PAY.replace("12.5", "{{ site }}")), approving()).await;
    assert_ended(&report, Status::Failed, "does not fit");
    assert!(!report.message.contains("doubt") && bench.received().is_empty(), "{}", report.message);
}

#[tokio::test]
async fn a_dry_run_reads_and_holds_back_what_writes() {
    let bench = Bench::answering(200).await;
    let dry = || Settings { dry_run: true, ..approving() };
    assert_ended(
        &bench.run(&source(PAY), dry()).await,
        Status::Paused,
        "dry run, which held back Call(\"wire\"",
    );
    let states = r#"State(name: "pay", entry: [
        Call("echo", { "text": "ahoy" }, "got"),
        Call("note", { "url": "{{ site }}", "text": "{{ got[0] }}" }),
    ])"#;
    assert_ended(&bench.run(&source(states), dry()).await, Status::Paused, "text: ahoy");
    assert!(bench.received().is_empty());
    assert_ended(&bench.resume(Settings::default(), Resume::default()).await, Status::Done, "");
    assert_eq!(bench.received(), ["ahoy"]);
}

#[tokio::test]
async fn a_write_that_a_dying_process_began_is_not_repeated() {
    let bench =
        Bench::new(Site::new().route_async("POST /in", |_| std::future::pending::<()>()).start().await);
    let flow = source(r#"State(name: "a", entry: [Call("note", { "url": "{{ site }}", "text": "x" })])"#);
    tokio::select! {
        report = bench.run(&flow, Settings::default()) => panic!("{report:?}"),
        _ = bench.site.await_hits("POST /in", 1) => {}
    }
    let report = bench.resume(Settings::default(), Resume::default()).await;
    assert_ended(&report, Status::Paused, "could repeat the call of `note`");
    assert_eq!(bench.received().len(), 1);
}

#[tokio::test]
async fn verify_does_not_clear_a_function_that_is_still_at_work() {
    // The site takes the payment only after `verify` has looked twice, and found nothing.
    let looks = Arc::new(tokio::sync::Semaphore::new(0));
    let (looked, paid) = (looks.clone(), looks.clone());
    let site = Site::new()
        .route_async("POST /in", move |_| {
            let looks = paid.clone();
            async move { drop(looks.acquire_many(3).await) }
        })
        .route("/list", move |hit| {
            looked.add_permits(1);
            crate::site::html(if hit.count > 2 { "Paid" } else { "Nothing" })
        });
    let bench = Bench::new(site.start().await);
    // Only the call has the short timeout, and it is meant to run out.
    let verify = r#"timeout: "50ms",
        verify: (actions: [Run("look.ron")], done: Raised("paid"), not_done: Raised("unpaid")), entry:"#;
    let look = r#"Workflow(name: "look", inputs: { "site": Url }, timeout: "2m", states: [State(name: "list",
        entry: [Http(url: "{{ site }}/list", into: "list")], on: [
            On(guard: Expr("'Paid' in list.text"), actions: [Raise("paid")]), On(actions: [Raise("unpaid")]),
        ])])"#;
    let main = source(&PAY.replace("entry:", verify));
    let chart =
        Chart::load("flow.ron", |file| Ok(if file == "look.ron" { look.into() } else { main.clone() }));
    let report = bench.runner(approving()).run(chart.unwrap(), bench.inputs()).await.unwrap();
    assert_ended(&report, Status::Done, "");
    assert_eq!(bench.site.hits("/list").len(), 3);
    bench.site.await_hits("POST /in", 1).await;
    assert_eq!(bench.received().len(), 1);
}

#[test]
fn a_simulation_asks_plain_guards_and_is_told_the_rest() {
    let mut run = Simulation::from_source(
        r#"Workflow(name: "t", inputs: { "amount": Text }, states: [State(name: "pay", entry: [
            Assert(Custom("at_most", { "amount": "{{ amount }}" })),
            Assert(Custom("at_most", { "amount": "5000" })),
            Assert(Custom("is_open", { "day": "Sunday" })),
            Irreversible(Call("wire", { "url": "nowhere", "amount": "{{ amount }}" }, "sent")),
        ])])"#,
    );
    run.input("amount", "9.00").give(r#"Custom("at_most", {"amount": "5000"})"#, true);
    insta::assert_snapshot!(run.give("is_open", true).give("sent", 9).trace());
}

#[test]
fn a_simulation_is_as_careful_with_writes_as_a_run() {
    let ending = |states: &str, fault: Fault| {
        let mut run = Simulation::from_source(&source(states));
        run.input("site", "https://site.test").input("token", TOKEN).fault("Call", fault);
        run.trace().lines().last().unwrap().to_owned()
    };
    assert!(ending(PAY, Fault::Fails("bounced".into())).contains("not known whether"));
    let note = r#"State(name: "a", entry: [Call("note", { "url": "{{ site }}", "text": "x" })])"#;
    assert!(ending(note, Fault::Crash).contains("could repeat the call of `note`"));
}

/// `cargo test` builds the examples, unless it is told to build only this binary.
fn example(name: &str) -> Project {
    let folder = PathBuf::from(env!("CARGO_BIN_EXE_rutter")).with_file_name("examples");
    let program = folder.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    if !program.exists() {
        // Build scripts watch the variables that cargo sets for a test, and would run again.
        let is_ours =
            |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|it| name.starts_with(it));
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.args(["build", "--examples"]).args((!cfg!(debug_assertions)).then_some("--release"));
        cargo.env_clear().envs(std::env::vars().filter(|(name, _)| !is_ours(name)));
        assert!(cargo.status().unwrap().success());
    }
    Project::empty("").program(program)
}

#[tokio::test]
async fn the_examples_run_against_the_demo_site() {
    let embed = example("embed").command("").await;
    assert_eq!(embed.code, Some(0), "{embed:?}");
    assert_eq!(embed.stdout.matches("\ntopic    #").count(), 1, "{embed:?}");
    assert_eq!(embed.stdout.matches("\nreply    to #1").count(), 1, "{embed:?}");
    let policy = example("custom_guard").command("").await;
    assert_eq!(policy.stdout.matches("\nexpense  R-").count(), 2, "{policy:?}");
    assert!(policy.stdout.contains("Referred: R-2\n"), "{policy:?}");
}

#[tokio::test]
async fn a_program_of_ones_own_has_every_command() {
    let forum = Forum::start(Faults::Off).await.unwrap();
    forum.add_account("pilot", "fair winds");
    let own = example("custom_guard").env("RUTTER_INPUT_PASSWORD", "fair winds");
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/custom_guard.ron");
    Project::empty("")
        .command(&format!("check {file}"))
        .await
        .invalid("unknown custom guard: `within_policy`");
    assert_eq!(own.command(&format!("check {file}")).await.code, Some(0));
    assert!(own.command("completions bash").await.stdout.contains("default custom_guard"));

    own.command(&format!("run {file} --json -i site={}", forum.url())).await.paused("custom_guard resume");
    own.resume("--approve file").await.done();
    let filed: Vec<_> = forum.stored().expenses.into_iter().map(|expense| expense.reference).collect();
    assert_eq!(filed, ["R-1", "R-3"]);
    assert_eq!(std::fs::read_to_string(own.path("referred.txt")).unwrap(), "R-2\n");
}
