//! `rutter replay`: a recorded run against the machine, and against edited workflows.

use rutter::{Chart, Recording};

use crate::command::Project;
use crate::site::{Site, redirect};

const SHOP: &str = r#"Workflow(name: "shop", timeout: "20s", outputs: ["total"],
    inputs: { "site": Url, "user": Text, "pin": Secret }, defaults: { "user": "ann", "pin": "s3cret-pin" },
    states: [
        State(name: "cart",
            entry: [
                Goto("{{ site }}/"),
                Fill(Field("Name"), "{{ user }}"),
                Fill(Field("PIN"), "{{ pin }}"),
                Read("price", TestId("price")),
                Set("total", "price | number * 2"),
            ],
            on: [On(guard: Expr("total > 500"), to: "dear")]),
        State(name: "rest", expect: After("400ms")),
        State(name: "pay",
            entry: [Irreversible(Click(Button("Pay")), Expr("total < 100"))],
            expect: Appears(Heading("Thanks")),
            on: [On(signal: Appears(Text("Declined")), refused: true, fail: "no")],
            end: true),
        State(name: "dear", entry: [Goto("{{ site }}/offers")]),
    ])"#;

async fn shop() -> Site {
    let form = "<form method=post action=/pay><label>Name <input></label><label>PIN <input></label>\
        <b data-testid=price>$21</b><button>Pay</button></form>";
    let site = Site::new().page("/", form).route("POST /pay", |_| redirect("/thanks"));
    site.page("/thanks", "<h1>Thanks</h1>").start().await
}

#[tokio::test]
async fn an_edit_counts_only_where_it_changes_what_the_run_did() {
    let site = shop().await;
    let project = Project::empty(&site.url).file("flow.ron", SHOP);
    // With a pause in it, so that the journal is the work of two processes.
    project.run("").await.paused("needs approval");
    let journal = project.journal(&project.resume("--approve pay").await.done());
    assert!(!std::fs::read_to_string(&journal).unwrap().contains("s3cret-pin"));
    std::fs::copy(journal, project.path("copy.jsonl")).unwrap();
    let recording = Recording::open(project.path("copy.jsonl")).unwrap();
    assert_eq!(recording.replay().unwrap().difference, None);

    let replay = |from: &str, to: &str| {
        assert!(SHOP.contains(from), "{from}");
        let edited = Chart::load("flow.ron", |_| Ok(SHOP.replace(from, to))).unwrap();
        recording.replay_against(edited).unwrap()
    };
    let dear = r#"State(name: "dear", entry: [Goto("{{ site }}/offers")]),"#;
    let more = format!(r#"{dear} State(name: "more", entry: [Reload]),"#);
    for (from, to, assumptions) in [
        ("    states: [\n", "// Moved.\n\n states: [ /* on */", 0),
        (dear, &more, 0),
        ("/offers", "/sale", 0),
        ("{{ user }}", "{{user | lower}}", 0),
        ("total > 500", "total > 50", 0),
        ("total < 100", "total < 43", 0),
        ("price | number * 2", "2 * (price | number)", 0),
        ("on: [On(guard", r#"on: [On(guard: Expr("total < 0"), fail: "odd"), On(guard"#, 0),
        (r#"Set("total","#, r#"Set("spare", "1"), Set("total","#, 0),
        (r#"on: [On(signal: Appears(Text("Declined")), refused: true, fail: "no")],"#, "", 0),
        (r#"timeout: "20s""#, r#"timeout: "1m""#, 0),
        ("on: [On(signal", r#"on: [On(signal: Appears(Text("Closed")), to: "dear"), On(signal"#, 1),
        ("on: [On(guard", r#"on: [On(guard: Page(Visible(Text("Closed"))), to: "dear"), On(guard"#, 1),
        (
            "outputs:",
            r#"handlers: [Handler(when: Visible(Text("Cookies")), actions: [Reload])], outputs:"#,
            1,
        ),
    ] {
        let replay = replay(from, to);
        assert_eq!((&replay.difference, replay.assumptions.len()), (&None, assumptions), "{to}: {replay}");
    }

    for (from, to, state, line, words) in [
        (r#"Field("Name")"#, r#"Field("User")"#, "cart", 7, r#"Fill(Field("User"), "ann")"#),
        ("{{ user }}", "{{ user | upper }}", "cart", 7, r#"Fill(Field("Name"), "ANN")"#),
        (r#""user": "ann""#, r#""user": "bob""#, "cart", 7, r#""bob""#),
        (r#""pin": Secret"#, r#""pin": Secret, "card": Text"#, "", 1, "`card`"),
        (r#"Fill(Field("PIN"), "{{ pin }}"),"#, "", "cart", 9, "Read("),
        ("number * 2", "number * 3", "cart", 10, "gives 63"),
        ("total > 500", "total > 5", "cart", 12, r#"Expr("total > 5") is true"#),
        (r#"After("400ms")"#, r#"After("1h")"#, "rest", 13, "waiting"),
        (r#"After("400ms")"#, r#"After("1ms")"#, "rest", 13, "completes"),
        (r#"expect: After("400ms")"#, r#"expect: After("400ms"), timeout: "50ms""#, "rest", 13, "gives up"),
        ("total < 100", "total < 10", "pay", 15, "which its guard stops"),
        ("outputs:", "budget: (irreversible: 0), outputs:", "pay", 15, "past the budget"),
        (r#"name: "pay","#, r#"name: "pay", once: "{{ user }}","#, "pay", 14, r#"["ann"]"#),
        ("Thanks", "Thank you", "pay", 16, r#"looks for Appears(Heading("Thank you"))"#),
        ("Declined", "Refused", "pay", 17, "Refused"),
        ("end: true", "end: false", "pay", 14, r#"enters "dear""#),
        (r#"["total"]"#, r#"["price"]"#, "", 1, r#"{"price":"$21"}"#),
    ] {
        let difference = replay(from, to).difference.unwrap_or_else(|| panic!("{to:?} went unnoticed"));
        let place = (difference.state.as_str(), difference.place.clone());
        assert_eq!(place, (state, format!("flow.ron:{line}")), "{to}: {difference}");
        assert!(difference.replayed.contains(words), "{to}: {difference}");
    }
    assert_eq!(site.hits("POST /pay").len(), 1);
}

#[tokio::test]
async fn a_failed_run_replays_and_a_changed_journal_does_not() {
    let flow = r#"Workflow(name: "sums", inputs: { "site": Url }, states: [
        State(name: "add", for_each: ("n", "[1, 2]"), entry: [Set("twice", "n * 2")]),
        State(name: "judge", entry: [Assert(Expr("twice > 9"))]),
    ])"#;
    let project = Project::empty("http://127.0.0.1:9").file("flow.ron", flow);
    let project = project.file("mended.ron", &flow.replace("> 9", "> 3"));
    project.command("replay").await.invalid("no runs");
    let journal = project.journal(&project.run("").await.failed("does not hold"));

    let same = project.command("replay --workflow flow.ron").await;
    assert_eq!((same.code, same.stdout.starts_with("No difference")), (Some(0), true), "{same:?}");
    let mended = project.command("replay --json --workflow mended.ron").await;
    assert_eq!(mended.code, Some(1));
    assert_eq!(mended.result["difference"]["place"], "mended.ron:3");

    let text = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, text.replace(r#"{"value":[1,2]}"#, r#"{"value":[1]}"#)).unwrap();
    let changed = project.command("replay").await;
    assert_eq!(changed.code, Some(1));
    assert!(changed.stdout.contains(r#"enters "add", round 1 of 1"#), "{changed:?}");
    project.resume("").await.invalid("its journal was changed");
    project.command("replay flow.ron").await.invalid("flow.ron");
}
