//! Diagrams of statecharts.
