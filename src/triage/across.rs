//! When findings of different runs are one fault. No implementation is at hand, so only what is stored counts.

use super::cause::{Cause, Profile, profile};
use super::joining::{are_siblings, is_triggered, need_the_same_size, shared_triggers};
use super::{Evidence, Finding};
use crate::{Aspect, Class, Tie};

/// How surely two findings are one fault, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    /// Their conditions overlap, or their ops share code. Two faults may look so too.
    Related,
    /// A run that knew the earlier one would have counted the later one under it.
    Within,
    /// They have a signature in common.
    Equal,
}

/// A cause, and the minimal case of its finding.
#[derive(Clone, Copy)]
struct Side<'a> {
    cause: &'a Cause,
    precise: bool,
    case: &'a Profile,
}

impl<'a> Side<'a> {
    fn of(evidence: &'a Evidence, case: &'a Profile) -> Self {
        Self { cause: &evidence.signature, precise: evidence.precise, case }
    }

    /// Whether it surely needs a trigger that `wider` does not name.
    fn stands_out_from(self, wider: Side) -> bool {
        let named = |own: &super::cause::Condition| {
            wider
                .cause
                .conditions
                .iter()
                .any(|theirs| theirs.feature == own.feature && theirs.values & !own.values == 0)
        };
        self.precise
            && self.cause.conditions.iter().any(|own| !own.is_incidental() && !named(own))
            && !self.cause.covers(wider.case)
    }

    /// Whether its trigger is there in the other's case, or would be if that had its op.
    fn reaches(self, other: Side) -> bool {
        let moved = Cause { op: other.cause.op, ..self.cause.clone() };
        moved.covers(other.case) || is_triggered(&moved, other.case)
    }
}

fn likeness(old: Side, new: Side) -> Option<Likeness> {
    let (a, b) = (old.cause, new.cause);
    if a == b {
        return Some(Likeness::Equal);
    }
    let (same_op, overlap) = (a.op == b.op, old.reaches(new) || new.reaches(old));
    if a.stateful || b.stateful {
        return (a.stateful == b.stateful && (same_op || are_siblings(a.op, b.op))).then_some(Likeness::Related);
    }
    let related = match (a.symptom == b.symptom, same_op) {
        (true, true) if a.covers(new.case) && !new.stands_out_from(old) => return Some(Likeness::Within),
        (true, true) => {
            let triggers = shared_triggers(a, a).min(shared_triggers(b, b));
            let enough = if old.precise && new.precise { triggers.clamp(2, 3) } else { 1 };
            overlap || need_the_same_size(a, b) || shared_triggers(a, b) >= enough || !(old.precise || new.precise)
        }
        (true, false) => {
            let in_graph = |cause: &Cause| {
                let conditions = cause.conditions.iter().filter(|each| each.feature.aspect() == Aspect::Graph);
                conditions.copied().filter(|each| !each.is_incidental()).collect::<Vec<_>>()
            };
            let same_plumbing = !in_graph(a).is_empty() && in_graph(a) == in_graph(b);
            same_plumbing || (are_siblings(a.op, b.op) && (overlap || !a.symptom.message.is_empty()))
        }
        (false, true) => match [a.symptom.class, b.symptom.class] {
            // An error's wording may depend on the case, or on the version.
            [Class::Error, Class::Error] | [Class::Crash, Class::Crash] => old.reaches(new) && new.reaches(old),
            // A wrong rule also shows where floats are inexact.
            [Class::Tie, Class::Tie] => (a.symptom.tie, b.symptom.tie) == (Some(Tie::Rule), Some(Tie::Nearest)),
            // A wrong coordinate now and then lands just across a decision.
            [Class::Value | Class::Gradient | Class::Shape, Class::Tie] => is_triggered(a, new.case),
            _ => false,
        },
        (false, false) => false,
    };
    related.then_some(Likeness::Related)
}

impl Finding {
    /// How surely `later`, from another run, is this fault.
    pub(crate) fn likeness(&self, later: &Finding) -> Option<Likeness> {
        let (own_case, later_case) = (profile(&self.case.case), profile(&later.case.case));
        let pairs = self.causes.iter().flat_map(|old| later.causes.iter().map(move |new| (old, new)));
        pairs.filter_map(|(old, new)| likeness(Side::of(old, &own_case), Side::of(new, &later_case))).max()
    }

    /// Whether the minimal case of `other` should show this fault too.
    pub(crate) fn covers(&self, other: &Finding) -> bool {
        let case = profile(&other.case.case);
        self.class == other.class && self.causes.iter().any(|own| own.precise && own.signature.covers(&case))
    }

    /// Takes over the causes and the counts of the same fault in another shard.
    pub(crate) fn absorb(&mut self, other: &Finding) {
        self.count = self.count.saturating_add(other.count);
        for theirs in &other.causes {
            match self.causes.iter_mut().find(|own| own.signature == theirs.signature) {
                Some(own) => own.count = own.count.saturating_add(theirs.count),
                None => self.causes.push(theirs.clone()),
            }
        }
    }
}
