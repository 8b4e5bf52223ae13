//! Telling one broad fault from many narrow ones.
//!
//! A kernel that is wrong on most cases has many minimal ones, each with conditions of its own, since
//! each is shrunk clear of the last. Ordinary cases of the op show whether those conditions mean anything.

use super::Triage;
use super::cause::{Cause, Condition, Profile, profile};
use super::examine::{Diagnosis, Examiner};
use super::survey::Survey;
use crate::ops::ResizeMode;
use crate::{Class, Feature};

const DRAWN: usize = 6000;
const RUN: usize = 160;
/// So many findings with one op and symptom stand apart whatever the survey says, unless they share a trigger.
const UNQUESTIONED: usize = 2;
/// The fault is broad if the cases that no finding explains fail at this share of the rate of those that one does.
const UNEXPLAINED: f64 = 0.25;
/// Where this share of all cases fails, a further cause must be clear to stand apart.
const MOSTLY: f64 = 0.45;
const LEAST_FAILURES: usize = 6;

/// Whether the mode is `nearest`. Code that picks elements is seldom the code that interpolates.
pub(super) fn picks(facts: &Profile) -> bool {
    facts.iter().any(|(_, facts)| facts.get(Feature::Mode) == Some(ResizeMode::Nearest as usize))
}

/// The conditions of either cause that the other's minimal case meets too, unless their modes set them apart.
fn in_common(old: (&Cause, &Profile), new: (&Cause, &Profile)) -> Option<Cause> {
    let named = |cause: &Cause, feature| cause.conditions.iter().copied().find(|each| each.feature == feature);
    let shared = |&feature: &Feature| match (named(old.0, feature), named(new.0, feature)) {
        (Some(a), Some(b)) => (a.values & b.values != 0).then_some(Condition { values: a.values | b.values, ..a }),
        (Some(only), None) => Some(only).filter(|only| only.is_trigger() && only.holds_in(new.1)),
        (None, Some(only)) => Some(only).filter(|only| only.is_trigger() && only.holds_in(old.1)),
        (None, None) => None,
    };
    let names_mode = |cause| named(cause, Feature::Mode).is_some();
    (picks(old.1) == picks(new.1) || !names_mode(old.0) || !names_mode(new.0))
        .then(|| Cause { conditions: Feature::ALL.iter().filter_map(shared).collect(), ..old.0.clone() })
}

/// The share of the cases in a region that fail; 0 if too few do to tell.
fn rate(survey: &mut Survey, examiner: &mut Examiner, region: impl Fn(&Profile) -> bool) -> f64 {
    let samples = survey.sample(examiner, RUN, region);
    let failed = samples.iter().filter(|sample| sample.1).count();
    if failed < LEAST_FAILURES { 0.0 } else { failed as f64 / samples.len() as f64 }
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
        let facts = profile(&new.case);
        let doubted = |&(finding, old): &(usize, &Cause)| {
            // An accepted finding must not hide another fault, so a likelihood is not enough there.
            let found = Some(&self.findings[finding]).filter(|found| found.known.is_none())?;
            let common = in_common((old, &profile(&found.case.case)), (&new.cause, &facts))?;
            let shares_trigger = common.conditions.iter().any(Condition::is_trigger);
            (earlier.len() >= UNQUESTIONED || shares_trigger).then_some((finding, common))
        };
        let doubted: Vec<(usize, Cause)> = earlier.iter().filter_map(doubted).collect();
        let has_answer =
            matches!(new.cause.symptom.class, Class::Value | Class::Gradient | Class::Shape | Class::Nonfinite);
        if !has_answer || doubted.is_empty() {
            return None;
        }
        let survey = &mut Survey::new(&examiner.instance.info.support, new.cause.op, &new.cause.symptom, DRAWN);
        examiner.renew_budget();
        let is_explained = |facts: &Profile| new.cause.covers(facts) || earlier.iter().any(|old| old.1.covers(facts));
        let is_weak = !new.is_clear() && earlier.len() >= UNQUESTIONED;
        let holds_it = |(_, common): &&(usize, Cause)| {
            let around = |other: &Profile| common.covers(other) && picks(other) == picks(&facts);
            let unexplained = rate(survey, examiner, |other| around(other) && !is_explained(other));
            // A slight fault fails few ordinary cases even where its conditions hold.
            let mut usual = || Some(rate(survey, examiner, |other| around(other) && is_explained(other)));
            (unexplained > 0.0 && unexplained >= UNEXPLAINED * usual().filter(|&usual| usual > 0.0).unwrap_or(1.0))
                || (is_weak && rate(survey, examiner, around) >= MOSTLY)
        };
        doubted.iter().find(holds_it).map(|&(finding, _)| finding)
    }
}
