//! Running an implementation again to narrow one failure down.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::cause::Symptom;
use crate::implementation::Instance;
use crate::ops::Concat;
use crate::shrink::{Attempt, edit, fingerprint, shrink, structure};
use crate::{Answer, Case, Class, DType, Fault, Node, Op, Verdict, variants};

/// What one shrink or one search for conditions may spend. A run costs 1.
const BUDGET: f64 = 4000.0;
const CRASH_COST: f64 = 40.0;
const COST_OF_A_SECOND_HUNG: f64 = 150.0;
/// The answers to larger cases are not remembered.
const MOST_REMEMBERED: usize = 4096;

/// The verdicts so far, by the cases' fingerprints. Work that is taken up again gets them without a run.
pub(super) type Memory = HashMap<u64, (Verdict, Option<Answer>)>;

/// A case, and what is wrong with its answer.
pub(super) type Failing = (Case, Fault);

pub(super) struct Examiner<'a> {
    pub instance: &'a mut Instance,
    memory: Option<&'a mut Memory>,
    is_time_up: &'a dyn Fn() -> bool,
    was_cut_short: Cell<bool>,
    spent: f64,
    /// The structures that an implementation which compiles has had.
    compiled: HashSet<u64>,
}

impl<'a> Examiner<'a> {
    pub fn new(instance: &'a mut Instance, memory: Option<&'a mut Memory>, is_time_up: &'a dyn Fn() -> bool) -> Self {
        Self { instance, memory, is_time_up, was_cut_short: false.into(), spent: 0.0, compiled: HashSet::new() }
    }

    pub fn check(&mut self, case: &Case) -> Verdict {
        self.run(case).0
    }

    fn run(&mut self, case: &Case) -> (Verdict, Option<Answer>) {
        let start = Instant::now();
        let (verdict, outcome) = self.instance.check_and_keep(case);
        self.spent += match &verdict {
            Verdict::Unsupported(_) => 0.0,
            Verdict::Fail(fault) if fault.class == Class::Crash => CRASH_COST,
            Verdict::Fail(fault) if fault.class == Class::Timeout => {
                CRASH_COST + COST_OF_A_SECOND_HUNG * start.elapsed().as_secs_f64()
            }
            // To compile costs about as much as the data sets that it asks for.
            _ => self
                .instance
                .info
                .support
                .data_sets
                .filter(|_| self.compiled.insert(structure(case)))
                .map_or(1.0, f64::from),
        };
        (verdict, outcome.ok())
    }

    /// The verdict and the answer of a case that is taken to give the same in each run.
    pub fn recall(&mut self, case: &Case) -> (Verdict, Option<Answer>) {
        let key = self.memory.as_ref().filter(|_| case.input_elements() <= MOST_REMEMBERED).map(|_| fingerprint(case));
        if let Some(known) = self.memory.as_ref().zip(key).and_then(|(memory, key)| memory.get(&key)) {
            return known.clone();
        }
        let result = self.run(case);
        self.memory.as_mut().zip(key).map(|(memory, key)| memory.insert(key, result.clone()));
        result
    }

    pub fn restart(&mut self) {
        self.instance.restart();
        self.spent += CRASH_COST;
    }

    pub fn renew_budget(&mut self) {
        self.spent = 0.0;
    }

    /// Whether the step in hand must end.
    pub fn is_spent(&self) -> bool {
        self.spent > BUDGET || self.is_out_of_time()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.was_cut_short.set(self.was_cut_short.get() || (self.is_time_up)());
        self.was_cut_short.get()
    }

    /// Whether some step ended early for lack of time, so that its result is no conclusion.
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short.get()
    }

    /// The first node that is wrong when it runs alone on right operands, if there is one.
    pub fn first_wrong_node(&mut self, case: &Case) -> Option<Failing> {
        let values = (case.nodes.len() > 1).then(|| edit::node_values(case))??;
        let mut rng = fastrand::Rng::with_seed(0);
        (0..case.nodes.len()).find_map(|position| {
            let front = case.with_nodes(case.nodes[..=position].to_vec(), case.upstream.clone());
            let mut alone = edit::refit(edit::materialized(&front, &(0..position).collect::<Vec<_>>(), &values))?;
            if position + 1 < case.nodes.len() {
                alone.upstream = alone.upstream.map(|upstream| edit::ordinary(upstream.spec(), &mut rng));
            }
            let fault = self.recall(&alone).0.fault()?;
            Some((alone, fault))
        })
    }

    /// Special data can make a wrong value show only as a NaN, or only in the gradient, and a wrong shape
    /// makes the backward pass fail. This is a case that shows such a fault directly.
    pub fn direct_symptom(&mut self, case: &Case, fault: &Fault) -> Option<Failing> {
        if fault.class == Class::Error
            && let Some(found) = self.unusable_result(case)
        {
            return Some(found);
        }
        let refilled = || edit::refilled(case, &mut fastrand::Rng::with_seed(0));
        let (direct, classes): (Case, &[Class]) = match fault.class {
            Class::Nonfinite => (refilled(), &[Class::Value, Class::Gradient]),
            // In 16 bits a weaker arithmetic explains much, and a real fault stays as large in f32.
            Class::Precision => {
                (edit::refit(edit::with_dtype(&refilled(), DType::F32))?, &[Class::Value, Class::Gradient])
            }
            Class::Gradient => (refilled(), &[Class::Value]),
            Class::Error if case.upstream.is_some() => (case.with_nodes(case.nodes.clone(), None), &[Class::Shape]),
            _ => return None,
        };
        let fault = self.recall(&direct).0.fault().filter(|fault| classes.contains(&fault.class))?;
        Some((direct, fault))
    }

    /// A node whose shape is inferred wrongly makes each kind of user fail in other words. This is a case in which
    /// such a node's only user is a plain copy, and that fails too.
    fn unusable_result(&mut self, case: &Case) -> Option<Failing> {
        let (last, specs) = (case.nodes.len().checked_sub(1)?, case.specs().ok()?);
        (0..last).filter(|&position| !case.nodes[position].op.is_view()).find_map(|position| {
            let (value, mut copy) = (case.inputs.len() + position, Concat::default());
            copy.axis = specs[value].rank().checked_sub(1)? as i64;
            let is_copied = position + 1 == last && matches!(case.nodes[last].op, Op::Concat(_));
            let mut nodes = (!is_copied).then(|| case.nodes[..=position].to_vec())?;
            nodes.push(Node::new(case.nodes[last].name.clone(), Op::Concat(copy), &[value]));
            let copied = edit::refit(case.with_nodes(nodes, None))?;
            let fault = self.recall(&copied).0.fault().filter(|fault| fault.class == Class::Error)?;
            self.first_wrong_node(&copied).is_none().then_some((copied, fault))
        })
    }

    /// The failure with each setting at the first of its choices that keeps the symptom.
    pub fn in_first_variant(&mut self, mut failing: Failing) -> Failing {
        let symptom = Symptom::of(&failing.1);
        for (name, mut choices) in self.instance.info.support.variants.clone() {
            choices.dedup();
            let own = failing.0.variant.get(&name);
            let mut earlier = choices.iter().take_while(|&choice| own.is_some_and(|own| own != choice));
            let same = earlier.find_map(|choice| {
                let case = (!self.is_out_of_time()).then(|| variants::with_choice(&failing.0, &name, choice))?;
                let fault = self.recall(&case).0.fault().filter(|fault| Symptom::of(fault) == symptom)?;
                Some((case, fault))
            });
            failing = same.unwrap_or(failing);
        }
        failing
    }

    /// Shrinks while `fails` gives the same symptom, or until `is_enough` takes a failing case.
    pub fn minimize(
        &mut self,
        (case, fault): &Failing,
        mut fails: impl FnMut(&mut Self, &Case) -> Option<Fault>,
        mut is_enough: impl FnMut(&Case, &Fault) -> bool,
    ) -> Failing {
        let (symptom, mut last, mut shown, mut has_ended) = (Symptom::of(fault), fault.clone(), case.clone(), false);
        self.renew_budget();
        let minimal = shrink(case, |candidate| {
            if has_ended || self.is_spent() {
                return Attempt::Stop;
            }
            fails(self, candidate).filter(|fault| Symptom::of(fault) == symptom).map_or(Attempt::Other, |fault| {
                has_ended = is_enough(candidate, &fault);
                (last, shown) = (fault, candidate.clone());
                Attempt::SameFault
            })
        });
        // The fault names inputs, and they have new names now.
        let renamed = |old: &str| {
            shown.inputs.iter().position(|input| input.name == old).map(|at| minimal.inputs[at].name.to_string())
        };
        if let Some(mismatch) = last.mismatch.as_mut().filter(|wrong| wrong.output.is_none()) {
            mismatch.gradient_of = mismatch.gradient_of.as_deref().and_then(renamed);
        } else if !has_ended && !matches!(symptom.class, Class::Crash | Class::Timeout) {
            last = self.check(&minimal).fault().filter(|fault| Symptom::of(fault) == symptom).unwrap_or(last);
        }
        (minimal, last)
    }
}
