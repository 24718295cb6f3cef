//! The words that every other module shares. Pure data: no I/O, clock or randomness.
//!
//! Most words come in two forms. The *written* form holds templates, as the author typed them: [`Target`],
//! [`Action`], [`Signal`]. The *rendered* form holds plain values, and is all that the browser sees:
//! [`Locator`], [`Gesture`], [`Probe`].

mod action;
mod bulk;
mod chord;
mod display;
mod gesture;
mod locator;
mod network;
mod origin;
mod page;
mod plan;
mod risk;
mod sight;
mod signal;
mod survey;
mod target;
mod text;

pub use action::{Action, Http, Part, Step, Steps};
pub(crate) use bulk::check_bulk;
pub use chord::{Chord, ChordError, Key, Modifier};
pub use gesture::{Column, DialogReply, Gesture, Hitch, Probe, WatchId};
pub use locator::{ElementId, Locator, Pattern};
pub use network::{Answer, Request, RequestId};
pub use origin::OriginRule;
pub use page::{Aim, Control, Overlay, TabId};
pub use plan::{Advice, Counsel, Move, Plan, Proposal, Sequel, Stuck, Tokens};
pub use risk::sounds_irreversible;
pub use sight::{Doing, Secrecy, Sight, Verb, View};
pub use signal::{Guard, Sense, Signal};
pub use survey::{Item, ItemKind, Row, Survey};
pub use target::Target;
pub use text::{Expression, Span, Template, Value, Vars};
