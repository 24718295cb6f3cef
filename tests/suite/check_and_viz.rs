//! The commands `check` and `viz`.

use std::process::{Command, Output};

const FLOW: &str = r#"Workflow(name: "a <b> \\N &amp;", on: [On(signal: Crashed, fail: "\" ]]> \u{1}")], states: [
    State(name: "outer", on: [On(signal: Timeout, to: "outer")], states: [
        State(name: "wait", expect: Idle, timeout: "5s"),
        State(name: "decide", on: [On(guard: Expr("1 < 2"), to: "wait")]),
    ]),
])"#;

fn rutter(flow: &[u8], set_up: impl FnOnce(&mut Command) -> &mut Command) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("flow.ron"), flow).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rutter"));
    let Output { status, stdout, stderr } = set_up(command.current_dir(&folder)).output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn check_goes_through_every_file() {
    let utf16: Vec<_> = format!("\u{feff}{FLOW}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(rutter(&utf16, |it| it.args(["check", "flow.ron"])), (Some(0), "flow.ron: ok\n".into()));

    let (code, said) = rutter(FLOW.as_bytes(), |it| it.args(["check", "missing.ron", "flow.ron"]));
    assert_eq!(code, Some(2));
    assert!(said.contains("missing.ron: it cannot be read") && said.contains("flow.ron: ok"), "{said}");

    let (code, said) = rutter(b"Workflow(\nname: \"caf\xe9\")", |it| it.args(["check", "flow.ron"]));
    assert_eq!(code, Some(2));
    assert!(said.contains("line 2 is not UTF-8"), "{said}");
}

#[test]
fn a_diagram_shows_nesting_guards_and_timeouts_and_keeps_text_as_text() {
    let (code, svg) = rutter(FLOW.as_bytes(), |it| it.args(["viz", "flow.ron", "--format", "svg"]));
    assert_eq!(code, Some(0), "{svg}");
    for part in
        [r#"class="cluster "#, "[1 &lt; 2]", "within 5s", "Timeout after 30s", r"a &lt;b&gt; \N &amp;amp;"]
    {
        assert!(svg.contains(part), "{part} is not in {svg}");
    }
}

#[test]
fn a_missing_graphviz_comes_with_the_install_command() {
    let (code, said) =
        rutter(FLOW.as_bytes(), |it| it.args(["viz", "flow.ron", "-o", "a.svg"]).env("PATH", "."));
    assert_eq!(code, Some(2));
    assert!(said.contains("install graphviz"), "{said}");
}
