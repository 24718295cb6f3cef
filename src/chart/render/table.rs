//! CSV, read as spreadsheets save it and written so that they take no cell for a formula.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::Read;

use csv::StringRecord;

/// The delimiters that are tried. Of two that fit as well, the later wins.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// How many rows are looked at to find the delimiter and the header.
const SAMPLE: usize = 50;
/// As many columns as a spreadsheet has. Some pad every row to that.
const WIDEST: usize = 16_384;

#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    /// Its number as a spreadsheet shows it, from 1.
    pub number: usize,
    /// One for each column.
    pub cells: Vec<String>,
}

/// What is known of a table before its rows are read.
pub(crate) struct Head {
    pub columns: Vec<String>,
    /// `None` if there is one column, and so nothing to go by.
    pub delimiter: Option<u8>,
}

/// Reads a table one row at a time. Its header is the row with the most names that are `expected`, or with
/// none of those the first that is wide enough to be no title. Empty rows are passed over, and the delimiter
/// is found unless it is given.
pub(crate) fn stream(
    text: &str,
    delimiter: Option<u8>,
    expected: impl Fn(&str) -> bool,
) -> Result<(Head, impl Iterator<Item = Result<Row, String>>), String> {
    let (declared, text) = declared_delimiter(text.trim_start_matches('\u{feff}'));
    if let Some(at) = text.lines().position(|line| is_too_wide(line, delimiter.or(declared))) {
        return Err(format!("line {} has more than {WIDEST} cells, which is the limit", at + 1));
    }
    let delimiter = delimiter.or(declared).unwrap_or_else(|| find_delimiter(text));
    // The reader takes an unclosed quote to reach the end, and so it would swallow this last row.
    if let Some((number, _)) =
        records_with(text, "\n.", delimiter).last().filter(|(_, last)| !last.iter().eq(["."]))
    {
        return Err(format!("a quote in row {number} is never closed"));
    }

    let sample: Vec<_> = records(text, delimiter).take(SAMPLE).collect();
    let widest = sample.iter().map(|(_, record)| filled(record)).max().unwrap_or(0);
    let rank = |(_, record): &(usize, StringRecord)| {
        Reverse((record.iter().filter(|cell| expected(cell)).count(), filled(record) * 2 > widest))
    };
    let (header_row, header) = sample.into_iter().min_by_key(rank).unwrap_or_default();
    let names: Vec<_> = header.iter().map(|name| name.trim().to_owned()).collect();
    let named: Vec<_> = (0..names.len()).filter(|&at| !names[at].is_empty()).collect();
    let mut seen = HashSet::new();
    if let Some(&twice) = named.iter().find(|&&at| !seen.insert(&names[at])) {
        return Err(format!("the header in row {header_row} has two columns named {:?}", names[twice]));
    }

    let columns = named.iter().map(|&at| names[at].clone()).collect();
    let to_row = move |(number, record): (usize, StringRecord)| {
        let is_stray = |&(at, cell): &(usize, &str)| {
            !cell.trim().is_empty() && names.get(at).is_none_or(|name| name.is_empty())
        };
        if let Some((at, _)) = record.iter().enumerate().find(is_stray) {
            let column = at + 1;
            return Err(format!(
                "row {number} has a value in column {column}, which has no name in row {header_row}"
            ));
        }
        let cells = named.iter().map(|&at| record.get(at).unwrap_or_default().to_owned()).collect();
        Ok(Row { number, cells })
    };
    let rows = records(text, delimiter).filter(move |&(number, _)| number > header_row).map(to_row);
    Ok((Head { columns, delimiter: Some(delimiter).filter(|&found| found != 0) }, rows))
}

/// Writes rows of cells, each made safe to open in a spreadsheet.
pub(crate) fn write(rows: impl IntoIterator<Item = Vec<String>>, delimiter: u8) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(Vec::new());
    for row in rows {
        let cells = row.iter().map(|cell| defuse(cell).into_owned());
        writer.write_record(cells).expect("memory takes any record");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory needs no flush")).into_owned()
}

/// Puts an apostrophe before what a spreadsheet would run. A plain number such as `-5` stays a number.
fn defuse(cell: &str) -> Cow<'_, str> {
    let is_number =
        cell.contains(|c: char| c.is_ascii_digit()) && cell.replace(',', "").parse::<f64>().is_ok();
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula && !is_number || cell.starts_with(['\t', '\r']) {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}

/// It is asked before anything is split, since a cell takes far more memory than its delimiter.
fn is_too_wide(line: &str, known: Option<u8>) -> bool {
    let cuts =
        |delimiter| line.split('"').step_by(2).flat_map(str::bytes).filter(move |&byte| byte == delimiter);
    let candidates = if known.is_some() { known.as_slice() } else { &DELIMITERS };
    line.len() >= WIDEST && candidates.iter().any(|&delimiter| cuts(delimiter).nth(WIDEST - 1).is_some())
}

/// Excel's `sep=;` on a first line of its own, and the text after it.
fn declared_delimiter(text: &str) -> (Option<u8>, &str) {
    match text.as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => (Some(*delimiter), &text[5..]),
        _ => (None, text),
    }
}

/// The delimiter that splits the most rows just as it splits the header.
fn find_delimiter(text: &str) -> u8 {
    let fit = |delimiter: u8| {
        let sample: Vec<_> = records(text, delimiter).take(SAMPLE).map(|(_, record)| record).collect();
        let header_at = sample.iter().position(|record| filled(record) > 1)?;
        let (header, below) = (&sample[header_at], &sample[header_at..]);
        let alike = below.iter().filter(|record| record.len() == header.len()).count();
        // Below a single column's header, "1,5" or "Doe, Jane" is a value and not the real header.
        let is_value = header.iter().any(|cell| cell.trim().parse::<f64>().is_ok()) || alike < 2;
        (header_at == 0 || !is_value && alike * 2 > below.len()).then_some((alike, header.len()))
    };
    let best = DELIMITERS.into_iter().filter_map(|delimiter| Some((fit(delimiter)?, delimiter)));
    let one_column = || {
        // Spreadsheets pad short rows, so a delimiter may be there with nothing after it.
        let pads = |&delimiter: &u8| records(text, delimiter).take(SAMPLE).all(|(_, row)| row.len() > 1);
        DELIMITERS.into_iter().find(pads).unwrap_or(0)
    };
    best.max_by_key(|(fit, _)| *fit).map_or_else(one_column, |(_, delimiter)| delimiter)
}

/// The rows that have something in them, with their numbers.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    records_with(text, "", delimiter)
}

fn records_with<'a>(
    text: &'a str,
    tail: &'a str,
    delimiter: u8,
) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes().chain(tail.as_bytes()));
    // Text in memory, split at an ASCII byte into rows of any length, cannot fail to read.
    let numbered = reader.into_records().flatten().scan(0, |number, record| {
        *number += 1 + blank_lines(text, record.position().map_or(0, |start| start.byte() as usize));
        Some((*number, record))
    });
    numbered.filter(|(_, record)| filled(record) > 0)
}

/// How many blank lines follow a place. The reader passes over them, but a spreadsheet counts them.
fn blank_lines(text: &str, at: usize) -> usize {
    let bytes = text.as_bytes();
    let breaks = (at..bytes.len()).take_while(|&at| matches!(bytes[at], b'\r' | b'\n'));
    breaks.filter(|&at| !bytes[..=at].ends_with(b"\r\n")).count()
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}
