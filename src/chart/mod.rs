//! From RON to a checked chart, and from its templates to values. Pure: the caller hands over the text of
//! each file.

mod check;
mod inputs;
pub mod limits;
mod load;
mod logins;
mod lookup;
mod problem;
mod read;
mod render;
mod state;

pub use inputs::InputErrors;
pub use limits::DEFAULT_TIMEOUT;
pub(crate) use load::{normalise, with_line_feeds};
pub use problem::Problems;
pub(crate) use problem::nearest;
pub(crate) use read::is_variable_name;
pub(crate) use render::{PAGE_TITLE, plain, table};
pub use render::{RenderError, Scope};
pub use state::{
    Body, Budget, Chart, Cue, Destination, Edge, Flow, ForEach, Handler, History, Input, InputKind, Session,
    State, StateId, Tab, Then, Verify,
};
