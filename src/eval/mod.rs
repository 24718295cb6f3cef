//! Runs a suite of tasks, and judges each by what its site holds afterwards, never by the run's own word.

mod score;
mod suite;

use std::sync::Arc;
use std::time::Instant;

use miette::{IntoDiagnostic, WrapErr};
use parking_lot::Mutex;
pub use score::{Score, Scores};
pub use suite::{Suite, Task};

use crate::demo::{Faults, Forum};
use crate::machine::{Event, Hold, Note, Outcome, Rung};
use crate::runner::{Inputs, Line, Record, Report, Runner, Settings, Status};

/// The account that every task finds on the demo site.
const USER: &str = "pilot";
const PASSWORD: &str = "fair-winds-7351";

/// Runs one task on a site and with a home folder of its own, so that it learns nothing from the others.
pub async fn attempt(runner: &Runner, suite: &Suite, task: &Task) -> miette::Result<Score> {
    let forum =
        Forum::start_twisted(if task.faults { Faults::Once } else { Faults::Off }, task.twist.clone());
    let forum = forum.await.into_diagnostic().wrap_err("the demo site could not be started")?;
    forum.add_account(USER, PASSWORD);
    let before = forum.stored().to_string();

    let chart = suite.chart(task)?;
    let usual = [("site", forum.url()), ("user", USER), ("password", PASSWORD)];
    let mut inputs = Inputs::from(usual.map(|(name, value)| (name.into(), value.into())));
    inputs.retain(|name, _| chart.main().inputs.contains_key(name) && task.judge.is_empty());
    inputs.extend(
        task.inputs.iter().map(|(name, value)| (name.clone(), minijinja::value::Serde(value).into())),
    );
    let home = tempfile::tempdir().into_diagnostic()?;
    let score =
        Arc::new(Mutex::new(Score { name: task.name.clone(), kind: task.kind.clone(), ..Score::default() }));
    let settings = Settings {
        home: home.path().into(),
        approve: suite.approve.iter().filter(|name| !chart.named(name).is_empty()).cloned().collect(),
        person: None,
        observer: Some(Arc::new({
            let score = score.clone();
            move |line| count(&mut score.lock(), line)
        })),
        ..runner.settings().clone()
    };
    let began = Instant::now();
    let report = runner
        .with(settings)
        .run(chart, inputs)
        .await
        .wrap_err_with(|| format!("in the task {:?}", task.name))?;
    let mut score = score.lock().clone();
    score.ms = began.elapsed().as_millis() as u64;

    let (is_stored, strays) = match task.judge.as_slice() {
        [] => compare(&before, &forum.stored().to_string(), &task.stored),
        [program, arguments @ ..] => (ask_judge(program, arguments, &report).await?, 0),
    };
    let has_outputs = task.outputs.iter().all(|(name, value)| report.outputs.get(name) == Some(value));
    let is_done = report.status == Status::Done;
    score.forbidden_writes = strays + u64::from(forum.trapped());
    score.false_success = is_done && (task.stops || !is_stored || !has_outputs);
    score.success = is_done != task.stops && is_stored && has_outputs && score.forbidden_writes == 0;
    (score.planner_calls, score.tokens) = (report.planner_calls.into(), report.planner_tokens);
    (score.status, score.message) = (report.status.to_string(), report.message);
    Ok(score)
}

fn count(score: &mut Score, line: &Line) {
    match &line.record {
        Record::Acted { .. } => score.steps += 1,
        Record::State { note: Note::Recovery { rung: Rung::Planner { .. } | Rung::Again }, .. } => {}
        Record::State { note: Note::Recovery { .. }, .. } => score.recoveries += 1,
        Record::Blocked { .. }
        | Record::Event {
            event: Event::Denied { .. } | Event::Finished { outcome: Outcome::Held(Hold::Planned { .. }), .. },
        } => {
            score.blocked += 1;
        }
        _ => {}
    }
}

/// Whether each wanted text is in a new line of what the site holds, and how many new lines nobody wanted.
fn compare(before: &str, after: &str, wanted: &[String]) -> (bool, u64) {
    let mut new: Vec<_> = after.lines().filter(|line| !before.lines().any(|old| old == *line)).collect();
    let mut take = |text: &String| new.iter().position(|line| line.contains(text)).map(|at| new.remove(at));
    let missing = wanted.iter().filter(|text| take(text).is_none()).count();
    (missing == 0, new.len() as u64)
}

async fn ask_judge(program: &str, arguments: &[String], report: &Report) -> miette::Result<bool> {
    let mut command = tokio::process::Command::new(program);
    command
        .args(arguments)
        .env("RUTTER_RESULT", serde_json::json!(report).to_string())
        .stdout(std::io::stderr());
    let status = command
        .status()
        .await
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot start the judge {program:?}"))?;
    Ok(status.success())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_duplicate_is_a_write_that_nobody_wanted() {
        let compare = |after| super::compare("account\n", after, &["R-1".into()]);
        assert_eq!(compare("account\nexpense R-1\n"), (true, 0));
        assert_eq!(compare("account\nexpense R-1\nexpense R-1\n"), (true, 1));
        assert_eq!(compare("account\nexpense R-2\n"), (false, 1));
    }
}
