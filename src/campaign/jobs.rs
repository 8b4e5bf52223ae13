//! Spreading a run over threads. Results are filed in the order of their cases, so that the findings
//! do not depend on the number of jobs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::batch::{Done, Job, Plan, Stream};
use super::overtime::Overtime;
use super::resume::earlier_state;
use super::{Campaign, Event, Ledger};
use crate::generate::Generator;
use crate::implementation::Instance;
use crate::triage::Sighting;
use crate::{Checked, Error, Report};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(2);
/// How long past the time limit, or an interruption, failures that were already met are still examined.
const GRACE: Duration = Duration::from_secs(2);
/// The same where nobody set the limit. A first look at a slow worker should show what its cases met.
const DEFAULT_GRACE: Duration = Duration::from_secs(30);
/// A job takes steps for about this long at a time, and never more than so many.
const TURN: Duration = Duration::from_millis(20);
const LONGEST_TURN: u64 = 1024;

struct Run<'a> {
    campaign: &'a Campaign,
    plan: Plan,
    /// The first step that no job has taken, and the first that is not filed.
    next: AtomicU64,
    filed: AtomicU64,
    end: u64,
    deadline: Option<Instant>,
    /// Set when no more cases are to start.
    halted: AtomicBool,
    overtime: Overtime,
}

/// What the thread that files results keeps.
struct Clerk {
    ledger: Ledger,
    started: Instant,
    seconds_before: f64,
    last_checkpoint: Instant,
    /// The counts of a batch that was left half filed. The report has them; a resumed run checks it again.
    unfiled: Vec<Checked>,
}

fn streams(campaign: &Campaign, instances: &[Instance]) -> Result<Vec<Stream>, Error> {
    campaign.options.ops.iter().try_for_each(|name| crate::Family::expand(name).map(drop)).map_err(Error::Usage)?;
    let mut streams: Vec<Stream> = Vec::new();
    for (position, instance) in instances.iter().enumerate() {
        let (name, support) = (&instance.info.name, &instance.info.support);
        match streams.iter_mut().find(|stream| instances[stream.members[0]].info.support == *support) {
            Some(stream) => stream.members.push(position),
            None => {
                let generator = Generator::new(support, &campaign.options)
                    .map_err(|why| Error::CouldNotRun(format!("{name} can check no case: {why}")))?;
                streams.push(Stream { generator, members: vec![position] });
            }
        }
    }
    Ok(streams)
}

pub(super) fn run(campaign: &Campaign) -> Result<Report, Error> {
    let shard = campaign.shard.unwrap_or((0, 1));
    if shard.0 >= shard.1 {
        return Err(Error::Usage(format!("shard {}/{} does not exist: shards count from 0", shard.0, shard.1)));
    }
    let instances = campaign.start()?;
    let mut ledger = Ledger::new(campaign, &instances, campaign.seed.unwrap_or_else(|| fastrand::u64(..1 << 32)));
    if let Some(earlier) = campaign.resume.then(|| earlier_state(campaign, &ledger.report)).transpose()?.flatten() {
        ledger.restore(earlier);
    }
    let (started, first) = (Instant::now(), ledger.report.cases);
    let run = Run {
        campaign,
        plan: Plan { streams: streams(campaign, &instances)?, seed: ledger.report.seed, shard },
        next: first.into(),
        filed: first.into(),
        end: campaign.cases.map_or(u64::MAX / 2 / shard.1, |cases| cases.saturating_sub(shard.0).div_ceil(shard.1)),
        deadline: campaign
            .time
            .or(campaign.cases.is_none().then_some(Campaign::DEFAULT_TIME))
            .and_then(|time| started.checked_add(time)),
        halted: false.into(),
        overtime: Overtime::default(),
    };
    let seconds_before = ledger.report.seconds;
    let mut clerk = Clerk { seconds_before, ledger, started, last_checkpoint: started, unfiled: Vec::new() };
    clerk.ledger.checkpoint()?;
    let jobs = campaign.jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let work = || match jobs {
        1 => run.work(instances, 1, &mut |done| run.file(&mut clerk, done)),
        _ => {
            // Instances stay on the thread that made them.
            drop(instances);
            run.in_parallel(&mut clerk, jobs)
        }
    };
    let outcome = run.overtime.watch(|| run.grace(), work);
    Ok(clerk.close(outcome))
}

impl Run<'_> {
    fn is_over(&self) -> bool {
        self.halted.load(Relaxed)
            || self.campaign.stop.load(Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn grace(&self) -> Option<Duration> {
        let is_asked = self.campaign.time.is_some() || self.campaign.stop.load(Relaxed);
        self.is_over().then_some(if is_asked { GRACE } else { DEFAULT_GRACE })
    }

    /// The next steps for a job. It waits while too many results are not yet filed.
    fn take(&self, count: u64, jobs: usize) -> Option<Range<u64>> {
        while self.next.load(Relaxed) > self.filed.load(Relaxed).saturating_add(4 * LONGEST_TURN * jobs as u64)
            && !self.is_over()
        {
            std::thread::sleep(Duration::from_micros(500));
        }
        let start = (!self.is_over()).then(|| self.next.fetch_add(count, Relaxed)).filter(|&start| start < self.end)?;
        Some(start..self.end.min(start + count))
    }

    fn work(
        &self,
        instances: Vec<Instance>,
        jobs: usize,
        deliver: &mut dyn FnMut(Done) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut job, mut count) = (Job::new(&self.plan, instances, self.campaign.oracle.is_some()), 4);
        while let Some(steps) = self.take(job.batch.max(count), jobs) {
            let start = Instant::now();
            let done = job.run(steps, &|| self.is_over());
            count = if start.elapsed() < TURN { (2 * count).min(LONGEST_TURN) } else { (count / 2).max(4) };
            deliver(done)?;
        }
        Ok(())
    }

    fn in_parallel(&self, clerk: &mut Clerk, jobs: usize) -> Result<(), Error> {
        let (sender, results) = mpsc::channel();
        std::thread::scope(|scope| {
            for sender in vec![sender; jobs] {
                scope.spawn(move || {
                    let mut deliver =
                        |done| sender.send(Ok(done)).map_err(|_| Error::CouldNotRun("the run has ended".into()));
                    // If this fails too, nobody is listening any more.
                    let _ = self
                        .campaign
                        .start()
                        .and_then(|instances| self.work(instances, jobs, &mut deliver))
                        .map_err(|error| sender.send(Err(error)));
                });
            }
            let mut waiting: BTreeMap<u64, Done> = BTreeMap::new();
            let outcome = results.into_iter().try_for_each(|done| {
                let done: Done = done?;
                waiting.insert(done.steps.start, done);
                while let Some(done) = waiting.remove(&self.filed.load(Relaxed)) {
                    self.file(clerk, done)?;
                }
                Ok(())
            });
            self.halted.store(true, Relaxed);
            outcome
        })
    }

    /// What is not filed counts as not run, and a resumed run starts there.
    fn file(&self, clerk: &mut Clerk, done: Done) -> Result<(), Error> {
        if self.overtime.closed.load(Relaxed) {
            return Ok(());
        }
        let is_whole = self.overtime.examine(|| self.file_failures(&mut clerk.ledger, &done));
        if !matches!(is_whole, Ok(true)) || done.lost.is_some() {
            clerk.unfiled = done.counts;
            // Where the implementation is lost, that is the cause of whatever else went wrong.
            return done.lost.map_or(is_whole.map(drop), |cause| Err(Error::CouldNotRun(cause)));
        }
        let report = &mut clerk.ledger.report;
        report.impls.iter_mut().zip(&done.counts).for_each(|(total, counts)| total.absorb(counts));
        (report.cases, report.seconds) = (done.steps.end, clerk.seconds_before + clerk.started.elapsed().as_secs_f64());
        self.filed.store(done.steps.end, Relaxed);
        self.campaign.tell(Event::Progress(report));
        if clerk.last_checkpoint.elapsed() > CHECKPOINT_EVERY {
            clerk.last_checkpoint = Instant::now();
            clerk.ledger.checkpoint()?;
        }
        Ok(())
    }

    /// Whether there was time for all.
    fn file_failures(&self, ledger: &mut Ledger, done: &Done) -> Result<bool, Error> {
        for failed in &done.failures {
            let number = self.plan.number(failed.step);
            let mark = Some((number, failed.implementation, failed.is_twin));
            if mark <= ledger.report.last_filed {
                continue;
            }
            if self.overtime.spent.load(Relaxed) {
                return Ok(false);
            }
            let history = || self.plan.history(failed);
            let sighting = Sighting { number, case: &failed.case, fault: &failed.fault, history: &history };
            ledger.file_marked(failed.implementation, &sighting, &self.overtime.spent, mark)?;
        }
        Ok(true)
    }
}

impl Clerk {
    fn close(mut self, outcome: Result<(), Error>) -> Report {
        let ledger = &mut self.ledger;
        ledger.report.seconds = self.seconds_before + self.started.elapsed().as_secs_f64();
        ledger.report.problems.extend(outcome.err().map(|error| error.to_string()));
        let stored = ledger.last_checkpoint();
        ledger.report.problems.extend(stored.err().map(|error| error.to_string()));
        ledger.report.impls.iter_mut().zip(&self.unfiled).for_each(|(total, counts)| total.absorb(counts));
        self.ledger.close()
    }
}
