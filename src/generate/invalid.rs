//! Cases that must be rejected: a valid node with one thing broken.

use super::Generator;
use super::data::{self, Style};
use super::draw::Draw;
use super::drawn::Drawn;
use super::graph::Form;
use super::switches::Swarm;
use crate::internal::axis;
use crate::{Arithmetic, Case, Family, Judge, Op, Spec, Tensor};

type Breaker = fn(&mut Case, &mut Draw) -> Option<()>;

fn breaker(op: &Op) -> Option<Breaker> {
    match op {
        Op::Resize(_) => Some(break_resize),
        Op::Expand(_) => Some(break_expand),
        Op::Dequantize(_) | Op::Sum(_) => None,
        _ if op.family() == Family::Index => Some(break_index),
        _ if matches!(op.family(), Family::Broadcast | Family::Select) => Some(break_broadcast),
        _ => None,
    }
}

impl Generator {
    /// `None` if no op that was asked for can be broken in a way that every reading of the standard rejects.
    pub(super) fn invalid_case(&self, draw: &mut Draw) -> Option<Case> {
        let options = draw.among(self.ops.iter().filter(|options| breaker(&options[0].op).is_some()))?;
        (0..40).find_map(|_| {
            let rules = &options[draw.below(options.len())];
            let Drawn { mut case, specs, .. } = self.attempt(draw, rules, Swarm::default(), Form::Single, false)?;
            // With nothing to compute, an implementation may never look at what is wrong.
            specs.iter().all(|spec| (1..=1000).contains(&spec.elements())).then_some(())?;
            breaker(&rules.op)?(&mut case, draw)?;
            let fits =
                case.inputs.iter().all(|input| self.holds(input.tensor.spec())) && self.support.check(&case).is_ok();
            let rejected = Judge::new(&case, &Arithmetic::default()).invalid().is_some_and(|why| !why.over_limit);
            (fits && rejected).then_some(case)
        })
    }
}

fn break_resize(case: &mut Case, draw: &mut Draw) -> Option<()> {
    let Op::Resize(attrs) = &mut case.nodes[0].op else { return None };
    match (&mut attrs.scales, &attrs.sizes) {
        (Some(scales), _) => {
            let at = draw.below(scales.len());
            *scales.get_mut(at)? *= draw.pick(&[0.0, -1.0]);
        }
        (None, sizes) => attrs.scales = Some(vec![draw.pick(&[2.0, 1.0]); sizes.as_ref()?.len()]),
    }
    Some(())
}

/// A length that does not broadcast with `len`: next to it, or a multiple, which tiling would accept.
fn clashing(len: usize, draw: &mut Draw) -> usize {
    draw.pick(&[len + 1, 2 * len, if len > 2 { len - 1 } else { 3 }])
}

fn break_expand(case: &mut Case, draw: &mut Draw) -> Option<()> {
    let (Op::Expand(attrs), given) = (&mut case.nodes[0].op, case.inputs[0].tensor.shape()) else { return None };
    let shared = given.iter().rev().zip(attrs.shape.iter_mut().rev()).filter(|(len, _)| **len > 1);
    let (&len, target) = shared.last()?;
    *target = clashing(len, draw) as i64;
    Some(())
}

fn break_broadcast(case: &mut Case, draw: &mut Draw) -> Option<()> {
    let mut args = case.nodes[0].args.clone();
    draw.shuffle(&mut args);
    let (kept, changed) = (case.inputs[args[0]].tensor.shape(), &case.inputs[args[1]].tensor);
    let back = draw.among((1..=kept.len().min(changed.rank())).filter(|back| kept[kept.len() - back] > 1))?;
    let mut spec = Spec::new(changed.dtype(), changed.shape());
    spec.shape[changed.rank() - back] = clashing(kept[kept.len() - back], draw);
    case.inputs[args[1]].tensor = data::fill(&spec, Style::Divisors, None, &mut draw.bulk);
    Some(())
}

fn break_index(case: &mut Case, draw: &mut Draw) -> Option<()> {
    let node = &case.nodes[0];
    let (data, indices) = (case.inputs[node.args[0]].tensor.shape(), &case.inputs[node.args[1]].tensor);
    let at = draw.below(indices.len());
    let in_tuple = || indices.shape().last().map(|width| (at % width) as i64);
    let stated = match &node.op {
        Op::Gather(attrs) | Op::IndexSelect(attrs) | Op::GatherElements(attrs) => attrs.axis,
        Op::ScatterElements(attrs) => attrs.axis,
        Op::GatherNd(attrs) => attrs.batch_dims + in_tuple()?,
        _ => in_tuple()?,
    };
    let len = data[axis(stated, data.len()).ok()?] as f64;
    let mut values = indices.to_vec::<f64>();
    values[at] = draw.pick(&[len, len, -len - 1.0, 2.0 * len + 1.0]);
    case.inputs[node.args[1]].tensor = Tensor::from_f64(indices.dtype(), indices.shape(), &values);
    Some(())
}
