//! `rutter report` and `viz --run`. The report is opened in Chromium, by a workflow.

use serde_json::json;

use crate::command::Project;
use crate::site::Site;

/// Ends every element and attribute that a report might put it in, and would then run.
const HOSTILE: &str = r#"</pre></script></svg></title>"'><img src=x onerror="document.title='run'"><script>document.title='run'</script>"#;

const READER: &str = r##"State(name: "read", entry: [
    Goto("{{ site }}/report"),
    Click(Button("Previous screenshot")),
    Js("film", "return [document.querySelector('#position').value, document.querySelector('.row.current').innerText]"),
    Fill(Role("searchbox"), "onerror"),
    Uncheck(Field("network *")),
    Js("seen", r#"
        const all = (selector) => [...document.querySelectorAll(selector)];
        await Promise.all(all('img').map((image) => image.decode()));
        return {
            title: document.title,
            images: all('img').map((image) => image.naturalWidth),
            foreign: all('script:not([type]), [onerror], a, [src]:not([src^=data])').length,
            drawn: all('figure svg').length,
            stopped: all('figure .current').map((state) => state.textContent.includes('failed here')),
            first: document.querySelector('header + section').innerText,
            found: all('.row:not([hidden])').map((row) => row.classList[1]),
            value: all('.row.action p').map((it) => it.textContent).join(),
        };
    "#),
])"##;

#[tokio::test]
async fn a_report_tells_a_failure_and_keeps_the_pages_text_as_text() {
    let escaped = HOSTILE.replace('<', "&lt;");
    let site = Site::new().page("/", format!("<h1>{escaped}</h1><label>PIN <input></label>")).start().await;
    let states = r#"
        State(name: "<i>look</i>", about: "<script>document.title='run'</script>", entry: [
            Goto("{{ site }}/"), Fill(Field("PIN"), "{{ pin }}"), Read("words", Role("heading")),
        ]),
        State(name: "stop", on: [On(guard: Expr("words"), fail: "It said {{ words }}")]),
        State(name: "never")"#;
    let project = Project::with(&site, r#""pin": Secret"#, "", states).env("RUTTER_INPUT_PIN", "s3cret-pin");
    project.run("--film").await.failed("It said");

    let path = project.command("report").await.stdout;
    let laid_out = std::fs::read_to_string(project.path(path.trim())).unwrap();
    assert!(project.files_with("s3cret-pin").is_empty());
    project.command("report -o flow.ron").await.invalid("ends in .html");
    let dot = project.command("viz flow.ron --run").await.stdout;
    assert!(dot.contains("stop — failed here"), "{dot}");
    let plain = project.env("PATH", ".").command("report -o -").await.stdout;

    for (page, drawn) in [(laid_out, 1), (plain, 0)] {
        let viewer = Site::new().route("/report", move |_| axum::response::Html(page.clone())).start().await;
        let reader = Project::with(&viewer, "", r#"outputs: ["film", "seen"],"#, READER);
        let outputs = reader.run("").await.done().result["outputs"].take();
        let (film, seen) = (&outputs["film"], &outputs["seen"]);
        assert_eq!(film[0], "3 of 4");
        assert!(film[1].as_str().unwrap().contains(r#"Read("words""#), "{film}");
        assert_eq!((&seen["title"], &seen["foreign"]), (&json!("test: failed"), &json!(0)));
        assert_eq!((&seen["images"], &seen["drawn"]), (&json!([1280, 1280]), &json!(drawn)));
        assert_eq!(seen["stopped"], json!([false]), "the state of the selected row is marked");
        let first = seen["first"].as_str().unwrap();
        assert!(first.starts_with(r#"Failed in state "stop""#) && first.contains(HOSTILE), "{first}");
        assert_eq!(seen["found"], json!(["action", "run"]));
        assert!(seen["value"].as_str().unwrap().contains("</pre></script>"));
    }
}

#[tokio::test]
async fn diagrams_count_the_ways_that_a_run_took() {
    let flow = r#"Workflow(name: "rounds", inputs: { "site": Url }, states: [
        State(name: "start", entry: [Set("n", "0")]),
        State(name: "both", regions: [State(name: "left"), State(name: "right", for_each: ("x", "[1, 2]"))]),
        State(name: "a \"b\" <c>; --> direction LR", entry: [Set("n", "n + 1")], on: [
            On(guard: Expr("n < 3"), to: "both"), On(guard: Expr("n > 9"), fail: "too many"),
        ]),
        State(name: "ask", entry: [Ask("name", "Who?")]),
    ])"#;
    let project = Project::empty("http://127.0.0.1:9").file("flow.ron", flow);
    project.run("").await.paused("Who?");
    insta::assert_snapshot!(project.command("viz --run --format mermaid").await.stdout);
}

#[tokio::test]
async fn model_calls_are_reported_and_replay_with_no_model() {
    let answer =
        json!({ "thought": "<b>go on</b>", "steps": [{ "action": "click", "id": 1 }], "then": "retry" });
    let choice = json!({ "finish_reason": "stop", "message": { "content": answer.to_string() } });
    let reply = json!({ "choices": [choice], "usage": { "prompt_tokens": 12, "completion_tokens": 3 } });
    let site = Site::new()
        .route("POST /v1/chat/completions", move |_| axum::Json(reply.clone()))
        .page("/", "<a href=/bills>Bills</a>")
        .page("/bills", "Finished")
        .start()
        .await;
    let state = r#"State(name: "visit", entry: [Goto("{{ site }}/"), Goal("Open the bills")], expect: Visible(Text("Finished")))"#;
    let project =
        Project::new(&site, state).env("RUTTER_MODEL", "scripted").env("OPENAI_BASE_URL", &site.at("/v1"));
    project.run("").await.done();

    let page = project.command("report -o -").await.stdout;
    for part in
        [r#"class="row model""#, "12 + 3 tokens", "&lt;b&gt;go on", ", from a plan", "learns the plan"]
    {
        assert!(page.contains(part), "{part} is not in the report");
    }
    let same = project.command("replay --workflow flow.ron").await;
    assert_eq!(same.code, Some(0), "{same:?}");
    let flow = std::fs::read_to_string(project.path("flow.ron")).unwrap();
    let project = project.file("flow.ron", &flow.replace("the bills", "the orders"));
    let edited = project.command("replay --workflow flow.ron").await;
    assert!(edited.code == Some(1) && edited.stdout.contains("the orders"), "{edited:?}");
    assert_eq!(site.hits("POST /v1/chat/completions").len(), 1);
}
