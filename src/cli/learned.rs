//! `rutter learned`: shows a workflow's learned plans as a diff, and writes them into it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use miette::{IntoDiagnostic, WrapErr, miette};

use crate::chart::Chart;
use crate::planner::{accept, diff};
use crate::runner::{Settings, chart_of, files_of, lessons};
use crate::safety::for_display;
use crate::store::{Home, Learned, Shelf};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The workflow
    file: PathBuf,
    /// Write the plans into the workflow. From then on they are trusted like the rest of it
    #[arg(long)]
    accept: bool,
    /// Delete the plans
    #[arg(long, conflicts_with = "accept")]
    forget: bool,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let mut chart = Chart::from_file(&args.file)?;
    let home = Settings::default().home;
    let mut stored =
        if home.exists() { lessons(&Home::open(&home)?, &chart, Shelf::Working)? } else { Vec::new() };
    if args.forget {
        stored.iter().try_for_each(|(path, _)| Learned::forget(path))?;
        eprintln!("Plans deleted: {}", stored.len());
        return Ok(ExitCode::SUCCESS);
    }
    let before = files_of(&chart);
    let (mut after, mut taken) = (before.clone(), Vec::new());
    // A handler is found by the action that it is for, so it goes in before that is replaced.

    stored.sort_by_key(|(_, plan)| plan.as_ref().is_ok_and(|plan| plan.replaces));
    for (path, plan) in stored {
        let edited = plan.and_then(|plan| {
            let (file, text) = accept(&chart, &plan).ok_or("the workflow no longer has its step")?;
            let mut files = after.clone();
            files.insert(file.into(), text);
            Ok((chart_of(&files).map_err(|problems| problems.to_string())?, files))
        });
        match edited {
            Ok(edited) => {
                (chart, after) = edited;
                taken.push(path);
            }
            Err(why) => eprintln!("{} is left out: {}", path.display(), for_display(&why)),
        }
    }
    for (file, text) in after.iter().filter(|(file, text)| before[*file] != **text) {
        super::output::print(&*for_display(&diff(file, &before[file], text)))?;
        if args.accept {
            rewrite(Path::new(file), text).wrap_err_with(|| format!("cannot write {file}"))?;
        }
    }
    match taken.len() {
        0 => eprintln!("Nothing has been learned about {}", args.file.display()),
        count if args.accept => {
            taken.iter().try_for_each(|path| Learned::forget(path))?;
            eprintln!("Plans written into the workflow: {count}");
        }
        _ => eprintln!("To write this into the workflow: rutter learned {} --accept", args.file.display()),
    }
    Ok(ExitCode::SUCCESS)
}

/// Replaces a file in one step, and keeps its line ends, its byte order mark and its permissions.
fn rewrite(file: &Path, text: &str) -> miette::Result<()> {
    let file = file.canonicalize().into_diagnostic()?;
    let old = std::fs::read(&file).into_diagnostic()?;
    let old = str::from_utf8(&old).map_err(|_| miette!("it is not UTF-8, and would change its encoding"))?;
    let mark = if old.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| old.contains(end)).unwrap_or("\n");
    crate::load::replace(&file, &format!("{mark}{}", text.replace('\n', line_end))).into_diagnostic()
}
