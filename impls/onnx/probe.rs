//! What a runtime supports: what ONNX can say, less what this release of it refuses.
//!
//! Ops, types and attribute values come and go between releases, so the worker asks at start-up, with
//! one tiny case for each. Only a refusal narrows the support. A wrong answer or an error does not.

use opdiff_oracle::internal::Dice;
use opdiff_oracle::{Answer, Case, DType, Failure, Feature, Input, Node, Op, Spec, Support, Tensor, catch_panic};
use serde_json::{Value, json};

/// Gives `support` the ops that ONNX defines and `run` does not refuse.
pub fn narrow(mut support: Support, run: impl Fn(&Case) -> Result<Answer, Failure>) -> Support {
    opdiff_onnx::complete(&mut support, NEWEST_OPSET, |_| None);
    let takes = |op: &Op, dtype: DType| {
        sample(op.clone(), dtype)
            .is_some_and(|case| !matches!(catch_panic(|| run(&case)), Err(Failure::Unsupported(_))))
    };
    let dtypes = [support.dtypes.as_slice(), support.integer_dtypes.as_deref().unwrap_or_default()].concat();
    support.ops.retain(|name, allowed| {
        let op = sample_op(name);
        let is_allowed = |dtype: &DType| allowed.dtypes.as_ref().is_none_or(|allowed| allowed.contains(dtype));
        let taken: Vec<DType> = dtypes.iter().copied().filter(is_allowed).filter(|&dtype| takes(&op, dtype)).collect();
        let Some(&usual) = taken.first() else { return false };
        allowed.dtypes = Some(taken);
        let takes_value = |attr: &str, value: &Value| takes(&with(op.clone(), attr, value), usual);
        for &attr in op.attr_names() {
            let mut values = allowed.attrs.get(attr).cloned().unwrap_or_else(|| op.attr_choices(attr));
            // The type that a cast goes to is narrowed by the worker's dtypes.
            if !values.is_empty() && attr != "to" && attr != "output_size" {
                values.retain(|value| takes_value(attr, value));
                allowed.attrs.insert(attr.to_owned(), values);
            }
        }
        for (attr, unusual, plain) in optional_attrs(&op) {
            if !takes_value(attr, &unusual) {
                allowed.attrs.insert(attr.to_owned(), plain);
            }
        }
        true
    });
    support
}

/// Up to here, a runtime that does not know an op says so. What is later may be taken for a malformed model.
const NEWEST_OPSET: i64 = 26;

/// Attributes with no list of choices: a value to try, and the values that remain if it is refused.
fn optional_attrs(op: &Op) -> Vec<(&'static str, Value, Vec<Value>)> {
    let dilations = ("dilations", json!([2, 2]), vec![json!(1)]);
    match op {
        Op::Resize(_) => vec![
            ("axes", json!([0, 1, 2, 3]), vec![]),
            ("cubic_coeff_a", json!(-0.5), vec![json!(-0.75)]),
            ("extrapolation_value", json!(1.0), vec![json!(0.0)]),
        ],
        Op::Pad(_) => vec![("axes", json!([0, 1, 2, 3]), vec![])],
        Op::MaxPool(_) | Op::AvgPool(_) | Op::Conv(_) => vec![dilations],
        Op::ConvTranspose(_) => vec![dilations, ("output_shape", json!([2, 2]), vec![])],
        _ => Vec::new(),
    }
}

fn with(mut op: Op, attr: &str, value: &Value) -> Op {
    op.set_attr(attr, value).expect("the op has this attribute");
    op
}

fn sample_op(name: &str) -> Op {
    let attrs = match name {
        "resize" => json!({"sizes": [1, 1, 3, 3]}),
        "expand" | "reshape" => json!({"shape": [1, 1, 2, 2]}),
        "slice" => json!({"starts": [0], "ends": [1], "axes": [3]}),
        "flip" => json!({"axes": [3]}),
        "tile" => json!({"repeats": [1, 1, 1, 2]}),
        "max_pool" | "avg_pool" | "conv" | "conv_transpose" => json!({"kernel_shape": [1, 1], "strides": [1, 1]}),
        "adaptive_avg_pool" => json!({"output_size": [1, 1]}),
        "pad" => json!({"pads": [0, 0, 0, 1, 0, 0, 0, 1]}),
        "remainder" => json!({"fmod": 1}),
        _ => json!({}),
    };
    let op = Op::named(name).expect("the support names known ops");
    attrs.as_object().into_iter().flatten().fold(op, |op, (attr, value)| with(op, attr, value))
}

/// Makes the plainest choice each time.
struct Plain;

impl Dice for Plain {
    fn below(&mut self, _: usize) -> usize {
        0
    }

    fn chance(&mut self, _: usize) -> bool {
        true
    }

    fn length(&mut self, _: usize) -> usize {
        2
    }

    fn dtype(&mut self, among: &[DType]) -> Option<DType> {
        among.first().copied()
    }

    fn wants(&mut self, _: Feature, _: usize) -> bool {
        false
    }
}

/// `op` on one image of 2 by 2, or on as many of its last axes as the op takes. `None` if that is invalid.
fn sample(mut op: Op, dtype: DType) -> Option<Case> {
    let image = &[1, 1, 2, 2][4 - op.about().ranks.1.min(4)..];
    let filled = |dtype, shape: &[usize]| Tensor::from_f64(dtype, shape, &vec![1.0; shape.iter().product()]);
    let (ones, indices) = (|shape: &[usize]| filled(dtype, shape), |shape: &[usize]| Tensor::zeros(DType::I64, shape));
    let operands = match op {
        Op::Gather(_) | Op::IndexSelect(_) => vec![ones(image), indices(&[1])],
        Op::GatherElements(_) => vec![ones(image), indices(image)],
        Op::GatherNd(_) => vec![ones(image), indices(&[1, 1])],
        Op::ScatterElements(_) => vec![ones(image), indices(image), ones(image)],
        Op::ScatterNd(_) => vec![ones(image), indices(&[1, 1]), ones(image)],
        Op::Dequantize(_) => vec![Tensor::zeros(DType::I8, image), ones(&[])],
        Op::Conv(_) | Op::ConvTranspose(_) => vec![ones(image), ones(&[1, 1, 1, 1])],
        Op::Where(_) => vec![Tensor::zeros(DType::Bool, image), ones(image), ones(image)],
        _ => {
            let drawn = op.draw(&mut Plain, &Spec::new(dtype, image))?.into_iter().map(|operand| {
                let (dtype, shape) = (operand.dtype.unwrap_or(dtype), &operand.shape);
                operand.values.map_or_else(|| filled(dtype, shape), |values| Tensor::from_f64(dtype, shape, &values))
            });
            // Only the operands that it must have.
            let others = drawn.chain(std::iter::repeat_with(|| ones(image)));
            [ones(image)]
                .into_iter()
                .chain(others)
                .take(if let Op::Einsum(_) = op { 2 } else { *op.arity().start() })
                .collect()
        }
    };
    let args: Vec<usize> = (0..operands.len()).collect();
    let inputs = operands.into_iter().enumerate().map(|(at, tensor)| Input::new(format!("x{at}"), tensor, false));
    let case = Case::new(inputs.collect(), vec![Node::new("y", op, &args)], None);
    // Some samples of the first ten families are invalid in a detail that no refusal rests on.
    (case.specs().is_ok() || (dtype.is_float() && case.nodes[0].op.about().takes.has(dtype))).then_some(case)
}
