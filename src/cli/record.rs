//! `rutter record`: opens a window, follows what a person does, and writes it as a workflow.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr, miette};

use super::attend::pause_on_signal;
use super::options::BrowserArgs;
use super::window::{address, with_window};
use crate::browser::Options;

use crate::runner::variable_for;
use crate::safety::for_display;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The page to start on
    #[arg(value_parser = address)]
    url: url::Url,
    /// The workflow to write. It must not exist yet
    #[arg(short, long, value_name = "FILE", default_value = "recorded.ron")]
    out: PathBuf,
    #[command(flatten)]
    browser: BrowserArgs,
}

pub(super) fn execute(Args { url, out, browser }: Args) -> miette::Result<ExitCode> {
    let options = Options { headed: true, ..browser.options() };
    let shown = out.display();
    // Made first, so that nobody finds out only after their work that it cannot be saved.
    let mut file = std::fs::File::create_new(&out)
        .map_err(|why| miette!(help = "name another file with --out", "cannot create {shown}: {why}"))?;
    let name = out.file_stem().unwrap_or_default().to_string_lossy();
    let recorded = with_window(&options, async |window| {
        tokio::spawn(pause_on_signal(window.over.clone()));
        window.record(&url, &name, |words| _ = writeln!(std::io::stderr(), "{}", for_display(words))).await
    });
    let text = recorded.inspect_err(|_| _ = std::fs::remove_file(&out))?;
    let written = file.write_all(text.as_bytes()).into_diagnostic();
    written.wrap_err_with(|| format!("cannot write {shown}, which was to hold:\n{text}"))?;

    let chart = super::check::load(&out)?;

    let needed = chart.main().inputs.iter().filter(|(_, input)| input.default.is_none());
    let needed: String = needed.map(|(name, _)| format!("{}=... ", variable_for(name))).collect();
    eprintln!("Wrote {shown}. Read it, and try it with: {needed}rutter run {shown}");
    Ok(ExitCode::SUCCESS)
}
