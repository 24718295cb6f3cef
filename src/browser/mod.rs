//! Chromium: starting it, talking to it, and watching what it sends. Knows nothing of charts.

mod connection;
mod context;
mod instance;
mod launch;
mod network;
mod notice;
mod options;
mod routes;
mod session;
mod transport;

pub use context::Context;
pub use instance::Browser;
pub use notice::{Notice, Verdict};
pub use options::{Error, Options};

/// Locks a mutex whose data stays usable after a panic elsewhere.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
