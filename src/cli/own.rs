//! What differs when the command line is that of a user's own program, with guards and actions in it.

use crate::extension::Extension;
use crate::runner::{EXTENSION_THREAD, OWN_PROGRAM};

/// The program, as it was called.
pub(super) fn program() -> String {
    std::env::args_os().next().map_or("rutter".into(), |name| name.to_string_lossy().into_owned())
}

pub(super) fn prepare() {
    if Extension::all().next().is_none() {
        return;
    }
    OWN_PROGRAM.get_or_init(program);
    // The text of a panic may quote a secret. The run's result has it masked, and lacks only the place.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if std::thread::current().name() == Some(EXTENSION_THREAD) => {
            eprintln!("panicked at {place}")
        }
        _ => usual(panic),
    }));
}
