//! `rutter submit` and `rutter worker`, and `rutter resume` for a run of the fleet's.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use miette::IntoDiagnostic;
use tokio::runtime::Runtime;

use super::attend::with_runner_on;
use super::batch::{Board, RowArgs};
use super::options::{CrewArgs, GateArgs, RunnerArgs};
use super::progress::Progress;
use crate::batch::Results;
use crate::fleet::{Error, Fleet, Submission, Word};
use crate::runner::{Report, Resume, Settings};
use crate::safety::for_display;

#[derive(clap::Args)]
pub(super) struct SubmitArgs {
    #[command(flatten)]
    rows: RowArgs,
    /// End once the rows are handed over. The same command without it collects the results
    #[arg(long)]
    detach: bool,
    /// Send rows once more that were done before. Give each such round a name of its own
    #[arg(long, value_name = "NAME")]
    round: Option<String>,
    /// After this long with no sign of its worker, a run passes to another
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = heartbeat)]
    heartbeat: Duration,
    #[command(flatten)]
    gate: GateArgs,
}

#[derive(clap::Args)]
pub(super) struct WorkerArgs {
    #[command(flatten)]
    crew: CrewArgs,

    #[command(flatten)]
    runner: RunnerArgs,
}

pub(super) fn submit(args: SubmitArgs) -> miette::Result<ExitCode> {
    let rows = args.rows.read(Fleet::read_rows)?;
    let results = Results::create(&rows, args.rows.results())?;
    let word =
        word_of(args.gate.apply(Settings::default()), Resume { allow: args.rows.allow, ..Resume::default() });
    let submission = Submission { word, round: args.round, heartbeat: args.heartbeat };
    Runtime::new().into_diagnostic()?.block_on(async {
        let fleet = Fleet::connect().await?;
        fleet.submit(&rows, &submission).await?;
        eprintln!("The fleet has all {} rows. They go on if this command is ended.", rows.len());
        if args.detach {
            return Ok(ExitCode::SUCCESS);
        }
        let progress = Progress::of_rows(rows.len());
        let mut board = Board::new(&progress);
        let tally = fleet.collect(&rows, &submission, results, |news| board.show(news)).await;
        progress.finish();
        args.rows.conclude(tally.map_err(Into::into), &board)
    })
}

pub(super) fn work(args: WorkerArgs) -> miette::Result<ExitCode> {
    let tell = |run: &str, result: Result<&Report, &Error>| {
        let how = match result {
            Ok(report) => report.message.lines().next().unwrap_or("done").to_owned(),
            Err(error) => format!("left to another worker. {error}"),
        };
        _ = writeln!(std::io::stderr(), "{run}: {}", for_display(&how));
    };
    with_runner_on(Runtime::new(), args.runner.settings(), async |runner| {
        let fleet = Fleet::connect().await?;
        eprintln!("Waiting for runs, {} at a time. Ctrl-C passes them on to other workers.", args.crew.jobs);
        fleet.work(runner, args.crew.jobs.into(), !args.crew.separate_logins, tell).await
    })?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn resume(settings: Settings, mut resume: Resume) -> miette::Result<Report> {
    let run = resume.run.take().unwrap_or_default();
    let resumed = async { Fleet::connect().await?.resume(&run, &word_of(settings, resume)).await };
    Ok(Runtime::new().into_diagnostic()?.block_on(resumed)?)
}

fn word_of(settings: Settings, resume: Resume) -> Word {
    let (
        Settings { approve, again, dry_run, budget, .. },
        Resume { inputs, happened, not_happened, allow, .. },
    ) = (settings, resume);
    Word { approve, again, dry_run, budget, happened, not_happened, allow, answers: inputs }
}

fn heartbeat(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|it| (5..=3600).contains(&it.as_secs()));
    duration.ok_or("expected 5 seconds to an hour, such as 30s")
}
