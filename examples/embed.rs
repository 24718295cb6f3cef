//! rutter as a library: runs a workflow against the demo site, and decides on approvals in code.
//!
//! ```sh
//! cargo run --example embed
//! ```

use std::sync::Arc;

use rutter::demo::{Faults, Forum};
use rutter::{Chart, Inputs, Person, Runner, Settings, Status};

/// Stands where a person at a terminal would. Yours could ask in a chat, or look up a rule.
struct Moderator;

impl Person for Moderator {
    fn approves(&self, state: &str, action: &str) -> bool {
        println!("{state} asks for: {action}");
        !action.contains("http://spam")
    }

    fn answers(&self, _question: &str) -> Option<String> {
        None
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let forum = Forum::start(Faults::Off).await?;
    // A real program keeps its home folder: the ledger in it is what prevents a second post.
    let home = tempfile::tempdir()?;
    let runner = Runner::new(Settings {
        home: home.path().into(),
        person: Some(Arc::new(Moderator)),
        ..Settings::default()
    });

    let chart = Chart::from_file(concat!(env!("CARGO_MANIFEST_DIR"), "/workflows/forum.ron"))?;
    let inputs =
        Inputs::from([("site".into(), forum.url().into()), ("password".into(), "fair winds".into())]);
    // An error means that nothing was run. How the run ended is in the report.
    let report = runner.run(chart, inputs).await?;
    runner.close().await;
    if report.status != Status::Done {
        return Err(report.message.into());
    }
    println!("The topic is at {}\n\nWhat the server stored:\n{}", report.outputs["topic"], forum.stored());
    Ok(())
}
