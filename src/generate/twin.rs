//! A second case that differs from the first in one thing, to catch a cache whose key leaves it out.

use serde_json::Value;

use super::Generator;
use super::data::{self, Style};
use super::draw::Draw;
use crate::{Case, DType, Op, Spec};

impl Generator {
    pub(super) fn twin(&self, case: &Case, draw: &mut Draw) -> Option<Case> {
        let specs = case.specs().ok()?;
        // The results of one call would have to change together.
        case.more_outputs().next().is_none().then_some(())?;
        let size = specs.iter().map(Spec::elements).max().filter(|&size| size <= 4096)?;
        (0..6).find_map(|_| {
            let position = draw.among((0..case.nodes.len()).filter(|&at| !self.is_only_a_view(&case.nodes[at].op)))?;
            let mut twin = case.clone();
            if case.nodes[position].op.attr_names().is_empty() || draw.chance(8) {
                self.change_dtype(&mut twin, size, draw)?;
            } else {
                change_attribute(&mut twin.nodes[position].op, draw)?;
            }
            self.completed(twin, size, draw).filter(|twin| twin != case)
        })
    }

    fn is_only_a_view(&self, op: &Op) -> bool {
        op.is_view() && !self.ops.iter().any(|options| options[0].op.position() == op.position())
    }

    pub(super) fn change_dtype(&self, case: &mut Case, size: usize, draw: &mut Draw) -> Option<()> {
        let from = case.inputs.iter().map(|input| input.tensor.dtype()).find(|dtype| dtype.is_float())?;
        // Long sums in a narrow dtype cannot be judged.
        let to =
            draw.among(self.floats().filter(|&to| to != from && (to.size() >= DType::F32.size() || size <= 24)))?;
        for tensor in case.inputs.iter_mut().map(|input| &mut input.tensor).filter(|tensor| tensor.dtype() == from) {
            *tensor = tensor.cast(to);
        }
        Some(())
    }

    /// The twin with an upstream gradient that fits it, if it is a case that could have been drawn.
    fn completed(&self, mut twin: Case, size: usize, draw: &mut Draw) -> Option<Case> {
        let upstream = twin.upstream.take();
        let specs = twin.specs().ok()?;
        let (output, rank) = (specs.last()?, self.options.rank);
        let fits = self.is_within_limits(&twin, &specs) && specs.iter().all(|spec| spec.elements() <= 4 * size.max(8));
        if !fits || (rank.is_some() && twin.nodes.len() > 1 && Some(output.rank()) != rank) {
            return None;
        }
        if upstream.is_some() && !DType::FLOATS.contains(&output.dtype) {
            return None;
        }
        twin.upstream = upstream.map(|old| match old.shape() == &output.shape[..] {
            true => old.cast(output.dtype),
            false => data::fill(output, Style::Normal, None, &mut draw.bulk),
        });
        self.is_supported_and_valid(&twin).then_some(twin)
    }
}

pub(super) fn change_attribute(op: &mut Op, draw: &mut Draw) -> Option<()> {
    let stated = |name: &&&str| op.uses_attr(name) && op.attr(name).is_some_and(|value| !value.is_null());
    let names: Vec<&str> = op.attr_names().iter().filter(stated).copied().collect();
    // A keyword leaves the shapes alone, so a key made of shapes is most likely to miss it.
    let weights: Vec<_> = names.iter().map(|&name| (if name.ends_with("mode") { 4 } else { 1 }, name)).collect();
    let name = (!weights.is_empty()).then(|| draw.weighted(&weights))?;
    let (mut value, choices) = (op.attr(name)?, op.attr_choices(name));
    if let Some(other) = draw.among(choices.iter().filter(|&choice| *choice != value)) {
        value = other.clone();
    } else if let Value::Array(items) = &mut value {
        let (one, other) = (draw.below(items.len()), draw.below(items.len()));
        if items.get(one)? != &items[other] && (name == "perm" || draw.chance(30)) {
            items.swap(one, other);
        } else {
            items[one] = nudged(&items[one], draw)?;
        }
    } else {
        value = nudged(&value, draw)?;
    }
    op.set_attr(name, &value).ok()
}

/// A whole number next to this one, or a float near enough to leave the lengths as they are.
fn nudged(value: &Value, draw: &mut Draw) -> Option<Value> {
    match value.as_i64() {
        Some(whole) => Some(whole.checked_add(draw.pick(&[1, -1]))?.into()),
        None => Some((value.as_f64()? + draw.pick(&[1.0 / 256.0, 1.0 / 32.0, 0.125])).into()),
    }
}
