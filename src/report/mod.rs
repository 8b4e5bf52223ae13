//! What a run found, and the forms in which it is shown.

mod checked;
pub(crate) mod escape;
mod finding;
mod folder;
#[cfg(feature = "reports")]
mod junit;
mod markdown;
mod observed;
#[cfg(feature = "reports")]
mod page;
mod replayed;
mod summary;
mod text;

use std::path::Path;

pub use checked::Checked;
pub use finding::Finding;
pub(crate) use folder::{Folder, write_atomically};
pub use replayed::{Outcome, Replayed};
use serde::{Deserialize, Serialize};

use crate::generate::Options;
use crate::{BadFile, VERSION};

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
    /// The distinct faults, accepted ones included.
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
    /// For a replay, the accepted findings whose cases now pass, each as `IMPL: SIGNATURE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<String>,
    /// Why the run ended early, or checked less than it should have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// In the state of a run, the last failure that its findings count. It may lie beyond `cases`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last_filed: Option<crate::campaign::Mark>,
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
            replayed,
            fixed,
            problems,
            last_filed: None,
        }
    }

    /// Reads a report, or the last one in an output folder.
    ///
    /// # Errors
    /// If there is none, or it is malformed.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, BadFile> {
        let path =
            if path.as_ref().is_dir() { path.as_ref().join(folder::LAST_REPORT) } else { path.as_ref().to_owned() };
        let report: Self = serde_json::from_str(&crate::internal::read_text(&path)?)
            .map_err(|error| BadFile::new(&path, format!("it is no opdiff report: {error}")))?;
        if report.opdiff != VERSION {
            return Err(BadFile::new(
                path,
                format!("it has format version {}, and this opdiff reads version {VERSION}", report.opdiff),
            ));
        }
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

    /// Notes each implementation that checked nothing.
    pub(crate) fn note_idle(&mut self) {
        for idle in self.impls.iter().filter(|each| each.checked == 0) {
            let why = idle
                .reasons
                .iter()
                .max_by_key(|&(_, count)| count)
                .map_or_else(String::new, |(why, _)| format!("; it does not support: {why}"));
            self.problems.push(format!("{} checked no case{why}", idle.name));
        }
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
