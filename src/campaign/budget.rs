//! How a run's time is divided between the search and the examination of what it met.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Campaign;

/// The time that examination earns for each second of search.
const SHARE: f64 = 0.25;
/// It starts with a twentieth of the run's time, and at most this.
const HEAD_START: Duration = Duration::from_secs(10);
/// How long past the time limit, or an interruption, failures are still examined.
const GRACE: Duration = Duration::from_secs(2);
/// The same where nobody set the limit. A first look at a slow worker should show what its cases met.
const DEFAULT_GRACE: Duration = Duration::from_secs(30);
/// A failure's first turn under a time limit. Each further one is twice as long, so that any step gets done.
const FIRST_TURN: Duration = Duration::from_secs(1);

/// A run's time. It starts when it is first read, so that a slow import does not use up the time for the search.
pub(super) struct Clock {
    limit: Option<Duration>,
    started: OnceLock<Instant>,
}

impl Clock {
    pub fn new(campaign: &Campaign) -> Self {
        let limit = campaign.time.or(campaign.cases.is_none().then_some(Campaign::DEFAULT_TIME));
        Self { limit, started: OnceLock::new() }
    }

    pub fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    pub fn elapsed(&self) -> Duration {
        self.started.get_or_init(Instant::now).elapsed()
    }

    /// How long ago the search had to end, if it had.
    pub fn overtime(&self) -> Option<Duration> {
        self.elapsed().checked_sub(self.limit?)
    }
}

pub(super) struct Budget<'a> {
    campaign: &'a Campaign,
    pub clock: &'a Clock,
    spent: Duration,
    interrupted: Cell<Option<Instant>>,
}

impl<'a> Budget<'a> {
    pub fn new(campaign: &'a Campaign, clock: &'a Clock) -> Self {
        Self { campaign, clock, spent: Duration::ZERO, interrupted: Cell::new(None) }
    }

    pub fn searched(&self) -> Duration {
        self.clock.elapsed().saturating_sub(self.spent)
    }

    pub fn spend(&mut self, time: Duration) {
        self.spent += time;
    }

    /// The length of a failure's next turn. Without a time limit it has only one, which goes to the end.
    pub fn turn(&self, turns_had: u32) -> Option<Duration> {
        self.clock.limit.map(|_| FIRST_TURN * (1 << turns_had.min(16)))
    }

    /// Whether the search has earned such a turn. A first turn may overdraw, since most end long before their time.
    pub fn has_earned(&self, turn: Option<Duration>) -> bool {
        let head_start = self.clock.limit.map_or(HEAD_START, |limit| HEAD_START.min(limit / 20));
        head_start + self.searched().mul_f64(SHARE) + FIRST_TURN >= self.spent + turn.unwrap_or(FIRST_TURN)
    }

    /// Whether nothing more is to be examined.
    pub fn is_closed(&self) -> bool {
        if self.interrupted.get().is_none() && self.campaign.stop.load(Relaxed) {
            self.interrupted.set(Some(Instant::now()));
        }
        let grace = if self.campaign.time.is_some() { GRACE } else { DEFAULT_GRACE };
        self.interrupted.get().is_some_and(|at| at.elapsed() > GRACE)
            || self.clock.overtime().is_some_and(|overtime| overtime > grace)
    }
}
