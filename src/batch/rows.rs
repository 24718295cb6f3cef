//! Matches a sheet's columns to a workflow's inputs, and checks every row.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use serde_json::{Value as Json, json};

use super::Error;
use super::sheet::{Sheet, plain_name};
use crate::chart::{Chart, InputKind, nearest};
use crate::model::{Value, Vars};
use crate::runner::{self, Inputs, fingerprint};

/// How many faults are listed.
const SHOWN_FAULTS: usize = 20;

/// Such as `1.234,5`.
static GROUPED_WITH_COMMA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-?[0-9]{1,3}([.\s][0-9]{3})+,[0-9]+$").expect("the pattern is valid"));

/// What all rows have in common.
#[derive(Clone, Debug, Default)]
pub struct Common {
    /// For the inputs that have no column, and for empty cells. `RUTTER_INPUT_<NAME>` comes after these.
    pub inputs: Inputs,
    /// By default each row's tenant is the origin of its site.
    pub tenant: Option<Tenant>,
}

/// Whose account a row is for.
#[derive(Clone, Debug)]
pub enum Tenant {
    Named(String),
    /// The value in the column of this name.
    Column(String),
}

/// The rows of a file, each of which is known to be a valid set of inputs for a workflow.
pub struct Rows {
    pub(crate) chart: Arc<Chart>,
    pub(super) sheet: Sheet,
    common: Common,
    /// The column of each input that has one.
    pub(super) matched: IndexMap<String, usize>,
    tenant_column: Option<usize>,
    pub(super) tenants: IndexSet<String>,
    pub(super) marks: Vec<Mark>,
}

/// What has to be known of a row without reading it again.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub tenant: u32,
    /// The nearest row above with the same values, and how many such there are.
    pub twin: Option<(u32, u32)>,
}

/// One row, ready to run.
pub(crate) struct Job {
    /// The same on any day, wherever the row stands. It tells nothing of secrets, and does not change with them.
    pub id: String,
    pub tenant: String,
    /// With the secrets in the clear.
    pub vars: Vars,
}

impl Rows {
    /// Reads a CSV or JSON Lines file, and checks all of it.
    pub fn read(
        chart: impl Into<Arc<Chart>>,
        file: impl AsRef<Path>,
        mut common: Common,
    ) -> Result<Self, Error> {
        let chart = chart.into();
        common.inputs = runner::with_environment(&chart, common.inputs)?;
        let names: Vec<_> = chart.main().inputs.keys().map(|name| plain_name(name)).collect();
        let sheet = Sheet::read(file.as_ref(), |column| names.contains(&plain_name(column)))?;
        let (matched, tenants, marks) = Default::default();
        let mut rows = Self { chart, sheet, common, matched, tenant_column: None, tenants, marks };
        let checked = rows.match_columns().and_then(|()| rows.check_each());
        checked.map_err(|faults| Error::Rows { file: file.as_ref().into(), faults })?;
        Ok(rows)
    }

    pub fn len(&self) -> usize {
        self.sheet.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// As a spreadsheet or an editor shows it.
    pub(crate) fn number(&self, row: usize) -> u32 {
        self.sheet.number(row)
    }

    /// The columns that no input takes. They are only copied into the results.
    pub fn unused_columns(&self) -> impl Iterator<Item = &str> {
        let is_used = |at| self.tenant_column == Some(at) || self.matched.values().any(|&used| used == at);
        self.sheet
            .columns
            .iter()
            .enumerate()
            .filter(move |&(at, _)| !is_used(at))
            .map(|(_, name)| name.as_str())
    }

    /// The inputs of the kind `Secret` that have a column.
    pub(crate) fn secret_columns(&self) -> impl Iterator<Item = (&str, usize)> {
        let is_secret = |name: &String| self.chart.main().inputs[name].kind == InputKind::Secret;
        self.matched.iter().filter(move |(name, _)| is_secret(name)).map(|(name, &at)| (name.as_str(), at))
    }

    pub(crate) fn job(&self, row: usize) -> Job {
        let (vars, tenant) = self.bind(row).expect("every row has been checked");
        let nth = self.marks[row].twin.map_or(0, |(_, above)| above);
        Job::new(&self.chart, vars, tenant, nth)
    }

    fn match_columns(&mut self) -> Result<(), Vec<String>> {
        let (flow, columns) = (self.chart.main(), &self.sheet.columns);
        if columns.is_empty() {
            return Err(vec!["it is empty".into()]);
        }
        let mut faults = Vec::new();
        let mut find = |name: &str| {
            let mut found = (0..columns.len()).filter(|&at| plain_name(&columns[at]) == plain_name(name));
            let first = found.next()?;
            if let Some(second) = found.next() {
                faults.push(format!(
                    "both {:?} and {:?} could be `{name}`; rename one",
                    columns[first], columns[second]
                ));
            }
            Some(first)
        };
        self.matched = flow.inputs.keys().filter_map(|name| Some((name.clone(), find(name)?))).collect();
        let has = format!("The columns are: {}", columns.join(", "));
        if let Some(Tenant::Column(name)) = &self.common.tenant {
            self.tenant_column = find(name);
            match self.tenant_column {
                None => faults.push(format!("it has no column {name:?} to take the tenant from. {has}")),
                Some(at) if self.secret_columns().any(|(_, secret)| secret == at) => {
                    faults.push(format!("{name:?} is a secret, and cannot name the tenant"));
                }
                Some(_) => {}
            }
        }
        let is_open =
            |name: &String| !self.matched.contains_key(name) && !self.common.inputs.contains_key(name);
        for (name, input) in flow.inputs.iter().filter(|(name, _)| is_open(name)) {
            let otherwise = match input.kind {
                InputKind::Secret => format!("set {}", runner::variable_for(name)),
                _ => format!("give -i {name}=VALUE"),
            };
            match nearest(name, self.unused_columns()) {
                // With a default, a misspelt column would go unnoticed.
                Some(near) => {
                    faults.push(format!("it has no column for `{name}`. Rename {near:?}, or {otherwise}"))
                }
                None if input.default.is_some() => {}
                None if self.matched.is_empty()
                    && flow.inputs.values().any(|it| it.kind == InputKind::Secret) =>
                {
                    // What was taken for the header may be a row, with a secret in it.
                    faults.push(format!("it has no column for `{name}`. Add one, or {otherwise}"));
                }
                None => faults.push(format!("it has no column for `{name}`. Add one, or {otherwise}. {has}")),
            }
        }
        if faults.is_empty() && self.matched.is_empty() {
            let inputs: Vec<_> = flow.inputs.keys().map(String::as_str).collect();
            faults.push(format!(
                "none of its columns is an input of {}, which takes: {}",
                flow.file,
                inputs.join(", ")
            ));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }

    fn check_each(&mut self) -> Result<(), Vec<String>> {
        let (mut faults, mut count) = (IndexMap::new(), 0);
        let mut latest = HashMap::<u128, (u32, u32)>::new();
        for row in 0..self.len() {
            match self.bind(row) {
                Ok((vars, tenant)) => {
                    let job = Job::new(&self.chart, vars, tenant, 0);
                    let values = u128::from_str_radix(&job.id, 16).unwrap_or_default();
                    let twin = latest.get(&values).copied();
                    latest.insert(values, (row as u32, twin.map_or(1, |(_, above)| above + 1)));
                    self.marks.push(Mark { tenant: self.tenants.insert_full(job.tenant).0 as u32, twin });
                }
                Err(found) => {
                    count += 1;
                    for fault in found.into_iter().take(SHOWN_FAULTS.saturating_sub(faults.len())) {
                        faults.entry(fault).or_insert((self.sheet.number(row), 0)).1 += 1;
                    }
                }
            }
        }
        let is_cut = faults.len() >= SHOWN_FAULTS;
        let describe = |(fault, (first, times)): (String, (u32, usize))| match times {
            1 => format!("row {first}: {fault}"),
            _ => format!("row {first} and {} more: {fault}", times - 1),
        };
        let rest = is_cut.then(|| format!("and so on: {count} rows have faults"));
        if count == 0 { Ok(()) } else { Err(faults.into_iter().map(describe).chain(rest).collect()) }
    }

    fn bind(&self, row: usize) -> Result<(Vars, String), Vec<String>> {
        let (flow, cells) = (self.chart.main(), self.sheet.cells(row));
        let (mut given, mut faults) = (self.common.inputs.clone(), Vec::new());
        for (name, &at) in &self.matched {
            let (input, column, text) = (&flow.inputs[name], &self.sheet.columns[at], text_of(&cells[at]));
            if text.trim().is_empty() {
                if input.default.is_none() && !given.contains_key(name) {
                    faults.push(format!("{column:?} is empty. Fill it in, or give `{name}` a default"));
                }
            } else if input.kind == InputKind::Secret {
                given.insert(name.clone(), minijinja::value::Serde(&cells[at]).into());
            } else if let Some(why) = self.sheet.damage(text.trim()) {
                faults.push(format!("{column:?} is {text:?}, {why}"));
            } else if input.kind == InputKind::Number {
                match self.read_number(text.trim()) {
                    Ok(number) => drop(given.insert(name.clone(), number)),
                    Err(why) => faults.push(format!("{column:?} is {text:?}, {why}")),
                }
            } else if !self.sheet.is_json {
                // Nobody sees a space at the edge of a cell, and it would make a row that was sent look new.
                given.insert(name.clone(), text.trim().into());
            } else {
                given.insert(name.clone(), minijinja::value::Serde(&cells[at]).into());
            }
        }
        let tenant = match &self.common.tenant {
            Some(Tenant::Named(name)) => Some(name.clone()),
            _ => self.tenant_column.map(|at| text_of(&cells[at]).trim().to_owned()),
        };
        if tenant.as_deref() == Some("") {
            faults.push("its tenant is empty".into());
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let vars = flow.bind(given).map_err(|errors| errors.0)?;
        let tenant = tenant.unwrap_or_else(|| runner::default_tenant(&self.chart, &vars));
        Ok((vars, tenant))
    }

    /// Spreadsheets put semicolons between cells where a comma is the decimal mark, and a point groups thousands.
    fn read_number(&self, text: &str) -> Result<Value, String> {
        let has_form = |mark: char, decimals: fn(usize) -> bool| {
            let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            let parts = text.trim_start_matches('-').split_once(mark);
            parts
                .filter(|(whole, rest)| is_digits(whole) && is_digits(rest) && decimals(rest.len()))
                .map(|it| it.0)
        };
        let may_group = |whole: &str| whole.len() <= 3 && !whole.starts_with('0');
        if self.sheet.delimiter.is_some_and(|it| it != b',')
            && has_form('.', |n| n == 3).is_some_and(may_group)
        {
            return Err(
                "whose point may group thousands. Write it without one, or with a fourth decimal".into()
            );
        }
        if text.contains('%') {
            return Err("which may be hundredths. Write it without the percent sign".into());
        }
        if let Some(number) =
            text.parse::<f64>().ok().filter(|it| it.is_finite() && text.contains(['e', 'E']))
        {
            return Ok(number.to_string().into());
        }
        let has_decimal_comma = has_form(',', |n| n != 3).is_some() || GROUPED_WITH_COMMA.is_match(text);
        let plain = || text.replace(|c: char| c == '.' || c.is_whitespace(), "").replace(',', ".");
        Ok(if has_decimal_comma { plain() } else { text.into() }.into())
    }
}

impl Job {
    /// `nth` tells rows with the same values apart.
    pub(crate) fn new(chart: &Chart, vars: Vars, tenant: String, nth: u32) -> Self {
        Self {
            id: fingerprint(json!([chart.main().name, tenant, runner::job_of(chart, &vars), nth])),
            tenant,
            vars,
        }
    }

    pub(crate) fn inputs(&self, chart: &Chart, secret: bool) -> Inputs {
        let wanted = self
            .vars
            .iter()
            .filter(|(name, _)| (chart.main().inputs[*name].kind == InputKind::Secret) == secret);
        wanted.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

pub(super) fn text_of(cell: &Json) -> String {
    match cell {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}
