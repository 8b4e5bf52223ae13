//! When ONNX got each op and attribute, of those that came after opset 11.

use opdiff_oracle::ops::{CoordinateMode, PadMode};
use opdiff_oracle::{DType, Op, Spec};

/// The opset that is written unless a case asks for another, or needs a later one.
pub const USUAL: i64 = 22;
pub const OLDEST: i64 = 11;
/// The newest version of ONNX's ops whose meanings were checked.
pub const NEWEST: i64 = 29;

const KINDS: &[(i64, &str)] = &[
    (12, "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"),
    (14, "HardSwish Trilu"),
    (17, "LayerNormalization"),
    (18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Col2Im Mish"),
    (20, "Gelu GridSample"),
    (21, "GroupNormalization"),
    (23, "Attention RMSNormalization RotaryEmbedding"),
    (24, "Swish"),
    (26, "CumProd"),
    (28, "SwiGLU"),
    (29, "Expm1 GeGLU Log1p LogCumSumExp"),
];

/// The op, the attribute, and the opset from which it may be off its default.
pub const ATTRIBUTES: &[(&str, &str, i64)] = &[
    ("argmax", "select_last_index", 12),
    ("argmin", "select_last_index", 12),
    ("attention", "left_window_size", 25),
    ("attention", "right_window_size", 25),
    ("avg_pool", "dilations", 19),
    ("batch_norm", "training_mode", 15),
    ("cast", "saturate", 19),
    ("dequantize", "axis", 13),
    ("dequantize", "block_size", 21),
    ("gather_nd", "batch_dims", 12),
    ("log_softmax", "axis", 13),
    ("logcumsumexp", "reverse", i64::MAX),
    ("lp_pool", "dilations", 18),
    ("pad", "axes", 18),
    ("quantize", "axis", 13),
    ("quantize", "block_size", 21),
    ("quantize", "output_dtype", 21),
    ("quantize", "saturate", 19),
    ("resize", "antialias", 18),
    ("resize", "axes", 18),
    ("resize", "keep_aspect_ratio_policy", 18),
    ("scatter_elements", "reduction", 18),
    ("scatter_nd", "reduction", 18),
    ("softmax", "axis", 13),
    ("space_to_depth", "mode", 28),
    ("split", "num_outputs", 18),
];

/// The ONNX op that an op becomes.
pub fn kind(op: &Op) -> Option<&'static str> {
    Some(match op {
        Op::IndexSelect(_) => "Gather",
        Op::Flip(_) => "Slice",
        Op::AdaptiveAvgPool(_) => "GlobalAveragePool",
        Op::AddScalar(_) => "Add",
        Op::SubScalar(_) => "Sub",
        Op::MulScalar(_) => "Mul",
        Op::DivScalar(_) => "Div",
        Op::PowScalar(_) => "Pow",
        _ => op.about().onnx?,
    })
}

/// The first opset that can state this op with these attributes.
pub fn first(op: &Op, kind: &str) -> i64 {
    let of_kind = KINDS.iter().find(|(_, kinds)| kinds.split(' ').any(|own| own == kind)).map_or(OLDEST, |row| row.0);
    let stated = ATTRIBUTES.iter().filter(|(name, attr, _)| *name == op.name() && !op.is_default(attr));
    stated.map(|row| row.2).fold(of_kind, i64::max)
}

/// The first opset in which an ONNX op takes this dtype.
fn first_with(kind: &str, dtype: DType) -> i64 {
    use DType::{BF16, Bool, F16, I8, I16, U8, U16};
    match (kind, dtype) {
        (_, BF16) => 22,
        _ if dtype.is_quantized() => 21,
        ("Add" | "Sub" | "Mul" | "Div", I8 | U8 | I16 | U16) | ("CumSum", F16) => 14,
        ("Relu", _) if !dtype.is_float() => 14,
        ("Clip" | "Max" | "Min" | "MaxPool" | "Pow" | "ReduceMax" | "ReduceMin", _) if !dtype.is_float() => 12,
        ("Pad", Bool) => 13,
        ("IsInf", F16) => 20,
        ("QuantizeLinear" | "DequantizeLinear", F16) => 19,
        ("QuantizeLinear" | "DequantizeLinear", I16 | U16) | ("QLinearMatMul", F16) => 21,
        _ => OLDEST,
    }
}

/// The first opset that gives a call on these operands, with this result, the meaning that it has in a case.
pub fn first_for_call(op: &Op, kind: &str, operands: &[&Spec], result: &Spec) -> i64 {
    let is_empty = operands.iter().any(|spec| spec.elements() == 0);
    let by_meaning = match op {
        Op::Remainder(attrs) if !attrs.fmod && result.dtype.is_float() => 28,
        // Earlier ones keep a last window that starts in the padding.
        Op::MaxPool(_) | Op::AvgPool(_) if op.attr("ceil_mode").is_some_and(|on| on == 1) => {
            if drops_a_window(op, &operands[0].shape[2..], &result.shape[2..]) { 22 } else { OLDEST }
        }
        Op::Pad(attrs) if attrs.mode == PadMode::Wrap => 19,
        Op::Resize(attrs) if attrs.coordinate_transformation_mode == CoordinateMode::HalfPixelSymmetric => 19,
        Op::Quantize(_) | Op::Dequantize(_) if operands[1].rank() > 0 => 13,
        Op::Reshape(_) if is_empty => 14,
        _ if kind.starts_with("Reduce") && is_empty => 20,
        _ => OLDEST,
    };
    operands.iter().chain([&result]).map(|spec| first_with(kind, spec.dtype)).fold(by_meaning, i64::max)
}

/// Whether a pooling has fewer windows than rounding their number up gives.
fn drops_a_window(op: &Op, from: &[usize], to: &[usize]) -> bool {
    let entry = |name: &str, at: usize| op.attr(name).and_then(|list| list.get(at)?.as_i64());
    (0..from.len()).any(|at| {
        let padded = from[at] as i64 + entry("pads", at).unwrap_or(0) + entry("pads", from.len() + at).unwrap_or(0);
        let extent = (entry("kernel_shape", at).unwrap_or(1) - 1) * entry("dilations", at).unwrap_or(1) + 1;
        (to[at] as i64 - 1) * entry("strides", at).unwrap_or(1) + extent < padded
    })
}

/// The first opset in which what opdiff has as this attribute is an operand of the ONNX op.
pub fn first_as_operand(kind: &str) -> i64 {
    match kind {
        "ReduceSum" | "Split" | "Squeeze" | "Unsqueeze" => 13,
        _ if kind.starts_with("Reduce") => 18,
        _ => OLDEST,
    }
}

/// The version of the file format that came with an opset.
pub fn ir_version(opset: i64) -> i64 {
    8 + [19, 21, 23, 24, 25, 28].iter().filter(|&&first| opset >= first).count() as i64
}
