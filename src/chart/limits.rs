//! What a workflow gets if it says nothing, and the most that it may ask for.

use std::time::Duration;

/// The longest wait of a state that neither has nor inherits a `timeout`.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// `budget.steps`, where the file gives none.
pub const DEFAULT_STEPS: u64 = 100_000;
/// `budget.planner_calls`, where the file gives none.
pub const DEFAULT_PLANNER_CALLS: u32 = 8;

/// The size of one workflow file.
pub const MAX_FILE_BYTES: usize = 8 << 20;
/// The files of one chart.
pub const MAX_FILES: usize = 256;
/// How many files may run each other, one inside the next.
pub const MAX_RUN_DEPTH: usize = 16;
/// How deep the brackets of a file, or the lists and maps of a value, may nest.
pub const MAX_NESTING: usize = 60;
/// The characters of a state's name.
pub const MAX_NAME_CHARS: usize = 120;
/// Any duration: a year.
pub const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 60 * 60);
/// The errors that are shown at once, and likewise the warnings.
pub const MAX_PROBLEMS: usize = 50;

/// The operators in a row, such as `a + b + c`, with no comma between them.
pub const MAX_OPERATORS: usize = 200;
/// The `{% elif %}` tags of one template.
pub const MAX_BRANCHES: usize = 100;
/// The work of one template or expression, in MiniJinja's fuel: one for an instruction or for 64 bytes.
pub const MAX_FUEL: u64 = 5_000_000;
/// The size of what one template or expression gives.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// Why a file of more than [`MAX_FILE_BYTES`] is refused.
pub(crate) fn file_too_large() -> String {
    format!("it is larger than {} MiB, the limit for a workflow", MAX_FILE_BYTES >> 20)
}
