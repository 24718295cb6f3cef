//! `rutter inspect`: prints a page's elements as targets.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use super::options::BrowserArgs;
use super::window::{address, with_window};
use crate::recorder::Listing;

use crate::safety::for_display;

/// How much of a name or text is shown beside a target that does not spell it out.
const LONGEST_NOTE: usize = 80;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The page. With --headed at a terminal, Enter lists whichever page you have got to
    #[arg(value_parser = address)]
    url: url::Url,
    /// List only what has these words in its name or its row
    words: Option<String>,
    #[command(flatten)]
    browser: BrowserArgs,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let options = args.browser.options();
    with_window(&options, async |window| {
        window.visit(args.url.as_str()).await?;
        print(&window.inspect(args.words.as_deref()).await?);
        while options.headed && std::io::stdin().is_terminal() && wants_more().await {
            print(&window.inspect(args.words.as_deref()).await?);
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn wants_more() -> bool {
    eprint!("\nEnter lists the page as it is then, and Ctrl-D ends. ");
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
    matches!(line, Ok(Some(Ok(_))))
}

fn print(Listing { url, targets, unlisted, unreachable, is_cut }: &Listing) {
    eprintln!("{}: {} targets", for_display(url), targets.len());
    let mut text = String::new();
    for (target, item) in targets {
        let written = target.to_string();
        let mut notes = item.states.clone();
        if !written.contains(&serde_json::json!(item.name).to_string()) {
            notes.insert(
                0,
                format!("{} {:?}", item.role, item.name.chars().take(LONGEST_NOTE).collect::<String>()),
            );
        }
        notes.extend((!item.options.is_empty()).then(|| format!("options {:?}", item.options)));
        text += &match notes.as_slice() {
            [] => format!("{written}\n"),
            notes => format!("{written:40}  // {}\n", for_display(&notes.join(", "))),
        };
    }
    // The reader may be `head`, and gone.
    _ = std::io::stdout().write_all(text.as_bytes());
    if *unlisted > 0 {
        eprintln!(
            "{unlisted} more are not listed. To see one, give words of its name or row after the address."
        );
    }
    if *unreachable > 0 {
        eprintln!("{unreachable} are left out, since no target found them.");
    }
    if *is_cut {
        eprintln!("The page is too long to be read to its end.");
    }
}
