//! A fuzzer's bytes as small edits to a drawn case, so that changing one byte changes one thing.

use fastrand::Rng;

use super::Generator;
use super::draw::Draw;
use super::twin::change_attribute;
use crate::internal::calls;
use crate::shrink::{edit, moves};
use crate::{Case, DType, Spec, Tensor};

/// The bytes that number the case, and those of one edit.
const NUMBER_BYTES: usize = 4;
const EDIT_BYTES: usize = 6;
/// Each edit is checked, so their number bounds the cost of an input.
const MOST_EDITS: usize = 32;
/// An edited case has no larger tensor.
const MOST_ELEMENTS: usize = 1 << 14;

#[derive(Clone, Copy)]
enum Kind {
    Length,
    Element,
    Tie,
    Zero,
    Attribute,
    DType,
    Gradient,
}

/// Lengths and attributes decide most branches of a kernel, so they are listed more often.
const KINDS: [Kind; 12] = {
    use Kind::*;
    [Length, Length, Length, Length, Element, Element, Tie, Zero, Attribute, Attribute, DType, Gradient]
};

struct Edit {
    kind: Kind,
    /// Picks the tensor, the node, or the axes that share a length.
    target: usize,
    /// Picks the element.
    place: usize,
    value: u16,
}

impl Generator {
    /// The cases that a fuzzer's bytes stand for. Any bytes will do, of any length.
    ///
    /// The first four are a number for [`Generator::cases`]. Each six after them make one small edit: to a length, an
    /// element, an attribute, the dtype or a gradient.
    pub fn from_bytes(&self, bytes: &[u8]) -> Vec<Case> {
        let (number, edits) = bytes.split_at(bytes.len().min(NUMBER_BYTES));
        let number = number.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        let is_small =
            |case: &Case| largest(&case.specs().unwrap_or_default()).is_none_or(|size| size <= MOST_ELEMENTS);
        // Editing a large case would take the time of thousands of small ones, so a later one stands in for it.
        let mut drawn = (number..number + 8).map(|number| self.cases(0, number));
        let cases = drawn.find(|cases| edits.len() < EDIT_BYTES || cases.iter().all(is_small));
        cases.unwrap_or_default().into_iter().map(|case| self.mutated(case, edits)).collect()
    }

    /// The case after each edit in `bytes` that leaves a case which could have been drawn.
    fn mutated(&self, case: Case, bytes: &[u8]) -> Case {
        let edits = bytes.as_chunks().0.iter().take(MOST_EDITS).map(Edit::read);
        edits.fold(case, |case, edit| self.edited(&case, &edit).filter(|edited| self.admits(edited)).unwrap_or(case))
    }

    fn edited(&self, case: &Case, edit: &Edit) -> Option<Case> {
        let draw = &mut Draw::seeded(u64::from(edit.value));
        match edit.kind {
            Kind::Length => edit.with_length(case),
            Kind::Element => edit.with_element(case, |values| between_extremes(values, edit.value)),
            Kind::Tie => edit.with_element(case, |values| Some(values[usize::from(edit.value) % values.len()])),
            Kind::Zero => edit.with_element(case, |values| {
                extremes(values).filter(|&(least, most)| least <= 0.0 && most >= 0.0).map(|_| 0.0)
            }),
            Kind::Attribute => refitted(case, |edited| {
                let call = calls(&case.nodes).nth(edit.target % calls(&case.nodes).count())?;
                let mut op = case.nodes[call.start].op.clone();
                change_attribute(&mut op, draw)?;
                edited.nodes[call].iter_mut().for_each(|node| node.op = op.clone());
                Some(())
            }),
            Kind::DType => refitted(case, |edited| self.change_dtype(edited, largest(&case.specs().ok()?)?, draw)),
            Kind::Gradient => refitted(case, |edited| {
                let input = edited.inputs.get_mut(edit.target.checked_rem(case.inputs.len())?)?;
                input.grad = !input.grad && DType::FLOATS.contains(&input.tensor.dtype());
                Some(())
            }),
        }
    }
}

/// The case after a change that its other tensors may have to follow.
fn refitted(case: &Case, change: impl FnOnce(&mut Case) -> Option<()>) -> Option<Case> {
    let mut edited = case.clone();
    change(&mut edited)?;
    edit::refit_within(edited, MOST_ELEMENTS)
}

/// Bytes for a case near that of `bytes`: with one edit more, one other or one less. Now and then, for a new case.
pub(crate) fn next_bytes(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let Some((number, edits)) = bytes.split_first_chunk::<NUMBER_BYTES>().filter(|_| rng.u8(..6) > 0) else {
        return rng.u32(..).to_le_bytes().to_vec();
    };
    let mut edits: Vec<[u8; EDIT_BYTES]> = edits.as_chunks().0.iter().take(MOST_EDITS - 1).copied().collect();
    let removes = !edits.is_empty() && rng.u8(..3) == 0;
    if removes {
        edits.remove(rng.usize(..edits.len()));
    }
    if !removes || rng.u8(..3) > 0 {
        edits.push(Edit::random_bytes(rng));
    }
    [number, edits.as_flattened()].concat()
}

impl Edit {
    fn random_bytes(rng: &mut Rng) -> [u8; EDIT_BYTES] {
        let kind = rng.usize(..KINDS.len());
        // Most tiles and vectors are at most 64 long.
        let longest = [16, 64, 64, 128, 1024][rng.usize(..5)];
        let value = if matches!(KINDS[kind], Kind::Length) { rng.u16(1..=longest) } else { rng.u16(..) };
        let [low, high] = value.to_le_bytes();
        [kind as u8, rng.u8(..), rng.u8(..), rng.u8(..), low, high]
    }

    fn read(&[kind, target, place_low, place_high, low, high]: &[u8; EDIT_BYTES]) -> Self {
        Self {
            kind: KINDS[usize::from(kind) % KINDS.len()],
            target: target.into(),
            place: u16::from_le_bytes([place_low, place_high]).into(),
            value: u16::from_le_bytes([low, high]),
        }
    }

    fn with_length(&self, case: &Case) -> Option<Case> {
        // Random bytes would mostly give a length that is too large.
        let len = usize::from(if self.value < 1 << 12 { self.value } else { self.value & 0xff }).max(1);
        let all = edit::dimensions(case);
        let (chosen, _) = all.get(self.target.checked_rem(all.len())?)?;
        // The fewest others that must change with it.
        let mut sets = moves::linked(case);
        sets.retain(|(set, _)| set.contains(chosen) && edit::largest_input(case, set, len) <= MOST_ELEMENTS);
        let mut edited = sets.iter().rev().map(|(set, _)| edit::with_length(case, set, len, false));
        edited.find_map(|case| edit::refit_within(case, MOST_ELEMENTS))
    }

    fn with_element(&self, case: &Case, new: impl FnOnce(&[f64]) -> Option<f64>) -> Option<Case> {
        let mut case = case.clone();
        let mut tensors: Vec<&mut Tensor> =
            case.inputs.iter_mut().map(|input| &mut input.tensor).chain(&mut case.upstream).collect();
        let tensor = tensors.swap_remove(self.target.checked_rem(tensors.len())?);
        let mut values = tensor.to_vec::<f64>();
        let at = self.place.checked_rem(values.len())?;
        values[at] = new(&values)?;
        *tensor = Tensor::from_f64(tensor.dtype(), tensor.shape(), &values);
        Some(case)
    }
}

fn largest(specs: &[Spec]) -> Option<usize> {
    specs.iter().map(Spec::elements).max()
}

fn extremes(values: &[f64]) -> Option<(f64, f64)> {
    let finite = values.iter().copied().filter(|value| value.is_finite());
    finite.clone().reduce(f64::min).zip(finite.reduce(f64::max))
}

/// A tensor's values were drawn inside its op's domain, and a value between two of them is likely to be so too.
fn between_extremes(values: &[f64], step: u16) -> Option<f64> {
    let ((least, most), share) = (extremes(values)?, f64::from(step) / f64::from(u16::MAX));
    let value = least * (1.0 - share) + most * share;
    Some(if values.iter().all(|value| value.fract() == 0.0) { value.round() } else { value })
}
