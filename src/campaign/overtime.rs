//! How long failures are still examined after a run's time is up.
//!
//! Only time spent on them counts, so a case that hangs past the limit still gets its turn.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);
/// The further time for the batch that is in hand when the grace ends.
const LAST_BATCH: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Overtime {
    examining: AtomicBool,
    /// Set when no further batch is to be examined.
    pub closed: AtomicBool,
    /// Set when the failure in hand is to be filed as it is.
    pub spent: AtomicBool,
}

impl Overtime {
    /// Does `work` while a clock runs. `grace` gives the overtime that is allowed, once the run is over.
    pub fn watch<T>(&self, grace: impl Fn() -> Option<Duration> + Send, work: impl FnOnce() -> T) -> T {
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let (mut used, mut last) = (Duration::ZERO, Instant::now());
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    let passed = std::mem::replace(&mut last, Instant::now()).elapsed();
                    if let Some(grace) = grace().filter(|_| self.examining.load(Relaxed)) {
                        used += passed;
                        self.closed.store(used > grace, Relaxed);
                        self.spent.store(used > grace + LAST_BATCH, Relaxed);
                    }
                }
            });
            let _working = working;
            work()
        })
    }

    /// Does `work` on that clock.
    pub fn examine<T>(&self, work: impl FnOnce() -> T) -> T {
        self.examining.store(true, Relaxed);
        let result = work();
        self.examining.store(false, Relaxed);
        result
    }
}
