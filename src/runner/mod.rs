//! Carries out what the machine decides. The only module that joins the chart, the browser, the gate and
//! the store.

mod counsel;
mod crew;
mod deeds;
mod distrust;
mod driver;
mod evidence;
mod extensions;
mod flood;
mod gate;
mod guard;
mod lessons;
mod lifecycle;
mod logins;
mod manifest;
mod outside;
mod playback;
mod record;
mod recording;
mod render;
mod report;
mod resume;
mod seat;
mod sharing;
mod stage;
mod wire;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use crew::Crew;
pub(crate) use extensions::EXTENSION_THREAD;
use indexmap::IndexMap;
pub(crate) use lessons::lessons;
pub use lifecycle::Activity;
pub(crate) use logins::account;

pub(crate) use manifest::{
    chart_of, default_tenant, files_of, fingerprint, job_of, variable_for, with_environment,
};
pub use playback::Difference;
pub use record::{Line, Record};
pub use recording::{Recording, Replay};
pub(crate) use report::OWN_PROGRAM;
pub use report::{Report, Status, Summary};
pub use resume::Resume;
pub(crate) use resume::{has_begun, named};
pub(crate) use seat::{FLEET_RUN, Seat};
pub use tokio_util::sync::CancellationToken;
pub(crate) use wire::same_site;

use crate::browser;
use crate::chart::{Chart, InputErrors, Problems};
use crate::machine::Machine;
pub use crate::machine::{Event, Note, Rung};
use crate::model::{Value, Vars};
use crate::planner::{DEFAULT_OUTLINE_TOKENS, OpenAi, Planner};
use crate::safety::Refusal;
use crate::store::{self, Home};
use driver::{Driver, Setup};
use manifest::Manifest;
use stage::SharedBrowser;

/// The values of a workflow's inputs. One that is missing here is taken from `RUTTER_INPUT_<NAME>`.
pub type Inputs = IndexMap<String, Value>;

/// Is told each line of the journal as it is written.
pub type Observer = Arc<dyn Fn(&Line) + Send + Sync>;

/// Runs workflows. Its runs share one browser, each with cookies of its own.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// use rutter::{Chart, Inputs, Runner, Settings};
///
/// let runner = Runner::new(Settings { approve: vec!["post".into()], ..Settings::default() });
/// let inputs = Inputs::from([("site".into(), "https://forum.example.com".into())]);
/// let report = runner.run(Chart::from_file("forum.ron")?, inputs).await?;
/// println!("{}: {:?}", report.status, report.outputs);
/// runner.close().await;
/// # Ok(()) }
/// ```
pub struct Runner {
    settings: Settings,
    browser: SharedBrowser,
}

/// How runs are carried out, and what they may do.
#[derive(Clone)]
pub struct Settings {
    /// Where journals, the ledger and logins are kept. By default `RUTTER_HOME`, else `.rutter`.
    pub home: PathBuf,
    /// The folder that a workflow's files stay inside.
    pub workdir: PathBuf,
    pub browser: browser::Options,
    /// The states, by name or path, whose irreversible actions may go ahead.
    pub approve: Vec<String>,
    /// Do what an earlier run has already done with the same inputs.
    pub again: bool,
    /// Stop before the first write or irreversible action.
    pub dry_run: bool,
    /// In place of the workflow's `budget.irreversible`.
    pub budget: Option<u32>,
    /// Whose account this is. Runs on one tenant share its pace. By default the site's origin.
    pub tenant: Option<String>,
    /// Start with the cookies and storage that were saved under this name, and save them again.
    pub login: Option<String>,
    /// Take a screenshot after every page action.
    pub film: bool,
    /// Warn when a tenant gets more requests than this in a minute.
    pub rate_warning: u32,
    /// Who is asked about a page that the workflow does not describe. By default [`OpenAi::from_env`].
    pub planner: Option<Arc<dyn Planner>>,
    /// Show the planner screenshots too.
    pub vision: bool,
    /// The most tokens of a page's outline.
    pub outline_tokens: usize,
    /// Who is asked for approvals and answers. With nobody, the run pauses.
    pub person: Option<Arc<dyn Person>>,
    pub observer: Option<Observer>,
    /// Cancel it to pause all runs.
    pub interrupt: CancellationToken,
}

/// Someone to ask. The methods may block: each call has a thread of its own.
pub trait Person: Send + Sync {
    /// Whether an irreversible action may go ahead. It comes described, with its form's values.
    fn approves(&self, state: &str, action: &str) -> bool;
    /// The answer to an `Ask`. With `None` the run pauses.
    fn answers(&self, question: &str) -> Option<String>;
}

/// Why nothing was run.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Workflow(#[from] Problems),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Inputs(#[from] InputErrors),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Browser(#[from] browser::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Usage(String),
}

impl Default for Settings {
    fn default() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        Self {
            home: variable("RUTTER_HOME").unwrap_or_else(|| ".rutter".into()),
            workdir: ".".into(),
            browser: browser::Options { executable: variable("RUTTER_BROWSER"), ..Default::default() },
            approve: Vec::new(),
            again: false,
            dry_run: false,
            budget: None,
            tenant: None,
            login: None,
            film: false,
            rate_warning: 600,
            planner: OpenAi::from_env().map(|model| Arc::new(model) as _),
            vision: false,
            outline_tokens: DEFAULT_OUTLINE_TOKENS,
            person: None,
            observer: None,
            interrupt: CancellationToken::new(),
        }
    }
}

impl Runner {
    pub fn new(settings: Settings) -> Self {
        Self { settings, browser: SharedBrowser::default() }
    }

    /// Runs a workflow until it is done, fails or pauses. An error means that nothing was run.
    pub async fn run(&self, chart: impl Into<Arc<Chart>>, inputs: Inputs) -> Result<Report, Error> {
        self.run_in(chart.into(), inputs, None).await
    }

    /// With no seat, the run gets a new folder.
    pub(crate) async fn run_in(
        &self,
        chart: Arc<Chart>,
        inputs: Inputs,
        seat: Option<Seat>,
    ) -> Result<Report, Error> {
        let vars = chart.main().bind(manifest::with_environment(&chart, inputs)?)?;
        let follows = seat.as_ref().map(|seat| seat.follows.clone()).unwrap_or_default();
        let manifest = Manifest { follows, ..Manifest::new(&chart, &vars, &self.settings)? };
        let mut setup = Setup::new(chart.clone(), manifest, &vars, self.settings.clone())?;
        let home = Home::open(&self.settings.home)?;
        if chart.uses_page() {
            self.browser.get(&self.settings.browser).await?;
        }
        let seat = seat.map_or_else(|| home.create_run().map(Seat::new), Ok)?;
        setup.inputs = setup.masked(&vars).into();
        let start = Event::Start { vars: Vars::clone(&setup.inputs), seed: fastrand::u64(..1 << 48) };
        Driver::new(setup, home, seat, Machine::new(chart), self.browser.clone()).await?.drive(start).await
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A runner with other settings and the same browser.
    pub(crate) fn with(&self, settings: Settings) -> Self {
        Self { settings, browser: self.browser.clone() }
    }

    /// Ends the browser. Dropping the runner does too, but does not wait for it.
    pub async fn close(self) {
        self.browser.close().await;
    }
}
