//! The circular functions, from series. WGSL's `sin` may be off by 2^-11, and its `atan` by 4,096 steps.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{TWO_OVER_PI, word};
use super::exponential::odd_series;
use super::float_bits::{SIGN, exponent, has_sign, negated_if, scaled, significand, size_bits};
use super::integer::{negative_if, shifted_left, straddling, sum, wide_product};
use super::value::Value;

/// π/2 with 31 bits after the point.
const RIGHT_ANGLE: u32 = 0xC90F_DAA2;
const TAN_PI_8: f32 = SQRT_2 - 1.0;

#[derive(CubeType)]
pub(crate) struct Turned {
    pub sine: f32,
    pub cosine: f32,
}

/// The 32 bits from `position` on, in the buffer's 2/π.
#[cube]
fn digits(memory: &[u32], position: u32) -> u32 {
    let address = TWO_OVER_PI + (position >> 5);
    straddling(word(memory, address), word(memory, address + 1), position & 31)
}

/// `|x|` in right angles, modulo 4, with 62 bits after the point. It takes a size of ½ or more.
#[cube]
fn right_angles(memory: &[u32], x: f32) -> Value {
    // The bits of 2/π before this one only add whole turns.
    let first = exponent(x) - 120;
    let whole = significand(x);
    let upper =
        Value { low: wide_product(whole, digits(memory, first + 64)).high, high: whole * digits(memory, first) };
    sum(upper, wide_product(whole, digits(memory, first + 32)))
}

/// The angle is reduced in integers, which keeps every bit of it for any `x`.
#[cube]
pub(crate) fn turned(memory: &[u32], x: f32) -> Turned {
    let mut quadrant = 0u32;
    let mut rest = x.abs();
    if size_bits(x) > u32::reinterpret(FRAC_PI_4) {
        let angle = right_angles(memory, x);
        quadrant = (angle.high + 0x2000_0000) >> 30;
        let past = Value { low: angle.low, high: angle.high - (quadrant << 30) };
        let size = negative_if(past, past.high >= SIGN);
        let zeros = u32::leading_zeros(size.high);
        let radians = wide_product(shifted_left(size, zeros).high, RIGHT_ANGLE).high;
        rest = negated_if(scaled(f32::cast_from(radians), -i32::cast_from(zeros + 29)), past.high >= SIGN);
    }
    let square = rest * rest;
    let sine = rest * odd_series(-square);
    let mut cosine = 1.0f32;
    #[unroll]
    for term in 0..5u32 {
        let power = f32::cast_from(10 - 2 * term);
        cosine = 1.0 - cosine * square * (1.0 / (power * (power - 1.0)));
    }
    let is_odd = (quadrant & 1) == 1;
    Turned {
        sine: negated_if(select(is_odd, cosine, sine), (quadrant >= 2) != has_sign(x)),
        cosine: negated_if(select(is_odd, sine, cosine), quadrant == 1 || quadrant == 2),
    }
}

/// The power of two that brings the larger of two values to between 1 and 2.
#[cube]
pub(crate) fn normalizing(x: f32, y: f32) -> i32 {
    127 - i32::cast_from(exponent(x).max(exponent(y)))
}

/// The angle of the point `(x, y)`.
#[cube]
pub(crate) fn angle_of(y: f32, x: f32) -> f32 {
    let is_steep = size_bits(y) > size_bits(x);
    let less = scaled(select(is_steep, x, y), normalizing(x, y)).abs();
    let more = scaled(select(is_steep, y, x), normalizing(x, y)).abs().max(1.0f32);
    // Measured from the nearer of the axis and the diagonal, the tangent is small enough for its series.
    let from_diagonal = less > TAN_PI_8 * more;
    let tangent = select(from_diagonal, less - more, less) / select(from_diagonal, less + more, more);
    let mut series = 0.0f32;
    #[unroll]
    for term in 0..10u32 {
        series = 1.0 / f32::cast_from(19 - 2 * term) - series * (tangent * tangent);
    }
    let in_octant = select(from_diagonal, FRAC_PI_4, 0.0f32) + tangent * series;
    let in_quadrant = select(is_steep, FRAC_PI_2 - in_octant, in_octant);
    negated_if(select(has_sign(x), PI - in_quadrant, in_quadrant), has_sign(y))
}
