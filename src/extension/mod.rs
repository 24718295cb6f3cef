//! The guards and actions that a program adds in Rust.
//!
//! The linker gathers them into one constant table. So every way of loading a chart knows them, and looking
//! one up is as pure as reading a `const`.

pub mod entry;

use indexmap::IndexMap;

pub(crate) use entry::{Arguments, Extension, Kind};

use crate::model::{Template, Value};

/// Stands where a request has its method, when a call is told to the machine as a write.
pub(crate) const CALL_METHOD: &str = "the call of";

impl Extension {
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>()
    }

    /// The guards, or else the actions.
    pub(crate) fn of_sort(is_guard: bool) -> impl Iterator<Item = &'static Self> {
        Self::all().filter(move |it| (it.kind == Kind::Guard) == is_guard)
    }

    /// For a name in a checked chart.
    pub(crate) fn named(is_guard: bool, name: &str) -> &'static Self {
        Self::of_sort(is_guard).find(|it| it.name == name).expect("a chart with an unknown name is refused")
    }

    /// Renders the arguments of a call. Each is known to fit, so nothing can go wrong before the function runs.
    pub(crate) fn bind(
        &self,
        written: &IndexMap<String, Template>,
        mut render: impl FnMut(&Template) -> Result<Value, String>,
    ) -> Result<Arguments, String> {
        let mut given = serde_json::Map::new();
        for parameter in self.parameters {
            let Some(template) = written.get(parameter.name) else { continue };
            let value = serde_json::json!(render(template)?);
            (parameter.fits)(&value).map_err(|why| self.misfit(parameter.name, &why))?;
            given.insert(parameter.name.into(), value);
        }
        Ok(Arguments(given))
    }

    pub(crate) fn misfit(&self, parameter: &str, why: &str) -> String {
        format!("the argument `{parameter}` of `{}` does not fit: {why}", self.name)
    }
}
