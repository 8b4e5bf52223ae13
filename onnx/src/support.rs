//! The cases that ONNX can state.

use opdiff_oracle::{DType, Family, Feature, Op, OpSupport, Support, json};
use serde_json::Value as Json;

use crate::{opsets, variants};

/// Where an ONNX op allows less than opdiff's.
fn limits(op: &Op, newest: i64) -> Json {
    let floats = ["f16", "bf16", "f32", "f64"];
    let with = |integers: &[&'static str]| json!({"dtypes": ([&floats, integers].concat())});
    match op {
        Op::Resize(_) => json!({"mode": ["nearest", "linear", "cubic"]}),
        Op::AdaptiveAvgPool(_) => json!({"output_size": [1]}),
        Op::Remainder(_) if newest < 28 => {
            json!({"any_of": [{"fmod": [1]}, {"with": ["integer_math"], "dtypes": INTEGERS}]})
        }
        // ONNX's reference code refuses to mirror an axis more than once.
        Op::Pad(_) => json!({"any_of": [{"mode": ["constant", "edge", "wrap"]}, {"without": ["wide_pads"]}]}),
        Op::Permute(_) => json!({"without": ["negative_axis"]}),
        Op::GatherNd(_) | Op::ScatterNd(_) => json!({"index_dtypes": ["i64"]}),
        // A zero point for i32 must be 0.
        Op::Dequantize(_) => json!({
            "dtypes": ["f32", "f16", "bf16"], "any_of": [{"index_dtypes": ["i8", "u8", "i16", "u16"]}, {"without": ["bias"]}],
        }),
        Op::Quantize(_) => json!({"dtypes": ["f32", "f16", "bf16"]}),
        Op::DynamicQuantize(_) | Op::Celu(_) => json!({"dtypes": ["f32"]}),
        // Their statistics are taken in f32, whatever the dtype.
        Op::LayerNorm(_) | Op::RmsNorm(_) | Op::GroupNorm(_) => json!({"dtypes": ["f32", "f16", "bf16"]}),
        // The functions that define them have constants in f32.
        Op::HardSwish(_) | Op::Gelu(_) | Op::Attention(_) => json!({"dtypes": ["f32", "f16", "bf16"]}),
        Op::RotaryEmbedding(_) => json!({"dtypes": ["f32", "f16", "bf16"]}),
        Op::TopK(_) => json!({"without": ["empty"]}),
        Op::Sum(_) | Op::Prod(_) | Op::Cumsum(_) | Op::Cumprod(_) => with(&["i32", "i64", "u32", "u64"]),
        Op::Max(_) | Op::Min(_) => with(&["i8", "u8", "i32", "i64", "u32", "u64"]),
        Op::Neg(_) => with(&["i8", "i16", "i32", "i64"]),
        Op::BitShift(_) => json!({"dtypes": ["u8", "u16", "u32", "u64"]}),
        _ => json!({}),
    }
}

const INTEGERS: [&str; 8] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"];

fn both<T: PartialEq>(own: &mut Option<Vec<T>>, other: Option<Vec<T>>) {
    match (own, other) {
        (Some(own), Some(other)) => own.retain(|item| other.contains(item)),
        (own @ None, other) => *own = other,
        _ => {}
    }
}

/// Narrows `own` to what `standard` allows too.
fn restrict(own: &mut OpSupport, standard: OpSupport) {
    both(&mut own.dtypes, standard.dtypes);
    both(&mut own.index_dtypes, standard.index_dtypes);
    own.without.extend(standard.without);
    own.with.extend(standard.with);
    for (name, values) in standard.attrs {
        own.attrs.entry(name).and_modify(|own| own.retain(|value| values.contains(value))).or_insert(values);
    }
    let inner = std::mem::replace(&mut own.any_of, standard.any_of);
    match own.any_of.len() {
        0 => own.any_of = inner,
        _ => own.any_of.iter_mut().for_each(|option| option.any_of.clone_from(&inner)),
    }
}

/// Gives `support` every op that ONNX has up to the opset `newest`, within the limits of the standard and its own,
/// and the variants that a model can have.
///
/// `dtypes` gives those that a runtime has for the ONNX op of a name, where that is known. With none, the op is left out.
pub fn complete(support: &mut Support, newest: i64, dtypes: impl Fn(&str) -> Option<Vec<DType>>) {
    let mut own = std::mem::take(&mut support.ops);
    for op in Op::NAMES.iter().flat_map(|name| Op::named(name)).filter(|op| op.family() != Family::Formula) {
        let Some(kind) = opsets::kind(&op).filter(|kind| opsets::first(&op, kind) <= newest) else { continue };
        let mut standard: OpSupport = serde_json::from_value(limits(&op, newest)).expect("the limits are well formed");
        for (_, attr, _) in opsets::ATTRIBUTES.iter().filter(|row| row.0 == op.name() && row.2 > newest) {
            standard.attrs.insert((*attr).to_owned(), op.attr(attr).into_iter().collect());
        }
        both(&mut standard.dtypes, dtypes(kind));
        let mut allowed = own.remove(op.name()).unwrap_or_default();
        restrict(&mut allowed, standard);
        if allowed.dtypes.as_ref().is_none_or(|dtypes| !dtypes.is_empty()) {
            support.ops.insert(op.name().to_owned(), allowed);
        }
    }
    support.also.extend([Feature::InnerOutput, Feature::IntegerMath, Feature::Blocked]);
    variants::declare(support, newest);
}
