//! Makes a value fit to be kept in a variable.

use minijinja::value::ValueKind;

use crate::chart::limits::{MAX_NESTING, MAX_VALUE_BYTES};
use crate::model::Value;

/// What each item counts toward the size of a value, beside its text.
const ITEM_BYTES: usize = 16;

/// A copy with nothing lazy in it and nothing that JSON lacks, so that it comes back the same from a journal.
pub(crate) fn plain(value: &Value) -> Result<Value, String> {
    let mut room = MAX_VALUE_BYTES;
    copy(value, 0, &mut room)
}

fn copy(value: &Value, depth: usize, room: &mut usize) -> Result<Value, String> {
    let too_large = || format!("the value is larger than {} MiB", MAX_VALUE_BYTES >> 20);
    *room = room.checked_sub(ITEM_BYTES + value.as_str().map_or(0, str::len)).ok_or_else(too_large)?;
    if depth > MAX_NESTING {
        return Err(format!("the value nests more than {MAX_NESTING} deep"));
    }
    let items = || value.try_iter().map_err(|error| error.to_string());
    match value.kind() {
        ValueKind::String if value.is_safe() => Ok(value.to_string().into()),
        ValueKind::String | ValueKind::None | ValueKind::Bool => Ok(value.clone()),
        ValueKind::Number => {
            let fitting = if value.is_integer() {
                value.as_i64().map(Value::from).or_else(|| u64::try_from(value.clone()).ok().map(Value::from))
            } else {
                f64::try_from(value.clone()).ok().filter(|number| number.is_finite()).map(Value::from)
            };
            fitting.ok_or_else(|| format!("the number {value} is out of range"))
        }
        ValueKind::Seq | ValueKind::Iterable => items()?.map(|item| copy(&item, depth + 1, room)).collect(),
        ValueKind::Map => {
            let entry = |key: Value| {
                let item = copy(&value.get_item(&key).unwrap_or_default(), depth + 1, room)?;
                let key = if key.as_str().is_some() { key } else { key.to_string().into() };
                Ok((copy(&key, depth, room)?, item))
            };
            items()?.map(entry).collect::<Result<Vec<_>, String>>().map(Value::from_pairs)
        }
        ValueKind::Undefined => Err("undefined value".to_owned()),
        ValueKind::Invalid => Err(value.to_string()),
        other => Err(format!("a {other} cannot be kept in a variable")),
    }
}
