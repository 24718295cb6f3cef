//! Reads a number as a page shows it, and refuses where it could mean two things.

use crate::model::Value;

const MINUS: [char; 5] = ['-', '−', '–', '﹣', '－'];
/// What groups digits in some country, and is a decimal mark in none.
const GROUPING: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
/// Words after a number that change its size or its sign.
const MODIFIERS: &str = "k m b t mm mn bn tn mio mrd md mil tsd thousand million millions millionen billion \
    billions trillion lakh lakhs crore cr dr ¢ ct cent cents 千 万 萬 億 亿 만 тыс млн млрд";
/// Currencies in whose amounts a comma groups thousands.
const COMMA_GROUPS: [&str; 8] = ["$", "US$", "£", "¥", "₹", "USD", "GBP", "JPY"];

const SYMBOLS: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₪'];

/// The one number in a text. `decimal` is the decimal mark, if the author has named it; otherwise it is a
/// point, and a number that would also make sense with a comma for that is refused.
pub(in crate::chart) fn parse(text: &str, decimal: Option<char>) -> Result<Value, &'static str> {
    // Such as `#DIV/0!`, in any language, and LibreOffice's `Err:502`.
    if text.trim().starts_with('#') && text.trim().ends_with('!') || text.trim().starts_with("Err:") {
        return Err("it is a formula's error");
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let (mut start, last) = text.find(is_digit).zip(text.rfind(is_digit)).ok_or("it has no digits")?;
    // In ".5" the point belongs to the number, and in "Rs.5" it does not.
    if text[..start].strip_suffix(['.', ',']).is_some_and(|before| !before.ends_with(char::is_alphabetic)) {
        start -= 1;
    }
    let (before, digits, after) = (&text[..start], &text[start..=last], &text[last + 1..]);
    if !digits.chars().all(|c| is_digit(c) || matches!(c, '.' | ',') || GROUPING.contains(&c)) {
        return Err("it has more than one; pick one out with `find`");
    }
    let unit =
        after.split(|c: char| c.is_whitespace() || c.is_ascii_punctuation()).find(|word| !word.is_empty());
    let unit = unit.unwrap_or_default().trim_end_matches(['€', '£', '円', '元', '원']).to_lowercase();
    if MODIFIERS.split(' ').any(|word| word == unit)
        || before.chars().chain(after.chars()).any(char::is_numeric)
    {
        return Err("what stands beside it changes its value");
    }

    let (whole, fraction) = digits.split_once(decimal.unwrap_or('.')).unwrap_or((digits, ""));
    if !fraction.chars().all(is_digit) || !is_well_grouped(whole) {
        return Err(
            "its digits are not grouped as expected; name its decimal mark, as in `number(decimal=',')`",
        );
    }
    let comma_groups = digits.contains(',')
        && [before, after].iter().any(|side| {
            side.split_whitespace()
                .any(|word| COMMA_GROUPS.contains(&word.trim_matches(['(', ')', '-', '+', '−'])))
        });
    if decimal.is_none() && reads_both_ways(digits) && !comma_groups {
        return Err(
            "its mark may be a decimal one or group thousands; say which with `number(decimal='.')` or `number(decimal=',')`",
        );
    }

    let sign = if is_negative(before, !fraction.is_empty(), after)? { "-" } else { "" };
    let whole: String = whole.chars().filter(|&c| is_digit(c)).collect();
    let fraction = fraction.trim_end_matches('0');
    if fraction.is_empty() {
        format!("{sign}0{whole}").parse::<i64>().map(Value::from).ok()
    } else {
        format!("{sign}0{whole}.{fraction}").parse::<f64>().ok().filter(|it| it.abs() < 1e15).map(Value::from)
    }
    .ok_or("it has too many digits to be exact")
}

/// Whether digits stand in threes, or in twos before the last three as in India, with one kind of mark.
fn is_well_grouped(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return true };
    let groups: Vec<_> = whole.split(mark).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return false };
    let middle_all = |length| middle.iter().all(|group| group.len() == length);
    whole.chars().all(|c| c.is_ascii_digit() || c == mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (middle_all(3) || mark == ',' && first.len() < 3 && middle_all(2))
}

/// Whether it is like `1,234` or `1.234`.
fn reads_both_ways(digits: &str) -> bool {
    let mut marks = digits.chars().filter(|c| !c.is_ascii_digit());
    matches!((marks.next(), marks.next()), (Some('.' | ','), None)) && is_well_grouped(digits)
}

fn is_negative(before: &str, has_fraction: bool, after: &str) -> Result<bool, &'static str> {
    let in_doubt = Err("it is not clear whether it is negative; pick it out with `find`");
    let is_currency = |text: &str| {
        let text = text.trim();
        text.chars().count() <= 3 && !text.contains(|c: char| c.is_lowercase() || MINUS.contains(&c))
    };
    let is_money =
        |text: &str| text.contains(SYMBOLS) || text.split_whitespace().any(|it| COMMA_GROUPS.contains(&it));
    // Accountants write a loss as "(12.00)", "$ (12.00)" or "12.00-". But "Inbox (3)" is three, "12,-" is twelve,
    // and "Total ($12.00)" may be either.
    if let (Some((label, left)), Some((right, rest))) = (before.rsplit_once('('), after.split_once(')'))
        && !left.contains(')')
    {
        let is_bare = is_currency(left) && is_currency(right);
        if [label, rest].iter().all(|text| text.trim().is_empty() || is_currency(text) && is_money(text)) {
            return if is_bare { Ok(true) } else { in_doubt };
        } else if is_bare && (has_fraction || is_money(left) || is_money(right)) {
            return in_doubt;
        }
    }
    if let Some(rest) = after.trim_start().strip_prefix(MINUS) {
        return if is_currency(rest) && !before.contains(MINUS) { Ok(true) } else { in_doubt };
    }
    match before.rsplit_once(MINUS) {
        None => Ok(false),
        Some((_, between)) if !is_currency(between) && between.trim().chars().count() > 3 => Ok(false),
        // "INV-12" and "Total - 12" have a dash, and no sign.
        Some((label, _)) if label.ends_with(char::is_alphanumeric) => in_doubt,
        Some((label, between)) if between.starts_with(' ') && label.contains(char::is_alphabetic) => in_doubt,
        Some(_) => Ok(true),
    }
}
