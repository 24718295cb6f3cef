//! Past each limit of docs/limits.md there is a clear refusal. Also what the protocols allow and pages seldom do.

use axum::body::Body;
use futures::StreamExt;
use serde_json::json;

use crate::command::Project;
use crate::site::{Site, status};

fn visit(actions: &str, rest: &str) -> String {
    format!(r#"State(name: "visit", entry: [Goto("{{{{ site }}}}/"), {actions}], {rest})"#)
}

const NEVER: &str = r#"expect: Visible(Text("Never"))"#;

#[tokio::test]
async fn a_value_cannot_grow_across_states_or_outnest_the_journal() {
    let site = Site::new().route("/deep", |_| "[".repeat(126) + &"]".repeat(126)).start().await;
    let doubling = r#"State(name: "seed", entry: [Set("x", "'x' * 9999")]),
        State(name: "grow", for_each: ("n", "range(40)"), entry: [Set("x", "[x] * 9999")])"#;
    Project::new(&site, doubling).run("").await.failed("larger than 64 MiB");
    let project = Project::new(
        &site,
        r#"State(name: "get", entry: [Http(method: "GET", url: "{{ site }}/deep", into: "reply")])"#,
    );
    project.run("").await.failed("nests more than 60 deep");
    assert_eq!(project.command("replay").await.code, Some(0));
}

#[tokio::test]
async fn short_text_cannot_swell_into_millions_of_items() {
    let site = Site::new().start().await;
    for (value, refusal) in [
        ("('[' ~ '0,' * 4000001 ~ '0]') | from_json", "4000000 items"),
        ("('a,' * 20000) | from_csv", "16384 cells"),
    ] {
        let states = format!(r#"State(name: "parse", entry: [Set("x", "{value}")])"#);
        Project::new(&site, &states).run("").await.failed(refusal);
    }
}

#[tokio::test]
async fn a_script_gives_its_numbers_whole_or_not_at_all() {
    let site =
        Site::new().page("/", r"<p></p><script>document.querySelector('p').append('cut \ud83d')</script>");
    let site = site.start().await;
    let actions = r#"Js("small", "return 7n"), Js("large", "return 2n ** 70n"), Js("zero", "return -0"),
        Js("said", "alert('\\ud83d'); return '\\ud83d\\ude00 \\\\ud83d'"), Read("text", Css("p"))"#;
    let outputs = r#"outputs: ["small", "large", "zero", "said", "text"],"#;
    assert_eq!(
        Project::with(&site, "", outputs, &visit(actions, "")).run("").await.done().result["outputs"],
        json!({ "small": 7, "large": "1180591620717411303424", "zero": 0, "said": r"😀 \ud83d", "text": "cut �" })
    );
    Project::new(&site, &visit(r#"Js("n", "return parseFloat('none')")"#, "")).run("").await.failed("is NaN");
}

#[tokio::test]
async fn endless_navigations_and_windows_fail_the_run() {
    for (script, refusal) in [
        (
            "for (let n = 0; n < 150; n++) history.pushState(0, '', '#' + n + 'x'.repeat(2e5))",
            "signals a second",
        ),
        ("for (let n = 0; n < 52; n++) window.open()", "50 windows"),
    ] {
        let site = Site::new().page("/", format!(r#"<button onclick="{script}">Go</button>"#)).start().await;
        let project = Project::with(&site, "", r#"timeout: "90s","#, &visit(r#"Click(Button("Go"))"#, NEVER));
        project.run("").await.failed(refusal);
    }
}

#[tokio::test]
async fn an_endless_list_is_given_up() {
    let feed = "<ul></ul><script>let n = 0; (onscroll = () => { for (let i = 0; i < 60; i++) \
        document.querySelector('ul').insertAdjacentHTML('beforeend', `<li>${n++}`) })()</script>";
    let site = Site::new().page("/", feed).start().await;
    let states =
        visit("", "") + r#", State(name: "read", timeout: "400ms", entry: [ReadAll("rows", Css("li"), {})])"#;
    Project::new(&site, &states).run("").await.failed("list had not ended");
}

#[tokio::test]
async fn a_download_that_is_too_large_leaves_nothing() {
    let file = |_| {
        let start = futures::stream::once(async { Ok::<_, std::io::Error>(vec![0; 1 << 16]) });
        let headers = [("content-length", "3000000000"), ("content-disposition", "attachment")];
        (headers, Body::from_stream(start.chain(futures::stream::pending())))
    };
    let site = Site::new().page("/", "<a href=/file>Get</a>").route("/file", file).start().await;
    let project = Project::new(&site, &visit(r#"Download(Link("Get"), "out/file.bin")"#, ""));
    project.run("").await.failed("limit of 2 GiB");
    assert_eq!(std::fs::read_dir(project.path("out")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_429_that_the_page_may_not_see_is_heeded() {
    let site = Site::new()
        .page("/", r#"<button onclick="fetch('{other}/api')">Go</button>"#)
        .route("/api", |_| {
            (axum::response::AppendHeaders([("retry-after", "1"), ("retry-after", "7200")]), status(429))
        })
        .start()
        .await;
    let origins = format!(r#"allow: ["{}"],"#, site.other);
    Project::with(&site, "", &origins, &visit(r#"Click(Button("Go"))"#, NEVER)).run("").await.paused("2h");
}

#[tokio::test]
async fn rows_past_a_limit_run_nothing() {
    let site = Site::new().start().await;
    let states = r#"State(name: "note", entry: [WriteFile("n.txt", "{{ n }}")])"#;
    let wide = (0..1001).map(|n| format!(",c{n}")).collect::<String>();
    for (rows, refusal) in [
        (format!("n,note\n1,{}", "x".repeat(1 << 20)), "row 2 is larger than 1 MiB"),
        (format!(r#"{{"n": 1, "note": "{}"}}"#, "x".repeat(1 << 20)), "row 1 is larger than 1 MiB"),
        (format!("n{wide}\n1"), "1000 columns"),
        ("n\n#ДЕЛ/0!".into(), "row 2"),
    ] {
        let project = Project::with(&site, r#""n": Number"#, "", states).file("rows.csv", &rows);
        project.command(&format!("batch flow.ron rows.csv -i site={}", site.url)).await.invalid(refusal);
    }
}

#[tokio::test]
async fn a_flood_of_events_does_not_keep_the_run_from_ending() {
    let flood = "<script>setInterval(() => { for (let n = 0; n < 500; n++) dispatchEvent(new Event('e')) }, 10)</script>";
    let site = Site::new().page("/", flood).start().await;
    let states = visit("", &format!(r#"{NEVER}, on: [On(signal: PageEvent("e"), guard: Expr("false"))]"#));
    Project::with(&site, "", r#"timeout: "150s","#, &states).run("").await.failed("signals a second");
}
