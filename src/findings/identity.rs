//! When two failures are the same fault. Runs, `accept`, `merge` and `diff` all ask here.
//!
//! A finding stands for the failures that have its symptom, are no worse than it is, and meet its conditions.
//! Any other failure is shrunk, and is the same fault if it becomes such a failure on the way, or if its own
//! conditions, of which the two must share one, hold for the finding's case.

use super::cause::{Cause, Profile, Symptom, profile};
use super::{Finding, Severity};
use crate::shrink::fingerprint;
use crate::{Case, Class, Fault, Feature, Tie};

/// A failure, as far as the rule looks at it.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub symptom: Symptom,
    /// Whether it needs an earlier case in the same process.
    pub stateful: bool,
    severity: Severity,
    /// Whether the backward pass may be all that is wrong.
    is_backward: bool,
    profile: Profile,
    fingerprint: u64,
}

impl Sighting {
    pub fn of(case: &Case, fault: &Fault) -> Self {
        let (symptom, severity) = (Symptom::of(fault), Severity::of(case, fault));
        let is_backward = fault.mismatch.as_ref().map_or(case.upstream.is_some(), |wrong| wrong.gradient_of.is_some());
        Self { symptom, stateful: false, severity, is_backward, profile: profile(case), fingerprint: fingerprint(case) }
    }

    /// The same failure, once it is known to need earlier cases or to come by chance.
    pub fn unsteady(&self) -> [Self; 2] {
        [Self { stateful: true, ..self.clone() }, Self { symptom: self.symptom.by_chance(), ..self.clone() }]
    }
}

impl Symptom {
    /// Whether a fault with this symptom may show as `other`.
    fn includes(&self, other: &Symptom) -> bool {
        // An entry written by hand, or by the first release, may have only the first words.
        let same_words = other.gist.starts_with(&self.gist) && self.gist.is_empty() == other.gist.is_empty();
        // A wrong rule for rounding also shows where floats are inexact.
        let same_tie = self.tie == other.tie || (self.tie, other.tie) == (Some(Tie::Rule), Some(Tie::Nearest));
        self.class == other.class && same_tie && same_words
    }

    /// Whether the failure is what such a fault comes to in a corner: wrong weights now and then miss only the
    /// gradient's bound, sum to zero or cross a rounding decision, and a wrong length may be refused if it is 0.
    fn has_side_effect(&self, failure: &Sighting) -> bool {
        let reaches_it =
            matches!(self.class, Class::Value | Class::Shape) || (self.class == Class::Gradient && failure.is_backward);
        let is_refusal =
            self.class == Class::Shape && failure.symptom.class == Class::Error && failure.symptom.location().is_none();
        // What was accepted, or is wrong in other cases, may be near enough in this one for a weaker arithmetic.
        let is_near = failure.symptom.class == Class::Precision && (reaches_it || self.class == Class::Nonfinite);
        is_near
            || reaches_it
                && (matches!(failure.symptom.class, Class::Gradient | Class::Nonfinite | Class::Tie)
                    || (is_refusal && failure.severity == Severity::Edge))
    }
}

impl Cause {
    /// Whether a fault with this cause and severity stands for the failure.
    pub(super) fn stands_for(&self, severity: Severity, failure: &Sighting) -> bool {
        let (symptom, profile) = (&self.symptom, &failure.profile);
        if self.stateful || failure.stateful {
            // Stale state can give any wrong answer, mild or grave.
            return self.stateful == failure.stateful && self.covers(profile);
        }
        let is_same_panic = symptom.location().is_some() && *symptom == failure.symptom;
        let meets_conditions = || self.covers(profile) || self.covers_as_graph(profile);
        failure.severity >= severity
            && (is_same_panic
                || ((symptom.includes(&failure.symptom) || symptom.has_side_effect(failure)) && meets_conditions()))
    }

    /// A fault that needs a value with several users lies in how the graph is run, whichever ops are in it.
    fn covers_as_graph(&self, profile: &Profile) -> bool {
        self.conditions.iter().any(|condition| condition.feature == Feature::FanOut) && self.holds_at(profile, |_| true)
    }
}

impl Finding {
    /// Its own case, as a failure.
    pub(super) fn sighting(&self) -> Sighting {
        let own = Sighting::of(&self.case.case, &self.fault);
        let Some(cause) = self.causes().next() else { return own };
        // The signature has the symptom as it was judged, without what was added to the message later.
        let symptom = if own.symptom.includes(&cause.symptom) { own.symptom.clone() } else { cause.symptom.clone() };
        Sighting { symptom, stateful: cause.stateful, ..own }
    }

    /// Whether the failure counts under this finding. Of an unfinished one, nothing is known but its case.
    pub(super) fn stands_for(&self, failure: &Sighting) -> bool {
        (!self.unfinished || fingerprint(&self.case.case) == failure.fingerprint)
            && self.causes().any(|cause| cause.stands_for(self.severity, failure))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn has_symptom_of(&self, other: &Finding) -> bool {
        let (own, theirs) = (self.sighting().symptom, other.sighting().symptom);
        (own.class, own.gist) == (theirs.class, theirs.gist)
    }

    /// Whether `earlier`, which was met first, is only a side effect of this fault.
    pub(crate) fn accounts_for(&self, earlier: &Finding) -> bool {
        self.class != earlier.class
            && self.known.is_none()
            && earlier.known.is_none()
            && !earlier.changed
            && self.stands_for(&earlier.sighting())
    }

    /// Whether `later` is this fault. One that is worse never is.
    pub(crate) fn is_same_fault(&self, later: &Finding) -> bool {
        let (own, theirs) = (self.sighting(), later.sighting());
        let are_alike = (self.severity, &own.symptom) == (later.severity, &theirs.symptom);
        // Few or vague conditions hold for many a case by chance.
        let features = |finding: &Finding| {
            finding.causes().flat_map(|cause| &cause.conditions).map(|each| each.feature).collect::<Vec<_>>()
        };
        let share_a_condition = || features(self).iter().any(|feature| features(later).contains(feature));
        self.stands_for(&theirs) || (are_alike && !self.unfinished && later.stands_for(&own) && share_a_condition())
    }
}
