//! Spreading a run over threads. Results are filed in the order of their cases, so that the findings
//! do not depend on the number of jobs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::batch::{Done, Job, Plan, Stream};
use super::budget::{Budget, Clock};
use super::clerk::Clerk;
use super::resume::earlier_state;
use super::{Campaign, Ledger};
use crate::generate::Generator;
use crate::implementation::Instance;
use crate::{Error, Report};

/// A job takes steps for about this long at a time, and never more than so many.
const TURN: Duration = Duration::from_millis(20);
const LONGEST_TURN: u64 = 1024;

struct Run<'a> {
    campaign: &'a Campaign,
    plan: &'a Plan,
    /// The first step that no job has taken, and the first that is not filed.
    next: AtomicU64,
    filed: AtomicU64,
    end: u64,
    clock: &'a Clock,
    /// Set when no more cases are to start.
    halted: AtomicBool,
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
    let mut instances = campaign.start()?;
    let jobs = campaign.jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let (streams, seed) = (streams(campaign, &instances)?, campaign.seed.unwrap_or_else(|| fastrand::u64(..1 << 32)));
    let mut ledger = Ledger::new(campaign, &mut instances, seed, &|op| campaign.asks_for(op));
    for stream in &streams {
        let drawn = Some(stream.digest(seed));
        stream.members.iter().for_each(|&member| ledger.report.impls[member].drawn = drawn);
    }
    if let Some(earlier) = campaign.resume.then(|| earlier_state(campaign, &ledger.report)).transpose()?.flatten() {
        ledger.restore(earlier);
    }
    ledger.keeps_state = true;
    ledger.checkpoint()?;
    ledger.show_new()?;
    let (plan, clock) = (Plan { streams, seed: ledger.report.seed, shard }, Clock::new(campaign));
    let run = Run {
        campaign,
        plan: &plan,
        next: ledger.report.cases.into(),
        filed: ledger.report.cases.into(),
        end: campaign.cases.map_or(u64::MAX / 2 / shard.1, |cases| cases.saturating_sub(shard.0).div_ceil(shard.1)),
        clock: &clock,
        halted: false.into(),
    };
    let mut clerk = Clerk::new(campaign, &plan, ledger, Budget::new(campaign, &clock), jobs);
    let searched = match jobs {
        1 => run.work(instances, 1, &mut |done| run.file(&mut clerk, done)),
        _ => {
            // Instances stay on the thread that made them.
            drop(instances);
            run.in_parallel(&mut clerk, jobs)
        }
    };
    let outcome = searched.and_then(|()| clerk.examine(true));
    Ok(clerk.close(outcome))
}

impl Run<'_> {
    fn is_over(&self) -> bool {
        self.halted.load(Relaxed) || self.campaign.stop.load(Relaxed) || self.clock.overtime().is_some()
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
        let (mut job, mut count) = (Job::new(self.plan, instances, self.campaign.oracle.is_some()), 4);
        while let Some(steps) = self.take(job.batch.max(count).next_multiple_of(job.data_sets()), jobs) {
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

    fn file(&self, clerk: &mut Clerk, done: Done) -> Result<(), Error> {
        let end = done.steps.end;
        clerk.file(done).map(|()| self.filed.store(end, Relaxed))
    }
}
