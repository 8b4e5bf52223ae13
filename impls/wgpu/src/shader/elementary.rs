//! Each elementary function and its slopes, on finite operands inside its domain.

use std::f32::consts::FRAC_2_SQRT_PI;

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::angle::{angle_of, normalizing, turned};
use super::buffer::NONE;
use super::exponential::{
    area, error_function, exponential, less_one, logarithm, logarithm_1p, odd_series, scaled_exp,
};
use super::float_bits::{has_sign, limited, negated_if, quotient, root, scaled, size_bits};

/// The number of each function.
pub(crate) mod id {
    use opdiff_oracle::internal::Function;

    pub const SQRT: u32 = Function::Sqrt as u32;
    pub const RSQRT: u32 = Function::Rsqrt as u32;
    pub const EXP: u32 = Function::Exp as u32;
    pub const EXPM1: u32 = Function::Expm1 as u32;
    pub const LOG: u32 = Function::Log as u32;
    pub const LOG1P: u32 = Function::Log1p as u32;
    pub const ERF: u32 = Function::Erf as u32;
    pub const SIN: u32 = Function::Sin as u32;
    pub const COS: u32 = Function::Cos as u32;
    pub const TAN: u32 = Function::Tan as u32;
    pub const ASIN: u32 = Function::Asin as u32;
    pub const ACOS: u32 = Function::Acos as u32;
    pub const ATAN: u32 = Function::Atan as u32;
    pub const SINH: u32 = Function::Sinh as u32;
    pub const COSH: u32 = Function::Cosh as u32;
    pub const TANH: u32 = Function::Tanh as u32;
    pub const ASINH: u32 = Function::Asinh as u32;
    pub const ACOSH: u32 = Function::Acosh as u32;
    pub const ATANH: u32 = Function::Atanh as u32;
    pub const SIGMOID: u32 = Function::Sigmoid as u32;
    pub const SOFTPLUS: u32 = Function::Softplus as u32;
    pub const POW: u32 = Function::Pow as u32;
    pub const ATAN2: u32 = Function::Atan2 as u32;
}

/// The value, or with `derived` the slope by the operand at that position.
#[cube]
pub(crate) fn elementary(memory: &[u32], function: u32, x: f32, second: f32, derived: u32) -> f32 {
    let is_slope = derived != NONE;
    let mut result = x;
    if function == id::SQRT {
        result = select(is_slope, 0.5 * x.inverse_sqrt(), root(x));
    } else if function == id::RSQRT {
        result = select(is_slope, quotient(-0.5f32 * x.inverse_sqrt(), x), x.inverse_sqrt());
    } else if function == id::EXP || function == id::EXPM1 {
        let power = exponential(x);
        result = select(is_slope || function == id::EXP, power, less_one(x, power));
    } else if function == id::LOG {
        result = select(is_slope, quotient(1.0f32, x), logarithm(x));
    } else if function == id::LOG1P {
        result = select(is_slope, quotient(1.0f32, 1.0 + x), logarithm_1p(x));
    } else if function == id::ERF {
        let near = limited(x, 4u32);
        let slope = FRAC_2_SQRT_PI * exponential(-(near * near));
        result = select(is_slope, slope, error_function(x, slope));
    } else if function == id::SIN || function == id::COS || function == id::TAN {
        result = circular(memory, function, x, is_slope);
    } else if function == id::ASIN || function == id::ACOS || function == id::ATAN || function == id::ATAN2 {
        result = inverse_circular(function, x, second, derived);
    } else if function == id::SINH || function == id::COSH {
        let half = scaled_exp(x.abs(), -1i32);
        let other_half = quotient(0.25f32, half);
        let sinh = select(x.abs() < 1.0, x * odd_series(x * x), negated_if(half - other_half, has_sign(x)));
        result = select((function == id::SINH) == is_slope, half + other_half, sinh);
    } else if function == id::TANH || function == id::SIGMOID || function == id::SOFTPLUS {
        result = saturating(function, x, is_slope);
    } else if function == id::ASINH || function == id::ACOSH {
        result = select(is_slope, area_slope(x, function == id::ACOSH), area(x, function == id::ACOSH));
    } else if function == id::ATANH {
        let size = 0.5 * logarithm_1p(2.0 * x.abs() / (1.0 - x.abs()));
        result = select(is_slope, 1.0 / ((1.0 - x) * (1.0 + x)), negated_if(size, has_sign(x)));
    } else if function == id::POW {
        result = power_of(x, second, derived);
    }
    result
}

#[cube]
fn circular(memory: &[u32], function: u32, x: f32, is_slope: bool) -> f32 {
    let point = turned(memory, x);
    let tangent = point.sine / point.cosine;
    let value = select(function == id::SIN, point.sine, select(function == id::COS, point.cosine, tangent));
    let slope =
        select(function == id::SIN, point.cosine, select(function == id::COS, -point.sine, 1.0 + tangent * tangent));
    select(is_slope, slope, value)
}

/// Each of these is the angle of some point.
#[cube]
fn inverse_circular(function: u32, first: f32, second: f32, derived: u32) -> f32 {
    let mut y = first;
    let mut x = select(function == id::ATAN, 1.0f32, second);
    let other_square = (1.0 - first) * (1.0 + first);
    let mut slope = negated_if(other_square.inverse_sqrt(), function == id::ACOS);
    if function == id::ASIN {
        x = root(other_square);
    } else if function == id::ACOS {
        y = root(other_square);
        x = first;
    } else {
        // Scaling keeps the squares in range.
        let power = normalizing(x, y);
        let square = scaled(x, power) * scaled(x, power) + scaled(y, power) * scaled(y, power);
        let across = select(derived == 0, x, -y);
        let own_power = normalizing(across, across);
        slope = scaled(scaled(across, own_power) / square, 2 * power - own_power);
    }
    select(derived == NONE, angle_of(y, x), slope)
}

/// These go by `exp(−|x|)`, which cannot overflow.
#[cube]
fn saturating(function: u32, x: f32, is_slope: bool) -> f32 {
    let argument = limited(x, 7u32).abs() * select(function == id::TANH, -2.0f32, -1.0f32);
    let power = exponential(argument);
    let sigmoid = select(has_sign(x), power, 1.0f32) / (1.0 + power);
    let bell = power / ((1.0 + power) * (1.0 + power));
    let mut result = select(is_slope, bell, sigmoid);
    if function == id::TANH {
        result = select(is_slope, 4.0 * bell, negated_if(less_one(argument, power) / (1.0 + power), !has_sign(x)));
    } else if function == id::SOFTPLUS {
        result = select(is_slope, sigmoid, select(has_sign(x), 0.0f32, x) + logarithm_1p(power));
    }
    result
}

#[cube]
fn area_slope(x: f32, of_cosh: bool) -> f32 {
    let square = select(of_cosh, (x - 1.0) * (x + 1.0), 1.0 + x * x);
    select(x.abs() > 4096.0, quotient(1.0f32, x.abs()), square.inverse_sqrt())
}

/// Of a whole number.
#[cube]
pub(crate) fn is_odd(x: f32) -> bool {
    (0.5 * x).floor() != 0.5 * x
}

/// WGSL's `pow` is undefined for a base that is zero or negative.
#[cube]
fn power_of(x: f32, p: f32, derived: u32) -> f32 {
    // The slope by `x` has the exponent `p − 1`, since `x^p` may underflow. For a small `p`, that would round too much.
    let lowers = derived == 0 && p >= 0.5;
    let used = limited(select(lowers, p - 1.0, p), 100u32);
    let log = logarithm(x.abs());
    let size = select(size_bits(x) == 0, f32::cast_from(size_bits(used) == 0), exponential(used * log));
    let power = negated_if(size, has_sign(x) && is_odd(p) != lowers);
    let by_base = select(lowers, p * power, select(size_bits(p) == 0, 0.0f32, quotient(p * power, x)));
    select(derived == NONE, power, select(derived == 0, by_base, power * log))
}
