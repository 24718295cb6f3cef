//! Workers on a real Temporal server, judged by what the site stored. `temporal` has to be on the `PATH`.
//!
//! `FLEET_ROWS` is how many expenses are filed while workers and the server are killed.
#![cfg(all(feature = "fleet", unix))]

use std::process::Stdio;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use rutter::demo::{Faults, Forum};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::batch::{PASSWORD, expenses, filed};
use crate::command::{Project, Ran, signal};
use crate::site::{Hit, PATIENCE, Site, html, status};

const HEARTBEAT: Duration = Duration::from_secs(10);

/// A development server that keeps its state in a file.
struct Temporal {
    folder: TempDir,
    port: u16,
    process: Option<Child>,
}

/// A worker with a folder of its own, and so a home folder of its own.
struct Worker {
    process: Child,
    _folder: Project,
}

impl Temporal {
    async fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Self { folder: tempfile::tempdir().unwrap(), port, process: None };
        server.restart().await;
        server
    }

    async fn restart(&mut self) {
        if let Some(mut old) = self.process.take() {
            old.kill().await.unwrap();
        }
        let mut command = Command::new("temporal");
        command.args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--db-filename",
            "state.db",
            "--port",
        ]);
        command.arg(self.port.to_string()).current_dir(self.folder.path());
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn();
        self.process = Some(process.expect("`temporal` is on the PATH; `make test-fleet` installs it"));
        until("the server", async || self.ask("workflow count").await.is_some()).await;
    }

    async fn ask(&self, arguments: &str) -> Option<String> {
        let address = format!("127.0.0.1:{}", self.port);
        let output =
            Command::new("temporal").args(arguments.split(' ')).args(["--address", &address]).output();
        let output = output.await.unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn join(&self, project: Project) -> Project {
        let project = project.env("TEMPORAL_ADDRESS", &format!("127.0.0.1:{}", self.port));
        project.env("RUTTER_FLEET_KEY", "a key for tests, and long enough for one")
    }

    fn worker(&self, jobs: usize) -> Worker {
        let folder = self.join(Project::empty("")).env("RUTTER_INPUT_PASSWORD", PASSWORD);
        let mut process = folder.spawn(&format!("worker --jobs {jobs}"));
        let (pid, mut lines) =
            (process.id().unwrap(), BufReader::new(process.stderr.take().unwrap()).lines());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                if !line.ends_with(": done") {
                    println!("worker {pid}: {line}");
                }
            }
        });
        Worker { process, _folder: folder }
    }

    /// The histories and states of all workflows, with their payloads decoded.
    async fn all_it_knows(&self) -> String {
        let list: serde_json::Value =
            serde_json::from_str(&self.ask("workflow list -o json").await.unwrap()).unwrap();
        let mut text = String::new();
        for workflow in list.as_array().unwrap() {
            let id = workflow["execution"]["workflowId"].as_str().unwrap();
            for verb in ["show", "describe"] {
                text += &self.ask(&format!("workflow {verb} -o json -w {id}")).await.unwrap();
            }
        }
        let decoded: Vec<_> =
            text.split('"').filter_map(|it| BASE64_STANDARD.decode(it).ok()).flatten().collect();
        text + &String::from_utf8_lossy(&decoded)
    }
}

impl Worker {
    fn signal(&self, which: Signal) {
        signal(self.process.id().unwrap(), which);
    }
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < 6 * PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_expense_is_filed_once_whatever_dies() {
    let rows = std::env::var("FLEET_ROWS").map_or(24, |rows| rows.parse().unwrap());
    let (forum, mut server) = (Forum::start(Faults::Off).await.unwrap(), Temporal::start().await);
    let (project, references) = expenses(&forum, rows);
    let project = server.join(project);
    let mut workers = [(); 3].map(|()| server.worker(2));
    let (site, heartbeat) = (forum.url(), HEARTBEAT.as_secs());
    let command = format!(
        "submit expense.ron rows.csv --json -i site={site} -i user=pilot --approve file --heartbeat {heartbeat}s"
    );
    assert_eq!(project.command(&format!("{command} --detach")).await.code, Some(0));
    let submit = project.spawn(&command);

    // Each blow falls just as the site has stored an expense, when its worker does not know that yet.
    let stored = || forum.stored().expenses.len();
    let reach = async |tenths: usize| {
        let goal = (rows * tenths / 10).max(stored() + 1).min(rows);
        until("more expenses", async || stored() >= goal).await;
    };
    for (tenths, victim) in [(1, 0), (2, 1), (3, 2)] {
        reach(tenths).await;
        workers[victim].process.kill().await.unwrap();
        println!("killed a worker at {}", stored());
        workers[victim] = server.worker(2);
    }
    reach(5).await;
    server.restart().await;
    println!("killed and restarted the server at {}", stored());
    reach(7).await;
    workers[0].signal(Signal::STOP);
    println!("stopped a worker at {}", stored());
    tokio::time::sleep(HEARTBEAT * 5 / 2).await;
    workers[0].signal(Signal::CONT);
    println!("let it go on at {}", stored());
    reach(10).await;

    assert_eq!(Ran::of(submit).await.done().result["done"], rows);
    project.command(&command).await.done();
    assert_eq!(workers[0].process.try_wait().unwrap(), None);
    println!("the site holds {} expenses for {rows} rows", stored());
    assert_eq!(filed(&forum), references);
}

const PAY: &str = r#"
    State(name: "login", entry: [Goto("{{ site }}/login?password={{ password }}")], expect: Visible(Text("Welcome"))),
    State(name: "pay", timeout: "5s", expect: Appears(Text("Paid")),
        entry: [Goto("{{ site }}/"), Fill(Field("Memo"), "{{ memo }}"), Irreversible(Click(Button("Pay")))],
        verify: (actions: [Goto("{{ site }}/list")], done: Visible(Text("Paid")), not_done: Visible(Text("Nothing"))))"#;

/// The first form that it serves comes with a script.
async fn shop(first_script: &'static str) -> Site {
    let form =
        "<form method=post action=/pay><label>Memo <input name=memo></label><button>Pay</button></form>";
    Site::new()
        .route("/login", |_| ([("set-cookie", "id=crumb-4711")], html("Welcome")))
        .route("/", move |hit| {
            html(&format!("{form}<script>{}</script>", if hit.count == 1 { first_script } else { "" }))
        })
        .page("POST /pay", "Paid")
        .page("/list", "Nothing")
        .start()
        .await
}

fn payer(server: &Temporal, site: &Site) -> (Project, String) {
    let project = Project::with(site, r#""memo": Text, "password": Secret"#, "", PAY)
        .file("rows.csv", "memo\nsail-cloth\n");
    let command =
        format!("submit flow.ron rows.csv --json --out out.jsonl --heartbeat 10s -i site={}", site.url);
    (server.join(project), command)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_run_is_approved_elsewhere_and_temporal_learns_no_secret() {
    let (site, server) = (shop("").await, Temporal::start().await);
    let (project, command) = payer(&server, &site);
    project.command(&format!("{command} -i password=x")).await.invalid("RUTTER_INPUT_PASSWORD");
    let mut first = server.worker(1);
    project.command(&command).await.paused("needs approval");
    first.signal(Signal::TERM);
    assert!(first.process.wait().await.unwrap().success());

    let row: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.path("out.jsonl")).unwrap()).unwrap();
    let (_second, elsewhere) = (server.worker(1), server.join(Project::empty("")));
    let run = row["run"].as_str().unwrap();
    elsewhere.resume(&format!("{run} --happened pay")).await.paused("nothing in doubt");
    elsewhere.resume(&format!("{run} --approve pay")).await.done();
    elsewhere.resume(run).await.done();
    elsewhere.resume("fleet-0").await.invalid("no run");
    let cookies: Vec<_> = site.hits("POST /pay").iter().map(|hit| hit.header("cookie").to_owned()).collect();
    assert_eq!((cookies, site.hits("/login").len()), (vec!["id=crumb-4711".to_owned()], 1));

    let known = server.all_it_knows().await;
    assert!(known.contains("attempted_at"), "the ledger is among what was decoded");
    for private in [PASSWORD, "crumb-4711", "sail-cloth"] {
        assert!(!known.contains(private), "{private}");
    }
    let stranger = elsewhere.env("RUTTER_FLEET_KEY", &"x".repeat(32));
    stranger.resume(run).await.invalid("another RUTTER_FLEET_KEY");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_wakes_too_late_does_not_send_what_it_had_clicked() {
    // The click tells the test, by a request that nothing holds, and the form leaves a second later.
    let slow = "onsubmit = (event) => { event.preventDefault(); new Image().src = '/note?value=clicked';
        setTimeout(() => event.target.submit(), 1000) }";
    let (site, server) = (shop(slow).await, Temporal::start().await);
    let (project, command) = payer(&server, &site);
    let mut sleeper = server.worker(1);
    let submit = project.spawn(&format!("{command} --approve pay"));
    site.await_notes(1).await;
    sleeper.signal(Signal::STOP);
    let _other = server.worker(1);
    Ran::of(submit).await.done();
    assert!(!site.hits("/list").is_empty(), "the other worker has looked first");

    sleeper.signal(Signal::CONT);
    tokio::time::sleep(Duration::from_secs(2)).await;
    sleeper.signal(Signal::TERM);
    assert!(sleeper.process.wait().await.unwrap().success());
    assert_eq!(site.hits("POST /pay").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_reaches_other_workers_and_a_failed_row_is_tried_again() {
    let answer = |hit: Hit| match hit.count {
        1 => ([("retry-after", "8")], status(429)).into_response(),
        2 => status(500),
        _ => status(200),
    };
    let (site, server) = (Site::new().route("/", answer).start().await, Temporal::start().await);
    let states = r#"State(name: "get", entry: [Http(url: "{{ site }}/?{{ memo }}")])"#;
    let project =
        server.join(Project::with(&site, r#""memo": Text"#, "", states)).file("rows.csv", "memo\na\n");
    let command = format!("submit flow.ron rows.csv --json -i site={}", site.url);
    let (_first, began) = (server.worker(1), Instant::now());
    project.command(&format!("{command} --detach")).await;
    until("the hold", async || server.ask("workflow list").await.unwrap().contains("rutter.pace")).await;

    let (_second, project) = (server.worker(1), project.file("rows.csv", "memo\na\nb\n"));
    let submit = project.spawn(&command);
    site.await_hits("/", 2).await;
    assert!(began.elapsed() >= Duration::from_secs(8));
    assert_eq!(Ran::of(submit).await.failed("500").result["done"], 1);
    project.command(&command).await.done();
    assert_eq!(site.hits("/").len(), 4);
}
