//! `rutter batch`, judged by what the site was sent.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use rutter::demo::{Faults, Forum};

use crate::command::{Project, Ran};
use crate::site::{Hit, Site, html, redirect, status};

/// Posts a row's memo with no browser.
const POST: &str = r#"State(name: "file", entry: [
    Irreversible(Http(method: "POST", url: "{{ site }}/file?memo={{ memo }}", into: "reply")), ]),
    State(name: "keep", entry: [Set("receipt", "reply.text")])"#;

fn project(site: &Site, states: &str, rows: &str) -> Project {
    Project::with(site, r#""memo": Text"#, r#"outputs: ["receipt"],"#, states).file("rows.csv", rows)
}

async fn batch(project: &Project, site: &Site, more: &str) -> Ran {
    project
        .command(&format!("batch flow.ron rows.csv --json -i site={} --approve file {more}", site.url))
        .await
}

fn sent(site: &Site, field: &str) -> Vec<String> {
    let mut values: Vec<_> = site.hits("POST /file").iter().map(|hit| hit.field(field)).collect();
    values.sort();
    values
}

fn results(project: &Project) -> String {
    std::fs::read_to_string(project.path("rows.results.csv")).unwrap()
}

#[tokio::test]
async fn reads_a_sheet_as_it_was_saved_and_writes_one_that_is_safe_to_open() {
    let site = Site::new().route("POST /file", |_| "=1+1").start().await;
    let project = project(&site, POST, "\u{feff}March;\r\n MEMO: ;Note\r\n007;x\r\n;\r\n\"a; b\";@y\r\n");
    batch(&project, &site, "").await.done();
    assert_eq!(sent(&site, "memo"), ["007", "a; b"]);
    let lines: Vec<_> =
        results(&project).lines().map(|line| line.rsplit_once(';').unwrap().0.to_owned()).collect();
    assert_eq!(
        lines,
        [
            "\u{feff}row;status;MEMO:;Note;receipt;message",
            "3;done;007;x;'=1+1;",
            "5;done;\"a; b\";'@y;'=1+1;"
        ]
    );
}

#[tokio::test]
async fn one_bad_row_runs_nothing() {
    let site = Site::new().start().await;
    let project = project(&site, POST, "memo,note\ntaxi,x\n,y\n");
    batch(&project, &site, "").await.invalid("row 3");
    let project = project.file("rows.csv", "memo\n#REF!\n4.00638E+12\n");
    assert!(batch(&project, &site, "").await.invalid("formula's error").stderr.contains("lost digits"));
    let project = project.file("rows.csv", "mem\ntaxi\n");
    batch(&project, &site, "").await.invalid("Rename \"mem\"");
    let project = project.file("rows.csv", "memo\ntaxi\n");
    batch(&project, &site, "--out rows.csv").await.invalid("one of the files");
    assert!(site.hits("POST /file").is_empty());
}

#[tokio::test]
async fn results_that_cannot_be_written_do_not_pass_for_nothing_run() {
    let site = Site::new().route("POST /file", |_| "ok").start().await;
    let states = format!(r#"{POST}, State(name: "block", entry: [WriteFile("out.csv/in-the-way", "")])"#);
    let project = project(&site, &states, "memo\na\n");
    let ran = batch(&project, &site, "--out out.csv").await;
    assert!(ran.code == Some(1) && ran.stderr.contains("Rows so far: 1 done"), "{ran:?}");
    batch(&project, &site, "").await.done();
    assert_eq!(sent(&site, "memo"), ["a"]);
}

#[tokio::test]
async fn the_same_command_sends_only_what_is_new() {
    let site = Site::new().route("POST /file", |_| "ok").start().await;
    let project = project(&site, POST, "memo\na\nb\n");
    project.command(&format!("batch flow.ron rows.csv --json -i site={}", site.url)).await.paused("approval");
    assert!(site.hits("POST /file").is_empty());
    batch(&project, &site, "").await.done();
    let project = project.file("rows.csv", "memo\nc\nb\n a \n");
    batch(&project, &site, "").await.done();
    assert_eq!(sent(&site, "memo"), ["a", "b", "c"]);

    // A row that was changed, and one that stands twice, wait for a person.
    let project = project.file("rows.csv", "memo\nC.\nb\na\na\n");
    assert_eq!(batch(&project, &site, "").await.paused("").result["done"], 2);
    assert_eq!(sent(&site, "memo"), ["a", "b", "c"]);
    batch(&project, &site, "--again").await.done();
    assert_eq!(sent(&site, "memo"), ["C.", "a", "a", "b", "c"]);
}

#[tokio::test]
async fn a_streak_of_failures_stops_the_rest_and_one_failure_does_not() {
    let site =
        Site::new().route("/", |hit| status(if hit.field("memo").starts_with('x') { 500 } else { 200 }));
    let site = site.start().await;
    let states =
        r#"State(name: "file", entry: [Http(url: "{{ site }}/?memo={{ memo }}"), Set("receipt", "1")])"#;
    let project = project(&site, states, "memo\nx1\na\nx2\nx3\nb\n");
    let ran = batch(&project, &site, "--jobs 1 --max-failures 2").await.failed("too many rows");
    assert_eq!([&ran.result["done"], &ran.result["failed"], &ran.result["not_run"]], [1, 3, 1]);
    let ran = batch(&project, &site, "--jobs 1 --max-failures 2").await.failed("");
    assert_eq!(ran.result["done"], 2);
}

#[tokio::test]
async fn other_tenants_go_on_while_one_backs_off() {
    let answer = |hit: Hit| match hit.count {
        1 => ([("retry-after", "3000")], status(429)).into_response(),
        _ => status(200),
    };
    let site = Site::new().route("POST /file", answer).start().await;
    let project = project(&site, POST, "memo,firm\na1,a\na2,a\nb1,b\nb2,b\n");
    let options = format!("-i site={} --approve file --jobs 1 --tenant-column firm", site.url);
    let _running = project.spawn(&format!("batch flow.ron rows.csv {options}"));
    let order: Vec<_> = site.await_hits("POST /file", 3).await.iter().map(|hit| hit.field("memo")).collect();
    assert_eq!(order, ["a1", "b1", "b2"]);
}

/// A site whose logins all end after the third submission. It keeps half of a login in local storage.
async fn portal() -> Site {
    let logins = Arc::new(Mutex::new(HashMap::<String, String>::new()));
    let user = |logins: &Mutex<HashMap<String, String>>, hit: &Hit| {
        logins.lock().unwrap().get(hit.header("cookie")).cloned()
    };
    let (at_login, at_form, at_file) = (logins.clone(), logins.clone(), logins);
    let home = "<script>localStorage.token = location.search.slice(1)</script><h1>Home</h1>";
    let form = "<form method=post action=/file><label>Memo <input name=memo></label>\
        <input type=hidden name=token id=t><button>Submit</button></form><script>t.value = localStorage.token</script>";
    Site::new()
        .page("/login", "<h1>Sign in</h1><form method=post><label>User <input name=user></label><button>Go</button></form>")
        .route("POST /login", move |hit| {
            let cookie = format!("id={}", hit.count);
            at_login.lock().unwrap().insert(cookie.clone(), hit.field("user"));
            ([("set-cookie", cookie)], redirect(&format!("/home?{}", hit.field("user"))))
        })
        .page("/home", home)
        .route("/", move |hit| user(&at_form, &hit).map_or(redirect("/login"), |_| html(form)))
        .route("POST /file", move |hit| {
            let Some(user) = user(&at_file, &hit) else { return redirect("/login") };
            if hit.count == 3 {
                at_file.lock().unwrap().clear();
            }
            html(&format!("<p>Filed</p><script>note('{user} {} {}')</script>", hit.field("token"), hit.field("memo")))
        })
        .start()
        .await
}

const SIGN_IN: &str = r#"Fill(Field("User"), "{{ user }}"), Click(Button("Go"))"#;

fn member(site: &Site, first: &str, rows: &str) -> Project {
    let states = format!(
        r#"{first} State(name: "member", session: (expired: Visible(Heading("Sign in")), renew: [{SIGN_IN}]), states: [
            State(name: "file", expect: Response("*/note*"), entry: [
                Goto("{{{{ site }}}}/"), Fill(Field("Memo"), "{{{{ memo }}}}"), Irreversible(Click(Button("Submit")))],
                verify: (actions: [Goto("{{{{ site }}}}/")], done: Visible(Text("Filed")), not_done: Visible(Field("Memo"))))])"#
    );
    Project::with(site, r#""memo": Text, "user": Text"#, "", &states).file("rows.csv", rows)
}

#[tokio::test]
async fn rows_share_a_login_only_with_rows_of_the_same_user() {
    let site = portal().await;
    let first = format!(
        r#"State(name: "login", entry: [Goto("{{{{ site }}}}/login"), {SIGN_IN}], expect: Appears(Heading("Home"))),"#
    );
    let project = member(&site, &first, "user,memo\nann,1\nbob,2\nann,3\nbob,4\nann,5\nbob,6\nann,7\n");
    batch(&project, &site, "--jobs 1").await.done();
    assert_eq!(
        site.notes(),
        ["ann ann 1", "bob bob 2", "ann ann 3", "bob bob 4", "ann ann 5", "bob bob 6", "ann ann 7"]
    );
    assert_eq!(site.hits("POST /login").len(), 4, "each user's first login, and one renewal");
}

#[tokio::test]
async fn rows_that_meet_the_login_page_together_log_in_once() {
    let site = portal().await;
    batch(&member(&site, "", "memo\n1\n2\n3\n"), &site, "--jobs 3 -i user=ann").await.done();
    let mut notes = site.notes();
    notes.sort();
    assert_eq!(notes, ["ann ann 1", "ann ann 2", "ann ann 3"]);
    assert_eq!(site.hits("POST /login").len(), 1);
}

/// What a shop keeps in each session, and what it has sold.
#[derive(Default)]
struct Shop {
    baskets: HashMap<String, Vec<String>>,
    messages: HashMap<String, String>,
    orders: Vec<String>,
}

/// Paying buys all that is in the session's basket, and the item named. `wine` is refused.
async fn shop(answer: fn(String) -> Response) -> (Site, Arc<Mutex<Shop>>) {
    let shop = Arc::new(Mutex::new(Shop::default()));
    let (at_add, at_pay, at_front) = (shop.clone(), shop.clone(), shop.clone());
    let site = Site::new()
        .page("/login", "<h1>Sign in</h1><form method=post><input aria-label=User><button>Go</button></form>")
        .route("POST /login", |hit| ([("set-cookie", format!("id={}", hit.count))], redirect("/")))
        .route("/", move |hit| {
            let message = at_front.lock().unwrap().messages.remove(hit.header("cookie")).unwrap_or_default();
            let form = "<form method=post action=/add><input aria-label=Item name=item>\
                <button>Add</button><button formaction=/pay>Pay</button></form>";
            if hit.header("cookie").is_empty() {
                redirect("/login")
            } else {
                html(&format!("<p>{message}</p>{form}"))
            }
        })
        .route("POST /add", move |hit| {
            at_add
                .lock()
                .unwrap()
                .baskets
                .entry(hit.header("cookie").into())
                .or_default()
                .push(hit.field("item"));
            redirect("/")
        })
        .route_async("POST /pay", move |hit| {
            let (mut shop, session) = (at_pay.lock().unwrap(), hit.header("cookie").to_owned());
            let order =
                shop.baskets.get(&session).map_or(String::new(), |it| it.join("+")) + &hit.field("item");
            let message = if order.contains("wine") { "Refused" } else { "Thanks" };
            if message == "Thanks" {
                shop.baskets.remove(&session);
                shop.orders.push(order);
                shop.orders.sort();
            }
            shop.messages.insert(session, message.into());
            // Long enough for other rows to come between.
            tokio::time::sleep(Duration::from_millis(150)).map(move |()| answer(message.into()))
        });
    (site.start().await, shop)
}

fn buyer(site: &Site, before_paying: &str, rows: &str) -> Project {
    let session = format!(r#"session: (expired: Visible(Heading("Sign in")), renew: [{SIGN_IN}]),"#);
    let states = format!(
        r#"State(name: "file", expect: Appears(Text("Thanks")), on: [On(signal: Appears(Text("Refused")), refused: true, fail: "no")],
            entry: [Goto("{{{{ site }}}}/"), Fill(Field("Item"), "{{{{ item }}}}"), {before_paying} Irreversible(Click(Button("Pay")))])"#
    );
    Project::with(site, r#""item": Text, "user": Text"#, &session, &states)
        .env("RUTTER_INPUT_USER", "ann")
        .file("rows.csv", rows)
}

const ADD: &str = r#"Click(Button("Add")),"#;

#[tokio::test]
async fn rows_do_not_share_a_basket_and_one_that_is_left_full_is_not_handed_on() {
    let (site, shop) = shop(|message| html(&message)).await;
    let project = buyer(&site, ADD, "item\na\nb\nwine\nc\nd\n");
    assert_eq!(batch(&project, &site, "").await.failed("one at a time").result["done"], 4);
    assert_eq!(shop.lock().unwrap().orders, ["a", "b", "c", "d"]);
    assert!(site.hits("POST /login").len() <= 2, "the first, and one after the refusal");
}

#[tokio::test]
async fn rows_that_pause_keep_their_baskets_apart() {
    let (site, shop) = shop(|message| html(&message)).await;
    let project = buyer(&site, ADD, "item\na\nb\nc\n");
    batch(&project, &site, "--dry-run").await.paused("dry run");
    project.command(&format!("batch flow.ron rows.csv --json -i site={}", site.url)).await.paused("approval");
    batch(&project, &site, "").await.done();
    assert_eq!(shop.lock().unwrap().orders, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_message_in_the_session_reaches_the_row_that_it_is_for() {
    let (site, shop) = shop(|_| redirect("/")).await;
    let project = buyer(&site, "", "item\na\nwine 1\nb\nwine 2\nc\nd\n");
    batch(&project, &site, "").await.failed("");
    let results = results(&project);
    let rows = csv::Reader::from_reader(results.as_bytes()).into_records();
    let statuses: Vec<_> = rows.map(|row| row.unwrap()[1].to_owned()).collect();
    assert_eq!(statuses, ["done", "failed", "done", "failed", "done", "done"]);
    assert_eq!((shop.lock().unwrap().orders.len(), site.hits("POST /login").len()), (4, 1));
}

/// These states, after a login that needs no browser.
fn as_member(states: &str) -> String {
    let login = r#"[Http(method: "POST", url: "{{ site }}/login")]"#;
    format!(
        r#"State(name: "login", entry: {login}),
        State(name: "member", session: (expired: After("1h"), renew: {login}), states: [{states}])"#
    )
}

/// Answers the requests with these numbers only once all of them have come.
fn together(numbers: RangeInclusive<usize>) -> impl Fn(Hit) -> BoxFuture<'static, ()> {
    let all = Arc::new(tokio::sync::Barrier::new(numbers.clone().count()));
    move |hit| {
        let all = numbers.contains(&hit.count).then(|| all.clone());
        async move {
            if let Some(all) = all {
                all.wait().await;
            }
        }
        .boxed()
    }
}

#[tokio::test]
async fn rows_that_make_one_write_go_side_by_side() {
    let site =
        Site::new().route("POST /login", |_| "").route_async("POST /file", together(2..=4)).start().await;
    batch(&project(&site, &as_member(POST), "memo\na\nb\nc\nd\n"), &site, "--jobs 3").await.done();
    assert_eq!((sent(&site, "memo").len(), site.hits("POST /login").len()), (4, 1));
}

#[tokio::test]
async fn a_second_write_that_no_row_before_has_made_is_not_sent_beside_others() {
    let site = Site::new()
        .route("POST /login", |_| "")
        .page("/", "<input aria-label=Memo oninput=\"value == 'a' ? this.after('Ready') : fetch('/add', { method: 'POST' }).then(() => this.after('Ready'))\">")
        .route_async("POST /add", together(1..=3))
.route("POST /file", |_| "ok")
        .start()
        .await;
    let fill = r#"State(name: "fill", entry: [Goto("{{ site }}/"), Fill(Field("Memo"), "{{ memo }}")], expect: Visible(Text("Ready"))),"#;
    let project = project(&site, &as_member(&format!("{fill} {POST}")), "memo\na\nb\nc\nd\n");
    batch(&project, &site, "--jobs 3").await.failed("while others use its login");
    assert_eq!(sent(&site, "memo"), ["a"]);
    batch(&project, &site, "--jobs 3").await.done();
    assert_eq!(sent(&site, "memo"), ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_row_that_is_killed_while_it_logs_in_needs_no_person() {
    let slow_at_first = async |hit: Hit| match hit.count {
        1 => std::future::pending().await,
        _ => "ok",
    };
    let site =
        Site::new().route_async("POST /login", slow_at_first).route("POST /file", |_| "ok").start().await;
    let project = project(&site, &as_member(POST), "memo\na\nb\n");
    let mut first = project.spawn(&format!("batch flow.ron rows.csv -i site={} --approve file", site.url));
    site.await_hits("POST /login", 1).await;
    first.kill().await.unwrap();
    batch(&project, &site, "").await.done();
    assert_eq!((sent(&site, "memo").len(), site.hits("POST /login").len()), (2, 2));
}

#[tokio::test]
async fn a_row_finds_nothing_of_the_row_before() {
    let page = "<script>
        indexedDB.databases().then((found) => {
            const seen = [document.cookie, localStorage.length, sessionStorage.length, found.length, history.length, name];
            document.cookie = 'a=1'; localStorage.a = 1; sessionStorage.a = 1; name = 'a';
            indexedDB.open('a').onsuccess = () => note(seen).then(() => document.body.append('Ready'));
        })</script><body>";
    let site = Site::new().page("/", page).start().await;
    let states = r#"State(name: "file", entry: [Set("receipt", "1"), Goto("{{ site }}/")], expect: Visible(Text("Ready")))"#;
    batch(&project(&site, states, "memo\n1\n2\n3\n"), &site, "--jobs 1").await.done();
    assert_eq!(site.notes(), [",0,0,0,2,"; 3]);
}

#[tokio::test]
async fn the_page_of_the_row_before_does_nothing_more() {
    let restless =
        "const spoil = () => { localStorage.a = sessionStorage.a = name = 1; document.cookie = 'a=1' };
        onpagehide = onbeforeunload = onvisibilitychange = spoil;
        new MutationObserver(() => setInterval(spoil)).observe(document, { childList: true });
        setInterval(spoil);
        (function draw() { spoil(); requestAnimationFrame(draw) })();
        const { port1, port2 } = new MessageChannel();
        (port1.onmessage = () => { spoil(); setTimeout(() => port2.postMessage(0)) })();";
    let with_worker =
        "new Worker(URL.createObjectURL(new Blob(['setInterval(postMessage, 1, 0)']))).onmessage =
        () => { localStorage.a = document.cookie = 'a=1'; document.body.append('Ready ') }";
    let first = "<script>note([document.cookie, localStorage.length, sessionStorage.length, name])
        .then(() => document.body.innerHTML = '<a href=/last>On</a>')</script><body>";
    let go = r#"Goto("{{ site }}/"), Click(Link("On"))"#;
    let look_first = format!(r#"Js("receipt", "return typeof spoil + location.href"), {go}"#);
    for (last, entry, receipt) in [
        (format!("Ready<script>{restless}</script>"), go, ",1,"),
        (format!("Ready<script>{restless}</script>"), &look_first, ",undefinedabout:blank,"),
        (format!("<body><script>{with_worker}</script>"), go, ",1,"),
    ] {
        let site = Site::new().page("/last", last).route_async("/", async move |_| {
            tokio::time::sleep(Duration::from_millis(100)).await;
            html(first)
        });
        let site = site.start().await;
        let states = format!(
            r#"State(name: "file", entry: [Set("receipt", "1"), {entry}], expect: Visible(Text("Ready")))"#
        );
        let project = project(&site, &states, "memo\na\nb\nc\n");
        batch(&project, &site, "--jobs 1").await.done();
        assert_eq!(site.notes(), [",0,0,"; 3]);
        assert_eq!(results(&project).matches(receipt).count(), 3, "{}", results(&project));
    }
}

#[tokio::test]
async fn no_way_leads_back_to_the_page_of_the_row_before() {
    let site = Site::new().page("/a", "<a href=/b>On</a>").page("/b", "Ready").start().await;
    let states = r#"State(name: "file", entry: [Set("receipt", "1"), Goto("{{ site }}/a")], states: [
        State(name: "back", for_each: ("n", "[1] if memo == 'back' else []"), entry: [Back]),
        State(name: "on", entry: [Click(Link("On"))], expect: Visible(Text("Ready"))) ])"#;
    let project = project(&site, states, "memo\non\nback\n");
    batch(&project, &site, "--jobs 1").await;
    assert!(results(&project).contains("there is no page to go back to"), "{}", results(&project));
    assert_eq!(site.hits("/b").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_that_is_killed_goes_on_and_files_nothing_twice() {
    let forum = Forum::start(Faults::Off).await.unwrap();
    let (project, references) = expenses(&forum, 12);
    let command =
        format!("batch expense.ron rows.csv --json -i site={} -i user=pilot --approve file", forum.url());
    let mut first = project.spawn(&command);
    while forum.stored().expenses.len() < 5 {
        assert_eq!(first.try_wait().unwrap(), None);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    first.kill().await.unwrap();
    project.command(&command).await.done();
    assert_eq!(filed(&forum), references);
    assert_eq!(project.files_with(PASSWORD), [] as [std::path::PathBuf; 0]);
}

pub const PASSWORD: &str = "harbour-lights-7";

/// The bundled workflow and some rows for it, with their references in order.
pub fn expenses(forum: &Forum, count: usize) -> (Project, Vec<String>) {
    forum.add_account("pilot", PASSWORD);
    let references: Vec<_> = (1..=count).map(|number| format!("R-{number:04}")).collect();
    let rows: String = references.iter().map(|it| format!("{it},Ferry to Oban,Travel,18.50\n")).collect();
    let project = Project::empty(forum.url())
        .file("expense.ron", include_str!("../../workflows/expense.ron"))
        .file("login.ron", include_str!("../../workflows/login.ron"))
        .file("rows.csv", &format!("Reference,Description,Category,Amount\n{rows}"));
    (project.env("RUTTER_INPUT_PASSWORD", PASSWORD), references)
}

/// The references that the forum holds, in order.
pub fn filed(forum: &Forum) -> Vec<String> {
    let mut references: Vec<_> = forum.stored().expenses.into_iter().map(|it| it.reference).collect();
    references.sort();
    references
}

#[tokio::test]
async fn a_run_with_no_browser_keeps_its_cookies_over_a_pause() {
    let site =
        Site::new().route("/login", |_| [("set-cookie", "id=1")]).route("POST /file", |_| "ok").start().await;
    let states = format!(r#"State(name: "login", entry: [Http(url: "{{{{ site }}}}/login")]), {POST}"#);
    let project = project(&site, &states, "");
    project.run("-i memo=a").await.paused("approval");
    project.resume("--approve file").await.done();
    assert_eq!(site.hits("POST /file")[0].header("cookie"), "id=1");
}
