//! Telling one broad fault from many narrow ones.
//!
//! A kernel that is wrong on most cases has many minimal ones, each with conditions of its own, since
//! each is shrunk clear of the last. Ordinary cases of the op show whether those conditions mean anything.

use super::Triage;
use super::cause::{Cause, Condition, Profile, Symptom, profile};
use super::examine::{Diagnosis, Examiner};
use super::neighbours::ordinary_cases;
use crate::{Class, Feature, Verdict};

const CASES: u64 = 400;
/// So many findings with one op and symptom stand apart whatever the survey says.
const UNQUESTIONED: usize = 2;
/// The fault is broad if so many of the cases that no finding explains fail too.
const UNEXPLAINED: f64 = 0.25;
/// Where this share of all cases fails, a further cause needs few and precise conditions to stand apart.
const MOSTLY: f64 = 0.45;
const FEW_CONDITIONS: usize = 2;
const LEAST_FAILURES: usize = 10;

/// Ordinary cases of an op, and whether each shows the symptom. Those with another say nothing.
fn survey(examiner: &mut Examiner, op: &str, symptom: &Symptom) -> Vec<(Profile, bool)> {
    let Some(generator) = ordinary_cases(&examiner.instance.info.support, op) else { return Vec::new() };
    examiner.renew_budget();
    let sample = |number| {
        let case = generator.cases(1, number).into_iter().next().filter(|_| !examiner.is_spent())?;
        if symptom.class == Class::Gradient && case.upstream.is_none() {
            return None;
        }
        match examiner.check(&case) {
            Verdict::Pass(_) => Some((profile(&case), false)),
            Verdict::Fail(fault) if Symptom::of(&fault) == *symptom => Some((profile(&case), true)),
            _ => None,
        }
    };
    (0..CASES).filter_map(sample).collect()
}

fn fails_often<'a>(samples: impl Iterator<Item = &'a (Profile, bool)>, share: f64) -> bool {
    let (all, failed) = samples.fold((0, 0), |(all, failed), sample| (all + 1, failed + usize::from(sample.1)));
    failed >= LEAST_FAILURES && failed as f64 >= share * f64::from(all)
}

/// What two causes have in common. `None` if one picks and the other interpolates, which is seldom the same code.
fn in_common(old: (&Cause, &Profile), new: (&Cause, &Profile)) -> Option<Cause> {
    let picks = |facts: &Profile| facts.iter().any(|(_, facts)| facts.get(Feature::Mode) == Some(0));
    let names_mode = |cause: &Cause| cause.conditions.iter().any(|condition| condition.feature == Feature::Mode);
    let alone = |condition: &Condition| Cause { conditions: vec![*condition], ..old.0.clone() };
    let both = |condition: &&Condition| [old.1, new.1].iter().all(|facts| alone(condition).covers(facts));
    let conditions = old.0.conditions.iter().chain(&new.0.conditions).filter(both).copied().collect();
    (picks(old.1) == picks(new.1) || !names_mode(old.0) || !names_mode(new.0))
        .then(|| Cause { conditions, ..old.0.clone() })
}

impl Triage {
    /// A finding whose fault is so broad that `new` is most likely one more face of it.
    pub(super) fn broad_fault(&self, examiner: &mut Examiner, new: &Diagnosis) -> Option<usize> {
        let alike = |cause: &Cause| cause.op == new.cause.op && cause.symptom == new.cause.symptom && !cause.stateful;
        let earlier: Vec<(usize, &Cause)> = self
            .causes()
            .filter(|&((_, at), old)| at == 0 && alike(&old.signature))
            .map(|((finding, _), old)| (finding, &old.signature))
            .collect();
        if earlier.len() < UNQUESTIONED || !matches!(new.cause.symptom.class, Class::Value | Class::Gradient) {
            return None;
        }
        let (samples, facts) = (survey(examiner, new.cause.op, &new.cause.symptom), profile(&new.case));
        let is_explained = |facts: &Profile| new.cause.covers(facts) || earlier.iter().any(|old| old.1.covers(facts));
        let is_weak = !new.precise || new.cause.conditions.len() > FEW_CONDITIONS;
        let holds_it = |&&(finding, old): &&(usize, &Cause)| {
            let found = &self.findings[finding];
            // An accepted finding must not hide another fault, so a likelihood is not enough there.
            let common = in_common((old, &profile(&found.case.case)), (&new.cause, &facts));
            let Some(common) = common.filter(|_| found.known.is_none()) else { return false };
            let around = || samples.iter().filter(|sample| common.covers(&sample.0));
            fails_often(around().filter(|sample| !is_explained(&sample.0)), UNEXPLAINED)
                || (is_weak && around().count() >= samples.len() / 4 && fails_often(around(), MOSTLY))
        };
        earlier.iter().find(holds_it).map(|&(finding, _)| finding)
    }
}
