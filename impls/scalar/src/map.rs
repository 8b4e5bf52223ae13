//! Functions of one element. They are the standard library's in `f64`, rounded once.

use std::f64::consts::FRAC_2_SQRT_PI;

use opdiff_oracle::internal::{Function, Stairs};
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, floats, unknown};
use crate::kernel::{FloatKernel, Real};

pub(crate) struct Map {
    shape: Shape,
    value: fn(f64) -> f64,
    slope: fn(f64) -> f64,
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// By the series `x·e^(−x²)·Σ (2x²)^n / (2n + 1)!!`, whose terms all have one sign.
fn erf(x: f64) -> f64 {
    if x.abs() > 6.0 {
        return x.signum();
    }
    if x.abs() < 2.0 {
        let series = (1..=32).rev().fold(1.0, |tail, order| 1.0 + tail * (2.0 * x * x / f64::from(2 * order + 1)));
        return FRAC_2_SQRT_PI * x * (-x * x).exp() * series;
    }
    // Further out the rounding of x² would show, so the continued fraction of the rest takes over.
    let fraction = (1..=80).rev().fold(x.abs(), |tail, order| x.abs() + f64::from(order) / 2.0 / tail);
    (1.0 - FRAC_2_SQRT_PI / 2.0 * (-x * x).exp() / fraction).copysign(x)
}

impl Map {
    fn new(x: &Tensor, value: fn(f64) -> f64, slope: fn(f64) -> f64) -> Result<Self> {
        floats(&[x]).map(|()| Self { shape: x.shape().into(), value, slope })
    }

    pub fn negation(x: &Tensor) -> Result<Self> {
        Self::new(x, |x| -x, |_| -1.0)
    }

    pub fn stairs(stairs: Stairs, x: &Tensor) -> Result<Self> {
        let value: fn(f64) -> f64 = match stairs {
            Stairs::Floor => f64::floor,
            Stairs::Ceil => f64::ceil,
            Stairs::Round => f64::round_ties_even,
            Stairs::Trunc => f64::trunc,
            Stairs::Sign => |x| if x == 0.0 { 0.0 } else { x.signum() },
        };
        Self::new(x, value, |_| 0.0)
    }

    pub fn function(function: Function, x: &Tensor) -> Result<Self> {
        let map = |value, slope| Self::new(x, value, slope);
        match function {
            Function::Sqrt => map(f64::sqrt, |x| 0.5 / x.sqrt()),
            Function::Rsqrt => map(|x| x.sqrt().recip(), |x| -0.5 * x.powf(-1.5)),
            Function::Exp => map(f64::exp, f64::exp),
            Function::Expm1 => map(f64::exp_m1, f64::exp),
            Function::Log => map(f64::ln, f64::recip),
            Function::Log1p => map(f64::ln_1p, |x| (1.0 + x).recip()),
            Function::Erf => map(erf, |x| FRAC_2_SQRT_PI * (-x * x).exp()),
            Function::Sin => map(f64::sin, f64::cos),
            Function::Cos => map(f64::cos, |x| -x.sin()),
            Function::Tan => map(f64::tan, |x| x.cos().powi(-2)),
            Function::Asin => map(f64::asin, |x| (1.0 - x * x).sqrt().recip()),
            Function::Acos => map(f64::acos, |x| -(1.0 - x * x).sqrt().recip()),
            Function::Atan => map(f64::atan, |x| (1.0 + x * x).recip()),
            Function::Sinh => map(f64::sinh, f64::cosh),
            Function::Cosh => map(f64::cosh, f64::sinh),
            Function::Tanh => map(f64::tanh, |x| 1.0 - x.tanh().powi(2)),
            Function::Asinh => map(asinh, |x| x.hypot(1.0).recip()),
            Function::Acosh => map(acosh, |x| (x - 1.0).sqrt().recip() / (x + 1.0).sqrt()),
            Function::Atanh => map(|x| 0.5 * (x.ln_1p() - (-x).ln_1p()), |x| (1.0 - x * x).recip()),
            Function::Sigmoid => map(sigmoid, |x| sigmoid(x) * (1.0 - sigmoid(x))),
            Function::Softplus => map(|x| if x > 40.0 { x } else { x.exp().ln_1p() }, sigmoid),
            Function::Pow | Function::Atan2 => Err(unknown("function of one operand", format!("{function:?}"))),
        }
    }
}

/// The standard library's overflows near the largest value.
fn asinh(x: f64) -> f64 {
    if x.abs() > 1e100 { (x.abs().ln() + std::f64::consts::LN_2).copysign(x) } else { x.asinh() }
}

/// The standard library's also loses digits near 1.
fn acosh(x: f64) -> f64 {
    if x > 1e100 { asinh(x) } else { (x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()).ln_1p() }
}

impl FloatKernel for Map {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        args[0].iter().map(|x| R::from_f64((self.value)(x.to_f64()))).collect()
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], _: usize) -> Vec<R> {
        args[0].iter().zip(upstream).map(|(x, &arriving)| arriving * R::from_f64((self.slope)(x.to_f64()))).collect()
    }
}
