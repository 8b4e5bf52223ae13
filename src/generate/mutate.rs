//! A fuzzer's bytes as small edits to a drawn case, so that changing one byte changes one thing.

use super::Generator;
use super::draw::Draw;
use super::twin::change_attribute;
use crate::internal::calls;
use crate::shrink::{edit, moves};
use crate::{Case, DType, Spec, Tensor};

/// The bytes of one edit.
const EDIT_BYTES: usize = 6;
/// Each edit is checked, so their number bounds the cost of an input.
const MOST_EDITS: usize = 32;
/// No edit is made to a case with a larger tensor, or gives one.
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
    /// The case after each edit in `bytes` that leaves a case which could have been drawn.
    pub(super) fn mutated(&self, case: Case, bytes: &[u8]) -> Case {
        if case.specs().ok().as_deref().and_then(largest).is_none_or(|size| size > MOST_ELEMENTS) {
            return case;
        }
        let edits = bytes.as_chunks().0.iter().take(MOST_EDITS).map(Edit::read);
        edits.fold(case, |case, edit| self.edited(&case, &edit).filter(|edited| self.admits(edited)).unwrap_or(case))
    }

    fn edited(&self, case: &Case, edit: &Edit) -> Option<Case> {
        let draw = &mut Draw::seeded(u64::from(edit.value));
        let mut edited = case.clone();
        match edit.kind {
            Kind::Length => edited = edit.with_length(case)?,
            Kind::Element => edit.set_element(&mut edited, |values| between_extremes(values, edit.value))?,
            Kind::Tie => {
                edit.set_element(&mut edited, |values| Some(values[usize::from(edit.value) % values.len()]))?
            }
            Kind::Zero => edit.set_element(&mut edited, |values| {
                extremes(values).filter(|&(least, most)| least <= 0.0 && most >= 0.0).map(|_| 0.0)
            })?,
            Kind::Attribute => {
                let call = calls(&case.nodes).nth(edit.target % calls(&case.nodes).count())?;
                let mut op = case.nodes[call.start].op.clone();
                change_attribute(&mut op, draw)?;
                edited.nodes[call].iter_mut().for_each(|node| node.op = op.clone());
            }
            Kind::DType => self.change_dtype(&mut edited, largest(&case.specs().ok()?)?, draw)?,
            Kind::Gradient => {
                let input = edited.inputs.get_mut(edit.target.checked_rem(case.inputs.len())?)?;
                input.grad = !input.grad && DType::FLOATS.contains(&input.tensor.dtype());
            }
        }
        edit::refit_within(edited, MOST_ELEMENTS)
    }
}

impl Edit {
    fn read(&[kind, target, place_low, place_high, low, high]: &[u8; EDIT_BYTES]) -> Self {
        Self {
            kind: KINDS[usize::from(kind) % KINDS.len()],
            target: target.into(),
            place: u16::from_le_bytes([place_low, place_high]).into(),
            value: u16::from_le_bytes([low, high]),
        }
    }

    /// A length stands in the bytes as it is, so that libFuzzer can copy in one that the kernel compares with.
    fn with_length(&self, case: &Case) -> Option<Case> {
        let len = usize::from(if self.value < 1 << 12 { self.value } else { self.value & 0xff }).max(1);
        let all = edit::dimensions(case);
        let (chosen, _) = all.get(self.target.checked_rem(all.len())?)?;
        // The fewest others that must change with it.
        let mut sets = moves::linked(case);
        sets.retain(|(set, _)| set.contains(chosen) && edit::largest_input(case, set, len) <= MOST_ELEMENTS);
        let mut edited = sets.iter().rev().map(|(set, _)| edit::with_length(case, set, len, false));
        edited.find_map(|case| edit::refit_within(case, MOST_ELEMENTS))
    }

    fn set_element(&self, case: &mut Case, new: impl FnOnce(&[f64]) -> Option<f64>) -> Option<()> {
        let mut tensors: Vec<&mut Tensor> =
            case.inputs.iter_mut().map(|input| &mut input.tensor).chain(&mut case.upstream).collect();
        let tensor = tensors.swap_remove(self.target.checked_rem(tensors.len())?);
        let mut values = tensor.to_vec::<f64>();
        let at = self.place.checked_rem(values.len())?;
        values[at] = new(&values)?;
        *tensor = Tensor::from_f64(tensor.dtype(), tensor.shape(), &values);
        Some(())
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
