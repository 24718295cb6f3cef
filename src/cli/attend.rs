//! What `run`, `resume`, `undo` and `demo` have in common: progress, questions, Ctrl-C and the result.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use miette::IntoDiagnostic;

use super::progress::Progress;
use crate::runner::{CancellationToken, Error, Report, Runner, Settings, Status};
use crate::safety::for_display;

/// The exit code of a run that waits for a person.
const PAUSED: u8 = 3;

/// Does some work with a runner that shows its progress, and that Ctrl-C pauses.
pub(super) fn attend<T>(
    mut settings: Settings,
    work: impl AsyncFnOnce(&Runner) -> Result<T, Error>,
) -> miette::Result<T> {
    let progress = Arc::new(Progress::new());
    settings.person = progress.clone().person();
    settings.observer = Some(Arc::new({
        let progress = progress.clone();
        move |line| progress.show(line)
    }));
    let result = with_runner(settings, work);
    progress.finish();
    result
}

/// Does some work with a runner that Ctrl-C pauses.
pub(super) fn with_runner<T, E: Into<miette::Report>>(
    settings: Settings,
    work: impl AsyncFnOnce(&Runner) -> Result<T, E>,
) -> miette::Result<T> {
    with_runner_on(tokio::runtime::Builder::new_current_thread().enable_all().build(), settings, work)
}

pub(super) fn with_runner_on<T, E: Into<miette::Report>>(
    runtime: std::io::Result<tokio::runtime::Runtime>,
    settings: Settings,
    work: impl AsyncFnOnce(&Runner) -> Result<T, E>,
) -> miette::Result<T> {
    runtime.into_diagnostic()?.block_on(async {
        tokio::spawn(pause_on_signal(settings.interrupt.clone()));
        let runner = Runner::new(settings);
        let result = work(&runner).await;
        runner.close().await;
        result.map_err(Into::into)
    })
}

/// The first signal pauses the run. The second ends the process, which is as safe as any other kill.
pub(super) async fn pause_on_signal(interrupt: CancellationToken) {
    stop_requested().await;
    interrupt.cancel();
    stop_requested().await;
    std::process::exit(130);
}

pub(super) async fn stop_requested() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        tokio::select! {
            _ = terminate.recv() => return,
            _ = tokio::signal::ctrl_c() => return,
        }
    }
    _ = tokio::signal::ctrl_c().await;
}

/// Prints a run's result, and gives its exit code. A reader that has gone away does not change that.
pub(super) fn conclude(report: &Report, json: bool) -> ExitCode {
    let mut stdout = std::io::stdout().lock();
    if json {
        _ = writeln!(stdout, "{}", serde_json::json!(report));
    } else {
        let verdict = if report.message.is_empty() {
            format!("Done: run {}", report.run)
        } else {
            report.message.clone()
        };
        _ = writeln!(std::io::stderr(), "{verdict}");
        for (name, value) in &report.outputs {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            _ = writeln!(stdout, "{name}: {}", for_display(&value));
        }
    }
    exit_code(report.status)
}

pub(super) fn exit_code(status: Status) -> ExitCode {
    match status {
        Status::Done => ExitCode::SUCCESS,
        Status::Failed => ExitCode::FAILURE,
        Status::Paused => ExitCode::from(PAUSED),
    }
}
