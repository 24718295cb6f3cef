//! Whole runs through the command and the library: inputs, files, HTTP, failures, secrets and the journal.

use std::sync::{Arc, Mutex};

use rutter::{Chart, Inputs, Person, Runner, Settings, Status};
use serde_json::json;

use crate::command::{Project, Ran};
use crate::site::{Site, html, redirect, status};

#[tokio::test]
async fn the_demo_shows_what_the_server_stored() {
    let ran = Project::empty("").command("demo").await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    for stored in ["pilot", "Entering the harbour by night", "Mind the shoal"] {
        assert!(ran.stdout.contains(stored), "{}", ran.stdout);
    }
    assert!(ran.stderr.contains("✓ member.reply"), "{}", ran.stderr);
}

#[tokio::test]
async fn the_demo_gets_through_every_fault() {
    let ran = Project::empty("").command("demo --faults").await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    for fault in rutter::demo::Fault::ALL {
        assert!(ran.stdout.contains(&fault.to_string()), "{fault} is not in {}", ran.stdout);
    }
    for once in ["Entering the harbour by night", "Mind the shoal", "R-1", "R-2", "R-3"] {
        assert_eq!(ran.stdout.matches(once).count(), 1, "{once} in {}", ran.stdout);
    }
    for recovery in ["too many requests", "logging in again", "closing", "did not take place", "took place"] {
        assert!(ran.stderr.contains(recovery), "{recovery} is not in {}", ran.stderr);
    }
}

#[tokio::test]
async fn bad_input_runs_nothing() {
    let site = Site::new().start().await;
    let project = Project::with(
        &site,
        r#""count": Number"#,
        "",
        r#"State(name: "open", entry: [Goto("{{ site }}/{{ count }}")])"#,
    )
    .file("broken.json", "{\"count\": 1,\n}")
    .env("RUTTER_BROWSER", "/nowhere/chromium");
    project.run("").await.invalid("count");
    project.run("-i count=many").await.invalid("many");
    project.run("-i cuont=1").await.invalid("count");
    project.run("-i count=1 -i count=2").await.invalid("twice");
    project.run("--inputs broken.json").await.invalid("line 2");
    project.run("-i count=1 --approve opne").await.invalid("no such state");
    project.run("-i count=1").await.invalid("install");
    assert_eq!(project.command("runs --json").await.result, json!([]));
    assert!(site.hits("/1").is_empty());
}

#[tokio::test]
async fn files_and_http_need_no_browser() {
    let site = Site::new().route("POST /sum", |hit| axum::Json(json!({ "got": hit.body }))).start().await;
    let states = r#"State(name: "work", entry: [
        ListFiles("files", "*.txt"), ReadFile("text", "{{ files[0].path }}"),
        Http(method: "POST", url: "{{ site }}/sum", json: "text | find_all('(\\d+)\\n')", into: "reply"),
        Http(method: "GET", url: "{{ site }}/gone", accept: [404], into: "gone"),
        WriteFile("out/{{ label }}.json", "{{ reply.json.got }} {{ gone.status }} {{ files | length }}")])"#;
    let project = Project::with(&site, r#""label": Text"#, "", states)
        .file("b.txt", "3")
        .file("a.txt", "\u{feff}1\r\n2\r\n")
        .file("inputs.json", "\u{feff}{\r\n\"label\": \"sum\"}")
        .env("RUTTER_BROWSER", "/nowhere/chromium");
    project.run("--inputs inputs.json").await.done();
    assert_eq!(std::fs::read_to_string(project.path("out/sum.json")).unwrap(), r#"["1","2"] 404 2"#);
}

#[tokio::test]
async fn http_shares_the_browsers_cookies() {
    let site = Site::new()
        .route("/", |_| ([("set-cookie", "sid=7; HttpOnly")], html("<h1>Hello</h1>")))
        .route("/api", |_| (axum::http::StatusCode::BAD_REQUEST, "no such report"))
        .start()
        .await;
    let project = Project::new(
        &site,
        r#"State(name: "fetch", entry: [Goto("{{ site }}/"), Http(method: "GET", url: "{{ site }}/api")])"#,
    );
    project.run("").await.failed("400: \"no such report\"");
    assert_eq!(site.hits("/api")[0].header("cookie"), "sid=7");
}

#[tokio::test]
async fn a_failure_says_where_what_and_what_instead() {
    let site = Site::new().page("/", "<h1>Order declined</h1>").start().await;
    let states = r#"State(name: "shop", states: [
        State(name: "order", entry: [Goto("{{ site }}/"), Wait(Visible(Role("heading")))]),
        State(name: "confirm", expect: Visible(Heading("Order placed")), timeout: "500ms")])"#;
    let project = Project::new(&site, states);
    let ran = project.run("").await.failed("flow.ron:4");
    let message = ran.result["message"].as_str().unwrap();
    assert_eq!(ran.result["state"], "shop.confirm");
    for part in [r#"waited 500ms for Visible(Heading("Order placed"))"#, "Order declined"] {
        assert!(message.contains(part), "{message}");
    }
    let screenshot = message.lines().find_map(|line| line.strip_prefix("Screenshot: ")).unwrap();
    assert!(std::fs::read(project.path(screenshot)).unwrap().starts_with(b"\x89PNG"));
    project.resume("").await.failed("Order placed");
    assert_eq!(site.hits("/").len(), 1);
}

#[tokio::test]
async fn a_secret_is_used_but_never_written() {
    const SECRET: &str = "Zq7/moor&ing hitch";
    let site = Site::new()
        .page("/", "<form action=/echo><input aria-label=Key name=key><input aria-label=Loud name=loud><button>Try</button></form>")
        .route("/echo", |hit| {
            let remember = "<script>localStorage.key = new URLSearchParams(location.search).get('key')</script>";
            html(&format!("<p>{}</p>{remember}", hit.field("key").replace('&', "&amp;")))
        })
        .route("/api", |_| status(204))
        .start()
        .await;
    let states = r#"State(name: "try", entry: [
            Set("loud", "key | upper"), Goto("{{ site }}/"), Fill(Field("Key"), "{{ key }}"), Fill(Field("Loud"), "{{ loud }}"),
            Click(Button("Try")), Read("shown", Css("p"))]),
        State(name: "pause", entry: [Ask("go", "Is {{ shown }} right?")]),
        State(name: "call", entry: [Http(method: "GET", url: "{{ site }}/api", headers: {"x-key": "{{ shown }} {{ loud }}"})])"#;
    let project =
        Project::with(&site, r#""key": Secret"#, r#"outputs: ["shown"],"#, states).env("RUTTER_LOG", "debug");
    let project = project.env("RUTTER_INPUT_KEY", SECRET);
    let paused = project.run("--film").await.paused("Is [secret key] right?");
    let done = project.resume("-i go=yes").await.done();
    assert_eq!(done.result["outputs"]["shown"], "[secret key]");
    assert_eq!(site.hits("/echo")[0].field("key"), SECRET);
    assert_eq!(site.hits("/api")[0].header("x-key"), format!("{SECRET} {}", SECRET.to_uppercase()));
    assert!(paused.stderr.contains("action"), "the log is on");
    for piece in ["Zq7", "ZQ7", "moor", "MOOR"] {
        assert_eq!(project.files_with(piece), Vec::<std::path::PathBuf>::new());
        assert!(
            ![&paused, &done].iter().any(|ran| ran.stdout.contains(piece) || ran.stderr.contains(piece)),
            "{piece}"
        );
    }
}

#[tokio::test]
async fn what_is_made_of_a_secret_is_hidden_wherever_it_is_made() {
    let site = Site::new().page("/", "<h1>Hello</h1>").route("POST /api", |_| status(204)).start().await;
    let states = r#"State(name: "try", entry: [
        Set("list", "[{'key': key}]"), Set("loud", "list[0].key | upper"), Goto("{{ site }}/?k={{ key | reverse }}"),
        Js("seen", "return Object.keys(vars).sort().join()"),
        Irreversible(Http(url: "{{ site }}/api?k={{ key[1:] }}", json: "{'k': key[:-1], 'loud': loud}"))])"#;
    let project = Project::with(&site, r#""key": Secret"#, r#"outputs: ["seen"],"#, states);
    let project = project.env("RUTTER_INPUT_KEY", "xmooringy");
    project.run("").await.paused("approval");
    assert_eq!(project.resume("--approve try").await.done().result["outputs"]["seen"], "site");
    let sent = &site.hits("POST /api")[0];
    assert_eq!([&sent.query, &sent.body], ["k=mooringy", r#"{"k":"xmooring","loud":"XMOORINGY"}"#]);
    for piece in ["mooring", "MOORING", "gniroom"] {
        assert_eq!(project.files_with(piece), Vec::<std::path::PathBuf>::new(), "{piece}");
    }
}

#[tokio::test]
async fn a_saved_login_serves_the_next_run() {
    let site = Site::new()
        .route(
            "/",
            |hit| if hit.header("cookie").is_empty() { redirect("/login") } else { html("<h1>Desk</h1>") },
        )
        .page("/login", "<h1>Who are you?</h1><form method=post><button>It is me</button></form>")
        .route("POST /login", |_| ([("set-cookie", "sid=1; HttpOnly")], redirect("/")))
        .start()
        .await;
    let session =
        r#"session: (expired: Visible(Heading("Who are you?")), renew: [Click(Button("It is me"))]),"#;
    let project = Project::with(
        &site,
        "",
        session,
        r#"State(name: "desk", entry: [Goto("{{ site }}/")], expect: Visible(Heading("Desk")))"#,
    );
    for (arguments, logins) in [("--login me", 1), ("--login me", 1), ("--login other", 2), ("", 3)] {
        project.run(arguments).await.done();
        assert_eq!(site.hits("POST /login").len(), logins, "{arguments}");
    }
}

#[tokio::test]
async fn the_last_click_is_not_cut_off() {
    let site = Site::new()
        .page(
            "/",
            "<button onclick=\"setTimeout(() => fetch('/like', { method: 'POST' }), 30)\">Like</button>",
        )
        .route("POST /like", |_| status(204))
        .start()
        .await;
    Project::new(&site, r#"State(name: "like", entry: [Goto("{{ site }}/"), Click(Button("Like"))])"#)
        .run("")
        .await
        .done();
    assert_eq!(site.hits("POST /like").len(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_a_killed_run() {
    let site = Site::new().page("/", "<script>note('here')</script>").start().await;
    let project = Project::new(
        &site,
        r#"State(name: "idle", entry: [Goto("{{ site }}/")], expect: Visible(Text("Never")))"#,
    );
    std::fs::create_dir(project.path("tmp")).unwrap();
    let temporary = project.path("tmp");
    let project = project.env("TMPDIR", temporary.to_str().unwrap());
    let mut running = project.start("");
    site.await_notes(1).await;
    let processes = crate::command::descendants(running.id().unwrap());
    assert!(processes.len() > 1);
    running.start_kill().unwrap();
    Ran::of(running).await;
    let is_alive = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    let all_gone = async {
        while processes.iter().any(is_alive) || temporary.read_dir().unwrap().next().is_some() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(crate::site::PATIENCE, all_gone).await.unwrap();
    assert!(project.command("runs").await.stdout.contains("killed"));
}

struct Clerk(Mutex<Vec<String>>);

impl Person for Clerk {
    fn approves(&self, state: &str, action: &str) -> bool {
        self.0.lock().unwrap().push(format!("{state}: {action}"));
        !action.contains("900")
    }

    fn answers(&self, question: &str) -> Option<String> {
        Some(if question.contains("first") { "12" } else { "900" }.into())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_can_answer_and_approve() {
    let site = Site::new()
        .page("/", "<form method=post><label>Sum <input name=sum></label><button>Transfer</button></form>")
        .page("POST /", "<p>Sent</p>")
        .start()
        .await;
    let states = r#"State(name: "transfer", for_each: ("which", "['first', 'second']"), expect: Appears(Text("Sent")), entry: [
        Ask("sum", "The {{ which }} sum?"), Goto("{{ site }}/"), Fill(Field("Sum"), "{{ sum }}"), Irreversible(Click(Button("Transfer")))])"#;
    let project = Project::with(&site, "", "budget: (irreversible: 2),", states);
    let clerk = Arc::new(Clerk(Mutex::default()));
    let runner = Runner::new(Settings {
        home: project.path("home"),
        person: Some(clerk.clone()),
        ..Settings::default()
    });
    let chart = Chart::from_file(project.path("flow.ron")).unwrap();
    let inputs = Inputs::from([("site".into(), site.url.as_str().into())]);
    let report = tokio::spawn(async move { runner.run(chart, inputs).await }).await.unwrap().unwrap();
    assert_eq!(report.status, Status::Paused, "{}", report.message);
    assert!(clerk.0.lock().unwrap()[0].contains("Sum: 12"), "{:?}", clerk.0);
    assert_eq!(site.hits("POST /").iter().map(|hit| hit.field("sum")).collect::<Vec<_>>(), ["12"]);
}

#[tokio::test]
async fn a_file_of_inputs_keeps_every_digit_and_gives_no_input_twice() {
    let flow = r#"Workflow(name: "echo", inputs: { "site": Url, "fee": Text, "account": Text, "n": Number },
        outputs: ["all"], states: [State(name: "echo", entry: [Set("all", "[fee, account, n * 2]")])])"#;
    let project = Project::empty("http://127.0.0.1:9")
        .file("flow.ron", flow)
        .file("good.json", "\u{feff}{\"fee\": 18.50, \"account\": 12345678901234567890123, \"n\": 1.250}\r\n")
        .file("twice.json", r#"{"fee": 1, "account": 2, "n": 3, "fee": 4}"#);
    let ran = project.run("--inputs good.json").await.done();
    assert_eq!(ran.result["outputs"]["all"], serde_json::json!(["18.50", "12345678901234567890123", 2.5]));
    project.run("--inputs twice.json").await.invalid(r#""fee" is given twice"#);
}
