//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::expr::Expr;
use super::record::{Operand, Record, Role};
use crate::MAX_RANK;
use crate::primitive::{Function, Leeway, Primitive, Relation};
use crate::tensor::attrs::{NoAttrs, attrs};
use crate::tensor::names::keywords;
use crate::tensor::{require, shapes};

type Plain = Record<NoAttrs>;

pub(super) const SIGMOID: Plain =
    Plain::primitive("sigmoid", "x", |_| Primitive::Function(Function::Sigmoid)).onnx("Sigmoid").on(Role::Argument);
pub(super) const SOFTPLUS: Plain =
    Plain::primitive("softplus", "x", |_| Primitive::Function(Function::Softplus)).onnx("Softplus").on(Role::Argument);
pub(super) const RELU: Plain = Plain::map("relu", |_, x| x.unless(x.below(0.0, 1.0), 0.0)).onnx("Relu");

attrs! {
    /// The attributes of `leaky_relu`.
    pub struct LeakyRelu {
        /// The slope below zero.
        alpha: f32 = 0.01 => Domain::Among(&[0.1, 0.2, 0.5, 2.0, -0.5]),
    }
}

pub(super) const LEAKY_RELU: Record<LeakyRelu> =
    Record::<LeakyRelu>::map("leaky_relu", |attrs, x| x.unless(x.below(0.0, 1.0), x * f64::from(attrs.alpha)))
        .onnx("LeakyRelu");

keywords! {
    /// What stands for the normal distribution in `gelu`.
    pub enum Approximation {
        /// The distribution itself.
        None = "none",
        /// A `tanh` of a cubic.
        Tanh = "tanh",
    }
}

attrs! {
    /// The attributes of `gelu`.
    pub struct Gelu {
        /// Which of the two forms it is.
        approximate: Approximation = Approximation::None,
    }
}

fn gelu<'a>(attrs: &Gelu, x: Expr<'a>) -> Expr<'a> {
    let step = match attrs.approximate {
        Approximation::None => (x * FRAC_1_SQRT_2).function(Function::Erf),
        Approximation::Tanh => (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).function(Function::Tanh),
    };
    0.5 * x * (1.0 + step)
}

pub(super) const GELU: Record<Gelu> = Record::map("gelu", gelu).onnx("Gelu");

pub(super) const PRELU: Plain = Plain::formula("prelu", "x slope", |_, args| {
    let y = args[0].unless(args[0].below(0.0, 1.0), args[0] * args[1]);
    require!(y.shape() == args[0].shape(), "the slope must broadcast to {:?}", args[0].shape());
    Ok(vec![y])
})
.onnx("PRelu")
.on(Role::Argument)
.summing()
.drawn(|_, dice, x| Some(vec![Operand::new(&dice.narrowed(&x.shape), Role::Weight)]));

/// `x`, or `alpha·(exp(x/rate) − 1)` below zero.
fn exponential(x: Expr, alpha: f32, rate: f32) -> Expr {
    // A large `x` must not overflow in the piece that it does not take.
    let negative = x.unless((-x).is(Relation::Less, 0.0), 0.0);
    // A kernel may take 1 off `exp`, and may get the slope by adding it to the result again.
    let power = (negative / f64::from(rate)).function(Function::Expm1) + 1.0;
    x.unless(x.below(0.0, 1.0), f64::from(alpha) * (power.rounded(8) - 1.0))
}

attrs! {
    /// The attributes of `elu`, `celu`, `thresholded_relu`, `silu` and `swiglu`.
    pub struct Alpha {
        /// The one constant of the formula.
        alpha: f32 = 1.0 => Domain::Among(&[0.5, 2.0, 1.5, 0.1]),
    }
}

pub(super) const ELU: Record<Alpha> =
    Record::<Alpha>::map("elu", |attrs, x| exponential(x, attrs.alpha, 1.0)).onnx("Elu");

pub(super) const CELU: Record<Alpha> =
    Record::<Alpha>::map("celu", |attrs, x| exponential(x, attrs.alpha, attrs.alpha)).onnx("Celu");

pub(super) const THRESHOLDED_RELU: Record<Alpha> = Record::<Alpha>::map("thresholded_relu", |attrs, x| {
    // A NaN is not above `alpha`, so ONNX gives 0 for it. PyTorch passes it on.
    x.with_leeway(Leeway::Nan).unless(x.is(Relation::LessEqual, f64::from(attrs.alpha)), 0.0)
})
.onnx("ThresholdedRelu");

attrs! {
    /// The attributes of `selu`.
    pub struct Selu {
        /// The factor below zero.
        alpha: f32 = 1.673_263_2 => Domain::Among(&[1.0, 2.0]),
        /// The factor of the whole.
        gamma: f32 = 1.050_701 => Domain::Among(&[1.0, 3.0]),
    }
}

pub(super) const SELU: Record<Selu> =
    Record::<Selu>::map("selu", |attrs, x| f64::from(attrs.gamma) * exponential(x, attrs.alpha, 1.0)).onnx("Selu");

fn silu<'a>(attrs: &Alpha, x: Expr<'a>) -> Expr<'a> {
    x * (x * f64::from(attrs.alpha)).function(Function::Sigmoid)
}

pub(super) const SILU: Record<Alpha> = Record::<Alpha>::map("silu", silu).onnx("Swish");

pub(super) const LOG_SIGMOID: Plain = Plain::map("log_sigmoid", |_, x| -(-x).function(Function::Softplus));

/// At infinity, its limit is as right as the NaN of its formula.
pub(super) const SOFTSIGN: Plain =
    Plain::map("softsign", |_, x| x.with_leeway(Leeway::Infinite) / (1.0 + x.abs())).onnx("Softsign");

pub(super) const MISH: Plain =
    Plain::map("mish", |_, x| x * x.function(Function::Softplus).function(Function::Tanh)).onnx("Mish");

attrs! {
    /// The attributes of `hard_sigmoid`.
    pub struct HardSigmoid {
        /// The slope.
        alpha: f32 = 0.2 => Domain::Among(&[0.5, 0.25, 1.0 / 6.0]),
        /// The value at zero.
        beta: f32 = 0.5 => Domain::Among(&[0.25, 0.6]),
    }
}

/// `x` within 0 and 1.
fn ramp(x: Expr) -> Expr {
    x.unless(x.below(0.0, 1.0), 0.0).unless(x.above(1.0, 1.0), 1.0)
}

pub(super) const HARD_SIGMOID: Record<HardSigmoid> =
    Record::<HardSigmoid>::map("hard_sigmoid", |attrs, x| ramp(x * f64::from(attrs.alpha) + f64::from(attrs.beta)))
        .onnx("HardSigmoid");

/// A kernel may multiply before it divides by 6, in both passes.
pub(super) const HARD_SWISH: Plain =
    Plain::map("hard_swish", |_, x| (x * (6.0 * ramp((x + 3.0) / 6.0))) / 6.0).onnx("HardSwish");

attrs! {
    /// The attributes of `glu`.
    pub struct Glu {
        /// The axis that is cut in halves.
        axis: i64 = -1 => Domain::Axis,
    }
}

pub(super) const GLU: Record<Glu> = Record::<Glu>::formula("glu", "x", |attrs, args| {
    let (x, axis) = (args[0], shapes::axis(attrs.axis, args[0].rank())?);
    let len = x.shape()[axis];
    require!(len.is_multiple_of(2), "an axis of length {len} has no halves");
    Ok(vec![x.slice(axis, 0..len / 2, 1) * x.slice(axis, len / 2..len, 1).function(Function::Sigmoid).may_round()])
})
.on(Role::Argument)
.ranks(1, MAX_RANK);

/// An activation of `a` times `b`, which has its shape.
const fn gated<A>(record: Record<A>) -> Record<A> {
    record.on(Role::Argument).drawn(|_, _, a| Some(vec![Operand::new(&a.shape, Role::Weight)]))
}

pub(super) const SWIGLU: Record<Alpha> = gated(Record::<Alpha>::formula("swiglu", "a b", |attrs, args| {
    Ok(vec![silu(attrs, args[0]).may_round() * args[1]])
}))
.onnx("SwiGLU");

pub(super) const GEGLU: Record<Gelu> =
    gated(Record::<Gelu>::formula("geglu", "a b", |attrs, args| Ok(vec![gelu(attrs, args[0]).may_round() * args[1]])))
        .onnx("GeGLU");
