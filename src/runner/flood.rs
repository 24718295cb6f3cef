//! Keeps a page that never rests, or a loop over large values, from filling the journal.

use std::time::Duration;

/// How many signals may come at once. A long one counts once for each KiB that it takes in the journal.
const BURST: f64 = 20_000.0;
/// How many more may come each second, and after each action.
const RATE: f64 = 100.0;
/// How much one process may add to a run's journal.
const MAX_JOURNAL: u64 = 1 << 30;

/// A leaky bucket. Past a limit it says so and starts over, so that a run that is ending misses nothing.
pub(super) struct Flood {
    level: f64,
    drained_at: Duration,
    /// The journal's size when it last started over.
    floor: u64,
}

impl Flood {
    pub fn new(journal: u64) -> Self {
        Self { level: 0.0, drained_at: Duration::ZERO, floor: journal }
    }

    pub fn acted(&mut self) {
        self.level = (self.level - RATE).max(0.0);
    }

    /// Counts a signal by the bytes that it has added to the journal.
    pub fn signal(&mut self, now: Duration, bytes: u64) -> Result<(), String> {
        let passed = now.saturating_sub(std::mem::replace(&mut self.drained_at, now));
        self.level = (self.level - RATE * passed.as_secs_f64()).max(0.0) + bytes.div_ceil(1024) as f64;
        if self.level <= BURST {
            return Ok(());
        }
        self.level = 0.0;
        Err(format!(
            "the page raises events, requests, dialogs or navigations without end: it is over the limit of \
             {RATE} signals a second, after a burst of {BURST}"
        ))
    }

    pub fn journal(&mut self, size: u64) -> Result<(), String> {
        if size - self.floor <= MAX_JOURNAL {
            return Ok(());
        }
        self.floor = size;
        Err(format!(
            "the run's journal is over the limit of {} GiB. Split the work into runs",
            MAX_JOURNAL >> 30
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lively_page_passes_and_a_flood_does_not() {
        let first_refusal = |micros: u64, bytes| {
            let mut flood = Flood::new(0);
            (1..200_000).find(|n| flood.signal(Duration::from_micros(n * micros), bytes).is_err())
        };
        assert_eq!(first_refusal(16_000, 200), None);
        assert_eq!(first_refusal(0, 200), Some(20_001));
        assert_eq!(first_refusal(0, 1 << 20), Some(20));
    }

    #[test]
    fn a_resumed_run_has_the_whole_limit_again() {
        let mut flood = Flood::new(MAX_JOURNAL);
        assert!(flood.journal(2 * MAX_JOURNAL).is_ok());
        assert!(flood.journal(2 * MAX_JOURNAL + 1).is_err());
    }
}
