//! The spellings in which a secret can come back from a page, a URL or a response.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// The punctuation that each common percent-encoder leaves alone.
const PERCENT: &[(&str, &str)] = &[
    ("percent", "-._~"),
    ("percent-all", ""),
    ("percent-slash", "-._~/"),
    ("percent-form", "-._*"),
    ("percent-php", "-._"),
    ("percent-component", "-._~!*'()"),
    ("percent-uri", "-._~!*'();/?:@&=+$,#"),
    ("percent-user", "-._~!*'()&+$,%"),
    ("percent-path", "-._~!*'();/:@&=+$,%[]"),
    ("percent-query", "-._~!*();/?:@&=+$,%[]\\^`{|}"),
    ("percent-fragment", "-._~!*'();/?:@&=+$,%[]\\^{|}#"),
];

/// How each common HTML escaper writes `"`, `'` and `/`.
const HTML: &[(&str, [&str; 3])] = &[
    ("html", ["&quot;", "&#39;", "/"]),
    ("html-text", ["\"", "'", "/"]),
    ("html-attribute", ["&quot;", "'", "/"]),
    ("html-decimal", ["&#34;", "&#39;", "/"]),
    ("html-padded", ["&quot;", "&#039;", "/"]),
    ("html-hex", ["&quot;", "&#x27;", "/"]),
    ("html-slash", ["&quot;", "&#x27;", "&#x2f;"]),
    ("xml", ["&quot;", "&apos;", "/"]),
];

/// A piece of base64 shorter than this turns up by chance.
const MIN_FRAGMENT: usize = 5;

/// Each encoding's name with the secret in it, plainest first. Journals hold the names: never change one.
pub(super) fn spellings(secret: &str) -> Vec<(String, String)> {
    let once = encoded_once(secret);
    // What is encoded is often carried in something else: JSON in a query, a URL in a URL, JSON in JSON.
    let twice = once.iter().flat_map(|(name, text)| {
        [
            (format!("{name}.json"), json(text)),
            (format!("{name}.percent"), percent(text, "-._~!*'()", false)),
            (format!("{name}.form"), url::form_urlencoded::byte_serialize(text.as_bytes()).collect()),
        ]
    });
    once.iter().cloned().chain(twice).collect()
}

fn encoded_once(secret: &str) -> Vec<(String, String)> {
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut all: Vec<(String, String)> = [
        ("squeezed", secret.split_whitespace().collect::<Vec<_>>().join(" ")),
        ("json", json(secret)),
        ("json-ascii", escape_units(&json(secret), |c| !c.is_ascii())),
        ("json-slash", escape_units(&json(secret), |c| !c.is_ascii()).replace('/', "\\/")),
        ("json-html", escape_units(&json(secret), |c| "<>&".contains(c))),
        ("json-script", escape_units(&json(secret), |c| "<>&'".contains(c))),
        ("debug", unquote(&format!("{secret:?}"))),
        ("csv", secret.replace('"', "\"\"")),
        ("hex-upper", hex.to_uppercase()),
        ("hex", hex),
        ("base64", STANDARD.encode(secret)),
        ("base64-url", URL_SAFE_NO_PAD.encode(secret)),
    ]
    .map(|(name, text)| (name.into(), text))
    .into();
    for (name, kept) in PERCENT {
        for (case, lower) in [("", false), ("-lower", true)] {
            let text = percent(secret, kept, lower);
            all.push((format!("{name}{case}"), text.clone()));
            all.push((format!("{name}{case}-plus"), text.replace("%20", "+")));
        }
    }
    for (name, [quote, apostrophe, slash]) in HTML {
        let text = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        all.push((name.to_string(), text.replace('"', quote).replace('\'', apostrophe).replace('/', slash)));
    }
    for offset in 0..3 {
        let fragment = base64_fragment(secret, offset);
        if fragment.len() >= MIN_FRAGMENT {
            all.push((format!("base64-url-{offset}"), fragment.replace('+', "-").replace('/', "_")));
            all.push((format!("base64-{offset}"), fragment));
        }
    }
    all
}

/// The characters that depend on the secret alone, when `offset` other bytes come before it in a group.
fn base64_fragment(secret: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
    let own = (offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6;
    encoded.get(own).unwrap_or_default().into()
}

fn percent(text: &str, kept: &str, lower: bool) -> String {
    let spell = |byte: u8| match char::from(byte) {
        c if c.is_ascii_alphanumeric() || kept.contains(c) => c.to_string(),
        _ if lower => format!("%{byte:02x}"),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}

fn json(text: &str) -> String {
    unquote(&serde_json::Value::from(text).to_string())
}

fn unquote(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].into()
}

/// Writes the chosen characters as `\uXXXX`.
fn escape_units(text: &str, chosen: impl Fn(char) -> bool) -> String {
    let spell = |c: char| match chosen(c) {
        true => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}
