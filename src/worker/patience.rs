//! How long to wait for an answer. A worker that compiles or warms up is slow, and no fault.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A first hang is confirmed by waiting this many times as long as the case is allowed.
const CONFIRMING: u32 = 10;
/// After that, a case still gets this many times as long as the slowest that was answered.
const OVER_SLOWEST: u32 = 3;

/// What all processes of one command have shown.
#[derive(Debug, Default)]
pub(super) struct Patience {
    slowest_millis: AtomicU64,
    has_hung: AtomicBool,
}

impl Patience {
    /// How long to wait for a case that is allowed this time.
    pub fn limit(&self, allowed: Duration) -> Duration {
        let long = allowed.saturating_mul(CONFIRMING);
        let slowest = Duration::from_millis(self.slowest_millis.load(Relaxed));
        if self.has_hung.load(Relaxed) { (slowest * OVER_SLOWEST).clamp(allowed, long) } else { long }
    }

    pub fn note_answer(&self, took: Duration) {
        // All jobs share the value, so it is written only when it grows.
        if took.as_millis() as u64 > self.slowest_millis.load(Relaxed) {
            self.slowest_millis.fetch_max(took.as_millis() as u64, Relaxed);
        }
    }

    pub fn note_hang(&self) {
        self.has_hung.store(true, Relaxed);
    }
}
