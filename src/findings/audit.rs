//! Looking for a second fault in a failure that an accepted finding stands for.
//!
//! A rare fault may only ever be met together with a common one. What gives it away is something unusual in the
//! case that the witness lacks: with that kept, the case still fails once it is taken out of the finding's conditions.

use std::collections::BTreeMap;

use super::examiner::{Examiner, Failing};
use super::{Finding, Pending, profile};
use crate::shrink::{Attempt, shrink};
use crate::{Case, Feature};

const UNUSUAL: [Feature; 7] = [
    Feature::Permuted,
    Feature::Sliced,
    Feature::Flipped,
    Feature::Expanded,
    Feature::FanOut,
    Feature::Nonfinite,
    Feature::Empty,
];
/// The failures that are audited for each finding and unusual feature.
const MOST_AUDITS: u32 = 8;
const MOST_ELEMENTS: usize = 2048;
/// The simpler cases that one audit looks at, and those of them that it runs.
const MOST_CANDIDATES: usize = 600;
const MOST_RUNS: usize = 32;

/// The failures that wait for an audit. They are counted already, so they may be dropped when the time is up.
#[derive(Default)]
pub(super) struct Audits {
    pub waiting: Vec<(Pending, Vec<Feature>)>,
    chosen: BTreeMap<(String, Feature), u32>,
}

fn unusual(case: &Case) -> Vec<Feature> {
    let nodes = profile(case).nodes;
    UNUSUAL.into_iter().filter(|&feature| nodes.iter().any(|(_, facts)| facts.has(feature))).collect()
}

impl Audits {
    /// Keeps a failure that counts under `finding`, if it is worth an audit.
    pub fn consider(&mut self, finding: &Finding, failure: Pending) {
        if finding.known.is_none() || !finding.is_steady() || failure.case.case.input_elements() > MOST_ELEMENTS {
            return;
        }
        let (mut features, witnessed) = (unusual(&failure.case.case), unusual(&finding.case.case));
        features.retain(|&feature| {
            let chosen = self.chosen.entry((finding.signature.clone(), feature)).or_default();
            *chosen = chosen.saturating_add(1);
            *chosen <= MOST_AUDITS && !witnessed.contains(&feature)
        });
        self.waiting.extend((!features.is_empty()).then_some((failure, features)));
    }
}

impl Examiner<'_> {
    /// A failing case, one step simpler, that keeps one of these features and is not `covered`.
    pub fn escape(&mut self, case: &Case, features: &[Feature], covered: impl Fn(&Case) -> bool) -> Option<Failing> {
        let (mut found, mut candidates, mut runs) = (None, 0, 0);
        shrink(case, |candidate| {
            candidates += 1;
            if unusual(candidate).iter().any(|feature| features.contains(feature)) && !covered(candidate) {
                runs += 1;
                found = self.check(candidate).fault().map(|fault| (candidate.clone(), fault));
            }
            let has_ended = found.is_some() || candidates == MOST_CANDIDATES || runs == MOST_RUNS || self.is_spent();
            if has_ended { Attempt::Stop } else { Attempt::Other }
        });
        found
    }
}
