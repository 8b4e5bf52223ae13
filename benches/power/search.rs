//! How soon a fault shows.

use opdiff::generate::{Generator, Options};
use opdiff::{Campaign, Case, Finding, Implementation, Judge, Width};
use opdiff_planted::Planted;

/// A fault that has not shown in this many cases is missed.
const LIMIT: u64 = 5_000;
/// The same for a fault behind a threshold of size, in cases of its op.
const LARGE_LIMIT: u64 = 3_000;

/// The options that keep a run to the fault's family, or to its op if it needs large cases.
fn options(fault: &Planted) -> Options {
    let mut options = Options::default();
    options.ops = vec![if fault.needs_large_cases() { fault.ops()[0] } else { fault.family.name() }.to_owned()];
    // As with `--invalid`, and only for the faults that no valid case can show.
    options.invalid = fault.needs_invalid_cases();
    options
}

/// The number of cases up to and including the first that fails.
pub fn cases_to_first_failure(fault: &Planted, seed: u64) -> Option<u64> {
    let mut backend = fault.backend();
    let mut info = backend.info();
    info.support.has_wide_sums = info.arithmetic.sums != Width::Tensor;
    let generator = Generator::new(&info.support, &options(fault)).expect("a fault supports its family");
    let mut fails = |case: &Case| Judge::new(case, &info.arithmetic).verdict(&backend.run(case)).fault().is_some();
    (1..=if fault.needs_large_cases() { LARGE_LIMIT } else { LIMIT })
        .find(|count| generator.cases(seed, count - 1).iter().any(&mut fails))
}

/// What a campaign over the same cases reports.
pub fn findings(fault: &'static Planted, seed: u64, cases: u64) -> Vec<Finding> {
    let campaign = Campaign::new().implementation(Implementation::new(|| fault.backend())).options(options(fault));
    campaign.seed(seed).cases(cases).jobs(1).run().expect("a planted kernel starts").findings
}
