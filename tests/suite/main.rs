//! The integration tests, in one binary so that they link once.

mod driver;
mod fleet;
mod page_clicks;
mod page_fields;
mod page_frames;
mod page_reads;
mod page_signals;
mod site;

mod batch;
mod bundled;
mod chaos;
mod chart;
mod check_and_viz;
mod command;
mod demo_site;
mod extending;
mod inspecting;
mod limits;
mod machine;
mod planner;
mod recording;
mod recovery;
mod replaying;
mod reporting;
mod running;
mod safety;
mod scenarios;
mod teaching;
mod templates;
mod wire;
