//! Long browser tasks, written as statecharts.

pub mod batch;
pub mod browser;
pub mod chart;
pub mod cli;
pub mod demo;
mod diagram;
mod load;
pub mod machine;
pub mod model;
pub mod runner;
pub mod safety;
pub mod store;
pub mod testing;

pub use chart::Chart;
pub use runner::{Inputs, Person, Report, Resume, Runner, Settings, Status};
