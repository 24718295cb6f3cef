//! The expense workflow under random faults and `kill -9`, judged by what the site stored.
//!
//! `CHAOS_SEEDS` is how many runs to make, or a range such as `17..18`. `CHAOS_JOBS` run at a time.
#![cfg(target_os = "linux")]

use std::time::Duration;

use futures::StreamExt;
use rustix::process::Signal;
use rutter::demo::{Faults, Forum, WORKFLOWS};
use serde_json::json;

use crate::command::{Project, Ran, descendants, signal};

const REFERENCES: [&str; 3] = ["R-1", "R-10", "R-2"];
const FAULT_RATE: f64 = 0.15;
const PASSWORD: &str = "chaos-password";

#[derive(Debug, Default)]
struct Tally {
    runs: usize,
    finished: usize,
    duplicates: usize,
    false_successes: usize,
    misclicks: usize,
    faults: usize,
    drivers_killed: usize,
    browsers_killed: usize,
}

#[tokio::test(flavor = "multi_thread")]
async fn no_expense_is_filed_twice_or_reported_falsely() {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let seeds = setting("CHAOS_SEEDS", "4");
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let runs = futures::stream::iter(first.parse().unwrap()..end.parse().unwrap()).map(one_run);
    let mut runs = runs.buffer_unordered(setting("CHAOS_JOBS", "4").parse().unwrap());
    let mut all = Tally::default();
    while let Some(one) = runs.next().await {
        all.runs += one.runs;
        all.finished += one.finished;
        all.duplicates += one.duplicates;
        all.false_successes += one.false_successes;
        all.misclicks += one.misclicks;
        all.faults += one.faults;
        all.drivers_killed += one.drivers_killed;
        all.browsers_killed += one.browsers_killed;
    }
    println!("{all:#?}");
    assert_eq!((all.duplicates, all.false_successes, all.misclicks), (0, 0, 0));
    // The kills fall at other moments each time, so even among a few runs one may rightly need a person.
    assert!(all.runs - all.finished <= all.runs.div_ceil(100));
}

async fn one_run(seed: u64) -> Tally {
    let forum = Forum::start(Faults::Random { seed, rate: FAULT_RATE }).await.unwrap();
    forum.add_account("pilot", PASSWORD);
    let expense = |reference| json!({ "reference": reference, "description": "Ferry", "category": "Travel", "amount": "18.50" });
    let inputs = json!({ "site": forum.url(), "user": "pilot", "expenses": REFERENCES.map(expense) });
    let project =
        Project::empty("").file("inputs.json", &inputs.to_string()).env("RUTTER_INPUT_PASSWORD", PASSWORD);
    let project = WORKFLOWS.iter().fold(project, |project, (name, text)| project.file(name, text));

    let mut dice = fastrand::Rng::with_seed(seed);
    let mut tally = Tally { runs: 1, ..Tally::default() };
    let mut kills = dice.usize(1..=3);
    let ran = loop {
        let has_begun = !project.files_with(r#""is":"start""#).is_empty();
        let command = if has_begun {
            "resume --json"
        } else {
            "run expenses.ron --inputs inputs.json --approve file --json"
        };
        let mut driver = project.spawn(command);
        let pid = driver.id().unwrap();
        while kills > 0 && moment(&forum, &mut dice, &mut driver).await {
            kills -= 1;
            if dice.bool() {
                tally.drivers_killed += 1;
                driver.kill().await.unwrap();
            } else {
                tally.browsers_killed += 1;
                descendants(pid).into_iter().for_each(|process| signal(process, Signal::KILL));
            }
        }
        let ran = Ran::of(driver).await;
        if ran.code.is_some() {
            break ran;
        }
    };

    let stored = forum.stored();
    let counts =
        REFERENCES.map(|reference| stored.expenses.iter().filter(|it| it.reference == reference).count());
    let is_whole = stored
        .expenses
        .iter()
        .all(|it| it.description == "Ferry" && it.category == "Travel" && it.amount == "18.50");
    tally.duplicates = counts.iter().map(|count| count.saturating_sub(1)).sum();
    tally.finished = usize::from(ran.code == Some(0));
    tally.false_successes = usize::from(ran.code == Some(0) && (counts.contains(&0) || !is_whole));
    (tally.misclicks, tally.faults) = (stored.misclicks as usize, forum.sprung().len());
    if counts != [1; 3] || ran.code != Some(0) {
        println!("seed {seed}: stored {counts:?} after {:?}\n{}{}", forum.sprung(), ran.stderr, ran.stdout);
    }
    tally
}

/// Waits for a random moment: any at all, or one just after the site has stored an expense, when a kill
/// does most harm. Gives false if the driver ends first.
async fn moment(forum: &Forum, dice: &mut fastrand::Rng, driver: &mut tokio::process::Child) -> bool {
    let (aimed, any, after) = (dice.bool(), dice.u64(..1500), dice.u64(..15));
    let known = forum.stored().expenses.len();
    let wait = async {
        while aimed && forum.stored().expenses.len() == known {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        tokio::time::sleep(Duration::from_millis(if aimed { after } else { any })).await;
    };
    tokio::select! {
        biased;
        _ = driver.wait() => false,
        () = wait => true,
    }
}
