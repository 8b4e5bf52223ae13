//! When two causes are one fault.

use super::broad::picks;
use super::cause::{Cause, Condition, Profile, profile};
use super::examine::{Diagnosis, Examiner};
use super::{Evidence, Triage};
use crate::shrink::moves::with_attr;
use crate::{Aspect, Class, Fault, Feature, Tensor, Tie};

/// Ops that a library tends to build from the same code.
pub(super) fn are_siblings(a: &str, b: &str) -> bool {
    const SIBLINGS: [&[&str]; 7] = [
        &["add", "sub", "mul", "div", "maximum", "minimum", "remainder", "where", "expand"],
        &["gather", "index_select", "gather_elements", "gather_nd", "scatter_elements", "scatter_nd"],
        &["sum", "mean", "prod", "max", "min"],
        &["cumsum", "cumprod"],
        &["softmax", "log_softmax"],
        &["max_pool", "avg_pool"],
        &["conv", "conv_transpose"],
    ];
    SIBLINGS.iter().any(|ops| ops.contains(&a) && ops.contains(&b))
}

/// The triggers that both have.
pub(super) fn shared_triggers(a: &Cause, b: &Cause) -> usize {
    let in_both = |own: &&Condition| {
        own.is_trigger()
            && b.conditions.iter().any(|other| other.feature == own.feature && other.values & own.values != 0)
    };
    a.conditions.iter().filter(in_both).count()
}

/// A fault at the edge of a vector or a tile shows under many conditions, all from the same size on.
pub(super) fn need_the_same_size(a: &Cause, b: &Cause) -> bool {
    let sizes = |cause: &Cause| {
        cause
            .conditions
            .iter()
            .filter(|condition| condition.feature.aspect() == Aspect::Size && condition.is_worth_telling())
            .map(|condition| condition.values)
            .min()
    };
    sizes(a).is_some() && sizes(a) == sizes(b)
}

/// However vague a cause is, one that needs a certain coordinate transform says nothing of the others.
fn may_reach(cause: &Cause, facts: &Profile) -> bool {
    let is_one_transform =
        |condition: &&Condition| condition.feature == Feature::Coordinates && condition.values.count_ones() == 1;
    cause.conditions.iter().filter(is_one_transform).all(|condition| condition.holds_in(facts))
}

/// Whether its trigger is there in a case.
pub(super) fn is_triggered(cause: &Cause, facts: &Profile) -> bool {
    !cause.stateful && cause.core().is_some_and(|core| core.covers(facts))
}

impl Triage {
    /// A coordinate or a length that is plainly wrong now and then lands just across a decision.
    /// This is the cause of such a fault that is triggered in the case of a tie.
    pub(super) fn behind_tie(&self, fault: &Fault, facts: &Profile) -> Option<(usize, usize)> {
        let plain = |cause: &Cause| matches!(cause.symptom.class, Class::Value | Class::Gradient | Class::Shape);
        let applies =
            |old: &Evidence| is_triggered(&old.signature, facts) || (old.precise && old.signature.covers(facts));
        let found = self.causes().find(|(_, old)| plain(&old.signature) && applies(old));
        found.filter(|_| fault.class == Class::Tie).map(|(place, _)| place)
    }

    /// The finding to which a new cause belongs, if it is not one of its own. The surest signs come first.
    pub(super) fn owner(&self, examiner: &mut Examiner, new: &Diagnosis) -> Option<usize> {
        self.same_fault(examiner, new)
            .or_else(|| self.same_answer(examiner, new))
            .or_else(|| self.same_code(new))
            .or_else(|| self.behind_plainer(new))
            .or_else(|| self.broad_fault(examiner, new))
    }

    /// A finding in the same op whose conditions were drawn too tightly to cover this case of it.
    fn same_fault(&self, examiner: &mut Examiner, new: &Diagnosis) -> Option<usize> {
        let (facts, is) = (profile(&new.case), &new.cause.symptom);
        let in_op = || self.causes().filter(|(_, old)| old.signature.op == new.cause.op && !old.signature.stateful);
        let surely = in_op().find(|&((finding, _), old)| {
            let (found, precise, old) = (&self.findings[finding], old.precise, &old.signature);
            match (old.symptom.class, is.class) {
                // A wrong rule also shows where floats are inexact. The other way round it is worse than what was accepted.
                (Class::Tie, Class::Tie) => match (old.symptom.tie, is.tie) {
                    (Some(Tie::Rule), Some(Tie::Nearest)) => true,
                    (Some(Tie::Nearest), Some(Tie::Rule)) => found.known.is_none(),
                    _ => false,
                },
                // An error's wording may depend on the case.
                (Class::Error, Class::Error) if old.symptom != *is => {
                    old.core().map(|core| core.conditions) == new.cause.core().map(|core| core.conditions)
                }
                _ if old.symptom == *is => {
                    let is_news = found.known.is_some() && new.precise;
                    let wider = new.cause.covers(&profile(&found.case.case));
                    // Within a cause that explains its failures, nothing else can be told apart.
                    let within = if old.covers(&facts) { precise && !is_news } else { is_triggered(old, &facts) };
                    let alike = shared_triggers(old, &new.cause) >= if new.is_clear() { 3 } else { 2 };
                    wider || within || (!is_news && (alike || need_the_same_size(old, &new.cause)))
                }
                _ => false,
            }
        });
        if let Some(((finding, _), _)) = surely {
            return Some(finding);
        }
        // Two causes that each explain their failures are two faults. Where one does not, weaker signs
        // must do, though never to put a clear cause under an accepted one.
        let doubtful: Vec<(usize, &Cause, bool)> = in_op()
            .filter(|(_, old)| old.signature.symptom == *is)
            .filter(|&((finding, _), old)| !new.precise || (!old.precise && self.findings[finding].known.is_none()))
            .map(|((finding, _), old)| (finding, &old.signature, old.precise))
            .collect();
        doubtful.first()?;
        let related = doubtful.iter().find(|(_, old, precise)| {
            !new.precise && ((!precise && may_reach(old, &facts)) || shared_triggers(old, &new.cause) > 0)
        });
        let reached = || {
            let (freely, _) =
                examiner.minimize(&new.case, &new.fault, &[], |examiner, case| examiner.check(case).fault());
            let end = profile(&freely);
            doubtful.iter().find(|(_, old, _)| old.covers(&end) && !(new.precise && new.cause.covers(&end)))
        };
        related.or_else(reached).map(|&(finding, ..)| finding)
    }

    /// Wrong weights now and then sum to zero, or miss the bound of the gradient alone. This is a finding of plainly
    /// wrong values that is triggered where finite data gives such a NaN or gradient for no clear cause.
    fn behind_plainer(&self, new: &Diagnosis) -> Option<usize> {
        let is_finite =
            new.case.inputs.iter().map(|input| &input.tensor).chain(&new.case.upstream).all(Tensor::is_finite);
        let wrong = new.fault.mismatch.as_ref().filter(|_| is_finite && !new.is_clear())?;
        let facts = profile(&new.case);
        let explains = |old: &Cause| match (new.fault.class, old.symptom.class) {
            (Class::Nonfinite, Class::Value | Class::Gradient) => {
                wrong.gradient_of.is_some() == (old.symptom.class == Class::Gradient)
                    && (old.covers(&facts) || old.conditions.iter().all(Condition::is_incidental))
            }
            (Class::Gradient, Class::Value) => !new.precise && shared_triggers(old, &new.cause) > 0,
            _ => false,
        };
        let is_open = |finding: usize, old: &Cause| self.findings[finding].known.is_none() && !old.stateful;
        let in_op = self.causes().map(|((finding, _), old)| (finding, &old.signature));
        in_op
            .filter(|(_, old)| old.op == new.cause.op)
            .find(|&(finding, old)| is_open(finding, old) && explains(old))
            .map(|found| found.0)
    }

    /// A finding that covers this case once one keyword is changed, where that changes neither the right value
    /// nor the wrong one.
    fn same_answer(&self, examiner: &mut Examiner, new: &Diagnosis) -> Option<usize> {
        let wrong = new.fault.mismatch.as_ref().filter(|wrong| wrong.actual.is_finite() && wrong.actual != 0.0)?;
        let ([node], symptom) = (&new.case.nodes[..], &new.cause.symptom) else { return None };
        // Among a few elements, two faults often pick the same wrong one.
        if picks(&profile(&new.case)) {
            return None;
        }
        let keywords = node.op.attr_names().iter().filter(|attr| node.op.uses_attr(attr));
        let mut respelt = keywords.flat_map(|attr| node.op.attr_choices(attr).into_iter().map(move |to| (attr, to)));
        respelt.find_map(|(attr, choice)| {
            let mut case = new.case.clone();
            case.nodes[0].op = with_attr(&node.op, attr, choice);
            let (finding, _) = self.covering(symptom, &profile(&case)).filter(|_| case != new.case)?;
            let theirs = examiner.check(&case).fault()?.mismatch?;
            let is_same =
                (&theirs.index, theirs.expected, theirs.actual) == (&wrong.index, wrong.expected, wrong.actual);
            (is_same && !new.cause.covers(&profile(&case))).then_some(finding)
        })
    }

    /// A finding in another op that has the same trigger, and so most likely the same code behind it.
    fn same_code(&self, new: &Diagnosis) -> Option<usize> {
        let trigger = |cause: &Cause| {
            let mut conditions = cause.core().unwrap_or_else(|| cause.clone()).conditions;
            if conditions.iter().any(|condition| condition.feature.aspect() == Aspect::Graph) {
                conditions.retain(|condition| condition.feature.aspect() == Aspect::Graph);
            }
            conditions
        };
        let (own, accepted) = (trigger(&new.cause), self.reason(new).is_some());
        let matches = |old: &Cause| {
            let telling = !old.symptom.message.is_empty() || (!own.is_empty() && trigger(old) == own);
            old.op != new.cause.op && old.symptom == new.cause.symptom && telling
        };
        let mut found: Vec<(usize, &str)> = self
            .causes()
            .filter(|((finding, _), old)| {
                matches(&old.signature) && self.findings[*finding].known.is_some() == accepted
            })
            .map(|((finding, _), old)| (finding, old.signature.op))
            .collect();
        let sibling = found.iter().find(|(_, op)| are_siblings(op, new.cause.op)).map(|&(finding, _)| finding);
        found.dedup_by_key(|(finding, _)| *finding);
        // Two unrelated ops may be a coincidence. From the third on it is the library's plumbing.
        sibling.or((found.len() >= 2).then(|| found[0].0))
    }
}
