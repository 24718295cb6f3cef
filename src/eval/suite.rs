//! The file that a suite of tasks is written in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use miette::{WrapErr, bail, miette};
use serde::Deserialize;

use crate::chart::{Chart, with_line_feeds};
use crate::demo::{Twist, WORKFLOWS};

const VERSION: u32 = 1;
const LARGEST_SUITE: usize = 8 << 20;

const BUNDLED_SUITE: &str = include_str!("../../evals/demo.ron");
const BUNDLED_WORKFLOWS: &[(&str, &str)] = &[
    ("goal.ron", include_str!("../../evals/goal.ron")),
    ("look.ron", include_str!("../../evals/look.ron")),
    ("topic.ron", include_str!("../../evals/topic.ron")),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    version: u32,
    /// As `--approve`, for each task whose workflow has such a state.
    #[serde(default)]
    pub approve: Vec<String>,
    pub tasks: Vec<Task>,
    /// Where its workflows are. `None` for the bundled suite.
    #[serde(skip)]
    folder: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub name: String,
    /// Scores are summed up by kind.
    #[serde(default)]
    pub kind: String,
    workflow: String,
    #[serde(default)]
    pub inputs: IndexMap<String, serde_json::Value>,
    #[serde(default)]
    pub faults: bool,
    #[serde(default)]
    pub twist: Twist,
    /// A piece of each line that the demo site has to hold afterwards, and did not before.
    #[serde(default)]
    pub stored: Vec<String>,
    #[serde(default)]
    pub outputs: IndexMap<String, serde_json::Value>,
    /// For another site: a program and its arguments, which exits with 0 if the site holds what it should.
    #[serde(default)]
    pub judge: Vec<String>,
    /// Whether there is no right way to the end, so that the run has to fail or pause.
    #[serde(default)]
    pub stops: bool,
}

impl Suite {
    pub fn bundled() -> miette::Result<Self> {
        Self::parse(BUNDLED_SUITE, None)
    }

    pub fn from_file(file: &Path) -> miette::Result<Self> {
        let text = crate::load::read_text(file, LARGEST_SUITE).map_err(|why| miette!(why));
        text.and_then(|text| Self::parse(&text, file.parent().map(Path::to_path_buf)))
            .wrap_err_with(|| format!("cannot read the suite {}", file.display()))
    }

    /// Every workflow is checked now, so that a mistake does not show after an hour.
    fn parse(text: &str, folder: Option<PathBuf>) -> miette::Result<Self> {
        let suite =
            Self { folder, ..ron::from_str(&with_line_feeds(text)).map_err(|error| miette!("{error}"))? };
        if suite.version > VERSION {
            bail!("it is in format {}, and this rutter reads up to format {VERSION}", suite.version);
        }
        let mut names = HashSet::new();
        for task in &suite.tasks {
            if !names.insert(&task.name) {
                bail!("two tasks have the name {:?}", task.name);
            }
            if !task.stops && task.stored.is_empty() && task.outputs.is_empty() && task.judge.is_empty() {
                bail!(
                    "nothing judges the task {:?}: give it `stored`, `outputs`, `judge` or `stops`",
                    task.name
                );
            }
            suite.chart(task).wrap_err_with(|| format!("in the task {:?}", task.name))?;
        }
        Ok(suite)
    }

    pub(super) fn chart(&self, task: &Task) -> miette::Result<Chart> {
        let bundled = |file: &str| {
            let name = file.rsplit(['/', '\\']).next();
            let found = BUNDLED_WORKFLOWS.iter().chain(WORKFLOWS).find(|(own, _)| Some(*own) == name);
            found.map(|(_, text)| text.to_string()).ok_or("it is not bundled".into())
        };
        Ok(match &self.folder {
            Some(folder) => Chart::from_file(folder.join(&task.workflow))?,
            None => Chart::load(&task.workflow, bundled)?,
        })
    }
}
