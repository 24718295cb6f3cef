//! Long browser tasks, written as statecharts: no false success, and nothing irreversible done twice.
//!
//! | to | use |
//! |---|---|
//! | load and check a workflow | [`Chart`] |
//! | run or resume it | [`Runner`] |
//! | run it over many rows | [`batch`] |
//! | test it with no browser | [`testing`], [`Recording`] |
//! | add to its language | [`guard`], [`action`], [`cli::main`] |
//! | bring your own model | [`planner`] |

pub mod batch;
pub mod chart;
pub mod cli;
pub mod demo;
pub mod planner;
pub mod runner;
pub mod testing;

mod diagram;
mod eval;
mod extension;
#[cfg(feature = "fleet")]
mod fleet;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod load;
mod recorder;
mod safety;
mod store;

// These are open to rutter's own tests and benchmarks, and may change in any release.
#[doc(hidden)]
pub mod browser;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod model;

pub use browser::Options as BrowserOptions;
pub use chart::Chart;
#[doc(hidden)]
pub use extension::entry as __extension;
pub use model::Value;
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
