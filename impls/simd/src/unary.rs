//! Functions of one operand.

use std::f64::consts::FRAC_2_SQRT_PI;

use opdiff_oracle::internal::{Function, Stairs};
use opdiff_oracle::{Failure, Tensor};
use pulp::Arch;

use crate::call::{Call, Result};
use crate::elementary::logarithmic::HUGE;
use crate::elementary::{circular, exponential, logarithmic};
use crate::fold::multiplied;
use crate::lane::Lane;
use crate::map::map;

pub(crate) fn negated<R: Lane>(arch: Arch, x: &[R]) -> Vec<R> {
    map!(arch, x, |x| -x)
}

pub(crate) fn negate<R: Lane>(call: &Call<R>) -> Result<Tensor> {
    let values = call.upstream(call.shape(0))?.map_or_else(|| call.values(0), |(upstream, _)| upstream);
    Ok(call.finish(negated(call.arch, &values), call.shape(0)))
}

pub(crate) fn stairs<R: Lane>(call: &Call<R>, stairs: Stairs) -> Result<Tensor> {
    let (arch, x) = (call.arch, &*call.values(0));
    let values = match (call.upstream(call.shape(0))?, stairs) {
        (Some(_), _) => vec![R::default(); x.len()],
        (None, Stairs::Floor) => map!(arch, x, |x| x.floor()),
        (None, Stairs::Ceil) => map!(arch, x, |x| -(-x).floor()),
        (None, Stairs::Round) => map!(arch, x, |x| x.round()),
        (None, Stairs::Trunc) => map!(arch, x, |x| x.trunc()),
        (None, Stairs::Sign) => map!(arch, x, |x| x.greater(0.0).select(1.0, x.less(0.0).select(-1.0, x))),
    };
    Ok(call.finish(values, call.shape(0)))
}

pub(crate) fn function<R: Lane>(call: &Call<R>, function: Function) -> Result<Tensor> {
    let (arch, x) = (call.arch, call.values(0));
    let values = match call.upstream(call.shape(0))? {
        None => values(arch, function, &x)?,
        Some((upstream, _)) => multiplied(arch, slopes(arch, function, &x)?, &upstream),
    };
    Ok(call.finish(values, call.shape(0)))
}

fn needs_two(function: Function) -> Failure {
    Failure::Error(format!("{function:?} takes two operands"))
}

fn values<R: Lane>(arch: Arch, function: Function, x: &[R]) -> Result<Vec<R>> {
    Ok(match function {
        Function::Sqrt => map!(arch, x, |x| x.sqrt()),
        Function::Rsqrt => map!(arch, x, |x| x.sqrt().recip()),
        Function::Exp => map!(arch, x, |x| exponential::exp(x)),
        Function::Expm1 => map!(arch, x, |x| exponential::expm1(x)),
        Function::Log => map!(arch, x, |x| logarithmic::log(x)),
        Function::Log1p => map!(arch, x, |x| logarithmic::log1p(x)),
        Function::Erf => map!(arch, x, |x| exponential::erf(x)),
        Function::Sin => map!(arch, x, |x| circular::sin(x)),
        Function::Cos => map!(arch, x, |x| circular::cos(x)),
        Function::Tan => map!(arch, x, |x| circular::tan(x)),
        Function::Asin => map!(arch, x, |x| circular::asin(x)),
        Function::Acos => map!(arch, x, |x| circular::acos(x)),
        Function::Atan => map!(arch, x, |x| circular::atan(x)),
        Function::Sinh => map!(arch, x, |x| exponential::sinh(x)),
        Function::Cosh => map!(arch, x, |x| exponential::cosh(x)),
        Function::Tanh => map!(arch, x, |x| exponential::tanh(x)),
        Function::Asinh => map!(arch, x, |x| logarithmic::asinh(x)),
        Function::Acosh => map!(arch, x, |x| logarithmic::acosh(x)),
        Function::Atanh => map!(arch, x, |x| logarithmic::atanh(x)),
        Function::Sigmoid => map!(arch, x, |x| exponential::sigmoid(x)),
        Function::Softplus => map!(arch, x, |x| logarithmic::softplus(x)),
        Function::Pow | Function::Atan2 => return Err(needs_two(function)),
    })
}

fn slopes<R: Lane>(arch: Arch, function: Function, x: &[R]) -> Result<Vec<R>> {
    Ok(match function {
        Function::Sqrt => map!(arch, x, |x| x.constant(0.5) / x.sqrt()),
        Function::Rsqrt => map!(arch, x, |x| x.constant(-0.5) / x.sqrt() / x),
        Function::Exp | Function::Expm1 => values(arch, Function::Exp, x)?,
        Function::Log => map!(arch, x, |x| x.recip()),
        Function::Log1p => map!(arch, x, |x| (x + 1.0).recip()),
        Function::Erf => map!(arch, x, |x| exponential::exp(-(x * x)) * FRAC_2_SQRT_PI),
        Function::Sin => values(arch, Function::Cos, x)?,
        Function::Cos => negated(arch, &values(arch, Function::Sin, x)?),
        Function::Tan => {
            let y = &values(arch, function, x)?;
            map!(arch, y, |y| y.mul_add(y, 1.0))
        }
        Function::Asin => map!(arch, x, |x| circular::other_leg(x).recip()),
        Function::Acos => negated(arch, &slopes(arch, Function::Asin, x)?),
        Function::Atan => map!(arch, x, |x| circular::atan_slope(x)),
        Function::Sinh => values(arch, Function::Cosh, x)?,
        Function::Cosh => values(arch, Function::Sinh, x)?,
        Function::Tanh => map!(arch, x, |x| exponential::sigmoid_slope(x * 2.0) * 4.0),
        Function::Asinh => map!(arch, x, |x| x.abs().greater(HUGE).select(x.abs(), x.mul_add(x, 1.0).sqrt()).recip()),
        Function::Acosh => map!(arch, x, |x| (x - 1.0).sqrt().recip() / (x + 1.0).sqrt()),
        Function::Atanh => map!(arch, x, |x| (-x).fused(x, 1.0).recip()),
        Function::Sigmoid => map!(arch, x, |x| exponential::sigmoid_slope(x)),
        Function::Softplus => values(arch, Function::Sigmoid, x)?,
        Function::Pow | Function::Atan2 => return Err(needs_two(function)),
    })
}
