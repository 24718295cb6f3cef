//! The integration tests, in one binary so that they link once.

mod driver;
mod page_clicks;
mod page_fields;
mod site;

mod bundled;
mod chart;
mod check_and_viz;
mod demo_site;
mod templates;
