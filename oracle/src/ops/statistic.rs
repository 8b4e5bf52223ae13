//! Reductions that are more than one fold.

use super::expr::Expr;
use super::record::{Record, Role};
use crate::bound::Extreme;
use crate::feature::keywords::AutoPad;
use crate::primitive::{AvgPool, Fold, Function, Primitive, Reduce, Relation, Scan};
use crate::tensor::attrs::{NoAttrs, attrs};
use crate::tensor::{require, shapes};
use crate::{Invalid, MAX_RANK, Shape};

type Plain = Record<NoAttrs>;

fn reduced_axes(stated: Option<&[i64]>, x: Expr) -> Result<Shape, Invalid> {
    shapes::axes(stated.filter(|axes| !axes.is_empty()), x.rank())
}

attrs! {
    /// The attributes of `variance`.
    pub struct Variance {
        /// The axes to reduce. Left out or empty, all.
        axes: Option<Vec<i64>> = None => Domain::Axes,
        /// Whether they stay, with length 1.
        keepdims: bool = true,
        /// What is taken off the count of elements that the sum of squares is divided by.
        correction: i64 = 0 => Domain::Among(&[1.0]),
    }
}

pub(super) const VARIANCE: Record<Variance> = Record::<Variance>::formula("variance", "x", |attrs, args| {
    let (axes, shape) = (reduced_axes(attrs.axes.as_deref(), args[0])?, args[0].shape());
    let count: usize = axes.iter().map(|&axis| shape[axis]).product();
    let freedom = count.saturating_sub(shapes::count("correction", attrs.correction, 0)?);
    require!(freedom > 0, "{count} elements have no variance with a correction of {}", attrs.correction);
    let mean = args[0].mean(axes);
    let centred = args[0] - mean;
    let reduce = Reduce { axes: attrs.axes.clone(), keepdims: attrs.keepdims };
    Ok(vec![((centred * centred).reduce(Fold::Sum, &reduce) / freedom as f64).variance_about(mean, 2 * count)])
})
.on(Role::Normalized)
.summing()
.drawn(|attrs, dice, x| {
    let axes = shapes::axes(attrs.axes.as_deref(), x.rank()).ok()?;
    dice.is_telling(axes.iter().map(|&axis| x.shape[axis]).product()).then(Vec::new)
});

pub(super) const L1: Record<Reduce> =
    Record::<Reduce>::map("l1", |attrs, x| x.abs().reduce(Fold::Sum, attrs)).onnx("ReduceL1").on(Role::Any).summing();

/// A kernel may take a root for each axis, or scale its terms.
pub(super) const L2: Record<Reduce> =
    Record::<Reduce>::map("l2", |attrs, x| (x * x).reduce(Fold::Sum, attrs).rounded(4).function(Function::Sqrt))
        .onnx("ReduceL2")
        .on(Role::Dividend)
        .summing();

pub(super) const SUM_SQUARE: Record<Reduce> =
    Record::<Reduce>::map("sum_square", |attrs, x| (x * x).reduce(Fold::Sum, attrs))
        .onnx("ReduceSumSquare")
        .on(Role::Dividend)
        .summing();

pub(super) const LOG_SUM: Record<Reduce> =
    Record::<Reduce>::map("log_sum", |attrs, x| x.reduce(Fold::Sum, attrs).may_round().function(Function::Log))
        .onnx("ReduceLogSum")
        .on(Role::Positive)
        .summing();

/// What to take off before `exp`, so that it cannot overflow: the maximum over the axes, if that is finite.
fn shift(x: Expr, axes: Shape) -> Expr {
    let top = x.stop_gradient().fold(Fold::Extreme(Extreme::Max), axes);
    top.unless(top.abs().is(Relation::Equal, f64::INFINITY), 0.0)
}

pub(super) const LOGSUMEXP: Record<Reduce> = Record::<Reduce>::formula("logsumexp", "x", |attrs, args| {
    // A backward pass may take the stored result off instead, which is about as large and is rounded.
    let top = shift(args[0], reduced_axes(attrs.axes.as_deref(), args[0])?).rounded(1).may_round();
    let log = (args[0] - top).function(Function::Exp).reduce(Fold::Sum, attrs).function(Function::Log);
    Ok(vec![log + top.reshape(&log.shape())])
})
.onnx("ReduceLogSumExp")
.on(Role::Logit)
.summing();

attrs! {
    /// The attributes of `logcumsumexp`.
    pub struct LogScan {
        /// The axis to run along.
        axis: i64 = 0 => Domain::Axis,
        /// Whether it runs from the end.
        reverse: bool = false,
    }
}

pub(super) const LOGCUMSUMEXP: Record<LogScan> = Record::<LogScan>::formula("logcumsumexp", "x", |attrs, args| {
    // A NaN or an infinity must not reach the results before it.
    let finite = args[0].unless(args[0].abs().is(Relation::Less, f64::INFINITY).not(), f64::NEG_INFINITY);
    let top = shift(finite, Shape::from_slice(&[shapes::axis(attrs.axis, args[0].rank())?]));
    // As for `logsumexp`, a backward pass may take the stored result off instead.
    let top = top.rounded(1).may_round();
    let running = Primitive::Scan(false, Scan { axis: attrs.axis, exclusive: false, reverse: attrs.reverse });
    Ok(vec![(args[0] - top).function(Function::Exp).apply(running).function(Function::Log) + top])
})
.onnx("LogCumSumExp")
.on(Role::Weight)
.summing()
.ranks(1, MAX_RANK);

fn globally(x: Expr, fold: Fold) -> Result<Vec<Expr>, Invalid> {
    require!(x.rank() > 2, "it takes a batch, channels and more axes, not shape {:?}", x.shape());
    Ok(vec![x.fold(fold, 2..x.rank())])
}

pub(super) const GLOBAL_AVG_POOL: Plain =
    Plain::formula("global_avg_pool", "x", |_, args| globally(args[0], Fold::Mean))
        .onnx("GlobalAveragePool")
        .summing()
        .ranks(3, 5);

pub(super) const GLOBAL_MAX_POOL: Plain =
    Plain::formula("global_max_pool", "x", |_, args| globally(args[0], Fold::Extreme(Extreme::Max)))
        .onnx("GlobalMaxPool")
        .on(Role::Compared)
        .ranks(3, 5);

attrs! {
    /// The attributes of `lp_pool`.
    pub struct LpPool {
        /// The taps of a window along each spatial axis.
        kernel_shape: Vec<i64> = Vec::new() => Domain::Lengths,
        /// The steps between windows. Left out, 1.
        strides: Option<Vec<i64>> = None,
        /// The zeros before each spatial axis, then after each. Left out, none.
        pads: Option<Vec<i64>> = None,
        /// The steps between taps. Left out, 1.
        dilations: Option<Vec<i64>> = None,
        /// Padding worked out from the lengths.
        auto_pad: AutoPad = AutoPad::NotSet,
        /// The order of the norm.
        p: i64 = 2 => Domain::Among(&[1.0, 3.0]),
    } requires kernel_shape
}

pub(super) const LP_POOL: Record<LpPool> = Record::<LpPool>::formula("lp_pool", "x", |attrs, args| {
    let LpPool { kernel_shape, strides, pads, dilations, auto_pad, p } = attrs.clone();
    let (p, taps) = (shapes::count("p", p, 1)? as f64, kernel_shape.iter().map(|&len| len as f64).product::<f64>());
    let pool = AvgPool { kernel_shape, strides, pads, dilations, auto_pad, ceil_mode: false, count_include_pad: true };
    let total = args[0].abs().with(Primitive::Function(Function::Pow), p).apply(Primitive::AvgPool(pool)) * taps;
    Ok(vec![total.with(Primitive::Function(Function::Pow), 1.0 / p)])
})
.onnx("LpPool")
.on(Role::Divisor)
.summing()
.ranks(3, 5)
.drawn(|attrs, dice, x| {
    let mut each = |least: usize, count: fn(usize) -> usize| -> Vec<i64> {
        x.shape[2..].iter().map(|&len| (least + dice.below(count(len))) as i64).collect()
    };
    (attrs.kernel_shape, attrs.strides, attrs.dilations) =
        (each(1, |len| len.min(4)), Some(each(1, |_| 3)), Some(each(1, |len| 1 + usize::from(len > 4))));
    attrs.pads = (attrs.auto_pad == AutoPad::NotSet)
        .then(|| attrs.kernel_shape.repeat(2).iter().map(|&len| dice.below(len as usize / 2 + 1) as i64).collect());
    Some(Vec::new())
});
