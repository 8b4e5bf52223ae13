//! Running an implementation again to learn what one failure is.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::cause::{Cause, Condition, Profile, Symptom, profile};
use super::learn::{self, Learnt, Sample};
use super::neighbours::Neighbours;
use super::survey::Survey;
use crate::implementation::Instance;
use crate::ops::{Concat, ResizeMode};
use crate::shrink::{Step, edit, fingerprint, shrink};
use crate::{Aspect, Case, Class, Family, Fault, Feature, Node, Op, Verdict};

/// What one shrink or one search for conditions may spend. A run costs 1.
const BUDGET: f64 = 4000.0;
const CRASH_COST: f64 = 40.0;
const COST_OF_A_SECOND_HUNG: f64 = 150.0;
const SAMPLES: usize = 360;
/// The ordinary cases that test each condition, and those among which they are looked for.
const CHALLENGERS: usize = 24;
const CHALLENGERS_DRAWN: usize = 1200;
/// A cause is precise if the cases that meet its conditions fail at least this often.
const PRECISE: f64 = 0.7;
/// It must also account for this share of the failures around it, in no more than so many conditions.
const COMPLETE: f64 = 0.7;
const FEW: usize = 5;

pub(super) struct Examiner<'a> {
    pub instance: &'a mut Instance,
    pub stop: &'a AtomicBool,
    spent: f64,
}

/// A minimal case and what was learnt from it.
#[derive(Clone)]
pub(super) struct Diagnosis {
    pub cause: Cause,
    pub precise: bool,
    pub case: Case,
    pub fault: Fault,
}

impl<'a> Examiner<'a> {
    pub fn new(instance: &'a mut Instance, stop: &'a AtomicBool) -> Self {
        Self { instance, stop, spent: 0.0 }
    }

    pub fn check(&mut self, case: &Case) -> Verdict {
        let start = Instant::now();
        let verdict = self.instance.check(case);
        self.spent += match &verdict {
            Verdict::Unsupported(_) => 0.0,
            Verdict::Fail(fault) if fault.class == Class::Crash => CRASH_COST,
            Verdict::Fail(fault) if fault.class == Class::Timeout => {
                CRASH_COST + COST_OF_A_SECOND_HUNG * start.elapsed().as_secs_f64()
            }
            _ => 1.0,
        };
        verdict
    }

    pub fn restart(&mut self) {
        self.instance.restart();
        self.spent += CRASH_COST;
    }

    pub fn renew_budget(&mut self) {
        self.spent = 0.0;
    }

    pub fn is_spent(&self) -> bool {
        self.spent > BUDGET || self.stop.load(Ordering::Relaxed)
    }

    /// The first node that is wrong when it runs alone on right operands, if there is one.
    pub fn first_wrong_node(&mut self, case: &Case) -> Option<(Case, Fault)> {
        let values = (case.nodes.len() > 1).then(|| edit::node_values(case))??;
        let mut rng = fastrand::Rng::with_seed(0);
        (0..case.nodes.len()).find_map(|position| {
            let front = Case::new(case.inputs.clone(), case.nodes[..=position].to_vec(), case.upstream.clone());
            let mut alone = edit::refit(edit::materialized(&front, &(0..position).collect::<Vec<_>>(), &values))?;
            if position + 1 < case.nodes.len() {
                alone.upstream = alone.upstream.map(|upstream| edit::ordinary(upstream.spec(), &mut rng));
            }
            let fault = self.check(&alone).fault()?;
            Some((alone, fault))
        })
    }

    /// Special data can make a wrong value show only as a NaN, or only in the gradient, and a wrong shape
    /// makes the backward pass fail. A plainer case shows such a fault for what it is.
    pub fn plainer(&mut self, case: &Case, fault: &Fault) -> Option<(Case, Fault)> {
        if fault.class == Class::Error
            && let Some(found) = self.spoilt_result(case)
        {
            return Some(found);
        }
        let refilled = || edit::refilled(case, &mut fastrand::Rng::with_seed(0));
        let (plain, classes): (Case, &[Class]) = match fault.class {
            Class::Nonfinite => (refilled(), &[Class::Value, Class::Gradient]),
            Class::Gradient => (refilled(), &[Class::Value]),
            Class::Error if case.upstream.is_some() => {
                (Case::new(case.inputs.clone(), case.nodes.clone(), None), &[Class::Shape])
            }
            _ => return None,
        };
        let fault = self.check(&plain).fault().filter(|fault| classes.contains(&fault.class))?;
        Some((plain, fault))
    }

    /// A node whose shape is inferred wrongly makes each kind of user fail in other words. This is a case in which
    /// such a node's only user is a plain copy, and that fails too.
    fn spoilt_result(&mut self, case: &Case) -> Option<(Case, Fault)> {
        let (last, specs) = (case.nodes.len().checked_sub(1)?, case.specs().ok()?);
        (0..last).filter(|&position| !case.nodes[position].op.is_view()).find_map(|position| {
            let (value, mut copy) = (case.inputs.len() + position, Concat::default());
            copy.axis = specs[value].rank().checked_sub(1)? as i64;
            let is_copied = position + 1 == last && matches!(case.nodes[last].op, Op::Concat(_));
            let mut nodes = (!is_copied).then(|| case.nodes[..=position].to_vec())?;
            nodes.push(Node::new(case.nodes[last].name.clone(), Op::Concat(copy), &[value]));
            let copied = edit::refit(Case::new(case.inputs.clone(), nodes, None))?;
            let fault = self.check(&copied).fault().filter(|fault| fault.class == Class::Error)?;
            self.first_wrong_node(&copied).is_none().then_some((copied, fault))
        })
    }

    /// Shrinks while `fails` gives the same symptom, and stays clear of the causes in `avoided`.
    pub fn minimize(
        &mut self,
        case: &Case,
        fault: &Fault,
        avoided: &[&Cause],
        mut fails: impl FnMut(&mut Self, &Case) -> Option<Fault>,
    ) -> (Case, Fault) {
        let (symptom, mut last, mut shown) = (Symptom::of(fault), fault.clone(), case.clone());
        // Wrong values that turn into a wrongly picked element are most likely another fault's.
        let must_blend = matches!(symptom.class, Class::Value | Class::Gradient) && !is_nearest(case);
        self.renew_budget();
        let minimal = shrink(case, |candidate| {
            if self.is_spent() {
                return Step::Spent;
            }
            if (must_blend && is_nearest(candidate)) || (!avoided.is_empty() && explains(avoided, &profile(candidate)))
            {
                return Step::Other;
            }
            fails(self, candidate).filter(|fault| Symptom::of(fault) == symptom).map_or(Step::Other, |fault| {
                (last, shown) = (fault, candidate.clone());
                Step::Same
            })
        });
        // The fault names inputs, and they have new names now.
        let renamed = |old: &str| {
            shown.inputs.iter().position(|input| input.name == old).map(|at| minimal.inputs[at].name.to_string())
        };
        if let Some(mismatch) = &mut last.mismatch {
            mismatch.gradient_of = mismatch.gradient_of.as_deref().and_then(renamed);
        } else if !matches!(symptom.class, Class::Crash | Class::Timeout) {
            last = fails(self, &minimal).filter(|fault| Symptom::of(fault) == symptom).unwrap_or(last);
        }
        (minimal, last)
    }

    /// Finds the conditions of the fault in a minimal case. Cases that `others` explain say nothing of it.
    pub fn diagnose(&mut self, case: Case, fault: Fault, others: &[&Cause]) -> Diagnosis {
        let mut diagnosis = Diagnosis::by_structure(case, fault);
        let Diagnosis { case, cause, .. } = &diagnosis;
        let (subject, facts) = (subject(case), profile(case).swap_remove(subject(case)).1);
        let mut samples = match cause.symptom.class {
            // One kind of decision is one cause, wherever it shows.
            Class::Tie | Class::AcceptedInvalid => return Diagnosis { precise: true, ..diagnosis },
            Class::Timeout => Vec::new(),
            _ => self.sample(case, subject, &cause.symptom, others),
        };
        let conditions = if samples.len() < SAMPLES / 10 {
            // The shrinker could not reset these, which is all the evidence there is.
            let stuck = |&(feature, value): &(Feature, usize)| {
                feature.aspect() == Aspect::Attribute
                    && value > 0
                    && !matches!(feature, Feature::IndexDType | Feature::Keepdims)
            };
            facts.iter().filter(stuck).map(|(feature, value)| Condition::is(feature, value)).collect()
        } else {
            if case.nodes.len() == 1 {
                samples.extend(self.challenge(cause, &learn::conditions(&facts, &samples).conditions, others));
            }
            let Learnt { mut conditions, precision, recall } = learn::conditions(&facts, &samples);
            diagnosis.precise = precision >= PRECISE && recall >= COMPLETE && conditions.len() <= FEW;
            // Beside a trigger, what merely gives the fault room differs from one minimal case to the next.
            if conditions.iter().chain(&diagnosis.cause.conditions).any(|condition| !condition.is_incidental()) {
                conditions.retain(|condition| !condition.is_incidental() || condition.is_worth_telling());
            }
            conditions
        };
        let implied = |condition: &Condition| {
            condition.feature == Feature::Backward && diagnosis.cause.symptom.class == Class::Gradient
        };
        let conditions: Vec<Condition> = conditions.into_iter().filter(|condition| !implied(condition)).collect();
        diagnosis.cause.conditions.extend(conditions);
        diagnosis.cause.conditions.sort_by_key(|condition| condition.feature);
        diagnosis
    }

    /// Whether a case shows the symptom. `None` if it shows another, or if its passing says little.
    pub fn shows_clearly(&mut self, case: &Case, symptom: &Symptom) -> Option<bool> {
        let needs_elements = matches!(symptom.class, Class::Value | Class::Gradient);
        match self.check(case) {
            Verdict::Pass(tally)
                if tally.not_judged * 2 <= tally.elements && (tally.elements > 0 || !needs_elements) =>
            {
                Some(false)
            }
            Verdict::Fail(fault) if Symptom::of(&fault) == *symptom => Some(true),
            _ => None,
        }
    }

    /// Ordinary cases that meet all of the conditions but one. If they fail too, that one only held near the minimum.
    fn challenge(&mut self, cause: &Cause, conditions: &[Condition], others: &[&Cause]) -> Vec<Sample> {
        let mut survey = Survey::new(&self.instance.info.support, cause.op, &cause.symptom, CHALLENGERS_DRAWN);
        let breaks_only = |doubted: &Condition, facts: &Profile| {
            conditions.iter().all(|condition| condition.holds(&facts[0].1) == (condition != doubted))
                && !facts[0].1.has(Feature::Empty)
                && !explains(others, facts)
        };
        let against = |doubted| survey.sample(self, CHALLENGERS, |facts| breaks_only(doubted, facts));
        conditions.iter().flat_map(against).collect()
    }

    fn sample(&mut self, centre: &Case, subject: usize, symptom: &Symptom, others: &[&Cause]) -> Vec<Sample> {
        self.renew_budget();
        let needs_its_data = self.check(&edit::refilled(centre, &mut fastrand::Rng::with_seed(1))).fault().is_none();
        let mut neighbours = Neighbours::new(centre, subject, &self.instance.info.support, needs_its_data);
        let (mut samples, mut seen) =
            (vec![(profile(centre).swap_remove(subject).1, true)], std::collections::HashSet::new());
        for _ in 0..SAMPLES * 10 {
            if samples.len() >= SAMPLES || self.is_spent() {
                break;
            }
            let Some(case) = neighbours.draw().filter(|case| seen.insert(fingerprint(case))) else { continue };
            if (symptom.class == Class::Gradient && case.upstream.is_none())
                || self.instance.info.support.check(&case).is_err()
            {
                continue;
            }
            let mut profile = profile(&case);
            // Hardly any fault shows on an empty tensor, which is no news.
            if profile[subject].1.has(Feature::Empty) && !samples[0].0.has(Feature::Empty) {
                continue;
            }
            let failed = self.shows_clearly(&case, symptom).filter(|&failed| !failed || !explains(others, &profile));
            samples.extend(failed.map(|failed| (profile.swap_remove(subject).1, failed)));
        }
        samples
    }
}

impl Diagnosis {
    /// Whether one or two conditions explain the fault. More are often only the corner that the shrinker was left.
    pub fn is_clear(&self) -> bool {
        self.precise
            && self.cause.conditions.iter().filter(|condition| condition.feature != Feature::Backward).count() <= 2
    }

    /// The cause as far as the graph of a minimal case shows it: no node of it can go.
    pub fn by_structure(case: Case, fault: Fault) -> Self {
        let (op, facts) = profile(&case).swap_remove(subject(&case));
        let flags = [
            Feature::Permuted,
            Feature::Sliced,
            Feature::Flipped,
            Feature::Expanded,
            Feature::Reshaped,
            Feature::Computed,
            Feature::Consumed,
        ];
        let flags = if facts.has(Feature::FanOut) { &[Feature::FanOut][..] } else { &flags };
        let conditions = flags
            .iter()
            .filter(|&&flag| facts.has(flag) && fault.class != Class::Tie)
            .map(|&flag| Condition::is(flag, 1))
            .collect();
        Self {
            cause: Cause { op, symptom: Symptom::of(&fault), stateful: false, conditions },
            precise: false,
            case,
            fault,
        }
    }
}

fn is_nearest(case: &Case) -> bool {
    case.nodes.iter().any(|node| matches!(&node.op, Op::Resize(attrs) if attrs.mode == ResizeMode::Nearest))
}

fn explains(causes: &[&Cause], profile: &Profile) -> bool {
    causes.iter().any(|cause| cause.covers(profile))
}

/// The node that a fault in a minimal case is put down to: the last of those that do the most.
fn subject(case: &Case) -> usize {
    let weight = |op: &Op| match op {
        _ if op.is_view() => 0,
        Op::Add(_) => 1,
        _ if matches!(op.family(), Family::Broadcast | Family::View) => 2,
        _ => 3,
    };
    (0..case.nodes.len()).max_by_key(|&position| weight(&case.nodes[position].op)).unwrap_or(0)
}
