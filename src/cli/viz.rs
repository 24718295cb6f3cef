//! `rutter viz`: draws a workflow.

use std::io::{ErrorKind, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use miette::{Context, IntoDiagnostic, bail, miette};

use crate::chart::Chart;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The workflow file
    file: PathBuf,
    /// What to write [default: svg if PATH ends in .svg, else dot]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Graphviz's language
    Dot,
    /// A picture; needs Graphviz
    Svg,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let dot = Chart::from_file(&args.file)?.diagram().to_dot();
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str()).map(str::to_lowercase);
    let bytes = match (args.format, extension.as_deref()) {
        (Some(Format::Svg), _) | (None, Some("svg")) => to_svg(&dot)?,
        (None, Some(other @ ("png" | "pdf" | "jpg" | "ron"))) => {
            bail!(help = "name the file .svg or .dot", "a diagram cannot be written as .{other}")
        }
        _ => dot.into_bytes(),
    };
    match &args.output {
        Some(path) => {
            std::fs::write(path, bytes)
                .into_diagnostic()
                .wrap_err(format!("cannot write {}", path.display()))?;
        }
        None => match std::io::stdout().write_all(&bytes) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            outcome => outcome.into_diagnostic()?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn to_svg(dot: &str) -> miette::Result<Vec<u8>> {
    // Through a file, so that neither side can block on a full pipe.
    let input = tempfile::tempfile().and_then(|mut file| {
        file.write_all(dot.as_bytes())?;
        file.rewind().map(|()| file)
    });
    let input = input.into_diagnostic().wrap_err("cannot write a temporary file")?;
    let output =
        Command::new("dot").arg("-Tsvg").stdin(input).output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => miette!(
                help = format!("install it with `{}`, or use `--format dot`", install_command()),
                "SVG needs Graphviz, and its `dot` was not found"
            ),
            _ => miette!("cannot start Graphviz's `dot`: {error}"),
        })?;
    if !output.status.success() {
        bail!("Graphviz failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}

fn install_command() -> &'static str {
    match std::env::consts::OS {
        "macos" => "brew install graphviz",
        "windows" => "winget install graphviz",
        _ => "sudo apt-get install graphviz",
    }
}
