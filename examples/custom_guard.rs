//! A guard and an action in Rust, for the workflow in `custom_guard.ron`.
//!
//! ```sh
//! cargo run --example custom_guard                                      # against the demo site
//! cargo run --example custom_guard -- check examples/custom_guard.ron   # or any other command of rutter's
//! ```

use std::io::Write;
use std::process::ExitCode;

use rutter::demo::{Faults, Forum};
use rutter::{Chart, Inputs, Runner, Settings, Status};

#[derive(serde::Deserialize)]
enum Category {
    Travel,
    Meals,
    Lodging,
    Supplies,
}

/// Whether the firm pays for it.
#[rutter::guard]
fn within_policy(category: Category, amount: f64) -> bool {
    match category {
        Category::Meals | Category::Supplies => amount <= 40.0,
        Category::Travel | Category::Lodging => amount <= 150.0,
    }
}

/// Adds a line to a list for someone to look at.
#[rutter::action(writes)]
fn refer(list: &str, reference: &str) -> std::io::Result<()> {
    writeln!(std::fs::File::options().create(true).append(true).open(list)?, "{reference}")
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    // This one call is all that a program needs to have every command, with its own guards and actions.
    if std::env::args_os().len() > 1 {
        return Ok(rutter::cli::main());
    }
    demonstrate()
}

#[tokio::main]
async fn demonstrate() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let forum = Forum::start(Faults::Off).await?;
    forum.add_account("pilot", "fair winds");
    let (home, list) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
    let runner = Runner::new(Settings {
        home: home.path().into(),
        approve: vec!["file".into()],
        ..Settings::default()
    });

    let chart = Chart::from_file(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/custom_guard.ron"))?;
    let inputs =
        [("site", forum.url()), ("password", "fair winds"), ("list", &list.path().to_string_lossy())];
    let report =
        runner.run(chart, Inputs::from(inputs.map(|(name, value)| (name.into(), value.into())))).await?;
    runner.close().await;
    if report.status != Status::Done {
        return Err(report.message.into());
    }
    println!("What the server stored:\n{}\nReferred: {}", forum.stored(), std::fs::read_to_string(list)?);
    Ok(ExitCode::SUCCESS)
}
