//! Long browser tasks, written as statecharts.

pub mod batch;
pub mod browser;
pub mod chart;
pub mod cli;
pub mod demo;
mod diagram;
mod eval;
mod extension;
#[cfg(feature = "fleet")]
pub mod fleet;
mod load;
pub mod machine;
pub mod model;
pub mod planner;
mod recorder;
pub mod runner;
pub mod safety;
pub mod store;
pub mod testing;

pub use chart::Chart;
#[doc(hidden)]
pub use extension::entry as __extension;
pub use runner::{Inputs, Person, Recording, Report, Resume, Runner, Settings, Status};
/// Lets workflows run a function as `Call("name", { "argument": "…" }, "variable")`.
///
/// The attribute names the function's effect: `reads`, `writes` or `irreversible`.
///
#[doc = include_str!("../docs/extending.md")]
pub use rutter_macros::action;
/// Lets workflows ask a function as `Custom("name", { "argument": "…" })`. See [`action`] for the whole story.
pub use rutter_macros::guard;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/debugging.md")]
struct Docs;
