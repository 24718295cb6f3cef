//! The docs: their workflows load, their links lead somewhere, and the tutorial works. Their Rust is in doctests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use rutter::Chart;
use rutter::demo::{Faults, Forum};

use crate::command::Project;

fn pages() -> BTreeMap<PathBuf, String> {
    let root = env!("CARGO_MANIFEST_DIR");
    let paths = ["*.md", "docs/*.md"].map(|pattern| glob::glob(&format!("{root}/{pattern}")).unwrap());
    let paths = paths.into_iter().flatten().map(|path| path.unwrap().canonicalize().unwrap());
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The fenced blocks of a page: the text before each, its language and its content.
pub fn blocks(page: &str) -> Vec<[&str; 3]> {
    let parts: Vec<_> = page.split("```").collect();
    let pairs = parts.chunks_exact(2).filter_map(|pair| Some((pair[0], pair[1].split_once('\n')?)));
    pairs.map(|(before, (tag, text))| [before, tag, text]).collect()
}

// Stand-ins for the functions that extending.md defines.
#[rutter::guard]
fn affordable(amount: f64) -> bool {
    amount <= 100.0
}

#[rutter::action(irreversible)]
fn book(payee: &str, amount: f64) -> std::io::Result<String> {
    Ok(format!("{payee}: {amount}"))
}

#[test]
fn every_workflow_loads() {
    let mut count = 0;
    for (path, page) in pages() {
        for [_, _, text] in blocks(&page).into_iter().filter(|[_, tag, _]| *tag == "ron") {
            let source = match text.split('(').next().unwrap() {
                "Scenario" => continue,
                "State" => {
                    let inputs = r#"{ "site": Url, "invoice": Text, "number": Text }"#;
                    format!(r#"Workflow(name: "part", inputs: {inputs}, states: [{text}])"#)
                }
                _ => text.into(),
            };
            let login = r#"Workflow(name: "login", states: [State(name: "in")])"#;
            let read = |file: &str| Ok(if file == "flow.ron" { source.clone() } else { login.into() });
            let chart = Chart::load("flow.ron", read).unwrap_or_else(|errors| panic!("{path:?}: {errors}"));
            // That page shows a warning on purpose.
            let is_clean = chart.warnings().is_empty() || path.ends_with("extending.md");
            assert!(is_clean, "{path:?}: {}", chart.warnings());
            count += 1;
        }
    }
    assert!(count >= 8);
}

#[test]
fn every_link_leads_somewhere() {
    let (pages, link) = (pages(), Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap());
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, page) in &pages {
        for found in link.captures_iter(page) {
            let file =
                if found[1].is_empty() { path.clone() } else { path.with_file_name(Path::new(&found[1])) };
            let file = file.canonicalize().unwrap_or_else(|_| panic!("{path:?}: no file for {}", &found[0]));
            let is_there = |wanted: regex::Match| {
                pages[&file].lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            assert!(found.get(2).is_none_or(is_there), "{path:?}: no heading for {}", &found[0]);
        }
    }
}

#[tokio::test]
async fn the_tutorial_files_three_expenses() {
    let forum = Forum::start(Faults::Off).await.unwrap();
    forum.add_account("pilot", "fair-winds");
    let mut project =
        Project::empty("").env("RUTTER_INPUT_SITE", forum.url()).env("RUTTER_INPUT_PASSWORD", "fair-winds");
    for [before, tag, text] in blocks(include_str!("../../docs/tutorial.md")).into_iter().skip(1) {
        if tag != "sh" {
            project = project.file(before.rsplit('`').nth(1).unwrap(), text);
            continue;
        }
        for line in text.replace("$RUTTER_INPUT_SITE", forum.url()).replace('"', "").lines() {
            let ran = project.command(line.strip_prefix("rutter ").unwrap()).await;
            assert_eq!(
                ran.code,
                Some(if line.ends_with("--dry-run") { 3 } else { 0 }),
                "{line}\n{}",
                ran.stderr
            );
        }
    }
    let mut filed: Vec<_> = forum.stored().expenses.into_iter().map(|expense| expense.reference).collect();
    filed.sort();
    assert_eq!(filed, ["R-1", "R-2", "R-3"]);
}
