//! `rutter runs`: lists the runs in the home folder.

use std::process::ExitCode;

use crate::runner::{Runner, Settings, Summary};
use crate::safety::for_display;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the list as a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let settings = Settings::default();
    let home = settings.home.clone();
    let runs = Runner::new(settings).runs()?;
    let text = match runs.as_slice() {
        _ if args.json => format!("{}\n", serde_json::json!(runs)),
        [] => format!("There are no runs in {}.\n", home.display()),
        runs => table(runs),
    };
    super::output::print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn table(runs: &[Summary]) -> String {
    let row = |run: &Summary| {
        let status = match &run.report {
            _ if run.running => "running".into(),
            Some(report) => report.status.to_string(),
            None => "killed".into(),
        };
        let state = run.report.as_ref().map_or("", |report| &report.state);
        [run.run.clone(), status, for_display(&run.workflow).into(), for_display(state).into()]
    };
    let rows: Vec<_> = [["RUN", "STATUS", "WORKFLOW", "STATE"].map(String::from)]
        .into_iter()
        .chain(runs.iter().map(row))
        .collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let (id, name) = (width(0), width(2));
    let line = |[run, status, workflow, state]: &[String; 4]| {
        format!("{run:id$}  {status:7}  {workflow:name$}  {state}")
    };
    rows.iter().map(|row| line(row).trim_end().to_string() + "\n").collect()
}
