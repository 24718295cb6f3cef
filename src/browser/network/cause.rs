//! Tells the requests that a gesture caused from the page's own traffic.
//!
//! A run may enter a state again only if its gestures caused no write. A write wrongly called the page's own
//! could thus be sent twice, while one wrongly called caused only pauses the run. So from a gesture on, until
//! the document is replaced, every write is caused, unless it is known to be the page's own.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

/// A read is caused only if it begins this soon after a gesture.
const READS_FOLLOW_WITHIN: Duration = Duration::from_secs(2);

/// A request that the page has made this often by itself is its steady poll.
const STEADY: u32 = 2;

/// How many different requests of the page's own are remembered for each document.
const REMEMBERED: usize = 1000;

#[derive(Clone, Default)]
pub(super) struct Causes {
    /// The latest gesture in this document.
    gesture: Option<Instant>,
    /// A gesture led to this document, maybe by way of others.
    led_here: bool,
    /// We asked for a navigation, and its request has not come yet.
    navigating: bool,
    own: HashMap<u64, u32>,
    hasher: RandomState,
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    TopDocument,
    FrameDocument,
    Fetch,
    /// A beacon, a link's ping or a report: nobody waits for its answer.
    Ping,
}

impl Causes {
    pub fn gesture_sent(&mut self, now: Instant) {
        self.gesture = Some(now);
    }

    pub fn navigation_sent(&mut self) {
        self.navigating = true;
    }

    pub fn document_replaced(&mut self, at_our_request: bool) {
        let led_here = !at_our_request && (self.led_here || self.gesture.is_some());
        *self = Self { led_here, ..Self::default() };
    }

    /// Whether the top document's request that is now beginning is the one that we asked for.
    pub fn take_navigation(&mut self) -> bool {
        std::mem::take(&mut self.navigating)
    }

    pub fn judge(&mut self, purpose: Purpose, writes: bool, [url, body]: [&str; 2], now: Instant) -> bool {
        let fingerprint = self.hasher.hash_one((writes, url, body));
        match (purpose, self.gesture) {
            (Purpose::Ping, _) => false,
            // Payments and logins pass through pages whose form submits itself.
            (Purpose::TopDocument, gesture) => gesture.is_some() || self.led_here,
            (_, None) => {
                if self.own.len() < REMEMBERED || self.own.contains_key(&fingerprint) {
                    *self.own.entry(fingerprint).or_default() += 1;
                }
                false
            }
            _ if self.own.get(&fingerprint).is_some_and(|count| *count >= STEADY) => false,
            (_, Some(gesture)) => writes || now - gesture < READS_FOLLOW_WITHIN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_write_is_caused_and_a_late_read_is_not() {
        let (mut causes, start) = (Causes::default(), Instant::now());
        causes.gesture_sent(start);
        let late = start + Duration::from_secs(600);
        assert!(causes.judge(Purpose::Fetch, false, ["/list", ""], start));
        assert!(!causes.judge(Purpose::Fetch, false, ["/list", ""], late));
        assert!(causes.judge(Purpose::Fetch, true, ["/pay", ""], late));
    }

    #[test]
    fn only_the_very_request_that_the_page_repeats_is_its_poll() {
        let (mut causes, now) = (Causes::default(), Instant::now());
        for body in ["poll", "poll", "load"] {
            assert!(!causes.judge(Purpose::Fetch, true, ["/api", body], now));
        }
        causes.gesture_sent(now);
        let caused = ["poll", "load", "pay", "pay", "pay"]
            .map(|body| causes.judge(Purpose::Fetch, true, ["/api", body], now));
        assert_eq!(caused, [false, true, true, true, true]);
    }

    #[test]
    fn a_form_that_submits_itself_is_caused_if_a_gesture_led_to_it() {
        let (mut causes, now) = (Causes::default(), Instant::now());
        causes.gesture_sent(now);
        for at_our_request in [false, false, true] {
            causes.document_replaced(at_our_request);
            assert!(!causes.judge(Purpose::Fetch, true, ["/stats", ""], now));
            assert_eq!(causes.judge(Purpose::TopDocument, true, ["/pay", ""], now), !at_our_request);
        }
    }
}
