//! The ladder in a real browser: overlays, lost logins, rate limits, crashes and resuming.

use axum::response::IntoResponse;

use crate::command::{Project, Ran};
use crate::site::{Routes, Site, html, redirect, status};

const OPEN_AND_SAVE: &str = r#"State(name: "save", entry: [Goto("{{ site }}/"), Click(Button("Save"))], expect: Appears(Text("Saved")))"#;
const SAVE: &str =
    "<button onclick=\"note('saved').then(() => document.body.append('Saved'))\">Save</button>";

fn dialog(text: &str, buttons: &[&str]) -> String {
    let button = |name: &&str| {
        format!("<button onclick=\"note('{name}').then(() => this.parentNode.remove())\">{name}</button>")
    };
    let buttons: String = buttons.iter().map(button).collect();
    format!(
        "<dialog>{text} {buttons}</dialog><script>document.currentScript.previousSibling.showModal()</script>"
    )
}

fn limited() -> axum::response::Response {
    ([("retry-after", "1")], status(429)).into_response()
}

#[tokio::test]
async fn stacked_dialogs_are_closed_by_their_harmless_controls() {
    let page = [
        SAVE,
        &dialog("Rate us!", &["Sure", "Maybe later"]),
        &dialog("Nous utilisons des cookies", &["Tout accepter", "Tout refuser"]),
    ];
    let site = Site::new().page("/", page.concat()).start().await;
    Project::new(&site, OPEN_AND_SAVE).run("").await.done();
    assert_eq!(site.notes(), ["Tout refuser", "Maybe later", "saved"]);
}

#[tokio::test]
async fn a_dialog_that_hides_the_expected_signal_is_closed() {
    let site = Site::new().page("/", dialog("New look!", &["Got it"]) + "<h1>Inbox</h1>").start().await;
    let states = r#"State(name: "open", entry: [Goto("{{ site }}/")], expect: Visible(Heading("Inbox")))"#;
    Project::new(&site, states).run("").await.done();
    assert_eq!(site.notes(), ["Got it"]);
}

#[tokio::test]
async fn a_question_about_money_is_left_to_a_person() {
    let site = Site::new()
        .route("/", |hit| {
            html(
                &[SAVE, &dialog("Renew your plan?", &["Pay now", "Close"])]
                    [..if hit.count == 1 { 2 } else { 1 }]
                    .concat(),
            )
        })
        .start()
        .await;
    let project = Project::new(&site, OPEN_AND_SAVE);
    project.run("").await.paused("Renew your plan?");
    project.resume("").await.done();
    assert_eq!(site.notes(), ["saved"]);
}

/// Two steps in one document, whose first is remembered only in memory.
fn wizard() -> Routes {
    Site::new().page(
        "/",
        "<form method=post action=/apply><p><input aria-label=Name name=name>\
         <button type=button onclick=\"this.parentNode.hidden = true; two.hidden = false; history.pushState(0, '', '/?step=2')\">Next</button>\
         <p id=two hidden><input aria-label=Town name=town><button>Apply</button></form>",
    )
}

const WIZARD: &str = r#"
    State(name: "one", entry: [Goto("{{ site }}/"), Fill(Field("Name"), "Ada"), Click(Button("Next"))], expect: Visible(Field("Town"))),
    State(name: "two", entry: [Fill(Field("Town"), "Leith"), Click(Button("Apply"))], expect: Appears(Text("Received")))"#;

#[tokio::test]
async fn a_refused_write_takes_a_wizard_back_to_its_start() {
    let site = wizard()
        .route("POST /apply", |hit| if hit.count == 1 { limited() } else { html("Received") })
        .start()
        .await;
    Project::new(&site, WIZARD).run("").await.done();
    assert_eq!(
        site.hits("POST /apply").iter().map(|hit| &hit.body).collect::<Vec<_>>(),
        ["name=Ada&town=Leith"; 2]
    );
}

#[tokio::test]
async fn a_lost_login_brings_back_the_page_that_the_state_began_on() {
    let site = Site::new()
        .page("/", "<a href=/record?id=4>Open</a>")
        .page("/record", "<h1>Record</h1><button onclick=\"fetch('/touch', { method: 'POST' }).then(r => document.body.append(r.ok ? 'Touched' : 'Sign in again'))\">Touch</button>")
        .route("POST /touch", |hit| status(if hit.count == 1 { 401 } else { 204 }))
        .page("/login", "<h1>Welcome</h1>")
        .start()
        .await;
    let session = r#"session: (expired: Visible(Text("Sign in again")), renew: [Goto("{{ site }}/login")]),"#;
    let states = r#"State(name: "find", entry: [Goto("{{ site }}/"), Click(Link("Open"))], expect: Visible(Heading("Record"))),
        State(name: "touch", entry: [Click(Button("Touch"))], expect: Appears(Text("Touched")))"#;
    Project::with(&site, "", session, states).run("").await.done();
    let counts = ["/", "/login", "/record", "POST /touch"].map(|route| site.hits(route).len());
    assert_eq!(counts, [1, 1, 2, 2]);
}

#[tokio::test]
async fn an_accepted_write_is_repeated_only_on_a_persons_word() {
    let site = Site::new()
        .page("/", "<form method=post action=/basket><button>Save</button></form>")
        .route("POST /basket", |_| redirect("/basket"))
        .route("/basket", |_| limited())
        .start()
        .await;
    let project = Project::new(&site, OPEN_AND_SAVE);
    project.run("").await.paused("--not-happened save");
    project.resume("").await.paused("POST");
    assert_eq!(site.hits("POST /basket").len(), 1);
    project.resume("--not-happened save").await.paused("POST");
    project.resume("--happened save").await.done();
    assert_eq!(site.hits("POST /basket").len(), 2);
}

#[tokio::test]
async fn http_backs_off_and_the_rate_is_reported() {
    let site = Site::new()
        .route("POST /api", |hit| if hit.count < 3 { limited() } else { status(204) })
        .start()
        .await;
    let project =
        Project::new(&site, r#"State(name: "call", entry: [Http(method: "POST", url: "{{ site }}/api")])"#);
    let ran = project.run("--rate-warning 2").await.done();
    assert_eq!((site.hits("POST /api").len(), &ran.result["requests_per_minute"]), (3, &3.into()));
    assert!(ran.stderr.contains("3 requests in the last minute"), "{}", ran.stderr);
}

#[tokio::test]
async fn a_site_that_was_never_there_fails_the_run() {
    // It does not listen, and keeps any other test from getting the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = socket.local_addr().unwrap();
    let flow = format!(r#"Workflow(name: "test", inputs: {{ "site": Url }}, states: [{OPEN_AND_SAVE}])"#);
    Project::empty(&format!("http://{closed}"))
        .file("flow.ron", &flow)
        .run("")
        .await
        .failed("4 times in a row");
}

/// Keeps a token in storage, and shows the button only on the second visit to the page that needs it.
fn two_visits() -> Routes {
    Site::new()
        .route("/login", |_| {
            (
                [("set-cookie", "sid=1")],
                html("<h1>In</h1><script>localStorage.a = 'x'; sessionStorage.b = 'y'</script>"),
            )
        })
        .route("/", |hit| {
            let report = "<script>note(document.cookie + localStorage.a + sessionStorage.b)</script>";
            html(&[report, if hit.count == 1 { "" } else { SAVE }].concat())
        })
}

fn two_states(site: &Site) -> Project {
    let login = r#"State(name: "login", entry: [Goto("{{ site }}/login"), Read("word", Role("heading"))])"#;
    Project::with(site, "", r#"outputs: ["word"],"#, &format!("{login}, {OPEN_AND_SAVE}"))
}

#[track_caller]
fn assert_came_back(ran: Ran, site: &Site) {
    assert_eq!(ran.done().result["outputs"]["word"], "In");
    assert_eq!(site.notes(), ["sid=1xy", "sid=1xy", "saved"]);
    assert_eq!(site.hits("/login").len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_pauses_and_a_torn_journal_still_opens() {
    let site = two_visits().start().await;
    let project = two_states(&site);
    let running = project.start("");
    site.await_notes(1).await;
    project.resume("").await.invalid("");
    crate::command::signal(running.id().unwrap(), rustix::process::Signal::INT);
    let paused = Ran::of(running).await.paused("rutter resume");
    let journal = std::fs::read_to_string(project.journal(&paused)).unwrap();
    std::fs::write(project.journal(&paused), &journal[..journal.len() - 20]).unwrap();
    // The run goes on with its own copy of the workflow.
    std::fs::remove_file(project.path("flow.ron")).unwrap();
    assert_came_back(project.resume("").await, &site);
    assert!(project.command("runs").await.stdout.contains("done"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_killed_browser_or_tab_is_replaced() {
    for victim in ["", "--type=renderer"] {
        let site = two_visits().start().await;
        let project = two_states(&site);
        let running = project.start("");
        site.await_notes(1).await;
        project.await_stored(r#""b":"y""#).await;
        let is_victim = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains(victim))
        };
        for pid in crate::command::descendants(running.id().unwrap()).into_iter().filter(is_victim) {
            crate::command::signal(pid, rustix::process::Signal::KILL);
        }
        assert_came_back(Ran::of(running).await, &site);
    }
}

#[tokio::test]
async fn a_timer_runs_on_across_a_kill() {
    let site = Site::new().route("POST /start", |_| status(204)).start().await;
    let states = r#"State(name: "both", regions: [
        State(name: "job", entry: [Http(method: "POST", url: "{{ site }}/start"), Raise("started")], expect: After("3s")),
        State(name: "mark", entry: [Wait(Raised("started"))])])"#;
    let project = Project::new(&site, states);
    let mut running = project.start("");
    project.await_stored(r#""state":"both.mark","note":{"is":"completed"}"#).await;

    running.kill().await.unwrap();
    project.resume("").await.done();
    assert_eq!(site.hits("POST /start").len(), 1);
}

#[tokio::test]
async fn a_limit_on_what_a_page_loads_is_waited_out() {
    let by_fetch = "<body><script>fetch('/part').then((it) => it.text()).then((it) => (document.body.innerHTML = it))</script>";
    for page in [by_fetch, "<iframe src=/part></iframe>"] {
        let part = "<button onclick=\"document.body.append('Saved')\">Save</button>";
        let site = Site::new()
            .page("/", page)
            .route("/part", |hit| if hit.count == 1 { limited() } else { html(part) });
        let site = site.start().await;
        Project::with(&site, "", r#"timeout: "4s","#, OPEN_AND_SAVE).run("").await.done();
        assert_eq!(site.hits("/part").len(), 2);
    }
}

#[tokio::test]
async fn a_page_that_hangs_can_be_tried_again() {
    let hang = "<script>onload = () => setTimeout(() => { for (;;); })</script>";
    let site = Site::new().route("/", |hit| html(if hit.count == 1 { hang } else { SAVE })).start().await;
    Project::new(&site, &OPEN_AND_SAVE.replace("entry", r#"retries: 2, timeout: "3s", entry"#))
        .run("")
        .await
        .done();
    assert_eq!(site.notes(), ["saved"]);
}

#[tokio::test]
async fn a_small_panel_beside_its_backdrop_is_closed() {
    let overlay = r#"<div id=back style="position: fixed; inset: 0; background: #0008"></div>
        <div style="position: fixed; left: 20%; top: 40%">Survey
            <button onclick="back.remove(); this.parentNode.remove()">Close</button></div>"#;
    let site = Site::new().page("/", [SAVE, overlay].concat()).start().await;
    Project::new(&site, OPEN_AND_SAVE).run("").await.done();
    assert_eq!(site.notes(), ["saved"]);
}
