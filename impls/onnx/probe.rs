//! What a runtime supports: what ONNX can say, less what this release of it refuses.
//!
//! Ops, types and attribute values come and go between releases, so the worker asks at start-up, with
//! one tiny case for each. Only a refusal narrows the support. A wrong answer or an error does not.

use opdiff_oracle::{Case, DType, Failure, Feature, Input, Node, Op, OpSupport, Support, Tensor, catch_panic};
use serde_json::{Value, json};

/// Narrows `support` to what ONNX defines and `run` does not refuse.
pub fn narrow(mut support: Support, run: impl Fn(&Case) -> Result<Tensor, Failure>) -> Support {
    let takes = |op: &Op, dtype: DType| {
        let case = sample(op.clone(), dtype);
        // Most ops have no valid case on integers.
        (dtype.is_float() || case.specs().is_ok())
            && !matches!(catch_panic(|| run(&case)), Err(Failure::Unsupported(_)))
    };
    let dtypes = [support.dtypes.as_slice(), support.integer_dtypes.as_deref().unwrap_or_default()].concat();
    support.ops.retain(|name, allowed| {
        let op = sample_op(name);
        keep_to_onnx(name, allowed);
        let candidates = allowed.dtypes.take().unwrap_or_else(|| dtypes.clone());
        allowed.dtypes = Some(candidates.into_iter().filter(|&dtype| takes(&op, dtype)).collect());
        let takes_value = |attr: &str, value: &Value| takes(&with(op.clone(), attr, value), DType::F32);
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
        takes(&op, DType::F32)
    });
    support
}

/// Leaves out what a case can say and an ONNX node cannot.
fn keep_to_onnx(name: &str, allowed: &mut OpSupport) {
    let mut only = |attr: &str, values: &[Value]| {
        allowed.attrs.entry(attr.to_owned()).or_insert_with(|| values.to_vec());
    };
    match name {
        "resize" => only("mode", &[json!("nearest"), json!("linear"), json!("cubic")]),
        "adaptive_avg_pool" => only("output_size", &[json!(1)]),
        "remainder" => only("fmod", &[json!(1)]),
        // ONNX's reference code refuses to mirror an axis more than once.
        "pad" => {
            let once = json!({"any_of": [{"mode": ["constant", "edge", "wrap"]}, {"without": ["wide_pads"]}]});
            let mut once: OpSupport = serde_json::from_value(once).expect("the limit is well formed");
            once.any_of.iter_mut().for_each(|each| each.any_of = allowed.any_of.clone());
            allowed.any_of = once.any_of;
        }
        "permute" => allowed.without.push(Feature::NegativeAxis),
        "index_select" => allowed.index_ranks = Some(vec![1]),
        "gather_nd" | "scatter_nd" => allowed.index_dtypes = Some(vec![DType::I64]),
        "dequantize" => {
            allowed.dtypes.get_or_insert_with(|| vec![DType::F32, DType::F16, DType::BF16]);
            allowed.index_dtypes.get_or_insert_with(|| vec![DType::I8, DType::U8, DType::I32]);
        }
        _ => {}
    }
}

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

/// `op` on one image of 2 by 2.
fn sample(op: Op, dtype: DType) -> Case {
    const IMAGE: &[usize] = &[1, 1, 2, 2];
    let ones = |shape: &[usize]| Tensor::from_f64(dtype, shape, &vec![1.0; shape.iter().product()]);
    let indices = |shape: &[usize]| Tensor::zeros(DType::I64, shape);
    let operands = match op {
        Op::Gather(_) | Op::IndexSelect(_) => vec![ones(IMAGE), indices(&[1])],
        Op::GatherElements(_) => vec![ones(IMAGE), indices(IMAGE)],
        Op::GatherNd(_) => vec![ones(IMAGE), indices(&[1, 1])],
        Op::ScatterElements(_) => vec![ones(IMAGE), indices(IMAGE), ones(IMAGE)],
        Op::ScatterNd(_) => vec![ones(IMAGE), indices(&[1, 1]), ones(IMAGE)],
        Op::Dequantize(_) => vec![Tensor::zeros(DType::I8, IMAGE), ones(&[])],
        Op::Conv(_) | Op::ConvTranspose(_) => vec![ones(IMAGE), ones(&[1, 1, 1, 1])],
        Op::Where(_) => vec![Tensor::zeros(DType::Bool, IMAGE), ones(IMAGE), ones(IMAGE)],
        _ => vec![ones(IMAGE); *op.arity().start()],
    };
    let args: Vec<usize> = (0..operands.len()).collect();
    let inputs = operands.into_iter().enumerate().map(|(at, tensor)| Input::new(format!("x{at}"), tensor, false));
    Case::new(inputs.collect(), vec![Node::new("y", op, &args)], None)
}
