//! Long browser tasks, written as statecharts.

pub mod browser;
pub mod chart;
pub mod demo;
pub mod model;
pub mod safety;
pub mod store;
