//! `rutter demo`: starts the bundled forum, runs the bundled workflows against it, and shows what it stored.

use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr};

use super::attend::{attend, conclude, stop_requested};
use super::options::RunnerArgs;
use crate::chart::Chart;
use crate::demo::{API_TOKEN, Faults, Forum, TEST_CARD, TOTP_KEY, WORKFLOWS};
use crate::runner::{Error, Inputs, Report, Runner, Settings, Status};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Make the site misbehave in six ways, and file some expenses too
    #[arg(long)]
    faults: bool,
    /// Run nothing: keep the site up until Ctrl-C, for workflows of your own
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    runner: RunnerArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    // The site has threads of its own, as any other would.
    let server = tokio::runtime::Runtime::new().into_diagnostic()?;
    let forum = server.block_on(Forum::start(if args.faults { Faults::Once } else { Faults::Off }));
    let forum = forum.into_diagnostic().wrap_err("the demo site could not be started")?;
    eprintln!("The demo forum is at {}", forum.url());
    if args.serve {
        server.block_on(serve(&forum));
        return Ok(ExitCode::SUCCESS);
    }
    let settings = Settings {
        // The site is new each time, whatever its port. The ledger must not take it for an earlier one.
        tenant: Some(format!("demo {:x}", fastrand::u64(..))),
        approve: vec!["member".into()],
        ..args.runner.settings()
    };
    let report = attend(settings, async |runner| visit(runner, &forum, args.faults).await)?;
    let code = conclude(&report, false);
    println!("\nWhat the server stored:\n{}", forum.stored());
    if args.faults {
        let sprung: Vec<_> = forum.sprung().iter().map(ToString::to_string).collect();
        println!("What it did to get in the way:\n  {}", sprung.join("\n  "));
    }
    Ok(code)
}

async fn serve(forum: &Forum) {
    const PASSWORD: &str = "fair-winds";
    ["pilot", "mate"].into_iter().for_each(|name| forum.add_account(name, PASSWORD));
    forum.require_code("mate");
    eprintln!("Its accounts are pilot, and mate who needs a one-time code. Ctrl-C ends it.");
    eprintln!("Paste these inputs into another terminal:\n");
    let origins = [("SITE", forum.url()), ("PAYMENTS", forum.payments_url())];
    let secrets = [("PASSWORD", PASSWORD), ("KEY", TOTP_KEY), ("CARD", TEST_CARD), ("TOKEN", API_TOKEN)];
    origins.iter().chain(&secrets).for_each(|(name, value)| println!("export RUTTER_INPUT_{name}={value}"));
    println!();
    stop_requested().await;
    println!("\nWhat the server stored:\n{}", forum.stored());
}

async fn visit(runner: &Runner, forum: &Forum, with_expenses: bool) -> Result<Report, Error> {
    let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(20).collect();
    let mut inputs = Inputs::from(
        [("site", forum.url()), ("user", "pilot"), ("password", &password)]
            .map(|(name, value)| (name.into(), value.into())),
    );
    let report = runner.run(bundled("forum.ron")?, inputs.clone()).await?;
    if !with_expenses || report.status != Status::Done {
        return Ok(report);
    }
    let expenses = serde_json::json!([
        { "reference": "R-1", "description": "Ferry", "category": "Travel", "amount": "18.50" },
        { "reference": "R-2", "description": "Harbour inn", "category": "Lodging", "amount": "92.00" },
        { "reference": "R-3", "description": "Supper", "category": "Meals", "amount": "24.80" },
    ]);
    inputs.insert("expenses".into(), minijinja::value::Serde(expenses).into());
    runner.run(bundled("expenses.ron")?, inputs).await
}

fn bundled(file: &str) -> Result<Chart, Error> {
    let read =
        |file: &str| WORKFLOWS.iter().find(|(name, _)| *name == file).map(|(_, text)| text.to_string());
    Ok(Chart::load(file, |file| read(file).ok_or("it is not bundled".into()))?)
}
