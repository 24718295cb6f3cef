//! Long browser tasks, written as statecharts.

pub mod chart;
pub mod model;
