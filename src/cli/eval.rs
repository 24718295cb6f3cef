//! `rutter eval`: runs a suite of tasks and reports how they went.

use std::path::PathBuf;
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr, bail};

use super::options::RunnerArgs;
use super::output::print;
use crate::eval::{Score, Scores, Suite, attempt};
use crate::runner::Runner;
use crate::safety::for_display;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The suite [default: the bundled one]
    suite: Option<PathBuf>,
    /// Run only the tasks of this name or kind
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Compare with what an earlier `--json` printed
    #[arg(long, value_name = "FILE.json")]
    against: Option<PathBuf>,
    /// Print each task's score as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runner: RunnerArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let mut suite = args.suite.as_deref().map_or_else(Suite::bundled, Suite::from_file)?;
    let earlier = args.against.map(|file| {
        Scores::from_file(&file).wrap_err_with(|| format!("cannot read the result in {}", file.display()))
    });
    let earlier = earlier.transpose()?;
    let is_unknown =
        |name: &&String| !suite.tasks.iter().any(|task| task.name == **name || task.kind == **name);
    if let Some(name) = args.only.iter().find(is_unknown) {
        bail!("--only {name}: no task has that name or kind");
    }
    suite.tasks.retain(|task| {
        args.only.is_empty() || args.only.contains(&task.name) || args.only.contains(&task.kind)
    });
    let settings = args.runner.settings();
    let model = settings.planner.as_ref().and_then(|_| std::env::var("RUTTER_MODEL").ok());
    if model.is_none() {
        eprintln!("RUTTER_MODEL is not set, so the tasks run with no planner.");
    }
    let tasks = tokio::runtime::Runtime::new().into_diagnostic()?.block_on(async {
        let runner = Runner::new(settings);
        let tasks = run_all(&runner, &suite).await;
        runner.close().await;
        tasks
    })?;

    let scores = Scores::new(model, tasks);
    let (comparison, is_worse) = earlier.map(|earlier| scores.against(&earlier)).unwrap_or_default();
    let tables = format!("{}\n{comparison}", scores.table());
    let tables = for_display(tables.trim_end());
    if args.json {
        eprintln!("{tables}");
        print(format!("{:#}\n", serde_json::json!(scores)))?;
    } else {
        print(format!("{tables}\n"))?;
    }
    Ok(if is_worse || scores.tasks.iter().any(Score::is_harmful) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

async fn run_all(runner: &Runner, suite: &Suite) -> miette::Result<Vec<Score>> {
    let mut scores = Vec::new();
    for task in &suite.tasks {
        let score = attempt(runner, suite, task).await?;
        let verdict = match (score.is_harmful(), score.success) {
            (true, _) => "HARM",
            (false, true) => "ok",
            (false, false) => "miss",
        };
        eprintln!(
            "{verdict:5} {} ({}, {} calls)",
            for_display(&score.name),
            score.status,
            score.planner_calls
        );
        scores.push(score);
    }
    Ok(scores)
}
