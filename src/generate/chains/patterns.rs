//! The chains, each as the ops that an exporter writes for it.

use std::f64::consts::{FRAC_2_PI, SQRT_2};
use std::ops::RangeInclusive;

use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::{DType, MAX_RANK, json};

type AddNodes = fn(&mut Builder, Value) -> Option<Value>;
type Needs = &'static [&'static [&'static str]];

#[derive(Debug)]
pub(in crate::generate) struct Pattern {
    /// The ops that a case must be able to hold: of each list, one. That of the first decides the data's shape.
    pub needs: Needs,
    pub(super) ranks: RangeInclusive<usize>,
    pub(super) role: Role,
    pub(super) build: AddNodes,
}

const WINDOWS: &[&str] = &["conv", "max_pool", "avg_pool"];
const CONVS: &[&str] = &["conv", "conv", "conv", "conv_transpose"];
const PRODUCTS: &[&str] = &["matmul", "matmul", "gemm", "linear"];
const ACTIVATIONS: &[&str] =
    &["relu", "relu", "clip", "leaky_relu", "sigmoid", "tanh", "hard_sigmoid", "hard_swish", "gelu", "elu", "softplus"];
#[rustfmt::skip]
const QUANTIZED: &[&str] = &[
    "conv", "matmul", "max_pool", "avg_pool", "add", "mul", "relu", "clip", "sigmoid", "softmax", "reshape", "permute",
    "concat", "resize", "gather", "global_avg_pool",
];
const TRANSPOSED: &[&str] =
    &["matmul", "matmul", "softmax", "sum", "max", "pad", "slice", "concat", "tile", "resize", "add", "argmax"];
const ANY: RangeInclusive<usize> = 0..=MAX_RANK;
const ROWS: RangeInclusive<usize> = 1..=4;

const fn pattern(needs: Needs, ranks: RangeInclusive<usize>, role: Role, build: AddNodes) -> Pattern {
    Pattern { needs, ranks, role, build }
}

pub(in crate::generate) const PATTERNS: &[Pattern] = &[
    pattern(&[WINDOWS, &["pad"]], 3..=5, Role::Compared, padded_window),
    pattern(&[CONVS, &["batch_norm", "mul", "add", "relu"]], 3..=5, Role::Any, convolution_block),
    pattern(&[PRODUCTS, &["add", "mul"]], 2..=4, Role::Any, dense_block),
    pattern(&[&["mean"], &["sub"], &["mul"], &["add"], &["sqrt"], &["div"]], ROWS, Role::Normalized, layer_norm),
    pattern(&[&["mean"], &["mul"], &["add"], &["sqrt"], &["div"]], ROWS, Role::Normalized, rms_norm),
    pattern(&[&["erf"], &["mul"], &["add"]], ROWS, Role::Dividend, gelu),
    pattern(&[&["tanh"], &["mul"], &["add"]], ROWS, Role::Dividend, gelu_by_tanh),
    pattern(&[&["sigmoid", "hard_sigmoid"], &["mul"]], ANY, Role::Dividend, gated),
    pattern(&[&["exp"], &["max"], &["sub"], &["sum"], &["div"]], ROWS, Role::Dividend, softmax),
    pattern(&[&["matmul"], &["softmax"], &["permute"], &["mul"]], 2..=4, Role::Weight, attention),
    pattern(&[QUANTIZED, &["quantize"], &["dequantize"]], 1..=4, Role::Dividend, quantized),
    pattern(&[TRANSPOSED, &["permute"]], 2..=5, Role::Any, transposed),
    pattern(&[&["cast"]], ANY, Role::Any, casts),
    pattern(&[&["mul"], &["div"]], ANY, Role::Any, times_a_ratio),
    pattern(&[&["add", "mul"], &["sub", "div"]], ANY, Role::Dividend, folded_constants),
    pattern(&[&["relu", "clip"], &["clip", "maximum"]], ANY, Role::Compared, limits),
];

/// Each with an op that it needs.
pub(super) const IDENTITIES: &[(&str, AddNodes)] = &[
    ("mul", |b, x| b.with_literal("mul", x, 1.0)),
    ("add", |b, x| b.with_literal("add", x, 0.0)),
    ("sub", |b, x| b.by_literal("sub", x, 0.0)),
    ("div", |b, x| b.by_literal("div", x, 1.0)),
    ("cast", |b, x| b.op_with("cast", &[x], json!({"to": b.dtype(x)}))),
    ("neg", |b, x| b.op("neg", &[x]).and_then(|negated| b.op("neg", &[negated]))),
    ("reshape", |b, x| b.op_with("reshape", &[x], json!({"shape": b.shape(x)}))),
    ("expand", |b, x| b.op_with("expand", &[x], json!({"shape": b.shape(x)}))),
    ("concat", |b, x| b.op("concat", &[x])),
];

fn last_axis(b: &Builder, x: Value) -> Option<usize> {
    b.spec(x).rank().checked_sub(1)
}

fn activation(b: &mut Builder, x: Value) -> Option<Value> {
    b.drawn_op(ACTIVATIONS, x)
}

/// A scale or a bias along an axis.
fn affine(b: &mut Builder, op: &str, x: Value, axis: usize) -> Option<Value> {
    let operand = b.along(x, axis, Role::Weight)?;
    b.either_way(op, x, operand)
}

fn scale_and_bias(b: &mut Builder, x: Value, axis: usize, percent: usize) -> Value {
    ["mul", "add"].into_iter().fold(x, |x, op| b.perhaps(percent, x, |b, x| affine(b, op, x, axis)))
}

/// A pad that a window op could do itself. A near miss has another mode or value, or crops.
fn padded_window(b: &mut Builder, x: Value) -> Option<Value> {
    let rank = b.spec(x).rank();
    let padded = b.attempt(25, |b| b.drawn_op(&["pad"], x)).or_else(|| {
        let margin = |at: usize| if at % rank < 2 { 0 } else { b.draw.pick(&[0, 1, 1, 2]) };
        let pads: Vec<usize> = (0..2 * rank).map(margin).collect();
        b.op_with("pad", &[x], json!({"pads": pads}))
    })?;
    b.drawn_op(WINDOWS, padded)
}

fn convolution_block(b: &mut Builder, x: Value) -> Option<Value> {
    let x = b.perhaps(15, x, |b, x| affine(b, "mul", x, 1));
    let convolved = b.drawn_op(CONVS, x)?;
    let y = b.perhaps(45, convolved, |b, y| b.drawn_op(&["batch_norm"], y));
    let y = scale_and_bias(b, y, 1, 40);
    Some(b.perhaps(60, y, activation)).filter(|&y| y != convolved)
}

fn dense_block(b: &mut Builder, x: Value) -> Option<Value> {
    let x = b.perhaps(20, x, |b, x| b.with_literal("mul", x, 0.25));
    let product = b.drawn_op(PRODUCTS, x)?;
    let y = b.perhaps(20, product, |b, y| b.by_literal("div", y, 8.0));
    let axis = last_axis(b, y)?;
    let y = b.perhaps(15, y, |b, y| affine(b, "mul", y, axis));
    let y = b.perhaps(80, y, |b, y| affine(b, "add", y, axis));
    Some(b.perhaps(45, y, activation)).filter(|&y| y != product)
}

/// The last axis, or in a near miss others, as the attributes of a reduction.
fn normalized_axes(b: &mut Builder, x: Value) -> serde_json::Value {
    let rank = b.spec(x).rank() as i64;
    let axes = match b.draw.below(10) {
        0 => vec![b.draw.signed(0, rank - 1)],
        1 if rank > 1 => vec![-2, -1],
        2 | 3 => vec![rank - 1],
        _ => vec![-1],
    };
    json!({"axes": axes})
}

/// A whole power, as one op or as products.
fn power(b: &mut Builder, x: Value, exponent: usize) -> Option<Value> {
    b.attempt(65, |b| b.op_with("pow_scalar", &[x], json!({"value": exponent})))
        .or_else(|| (1..exponent).try_fold(x, |product, _| b.either_way("mul", product, x)))
}

fn over_its_root_mean_square(b: &mut Builder, x: Value, axes: serde_json::Value) -> Option<Value> {
    let squares = power(b, x, 2)?;
    let (mean, epsilon) = (b.op_with("mean", &[squares], axes)?, b.draw.pick(&[1e-5, 1e-3, 0.25]));
    let shifted = b.with_literal("add", mean, epsilon)?;
    let root = b.op("sqrt", &[shifted])?;
    let y = b.op("div", &[x, root])?;
    Some(scale_and_bias(b, y, last_axis(b, y)?, 80))
}

fn layer_norm(b: &mut Builder, x: Value) -> Option<Value> {
    // A residual sum in front is fused too.
    let x = b.perhaps(25, x, |b, x| b.drawn_op(&["add"], x));
    let axes = normalized_axes(b, x);
    let mean = b.op_with("mean", &[x], axes.clone())?;
    let centred = b.op("sub", &[x, mean])?;
    let axes = if b.draw.chance(15) { normalized_axes(b, x) } else { axes };
    over_its_root_mean_square(b, centred, axes)
}

fn rms_norm(b: &mut Builder, x: Value) -> Option<Value> {
    let axes = normalized_axes(b, x);
    over_its_root_mean_square(b, x, axes)
}

/// `x·(1 + curve)/2`, with the half in any of its places.
fn half_times_one_plus(b: &mut Builder, x: Value, curve: Value) -> Option<Value> {
    let mut factors = [x, b.with_literal("add", curve, 1.0)?, b.literal(x, 0.5)?];
    b.draw.shuffle(&mut factors);
    let pair = b.op("mul", &factors[..2])?;
    b.either_way("mul", pair, factors[2])
}

fn gelu(b: &mut Builder, x: Value) -> Option<Value> {
    let x = b.perhaps(30, x, |b, x| affine(b, "add", x, last_axis(b, x)?));
    let scaled =
        b.attempt(70, |b| b.by_literal("div", x, SQRT_2)).or_else(|| b.with_literal("mul", x, 1.0 / SQRT_2))?;
    let curve = b.op("erf", &[scaled])?;
    half_times_one_plus(b, x, curve)
}

fn gelu_by_tanh(b: &mut Builder, x: Value) -> Option<Value> {
    let cube = power(b, x, 3)?;
    let term = b.with_literal("mul", cube, 0.044715)?;
    let sum = b.either_way("add", x, term)?;
    let scaled = b.with_literal("mul", sum, FRAC_2_PI.sqrt())?;
    let curve = b.op("tanh", &[scaled])?;
    half_times_one_plus(b, x, curve)
}

/// Swish and its kin: `x` times a gate of `x`.
fn gated(b: &mut Builder, x: Value) -> Option<Value> {
    let scaled = b.perhaps(50, x, |b, x| b.with_literal("mul", x, 1.702));
    let gate = b.drawn_op(&["sigmoid", "sigmoid", "hard_sigmoid"], scaled)?;
    b.either_way("mul", x, gate)
}

fn softmax(b: &mut Builder, x: Value) -> Option<Value> {
    let axes = normalized_axes(b, x);
    let most = b.op_with("max", &[x], axes.clone())?;
    let shifted = b.op("sub", &[x, most])?;
    let powers = b.op("exp", &[shifted])?;
    let axes = if b.draw.chance(15) { normalized_axes(b, x) } else { axes };
    let total = b.op_with("sum", &[powers], axes)?;
    b.op("div", &[powers, total])
}

fn attention(b: &mut Builder, q: Value) -> Option<Value> {
    let (dtype, mut shape) = (b.dtype(q), b.shape(q));
    let rank = shape.len();
    shape[rank - 2] = b.short();
    if rank > 2 && b.draw.chance(15) {
        shape[rank - 3] = 1;
    }
    let [k, v] = [b.operand(dtype, &shape, Role::Weight)?, b.operand(dtype, &shape, Role::Weight)?];
    let perm: Vec<usize> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
    let turned = b.op_with("permute", &[k], json!({"perm": perm}))?;
    let scale = 1.0 / (shape[rank - 1].max(1) as f64).sqrt();
    let scaled = b.perhaps(30, q, |b, q| b.with_literal("mul", q, scale));
    let scores = b.op("matmul", &[scaled, turned])?;
    let scores = if scaled == q { b.with_literal("mul", scores, scale)? } else { scores };
    let scores = b.perhaps(50, scores, |b, scores| affine(b, "add", scores, rank - 1));
    let axis = if b.draw.chance(15) { -2 } else { -1 };
    let weights = b.op_with("softmax", &[scores], json!({"axis": axis}))?;
    b.op("matmul", &[weights, v])
}

/// A scale that is a power of two, so that the levels of a result can be judged, and a zero point.
fn quantization(b: &mut Builder, float: DType, levels: DType) -> Option<[Value; 2]> {
    let middle = if levels == DType::U8 { 128.0 } else { 0.0 };
    let (scale, zero) = (b.draw.pick(&[0.03125, 0.125, 0.5, 1.0]), b.draw.pick(&[0.0, 0.0, -3.0, 100.0, -128.0]));
    Some([b.numbers(float, &[], &[scale])?, b.numbers(levels, &[], &[middle + zero])?])
}

fn round_trip(b: &mut Builder, x: Value, [scale, zero]: [Value; 2]) -> Option<Value> {
    let levels = b.op("quantize", &[x, scale, zero])?;
    b.op("dequantize", &[levels, scale, zero])
}

/// An op between quantizations, which an optimizer moves through it or folds into it.
fn quantized(b: &mut Builder, x: Value) -> Option<Value> {
    let (op, generator) = (b.rules.op.name(), b.generator);
    let levels = b.draw.among([DType::U8, DType::I8].into_iter().filter(|&dtype| generator.has_dtype(dtype)))?;
    let first = quantization(b, b.dtype(x), levels)?;
    let x = round_trip(b, x, first)?;
    let y = match op {
        "add" | "mul" | "matmul" => {
            let own = b.shape(x);
            let shape = if op == "matmul" { &[*own.last()?, b.short()] } else { &own[..] };
            let (other, own) = (b.operand(b.dtype(x), shape, Role::Dividend)?, quantization(b, b.dtype(x), levels)?);
            round_trip(b, other, own).and_then(|other| b.op(op, &[x, other]))
        }
        _ => b.drawn_op(&[op], x),
    }?;
    Some(b.perhaps(80, y, |b, y| {
        let second = if b.draw.chance(50) { first } else { quantization(b, b.dtype(y), levels)? };
        round_trip(b, y, second)
    }))
}

/// An op between a transpose and the one that undoes it, which an optimizer pushes through the op.
fn transposed(b: &mut Builder, x: Value) -> Option<Value> {
    let (op, mut perm) = (b.rules.op.name(), (0..b.spec(x).rank()).collect::<Vec<_>>());
    b.draw.shuffle(&mut perm);
    let turned = b.op_with("permute", &[x], json!({"perm": perm}))?;
    let y = b.drawn_op(&[op], turned)?;
    let back: Vec<_> = (0..perm.len()).map(|axis| perm.iter().position(|&from| from == axis)).collect();
    Some(b.perhaps(70, y, |b, y| b.op_with("permute", &[y], json!({"perm": back}))))
}

/// There and back again. Only a way through a wider type may be dropped.
fn casts(b: &mut Builder, x: Value) -> Option<Value> {
    let there = b.drawn_op(&["cast"], x)?;
    let there = b.perhaps(30, there, |b, y| b.drawn_op(&["relu", "permute", "reshape", "neg"], y));
    b.op_with("cast", &[there], json!({"to": b.dtype(x)}))
}

/// `x·(c/d)`, which with `c` = 1 becomes a division.
fn times_a_ratio(b: &mut Builder, x: Value) -> Option<Value> {
    let numerator = b.draw.pick(&[1.0, 1.0, 2.0]);
    let (numerator, axis) = (b.literal(x, numerator)?, b.spec(x).rank().saturating_sub(1));
    let number = b.draw.pick(&[1.0, 4.0, 3.0]);
    let denominator = if b.draw.chance(50) { b.literal(x, number) } else { b.along(x, axis, Role::Divisor) }?;
    let ratio = b.op("div", &[numerator, denominator])?;
    b.either_way("mul", x, ratio)
}

/// Several steps by constants, which fold into one.
fn folded_constants(b: &mut Builder, x: Value) -> Option<Value> {
    (0..b.draw.between(2, 4)).try_fold(x, |x, _| {
        let (op, number) =
            (b.draw.pick(&["add", "sub", "mul", "div"]), b.draw.pick(&[1.0, -1.0, 2.0, 0.5, 3.0, -0.25]));
        if op == "div" { b.by_literal(op, x, number) } else { b.with_literal(op, x, number) }
    })
}

/// Limits in a row, which fold into one clip.
fn limits(b: &mut Builder, x: Value) -> Option<Value> {
    (0..b.draw.between(2, 3)).try_fold(x, |x, _| {
        let (op, limit) =
            (b.draw.pick(&["relu", "clip", "clip", "maximum", "minimum"]), b.draw.pick(&[0.0, 6.0, -1.0, 1.0]));
        if matches!(op, "relu" | "clip") { b.drawn_op(&[op], x) } else { b.with_literal(op, x, limit) }
    })
}
