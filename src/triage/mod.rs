//! Sorting failures into findings, one for each cause.
//!
//! A failure that a known cause covers is only counted, though now and then it is shrunk all the same,
//! in case another fault hides there. Any other is shrunk while staying clear of the known causes.

#[cfg(feature = "cli")]
mod across;
mod broad;
mod cause;
mod examine;
mod joining;
mod learn;
mod neighbours;
mod recurring;
mod survey;
mod unsteady;

use std::sync::atomic::AtomicBool;

#[cfg(feature = "cli")]
pub(crate) use across::Likeness;
pub(crate) use cause::{Cause, gist, profile};
use serde::{Deserialize, Serialize};

use self::cause::{Profile, Symptom};
use self::examine::{Diagnosis, Examiner};
use crate::implementation::Instance;
use crate::known::Known;
use crate::{Case, CaseFile, Class, Fault, Finding};

/// A cause that belongs to a finding. One fault may have several: one for each op that shares its code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub signature: Cause,
    /// Whether a few conditions tell the failing cases from the passing ones.
    precise: bool,
    /// The failures put down to it.
    count: u64,
}

/// One failure, as a run met it.
pub(crate) struct Sighting<'a> {
    pub number: u64,
    pub case: &'a Case,
    pub fault: &'a Fault,
    /// The cases that ran before it, oldest first.
    pub history: &'a dyn Fn() -> Vec<Case>,
}

/// The findings of one implementation.
pub(crate) struct Triage {
    pub findings: Vec<Finding>,
    /// Accepted causes, with their reasons.
    accepted: Vec<(Cause, String)>,
}

impl Diagnosis {
    /// Whether this is a fault of its own although `wider` covers its case: it surely needs something more.
    fn stands_out_from(&self, wider: &Cause, their_case: Option<&Case>) -> bool {
        let is_new = |own: &cause::Condition| {
            !own.is_incidental()
                && wider
                    .conditions
                    .iter()
                    .all(|theirs| theirs.feature != own.feature || theirs.values & !own.values != 0)
        };
        self.precise
            && self.cause.conditions.iter().any(is_new)
            && their_case.is_none_or(|case| !self.cause.covers(&profile(case)))
    }
}

impl Triage {
    pub fn new(name: &str, known: &Known) -> Self {
        Self {
            findings: Vec::new(),
            accepted: known.of(name).map(|entry| (entry.signature.clone(), entry.reason.clone())).collect(),
        }
    }

    /// Takes over the findings of an earlier run. Those accepted since then become known.
    pub fn restore(&mut self, findings: impl Iterator<Item = Finding>) {
        for mut finding in findings {
            let listed = self.accepted.iter().find(|(cause, _)| cause.to_string() == finding.signature);
            finding.known = listed
                .map(|(_, reason)| reason.clone())
                .or(finding.known.filter(|reason| self.accepted.iter().any(|(_, listed)| listed == reason)));
            self.findings.push(finding);
        }
    }

    /// Each cause, with the positions of its finding and of itself in that.
    fn causes(&self) -> impl Iterator<Item = ((usize, usize), &Evidence)> {
        self.findings.iter().enumerate().flat_map(|(finding, found)| {
            found.causes.iter().enumerate().map(move |(at, evidence)| ((finding, at), evidence))
        })
    }

    /// The most specific steady cause with this symptom that covers a case.
    fn covering(&self, symptom: &Symptom, profile: &Profile) -> Option<(usize, usize)> {
        let fits = |cause: &Cause| !cause.stateful && cause.symptom == *symptom && cause.covers(profile);
        self.causes()
            .filter(|(_, evidence)| fits(&evidence.signature))
            .min_by_key(|(_, evidence)| std::cmp::Reverse(evidence.signature.conditions.len()))
            .map(|(place, _)| place)
    }

    fn count(&mut self, (finding, cause): (usize, usize)) -> usize {
        self.findings[finding].count += 1;
        self.findings[finding].causes[cause].count += 1;
        finding
    }

    /// Whether the next failure under this cause is to be shrunk all the same. That grows ever rarer.
    fn is_due(&self, (finding, cause): (usize, usize)) -> bool {
        let Evidence { signature, precise, count } = &self.findings[finding].causes[cause];
        let period = if *precise { 3 } else { 1 };
        !matches!(signature.symptom.class, Class::Tie | Class::Timeout | Class::AcceptedInvalid)
            && (count + 1).is_power_of_two()
            && (count + 1).ilog2() % period == period - 1
    }

    /// Files one failure, and gives the position of its finding.
    pub fn file(&mut self, instance: &mut Instance, stop: &AtomicBool, sighting: &Sighting) -> usize {
        let mut examiner = Examiner::new(instance, stop);
        let (mut case, mut fault) = (sighting.case.clone(), sighting.fault.clone());
        for narrowing in 0..3 {
            let narrower = match narrowing {
                1 => examiner.first_wrong_node(&case),
                2 => examiner.plainer(&case, &fault),
                _ => Some((case.clone(), fault.clone())),
            };
            let Some(narrower) = narrower else { continue };
            (case, fault) = narrower;
            if let Some(place) =
                self.covering(&Symptom::of(&fault), &profile(&case)).filter(|&place| !self.is_due(place))
            {
                return self.count(place);
            }
        }
        if let Some(place) = self.behind_tie(&fault, &profile(&case)) {
            return self.count(place);
        }
        if let Some(place) = self.known_unsteady(&mut examiner, sighting.case) {
            return self.count(place);
        }
        // Restarting a worker is dear, so a failure that repeats here is taken for steady until its minimal case says otherwise.
        if examiner.repeats(&case, &fault)
            && let Some(finding) = self.file_steady(&mut examiner, sighting.number, &case, &fault, false)
        {
            return finding;
        }
        self.file_by_recurrence(&mut examiner, sighting, case, fault)
    }

    /// Shrinks and files a failure. Unless each candidate gets a `fresh` instance, earlier ones may leave
    /// state behind; `None` says that the minimal case leans on that.
    fn file_steady(
        &mut self,
        examiner: &mut Examiner,
        number: u64,
        case: &Case,
        fault: &Fault,
        fresh: bool,
    ) -> Option<usize> {
        let run = |examiner: &mut Examiner, case: &Case| {
            if fresh {
                examiner.restart();
            }
            examiner.check(case).fault()
        };
        let (symptom, start) = (Symptom::of(fault), profile(case));
        let known =
            self.causes().map(|(_, evidence)| &evidence.signature).chain(self.accepted.iter().map(|(cause, _)| cause));
        let others: Vec<Cause> = known
            .filter(|cause| !cause.stateful && cause.symptom == symptom && !cause.covers(&start))
            .cloned()
            .collect();
        let others: Vec<&Cause> = others.iter().collect();
        let (minimal, fault) = examiner.minimize(case, fault, &others, run);
        if let Some((plain, plain_fault)) = examiner.plainer(&minimal, &fault) {
            return self.file_steady(examiner, number, &plain, &plain_fault, fresh);
        }
        let end = profile(&minimal);
        let covering = self.covering(&symptom, &end);
        if let Some(place) = covering.filter(|&(finding, _)| profile(&self.findings[finding].case.case) == end) {
            return Some(self.count(place));
        }
        let diagnosis = examiner.diagnose(minimal, fault, &others);
        if let Some((finding, cause)) = covering {
            let found = &self.findings[finding];
            if !diagnosis.stands_out_from(&found.causes[cause].signature, Some(&found.case.case)) {
                return Some(self.count((finding, cause)));
            }
        }
        let same = self.owner(examiner, &diagnosis);
        let is_news = same.is_none() && self.reason(&diagnosis).is_none();
        if is_news && !fresh && !matches!(symptom.class, Class::Crash | Class::Timeout) {
            examiner.restart();
            examiner.repeats(&diagnosis.case, &diagnosis.fault).then_some(())?;
        }
        Some(self.record(examiner, number, diagnosis, same))
    }

    /// Why the fault is accepted, if it is.
    fn reason(&self, new: &Diagnosis) -> Option<String> {
        let facts = profile(&new.case);
        let accepts = |cause: &Cause| {
            *cause == new.cause
                || (cause.symptom == new.cause.symptom
                    && cause.stateful == new.cause.stateful
                    && cause.covers(&facts)
                    && !new.stands_out_from(cause, None))
        };
        self.accepted.iter().find(|(cause, _)| accepts(cause)).map(|(_, reason)| reason.clone())
    }

    /// Adds the cause to the finding `same`, or to a new one.
    fn record(&mut self, examiner: &Examiner, number: u64, diagnosis: Diagnosis, same: Option<usize>) -> usize {
        let finding = same.unwrap_or_else(|| {
            let Diagnosis { cause, case, fault, .. } = &diagnosis;
            let info = &examiner.instance.info;
            let mut file = CaseFile::with_expectation(case.clone());
            file.note = Some(format!("{} {}: {cause}", info.name, info.version));
            self.findings.push(Finding {
                implementation: info.name.clone(),
                version: info.version.clone(),
                device: info.device.clone(),
                class: cause.symptom.class,
                signature: cause.to_string(),
                op: cause.op.to_owned(),
                when: cause.sentence(),
                count: 0,
                first_case: number,
                known: self.reason(&diagnosis),
                fault: fault.clone(),
                case: file,
                folder: None,
                replay: None,
                test: None,
                agreeing: Vec::new(),
                observed: None,
                causes: Vec::new(),
            });
            self.findings.len() - 1
        });
        let causes = &mut self.findings[finding].causes;
        let cause = causes.iter().position(|evidence| evidence.signature == diagnosis.cause).unwrap_or(causes.len());
        if cause == causes.len() {
            causes.push(Evidence { signature: diagnosis.cause, precise: diagnosis.precise, count: 0 });
        }
        self.count((finding, cause))
    }
}
