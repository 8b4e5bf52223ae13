//! How a run's time is divided between the search and the examination of what it met.

use std::cell::Cell;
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

pub(super) struct Budget<'a> {
    campaign: &'a Campaign,
    started: Instant,
    /// When the search ends.
    pub deadline: Option<Instant>,
    spent: Duration,
    interrupted: Cell<Option<Instant>>,
}

impl<'a> Budget<'a> {
    /// The search is expected to begin after `delay`.
    pub fn start(campaign: &'a Campaign, delay: Duration) -> Self {
        let (started, time) =
            (Instant::now(), campaign.time.or(campaign.cases.is_none().then_some(Campaign::DEFAULT_TIME)));
        let deadline = time.and_then(|time| started.checked_add(time.saturating_add(delay)));
        Self { campaign, started, deadline, spent: Duration::ZERO, interrupted: Cell::new(None) }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn searched(&self) -> Duration {
        self.elapsed().saturating_sub(self.spent)
    }

    pub fn spend(&mut self, time: Duration) {
        self.spent += time;
    }

    /// The length of a failure's next turn. Without a time limit it has only one, which goes to the end.
    pub fn turn(&self, turns_had: u32) -> Option<Duration> {
        self.deadline.map(|_| FIRST_TURN * (1 << turns_had.min(16)))
    }

    /// Whether the search has earned such a turn. A first turn may overdraw, since most end long before their time.
    pub fn has_earned(&self, turn: Option<Duration>) -> bool {
        let head_start = self.deadline.map_or(HEAD_START, |end| HEAD_START.min((end - self.started) / 20));
        head_start + self.searched().mul_f64(SHARE) + FIRST_TURN >= self.spent + turn.unwrap_or(FIRST_TURN)
    }

    /// Whether nothing more is to be examined.
    pub fn is_closed(&self) -> bool {
        if self.interrupted.get().is_none() && self.campaign.stop.load(Relaxed) {
            self.interrupted.set(Some(Instant::now()));
        }
        let grace = if self.campaign.time.is_some() { GRACE } else { DEFAULT_GRACE };
        self.interrupted.get().is_some_and(|at| at.elapsed() > GRACE)
            || self.deadline.is_some_and(|at| at.elapsed() > grace)
    }
}
