//! The one trait that an implementation fills in.

use serde::{Deserialize, Serialize};

use crate::standalone::{TestFile, TestPlan};
use crate::{Answer, Arithmetic, Case, Failure, Support};

/// An implementation under test.
///
/// It need not be `Send`: each job makes its own. A panic in [`Backend::run`] counts as an error.
pub trait Backend {
    /// Its name, what it supports and how it rounds. Asked once.
    fn info(&self) -> Info;

    /// Computes the output and, if the case has an upstream gradient, the gradients.
    ///
    /// # Errors
    /// [`Failure::Error`] for an invalid case, [`Failure::Unsupported`] for a feature it lacks.
    fn run(&mut self, case: &Case) -> Result<Answer, Failure>;

    /// Runs cases in order, with one result for each. Override it where a round trip is dear.
    fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        cases.iter().map(|case| crate::catch_panic(|| self.run(case))).collect()
    }

    /// Writes a test that makes the same calls as [`Backend::run`] and needs no opdiff. The main file comes first.
    /// It is asked only of an implementation that says [`Info::writes_tests`].
    ///
    /// # Errors
    /// [`Failure::Unsupported`] if it has no test for this case.
    fn write_test(&mut self, _plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        Err(Failure::unsupported("it writes no tests"))
    }
}

impl<B: Backend + ?Sized> Backend for Box<B> {
    fn info(&self) -> Info {
        (**self).info()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        (**self).run(case)
    }

    fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        (**self).run_batch(cases)
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        (**self).write_test(plan)
    }
}

/// What an implementation says of itself. A worker's first line holds the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Info {
    /// A short name, such as `candle`.
    pub name: String,
    /// The version of the code under test.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The device and driver, where they matter.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub device: String,
    /// The cases that it takes.
    #[serde(flatten)]
    pub support: Support,
    /// How it rounds.
    #[serde(default)]
    pub arithmetic: Arithmetic,
    /// Whether it has [`Backend::write_test`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_tests: bool,
}

impl Info {
    /// An implementation with the default [`Arithmetic`].
    pub fn new(name: impl Into<String>, version: impl Into<String>, support: Support) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            device: String::new(),
            support,
            arithmetic: Arithmetic::default(),
            writes_tests: false,
        }
    }

    /// The same, with this arithmetic.
    #[must_use]
    pub fn with_arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    /// The same, for an implementation that has [`Backend::write_test`].
    #[must_use]
    pub fn with_tests(self) -> Self {
        Self { writes_tests: true, ..self }
    }

    /// The same, on this device.
    #[must_use]
    pub fn with_device(self, device: impl Into<String>) -> Self {
        Self { device: device.into(), ..self }
    }
}
