//! Entrances for a project's own tests.

use std::path::Path;

use crate::findings::{Pending, Triage};
use crate::implementation::Instance;
use crate::{Backend, Campaign, Case, CaseFile, Finding, Implementation, Known};

const CASES: u64 = 5000;

#[track_caller]
fn or_panic<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn campaign(implementation: Implementation) -> Campaign {
    Campaign::new().implementation(implementation).known(or_panic(Known::discover())).jobs(1)
}

/// The body of a `#[test]`: checks 5,000 cases from seed 0. `OPDIFF_CASES` and `OPDIFF_SEED` change those, and so
/// does [`Test`].
///
/// # Panics
/// With each minimized finding that `opdiff.toml` does not accept.
#[track_caller]
pub fn test<B: Backend + 'static>(make: impl Fn() -> B + Send + Sync + 'static) {
    Test::new().run(make);
}

/// [`test()`] with its cases or its seed set in code: `Test::new().cases(500).seed(7).run(kernel)`.
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "a test does nothing until `run`"]
pub struct Test {
    cases: Option<u64>,
    seed: Option<u64>,
}

impl Test {
    /// A test with the settings of [`test()`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of cases, whatever `OPDIFF_CASES` says.
    pub fn cases(self, cases: u64) -> Self {
        Self { cases: Some(cases), ..self }
    }

    /// The seed, whatever `OPDIFF_SEED` says.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Checks the instances that `make` gives.
    ///
    /// # Panics
    /// With each minimized finding that `opdiff.toml` does not accept.
    #[track_caller]
    pub fn run<B: Backend + 'static>(self, make: impl Fn() -> B + Send + Sync + 'static) {
        let setting = |name: &str, default: u64| {
            let parsed = |text: String| or_panic(text.parse().map_err(|error| format!("{name}: {error}")));
            std::env::var(name).map_or(default, parsed)
        };
        let seed = self.seed.unwrap_or_else(|| setting("OPDIFF_SEED", 0));
        let cases = self.cases.unwrap_or_else(|| setting("OPDIFF_CASES", CASES));
        or_panic(campaign(Implementation::new(make)).seed(seed).cases(cases).run()).assert_clean();
    }
}

/// The body of a `#[test]`: replays the case at `path`, or those in that folder.
///
/// # Panics
/// With each finding that `opdiff.toml` does not accept, or if no case could be checked.
#[track_caller]
pub fn test_corpus<B: Backend + 'static>(path: impl AsRef<Path>, make: impl Fn() -> B + Send + Sync + 'static) {
    or_panic(campaign(Implementation::new(make)).replay(&[path.as_ref().to_owned()])).assert_clean();
}

/// Checks one case, such as a `proptest` strategy drew. A case that the implementation does not take passes.
///
/// # Errors
/// The minimized finding, unless `opdiff.toml` accepts it.
///
/// # Panics
/// If `opdiff.toml` is malformed, or the implementation does not start.
#[track_caller]
pub fn check<B: Backend + 'static>(
    case: &Case,
    make: impl Fn() -> B + Send + Sync + 'static,
) -> Result<(), Box<Finding>> {
    let mut instance = or_panic(Instance::start(&Implementation::new(make), None));
    let Some(fault) = instance.check(case).fault() else { return Ok(()) };
    let is_in_case = |op: &str| case.nodes.iter().any(|node| node.op.name() == op);
    let mut triage = Triage::new(&mut instance, &or_panic(Known::discover()), &is_in_case);
    if triage.add(Pending::new(0, CaseFile::new(case.clone()), fault)).is_none() {
        triage.settle_last(&mut instance, &Vec::new, &|| false);
    }
    let new = triage.findings().map(|(_, finding)| finding).find(|finding| finding.known.is_none());
    new.map_or(Ok(()), |finding| Err(Box::new(finding.clone())))
}
