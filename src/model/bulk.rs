//! How much JSON from outside is taken in. Parsed, a list of zeros takes some forty times its length.

const MAX_BYTES: usize = 64 << 20;
const MAX_ITEMS: usize = 4_000_000;

/// Says, before anything is parsed, if a text of JSON is too much. The words go on from "it is".
pub(crate) fn check_bulk(json: &str) -> Result<(), String> {
    if json.len() > MAX_BYTES {
        return Err(format!("over the limit of {} MiB", MAX_BYTES >> 20));
    }
    if json.len() > MAX_ITEMS && has_too_many_items(json) {
        return Err(format!("over the limit of {MAX_ITEMS} items"));
    }
    Ok(())
}

fn has_too_many_items(json: &str) -> bool {
    let (mut items, mut in_text, mut escaped) = (0, false, false);
    for &byte in json.as_bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_text = !in_text,
            b',' | b'[' | b'{' if !in_text => items += 1,
            _ => {}
        }
    }
    items > MAX_ITEMS
}
