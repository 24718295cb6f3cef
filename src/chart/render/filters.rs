//! The filters that workflows have beyond MiniJinja's own.

use std::cell::RefCell;

use indexmap::IndexSet;
use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Environment, Error, State, Value};
use regex::{Captures, Regex};

use super::engine::Rendering;
use super::order::items;
use super::{escape, number, quote, refusal, table};
use crate::model::check_bulk;

pub(super) fn add_to(engine: &mut Environment) {
    engine.add_filter("number", to_number);
    engine.add_filter("find", find);
    engine.add_filter("find_all", find_all);
    engine.add_filter("from_csv", from_csv);
    engine.add_filter("to_csv", to_csv);
    engine.add_filter("from_json", from_json);
    engine.add_filter("totp", totp);
    engine.add_filter("urlencode", urlencode);
}

/// Compiles a pattern. The latest is kept, for a filter that is mapped over a list.
pub(super) fn regex(pattern: &str) -> Result<Regex, Error> {
    thread_local!(static LATEST: RefCell<Option<Regex>> = const { RefCell::new(None) });
    LATEST.with_borrow_mut(|latest| match latest {
        Some(regex) if regex.as_str() == pattern => Ok(regex.clone()),
        _ => Regex::new(pattern).map(|regex| latest.insert(regex).clone()).map_err(|error| {
            let report = error.to_string();
            let why = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            refusal(format!("{} is not a regular expression: {why}", quote(pattern)))
        }),
    })
}

fn text_for<'a>(filter: &str, value: &'a Value) -> Result<&'a str, Error> {
    value.as_str().ok_or_else(|| refusal(format!("`{filter}` needs text, and got {}", value.kind())))
}

fn to_number(value: &Value, options: Kwargs) -> Result<Value, Error> {
    let decimal = options.get::<Option<char>>("decimal")?;
    options.assert_all_used()?;
    if !matches!(decimal, None | Some('.' | ',')) {
        return Err(refusal("`decimal` is '.' or ','"));
    }
    if value.is_number() {
        return Ok(value.clone());
    }
    let text = text_for("number", value)?;
    number::parse(text, decimal)
        .map_err(|why| refusal(format!("cannot read {} as a number: {why}", quote(text))))
}

/// The first group, or the whole match of a pattern that has none.
fn first_group(found: &Captures) -> Value {
    let group = found.iter().skip(1).flatten().next();
    let fallback = if found.len() == 1 { &found[0] } else { "" };
    group.map_or(fallback, |group| group.as_str()).into()
}

fn find(value: &Value, pattern: &str) -> Result<Value, Error> {
    let text = text_for("find", value)?;
    let found = regex(pattern)?.captures(text);
    found
        .as_ref()
        .map(first_group)
        .ok_or_else(|| refusal(format!("`{pattern}` matches nothing in {}", quote(text))))
}

fn find_all(state: &State, value: &Value, pattern: &str) -> Result<Value, Error> {
    let regex = regex(pattern)?;
    let found = regex.captures_iter(text_for("find_all", value)?);
    found.map(|found| state.consume_fuel(1).map(|()| first_group(&found))).collect()
}

fn from_json(value: &Value) -> Result<Value, Error> {
    let text = text_for("from_json", value)?.trim_start_matches('\u{feff}');
    check_bulk(text).map_err(|why| refusal(format!("this JSON is {why}")))?;
    let json: serde_json::Value =
        serde_json::from_str(text).map_err(|why| refusal(format!("this is not JSON: {why}")))?;
    Ok(Serde(json).into())
}

fn delimiter(options: &Kwargs) -> Result<Option<u8>, Error> {
    let delimiter = options.get::<Option<char>>("delimiter")?;
    options.assert_all_used()?;
    match delimiter {
        Some(other) if !other.is_ascii() => Err(refusal("`delimiter` is one ASCII character")),
        _ => Ok(delimiter.map(|ascii| ascii as u8)),
    }
}

fn from_csv(state: &State, value: &Value, options: Kwargs) -> Result<Value, Error> {
    let (head, rows) =
        table::stream(text_for("from_csv", value)?, delimiter(&options)?, |_| false).map_err(refusal)?;
    let columns: Vec<_> = head.columns.into_iter().map(Value::from).collect();
    let to_map = |row: Result<table::Row, String>| {
        state.consume_fuel(columns.len() as u64)?;
        Ok(Value::from_pairs(columns.iter().cloned().zip(row.map_err(refusal)?.cells)))
    };
    rows.map(to_map).collect()
}

/// Writes maps under a header that has every key, and lists as they are.
fn to_csv(state: &mut State, list: &Value, options: Kwargs) -> Result<String, Error> {
    if !matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return Err(refusal(format!("`to_csv` needs a list of rows, and got {}", list.kind())));
    }
    let rows = items(state, list)?;
    let mut columns = IndexSet::new();
    for row in rows.iter().filter(|row| row.kind() == ValueKind::Map) {
        columns.extend(items(state, row)?);
    }
    let header = (!columns.is_empty()).then(|| Value::from_iter(columns.iter().cloned()));
    let mut lines = Vec::new();
    for row in header.into_iter().chain(rows) {
        let cells = match row.kind() {
            ValueKind::Map => {
                let cell = |column| row.get_item(column).ok().filter(|cell| !cell.is_undefined());
                columns.iter().map(|column| cell(column).into()).collect()
            }
            ValueKind::Seq | ValueKind::Iterable => items(state, &row)?,
            _ => vec![row],
        };
        let to_text = |cell| {
            let text = state.format(cell)?;
            state.consume_fuel(1 + text.len() as u64 / 64).map(|()| text)
        };
        lines.push(cells.into_iter().map(to_text).collect::<Result<Vec<_>, Error>>()?);
    }
    Ok(table::write(lines, delimiter(&options)?.unwrap_or(b',')))
}

/// The six-digit code of RFC 6238 for a base32 key, which may be spaced as sites show it.
fn totp(state: &State, key: &Value) -> Result<String, Error> {
    let key = text_for("totp", key)?.replace([' ', '-', '=', '\n'], "").to_uppercase();
    let key = totp_rs::Secret::try_from_base32(key).ok().filter(|key| !key.as_bytes().is_empty());
    let key = key.ok_or_else(|| refusal("`totp` needs a key in base32: letters, and the digits 2 to 7"))?;
    let rendering = Rendering::of(state)?;
    // Many sites give out keys that are shorter than the RFC asks.
    let code = totp_rs::Builder::new().with_secret(key).build_noncompliant().generate(rendering.unix_time);
    rendering.traces().codes.push(code.to_string());
    Ok(code.to_string())
}

/// Marks its result, so that a URL does not encode it a second time.
fn urlencode(state: &mut State, value: &Value) -> Result<Value, Error> {
    let mut encode = |value: Value| state.format(value).map(|text| escape::percent(&text));
    if value.kind() != ValueKind::Map {
        return encode(value.clone()).map(Value::from_safe_string);
    }
    let mut pairs = Vec::new();
    for key in value.try_iter()? {
        let item = value.get_item(&key)?;
        if !item.is_none() {
            pairs.push(format!("{}={}", encode(key)?, encode(item)?));
        }
    }
    Ok(Value::from_safe_string(pairs.join("&")))
}
