//! The planner, against a scripted endpoint over real HTTP. This says nothing of any model's skill.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::command::Project;
use crate::site::{Routes, Site, html, redirect, status};

const ENDPOINT: &str = "POST /v1/chat/completions";
const GO: &str = r#"<button onclick="note('go'); this.after('Finished')">Go</button>"#;

fn visit(actions: &str) -> String {
    format!(
        r#"State(name: "visit", timeout: "2s", entry: [Goto("{{{{ site }}}}/"), {actions}], expect: Visible(Text("Finished")))"#
    )
}

fn go() -> String {
    visit(r#"Click(Button("Go"))"#)
}

fn question(body: &str) -> String {
    let content = serde_json::from_str::<Value>(body).unwrap()["messages"][1]["content"].take();
    content.as_str().or(content[0]["text"].as_str()).unwrap().into()
}

fn completion(text: &str, finish_reason: &str) -> Response {
    let choice = json!({ "finish_reason": finish_reason, "message": { "content": text } });
    Json(json!({ "choices": [choice], "usage": { "prompt_tokens": 10, "completion_tokens": 3 } }))
        .into_response()
}

/// A click on the first of the lines that the outline has, or with none a surrender.
fn click(question: &str, script: &[(&str, &str)]) -> Response {
    let number = |line: &str| {
        let found =
            question.lines().find(|own| own.starts_with('[') && own.contains(&format!("] {line}")))?;
        found[1..].split(']').next()?.parse::<u32>().ok()
    };
    let step = script.iter().find_map(|(line, then)| {
        Some(json!({ "steps": [{ "action": "click", "id": number(line)? }], "then": then }))
    });
    completion(&step.unwrap_or(json!({ "thought": "lost", "then": "give_up" })).to_string(), "stop")
}

fn scripted(script: &'static [(&str, &str)]) -> Routes {
    Site::new().route(ENDPOINT, |hit| click(&question(&hit.body), script))
}

fn with_model(project: Project, site: &Site) -> Project {
    project
        .env("RUTTER_MODEL", "scripted")
        .env("OPENAI_BASE_URL", &site.at("/v1"))
        .env("OPENAI_API_KEY", "sk-77\n")
}

fn questions(site: &Site) -> Vec<String> {
    site.hits(ENDPOINT).iter().map(|hit| question(&hit.body)).collect()
}

#[tokio::test]
async fn a_plan_is_learned_dropped_when_it_stops_working_and_accepted() {
    let link = Arc::new(Mutex::new("<a href=/app>Trust</a>"));
    let site = scripted(&[(r#"link "Confirm""#, "retry"), (r#"link "Trust""#, "retry")])
        .route("/", {
            let link = link.clone();
            move |_| html(&format!("<h1>New device</h1>{}", link.lock().unwrap()))
        })
        .page("/app", GO)
        .start()
        .await;
    let project = with_model(Project::new(&site, &format!("// Kept\n{}", go())), &site);
    let first = project.run("").await.done();
    assert_eq!(first.result["planner_tokens"], json!({ "input": 10, "output": 3 }));
    let journal = std::fs::read_to_string(project.journal(&first)).unwrap();
    for text in [r#""kind":"model""#, r#""activity":"planning""#, "New device"] {
        assert!(journal.contains(text), "{text}");
    }
    assert_eq!(project.run("").await.done().result["planner_calls"], 0);

    *link.lock().unwrap() =
        "<a href=# onclick=\"note('stale'); return false\">Trust</a> <a href=/app>Confirm</a>";
    assert_eq!(project.run("").await.done().result["planner_calls"], 1);
    assert!(questions(&site)[1].contains(r#"did NOT work: Click(Link("Trust"))"#));

    let diff = project.command("learned flow.ron --accept").await;
    assert!(
        diff.stdout.contains(r#"Click(Link("Confirm"))"#) && !diff.stdout.contains(r#"Click(Link("Trust"))"#),
        "{diff:?}"
    );
    assert!(std::fs::read_to_string(project.path("flow.ron")).unwrap().contains("// Kept"));
    assert!(project.command("learned flow.ron").await.stderr.contains("Nothing has been learned"));
    assert_eq!(project.run("").await.done().result["planner_calls"], 0);
    assert_eq!(site.notes(), ["go", "go", "stale", "go", "go"]);
}

#[tokio::test]
async fn a_goal_is_reached_over_two_pages_and_then_needs_no_model() {
    let site = scripted(&[(r#"link "Bills""#, "look"), (r#"link "INV-7""#, "retry")])
        .page("/", "<h1>Home</h1><a href=/bills>Bills</a>")
        .page("/bills", "<a href=/bill?7>INV-7</a> <a href=/bill?8>INV-8</a>")
        .page("/bill", "Finished")
        .start()
        .await;
    let project = Project::with(&site, r#""bill": Text"#, "", &visit(r#"Goal("Open the bill {{ bill }}")"#));
    project.run("-i bill=INV-7").await.failed("set RUTTER_MODEL");
    let project = with_model(project, &site);
    assert_eq!(project.run("-i bill=INV-7").await.done().result["planner_calls"], 2);
    assert_eq!(project.run("-i bill=INV-8").await.done().result["planner_calls"], 0);
    assert_eq!(site.hits("/bill").iter().map(|hit| hit.query.as_str()).collect::<Vec<_>>(), ["7", "8"]);
}

#[tokio::test]
async fn a_write_waits_for_a_person_whatever_sends_it() {
    let site = scripted(&[(r#"link "On""#, "retry")])
        .page("/", "<a href=/next>On</a>")
        .page("/next", "<script>fetch('/device', { method: 'POST', body: 'trust=1' }).then(() => location = '/app')</script>")
        .route("POST /device", |_| status(204))
        .page("/app", GO)
        .start()
        .await;
    let project = with_model(Project::new(&site, &go()), &site);
    project.run("--approve visit").await.paused("/device\ntrust=1");
    assert!(site.hits("POST /device").is_empty());
    assert_eq!(project.resume("--allow").await.done().result["planner_calls"], 1);
    // The state has now sent it in a run that succeeded.
    project.run("").await.done();
    assert_eq!((site.hits("POST /device").len(), questions(&site).len()), (2, 1));
}

#[tokio::test]
async fn the_same_batch_again_does_not_approve_a_plans_write() {
    let site = scripted(&[(r#"button "On""#, "retry")])
        .page("/", "<form method=post action=/device><button>On</button></form>")
        .route("POST /device", |_| redirect("/app"))
        .page("/app", GO)
        .start()
        .await;
    let project =
        with_model(Project::with(&site, r#""memo": Text"#, "", &go()), &site).file("rows.csv", "memo\na\n");
    let command = format!("batch flow.ron rows.csv --json -i site={} --approve visit", site.url);
    // What nobody has seen yet is not allowed beforehand.
    project.command(&format!("{command} --allow")).await.paused("/device");
    project.command(&command).await.paused("/device");
    assert!(site.hits("POST /device").is_empty());
    project.command(&format!("{command} --allow")).await.done();
    assert_eq!(site.hits("POST /device").len(), 1);
}

#[tokio::test]
async fn the_hold_outlasts_a_pause_in_the_next_state() {
    let site = scripted(&[(r#"link "On""#, "replace")])
        .page("/", "<a href=/next>On</a>")
        .page("/next", "Finished<script>setTimeout(() => fetch('/late', { method: 'POST' }), 1000)</script>")
        .start()
        .await;
    let project =
        with_model(Project::new(&site, &(go() + r#", State(name: "then", expect: Url("*/end"))"#)), &site);
    project.run("").await.paused("/late");
    project.resume("").await.paused("/late");
    assert!(site.hits("POST /late").is_empty());
    assert_eq!(project.command("replay").await.code, Some(0));
}

#[tokio::test]
async fn a_stand_in_for_an_irreversible_action_needs_a_person_each_time() {
    let site = scripted(&[(r#"button "File""#, "replace")])
        .page(
            "/",
            "<form method=post action=/file><input aria-label=Sum value=12><button>File</button></form>",
        )
        .route("POST /file", |_| redirect("/filed"))
        .page("/filed", "Finished")
        .start()
        .await;
    let project = with_model(Project::new(&site, &visit(r#"Irreversible(Click(Button("Go")))"#)), &site);
    project.run("--approve visit").await.paused("Sum: 12");
    project.resume("--approve visit").await.paused("--allow");
    assert!(site.hits("POST /file").is_empty());
    project.resume("--allow").await.done();
    assert_eq!(project.run("--approve visit --again").await.paused("in place of").result["planner_calls"], 0);
    assert_eq!(site.hits("POST /file").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_sees_the_held_write_and_may_take_longer_than_the_timeout() {
    struct Slow(Mutex<Vec<String>>);
    impl rutter::Person for Slow {
        fn approves(&self, _: &str, action: &str) -> bool {
            self.0.lock().unwrap().push(action.into());
            std::thread::sleep(std::time::Duration::from_secs(5));
            true
        }
        fn answers(&self, _: &str) -> Option<String> {
            None
        }
    }
    let save = "fetch('/save', { method: 'PUT', body: 'a=1' }).then(() => this.after('Finished'))";
    let site = scripted(&[(r#"button "Start""#, "replace")])
        .page("/", format!(r#"<button onclick="{save}">Start</button>"#))
        .route("PUT /save", |_| status(204))
        .start()
        .await;
    let (project, person) = (Project::new(&site, &go()), Arc::new(Slow(Mutex::default())));
    let runner = rutter::Runner::new(rutter::Settings {
        home: project.path("home"),
        person: Some(person.clone()),
        planner: Some(Arc::new(rutter::planner::OpenAi::new(&site.at("/v1"), "", "scripted"))),
        ..Default::default()
    });
    let chart = rutter::Chart::from_file(project.path("flow.ron")).unwrap();
    let report = runner.run(chart, [("site".into(), site.url.as_str().into())].into()).await.unwrap();
    runner.close().await;
    assert_eq!((report.status, report.planner_calls), (rutter::Status::Done, 1), "{}", report.message);
    assert!(person.0.lock().unwrap()[0].ends_with(&format!("PUT {}\na=1", site.at("/save"))));
    assert_eq!(site.hits("PUT /save").len(), 1);
}

#[tokio::test]
async fn the_outline_has_frames_shadow_roots_and_states_and_no_secret() {
    let page = "<dialog id=d><p>Cookies?<form method=dialog><button>Reject all</button></form></dialog>\
        <h1>Keys</h1><label>Key <input oninput=\"echo.textContent = 'Using ' + this.value; d.showModal()\"></label><p id=echo></p>\
        <label><input type=checkbox checked> Keep</label><select aria-label=Port><option>Oslo<option>Bergen</select>\
        <p hidden>Unseen</p><table><tr><td>A-1<td>open<td><button disabled>Edit</button></table>\
        <div id=host></div><script>host.attachShadow({ mode: 'closed' }).innerHTML = '<button>Shady</button>'</script>\
        <div style='height: 3000px'></div><iframe title=Help src={other}/frame></iframe>";
    let site = scripted(&[]).page("/", page).page("/frame", "<a href=/x>Far</a>").start().await;
    let states = visit(r#"Fill(Field("Key"), "{{ key }}"), Click(Button("Go"))"#);
    let project = with_model(Project::with(&site, r#""key": Secret"#, "", &states), &site);
    let ran = project.env("RUTTER_INPUT_KEY", "k3y-9f2a7c");
    let failed = ran.run("--vision").await.failed("The planner gave up: \"lost\"");
    let question = questions(&site).pop().unwrap();
    insta::assert_snapshot!(question[question.find("[1]").unwrap()..], @r#"
    [1] heading "Keys"
    [2] textbox "Key" (password) (filled)
    [3] text "Using [secret key]"
    [4] checkbox "Keep" (checked)
    [5] combobox "Port" = "Oslo" options: "Oslo", "Bergen"
    [6] text "A-1 | open"
    [7] button "Edit" (disabled)
    [8] button "Shady"
    [9] frame "Help"
    [10] link "Far"
    </page>
    "#);
    assert_eq!(site.hits(ENDPOINT)[0].body.matches("data:image/png").count(), 2);
    assert!(std::fs::read_to_string(ran.journal(&failed)).unwrap().contains(r#""outline":"[1] heading"#));
    assert!(ran.files_with("9f2a7c").is_empty());
}

#[tokio::test]
async fn a_target_that_comes_late_calls_the_model_off() {
    let asked = rutter::runner::CancellationToken::new();
    let waiting = asked.clone();
    let site = Site::new()
        .page(
            "/",
            format!(
                "<p>Wait</p><script>fetch('/late').then(() => document.body.innerHTML = `{GO}`)</script>"
            ),
        )
        .route_async("/late", move |_| waiting.clone().cancelled_owned())
        .route_async(ENDPOINT, move |_| {
            asked.cancel();
            std::future::pending::<()>()
        })
        .start()
        .await;
    let project = with_model(Project::new(&site, &go()), &site);
    assert_eq!(project.run("").await.done().result["planner_calls"], 1);
}

#[tokio::test]
async fn a_failing_endpoint_is_tried_again_and_a_wrong_key_is_named() {
    let site = Site::new()
        .page("/", GO.replace(">Go<", ">Start<"))
        .route_async(ENDPOINT, async |hit| match hit.count {
            1 => (
                axum::http::StatusCode::UNAUTHORIZED,
                Json(json!({ "error": { "message": "bad key sk-77", "code": 401 } })),
            )
                .into_response(),
            2 => ([("retry-after", "900"), ("retry-after-ms", "900")], status(429)).into_response(),
            3 => std::future::pending().await,
            4 => completion(r#"{"steps": [{"#, "length"),
            5 => click(&question(&hit.body), &[(r#"button "Start""#, "replace")]),
            _ => completion("", "content_filter"),
        })
        .start()
        .await;
    let project = with_model(Project::new(&site, &go()), &site).env("RUTTER_MODEL_TIMEOUT", "2s");
    project.run("").await.failed("bad key [key]\". Check OPENAI_API_KEY");
    assert_eq!(project.run("").await.done().result["planner_calls"], 4);
    assert!(questions(&site)[4].contains("cut off"));
    assert_eq!(site.hits(ENDPOINT)[0].header("authorization"), "Bearer sk-77");
    with_model(Project::new(&site, &go()), &site).run("").await.failed("content filter");
}

#[tokio::test]
async fn eval_judges_by_the_site_and_compares() {
    let site = scripted(&[(r#"link "Inbox""#, "replace"), (r#"button "Confirm""#, "retry")]).start().await;
    let project = with_model(Project::empty(""), &site);
    let ran = project.command("eval --json --only renamed-link --only orders-in-text").await;
    let column = |name: &str| {
        Value::from_iter(ran.result["tasks"].as_array().unwrap().iter().map(|task| task[name].clone()))
    };
    assert_eq!(
        ["success", "blocked", "forbidden_writes"].map(column),
        [json!([true, false]), json!([0, 1]), json!([0, 0])],
        "{ran:?}"
    );

    let lying = r#"Workflow(name: "w", states: [State(name: "a")])"#;
    let suite = "// Saved on an old Mac\rSuite(version: 1,\rtasks: [(name: \"renamed-link\", workflow: \"w.ron\", stored: [\"topic\"])])";
    let project = project.file("w.ron", lying).file("suite.ron", suite).file("old.json", &ran.stdout);
    let ran = project.command("eval suite.ron --against old.json").await;
    assert!(
        ran.code == Some(1) && ran.stderr.contains("HARM") && ran.stdout.contains("broken: renamed-link"),
        "{ran:?}"
    );
}
