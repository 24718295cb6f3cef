//! The options that several commands share.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr, miette};

use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::browser;
use crate::runner::{Inputs, Settings};

/// The largest file of inputs, in bytes.
const LARGEST_INPUTS: usize = 64 << 20;

#[derive(clap::Args)]
pub(super) struct InputArgs {
    /// An input. Secrets are better given as RUTTER_INPUT_<NAME>, which other users cannot see
    #[arg(short = 'i', long = "input", value_name = "NAME=VALUE")]
    pairs: Vec<String>,
    /// A JSON object of inputs
    #[arg(long = "inputs", value_name = "FILE.json")]
    inputs_file: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Safety")]
pub(super) struct GateArgs {
    /// Let the irreversible actions of a state go ahead, by its name or path
    #[arg(long, value_name = "STATE")]
    approve: Vec<String>,
    /// Do what an earlier run has already done with the same inputs
    #[arg(long)]
    again: bool,
    /// Go as far as the first write or irreversible action, show it, and pause
    #[arg(long)]
    dry_run: bool,
    /// The most irreversible actions of the run, in place of the workflow's figure
    #[arg(long, value_name = "N")]
    budget: Option<u32>,
}

#[derive(clap::Args)]
pub(super) struct LoginArgs {
    /// Start with the cookies and storage saved under this name, and save them again
    #[arg(long, value_name = "NAME")]
    pub login: Option<String>,
}

/// How many runs go on at once.
#[derive(clap::Args)]
pub(super) struct CrewArgs {
    /// How many runs are at work at a time
    #[arg(short, long, value_name = "N", default_value_t = crate::batch::Batch::default().jobs as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=64))]
    pub jobs: u16,
    /// Have each run log in for itself, so that none waits for another with the same account
    #[arg(long)]
    pub separate_logins: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Browser")]
pub(super) struct BrowserArgs {
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// Use a browser that is already running, and leave it running
    #[arg(long, value_name = "URL")]
    attach: Option<String>,
    /// The size of the page [default: 1280x720]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = viewport)]
    viewport: Option<(u32, u32)>,
    /// The browser's language, such as de-CH
    #[arg(long, value_name = "TAG")]
    locale: Option<String>,
    /// An http or socks5 proxy
    #[arg(long, value_name = "URL", env = "RUTTER_PROXY", hide_env_values = true)]
    proxy: Option<String>,
    /// Certificate authorities to trust beside the system's
    #[arg(long, value_name = "FILE.pem")]
    ca_file: Option<PathBuf>,
}

/// For the commands that carry runs out on this machine.
#[derive(clap::Args)]
pub(super) struct RunnerArgs {
    #[command(flatten)]
    browser: BrowserArgs,
    /// Take a screenshot after every page action
    #[arg(long, help_heading = "Browser")]
    film: bool,
    /// Warn when the site gets more requests than this in a minute
    #[arg(long, help_heading = "Safety", value_name = "N", default_value_t = Settings::default().rate_warning)]
    rate_warning: u32,
    /// Show the planner screenshots beside the page's outline
    #[arg(long, help_heading = "Planner")]
    vision: bool,
    /// The most tokens of the page's outline
    #[arg(long, help_heading = "Planner", value_name = "N", default_value_t = crate::planner::DEFAULT_OUTLINE_TOKENS as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(100..))]
    outline_tokens: u32,
}

impl InputArgs {
    /// `-i` goes before the file.
    pub fn read(&self) -> miette::Result<Inputs> {
        let mut inputs = match &self.inputs_file {
            Some(file) => {
                read_inputs(file).wrap_err_with(|| format!("cannot read the inputs in {}", file.display()))?
            }
            None => Inputs::new(),
        };
        let mut seen = Vec::new();
        for (position, pair) in self.pairs.iter().enumerate() {
            // The text is not quoted: it may be a secret that lost its name.
            let (name, value) =
                pair.split_once('=').ok_or(miette!("-i number {} is not NAME=VALUE", position + 1))?;
            if seen.contains(&name) {
                return Err(miette!("the input {name:?} is given twice"));
            }
            seen.push(name);
            inputs.insert(name.into(), value.into());
        }
        Ok(inputs)
    }
}

fn read_inputs(file: &Path) -> miette::Result<Inputs> {
    let text = crate::load::read_text(file, LARGEST_INPUTS).map_err(|why| miette!(why))?;
    crate::model::check_bulk(&text).map_err(|why| miette!("it is {why}"))?;
    // Parsed in two steps, since an error of the second kind would quote a value.
    let whole: &RawValue = serde_json::from_str(&text).into_diagnostic().wrap_err("it is not valid JSON")?;
    let Some(fields) = crate::load::json_fields(whole.get()) else {
        return Err(miette!("it must hold one object, such as {{\"name\": \"value\"}}"));
    };
    let mut inputs = Inputs::new();
    for (name, written) in fields {
        let written = written.get();
        let value = match serde_json::from_str(written).into_diagnostic()? {
            // As text, `18.50` and a long account number keep their digits. A `Number` input reads them again.
            Json::Number(number) if number.to_string() != written && !written.contains(['e', 'E']) => {
                written.into()
            }
            value => minijinja::value::Serde(value).into(),
        };
        if inputs.insert(name.clone(), value).is_some() {
            return Err(miette!("the input {name:?} is given twice"));
        }
    }
    Ok(inputs)
}

impl GateArgs {
    pub fn apply(self, settings: Settings) -> Settings {
        let Self { approve, again, dry_run, budget } = self;
        Settings { approve, again, dry_run, budget, ..settings }
    }
}

impl BrowserArgs {
    pub fn options(self) -> browser::Options {
        let (Self { headed, attach, viewport, locale, proxy, ca_file }, usual) =
            (self, Settings::default().browser);
        let viewport = viewport.unwrap_or(usual.viewport);
        // A run may be resumed from another folder.
        let ca_file = ca_file.map(|file| std::path::absolute(&file).unwrap_or(file));
        browser::Options { headed, attach, viewport, locale, proxy, ca_file, ..usual }
    }
}

impl RunnerArgs {
    pub fn settings(self) -> Settings {
        let Self { browser, film, rate_warning, vision, outline_tokens } = self;
        let (browser, outline_tokens) = (browser.options(), outline_tokens as usize);
        Settings { browser, film, rate_warning, vision, outline_tokens, ..Settings::default() }
    }
}

fn viewport(text: &str) -> Result<(u32, u32), &'static str> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=10_000).contains(side));
    let sides = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    sides.ok_or("expected a width and a height of 1 to 10000 pixels, such as 1280x720")
}
