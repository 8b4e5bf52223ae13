//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::record::{Record, Role};
use crate::primitive::{Function, Primitive};
use crate::tensor::attrs::{NoAttrs, attrs};
use crate::tensor::names::keywords;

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

pub(super) const GELU: Record<Gelu> = Record::<Gelu>::map("gelu", |attrs, x| {
    let step = match attrs.approximate {
        Approximation::None => (x * FRAC_1_SQRT_2).function(Function::Erf),
        Approximation::Tanh => (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).function(Function::Tanh),
    };
    0.5 * x * (1.0 + step)
})
.onnx("Gelu");
