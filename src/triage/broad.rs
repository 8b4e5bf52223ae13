//! Telling one broad fault from many narrow ones.
//!
//! A kernel that is wrong on most cases has many minimal ones, each with conditions of its own, since
//! each is shrunk clear of the last. Ordinary cases of the op show whether those conditions mean anything.

use super::Triage;
use super::cause::{Cause, Condition, Profile, profile};
use super::examine::{Diagnosis, Examiner};
use super::joining::shared_triggers;
use super::survey::Survey;
use crate::ops::ResizeMode;
use crate::{Class, Feature};

const DRAWN: usize = 6000;
const RUN: usize = 80;
/// So many findings with one op and symptom stand apart whatever the survey says, unless they share a trigger.
const UNQUESTIONED: usize = 2;
/// The fault is broad if so many of the cases that no finding explains fail too.
const UNEXPLAINED: f64 = 0.25;
/// Where this share of all cases fails, a further cause must be clear to stand apart.
const MOSTLY: f64 = 0.45;
const LEAST_FAILURES: usize = 6;

/// Whether the mode is `nearest`. Code that picks elements is seldom the code that interpolates.
pub(super) fn picks(facts: &Profile) -> bool {
    facts.iter().any(|(_, facts)| facts.get(Feature::Mode) == Some(ResizeMode::Nearest as usize))
}

/// What two causes have in common, unless their modes set them apart.
fn in_common(old: (&Cause, &Profile), new: (&Cause, &Profile)) -> Option<Cause> {
    let names_mode = |cause: &Cause| cause.conditions.iter().any(|condition| condition.feature == Feature::Mode);
    let shared = |own: &Condition| {
        let theirs = new.0.conditions.iter().find(|theirs| theirs.feature == own.feature)?;
        (own.values & theirs.values != 0).then_some(Condition { values: own.values | theirs.values, ..*own })
    };
    let conditions = old.0.conditions.iter().filter_map(shared).collect();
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
        let is_doubted = |old: &Cause| earlier.len() >= UNQUESTIONED || shared_triggers(old, &new.cause) > 0;
        let has_answer =
            matches!(new.cause.symptom.class, Class::Value | Class::Gradient | Class::Shape | Class::Nonfinite);
        if !has_answer || !earlier.iter().any(|old| is_doubted(old.1)) {
            return None;
        }
        let mut survey = Survey::new(&examiner.instance.info.support, new.cause.op, &new.cause.symptom, DRAWN);
        examiner.renew_budget();
        let mut fails_often = |share: f64, region: &dyn Fn(&Profile) -> bool| {
            let samples = survey.sample(examiner, RUN, region);
            let failed = samples.iter().filter(|sample| sample.1).count();
            failed >= LEAST_FAILURES && failed as f64 >= share * samples.len() as f64
        };
        let facts = profile(&new.case);
        let is_explained = |facts: &Profile| new.cause.covers(facts) || earlier.iter().any(|old| old.1.covers(facts));
        let is_weak = !new.is_clear() && earlier.len() >= UNQUESTIONED;
        let holds_it = |&&(finding, old): &&(usize, &Cause)| {
            let found = &self.findings[finding];
            // An accepted finding must not hide another fault, so a likelihood is not enough there.
            let common = in_common((old, &profile(&found.case.case)), (&new.cause, &facts));
            let Some(common) = common.filter(|_| found.known.is_none() && is_doubted(old)) else { return false };
            let around = |other: &Profile| common.covers(other) && picks(other) == picks(&facts);
            fails_often(UNEXPLAINED, &|other| around(other) && !is_explained(other))
                || (is_weak && fails_often(MOSTLY, &around))
        };
        earlier.iter().find(holds_it).map(|&(finding, _)| finding)
    }
}
