//! How each row came out, and the file that says so in the rows' order.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Map, Value as Json};
use tempfile::NamedTempFile;

use super::rows::text_of;
use super::sheet::has_extension;
use super::{Error, Rows};
use crate::chart::table;
use crate::runner::{Report, Status};

/// How one row came out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// `None` if the row has not been run to an end or a pause. `message` says why.
    pub status: Option<Status>,
    pub run: Option<String>,
    pub outputs: Map<String, Json>,
    pub message: String,
}

/// How many rows came out in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    pub done: usize,
    pub failed: usize,
    pub paused: usize,
    pub not_run: usize,
}

/// A results file that is being written. It takes the place of an older one only when it is whole.
pub(crate) struct Results<'a> {
    rows: &'a Rows,
    path: PathBuf,
    draft: BufWriter<NamedTempFile>,
    /// The sheet's columns that are copied: all but secrets.
    copied: Vec<usize>,
    header: IndexSet<String>,
    is_json: bool,
    written: usize,
}

impl<'a> Results<'a> {
    /// It is JSON Lines if its name ends in `.jsonl` or `.ndjson`, and otherwise CSV.
    pub fn create(rows: &'a Rows, path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        let is_same = |other: &Path| {
            path.canonicalize().is_ok_and(|it| other.canonicalize().is_ok_and(|other| it == other))
        };
        if is_same(&rows.sheet.path) || rows.chart.flows().iter().any(|flow| is_same(flow.file.as_ref())) {
            return Err(cannot_write(&path, "it is one of the files that the batch reads"));
        }
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(cannot_write(&path, "it is not a file"));
        }
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
        let draft = std::fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
        let draft = BufWriter::new(draft.map_err(|error| cannot_write(&path, error))?);

        let columns = &rows.sheet.columns;
        let copied: Vec<_> =
            (0..columns.len()).filter(|&at| rows.secret_columns().all(|it| it.1 != at)).collect();
        let mut header = IndexSet::from(["row", "status", "message", "run"].map(String::from));
        for name in copied.iter().map(|&at| &columns[at]).chain(&rows.chart.main().outputs) {
            let mut spellings = [name.clone()].into_iter().chain((2..).map(|nth| format!("{name} ({nth})")));
            _ = spellings.any(|spelling| header.insert(spelling));
        }
        header.move_index(3, header.len() - 1);
        header.move_index(2, header.len() - 2);
        let is_json = has_extension(&path, &["jsonl", "ndjson"]);
        let mut results = Self { rows, path, draft, copied, header, is_json, written: 0 };
        if !is_json {
            // Without the byte-order mark, Excel does not take the file for UTF-8.
            results.write(&format!("\u{feff}{}", results.csv(results.header.iter().cloned().collect())))?;
        }
        Ok(results)
    }

    /// Adds the outcome of the next row.
    pub fn add(&mut self, outcome: &Outcome) -> Result<(), Error> {
        let (sheet, outputs) = (&self.rows.sheet, &self.rows.chart.main().outputs);
        let given = sheet.cells(self.written);
        let status = outcome.status.map_or("not run".into(), |status| status.to_string());
        let mut cells = vec![Json::from(sheet.number(self.written)), status.into()];
        cells.extend(self.copied.iter().map(|&at| given[at].clone()));
        cells.extend(outputs.iter().map(|name| outcome.outputs.get(name).cloned().unwrap_or_default()));
        cells.extend([outcome.message.clone().into(), outcome.run.clone().into()]);
        self.written += 1;
        self.write(&match self.is_json {
            true => format!("{}\n", Json::Object(self.header.iter().cloned().zip(cells).collect())),
            false => self.csv(cells.iter().map(text_of).collect()),
        })
    }

    /// Puts the file in place.
    pub fn finish(self) -> Result<(), Error> {
        let draft = self.draft.into_inner().map_err(|error| cannot_write(&self.path, error.error()))?;
        draft.persist(&self.path).map(drop).map_err(|failure| cannot_write(&self.path, failure.error))
    }

    fn csv(&self, cells: Vec<String>) -> String {
        let usual = if has_extension(&self.path, &["tsv"]) { b'\t' } else { b',' };
        table::write([cells], self.rows.sheet.delimiter.filter(|_| usual == b',').unwrap_or(usual))
    }

    fn write(&mut self, text: &str) -> Result<(), Error> {
        self.draft.write_all(text.as_bytes()).map_err(|error| cannot_write(&self.path, error))
    }
}

fn cannot_write(file: &Path, why: impl ToString) -> Error {
    Error::Results { file: file.into(), why: why.to_string() }
}

impl Outcome {
    pub(crate) fn not_run(why: impl Into<String>) -> Self {
        Self { message: why.into(), ..Self::default() }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self {
            status: Some(report.status),
            run: Some(report.run),
            outputs: report.outputs,
            message: report.message,
        }
    }
}

impl Tally {
    pub fn add(&mut self, outcome: &Outcome) {
        *match outcome.status {
            Some(Status::Done) => &mut self.done,
            Some(Status::Failed) => &mut self.failed,
            Some(Status::Paused) => &mut self.paused,
            None => &mut self.not_run,
        } += 1;
    }

    /// Done if all rows are, failed if any has, and otherwise paused.
    pub fn status(&self) -> Status {
        match self {
            Self { failed: 1.., .. } => Status::Failed,
            Self { paused: 0, not_run: 0, .. } => Status::Done,
            _ => Status::Paused,
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} done", self.done)?;
        let others = [(self.failed, "failed"), (self.paused, "paused"), (self.not_run, "not run")];
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, how)| write!(f, ", {count} {how}"))
    }
}
