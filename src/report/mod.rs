//! What a run found, and the forms in which it is shown.

mod folder;
pub(crate) mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use folder::{Folder, write_atomically};
use serde::{Deserialize, Serialize};

use crate::coverage::Coverage;
use crate::generate::{Generator, Options};
use crate::triage::Evidence;
use crate::{BadFile, CaseFile, Class, Fault, Info, Support, Tally, VERSION, Verdict};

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
}

/// What one implementation checked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Checked {
    /// Its name.
    pub name: String,
    /// The version of the code under test.
    pub version: String,
    /// The device, where it matters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub device: String,
    /// The cases that got a verdict. A case and its twin count as one.
    pub checked: u64,
    /// The cases that it did not take.
    pub unsupported: u64,
    /// The output and gradient values compared.
    pub elements: u64,
    /// Those whose bound was too wide to say much.
    pub not_judged: u64,
    /// With a second oracle, the cases that it judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_oracle: Option<u64>,
    /// The commonest reasons for `unsupported`, with their counts.
    pub reasons: BTreeMap<String, u64>,
    /// For the last op of each passing case: the cases by their worst error, in tenths of the bound.
    pub errors: BTreeMap<String, [u64; 10]>,
    /// What it said that it supports.
    pub support: Support,
    /// Stored only with the state of a run, since it is large.
    #[serde(skip_serializing_if = "Coverage::is_empty")]
    pub(crate) coverage: Coverage,
}

/// One distinct fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    pub(crate) causes: Vec<Evidence>,
}

/// One stored case on one implementation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The case file.
    pub file: PathBuf,
    /// The implementation's name.
    #[serde(rename = "impl")]
    pub implementation: String,
    /// What came of it.
    pub outcome: Outcome,
    /// The fault, the reason for not taking the case, or the cause for which an invalid one was rejected.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The signature of its finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

/// What came of a stored case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The answer was right.
    Passed,
    /// The case is invalid, and was rejected.
    Rejected,
    /// The implementation did not take it.
    Unsupported,
    /// It showed an accepted finding.
    Known,
    /// It showed a new finding.
    Failed,
}

/// A worker may put anything into its reasons, so only this many are kept apart.
const REASONS: usize = 32;

impl Checked {
    pub(crate) fn of(info: &Info) -> Self {
        Self {
            name: info.name.clone(),
            version: info.version.clone(),
            device: info.device.clone(),
            support: info.support.clone(),
            ..Self::default()
        }
    }

    /// Counts the verdict on a case that ends in `op`. A twin adds only its elements.
    pub(crate) fn count(&mut self, op: &str, verdict: &Verdict, is_twin: bool) {
        let tally: &Tally = match verdict {
            Verdict::Pass(tally) => {
                let tenth = ((tally.worst * 10.0) as usize).min(9);
                match self.errors.get_mut(op) {
                    Some(spread) => spread[tenth] += 1,
                    None => self.errors.entry(op.to_owned()).or_default()[tenth] += 1,
                }
                tally
            }
            Verdict::Fail(fault) => &fault.tally,
            Verdict::Unsupported(why) if !is_twin => {
                self.unsupported += 1;
                return self.add_reason(why.lines().next().unwrap_or_default().chars().take(160).collect(), 1);
            }
            _ => return,
        };
        self.checked += u64::from(!is_twin);
        self.elements += tally.elements;
        self.not_judged += tally.not_judged;
    }

    /// The number of pairs of feature values that its cases reached, over all ops.
    pub fn pairs_reached(&self) -> usize {
        self.coverage.pairs()
    }

    /// The features and pairs of attributes that a run with these options could have reached, and did not.
    pub fn never_reached(&self, options: &Options) -> Vec<String> {
        Generator::new(&self.support, options)
            .map(|generator| self.coverage.never_reached(&generator))
            .unwrap_or_default()
    }

    fn add_reason(&mut self, why: String, count: u64) {
        let why = if self.reasons.len() < REASONS || self.reasons.contains_key(&why) {
            why
        } else {
            "other reasons".to_owned()
        };
        *self.reasons.entry(why).or_default() += count;
    }

    /// Adds the counts of another part of the same run.
    pub(crate) fn absorb(&mut self, other: &Checked) {
        self.checked += other.checked;
        self.unsupported += other.unsupported;
        self.elements += other.elements;
        self.not_judged += other.not_judged;
        self.by_oracle = other.by_oracle.map(|more| more + self.by_oracle.unwrap_or(0)).or(self.by_oracle);
        other.reasons.iter().for_each(|(why, &count)| self.add_reason(why.clone(), count));
        for (op, spread) in &other.errors {
            self.errors.entry(op.clone()).or_default().iter_mut().zip(spread).for_each(|(own, more)| *own += more);
        }
        self.coverage.merge(&other.coverage);
    }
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
