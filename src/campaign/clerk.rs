//! The thread of a run that takes in results: it counts them, queues failures, and examines those as time allows.

use std::time::{Duration, Instant};

use super::batch::{Done, Plan};
use super::budget::Budget;
use super::{Campaign, Event, Ledger};
use crate::findings::Pending;
use crate::{CaseFile, Checked, Error, Report};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(2);
/// Where a case takes longer, a failure is shown before it is examined. Elsewhere its finding follows in a moment.
const SLOW_CASE: Duration = Duration::from_millis(10);

pub(super) struct Clerk<'a> {
    campaign: &'a Campaign,
    plan: &'a Plan,
    ledger: Ledger,
    budget: Budget<'a>,
    jobs: usize,
    /// The seconds and the steps of the run before it was resumed.
    before: (f64, u64),
    is_slow: bool,
    last_checkpoint: Instant,
    /// The counts of a batch that was left half filed. The report has them; a resumed run checks it again.
    unfiled: Vec<Checked>,
}

impl<'a> Clerk<'a> {
    pub fn new(campaign: &'a Campaign, plan: &'a Plan, ledger: Ledger, budget: Budget<'a>, jobs: usize) -> Self {
        let (before, last_checkpoint) = ((ledger.report.seconds, ledger.report.cases), Instant::now());
        Self { campaign, plan, ledger, budget, jobs, before, is_slow: false, last_checkpoint, unfiled: Vec::new() }
    }

    /// Takes in the next steps. If that fails they count as not run, and a resumed run starts there.
    pub fn file(&mut self, mut done: Done) -> Result<(), Error> {
        let (steps, searched) = ((done.steps.end - self.before.1) as f64, self.budget.searched());
        self.is_slow = searched.as_secs() > 0 && searched.mul_f64(self.jobs as f64) > SLOW_CASE.mul_f64(steps);
        let queued = self.queue(&mut done);
        if queued.is_err() || done.lost.is_some() {
            self.unfiled = done.counts;
            // Where the implementation is lost, that is the cause of whatever else went wrong.
            return done.lost.map_or(queued, |cause| Err(Error::CouldNotRun(cause)));
        }
        let report = &mut self.ledger.report;
        report.impls.iter_mut().zip(&done.counts).for_each(|(total, counts)| total.absorb(counts));
        (report.cases, report.seconds) = (done.steps.end, self.before.0 + self.budget.clock.elapsed().as_secs_f64());
        self.campaign.tell(Event::Progress(report));
        if self.last_checkpoint.elapsed() > CHECKPOINT_EVERY {
            self.last_checkpoint = Instant::now();
            self.show_waiting(self.campaign.no_shrink)?;
            self.ledger.checkpoint()?;
        }
        self.examine(false)
    }

    fn queue(&mut self, done: &mut Done) -> Result<(), Error> {
        for failed in std::mem::take(&mut done.failures) {
            let number = self.plan.number(failed.step);
            let mark = Some((number, failed.implementation, failed.is_twin));
            if mark > self.ledger.report.last_filed {
                self.ledger.report.last_filed = mark;
                let failure = Pending::new(number, CaseFile::new(failed.case), failed.fault).twin(failed.is_twin);
                if self.ledger.add(failed.implementation, failure)? {
                    self.show_waiting(self.is_slow)?;
                    self.examine(false)?;
                }
            }
        }
        Ok(())
    }

    /// Once the time is up it is left to `close`, which shows them all in one go.
    fn show_waiting(&mut self, is_due: bool) -> Result<(), Error> {
        if is_due && !self.budget.is_closed() { self.ledger.show_unfinished() } else { Ok(()) }
    }

    /// Examines waiting failures while the budget allows, or to its end if the search is over.
    ///
    /// Under a time limit they take turns, worst first. Otherwise they go in order, so that a seed gives one result.
    pub fn examine(&mut self, is_search_over: bool) -> Result<(), Error> {
        let takes_turns = self.budget.clock.has_limit();
        while !self.campaign.no_shrink {
            let Some(place) = self.ledger.next(takes_turns) else {
                if self.audit(is_search_over)? { continue } else { break }
            };
            let waiting = self.ledger.waiting(place);
            let (turn, number, is_twin) = (self.budget.turn(waiting.turns), waiting.number, waiting.is_twin);
            if self.budget.is_closed() || !(is_search_over || self.ledger.is_full() || self.budget.has_earned(turn)) {
                break;
            }
            let started = Instant::now();
            let is_time_up = || self.budget.is_closed() || turn.is_some_and(|turn| started.elapsed() > turn);
            let history = || self.plan.history(place.0, number, is_twin);
            let examined = self.ledger.examine(place, &history, &is_time_up, takes_turns);
            self.budget.spend(started.elapsed());
            examined?;
            self.show_waiting(self.is_slow)?;
        }
        Ok(())
    }

    /// Does one audit, and says whether it did. Under a time limit none starts after the search, since there
    /// would be no time to examine what it finds.
    fn audit(&mut self, is_search_over: bool) -> Result<bool, Error> {
        let is_late = self.budget.is_closed() || self.budget.clock.overtime().is_some();
        let has_time = !is_late && (is_search_over || self.budget.has_earned(None));
        let Some(position) = self.ledger.next_audit().filter(|_| has_time) else { return Ok(false) };
        let started = Instant::now();
        let audited = self.ledger.audit(position, &|| self.budget.is_closed());
        self.budget.spend(started.elapsed());
        audited.map(|()| true)
    }

    pub fn close(mut self, outcome: Result<(), Error>) -> Report {
        let ledger = &mut self.ledger;
        let shown = ledger.show_unfinished();
        ledger.report.seconds = self.before.0 + self.budget.clock.elapsed().as_secs_f64();
        ledger.report.problems.extend(outcome.and(shown).err().map(|error| error.to_string()));
        let stored = ledger.last_checkpoint();
        ledger.report.problems.extend(stored.err().map(|error| error.to_string()));
        ledger.report.impls.iter_mut().zip(&self.unfiled).for_each(|(total, counts)| total.absorb(counts));
        self.ledger.close()
    }
}
