//! What earlier releases have stored still opens. Each folder of `tests/stored` was written by the release that
//! brought its format, and is never changed.

use crate::command::Project;
use crate::site::{Site, status};

fn copy_of(version: &str, site: &str) -> Project {
    let folder = format!("{}/tests/stored/{version}", env!("CARGO_MANIFEST_DIR"));
    let project = Project::empty(site).env("RUTTER_HOME", "home");
    for file in glob::glob(&format!("{folder}/**/*")).unwrap().map(Result::unwrap).filter(|it| it.is_file()) {
        let copy = project.path(file.strip_prefix(&folder).unwrap().to_str().unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
    project
}

#[tokio::test]
async fn a_home_folder_of_format_1_opens_whole() {
    let site = Site::new().route("/", |_| status(204)).start().await;
    let project = copy_of("1", &site.url);
    let runs: Vec<_> = std::fs::read_dir(project.path("home/runs")).unwrap().map(Result::unwrap).collect();
    assert_eq!(runs.len(), 3);
    for run in runs {
        let replayed = project.command(&format!("replay {}", run.file_name().display())).await;
        assert_eq!(replayed.code, Some(0), "{}{}", replayed.stdout, replayed.stderr);
    }

    assert_eq!(project.resume("-i answer=no").await.done().result["outputs"]["answer"], "no");
    let options = format!("-i site={} --tenant portal --approve book --json", site.url);
    project.command(&format!("run books.ron -i entry=first {options}")).await.paused("Anything else?");
    assert!(site.hits("POST /book").is_empty(), "the ledger has forgotten");
    // The row is known by its inputs, and it is done, so nothing goes to the site that it had then.
    let batch = "batch books.ron rows.csv -i site=http://127.0.0.1:18790 --tenant portal --json";
    assert_eq!(project.command(batch).await.result["done"], 1);
    assert_eq!(std::fs::read_dir(project.path("home/runs")).unwrap().count(), 4, "the row was run again");

    assert!(project.command("learned visit.ron").await.stdout.contains(r#"Click(Button("Continue"))"#));
    let flow = r#"Workflow(name: "call", inputs: { "site": Url }, states: [
        State(name: "get", entry: [Http(method: "GET", url: "{{ site }}/")])])"#;
    project.file("flow.ron", flow).run("--login saved --tenant portal").await.done();
    assert_eq!(site.hits("/")[0].header("cookie"), "sid=kept");
}
