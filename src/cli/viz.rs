//! `rutter viz`: draws a workflow, or the path that a run took through it.

use std::path::PathBuf;
use std::process::ExitCode;

use miette::{bail, miette};

use super::output::{extension, print, write};
use crate::chart::Chart;
use crate::runner::{Runner, Settings};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The workflow file
    #[arg(required_unless_present = "run")]
    file: Option<PathBuf>,
    /// Mark the path of a run, by its id, folder or journal [default: the latest]
    #[arg(long, value_name = "RUN")]
    run: Option<Option<String>>,
    /// What to write [default: by the ending of PATH (.svg, .mmd, .md), else dot]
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
    /// For Markdown on GitHub, GitLab and others
    Mermaid,
}

pub(super) fn execute(args: Args) -> miette::Result<ExitCode> {
    let extension = args.output.as_deref().map(extension).unwrap_or_default();
    let format = match (args.format, extension.as_str()) {
        (_, other @ ("ron" | "jsonl" | "png" | "pdf" | "jpg")) => {
            bail!(help = "name the file .svg, .dot or .mmd", "a diagram cannot be written as .{other}")
        }
        (Some(format), _) => format,
        (None, "svg") => Format::Svg,
        (None, "mmd" | "mermaid" | "md") => Format::Mermaid,
        (None, _) => Format::Dot,
    };
    let chart = args.file.as_ref().map(Chart::from_file).transpose()?;
    let diagram = match (args.run, chart) {
        (None, Some(chart)) => chart.diagram(),
        (run, chart) => {
            let recording = Runner::new(Settings::default()).recording(run.flatten().as_deref())?;
            let ran = recording.chart().main();
            match chart.as_ref().map(Chart::main) {
                Some(given) if given.name != ran.name => {
                    bail!("that is a run of the workflow {:?}, and not of {:?}", ran.name, given.name)
                }
                Some(given) if given.public_source() != *ran.source => {
                    eprintln!("{} has changed since that run, and is drawn as it was.", given.file);
                }
                _ => {}
            }
            recording.diagram()?
        }
    };
    let text = match format {
        Format::Dot => diagram.to_dot(),
        Format::Svg => {
            diagram.to_svg().map_err(|why| miette!(help = "the other formats need no Graphviz", "{why}"))?
        }
        Format::Mermaid if extension == "md" => format!("```mermaid\n{}```\n", diagram.to_mermaid()),
        Format::Mermaid => diagram.to_mermaid(),
    };
    args.output.map_or_else(|| print(&text), |path| write(&path, &text))?;
    Ok(ExitCode::SUCCESS)
}
