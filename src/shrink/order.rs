//! What "simpler" means. Each step of the shrinker goes down in this order, so it ends.

use serde_json::Value;

use super::edit::counted;
use crate::{Case, Op, Tensor};

/// Compared from the front. What may be a cause (sharing, gradients, attributes) comes before size,
/// so that whatever of it is left in a minimal case is needed for the fault.
pub(crate) type Complexity = [u64; 9];

/// Attributes that a node needs in some form, so that having them says nothing.
const NEUTRAL: [&str; 11] =
    ["axis", "axes", "sizes", "shape", "perm", "repeats", "starts", "ends", "kernel_shape", "output_size", "to"];

pub(crate) fn complexity(case: &Case) -> Complexity {
    let (specs, _) = case.specs_so_far();
    let uses: usize = case.nodes.iter().map(|node| node.args.len()).sum();
    let shared = (uses + 1).saturating_sub(case.inputs.len() + case.nodes.len());
    let (mut special, mut attrs) = (case.inputs.iter().filter(|input| input.constant).count(), 0);
    for op in case.nodes.iter().map(|node| &node.op) {
        for (name, value) in op.stated_attrs() {
            special += usize::from(!NEUTRAL.contains(&name) && !op.is_default(name));
            let choice = op.attr_choices(name).iter().position(|choice| *choice == value);
            attrs += 1 + choice.unwrap_or_else(|| attr_cost(&value));
        }
    }
    [
        case.nodes.len() * 1024 + uses * 32 + shared,
        case.outputs().map(|(_, upstream)| 1 + usize::from(upstream.is_some())).sum(),
        special + specs.iter().filter(|spec| spec.elements() == 0).count(),
        case.input_elements(),
        specs.iter().map(|spec| spec.elements() + spec.shape.iter().map(|len| len + 1).sum::<usize>()).sum(),
        attrs,
        specs.iter().map(|spec| spec.dtype as usize).sum::<usize>()
            + case.nodes.iter().map(|node| op_cost(&node.op)).sum::<usize>(),
        case.inputs
            .iter()
            .filter(|input| input.tensor.dtype().is_float() && !input.grad && case.upstream.is_some())
            .count(),
        case.inputs
            .iter()
            .map(|input| data_cost(&input.tensor, false))
            .chain(case.outputs().filter_map(|(_, upstream)| Some(data_cost(upstream?, true))))
            .sum(),
    ]
    .map(|count| count as u64)
}

fn op_cost(op: &Op) -> usize {
    usize::from(!matches!(op, Op::Add(_)))
}

fn attr_cost(value: &Value) -> usize {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| 1 + attr_cost(item) + usize::from(at > 0 && item.as_f64() < items[at - 1].as_f64()))
            .sum(),
        Value::Number(number) => number_cost(number.as_f64().unwrap_or_default()),
        _ => number_cost(f64::NAN),
    }
}

/// Small whole numbers first, then fractions by their number of bits.
fn number_cost(value: f64) -> usize {
    if !value.is_finite() {
        return 4000 + usize::from(!value.is_nan()) + usize::from(value < 0.0);
    }
    // The bits after the binary point, from the place of the last one that is set.
    let (exponent, mantissa) = ((value.to_bits() >> 52 & 0x7ff) as i64 - 1023, value.to_bits() | 1 << 52);
    let bits = if value == 0.0 { 0 } else { (52 - exponent - i64::from(mantissa.trailing_zeros())).clamp(0, 60) };
    2 * (value.abs().min(200.0).ceil() as usize + exponent.max(0) as usize)
        + 8 * bits as usize
        + 5 * usize::from(value.is_sign_negative())
}

fn data_cost(tensor: &Tensor, is_upstream: bool) -> usize {
    let values = tensor.to_vec::<f64>();
    match values.iter().enumerate().all(|(at, &value)| value == counted(tensor.dtype(), at)) {
        _ if is_upstream && values.iter().all(|&value| value == 1.0) => 0,
        true => 1,
        false => {
            2 + values
                .into_iter()
                .map(|value| if value == 0.0 && tensor.dtype().is_float() { 5 } else { number_cost(value) })
                .sum::<usize>()
        }
    }
}
