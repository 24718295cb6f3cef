//! Long browser tasks, written as statecharts.

pub mod browser;
pub mod chart;
pub mod cli;
pub mod demo;
mod diagram;
mod load;
pub mod machine;
pub mod model;
pub mod safety;
pub mod store;
