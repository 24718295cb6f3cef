//! A file of rows, CSV or JSON Lines, as named columns and cells.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::Error;
use crate::chart::{table, with_line_feeds};

/// The largest file of rows, in bytes.
const MAX_BYTES: usize = 128 << 20;
/// The most rows of one file.
const MAX_ROWS: usize = 1_000_000;
/// The most columns of one file.
const MAX_COLUMNS: usize = 1000;
/// The most cells of one file, empty ones included.
const MAX_CELLS: usize = 50_000_000;
/// The bytes of one row.
const LARGEST_ROW: usize = 1 << 20;

/// What spreadsheets save in place of a value that they could not work out.
const ERRORS: &[&str] =
    &["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!", "#ERROR!"];

/// The file is read once, so that saving it meanwhile changes nothing for a batch that is under way.
pub(super) struct Sheet {
    pub path: PathBuf,
    pub columns: Vec<String>,
    pub delimiter: Option<u8>,
    pub is_json: bool,
    /// Each row's number, and where it begins in `packed`.
    rows: Vec<(u32, usize)>,
    /// A line of JSON for each row, which takes little more memory than the file.
    packed: String,
}

impl Sheet {
    /// `expected` tells the names of the columns that are looked for, by which the header is found.
    pub fn read(path: &Path, expected: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let mut sheet = Self {
            path: path.into(),
            columns: Vec::new(),
            delimiter: None,
            is_json: false,
            rows: Vec::new(),
            packed: String::new(),
        };
        let mut fill = || {
            if has_extension(path, &["xlsx", "xls", "xlsm", "ods", "numbers"]) {
                return Err("it is a workbook; save the sheet as CSV (UTF-8)".into());
            }
            let text = crate::load::read_text(path, MAX_BYTES)?;
            sheet.is_json =
                has_extension(path, &["jsonl", "ndjson", "json"]) || text.trim_start().starts_with("{\"");
            match sheet.is_json {
                true => sheet.read_json_lines(&with_line_feeds(&text)),
                false => sheet.read_csv(&text, &expected),
            }
        };
        fill().map_err(|why| Error::Rows { file: path.into(), faults: vec![why] })?;
        Ok(sheet)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// As a spreadsheet or an editor shows it.
    pub fn number(&self, row: usize) -> u32 {
        self.rows[row].0
    }

    /// One for each column. Each is text, or from JSON Lines any value but a number.
    pub fn cells(&self, row: usize) -> Vec<Json> {
        let line = self.packed[self.rows[row].1..].lines().next().unwrap_or_default();
        let mut cells: Vec<Json> = serde_json::from_str(line).expect("it was read back when it was packed");
        cells.resize(self.columns.len(), Json::Null);
        cells
    }

    /// What a spreadsheet has done to a cell, if it no longer holds its value.
    pub fn damage(&self, cell: &str) -> Option<&'static str> {
        let is_shortened = |(digits, power): (&str, &str)| {
            digits.replace(',', ".").parse::<f64>().is_ok()
                && power.parse().is_ok_and(|power: u32| power > 10)
        };
        if ERRORS.contains(&cell) {
            Some("which is a formula's error")
        } else if !self.is_json && cell.split_once("E+").is_some_and(is_shortened) {
            Some(
                "which is a long number that has lost digits. Give the column the format Text, and enter it again",
            )
        } else {
            None
        }
    }

    fn read_csv(&mut self, text: &str, expected: impl Fn(&str) -> bool) -> Result<(), String> {
        let (head, rows) = table::stream(text, None, expected)?;
        (self.columns, self.delimiter) = (head.columns, head.delimiter);
        for row in rows {
            let row = row?;
            check_length(row.number, row.cells.iter().map(String::len).sum())?;
            // Files that were joined, and printed reports, have the header more than once.
            if self.columns.len() == 1 || !row.cells.iter().map(|cell| cell.trim()).eq(&self.columns) {
                let cells = row.cells.iter().map(|cell| cell.replace("\r\n", "\n").into());
                self.push(row.number, cells.collect())?;
            }
        }
        Ok(())
    }

    fn read_json_lines(&mut self, text: &str) -> Result<(), String> {
        if text.trim_start().starts_with('[') {
            return Err("it is a JSON array; write one object a line, as `jq -c '.[]'` does".into());
        }
        let (mut number, mut counted) = (1, 0);
        let mut objects = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        while let Some(object) = objects.next() {
            let object = object.map_err(|error| format!("it is not JSON Lines: {error}"))?.get();
            let start = objects.byte_offset() - object.len();
            number += text[counted..start].matches('\n').count();
            counted = start;
            check_length(number, object.len())?;
            let fields = crate::load::json_fields(object)
                .ok_or_else(|| format!("row {number} is not a JSON object"))?;
            let mut cells = IndexMap::new();
            for (name, value) in fields {
                let cell = cell_of(value).map_err(|error| format!("row {number}, {name:?}: {error}"))?;
                if cells.insert(self.column_named(&name), cell).is_some() {
                    return Err(format!("row {number} has {name:?} twice"));
                }
                self.check_width()?;
            }
            self.push(
                number,
                (0..self.columns.len()).map(|at| cells.swap_remove(&at).unwrap_or_default()).collect(),
            )?;
        }
        Ok(())
    }

    fn column_named(&mut self, name: &str) -> usize {
        let exact = self.columns.iter().position(|known| known == name);
        exact
            .or_else(|| self.columns.iter().position(|known| plain_name(known) == plain_name(name)))
            .unwrap_or_else(|| {
                self.columns.push(name.into());
                self.columns.len() - 1
            })
    }

    fn check_width(&self) -> Result<(), String> {
        if self.columns.len() > MAX_COLUMNS {
            return Err(format!("it has more than {MAX_COLUMNS} columns, which is the limit"));
        }
        Ok(())
    }

    fn push(&mut self, number: usize, mut cells: Vec<Json>) -> Result<(), String> {
        self.check_width()?;
        if self.rows.len() == MAX_ROWS {
            return Err(format!("it has more than {MAX_ROWS} rows, which is the limit; split it"));
        }
        if self.rows.len() * self.columns.len() >= MAX_CELLS {
            return Err(format!("it has more than {MAX_CELLS} cells, which is the limit; split it"));
        }
        while cells.pop_if(|cell| cell.is_null() || cell == "").is_some() {}
        let line = Json::Array(cells).to_string();
        if self.packed.len() + line.len() > 4 * MAX_BYTES {
            return Err("its rows have too many different keys; split it".into());
        }
        serde_json::from_str::<Json>(&line).map_err(|_| format!("row {number} is nested too deeply"))?;
        self.rows.push((number as u32, self.packed.len()));
        self.packed.extend([&line, "\n"]);
        Ok(())
    }
}

fn check_length(row: usize, bytes: usize) -> Result<(), String> {
    if bytes > LARGEST_ROW {
        return Err(format!("row {row} is larger than {} MiB, which is the limit", LARGEST_ROW >> 20));
    }
    Ok(())
}

/// A column's name without its case, spaces and punctuation: "Cost centre:" is `cost_centre`.
pub(super) fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// A number keeps its spelling: `18.50` is typed as that, and a long id loses no digit.
fn cell_of(value: &RawValue) -> serde_json::Result<Json> {
    match value.get() {
        number if number.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => Ok(number.into()),
        other => serde_json::from_str(other),
    }
}
