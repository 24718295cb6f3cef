//! The integration tests, in one binary so that they link once.

mod site;

mod bundled;
mod demo_site;
