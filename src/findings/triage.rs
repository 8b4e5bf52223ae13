//! The findings of one implementation, and the failures that wait to become some.

use super::audit::Audits;
use super::cause::Symptom;
use super::conclude::{Conclusion, Inquiry};
use super::examiner::Examiner;
use super::identity::Sighting;
use super::known::Entry;
use super::witness::Rerun;
use super::{Cause, Finding, History, Known, Pending, Severity, queue};
use crate::implementation::Instance;
use crate::shrink::fingerprint;
use crate::{Case, CaseFile, Info};

/// So many failures may wait. Then the search must, too.
const LONGEST_QUEUE: usize = 256;

/// What stands for a failure.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Finding(usize),
    /// An accepted entry without a witness. Its finding keeps the first failing case as it is.
    Entry(usize),
}

pub(crate) struct Triage {
    info: Info,
    known: Known,
    /// In the order in which they are asked. An accepted one is here from the start, with a count of 0.
    findings: Vec<Finding>,
    unwitnessed: Vec<Entry>,
    queue: Vec<Pending>,
    audits: Audits,
    /// The accepted entries that hold no longer, each as `IMPL: SIGNATURE`.
    pub lapsed: Vec<String>,
}

impl Triage {
    /// Runs the witnesses that `known` has for the ops that `is_checked` takes. The others are trusted.
    pub fn new(instance: &mut Instance, known: &Known, is_checked: &dyn Fn(&str) -> bool) -> Self {
        let (findings, unwitnessed, queue, audits, lapsed) = Default::default();
        let mut triage =
            Self { info: instance.info.clone(), known: known.clone(), findings, unwitnessed, queue, audits, lapsed };
        let mut changed = Vec::new();
        for entry in known.of(&triage.info.name) {
            let (Some(witness), Some(mut finding)) = (&entry.witness, entry.finding(&instance.info, None)) else {
                triage.unwitnessed.push(entry.clone());
                continue;
            };
            match if is_checked(entry.signature.op) { witness.rerun(instance) } else { Rerun::Unknown } {
                Rerun::Passes => triage.lapsed.push(entry.label()),
                Rerun::Unknown => triage.findings.push(finding),
                Rerun::Fails(failure) => {
                    let (fault, observed) = *failure;
                    let has_changed = witness.differs_from(&fault, &observed);
                    // A panic may have moved to another line since.
                    if has_changed || (finding.is_steady() && Symptom::of(&fault) != Symptom::of(&witness.fault)) {
                        finding = entry.finding(&instance.info, Some(fault)).unwrap_or(finding);
                    }
                    finding.observed = Some(observed);
                    if has_changed { changed.push((entry.label(), finding)) } else { triage.findings.push(finding) }
                }
            }
        }
        for (label, mut finding) in changed {
            // To accept a changed finding adds an entry with the same case, which replaces the old one.
            if triage.findings.iter().any(|other| fingerprint(&other.case.case) == fingerprint(&finding.case.case)) {
                triage.lapsed.push(label);
            } else {
                finding.changed = true;
                finding.known = known.waiver(&finding);
                triage.findings.push(finding);
            }
        }
        triage
    }

    /// Takes over the findings and the queue of an earlier run. What is accepted now decides which are known.
    pub fn restore(&mut self, findings: impl Iterator<Item = Finding>, queue: Vec<Pending>) {
        let mut restored = Vec::new();
        for mut finding in findings {
            let same = self.findings.iter_mut().find(|accepted| accepted.is_same_fault(&finding));
            match same {
                Some(accepted) if accepted.changed => accepted.absorb(&finding),
                _ => {
                    let reason = same.and_then(|accepted| accepted.known.clone());
                    let entry = || self.unwitnessed.iter().find(|entry| entry.accepts(&finding));
                    finding.known = reason.or_else(|| Some(entry()?.reason.clone())).or(self.known.waiver(&finding));
                    (finding.changed, finding.is_announced) = (false, true);
                    restored.push(finding);
                }
            }
        }
        restored.sort_by_key(|finding| finding.first_case);
        self.findings.splice(..0, restored);
        self.queue = queue;
    }

    pub(super) fn causes(&self) -> impl Iterator<Item = &Cause> {
        let finished = self.findings.iter().filter(|finding| !finding.unfinished);
        finished.flat_map(Finding::causes).chain(self.unwitnessed.iter().map(|entry| &entry.signature))
    }

    pub(super) fn owner(&self, failure: &Sighting) -> Option<Owner> {
        let entry = || self.unwitnessed.iter().position(|entry| entry.signature.stands_for(Severity::Wrong, failure));
        let finding = self.findings.iter().position(|finding| finding.stands_for(failure));
        finding.map(Owner::Finding).or_else(|| entry().map(Owner::Entry))
    }

    /// Counts a failure, and gives the position of its finding.
    fn count(&mut self, owner: Owner, failure: &Pending) -> usize {
        let at = match owner {
            Owner::Finding(at) => at,
            Owner::Entry(at) => {
                let (entry, (case, fault)) = (self.unwitnessed[at].clone(), failure.best());
                // An earlier, milder failure may have met the entry.
                if let Some(earlier) = self.findings.iter().position(|old| old.causes().eq([&entry.signature])) {
                    self.findings[earlier].severity =
                        self.findings[earlier].severity.min(Severity::of(&case.case, fault));
                    return self.count(Owner::Finding(earlier), failure);
                }
                let mut finding = Finding::new(&self.info, entry.signature, case, fault.clone());
                finding.known = Some(entry.reason);
                self.findings.push(finding);
                self.findings.len() - 1
            }
        };
        self.findings[at].count_in(failure.count, failure.number, &failure.failures);
        self.findings[at].narrow_explanations(&failure.fault, &self.info.arithmetic);
        at
    }

    /// Counts a failure under the finding that stands for it, and gives its position, or else queues it. It takes no run.
    pub fn add(&mut self, failure: Pending) -> Option<usize> {
        let owner = self.owner(failure.sighting()).map(|owner| self.count(owner, &failure));
        self.queue.extend(owner.is_none().then_some(failure));
        owner
    }

    /// The same for a failure that a search has met. One that is accepted may wait for an audit.
    pub fn add_or_audit(&mut self, failure: Pending) -> Option<usize> {
        let Some(owner) = self.owner(failure.sighting()) else { return self.add(failure) };
        let at = self.count(owner, &failure);
        self.audits.consider(&self.findings[at], failure);
        Some(at)
    }

    pub fn has_audit(&self) -> bool {
        !self.audits.waiting.is_empty()
    }

    /// Does one audit, and queues what that finds.
    pub fn audit(&mut self, instance: &mut Instance, is_time_up: &dyn Fn() -> bool) {
        let Some((failure, features)) = self.audits.waiting.pop() else { return };
        let covered = |case: &Case| self.owner(&Sighting::of(case, &failure.fault)).is_some();
        let escaped = Examiner::new(instance, None, is_time_up).escape(&failure.case.case, &features, covered);
        if let Some((case, fault)) = escaped.filter(|(case, fault)| self.owner(&Sighting::of(case, fault)).is_none()) {
            self.queue.push(Pending::new(failure.number, CaseFile::new(case), fault).twin(failure.is_twin));
        }
    }

    pub fn queue(&self) -> &[Pending] {
        &self.queue
    }

    pub fn stored_queue(&self) -> Vec<Pending> {
        self.queue.iter().map(Pending::to_store).collect()
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= LONGEST_QUEUE
    }

    /// Makes room where nothing is examined: of the failures that look alike, only the first keeps its case.
    pub fn condense(&mut self) {
        let groups = queue::groups(&self.queue);
        let mut all: Vec<Option<Pending>> = self.queue.drain(..).map(Some).collect();
        let join = |mut first: Pending, other: Pending| {
            first.count += other.count;
            first.failures.extend(other.failures.into_iter().take(super::finding::MOST_LISTED - first.failures.len()));
            first
        };
        let joined =
            groups.into_iter().filter_map(|group| group.into_iter().filter_map(|at| all[at].take()).reduce(join));
        self.queue = joined.collect();
    }

    /// The position of the failure that is to be examined next, if time is short.
    pub fn most_urgent(&self) -> Option<usize> {
        queue::groups(&self.queue).into_iter().map(|group| group[0]).min_by_key(|&at| self.queue[at].urgency())
    }

    /// Examines the failure at this position in the queue, and gives the position of its finding.
    ///
    /// If the time is up first, the failure stays. With `keeps_progress`, its next turn goes on where this one ended.
    pub fn examine(
        &mut self,
        at: usize,
        instance: &mut Instance,
        history: History,
        is_time_up: &dyn Fn() -> bool,
        keeps_progress: bool,
    ) -> Option<usize> {
        let mut failure = self.queue.remove(at);
        let conclusion = self.owner(failure.sighting()).map_or_else(
            || {
                let examiner = &mut Examiner::new(instance, keeps_progress.then_some(&mut failure.memory), is_time_up);
                let original = (failure.case.case.clone(), failure.fault.clone());
                Inquiry { triage: self, examiner, progress: &mut failure.progress }.conclude(&original, history)
            },
            Conclusion::Same,
        );
        let owner = match conclusion {
            Conclusion::Same(owner) => owner,
            Conclusion::New(found) => self.record(instance, Finding::new(&self.info, found.0, &found.1, found.2)),
            Conclusion::CutShort => {
                failure.progress.take_if(|_| !keeps_progress);
                (failure.turns, failure.sighting) = (failure.turns + 1, Default::default());
                self.queue.insert(at, failure);
                return None;
            }
        };
        let finding = self.count(owner, &failure);
        for waiting in std::mem::take(&mut self.queue) {
            self.add(waiting);
        }
        Some(finding)
    }

    /// Adds a finding, unless it turns out to be an earlier one.
    fn record(&mut self, instance: &mut Instance, mut new: Finding) -> Owner {
        if let Some(at) = self.findings.iter().position(|earlier| earlier.is_same_fault(&new)) {
            self.findings[at].absorb(&new);
            return Owner::Finding(at);
        }
        new.observe(instance);
        let entry = self.unwitnessed.iter().find(|entry| entry.accepts(&new));
        new.known = entry.map(|entry| entry.reason.clone()).or_else(|| self.known.waiver(&new));
        let side_effects: Vec<Finding> = self.findings.extract_if(.., |earlier| new.accounts_for(earlier)).collect();
        side_effects.iter().for_each(|earlier| new.absorb(earlier));
        self.findings.push(new);
        Owner::Finding(self.findings.len() - 1)
    }

    /// Examines the failure that was queued last, and gives the position of its finding. If the time is up first,
    /// that is unfinished.
    pub fn settle_last(&mut self, instance: &mut Instance, history: History, is_time_up: &dyn Fn() -> bool) -> usize {
        let last = self.queue.len() - 1;
        (!is_time_up()).then(|| self.examine(last, instance, history, is_time_up, false)).flatten().unwrap_or_else(
            || {
                let failure = self.queue.remove(last);
                self.findings.push(self.unfinished_finding(&failure, [&failure]));
                self.findings.len() - 1
            },
        )
    }

    fn unfinished_finding<'a>(&self, first: &Pending, group: impl IntoIterator<Item = &'a Pending>) -> Finding {
        let mut finding = queue::finding(&self.info, first, group);
        finding.known = self.known.waiver(&finding);
        finding
    }

    /// The waiting failures as findings.
    pub fn unfinished(&self) -> Vec<Finding> {
        let finding =
            |group: Vec<usize>| self.unfinished_finding(&self.queue[group[0]], group.iter().map(|&at| &self.queue[at]));
        queue::groups(&self.queue).into_iter().map(finding).collect()
    }

    pub fn finding(&self, at: usize) -> &Finding {
        &self.findings[at]
    }

    /// The findings that some failure counts under, or whose witness has changed, with their positions.
    pub fn findings(&self) -> impl Iterator<Item = (usize, &Finding)> {
        self.findings.iter().enumerate().filter(|(_, finding)| finding.count > 0 || finding.changed)
    }

    pub fn finding_mut(&mut self, at: usize) -> &mut Finding {
        &mut self.findings[at]
    }
}
