//! From RON to a checked chart. Pure: the caller hands over the text of each file.

mod state;

pub use state::{
    Body, Budget, Chart, Cue, Edge, Flow, ForEach, Goal, Handler, History, Input, InputKind, Session, State,
    StateId, Tab, Then, Verify,
};
