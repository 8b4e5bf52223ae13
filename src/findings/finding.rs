//! One fault, with the case that shows it.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::cause::Symptom;
use super::witness::Observed;
use super::{Cause, Severity};
use crate::{Arithmetic, Case, CaseFile, Class, Fault, Info};

/// The most failing cases that a finding lists.
pub(super) const MOST_LISTED: usize = 1000;

/// Gives the cases that ran before a failure, oldest first.
pub(crate) type History<'a> = &'a dyn Fn() -> Vec<Case>;

/// One distinct fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
#[non_exhaustive]
pub struct Finding {
    /// The implementation's name.
    #[serde(rename = "impl")]
    pub implementation: String,
    /// Its version.
    pub version: String,
    /// Its device, where that matters.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub device: String,
    /// How bad it is.
    #[serde(default)]
    pub severity: Severity,
    /// The fault in one sentence.
    #[serde(default)]
    pub summary: String,
    /// The kind of fault.
    pub class: Class,
    /// The op, the class, and the conditions without which the fault goes away.
    pub signature: String,
    /// The op at fault: in a graph, the first node that is wrong.
    pub op: String,
    /// The conditions as a sentence; empty if there are none.
    pub when: String,
    /// The cases that showed it.
    pub count: u64,
    /// The number of the first of them.
    pub first_case: u64,
    /// The reason for which it is accepted, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
    /// Whether it was accepted with another answer than its case gives now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed: bool,
    /// Whether its case may not be minimal, and its conditions are not known yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// What is wrong in the minimized case.
    pub fault: Fault,
    /// The minimized case.
    pub case: CaseFile,
    /// Where it is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// The shell command that replays it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// The name of the file in its folder that holds a test in the framework's own terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// Other implementations that get the minimized case right.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agreeing: Vec<String>,
    /// In a run on a model, the nodes whose layers showed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Observed>,
    /// That of the signature comes first. Conditions that were drawn too tightly give further ones.
    causes: Vec<StoredCause>,
    /// The first cases that showed it, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) failures: Vec<FailedCase>,
    /// Whether the user has been told of it.
    #[serde(skip)]
    pub(crate) is_announced: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredCause {
    signature: Cause,
}

/// A case's number, the error of its worst element, and that element's bound. Both are 0 if no element is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailedCase(pub u64, f32, f32);

impl FailedCase {
    pub fn new(number: u64, fault: &Fault) -> Self {
        // JSON has only finite numbers, and `min` turns a NaN into one too.
        let finite = |value: f64| (value as f32).min(f32::MAX);
        let sizes =
            fault.mismatch.as_ref().map(|wrong| (finite((wrong.actual - wrong.expected).abs()), finite(wrong.bound)));
        let (error, bound) = sizes.unwrap_or_default();
        Self(number, error, bound)
    }

    #[cfg(feature = "cli")]
    pub fn has_element(self) -> bool {
        self.1 > 0.0
    }

    /// Whether a device that rounds otherwise from run to run might have passed it.
    #[cfg(feature = "cli")]
    pub fn is_marginal(self) -> bool {
        self.1 < 2.0 * self.2
    }

    /// Whether rounding explains the difference between two errors on one case.
    pub fn is_as_wrong_as(self, other: Self) -> bool {
        (self.1 - other.1).abs() <= 2.0 * self.2.max(other.2) + 0.02 * self.1.min(other.1)
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, out)
    }
}

impl<'de> Deserialize<'de> for Finding {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut finding = Self::deserialize(input)?;
        // The first release stored no severity and no summary.
        if finding.summary.is_empty() {
            (finding.severity, finding.summary) =
                (Severity::of(&finding.case.case, &finding.fault), finding.sentence());
            finding.observed.iter_mut().for_each(Observed::migrate);
        }
        Ok(finding)
    }
}

impl Finding {
    /// A finding that no failure counts under yet.
    pub(super) fn new(info: &Info, cause: Cause, case: &CaseFile, fault: Fault) -> Self {
        let mut file = CaseFile::with_expectation(case.case.clone());
        file.note = Some(format!("{} {}: {cause}", info.name, info.version));
        (file.before, file.repeat) = (case.before.clone(), case.repeat);
        let mut finding = Self {
            implementation: info.name.clone(),
            version: info.version.clone(),
            device: info.device.clone(),
            severity: Severity::of(&file.case, &fault),
            summary: String::new(),
            class: cause.symptom.class,
            signature: cause.to_string(),
            op: cause.op.to_owned(),
            when: cause.sentence(),
            count: 0,
            first_case: 0,
            known: None,
            changed: false,
            unfinished: false,
            fault,
            case: file,
            folder: None,
            replay: None,
            test: None,
            agreeing: Vec::new(),
            nodes: Vec::new(),
            observed: None,
            causes: vec![StoredCause { signature: cause }],
            failures: Vec::new(),
            is_announced: false,
        };
        finding.summary = finding.sentence();
        finding
    }

    /// The finding of a kernel that was checked against a formula. Its conditions are named lengths and views, which
    /// a signature has no words for, so they come as the sentence `when`.
    pub(crate) fn of_formula(info: &Info, case: &CaseFile, fault: Fault, when: &str) -> Self {
        let cause = Cause::new("custom", Symptom::of(&fault));
        let mut finding = Self::new(info, cause, case, fault);
        finding.summary = format!("{} {}. {when}", info.name, finding.predicate());
        (finding.when, finding.count) = (when.to_owned(), 1);
        finding
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.causes.iter().map(|cause| &cause.signature)
    }

    pub(super) fn add_cause(&mut self, cause: &Cause) {
        if self.causes().all(|own| own != cause) {
            self.causes.push(StoredCause { signature: cause.clone() });
        }
    }

    /// Counts further failures, of which these are the first.
    pub(super) fn count_in(&mut self, count: u64, first_case: u64, failures: &[FailedCase]) {
        self.first_case = if self.count == 0 { first_case } else { self.first_case.min(first_case) };
        self.count = self.count.saturating_add(count);
        for &failure in failures {
            // A case and its twin have one number.
            if let Err(at) = self.failures.binary_search_by_key(&failure.0, |own| own.0) {
                self.failures.insert(at, failure);
                self.failures.truncate(MOST_LISTED);
            }
        }
    }

    /// Keeps the weaker arithmetics that explain this failure too. A minimal case is explained by more than its kernel is.
    pub(super) fn narrow_explanations(&mut self, other: &Fault, declared: &Arithmetic) {
        let own = &mut self.fault.explained_by;
        let shared = own.iter().filter(|weaker| other.explained_by.contains(weaker)).count();
        if (1..own.len()).contains(&shared) {
            own.retain(|weaker| other.explained_by.contains(weaker));
            self.fault.name_precision(declared);
        }
    }

    /// Takes over the counts of another finding of the same fault, and its causes unless this one has its case already.
    pub(crate) fn absorb(&mut self, other: &Finding) {
        self.count_in(other.count, other.first_case, &other.failures);
        if !other.unfinished && (other.causes.len() > 1 || !self.stands_for(&other.sighting())) {
            other.causes().for_each(|cause| self.add_cause(cause));
        }
    }

    /// The number up to which `failures` has every failing case.
    #[cfg(feature = "cli")]
    pub(crate) fn listed_through(&self) -> u64 {
        self.failures.get(MOST_LISTED - 1).map_or(u64::MAX, |last| last.0)
    }

    /// Whether its case fails in every run, whatever ran before it.
    pub(crate) fn is_steady(&self) -> bool {
        self.case.repeat <= 1 && self.case.before.is_empty() && self.class != Class::Timeout
    }

    /// What the op does wrong, as the rest of a sentence that starts with its name.
    pub(crate) fn predicate(&self) -> &'static str {
        match self.class {
            Class::Gradient => "gives a wrong gradient",
            Class::Shape => "gives the wrong shape",
            Class::DType => "gives the wrong dtype",
            Class::Tie => "takes the wrong side of a rounding decision",
            Class::Nonfinite if self.fault.mismatch.as_ref().is_some_and(|wrong| wrong.expected.is_finite()) => {
                "gives NaN or infinity for a finite value"
            }
            Class::Nonfinite => "mishandles NaN or infinity",
            Class::Error => "fails on valid input",
            Class::Crash => "crashes",
            Class::Timeout => "hangs",
            Class::AcceptedInvalid => "accepts invalid input",
            Class::Overwrite => "overwrites what it was given",
            Class::Alias => "gives an output that shares memory",
            Class::Precision => "is less precise than it declares",
            Class::Flaky => "is wrong now and then",
            _ => "gives a wrong value",
        }
    }

    fn sentence(&self) -> String {
        format!("{} {}{}{}.", self.op, self.predicate(), if self.when.is_empty() { "" } else { ", " }, self.when)
    }
}
