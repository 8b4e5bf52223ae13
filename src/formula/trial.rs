//! One call of the kernel: a case, with the named lengths and the buffers that a case file does not know.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::domain::Domain;
use super::plan::{Lengths, Plan};
use super::subject::Traced;
use crate::generate::formula::{Choices, Layout, Theme, View};
use crate::{DType, Spec, Tensor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub dtype: DType,
    pub lengths: Lengths,
    pub operands: Vec<Operand>,
    /// The gradient that arrives at each result that is a float. Empty for a trial that is forward only.
    pub upstreams: Vec<Option<Operand>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Operand {
    pub tensor: Hex,
    pub layout: Layout,
    pub grad: bool,
    /// What the same buffer holds in a call before the one that is judged.
    pub earlier: Option<Hex>,
}

/// A tensor that is written as its bytes in hexadecimal, which is exact and much quicker than digits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hex(pub Tensor);

#[derive(Serialize, Deserialize)]
struct HexFields {
    dtype: DType,
    shape: Vec<usize>,
    hex: String,
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.0.write_le_bytes(&mut bytes);
        let mut hex = vec![0; 2 * bytes.len()];
        hex::encode_to_slice(bytes, &mut hex).map_err(serde::ser::Error::custom)?;
        let hex = String::from_utf8(hex).map_err(serde::ser::Error::custom)?;
        HexFields { dtype: self.0.dtype(), shape: self.0.shape().to_vec(), hex }.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let HexFields { dtype, shape, hex } = HexFields::deserialize(input)?;
        let mut bytes = vec![0; hex.len() / 2];
        let tensor =
            hex::decode_to_slice(hex, &mut bytes).ok().and_then(|()| Tensor::from_le_bytes(dtype, &shape, &bytes));
        tensor.map(Self).ok_or_else(|| serde::de::Error::custom("a tensor's bytes do not fit its shape"))
    }
}

impl Operand {
    /// Sets the values to the nearest ones that the layout and the domain allow.
    pub(super) fn set(&mut self, spec: &Spec, values: &[f64], domain: &Domain, lengths: &Lengths) {
        self.tensor = self.fitted(spec, values, domain, lengths);
    }

    pub(super) fn fitted(&self, spec: &Spec, values: &[f64], domain: &Domain, lengths: &Lengths) -> Hex {
        let laid_out = self.layout.fit(Tensor::new(&spec.shape, values.to_vec()));
        Hex(domain.fit(spec, lengths, laid_out.to_vec()))
    }

    fn empty(layout: Layout, grad: bool) -> Self {
        Self { tensor: Hex(Tensor::zeros(DType::F32, &[0])), layout, grad, earlier: None }
    }
}

/// What a drawn trial is to be like.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub theme: Theme,
    pub has_views: bool,
    pub has_gradients: bool,
    /// Whether only some of the operands that can take a gradient do.
    pub tracks_some: bool,
    pub reuses_buffers: bool,
}

impl Recipe {
    pub fn plain(theme: Theme) -> Self {
        Self { theme, has_views: false, has_gradients: true, tracks_some: false, reuses_buffers: false }
    }
}

impl Trial {
    pub(super) fn draw(
        plan: &Plan,
        traced: &Traced,
        dtype: DType,
        lengths: &Lengths,
        recipe: Recipe,
        choices: &mut Choices,
    ) -> Self {
        let differentiates = recipe.has_gradients && traced.results[0].dtype.is_float();
        let hard_one = choices.below(plan.operands.len());
        let draw = |spec: &Spec, domain: &Domain, at: Option<usize>, choices: &mut Choices| {
            let parameter = at.map(|at| &plan.operands[at]);
            // No two elements of an operand that is written may share their place.
            let may_repeat =
                !matches!(domain, Domain::Fixed { .. }) && at.is_none_or(|at| !traced.written.contains(&at));
            let views: Vec<_> =
                plan.views.iter().copied().filter(|&view| may_repeat || view != View::Expanded).collect();
            let is_view = recipe.has_views && choices.chance(60);
            let layout = if is_view { choices.layout(spec.rank(), &views) } else { Layout::Dense };
            let grad =
                differentiates && parameter.is_some_and(|it| it.grad) && !(recipe.tracks_some && choices.chance(50));
            // Hard data in one operand shows best beside mild data in the others.
            let theme = match recipe.theme {
                Theme::Hard if at != Some(hard_one) => choices.pick(&[Theme::Hard, Theme::Ordinary, Theme::OneSign]),
                theme => theme,
            };
            let (mut operand, is_factor) = (Operand::empty(layout, grad), parameter.is_none_or(|it| it.is_weight));
            operand.set(spec, &domain.draw(spec, lengths, theme, is_factor, choices), domain, lengths);
            if recipe.reuses_buffers && at.is_some() {
                let earlier = domain.draw(spec, lengths, Theme::Ordinary, is_factor, choices);
                operand.earlier = Some(operand.fitted(spec, &earlier, domain, lengths));
            }
            operand
        };
        let specs = plan.specs(dtype, lengths);
        let operands: Vec<Operand> = specs
            .iter()
            .enumerate()
            .map(|(at, spec)| draw(spec, &plan.operands[at].domain, Some(at), choices))
            .collect();
        let results = traced.results.iter().filter(|_| operands.iter().any(|operand| operand.grad));
        let upstreams =
            results.map(|spec| spec.dtype.is_float().then(|| draw(spec, &Domain::Real, None, choices))).collect();
        Self { dtype, lengths: lengths.clone(), operands, upstreams }
    }

    pub(super) fn has_gradients(&self) -> bool {
        !self.upstreams.is_empty()
    }

    pub(super) fn forward_only(&self) -> Self {
        let operands = self.operands.iter().map(|operand| Operand { grad: false, ..operand.clone() }).collect();
        Self { dtype: self.dtype, lengths: self.lengths.clone(), operands, upstreams: Vec::new() }
    }

    /// The operands, and then the upstream gradients.
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().chain(self.upstreams.iter().flatten())
    }

    pub(super) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.operands.iter_mut().chain(self.upstreams.iter_mut().flatten())
    }

    /// The same with the values of the tensor at this position in [`Trial::tensors`] replaced.
    pub(super) fn with_values(&self, plan: &Plan, at: usize, values: &[f64]) -> Self {
        let (mut changed, domain) = (self.clone(), plan.operands.get(at).map_or(&Domain::Real, |it| &it.domain));
        if let Some(operand) = changed.tensors_mut().nth(at) {
            operand.set(&operand.tensor.0.spec().clone(), values, domain, &self.lengths);
        }
        changed
    }

    /// The same at other lengths or in another dtype. An axis keeps its first or its last elements, or repeats them.
    pub(super) fn resized(
        &self,
        plan: &Plan,
        traced: &Traced,
        dtype: DType,
        lengths: &Lengths,
        keeps_end: bool,
    ) -> Self {
        let upstreams = traced.results.iter().filter(|spec| spec.dtype.is_float()).cloned();
        let mut resized = Self { dtype, lengths: lengths.clone(), ..self.clone() };
        for (at, (operand, spec)) in
            resized.tensors_mut().zip(plan.specs(dtype, lengths).into_iter().chain(upstreams)).enumerate()
        {
            let domain = plan.operands.get(at).map_or(&Domain::Real, |it| &it.domain);
            let dropped = match domain {
                Domain::Index { below, .. } if keeps_end => {
                    below.length(&self.lengths).saturating_sub(below.length(lengths))
                }
                _ => 0,
            };
            // An index follows the element that it points to.
            let follow = |value: f64| if value >= dropped as f64 { value - dropped as f64 } else { value };
            let cut = |old: &Hex| {
                let values: Vec<f64> = window(&old.0, &spec.shape, keeps_end).into_iter().map(follow).collect();
                operand.fitted(&spec, &values, domain, lengths)
            };
            (operand.tensor, operand.earlier) = (cut(&operand.tensor), operand.earlier.as_ref().map(cut));
        }
        resized
    }
}

/// The values of a corner of a tensor. The shapes are aligned at their last axes.
fn window(tensor: &Tensor, shape: &[usize], keeps_end: bool) -> Vec<f64> {
    let (old, rank) = (tensor.shape(), shape.len().max(tensor.rank()));
    let length = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    let mut positions = vec![0];
    for axis in 0..rank {
        let (from, to) = (length(old, axis).max(1), length(shape, axis));
        let first = if keeps_end { from.saturating_sub(to) } else { 0 };
        positions =
            positions.iter().flat_map(|outer| (0..to).map(move |step| outer * from + (first + step) % from)).collect();
    }
    if tensor.is_empty() { vec![1.0; positions.len()] } else { tensor.take(shape, &positions).to_vec() }
}
