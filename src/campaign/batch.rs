//! Checking a range of case numbers on one job's instances.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::coverage::Coverage;
use crate::generate::Generator;
use crate::generate::drawn::Drawn;
use crate::implementation::Instance;
use crate::report::Checked;
use crate::{Case, Failure, Fault, Judge, Verdict};

/// Implementations with the same support, which share their cases.
pub(super) struct Stream {
    pub generator: Generator,
    pub members: Vec<usize>,
}

impl Stream {
    /// Stands for the cases of a seed: another version of opdiff may draw others.
    pub fn digest(&self, seed: u64) -> u32 {
        let cases = (0..32).flat_map(|number| self.generator.cases(seed, number));
        crate::files::digest(&cases.map(|case| case.to_string()).collect::<String>())
    }
}

/// Which cases a run has.
pub(super) struct Plan {
    pub streams: Vec<Stream>,
    pub seed: u64,
    pub shard: (u64, u64),
}

pub(super) struct Failed {
    pub implementation: usize,
    /// The case's place among this shard's.
    pub step: u64,
    /// Whether it followed its twin.
    pub is_twin: bool,
    pub case: Case,
    pub fault: Fault,
}

/// What came of some steps.
pub(super) struct Done {
    /// They end early if the run was stopped.
    pub steps: Range<u64>,
    pub counts: Vec<Checked>,
    pub failures: Vec<Failed>,
    pub lost: Option<String>,
}

/// A batch of this many cases stays in the cache, and a larger one helps only where round trips are slow.
const USUAL_BATCH: u64 = 32;
const LARGEST_BATCH: u64 = 256;
const SLOW: Duration = Duration::from_millis(5);
/// Batches stop growing here, and shrink at four times as much, so that a stop is still prompt.
const LONG: Duration = Duration::from_millis(125);
/// How far back the cases before a failure are searched for the one that it depends on.
const HISTORY: u64 = 4096;

impl Plan {
    pub fn number(&self, step: u64) -> u64 {
        step * self.shard.1 + self.shard.0
    }

    /// The cases before a failure, as a single job would have run them.
    pub fn history(&self, implementation: usize, number: u64, is_twin: bool) -> Vec<Case> {
        let Some(stream) = self.streams.iter().find(|stream| stream.members.contains(&implementation)) else {
            return Vec::new();
        };
        let (cases, step) = (|step: u64| stream.generator.cases(self.seed, self.number(step)), number / self.shard.1);
        let own = cases(step).into_iter().take(usize::from(is_twin));
        (step.saturating_sub(HISTORY)..step)
            .flat_map(cases)
            .filter(|case| case.input_elements() <= 4096)
            .chain(own)
            .collect()
    }
}

fn next_batch(batch: u64, took: Duration) -> u64 {
    match took {
        _ if took > 4 * LONG => (batch / 4).max(1),
        _ if took > LONG => batch,
        _ if took > SLOW => (2 * batch).min(LARGEST_BATCH),
        _ => (2 * batch).min(USUAL_BATCH),
    }
}

pub(super) struct Job<'a> {
    plan: &'a Plan,
    instances: Vec<Instance>,
    has_oracle: bool,
    /// The steps that go to an implementation at once.
    pub batch: u64,
}

impl<'a> Job<'a> {
    pub fn new(plan: &'a Plan, instances: Vec<Instance>, has_oracle: bool) -> Self {
        Self { plan, instances, has_oracle, batch: 1 }
    }

    /// The steps that share a graph. They go to one job, so that it is compiled once.
    pub fn data_sets(&self) -> u64 {
        self.instances
            .iter()
            .filter_map(|instance| instance.info.support.data_sets)
            .max()
            .map_or(1, |sets| sets.max(1).into())
    }

    pub fn run(&mut self, steps: Range<u64>, stopped: &dyn Fn() -> bool) -> Done {
        let blank = || Checked { by_oracle: self.has_oracle.then_some(0), ..Checked::default() };
        let mut done = Done {
            steps: steps.start..steps.start,
            counts: self.instances.iter().map(|_| blank()).collect(),
            failures: Vec::new(),
            lost: None,
        };
        let mut coverage = vec![Coverage::default(); self.plan.streams.len()];
        while done.steps.end < steps.end && done.lost.is_none() && !stopped() {
            let (start, batch) = (Instant::now(), done.steps.end..steps.end.min(done.steps.end + self.batch));
            for (stream, coverage) in self.plan.streams.iter().zip(&mut coverage) {
                self.check(stream, batch.clone(), coverage, &mut done);
            }
            done.steps.end = batch.end;
            done.lost = self
                .instances
                .iter()
                .find_map(|instance| Some(format!("{} cannot go on: {}", instance.info.name, instance.lost.as_ref()?)));
            self.batch = next_batch(self.batch, start.elapsed());
        }
        for (stream, coverage) in self.plan.streams.iter().zip(&coverage) {
            stream.members.iter().for_each(|&member| done.counts[member].coverage.merge(coverage));
        }
        // The data sets of one graph mostly fail together, and would crowd the queue.
        let graph = |failed: &Failed| {
            let sets = self.instances[failed.implementation].info.support.data_sets.filter(|&sets| sets > 1)?;
            Some((failed.implementation, self.plan.number(failed.step) / u64::from(sets), failed.fault.class))
        };
        let mut seen = std::collections::HashSet::new();
        done.failures.retain(|failed| graph(failed).is_none_or(|graph| seen.insert(graph)));
        done.failures.sort_by_key(|failed| (failed.step, failed.implementation));
        done
    }

    fn check(&mut self, stream: &Stream, steps: Range<u64>, coverage: &mut Coverage, done: &mut Done) {
        // Each case's step, and whether it is a twin.
        let (mut cases, mut places) = (Vec::with_capacity(self.batch as usize + 4), Vec::new());
        for step in steps {
            stream.generator.draw_numbered(self.plan.seed, self.plan.number(step), &mut cases);
            if cases.len() == places.len() {
                let why = "any case that was drawn for these options";
                stream.members.iter().for_each(|&member| done.counts[member].count_unsupported(why));
            }
            places.extend((0..cases.len() - places.len()).map(|at| (step, at > 0)));
        }
        let batch: Vec<&Case> = cases.iter().map(|drawn| &drawn.case).collect();
        let outcomes: Vec<_> = stream.members.iter().map(|&member| self.instances[member].run_batch(&batch)).collect();
        for (at, (Drawn { case, specs, facts }, (step, is_twin))) in cases.iter().zip(places).enumerate() {
            // A case counts as reached only for those that take it, and mostly all do.
            let declines =
                |outcomes: &Vec<_>| matches!(outcomes[at], Err(Failure::Unsupported(_) | Failure::Unavailable(_)));
            let all_take_it = !outcomes.iter().any(declines);
            if all_take_it {
                coverage.record_with(case, facts);
            }
            let mut members = stream.members.iter().zip(&outcomes).peekable();
            while let Some(&(&first, _)) = members.peek() {
                let arithmetic = self.instances[first].info.arithmetic;
                let mut judge = match specs.is_empty() {
                    true => Judge::new(case, &arithmetic),
                    false => Judge::with_specs(case, specs, &arithmetic),
                };
                let by_oracle = self.has_oracle && self.instances[first].consult_oracle(case, &mut judge);
                // Members that round alike and stand next to each other share the reference's result.
                while let Some((&member, outcomes)) = members
                    .next_if(|&(&member, _)| member == first || self.instances[member].info.arithmetic == arithmetic)
                {
                    let (verdict, counts) =
                        (self.instances[member].verdict(case, &judge, &outcomes[at]), &mut done.counts[member]);
                    counts.count(case, &verdict, is_twin);
                    counts.by_oracle.iter_mut().for_each(|count| *count += u64::from(by_oracle && !is_twin));
                    if !all_take_it && !declines(outcomes) {
                        counts.coverage.record_with(case, facts);
                    }
                    if let Verdict::Fail(fault) = verdict {
                        done.failures.push(Failed { implementation: member, step, is_twin, case: case.clone(), fault });
                    }
                }
            }
        }
    }
}
