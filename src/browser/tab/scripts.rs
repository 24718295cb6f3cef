//! The page scripts, joined into the two that each new document is given.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

/// The isolated world in which the scripts live, out of the page's reach.
pub(super) const WORLD: &str = "rutter";
/// The function through which they talk to the host.
pub(super) const BINDING: &str = "rutterSend";

macro_rules! modules {
    ($($name:literal)*) => { [$(include_str!(concat!("../page/", $name, ".js"))),*] };
}

/// `aliases` has to come first, `memo` before those that make caches, and `agent`, which starts it all, last.
const MODULES: &[&str] = &modules![
    "aliases" "host" "memo" "tree" "ids" "role" "name" "words" "visibility" "text" "modal" "controls" "labels"
    "dropdown" "frames" "find" "details" "loading" "looks" "traffic" "watches" "motion" "overlay" "reach"
    "explain" "target" "filled" "guard" "aim" "readback" "edit" "read" "scroll" "lists" "conceal" "survey"
    "pinpoint" "record" "retire" "agent"
];

/// The properties of elements that the scripts use, and that a form's field could be named after. See `aliases.js`.
const ALIASED: [&str; 12] = [
    "closest",
    "contains",
    "firstChild",
    "localName",
    "matches",
    "nextSibling",
    "nodeValue",
    "parentElement",
    "parentNode",
    "previousSibling",
    "shadowRoot",
    "textContent",
];

/// The script for the isolated world.
pub(super) fn agent(unattended: bool) -> String {
    static JOINED: LazyLock<String> = LazyLock::new(|| {
        let uses = Regex::new(&format!(r"[^.]\.({})\b", ALIASED.join("|"))).expect("it is valid");
        uses.replace_all(&join(MODULES), "${0}$$").into_owned()
    });
    let aliases = json!(ALIASED.map(|name| [name.into(), format!("{name}$")]));
    format!("((UNATTENDED, ALIASED) => {})({unattended}, {aliases})", *JOINED)
}

/// The script for the page's own world.
pub(super) fn main_world() -> String {
    format!("(() => {})()", join(&modules!["main-world"]))
}

/// An expression for the page's own world; see `listeners.js`.
pub(in crate::browser) fn listener_test(point: &serde_json::Value) -> String {
    format!(
        "(() => {})()",
        join(&[include_str!("../page/listeners.js"), &format!("return isListenedTo({point});")])
    )
}

/// Makes one function body of modules, by dropping their imports and exports. In its strict inner block, a name
/// that two of them declare is a syntax error. Comments and indentation go too, as every document parses this.
fn join(modules: &[&str]) -> String {
    let mut body = String::from("{'use strict'; {\n");
    let mut in_import = false;
    for line in modules.iter().flat_map(|module| module.lines()) {
        let was_in_import = in_import || line.starts_with("import ");
        in_import = was_in_import && !line.ends_with(';');
        let code = line.strip_prefix("export ").unwrap_or(line).trim_start();
        let is_comment = code.starts_with("//")
            || code.starts_with('*')
            || code
                .strip_prefix("/*")
                .is_some_and(|rest| rest.find("*/").is_none_or(|end| end + 2 == rest.len()));
        if !was_in_import && !is_comment && !code.is_empty() {
            body.extend([code, "\n"]);
        }
    }
    body + "}}"
}
