//! Masking hides each secret, and loses nothing.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn secrets(values: &[&str]) -> Secrets {
    let mut secrets = Secrets::new("nonce");
    for (name, value) in ["a", "b", "c"].into_iter().zip(values) {
        secrets.add(name, (*value).into());
    }
    secrets
}

fn shown(secrets: &Secrets, text: &str) -> String {
    let masked = secrets.mask(text);
    assert_eq!(secrets.reveal(&masked), text);
    assert_eq!(secrets.mask(&masked), masked);
    for_display(&masked).into_owned()
}

#[test]
fn masks_the_usual_encodings() {
    let secrets = secrets(&["pä ss&\"w/1'"]);
    for text in [
        "pä ss&\"w/1'",
        r#"pä ss&\"w/1'"#,
        r#"p\u00e4 ss&\"w\/1'"#,
        r#"pä ss&\\\"w/1'"#,
        "p%C3%A4%20ss%26%22w%2F1'",
        "p%c3%a4+ss%26%22w%2f1%27",
        "p%C3%A4%20ss&%22w/1%27",
        "p%25C3%25A4%2Bss%2526%2522w%252F1%2527",
        "pä ss&amp;&quot;w/1&#39;",
        "pä ss&amp;&quot;w&#x2f;1&#x27;",
        "70c3a42073732622772f3127",
    ] {
        assert_eq!(shown(&secrets, &format!("<{text}>")), "<[secret a]>", "{text}");
    }
}

#[test]
fn a_secret_inside_another_does_not_break_it_up() {
    let secrets = secrets(&["horse", "correct horse battery", "or"]);
    assert_eq!(shown(&secrets, "correct horse battery or horse"), "[secret b] [secret c] [secret a]");
}

#[test]
fn a_short_secret_is_masked_as_a_word_and_an_empty_one_never() {
    let secrets = secrets(&["e", "123", ""]);
    assert_eq!(
        shown(&secrets, "the e, 91234 cvv=123 %22123"),
        "the [secret a], 91234 cvv=[secret b] %22[secret b]"
    );
    assert_eq!(secrets.mask("nothing here"), "nothing here");
    assert_eq!(secrets.values(), ["e", "123"]);
}

#[test]
fn a_secret_that_is_part_of_a_handle_leaves_handles_whole() {
    assert_eq!(shown(&secrets(&["secret", "a", "] [s"]), "secret a"), "[secret a] [secret b]");
}

#[test]
fn a_page_cannot_forge_a_handle() {
    let secrets = secrets(&["hunter22"]);
    let foreign = Secrets::new("another").add("a", "x".into());
    assert_eq!(secrets.reveal(&foreign), foreign);
    assert!(!secrets.mask("[secret hunter22 00000000]").contains("hunter22"));
}

#[test]
fn each_value_of_a_name_has_its_own_handle() {
    let mut secrets = Secrets::new("nonce");
    let handles = ["111111", "222222", "111111"].map(|code| secrets.add("totp", code.into()));
    assert_eq!(handles[0], handles[2]);
    assert_eq!(secrets.reveal(&handles.join(" ")), "111111 222222 111111");
    assert_eq!(format!("{secrets:?}"), r#"{"totp", "totp#2"}"#);
}

#[test]
fn masks_keys_and_long_numbers_in_data() {
    let secrets = secrets(&["hunter22", "480213"]);
    let original = json!({"z": 1, "hunter22": ["is hunter22", 480213, "480213", null], "a": true});
    let mut data = original.clone();
    secrets.mask_json(&mut data);
    assert_eq!(
        for_display(&data.to_string()),
        r#"{"z":1,"[secret a]":["is [secret a]","[secret b]","[secret b]",null],"a":true}"#
    );

    let value = secrets.mask_value(&minijinja::value::Serde(&original).into());
    assert_eq!(serde_json::to_string(&value).unwrap(), data.to_string());
    assert_eq!(serde_json::to_value(secrets.reveal_value(&value)).unwrap(), original);
    secrets.reveal_json(&mut data);
    assert_eq!(data, original);
}

#[test]
fn display_disarms_control_characters() {
    assert_eq!(for_display("a\u{1b}[2J\rb\r\n\u{202e}c"), "a\\u{1b}[2J\\rb\n\\u{202e}c");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn masking_is_reversible_and_settled_after_one_pass(
        values in prop::collection::vec("[abé &\\[\\]%]{0,6}", 3),
        pieces in prop::collection::vec((0..3usize, "[abé &\\[\\]%]{0,3}"), 0..6),
    ) {
        let secrets = secrets(&[&values[0], &values[1], &values[2]]);
        let text: String = pieces.iter().map(|(which, filler)| format!("{}{filler}", values[*which])).collect();
        shown(&secrets, &text);
    }

    #[test]
    fn finds_a_secret_wherever_an_encoder_put_it(secret in "[!-~é ]{6,20}", before in "[a-z:]{0,5}") {
        let secrets = secrets(&[&secret]);
        let text = format!("{before}{secret}tail");
        let form: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let mut url = url::Url::parse("http://example.com").unwrap();
        url.set_fragment(Some(&text));
        for encoded in [STANDARD.encode(&text), URL_SAFE.encode(&text), json!(text).to_string(), form, url.into()] {
            prop_assert_ne!(secrets.mask(&encoded), encoded.as_str());
        }
    }
}
