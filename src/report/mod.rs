//! What a run found, and the forms in which it is shown.

mod checked;
mod comparison;
pub(crate) mod escape;
mod finding;
mod folder;
mod gaps;
#[cfg(feature = "reports")]
mod junit;
mod markdown;
mod model;
#[cfg(feature = "reports")]
mod page;
mod replayed;
mod summary;
mod text;

use std::path::Path;

pub use checked::Checked;
pub(crate) use folder::{Folder, UNFINISHED};
#[cfg(feature = "cli")]
pub(crate) use junit::{Test, TestResult, junit_of};
pub use model::{ModelCoverage, Uncovered};
#[cfg(feature = "cli")]
pub(crate) use page::conformance;
pub use replayed::{Outcome, Replayed};
use serde::{Deserialize, Serialize};
#[cfg(feature = "cli")]
pub(crate) use summary::part as markdown_part;

use crate::findings::Pending;
use crate::generate::Options;
use crate::{BadFile, Finding, VERSION};

/// A failure's place in the order of a run: the case's number, the implementation's position, and whether it is a twin.
type Mark = (u64, usize, bool);

/// The outcome of a run or a replay. Its JSON form is what `--format json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The format version.
    pub(crate) opdiff: u32,
    /// The seed; 0 for a replay.
    pub seed: u64,
    /// The cases generated for each implementation, or the files replayed.
    pub cases: u64,
    /// The time taken.
    pub seconds: f64,
    /// What each implementation checked.
    pub impls: Vec<Checked>,
    /// The distinct faults, accepted ones included, worst first.
    pub findings: Vec<Finding>,
    /// What the generator was asked for.
    #[serde(default)]
    pub options: Options,
    /// The shard's index, and the number of shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<(u64, u64)>,
    /// For a replay, each file on each implementation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<Replayed>,
    /// For a run on a model, how much of it was checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelCoverage>,
    /// The accepted findings whose cases now pass, each as `IMPL: SIGNATURE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<String>,
    /// Why the run ended early, or checked less than it should have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// In the state of a run, the last failure that its findings count. It may lie beyond `cases`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last_filed: Option<Mark>,
    /// In the state of a run, the failures of each implementation that wait to be examined.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) queues: Vec<Vec<Pending>>,
}

impl Report {
    pub(crate) fn new(seed: u64, impls: Vec<Checked>) -> Self {
        let (findings, replayed, fixed, problems) = Default::default();
        Self {
            opdiff: VERSION,
            seed,
            cases: 0,
            seconds: 0.0,
            impls,
            findings,
            options: Options::default(),
            shard: None,
            model: None,
            replayed,
            fixed,
            problems,
            last_filed: None,
            queues: Vec::new(),
        }
    }

    /// Reads a report, or the last one in an output folder.
    ///
    /// # Errors
    /// If there is none, or it is malformed.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BadFile> {
        let path =
            if path.as_ref().is_dir() { path.as_ref().join(folder::LAST_REPORT) } else { path.as_ref().to_owned() };
        let mut report: Self = serde_json::from_str(&crate::internal::read_text(&path)?)
            .map_err(|error| BadFile::new(&path, format!("it is no opdiff report: {error}")))?;
        if report.opdiff != VERSION {
            return Err(BadFile::new(
                path,
                format!("it has format version {}, and this opdiff reads version {VERSION}", report.opdiff),
            ));
        }
        report.rank();
        Ok(report)
    }

    /// The findings that are not accepted.
    pub fn new_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.known.is_none())
    }

    /// How many new and how many known findings an implementation has.
    fn findings_of(&self, checked: &Checked) -> (usize, usize) {
        let own = || self.findings.iter().filter(|finding| finding.implementation == checked.name);
        let new = own().filter(|finding| finding.known.is_none()).count();
        (new, own().count() - new)
    }

    /// Sorts the findings by severity, then as they were met.
    pub(crate) fn rank(&mut self) {
        let position = |finding: &Finding| self.impls.iter().position(|each| each.name == finding.implementation);
        self.findings.sort_by_key(|finding| (finding.severity, position(finding), finding.first_case));
    }

    /// For tests: passes if each implementation checked something and nothing new was found.
    ///
    /// # Panics
    /// Otherwise, with the findings.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.problems.is_empty() && self.new_findings().next().is_none(), "\n{self}");
    }
}
