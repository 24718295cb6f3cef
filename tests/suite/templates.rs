//! Templates, expressions and filters: a value stays data wherever it goes.

use std::cell::RefCell;

use minijinja::value::Serde;
use proptest::prelude::*;
use rutter::chart::{RenderError, Scope};
use rutter::model::{Action, Expression, Gesture, Locator, Pattern, Probe, Sense, Target, Template, Vars};
use serde_json::{Value as Json, json};

/// Runs `work` with the variable `v`, and with `site`.
fn with<T>(v: impl Into<Json>, work: impl FnOnce(Scope) -> T) -> T {
    let vars = Vars::from([("v".into(), Serde(v.into()).into()), ("site".into(), "https://a.test/".into())]);
    work(Scope {
        vars: &vars,
        url: "https://a.test/here",
        title: "Here",
        unix_time: 59,
        codes: &RefCell::default(),
    })
}

fn template(source: &str) -> Template {
    Template(source.into())
}

fn eval(source: &str, v: impl Into<Json>) -> Result<Json, RenderError> {
    with(v, |scope| scope.value(&Expression(source.into()))).map(|value| serde_json::to_value(value).unwrap())
}

fn text(source: &str, v: impl Into<Json>) -> Result<String, RenderError> {
    with(v, |scope| scope.text(&template(source)))
}

fn url(source: &str, v: impl Into<Json>) -> Result<String, RenderError> {
    with(v, |scope| scope.url(&template(source)))
}

fn css(source: &str, v: impl Into<Json>) -> String {
    match with(v, |scope| scope.locator(&Target::Css(template(source)))) {
        Ok(Locator::Css { selector }) => selector,
        other => panic!("{other:?}"),
    }
}

fn store(source: &str, v: impl Into<Json>) -> String {
    match with(v, |scope| scope.probe(&Sense::Store(template(source)))) {
        Ok(Probe::Store(script)) => script,
        other => panic!("{other:?}"),
    }
}

#[test]
fn templates_have_the_whole_of_minijinja() {
    let source = "{% macro m(x) %}<{{ x }}>{% endmacro %}{% set all %}{% for x in v if x > 1 %}{{ m(x) }}{% endfor %}\
        {% endset %}{{ all | length }} {{ all }} {% filter upper %}{{ page.title }}{% endfilter %} {{ 1 if false }}{{ true }}{{ none }}\n";
    assert_eq!(text(source, [1, 2, 3]).unwrap(), "6 <2><3> HERE true\n");
    assert_eq!(Vec::from_iter(template(source).variables()), ["page", "page.title", "v"]);
    assert_eq!(
        eval("[1 < 2 <= 2, 3 > 2 > 2, 1 < 2 < 1, 'a' < 'b', 2 >= 2.0]", 0).unwrap(),
        json!([true, false, false, true, true])
    );
    assert_eq!(
        eval("{1: range(2), 'b': v | sort(attribute='n') | first}", json!([{"n": 2}, {"n": 1}])).unwrap(),
        json!({"1": [0, 1], "b": {"n": 1}})
    );
    assert_eq!(with([1], |scope| scope.argument(&template("{{ v }}"))).unwrap(), vec![1].into());
    assert_eq!(with(1, |scope| scope.argument(&template("#{{ v }}"))).unwrap(), "#1".into());
}

#[test]
fn what_is_undefined_is_an_error() {
    for source in ["nope", "v.nope", "[v.nope]", "nope > 1", "not nope", "nope | number", "nope | to_csv"] {
        assert!(eval(source, json!({})).is_err(), "{source}");
    }
    assert!(text("{{ v.nope }}", json!({})).is_err());
    assert!(text("{{ nope }}", 0).unwrap_err().to_string().contains("`nope`"));
    assert_eq!(eval("v.nope | default(1)", json!({})).unwrap(), 1);
}

#[test]
fn text_is_never_ordered_against_a_number() {
    for source in [
        "v > 500",
        "500 <= v",
        "'9.00' > 500",
        "1 < v < 500",
        "1 < 2 < v",
        "v < 1 < 2",
        "v is gt(500)",
        "v is le 5",
        "[v] | select('>', 5) | list",
        "[{'p': v}] | selectattr('p', 'lt', 5) | list",
        "[v, 5] | min",
        "[5, v] | max",
        "[v, 5] | sort",
        "[{'p': v}, {'p': 5}] | sort(attribute='p')",
        "[{'p': v}, {'p': 5}] | groupby('p')",
        "{'a': v, 'b': 5} | dictsort(by='value')",
        "[v] < [5]",
        "['9'] < [5]",
    ] {
        let error = eval(source, "9.00").expect_err(source).to_string();
        assert!(error.contains("cannot order the text"), "{source}: {error}");
    }
    assert!(text("{% if v > 500 %}dear{% endif %}", "9.00").is_err());
    assert!(eval("v < 500", Json::Null).is_err());
    assert_eq!(eval("v | number > 500", "9.00").unwrap(), false);
}

#[test]
fn work_is_bounded() {
    assert!(
        text(
            "{% for a in range(9999) %}{% for b in range(9999) %}{{ v }}{% endfor %}{% endfor %}",
            "x".repeat(9999)
        )
        .is_err()
    );
    assert!(eval("[v] * 99999", "x".repeat(9999)).is_err());
}

#[test]
fn number_reads_what_is_clear_and_refuses_the_rest() {
    let clear = json!({
        "$1,234.50": 1234.5, "Total: 12.00 USD": 12, "-$5": -5, "$-5": -5, "−3.5": -3.5, "($12.50)": -12.5, "12.50-": -12.5,
        "1 234": 1234, "1'234.5": 1234.5, "1,234,567": 1234567, "₹1,23,456": 123456, "$1,234": 1234, "0.125": 0.125,
        ".5": 0.5, "Rs.500": 500, "Inbox (3)": 3, "15%": 15, "007": 7, "Sub-total: 5": 5,
        "$ (1,234.50)": -1234.5, "$(12)": -12, "(12.00) €": -12, "(12.00) USD": -12, "FAQ (3)": 3, "(3) FAQ": 3, "Total (net): 5.50 (EUR)": 5.5,
    });
    for (written, number) in clear.as_object().unwrap() {
        assert_eq!(&eval("v | number", written.as_str()).unwrap(), number, "{written}");
    }
    for written in [
        "",
        "free",
        "12,50",
        "1.234",
        "1,234",
        "1.234,50",
        "1 of 2",
        "1.2.3",
        "12 34",
        "1e3",
        "5k",
        "$1.2 million",
        "INV-12",
        "Balance: (12.00)",
        "Total ($12)",
        "1½",
        "99999999999999999999",
    ] {
        assert!(eval("v | number", written).is_err(), "{written}");
    }
    assert_eq!(eval("v | number(decimal=',')", "1.234,50 €").unwrap(), 1234.5);
    assert_eq!(eval("v | number(decimal='.')", "1,234").unwrap(), 1234);
    assert!(eval("v | number(decimal=',')", "12.50").is_err());
}

#[test]
fn csv_is_read_as_spreadsheets_save_it() {
    for saved in [
        "memo,n\n\"a, b; c\",007\nd,\n",
        "\u{feff}Expenses, March;\r\n memo ;n\r\n\"a, b; c\";007\r\n;\r\nd;\r\n",
        "sep=|\nmemo|n\na, b; c|007\nd",
        "Report\n\nmemo\tn\t\na, b; c\t007\t\nd\t\t",
    ] {
        assert_eq!(
            eval("v | from_csv", saved).unwrap(),
            json!([{"memo": "a, b; c", "n": "007"}, {"memo": "d", "n": ""}])
        );
    }
    assert_eq!(eval("v | from_csv", "n\n1,5\n\"2,5\"").unwrap(), json!([{"n": "1,5"}, {"n": "2,5"}]));
    assert_eq!(eval("v | from_csv", "").unwrap(), json!([]));
    for broken in ["a,b\n1,2,3", "a,a\n1,2", "a,b\n\"1,2\n3,4"] {
        assert!(eval("v | from_csv", broken).is_err(), "{broken}");
    }
    let rows = json!([{"a": "=1+1", "b": -5}, {"c": "@x", "a": null}]);
    assert_eq!(eval("v | to_csv", rows).unwrap(), "a,b,c\n'=1+1,-5,\n,,'@x\n");
}

#[test]
fn find_json_and_totp() {
    assert_eq!(
        eval(r"[v | find('#([0-9]+)'), v | find_all('[0-9]+')]", "#12 #3").unwrap(),
        json!(["12", ["12", "3"]])
    );
    assert!(eval("v | find('x')", "a").is_err());
    assert_eq!(eval("(v | from_json).a", r#"{"a": [1]}"#).unwrap(), json!([1]));
    // The first test vector of RFC 6238.
    with("gezd gnbv gy3t qojq gezd gnbv gy3t qojq", |scope| {
        assert_eq!(scope.text(&template("{{ v | totp }}")).unwrap(), "287082");
        assert_eq!(*scope.codes.borrow(), ["287082"]);
    });
}

#[test]
fn each_place_has_its_own_escaping() {
    assert_eq!(
        url("{{ site }}/a/{{ v }}?q={{ v | urlencode }}", "x/y z").unwrap(),
        "https://a.test/a/x%2Fy%20z?q=x%2Fy%20z"
    );
    assert_eq!(url("{{ site }}{{ v | safe }}", "a/b").unwrap(), "https://a.test/a/b");
    assert!(url("{{ site }}/users/{{ v }}/edit", "..").is_err());
    let pattern = with("* ", |scope| scope.probe(&Sense::Url(template("{{ site }}/*?q={{ v }}"))));
    assert_eq!(pattern.unwrap(), Probe::Url(Pattern(vec!["https://a.test/".into(), "?q=%2A%20".into()])));
    assert_eq!(with("[a]*", |scope| scope.glob(&template("{{ v }}/*"))).unwrap(), "[[]a[]][*]/*");

    assert_eq!(
        css("[a={{ v }}] [b='{{ v }}'] #c{{ v }}", "x' y"),
        r#"[a="x\27  y"] [b='x\27  y'] #cx\27 \20 y"#
    );
    assert_eq!(css("#{{ v }} li:nth-child({{ v }})", 12), r"#\31 2 li:nth-child(12)");

    assert_eq!(
        store("a == {{ v }} || `${ {{ v }} }{{ v }}` || /'{{ v }}/ /* ' */ && 1 / {{ v }}", "'"),
        r#"a == "\u0027" || `${ "\u0027" }\u0027` || /'\u0027/ /* ' */ && 1 / "\u0027""#
    );
    assert_eq!(
        store("{{ v }}", json!([-1, true, null, {"a": 1.5}])),
        r#"[(-1), true, null, ({["a"]: 1.5})]"#
    );
}

#[test]
fn a_script_gets_only_the_variables_that_it_names() {
    let given = |source: &str| match with(1, |scope| scope.gesture(&Action::Js("x".into(), source.into()))) {
        Ok(Some((Gesture::Js { vars, .. }, _))) => vars,
        other => panic!("{other:?}"),
    };
    assert_eq!(given("return vars.v"), json!({"v": 1}));
    assert_eq!(given("const { v } = vars"), json!({"site": "https://a.test/", "v": 1}));
}

/// Takes the hexadecimal escapes out of CSS.
fn css_unescape(text: &str) -> String {
    let escape = regex::Regex::new(r"\\([0-9a-f]+) ").unwrap();
    let to_char =
        |it: &regex::Captures| char::from_u32(u32::from_str_radix(&it[1], 16).unwrap()).unwrap().to_string();
    escape.replace_all(text, to_char).into_owned()
}

const AWKWARD: &str = r#"([-*'"`\\/{}%#?&=+@$,;.\[\] \n\t\r\u{2028}\u{fdd0}a1é]|\{\{ 7 \}\}){1,12}"#;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_value_is_not_rendered_again_and_is_no_wildcard(v in AWKWARD) {
        prop_assert_eq!(text("<{{ v }}>", &*v).unwrap(), format!("<{v}>"));
        prop_assert_eq!(with(&*v, |scope| scope.pattern(&template("*{{ v }}"))).unwrap(), Pattern(vec![String::new(), v]));
    }

    #[test]
    fn a_value_is_one_parameter_of_a_url(v in AWKWARD) {
        let parsed = url::Url::parse(&url("{{ site }}/find?q={{ v }}", &*v).unwrap()).unwrap();
        prop_assert_eq!(Vec::from_iter(parsed.query_pairs().into_owned()), [("q".to_owned(), v)]);
    }

    #[test]
    fn a_value_stays_inside_its_css_string_or_name(v in AWKWARD) {
        for (source, shape) in [
            ("[a={{ v }}]", r#"^\[a="([^"\n\r]*)"\]$"#),
            ("[a='{{ v }}']", r"^\[a='([^'\n\r]*)'\]$"),
            (".{{ v }}", r"^\.((?:[-\w]|\\[0-9a-f]+ )+)$"),
        ] {
            let selector = css(source, &*v);
            let inside = regex::Regex::new(shape).unwrap().captures(&selector).map(|it| css_unescape(&it[1]));
            prop_assert_eq!(inside.as_ref(), Some(&v));
        }
    }

    #[test]
    fn a_value_is_one_string_of_a_script(v in AWKWARD) {
        let script = store(r#"[{{ v }}, "{{ v }}"]"#, &*v);
        prop_assert_eq!(serde_json::from_str::<Json>(&script).unwrap(), json!([v, v]));
        prop_assert!(!script.contains(['\'', '`', '$', '/']));
    }

    #[test]
    fn a_cell_is_never_a_formula(v in AWKWARD) {
        let written = eval("[[v, 'end']] | to_csv", &*v).unwrap();
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(written.as_str().unwrap().as_bytes());
        let row = reader.records().next().unwrap().unwrap();
        prop_assert!(row[0] == v || row[0] == "'".to_owned() + &v);
        prop_assert!(!row[0].trim_start().starts_with(['=', '+', '-', '@']) || v.replace(',', "").parse::<f64>().is_ok());
    }
}

#[tokio::test]
async fn the_title_is_there_however_it_is_asked_for_and_after_a_pause() {
    let site = crate::site::Site::new().page("/", "<title>Harbour</title>").start().await;
    let states = r#"State(name: "open", entry: [Goto("{{ site }}/"), Set("all", "page")]),
        State(name: "note", entry: [Ask("file", "Where?"), WriteFile("{{ file }}", "{{ all['title'] }} {{ page | attr('title') }}")])"#;
    let project = crate::command::Project::new(&site, states);
    project.run("").await.paused("Where?");
    project.resume("-i file=title.txt").await.done();
    assert_eq!(std::fs::read_to_string(project.path("title.txt")).unwrap(), "Harbour Harbour");
}
