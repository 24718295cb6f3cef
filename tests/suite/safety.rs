//! The gate and the ledger in a real browser, judged by what the site was sent.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::{IntoResponse, Response};

use crate::command::{Project, Ran};
use crate::site::{Hit, Routes, Site, html, redirect, status};

const VERIFY: &str = r#"verify: (actions: [Goto("{{ site }}/paid")], done: Visible(Text("Harbour dues")), not_done: Visible(Heading("Payments"))),"#;

/// Only `verify` needs the timeout to pass.
fn pay(more: &str) -> String {
    let timeout = if more.contains("verify") { r#"timeout: "4s","# } else { "" };
    format!(
        r#"State(name: "pay", {timeout} {more} expect: Appears(Text("Thank you")),
            entry: [Goto("{{{{ site }}}}/"), Fill(Field("For"), "Harbour dues"), Irreversible(Click(Button("Pay")))])"#
    )
}

/// A bank that stores a payment after `delay` and then answers it, unless `answer` says that it is not stored.
fn bank(delay: Duration, answer: impl Fn(&Hit) -> (bool, Response) + Send + Sync + 'static) -> Routes {
    let paid = Arc::new(Mutex::new(Vec::new()));
    let listed = paid.clone();
    Site::new()
        .page(
            "/",
            "<form method=post action=/pay><label>For <input name=for></label><button>Pay</button></form>",
        )
        .route("/paid", move |_| html(&format!("<h1>Payments</h1><p>{}", listed.lock().unwrap().join("<p>"))))
        .route_async("POST /pay", move |hit| {
            let (paid, (stores, response)) = (paid.clone(), answer(&hit));
            // A real server goes on with its work when the client has gone.
            let work = tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                paid.lock().unwrap().extend(stores.then(|| hit.field("for")));
            });
            async move { work.await.map(|()| response).unwrap() }
        })
}

fn honest_bank() -> Routes {
    bank(Duration::ZERO, |_| (true, html("Thank you")))
}

fn payments(site: &Site) -> usize {
    site.hits("POST /pay").len()
}

#[tokio::test]
async fn a_payment_needs_approval_and_is_made_once() {
    let site = honest_bank().start().await;
    let project = Project::new(&site, &pay(""));
    project.run("--approve pay --dry-run").await.paused("For: Harbour dues");
    project.resume("").await.paused("--approve pay");
    project.resume("--happened pay").await.invalid("nothing in doubt");
    assert_eq!(payments(&site), 0);
    let first = project.resume("--approve pay").await.done();
    project.resume("--approve pay").await.done();
    project.run("--approve pay").await.paused(first.result["run"].as_str().unwrap());
    assert_eq!(payments(&site), 1);
    project.resume("--again").await.done();
    project.run("--approve pay --tenant other").await.done();
    assert_eq!(payments(&site), 3);
}

#[tokio::test]
async fn runs_that_race_pay_once() {
    let site = bank(Duration::from_millis(300), |_| (true, html("Thank you"))).start().await;
    let project = Project::new(&site, &pay(r#"once: "dues","#));
    let all = futures::future::join_all([(); 3].map(|()| project.run("--approve pay"))).await;
    assert!(
        all.iter().any(|ran| ran.code == Some(0)) && all.iter().all(|ran| matches!(ran.code, Some(0 | 3))),
        "{all:?}"
    );
    assert_eq!(payments(&site), 1);
}

#[tokio::test]
async fn a_site_that_is_slower_than_the_timeout_is_not_paid_twice() {
    let site = bank(Duration::from_secs(6), |_| (true, html("Thank you"))).start().await;
    Project::new(&site, &pay(VERIFY)).run("--approve pay").await.done();
    assert_eq!(payments(&site), 1);
}

#[tokio::test]
async fn a_list_that_is_still_loading_proves_nothing() {
    let site = bank(Duration::ZERO, |_| (true, status(502)))
        .page("/paid", "<h1>Payments</h1><script>fetch('/rows').then(r => r.text()).then(t => document.body.append(t))</script>")
        .route_async("/rows", async |_| {
            tokio::time::sleep(Duration::from_millis(700)).await;
            "Harbour dues"
        })
        .start()
        .await;
    Project::new(&site, &pay(VERIFY)).run("--approve pay").await.done();
    assert_eq!(payments(&site), 1);
}

#[tokio::test]
async fn a_429_settles_it_but_a_lost_login_does_not() {
    let site = bank(Duration::ZERO, |hit| match hit.count {
        1 => (false, status(429)),
        _ => (true, redirect("/login")),
    });
    let site = site.page("/login", "<h1>Sign in</h1>").start().await;
    let session = r#"session: (expired: Visible(Heading("Sign in")), renew: [Goto("{{ site }}/paid")]),"#;
    let project = Project::with(&site, "", session, &pay(""));
    project.run("--approve pay").await.paused("--happened pay");
    assert_eq!(payments(&site), 2);
}

#[tokio::test]
async fn a_refusal_frees_the_key_and_a_way_round_does_not_hide_the_doubt() {
    let site = bank(Duration::ZERO, |hit| (false, html(if hit.count == 1 { "No funds" } else { "Hm" })))
        .start()
        .await;
    let on = r#"on: [On(signal: Appears(Text("No funds")), refused: true, fail: "Refused"), On(signal: Appears(Text("Hm")), to: "leave")],"#;
    let project = Project::new(&site, &format!(r#"{}, State(name: "leave")"#, pay(on)));
    project.run("--approve pay").await.failed("Refused");
    project.run("--approve pay").await.paused("in doubt");
    project.resume("--happened pay").await.done();
    assert_eq!(payments(&site), 2);
}

#[tokio::test]
async fn the_last_guard_sees_the_page_as_it_is_then() {
    let page = "<b>10</b><button disabled onclick=\"note('paid')\">Pay</button>\
        <script>setTimeout(() => { document.querySelector('b').textContent = 99; document.querySelector('button').disabled = false }, 600)</script>";
    let site = Site::new().page("/", page).start().await;
    let states = r#"State(name: "pay", expect: Appears(Text("Thank you")),
        entry: [Goto("{{ site }}/"), Irreversible(Click(Button("Pay")), Page(Visible(Text("10"))))])"#;
    Project::new(&site, states).run("--approve pay").await.failed("guard does not hold");
    assert!(site.notes().is_empty());
}

#[tokio::test]
async fn a_pause_for_approval_does_not_repeat_the_states_earlier_write() {
    let site = honest_bank()
        .page("/shop", "<form method=post action=/basket><button>Add</button></form>")
        .route("POST /basket", |_| redirect("/"))
        .start()
        .await;
    let states =
        pay("").replace(r#"Goto("{{ site }}/")"#, r#"Goto("{{ site }}/shop"), Click(Button("Add"))"#);
    let project = Project::new(&site, &states);
    project.run("").await.paused("approval");
    project.resume("--approve pay").await.done();
    assert_eq!(
        (site.hits("POST /basket").len(), site.hits("POST /pay")[0].field("for")),
        (1, "Harbour dues".into())
    );
}

#[tokio::test]
async fn each_call_of_a_file_is_an_action_of_its_own() {
    let site = Site::new().route("POST /send", |_| status(204)).start().await;
    let called = r#"Workflow(name: "send", inputs: { "site": Url, "to": Text }, states: [
        State(name: "send", entry: [Irreversible(Http(method: "POST", url: "{{ site }}/send", json: "to"))])])"#;
    let states = r#"State(name: "all", entry: [Run("send.ron", {"to": "a"}), Run("send.ron", {"to": "b"})])"#;
    let project = Project::new(&site, states).file("send.ron", called);
    project.run("--approve send --budget 1").await.paused("--budget");
    project.resume("--budget 2").await.done();
    assert_eq!(site.hits("POST /send").iter().map(|hit| &hit.body).collect::<Vec<_>>(), ["\"a\"", "\"b\""]);
}

#[tokio::test]
async fn undo_goes_last_first_and_stops_at_the_irreversible() {
    let site = Site::new()
        .route("POST /draft", |hit| hit.count.to_string())
        .route("DELETE /draft", |_| status(204))
        .route("POST /seal", |_| status(204))
        .start()
        .await;
    let draft = r#"entry: [Undoable(Http(method: "POST", url: "{{ site }}/draft", into: "made"),
        [Http(method: "DELETE", url: "{{ site }}/draft?id={{ id }}")]), Set("id", "made.text")]"#;
    let states = format!(
        r#"State(name: "first", {draft}),
        State(name: "seal", entry: [Irreversible(Http(method: "POST", url: "{{{{ site }}}}/seal"))]),
        State(name: "more", for_each: ("n", "range(2)"), {draft})"#
    );
    let project = Project::new(&site, &states);
    project.run("--approve seal").await.done();
    for _ in 0..2 {
        project.command("undo --json").await.done();
        assert_eq!(
            site.hits("DELETE /draft").iter().map(|hit| hit.field("id")).collect::<Vec<_>>(),
            ["3", "2"]
        );
    }
}

#[tokio::test]
async fn nothing_leaves_the_allowed_origins_or_the_folder() {
    let site = Site::new()
        .page("/", "<a href={other}/away target=_blank>Pop</a><form method=post action={other}/away><button>Post</button></form>")
        .route("/bounce", |hit| redirect(&format!("{}/away", hit.other)).into_response())
        .start()
        .await;
    for (actions, words) in [
        (r#"Goto("{{ site }}/"), Click(Link("Pop")), Wait(After("10s"))"#, "localhost"),
        (r#"Goto("{{ site }}/"), Click(Button("Post"))"#, "localhost"),
        (r#"Http(method: "GET", url: "{{ site }}/bounce")"#, "localhost"),
        (r#"Set("url", "'file:///etc/hostname'"), Goto("{{ url }}")"#, "file:"),
        (r#"ReadFile("text", ".rutter/.gitignore")"#, "home"),
        (r#"Set("up", "'..'"), WriteFile("{{ up }}/escaped", "")"#, "outside"),
    ] {
        Project::new(&site, &format!(r#"State(name: "try", entry: [{actions}])"#))
            .run("")
            .await
            .failed(words);
    }
    assert_eq!(site.hits("/away").len() + site.hits("POST /away").len(), 0);
}

#[cfg(unix)]
#[tokio::test]
async fn with_a_full_disk_it_is_not_sent() {
    let site =
        Site::new().route("POST /pay", |_| status(204)).route("/big", |_| "x".repeat(1 << 20)).start().await;
    let states = r#"State(name: "fetch", entry: [Http(method: "GET", url: "{{ site }}/big", into: "big")]),
        State(name: "pay", entry: [Irreversible(Http(method: "POST", url: "{{ site }}/pay"))])"#;
    let project = Project::new(&site, states);
    // A limit on the size of files makes writes fail just as a full disk does.
    let script = format!(
        "trap '' XFSZ; ulimit -f 512; exec \"$0\" run flow.ron --json -i site={} --approve pay",
        site.url
    );
    let mut limited = tokio::process::Command::new("sh");
    limited
        .args(["-c", &script, env!("CARGO_BIN_EXE_rutter")])
        .current_dir(project.path(""))
        .env_remove("RUTTER_HOME");
    let pipe = std::process::Stdio::piped;
    Ran::of(limited.stdout(pipe()).stderr(pipe()).spawn().unwrap()).await.paused("journal");
    assert_eq!(payments(&site), 0);
    project.resume("").await.done();
    assert_eq!(payments(&site), 1);
}

/// Ends the connection with no answer.
fn hang_up(_: Hit) -> Response {
    std::panic::resume_unwind(Box::new(()))
}

#[tokio::test]
async fn no_kind_of_payment_is_sent_again_after_a_lost_answer() {
    let late = "document.body.append('Thank you'); setTimeout(() => fetch('/pay', { method: 'POST' }), 200)";
    let tries = [("/pay", "location = '/pay'"), ("/pay", "fetch('/pay')"), ("POST /pay", late)].map(
        async |(route, script)| {
            let page = format!(r#"<label>For <input></label><button onclick="{script}">Pay</button>"#);
            let site = Site::new().page("/", page).route(route, hang_up).start().await;
            let states = format!(
                r#"{}, State(name: "rest", expect: Any([Offline, After("5s")]))"#,
                pay(r#"timeout: "8s","#)
            );
            Project::new(&site, &states).run("--approve pay").await;
            assert_eq!(site.hits(route).len(), 1, "{script}");
        },
    );
    futures::future::join_all(tries).await;
}

#[tokio::test]
async fn the_page_of_an_irreversible_link_is_not_loaded_again() {
    let site = Site::new()
        .page("/", r#"<label>For <input></label><button onclick="location = '/pay'">Pay</button>"#)
        .page("/pay", "Thank you <button>On</button>")
        .start()
        .await;
    let after = r#"State(name: "after", entry: [Ask("word", "Go on?"), Click(Button("On"))])"#;
    let project = Project::new(&site, &format!("{}, {after}", pay("")));
    project.run("--approve pay").await.paused("Go on?");
    project.resume("-i word=yes").await.failed("could repeat an irreversible action");
    assert_eq!(site.hits("/pay").len(), 1);
}

#[tokio::test]
async fn verify_is_not_fooled_by_a_cached_late_or_broken_list() {
    let stored_but_error = || bank(Duration::ZERO, |_| (true, status(502)));
    let listing = |script: &str| format!("<h1>Payments</h1><script>{script}</script>");
    let show = "fetch('/paid').then((it) => it.text()).then((it) => document.body.append(it))";
    let cached = stored_but_error().route("/list", |hit| {
        (
            [("cache-control", "max-age=600")],
            html(["<h1>Payments</h1>", "Harbour dues"][hit.count.min(2) - 1]),
        )
    });
    let late = stored_but_error().page("/list", listing(&format!("setTimeout(() => {show}, 800)")));
    let broken = stored_but_error()
        .page("/list", listing("fetch('/rows').then((it) => it.ok && document.body.append('Harbour dues'))"))
        .route("/rows", |hit| status(if hit.count < 3 { 500 } else { 200 }));
    let tries = [cached, late, broken].map(async |routes| {
        let site = routes.start().await;
        let before = r#"State(name: "before", entry: [Goto("{{ site }}/list")], expect: Idle)"#;
        let states = format!("{before}, {}", pay(&VERIFY.replace("/paid", "/list")));
        Project::new(&site, &states).run("--approve pay").await.done();
        assert_eq!(payments(&site), 1);
    });
    futures::future::join_all(tries).await;
}

#[tokio::test]
async fn a_dry_run_holds_a_beacon_back() {
    let page = r#"<button onclick="navigator.sendBeacon('/pay', 'dues')">Go</button>"#;
    let site = Site::new().page("/", page).start().await;
    let states =
        r#"State(name: "go", entry: [Goto("{{ site }}/"), Click(Button("Go"))], expect: After("20s"))"#;
    Project::new(&site, states).run("--dry-run").await.paused("dues");
    assert_eq!(payments(&site), 0);
}
