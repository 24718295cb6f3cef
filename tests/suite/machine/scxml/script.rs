//! Translates the little JavaScript that has an equal in expressions: arithmetic, comparison, assignment.

use std::collections::BTreeSet;

use regex::Regex;

use super::Lack;

pub const JAVASCRIPT: Lack = "JavaScript, beyond arithmetic on variables";

/// `variables` are those that the chart declares.
pub fn expression(source: &str, variables: &BTreeSet<&str>) -> Result<String, Lack> {
    static TOKEN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        Regex::new(r"Math\.pow\((\w+),\s*(\d+)\)|'[^']*'|\w+:?|[=!]==?|&&|\|\||\+\+|[<>]=?|\S").unwrap()
    });
    let translate = |token: regex::Captures| {
        Ok(match &token[0] {
            _ if token.get(1).is_some() => format!("({} ** {})", &token[1], &token[2]),
            "===" | "==" => "==".into(),
            "!==" | "!=" => "!=".into(),
            "&&" => "and".into(),
            "||" => "or".into(),
            "undefined" => "none".into(),
            key if key.len() > 1 && key.ends_with(':') => format!("'{}':", key.trim_end_matches(':')),
            word if variables.contains(word)
                || word.starts_with('\'')
                || word.parse::<u64>().is_ok()
                || "true false + - * < > <= >= [ ] { } ,".split(' ').any(|same| same == word) =>
            {
                word.into()
            }
            _ => return Err(JAVASCRIPT),
        })
    };
    Ok(TOKEN.captures_iter(source).map(translate).collect::<Result<Vec<String>, _>>()?.join(" "))
}

/// A `Set` for each statement, such as `x = 1` or `x *= 2`.
pub fn assignments(source: &str, variables: &BTreeSet<&str>) -> Result<String, Lack> {
    let is_code = |line: &&str| !line.trim_start().starts_with(['/', '*']);
    let code: String = source.lines().filter(is_code).collect();
    let set = |statement: &str| {
        let (left, value) = statement.split_once('=').ok_or(JAVASCRIPT)?;
        let name = left.trim_end_matches(['*', '+']).trim();
        let own = if left.ends_with(['*', '+']) { left } else { "" };
        let value = expression(&format!("{own}{value}"), variables)?;
        variables.contains(name).then(|| format!("Set({name:?}, {value:?}), ")).ok_or(JAVASCRIPT)
    };
    code.split(';').filter(|statement| !statement.trim().is_empty()).map(set).collect()
}
