//! Work on the bits of an `f32`, which is exact on every device.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

pub(crate) const SIGN: u32 = 1 << 31;
pub(crate) const MAGNITUDE: u32 = SIGN - 1;
pub(crate) const INFINITY: u32 = f32::INFINITY.to_bits();
pub(crate) const NAN: u32 = INFINITY | 1 << 22;
const FRACTION: u32 = (1 << 23) - 1;
const LEADING_ONE: u32 = 1 << 23;
const LARGEST_DIVISOR: u32 = (127 + 126) << 23;

/// The bits of `|x|`, which are in the order of the sizes.
#[cube]
pub(crate) fn size_bits(x: f32) -> u32 {
    u32::reinterpret(x) & MAGNITUDE
}

#[cube]
pub(crate) fn has_sign(x: f32) -> bool {
    u32::reinterpret(x) >= SIGN
}

#[cube]
pub(crate) fn negated_if(x: f32, negates: bool) -> f32 {
    f32::reinterpret(u32::reinterpret(x) ^ (u32::cast_from(negates) << 31))
}

/// `x`, with its size held to `2^power`.
#[cube]
pub(crate) fn limited(x: f32, power: u32) -> f32 {
    f32::reinterpret((u32::reinterpret(x) & SIGN) | size_bits(x).min((127 + power) << 23))
}

/// The `e` of `|x| = significand(x) · 2^(e − 150)`.
#[cube]
pub(crate) fn exponent(x: f32) -> u32 {
    (size_bits(x) >> 23).max(1u32)
}

#[cube]
pub(crate) fn significand(x: f32) -> u32 {
    (size_bits(x) & FRACTION) | select(size_bits(x) >= LEADING_ONE, LEADING_ONE, 0u32)
}

/// `x · 2^power`. What is subnormal, before or after, becomes zero.
#[cube]
pub(crate) fn scaled(x: f32, power: i32) -> f32 {
    let bits = u32::reinterpret(x);
    let moved = i32::cast_from(size_bits(x) >> 23) + power;
    let size = select(moved >= 255, INFINITY, (bits & FRACTION) | (u32::reinterpret(moved) << 23));
    f32::reinterpret((bits & SIGN) | select(moved <= 0 || size_bits(x) < LEADING_ONE, 0u32, size))
}

/// `a/b`. WGSL bounds the error of a division only for divisors up to 2^126.
#[cube]
pub(crate) fn quotient(a: f32, b: f32) -> f32 {
    let scale = select(size_bits(b) > LARGEST_DIVISOR, 0.25f32, 1.0f32);
    (a * scale) / (b * scale)
}

/// `√x`. WGSL takes its accuracy from `1/inverseSqrt(x)`, which says nothing at zero.
#[cube]
pub(crate) fn root(x: f32) -> f32 {
    select(size_bits(x) < LEADING_ONE, 0.0f32, x.sqrt())
}
