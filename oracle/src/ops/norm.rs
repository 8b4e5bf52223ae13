//! Normalization.

use std::ops::Range;

use super::expr::Expr;
use super::record::{Operand, Record, Role};
use crate::primitive::{Fold, Function, Leeway, Relation};
use crate::tensor::attrs::{Domain, attrs};
use crate::tensor::{elements, require, shapes};
use crate::{Invalid, MAX_RANK};

const EPSILON: Domain = Domain::Among(&[1e-6, 1e-3, 1e-12, 0.25]);

const fn norm<A>(record: Record<A>, least_rank: usize) -> Record<A> {
    record.on(Role::Normalized).ranks(least_rank, MAX_RANK).summing()
}

/// The mean over some axes, `x` less that mean, and the variance.
fn moments(x: Expr, axes: impl Iterator<Item = usize> + Clone) -> [Expr; 3] {
    let mean = x.mean(axes.clone());
    let centred = x - mean;
    let count = axes.clone().map(|axis| x.shape()[axis]).product();
    [mean, centred, (centred * centred).mean(axes).variance_about(mean, count)]
}

fn inverse_root(variance: Expr, epsilon: f32) -> Expr {
    (variance + f64::from(epsilon)).function(Function::Rsqrt)
}

/// `normalized·scale + bias`. Many kernels write each step of that to a tensor.
fn affine<'a>(normalized: Expr<'a>, scale: Expr<'a>, bias: Option<Expr<'a>>) -> Result<Expr<'a>, Invalid> {
    let scaled = normalized.may_round() * scale.with_leeway(Leeway::Infinite);
    let y = bias.map_or(scaled, |bias| scaled.may_round() + bias);
    require!(y.shape() == normalized.shape(), "the scale and the bias must broadcast to {:?}", normalized.shape());
    Ok(y)
}

attrs! {
    /// The attributes of `layer_norm` and `rms_norm`.
    pub struct LayerNorm {
        /// The first of the normalized axes, which run to the last.
        axis: i64 = -1 => Domain::Axis,
        /// What is added to the variance.
        epsilon: f32 = 1e-5 => EPSILON,
    }
}

impl LayerNorm {
    fn axes(&self, rank: usize) -> Result<Range<usize>, Invalid> {
        Ok(shapes::axis(self.axis, rank)?..rank)
    }
}

pub(super) const LAYER_NORM: Record<LayerNorm> = norm(
    Record::<LayerNorm>::formula("layer_norm", "x scale bias?", |attrs, args| {
        let [mean, centred, variance] = moments(args[0], attrs.axes(args[0].rank())?);
        let inverse = inverse_root(variance, attrs.epsilon);
        let y = affine(centred * inverse, args[1], args.get(2).copied())?;
        Ok(vec![y, mean.statistic(), inverse.statistic()])
    }),
    1,
)
.onnx("LayerNormalization")
.optional_results()
.gradient_if(|_, result| result == 0)
.drawn(|attrs, dice, x| {
    let normalized = &x.shape[attrs.axes(x.rank()).ok()?];
    let count = 1 + usize::from(dice.chance(70));
    dice.is_telling(elements(normalized)).then(|| vec![Operand::new(normalized, Role::Weight); count])
});

pub(super) const RMS_NORM: Record<LayerNorm> = norm(
    Record::<LayerNorm>::formula("rms_norm", "x scale", |attrs, args| {
        let (x, axes) = (args[0], attrs.axes(args[0].rank())?);
        Ok(vec![affine(x * inverse_root((x * x).mean(axes), attrs.epsilon), args[1], None)?])
    }),
    1,
)
.onnx("RMSNormalization")
.drawn(|attrs, _, x| Some(vec![Operand::new(&x.shape[attrs.axes(x.rank()).ok()?], Role::Weight)]));

/// The operands after `x`, which have one value for each channel, laid along its axis.
fn by_channel<'a>(args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>, Invalid> {
    let shape = args[0].shape();
    require!(shape.len() >= 2, "it takes a batch and channels, not shape {shape:?}");
    require!(
        args[1..].iter().all(|arg| arg.shape()[..] == shape[1..2]),
        "each further operand must have shape [{}]",
        shape[1]
    );
    Ok(args[1..].iter().map(|arg| arg.on_axis(1, shape.len())).collect())
}

/// Normalizes each of `groups` runs of channels in each image.
fn grouped<'a>(args: &[Expr<'a>], groups: Option<usize>, epsilon: f32) -> Result<Vec<Expr<'a>>, Invalid> {
    let (weights, shape) = (by_channel(args)?, args[0].shape());
    let groups = groups.unwrap_or(shape[1].max(1));
    require!(shape[1].is_multiple_of(groups), "{} channels do not fall into {groups} groups", shape[1]);
    let runs = args[0].reshape(&[shape[0], groups, shape[1..].iter().product::<usize>() / groups]);
    let [_, centred, variance] = moments(runs, 2..3);
    Ok(vec![affine((centred * inverse_root(variance, epsilon)).reshape(&shape), weights[0], Some(weights[1]))?])
}

attrs! {
    /// The attributes of `group_norm`.
    pub struct GroupNorm {
        /// The number of groups that the channels fall into.
        num_groups: i64 = 1,
        /// What is added to the variance.
        epsilon: f32 = 1e-5 => EPSILON,
    } requires num_groups
}

pub(super) const GROUP_NORM: Record<GroupNorm> = norm(
    Record::<GroupNorm>::formula("group_norm", "x scale bias", |attrs, args| {
        grouped(args, Some(shapes::count("num_groups", attrs.num_groups, 1)?), attrs.epsilon)
    }),
    2,
)
.onnx("GroupNormalization")
.drawn(|attrs, dice, x| {
    attrs.num_groups = dice.divisor(x.shape[1]) as i64;
    dice.is_telling(elements(&x.shape[1..]) / attrs.num_groups as usize)
        .then(|| vec![Operand::new(&x.shape[1..2], Role::Weight); 2])
});

attrs! {
    /// The attributes of `instance_norm`.
    pub struct InstanceNorm {
        /// What is added to the variance.
        epsilon: f32 = 1e-5 => EPSILON,
    }
}

pub(super) const INSTANCE_NORM: Record<InstanceNorm> = norm(
    Record::<InstanceNorm>::formula("instance_norm", "x scale bias", |attrs, args| grouped(args, None, attrs.epsilon)),
    3,
)
.onnx("InstanceNormalization")
.drawn(|_, dice, x| {
    dice.is_telling(elements(&x.shape[2..])).then(|| vec![Operand::new(&x.shape[1..2], Role::Weight); 2])
});

attrs! {
    /// The attributes of `batch_norm`.
    pub struct BatchNorm {
        /// What is added to the variance.
        epsilon: f32 = 1e-5 => EPSILON,
        /// The share of the running mean and variance that stays.
        momentum: f32 = 0.9 => Domain::Among(&[0.5, 0.99, 0.1]),
        /// Whether the batch's own mean and variance are used. The updated running ones are then further results.
        training_mode: bool = false,
    }
}

pub(super) const BATCH_NORM: Record<BatchNorm> = norm(
    Record::<BatchNorm>::formula("batch_norm", "x scale bias mean variance", |attrs, args| {
        let (x, given, kept) = (args[0], by_channel(args)?, f64::from(attrs.momentum));
        let others = (0..x.rank()).filter(|&axis| axis != 1);
        let [mean, centred, variance] =
            if attrs.training_mode { moments(x, others) } else { [given[2], x - given[2], given[3]] };
        let y = affine(centred * inverse_root(variance, attrs.epsilon), given[0], Some(given[1]))?;
        if !attrs.training_mode {
            return Ok(vec![y]);
        }
        let running = [(3, mean), (4, variance)]
            .map(|(arg, own)| (args[arg] * kept + own.reshape(&args[arg].shape()) * (1.0 - kept)).stop_gradient());
        Ok(vec![y, running[0], running[1]])
    }),
    2,
)
.onnx("BatchNormalization")
.optional_results()
.gradient_if(|_, result| result == 0)
.drawn(|attrs, dice, x| {
    let roles = [Role::Weight, Role::Weight, Role::Weight, Role::Fraction];
    (!attrs.training_mode || dice.is_telling(x.shape[0] * elements(&x.shape[2..])))
        .then(|| roles.map(|role| Operand::new(&x.shape[1..2], role)).to_vec())
});

attrs! {
    /// The attributes of `lp_norm`.
    pub struct LpNorm {
        /// The axis that is normalized.
        axis: i64 = -1 => Domain::Axis,
        /// The order of the norm: 1 or 2.
        p: i64 = 2 => Domain::Among(&[1.0]),
    }
}

pub(super) const LP_NORM: Record<LpNorm> = norm(
    Record::<LpNorm>::formula("lp_norm", "x", |attrs, args| {
        let (x, axis) = (args[0], shapes::axis(attrs.axis, args[0].rank())?);
        require!(matches!(attrs.p, 1 | 2), "p is {}, and must be 1 or 2", attrs.p);
        let total = if attrs.p == 1 { x.abs() } else { x * x }.fold(Fold::Sum, [axis]);
        let norm = if attrs.p == 1 { total } else { total.function(Function::Sqrt) };
        // A kernel for any `p` takes powers.
        let norm = norm.rounded(4).may_round();
        Ok(vec![(x / norm).unless(norm.is(Relation::Equal, 0.0), 0.0)])
    }),
    1,
)
.onnx("LpNormalization")
.drawn(|attrs, dice, x| dice.is_telling(x.shape[shapes::axis(attrs.axis, x.rank()).ok()?]).then(Vec::new));
