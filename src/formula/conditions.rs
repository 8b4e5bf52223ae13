//! Saying what it takes for a minimal trial to fail.

use super::plan::Plan;
use super::shrink::Shrinker;
use super::trial::{Recipe, Trial};
use crate::generate::formula::{Choices, Layout, Theme};
use crate::{Class, Error};

/// The widths of the blocks that a length may fail to fill.
const BLOCKS: [usize; 12] = [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096];
/// No larger trial is run only to describe a fault.
const MOST_ELEMENTS: usize = 100_000;

/// The lengths, buffers and passes that the shrinker could not do without.
pub(super) fn needed(plan: &Plan, trial: &Trial, class: Class) -> Vec<String> {
    let mut clauses = Vec::new();
    for (name, (shown, len)) in
        plan.names().iter().filter(|name| trial.lengths[*name] > 0).zip(plan.shown(&trial.lengths))
    {
        clauses.extend(plan.allowed(name).before(len).map(|_| format!("{shown} reaches {len}")));
    }
    let names =
        plan.operands.iter().map(|operand| operand.name.as_str()).chain(std::iter::repeat("the upstream gradient"));
    for (name, operand) in names.zip(trial.tensors()) {
        clauses.extend(match operand.layout {
            Layout::Dense => None,
            Layout::Followed => Some(format!("the memory behind {name} holds NaN")),
            Layout::Permuted(..) => Some(format!("{name} is transposed")),
            Layout::Sliced { .. } => Some(format!("{name} is a slice of a larger array")),
            Layout::Flipped(_) => Some(format!("{name} has a negative stride")),
            Layout::Expanded(_) => Some(format!("{name} is broadcast, with a stride of 0")),
        });
    }
    if trial.operands.iter().any(|operand| operand.earlier.is_some()) {
        clauses.push("the same buffers held other data in an earlier call".into());
    }
    clauses.extend((trial.has_gradients() && class != Class::Gradient).then(|| "gradients are asked for".into()));
    clauses
}

impl Shrinker<'_, '_> {
    /// Whether the trial passes at this length, if that can be tried.
    fn passes_at(&mut self, name: &str, len: usize) -> Result<Option<bool>, Error> {
        let (plan, dtype, mut lengths) = (self.session.plan, self.trial.dtype, self.trial.lengths.clone());
        lengths.insert(name.to_owned(), len);
        let is_small = len <= 4 * self.trial.lengths[name] + 256
            && plan.specs(dtype, &lengths).iter().all(|spec| spec.elements() <= MOST_ELEMENTS);
        if self.is_spent() || !is_small || plan.allowed(name).nearest(len) != len {
            return Ok(None);
        }
        let Some(trial) = self.session.resized(&self.trial, dtype, &lengths, false)? else { return Ok(None) };
        Ok(Some(self.fault_of(&trial)?.is_none()))
    }

    /// A block's width whose next two multiples pass, while the length after each fails.
    fn unfilled_block(&mut self, name: &str) -> Result<Option<usize>, Error> {
        let len = self.trial.lengths[name];
        'blocks: for block in BLOCKS.into_iter().filter(|block| !len.is_multiple_of(*block)) {
            let full = len.next_multiple_of(block);
            for (len, passes) in [(full, true), (full + 1, false), (full + block, true), (full + block + 1, false)] {
                if self.passes_at(name, len)? != Some(passes) {
                    continue 'blocks;
                }
            }
            return Ok(Some(block));
        }
        Ok(None)
    }

    fn passes_on_normal_data(&mut self) -> Result<bool, Error> {
        let (plan, minimal) = (self.session.plan, self.trial.clone());
        let Ok(traced) = self.session.trace(minimal.dtype, &minimal.lengths)? else { return Ok(false) };
        for number in 0..6 {
            let choices = &mut Choices::new(0, &[number]);
            let drawn =
                Trial::draw(plan, &traced, minimal.dtype, &minimal.lengths, Recipe::plain(Theme::Ordinary), choices);
            let refill = |trial: Trial, (at, new): (usize, &super::trial::Operand)| {
                trial.with_values(plan, at, &new.tensor.0.to_vec())
            };
            if self.is_spent() || self.fault_of(&drawn.tensors().enumerate().fold(minimal.clone(), refill))?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// One sentence on when the fault shows. Each part of it was tried.
    pub fn sentence(&mut self) -> Result<String, Error> {
        let (plan, minimal) = (self.session.plan, self.trial.clone());
        let (mut clauses, mut passing) = (needed(plan, &minimal, self.fault.class), Vec::new());
        for name in plan.names() {
            clauses.extend(self.unfilled_block(&name)?.map(|block| format!("{name} is no multiple of {block}")));
        }
        if self.passes_on_normal_data()? {
            clauses.push("the data is like that below".into());
            passing.push("normal random values".to_owned());
        }
        for &dtype in plan.dtypes.iter().filter(|&&dtype| dtype != minimal.dtype) {
            let other = self.session.resized(&minimal, dtype, &minimal.lengths, false)?.filter(|_| !self.is_spent());
            if let Some(other) = other {
                passing.extend(self.fault_of(&other)?.is_none().then(|| dtype.to_string()));
            }
        }
        let when = if clauses.is_empty() {
            "on ordinary data of the least lengths".into()
        } else {
            format!("when {}", listed(&clauses))
        };
        let but = if passing.is_empty() { String::new() } else { format!(", and passes with {}", listed(&passing)) };
        let unfinished = if self.is_spent() { " (shrinking ran out of time)" } else { "" };
        Ok(format!("It fails {when}{but}{unfinished}."))
    }
}

fn listed(items: &[String]) -> String {
    match items {
        [front @ .., last] if !front.is_empty() => format!("{} and {last}", front.join(", ")),
        _ => items.concat(),
    }
}
