//! The browser's process and its traffic, judged by what servers saw.

mod front;
mod holding;
mod http;
mod once;
mod options;
#[cfg(target_os = "linux")]
mod process;
mod rig;
mod storage;
