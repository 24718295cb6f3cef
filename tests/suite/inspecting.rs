//! `rutter inspect`, judged by running what it prints.

use crate::command::Project;
use crate::site::Site;

/// Each element that has to be listed has its place in reading order as `data-n`, which no target can use.
const PAGE: &str = r##"
<nav><a href="#" data-n=1>Help</a></nav>
<main>
<h1 data-n=2>Say "{{ 7*7 }}" \ {% raw %}</h1>
<a href="#" data-n=3>Help</a>
<button data-n=4>Save *</button> <button data-n=5>Save all</button> <button data-n=6>Save</button>
<label>Email <input data-n=7 required></label>
<input placeholder=Search data-n=8> <input name=q data-n=9> <input data-n=10> <input data-n=11>
<label>Size <select data-n=12><option>S<option>L</select></label>
<table>
  <tr><td data-n=13>INV-1<td><button data-n=14>Open</button>
  <tr><td data-n=15>INV-10<td><button data-n=16>Open</button>
</table>
<div class=card><h2 data-n=17>Basic</h2><button data-n=18>Choose</button></div>
<div class=card><h2 data-n=19>Pro</h2><button data-n=20>Choose</button></div>
<fieldset><legend data-n=21>Billing</legend><label>City <input data-n=22></label></fieldset>
<fieldset><legend data-n=23>Delivery</legend><label>City <input data-n=24></label></fieldset>
<button data-n=25><svg width=9 height=9></svg></button> <button data-n=26><svg width=9 height=9></svg></button>
<div onclick="" style="cursor: pointer"><span data-n=27>削除する</span></div>
<p id=host></p>
<iframe src="{other}/frame?29"></iframe> <iframe src="{other}/frame?31"></iframe>
<button hidden>Secret door</button>
</main>
<script>host.attachShadow({ mode: 'closed' }).innerHTML = '<button data-n=28>Save</button>'</script>"##;

const FRAME: &str = "<button>Save</button> <label>Email <input></label><script>
    document.querySelectorAll('button,input').forEach((it, n) => it.dataset.n = +location.search.slice(1) + n)
</script>";

fn targets(listing: &str) -> Vec<&str> {
    listing.lines().filter_map(|line| line.split("  //").next()).map(str::trim_end).collect()
}

#[tokio::test]
async fn each_target_finds_its_own_element() {
    let site = Site::new().page("/", PAGE).page("/frame", FRAME).start().await;
    let listed = Project::empty("").command(&format!("inspect {}", site.url)).await;
    assert_eq!(listed.code, Some(0), "{listed:?}");
    insta::assert_snapshot!(listed.stdout);

    let read =
        |target: &&str| format!(r#"Read("n", {target}, Attr("data-n")), Set("all", "all + [n | int]"),"#);
    let reads: String = targets(&listed.stdout).iter().map(read).collect();
    let state = format!(r#"State(name: "read", entry: [Goto("{{{{ site }}}}"), Set("all", "[]"), {reads}])"#);
    let ran = Project::with(&site, "", r#"outputs: ["all"],"#, &state).run("").await.done();
    assert_eq!(ran.result["outputs"]["all"], serde_json::json!(Vec::from_iter(1..=32)));
}

#[tokio::test]
async fn a_long_list_is_cut_short_and_words_reach_any_row() {
    let rows: String = (1..=1000).map(|n| format!("<tr><td>INV-{n}<td><button>Open</button>")).collect();
    let site = Site::new().page("/", format!("<table>{rows}</table><button>Export</button>")).start().await;
    let listed = Project::empty("").command(&format!("inspect {}", site.url)).await;
    assert_eq!(targets(&listed.stdout).split_off(60), [r#"Button("Export")"#]);
    assert!(listed.stderr.contains("1940 more are not listed"), "{listed:?}");
    let found = Project::empty("").command(&format!("inspect {} inv-777", site.url)).await;
    assert_eq!(targets(&found.stdout)[1..], [r#"Within(Having(Role("row"), "INV-777"), Button("Open"))"#]);
}

#[tokio::test]
async fn a_bad_address_or_an_existing_file_is_refused() {
    let project = Project::empty("").file("mine.ron", "precious");
    project.command("inspect example.com").await.invalid("starts with http://");
    project.command("record http://127.0.0.1/ -o mine.ron").await.invalid("cannot create mine.ron");
    assert_eq!(std::fs::read_to_string(project.path("mine.ron")).unwrap(), "precious");
    let project = project.env("RUTTER_BROWSER", "/no/browser");
    project.command("record http://127.0.0.1/").await.invalid("there is no browser");
    assert!(!project.path("recorded.ron").exists());
}
