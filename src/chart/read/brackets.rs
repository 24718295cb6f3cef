//! Cuts the text between a pair of brackets at its commas.
//!
//! `ron` has vouched for the syntax of the whole file by then. It could do this too, but only by parsing all
//! that is inside once more at each level of nesting, which is ten times the work for a deep file.

/// One item, without the white space and comments around it. The key is what stands before its colon.
pub(super) struct Item<'a> {
    pub key: Option<&'a str>,
    pub value: &'a str,
}

/// The items in the brackets that `text` starts with, if those open with `opener`.
pub(super) fn split(text: &str, opener: u8) -> Option<Vec<Item<'_>>> {
    let (mut items, mut key) = (Vec::new(), None);
    let (mut at, mut depth) = (0, 0);
    let (mut start, mut end) = (None, 0);
    loop {
        let byte = *text.as_bytes().get(at)?;
        let (length, is_blank) = token(text, at);
        match (byte, depth) {
            _ if is_blank => {}
            (_, 0) if byte == opener => depth = 1,
            (_, 0) => return None,
            (b':', 1) => key = start.take().map(|start| &text[start..end]),
            (b',' | b')' | b']' | b'}', 1) => {
                items.extend(start.take().map(|start| Item { key: key.take(), value: &text[start..end] }));
                if byte != b',' {
                    return Some(items);
                }
            }
            _ => {
                depth += usize::from(matches!(byte, b'(' | b'[' | b'{'));
                depth -= usize::from(matches!(byte, b')' | b']' | b'}'));
                (start, end) = (start.or(Some(at)), at + length);
            }
        }
        at += length;
    }
}

/// The length of the literal, comment, word or character at `at`, and whether it counts as white space.
#[inline]
fn token(text: &str, at: usize) -> (usize, bool) {
    let rest = &text.as_bytes()[at..];
    let run = |test: fn(&u8) -> bool| rest.iter().take_while(|byte| test(byte)).count();
    match rest {
        [b'"' | b'\'', ..] => (quoted(rest), false),
        [b'r', b'"' | b'#', ..] | [b'b', b'r', b'"' | b'#', ..] => (raw(&text[at..]), false),
        [b'a'..=b'z' | b'A'..=b'Z', ..] => (run(u8::is_ascii_alphanumeric), false),
        [b'/', b'/', ..] => (run(|byte| *byte != b'\n'), true),
        [b'/', b'*', ..] => (block_comment(rest), true),
        [0..=b' ', ..] => (run(|byte| *byte <= b' '), true),
        [0..=0x7f, ..] => (1, false),
        _ => {
            let other = text[at..].chars().next().unwrap_or_default();
            (other.len_utf8(), !other.is_alphanumeric())
        }
    }
}

fn quoted(rest: &[u8]) -> usize {
    // `'''` is a character to `ron`.
    let mut at = if rest.starts_with(b"'''") { 2 } else { 1 };
    while rest.get(at).is_some_and(|&byte| byte != rest[0]) {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

/// `r#"text"#`, or only the `r#` of `r#name`.
fn raw(rest: &str) -> usize {
    let fenced = rest.trim_start_matches(['b', 'r']);
    let body = fenced.trim_start_matches('#');
    let fence = format!("\"{}", &fenced[..fenced.len() - body.len()]);
    let after = body.strip_prefix('"').and_then(|body| body.split_once(&fence));
    rest.len() - after.map_or(body, |(_, after)| after).len()
}

/// They nest.
fn block_comment(rest: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < rest.len() {
        (at, depth) = match rest[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const VALUES: &[&str] = &[
        r#""a, \"b\\""#,
        r#""// ) /*""#,
        r###"r##"x"# ], "##"###,
        r#"r"\""#,
        r#"br"\""#,
        "','",
        r"'\''",
        "'''",
        "'\"'",
        "-1.5e3",
        "r#type",
        "Bar(car: [1, (2, 3)], /* ) */ é: {\"k\": 'é'})",
    ];
    const BLANKS: &[&str] = &["", " ", "\n\u{2028}", "// \" ,]\n", "/* ' /* ] */ , */"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn cuts_where_ron_does(
            parts in prop::collection::vec(
                (prop::sample::select(BLANKS), prop::sample::select(VALUES), prop::sample::select(BLANKS)),
                0..6,
            ),
        ) {
            let items: Vec<_> = parts.iter().map(|(before, value, after)| format!("{before}{value}{after}")).collect();
            let text = format!("[{}]", items.join(","));
            let by_ron: Vec<&ron::value::RawValue> = ron::from_str(&text).unwrap();
            let by_ron: Vec<_> = by_ron.iter().map(|value| value.trim().get_ron()).collect();
            let ours: Vec<_> = split(&text, b'[').unwrap().iter().map(|item| item.value).collect();
            prop_assert_eq!(ours, by_ron);
        }
    }
}
