//! Generating, checking and sorting cases until a limit is reached.

mod batch;
mod budget;
mod clerk;
mod jobs;
mod ledger;
#[cfg(feature = "cli")]
mod model;
mod replay;
mod resume;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub(crate) use ledger::Ledger;
#[cfg(feature = "cli")]
pub(crate) use replay::replay;

use crate::generate::Options;
use crate::report::Folder;
use crate::{Error, Finding, Implementation, Known, Report};

/// What a campaign tells its caller as it goes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// So much is done. It comes after each batch of cases.
    Progress(&'a Report),
    /// A new fault, already stored if there is an output folder.
    Found(&'a Finding),
    /// A finding that was announced as [`unfinished`](Finding::unfinished), with a simpler case or with its conditions.
    Improved(&'a Finding),
}

type Observer = dyn Fn(Event) + Send + Sync;

/// A run of the fuzzer.
///
/// ```no_run
/// # fn make() -> opdiff::worker::Worker { unreachable!() }
/// use opdiff::{Campaign, Implementation};
/// Campaign::new().implementation(Implementation::new(make)).seed(7).cases(20_000).run()?.assert_clean();
/// # Ok::<(), opdiff::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Campaign {
    implementations: Vec<Implementation>,
    witnesses: Vec<Implementation>,
    oracle: Option<Implementation>,
    options: Options,
    seed: Option<u64>,
    cases: Option<u64>,
    time: Option<Duration>,
    jobs: Option<usize>,
    shard: Option<(u64, u64)>,
    out: Option<Folder>,
    resume: bool,
    no_shrink: bool,
    known: Known,
    stop: Arc<AtomicBool>,
    observer: Option<Arc<Observer>>,
}

impl Campaign {
    /// How long a run takes that has no other limit.
    pub const DEFAULT_TIME: Duration = Duration::from_secs(3);

    /// A campaign with no implementation yet, a random seed, and one job for each core.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an implementation to check.
    pub fn implementation(mut self, implementation: Implementation) -> Self {
        self.implementations.push(implementation);
        self
    }

    /// Adds an implementation that is only asked whether it gets each finding's case right.
    pub fn witness(mut self, implementation: Implementation) -> Self {
        self.witnesses.push(implementation);
        self
    }

    /// Judges by this implementation's f64 values, where it gives any, in place of the reference's.
    pub fn oracle(self, oracle: Implementation) -> Self {
        Self { oracle: Some(oracle), ..self }
    }

    /// Narrows what is generated.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// The same seed gives the same cases and findings, with any number of jobs.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Stops after this many cases for each implementation, counted over all shards.
    pub fn cases(self, cases: u64) -> Self {
        Self { cases: Some(cases), ..self }
    }

    /// Starts no more cases after this time. Failures that were already met get two more seconds.
    pub fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Checks cases on this many threads, each with its own instances.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: Some(jobs.max(1)), ..self }
    }

    /// Runs only the cases whose number is `index` modulo `count`.
    pub fn shard(self, index: u64, count: u64) -> Self {
        Self { shard: Some((index, count)), ..self }
    }

    /// Stores findings and the state of the run in this folder.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(Folder(folder.into())), ..self }
    }

    /// Goes on from the latest run in the output folder that has the same implementations, options, shard and seed.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Whether failures are shrunk and described, as they are by default. If not, each finding is unfinished.
    pub fn shrink(self, shrink: bool) -> Self {
        Self { no_shrink: !shrink, ..self }
    }

    /// Counts these findings without failing on them.
    pub fn known(self, known: Known) -> Self {
        Self { known, ..self }
    }

    /// Ends the run, with a full report, once this flag is set.
    pub fn stop_on(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self }
    }

    /// Calls `observer` as the run goes.
    pub fn observe(self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Runs to the first limit.
    ///
    /// # Errors
    /// If the options make no sense, or an implementation does not start. What goes wrong later
    /// ends the run, and is listed in [`Report::problems`].
    pub fn run(&self) -> Result<Report, Error> {
        jobs::run(self)
    }

    /// Checks stored cases. Folders are searched for them.
    ///
    /// # Errors
    /// If a file is malformed, the reference does not give what it expects, or an implementation does not start.
    /// The other files are checked first.
    pub fn replay(&self, paths: &[PathBuf]) -> Result<Report, Error> {
        let (report, bad_files) = replay::replay(self, paths)?;
        bad_files.into_iter().next().map_or(Ok(report), |bad| Err(bad.into()))
    }

    /// Whether the options let cases hold this op.
    pub(crate) fn asks_for(&self, op: &str) -> bool {
        self.options.ops.is_empty()
            || self.options.ops.iter().flat_map(|name| crate::Family::expand(name)).flatten().any(|each| each == op)
    }

    fn tell(&self, event: Event) {
        self.observer.iter().for_each(|observer| observer(event));
    }
}
