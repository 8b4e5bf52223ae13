//! Cases near a minimal one. Which of them fail shows what the fault needs.

use fastrand::Rng;
use serde_json::Value;

use super::survey::ordinary_cases;
use crate::generate::Generator;
use crate::shrink::axes::{recount, with_first_axis, without_axis};
use crate::shrink::edit::{self, entries, from_fn, set, set_entry};
use crate::shrink::moves::{by_sizes, linked, with_attr};
use crate::{Case, DType, Op, Support, variants};

pub(super) struct Neighbours<'a> {
    centre: &'a Case,
    /// The node whose conditions are wanted.
    subject: usize,
    /// Fresh cases of the same op: they lend attribute values, and reach what small edits do not.
    fresh: Option<Generator>,
    /// Whether the fault goes away on ordinary values.
    needs_its_data: bool,
    rng: Rng,
}

impl<'a> Neighbours<'a> {
    pub fn new(centre: &'a Case, subject: usize, support: &Support, needs_its_data: bool) -> Self {
        let fresh = ordinary_cases(support, centre.nodes[subject].op.name());
        Self { centre, subject, fresh, needs_its_data, rng: Rng::with_seed(0) }
    }

    /// A valid case a few edits away, or a fresh one in the centre's style.
    pub fn draw(&mut self) -> Option<Case> {
        let from_fresh = self.centre.nodes.len() == 1 && self.rng.u8(..4) == 0;
        let mut case = if from_fresh { self.restyled()? } else { self.centre.clone() };
        for _ in 0..self.rng.usize(usize::from(!from_fresh)..=3) {
            case = (0..4).find_map(|_| {
                self.edit(&case).and_then(|edited| self.refit(edited)).filter(|edited| *edited != case)
            })?;
        }
        let refill = self.rng.u8(..10) < if self.needs_its_data { 2 } else { 9 };
        let case = if refill { edit::refilled(&case, &mut self.rng) } else { case };
        (case.nodes.len() == self.centre.nodes.len()).then_some(case)
    }

    /// The most elements in any tensor of a neighbour.
    fn most_elements(&self) -> usize {
        4096.max(4 * self.centre.input_elements())
    }

    fn refit(&self, case: Case) -> Option<Case> {
        edit::refit_within(case, self.most_elements())
    }

    fn draw_fresh(&mut self) -> Option<Case> {
        self.fresh.as_ref()?.cases(0, self.rng.u64(..1 << 32)).into_iter().next().filter(|case| case.nodes.len() == 1)
    }

    /// A fresh case with the centre's keywords, flags and dtype.
    fn restyled(&mut self) -> Option<Case> {
        let (mut case, centre) = (self.draw_fresh()?, &self.centre.nodes[self.subject].op);
        case.nodes[0].op = in_style_of(centre, &case.nodes[0].op);
        let dtype = self.centre.inputs.iter().map(|input| input.tensor.dtype()).find(|dtype| dtype.is_float())?;
        case.inputs.iter_mut().for_each(|input| input.grad = input.tensor.dtype().is_float());
        case.upstream = self.centre.upstream.clone();
        variants::imitate(&mut case, self.centre);
        self.refit(edit::with_dtype(&case, dtype))
    }

    fn edit(&mut self, case: &Case) -> Option<Case> {
        let inputs: Vec<usize> =
            if self.rng.bool() { (0..case.inputs.len()).collect() } else { vec![self.rng.usize(..case.inputs.len())] };
        match self.rng.u8(..18) {
            0..=4 => {
                let (dimensions, len) = self.rng.choice(linked(case))?;
                let far = [self.rng.usize(1..=12), self.rng.usize(1..=40), self.rng.usize(1..=2 * len + 1)];
                let len = self.rng.choice(
                    [1, 2, 3, len + 1, len + 1, len + 2, len.saturating_sub(1).max(1)]
                        .into_iter()
                        .chain(far)
                        .collect::<Vec<_>>(),
                )?;
                // Many axes may grow at once, so the size is known before any data is made.
                (edit::largest_input(case, &dimensions, len) <= self.most_elements())
                    .then(|| edit::with_length(case, &dimensions, len, false))
            }
            5..=10 => self.edit_attr(case),
            11 => Some(edit::with_dtype(case, *self.rng.choice(DType::FLOATS)?)),
            12 => with_first_axis(case, &inputs),
            13 => {
                let axis = self.rng.usize(..4);
                without_axis(case, &inputs, |_| Some(axis))
            }
            14 | 15 => self.edit_inputs(case),
            // An implementation may take its keywords only in some combinations, which no single edit moves between.
            _ => {
                let (model, mut case) = (self.draw_fresh()?, case.clone());
                let op = &mut case.nodes.get_mut(self.subject)?.op;
                *op = in_style_of(&model.nodes[0].op, op);
                Some(case)
            }
        }
    }

    fn edit_attr(&mut self, case: &Case) -> Option<Case> {
        let mut edited = case.clone();
        let node = case.nodes.get(self.subject)?;
        let (op, attr) = (&mut edited.nodes[self.subject].op, *self.rng.choice(node.op.attr_names())?);
        let (choices, items) = (op.attr_choices(attr), entries(op, attr).unwrap_or_default());
        match self.rng.u8(..4) {
            _ if !op.uses_attr(attr) => return None,
            _ if !choices.is_empty() => *op = with_attr(op, attr, self.rng.choice(choices)?),
            _ if attr == "sizes" && items.is_empty() => return by_sizes(case, self.subject),
            _ if attr == "scales" && items.is_empty() => return self.by_scales(case),
            0 | 1 if matches!(attr, "axis" | "axes") => {
                recount(op, case.specs().ok()?[*node.args.first()?].rank(), self.rng.bool())
            }
            0 => set(op, attr, Value::Null),
            1 | 2 if !items.is_empty() => {
                let at = self.rng.usize(..items.len());
                set_entry(op, attr, at, self.near(&items[at]));
            }
            1 | 2 if op.attr(attr)?.is_number() => set(op, attr, self.near(&node.op.attr(attr)?)),
            _ => set(op, attr, self.draw_fresh()?.nodes[0].op.attr(attr)?),
        }
        Some(edited)
    }

    fn near(&mut self, value: &Value) -> Value {
        match value.as_i64() {
            Some(whole) => whole.saturating_add(self.rng.i64(-2..=2)).into(),
            None if self.rng.bool() => (f64::from(self.rng.i8(0..=6)) / 2.0).into(),
            None => (value.as_f64().unwrap_or(0.0) + self.rng.f64() * 1.5 - 0.5).into(),
        }
    }

    fn by_scales(&mut self, case: &Case) -> Option<Case> {
        let mut case = case.clone();
        let Op::Resize(attrs) = &mut case.nodes[self.subject].op else { return None };
        attrs.scales = Some(
            attrs
                .sizes
                .take()?
                .iter()
                .map(|_| [1.0, 1.0, 2.0, 0.5, 1.5, 0.3 + 2.5 * self.rng.f32()][self.rng.usize(..6)])
                .collect(),
        );
        attrs.keep_aspect_ratio_policy = Default::default();
        Some(case)
    }

    /// Redraws the indices, or changes which inputs take a gradient.
    fn edit_inputs(&mut self, case: &Case) -> Option<Case> {
        let mut edited = case.clone();
        if let Some((input, lengths)) = edit::index_limits(case, &case.specs().ok()?, case.nodes.get(self.subject)?)
            .filter(|_| self.rng.u8(..4) > 0)
        {
            let (signed, dtype) = (i64::from(self.rng.bool()), *self.rng.choice(&[DType::I64, DType::I32])?);
            let index = |at: usize| {
                let len = lengths[at % lengths.len()].max(1) as i64;
                self.rng.i64(-len * signed..len) as f64
            };
            edited.inputs[input].tensor = from_fn(dtype, case.inputs[input].tensor.shape(), index);
        } else {
            let input = &mut edited.inputs[self.rng.usize(..case.inputs.len())];
            input.grad = !input.grad && input.tensor.dtype().is_float();
            edited.upstream.get_or_insert_with(|| edit::counting(DType::F32, &[7]));
        }
        Some(edited)
    }
}

/// `op` with the keywords, flags and single numbers that set `model`'s behaviour apart from its geometry.
fn in_style_of(model: &Op, op: &Op) -> Op {
    let is_style =
        |attr: &&&str| !model.attr_choices(attr).is_empty() || model.attr(attr).is_some_and(|value| value.is_f64());
    let styled = model.attr_names().iter().filter(is_style).filter_map(|&attr| Some((attr, model.attr(attr)?)));
    styled.fold(op.clone(), |op, (attr, value)| with_attr(&op, attr, value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Input, Node, Tensor};

    #[test]
    fn neighbours_stay_small_where_many_axes_can_grow_at_once() {
        let ones = Tensor::new(&[1; 8], vec![1f32]);
        let node = Node::new("y", Op::named("add").unwrap(), &[0, 0]);
        let centre = Case::new(vec![Input::new("x", ones.clone(), true)], vec![node], Some(ones));
        let mut neighbours = Neighbours::new(&centre, 0, &Support::everything(), false);
        let sizes: Vec<usize> = (0..2000).filter_map(|_| Some(neighbours.draw()?.inputs[0].tensor.len())).collect();
        assert!(sizes.len() > 1000 && (256..=4096).contains(sizes.iter().max().unwrap()), "{:?}", sizes.iter().max());
    }
}
