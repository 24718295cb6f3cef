//! MiniJinja, set up for workflows.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, Error, State, UndefinedBehavior, Value};
use parking_lot::{Mutex, MutexGuard};

use super::{filters, order, refusal};
use crate::chart::limits::MAX_FUEL;

/// Stands in a template's output where a value goes. Unicode keeps this character for such inner uses.
pub(super) const HOLE: char = '\u{fdd0}';
/// The filter that takes a value out of the output. No template can spell its name.
pub(super) const INSERT: &str = "@insert";
/// The variable under which filters find the [`Rendering`].
pub(super) const RENDERING: &str = "@rendering";

/// The filters that a near name is looked for among.
pub(super) const FILTERS: &str = "abs attr batch bool capitalize chain count default dictsort escape find \
    find_all first float format from_csv from_json groupby indent int items join last length lines list \
    lower map max min number pprint reject rejectattr replace reverse round safe select selectattr slice \
    sort split string sum title to_csv tojson totp trim unique upper urlencode zip";
/// Likewise the tests.
pub(super) const TESTS: &str = "boolean defined divisibleby endingwith eq even false float ge gt in integer \
    iterable le lower lt mapping ne none number odd sequence startingwith string true undefined upper";

pub(super) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("it is valid"));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(MAX_FUEL));
    // It would print every variable, secrets too.
    engine.remove_global("debug");
    engine.set_formatter(|out, state, value| match value.kind() {
        // Python's `None` and `True` are not what a form or a URL expects.
        ValueKind::None => Ok(()),
        ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    engine.add_filter(INSERT, insert);
    filters::add_to(&mut engine);
    order::add_to(&mut engine);
    engine
});

/// Whether a name means something without being a variable of the workflow.
pub(in crate::chart) fn is_built_in(name: &str) -> bool {
    name == "page" || ENGINE.globals().any(|(global, _)| global == name)
}

/// Whether the engine has a filter or test of this name. `kind` is `"filter"` or `"test"`.
pub(super) fn has(kind: &str, name: &str) -> bool {
    ENGINE.empty_state().perform_test(kind, &[name.into()]).unwrap_or(false)
}

/// What one rendering is given besides variables, and what it leaves besides text.
#[derive(Debug)]
pub(super) struct Rendering {
    pub unix_time: u64,
    traces: Mutex<Traces>,
}

#[derive(Debug, Default)]
pub(super) struct Traces {
    /// One for each [`HOLE`] in the output.
    pub insertions: Vec<Insertion>,
    /// The one-time codes that were made.
    pub codes: Vec<String>,
}

/// What a `{{ }}` gave.
#[derive(Debug)]
pub(super) struct Insertion {
    pub value: Value,
    pub text: String,
    /// The filter, such as `urlencode`, with which the author has prepared it for its place already.
    pub prepared_by: Option<String>,
}

impl Object for Rendering {}

impl Rendering {
    pub fn at(unix_time: u64) -> Self {
        Self { unix_time, traces: Mutex::default() }
    }

    pub fn of(state: &State) -> Result<std::sync::Arc<Self>, Error> {
        state
            .lookup(RENDERING)
            .and_then(|it| it.downcast_object())
            .ok_or_else(|| refusal("no workflow is running"))
    }

    pub fn traces(&self) -> MutexGuard<'_, Traces> {
        self.traces.lock()
    }
}

fn insert(state: &mut State, value: Value, last_filter: Option<String>) -> Result<Value, Error> {
    let text = state.format(value.clone())?;
    state.consume_fuel(1 + text.len() as u64 / 64)?;
    // The last filter in the source need not be the one that ran, as in `a if b else c | safe`.
    let prepared_by = last_filter.filter(|_| value.is_safe());
    Rendering::of(state)?.traces().insertions.push(Insertion { value, text, prepared_by });
    Ok(HOLE.into())
}
