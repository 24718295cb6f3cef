//! Elements, as an author names them.

use super::{ElementId, Template};

/// A description of an element. It is rendered to a [`Locator`](super::Locator).
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Button(Template),
    Link(Template),
    Heading(Template),
    Role(Template, Option<Template>),
    Field(Template),
    Text(Template),
    TestId(Template),
    Css(Template),
    Within(Box<Target>, Box<Target>),
    Having(Box<Target>, Template),
    /// Counts from 1; a negative number counts from the end.
    Nth(Box<Target>, i64),
    /// One element that the page itself pointed out. It cannot be written in a file.
    Element(ElementId),
}
