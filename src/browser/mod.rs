//! Chromium: starting it, talking to it, and watching what it sends. Knows nothing of charts.

mod attach;
mod connection;
mod context;
mod cookies;
mod http;
mod instance;
mod launch;
mod network;
mod notice;
mod options;
mod perform;
mod relay;
mod routes;
mod session;
mod storage;
mod tab;
mod transport;
mod wipe;

pub use context::Context;
pub use http::{HttpClient, HttpReply, HttpRequest, MAX_BODY};
pub use instance::Browser;
pub use notice::{Notice, Verdict};
pub use options::{Error, Options};
pub use perform::{Order, Report};
pub use storage::Storage;
pub use tab::{Recording, Tab};
