//! Failures that wait to be examined. Until then, those that look alike are shown as one unfinished finding.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::examiner::Memory;
use super::identity::Sighting;
use super::{Cause, FailedCase, Finding, Severity};
use crate::{CaseFile, Fault, Info};

/// A failure that no finding stands for yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    /// The number of its case.
    pub number: u64,
    /// Whether it followed a twin of the same number.
    pub is_twin: bool,
    pub(super) case: CaseFile,
    pub(super) fault: Fault,
    /// Its own failure, and those like it for which the queue had no room.
    pub(super) count: u64,
    pub(super) failures: Vec<FailedCase>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) progress: Option<Progress>,
    /// How often its examination was cut short in this process.
    #[serde(skip)]
    pub turns: u32,
    #[serde(skip)]
    pub(super) memory: Memory,
    #[serde(skip)]
    pub(super) sighting: OnceLock<Sighting>,
}

/// The simplest case so far that shows a failure's fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Progress {
    pub case: CaseFile,
    pub fault: Fault,
    pub is_minimal: bool,
}

impl Pending {
    pub fn new(number: u64, case: CaseFile, fault: Fault) -> Self {
        let (failures, memory, sighting) = (vec![FailedCase::new(number, &fault)], Memory::new(), OnceLock::new());
        Self { number, is_twin: false, case, fault, count: 1, failures, progress: None, turns: 0, memory, sighting }
    }

    pub fn twin(self, is_twin: bool) -> Self {
        Self { is_twin, ..self }
    }

    /// The same, without what is only of use in this process.
    pub(super) fn to_store(&self) -> Self {
        let fresh = Self::new(self.number, self.case.clone(), self.fault.clone()).twin(self.is_twin);
        Self { count: self.count, failures: self.failures.clone(), progress: self.progress.clone(), ..fresh }
    }

    pub(super) fn best(&self) -> (&CaseFile, &Fault) {
        self.progress.as_ref().map_or((&self.case, &self.fault), |best| (&best.case, &best.fault))
    }

    fn is_minimal(&self) -> bool {
        self.progress.as_ref().is_some_and(|best| best.is_minimal)
    }

    pub(super) fn sighting(&self) -> &Sighting {
        self.sighting.get_or_init(|| Sighting::of(&self.best().0.case, self.best().1))
    }

    fn cause(&self) -> Cause {
        let (file, fault) = self.best();
        if self.is_minimal() { Cause::by_case(&file.case, fault) } else { Cause::bare(&file.case, fault) }
    }

    fn severity(&self) -> Severity {
        let (file, fault) = self.best();
        if self.is_minimal() { Severity::of(&file.case, fault) } else { Severity::at_worst(&file.case, fault) }
    }

    /// The least goes first: shrinking before describing, then who has had the fewest turns, then the worst.
    pub fn urgency(&self) -> impl Ord + use<> {
        (self.is_minimal(), self.turns, self.severity(), self.number)
    }
}

/// The positions of failures that look alike. The first of each group stands for it.
pub(super) fn groups(queue: &[Pending]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..queue.len()).collect();
    order.sort_by_key(|&at| !queue[at].is_minimal());
    let mut groups: Vec<(Cause, Severity, Vec<usize>)> = Vec::new();
    for at in order {
        let (pending, own) = (&queue[at], queue[at].severity());
        let is_alike = |(cause, severity, _): &&mut (Cause, Severity, _)| {
            own >= *severity
                && cause.symptom == pending.sighting().symptom
                && cause.stands_for(*severity, pending.sighting())
        };
        match groups.iter_mut().find(is_alike) {
            Some((.., members)) => members.push(at),
            None => groups.push((pending.cause(), own, vec![at])),
        }
    }
    groups.into_iter().map(|(.., members)| members).collect()
}

/// The unfinished finding of a group.
pub(super) fn finding<'a>(info: &Info, first: &Pending, group: impl IntoIterator<Item = &'a Pending>) -> Finding {
    let (case, fault) = first.best();
    let mut finding = Finding::new(info, first.cause(), case, fault.clone());
    (finding.unfinished, finding.severity) = (true, first.severity());
    group.into_iter().for_each(|each| finding.count_in(each.count, each.number, &each.failures));
    finding
}
