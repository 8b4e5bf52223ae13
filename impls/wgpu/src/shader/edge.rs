//! The elementary functions where an operand or the result is not finite. It all goes by bits, since WGSL does not
//! define an `f32` that is NaN or infinite.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::NONE;
use super::elementary::{id, is_odd};
use super::float_bits::{INFINITY, MAGNITUDE, NAN, SIGN};
use super::nonfinite::{is_finite, is_nan, is_zero};

const ONE: u32 = 1f32.to_bits();
const MINUS_ONE: u32 = SIGN | ONE;
const LARGEST: u32 = f32::MAX.to_bits();

/// The nearest finite value. There most functions are at their limits.
#[cube]
pub(crate) fn finite(bits: u32) -> f32 {
    f32::reinterpret((bits & SIGN) | (bits & MAGNITUDE).min(LARGEST))
}

/// A finite operand for `function`. Beside an infinite coordinate of `atan2`, any other counts as zero.
#[cube]
pub(crate) fn stand_in(function: u32, own: u32, other: u32) -> f32 {
    finite(select(function == id::ATAN2 && is_finite(own) && !is_finite(other), own & SIGN, own))
}

/// The result, or `NONE` if the function of the [stand-ins](stand_in) gives it.
#[cube]
pub(crate) fn at_edge(function: u32, x: u32, second: u32) -> u32 {
    let size = x & MAGNITUDE;
    let needs_positive = function == id::SQRT || function == id::RSQRT || function == id::LOG;
    let is_undefined = is_nan(x)
        || is_nan(second)
        || (needs_positive && x > SIGN)
        || (function == id::LOG1P && x > MINUS_ONE)
        || (function == id::ACOSH && (size < ONE || x >= SIGN))
        || ((function == id::SIN || function == id::COS || function == id::TAN) && size == INFINITY)
        || ((function == id::ASIN || function == id::ACOS || function == id::ATANH) && size > ONE);
    let grows_slowly = function == id::SQRT
        || function == id::LOG
        || function == id::LOG1P
        || function == id::ASINH
        || function == id::ACOSH
        || (function == id::SOFTPLUS && x < SIGN);
    let mut result = NONE.runtime();
    if function == id::POW {
        result = power_at_edge(x, second);
    } else if is_undefined {
        result = NAN.runtime();
    } else if grows_slowly && size == INFINITY {
        result = x;
    } else if function == id::RSQRT && (size == 0 || size == INFINITY) {
        result = x ^ INFINITY;
    } else if function == id::LOG && size == 0 {
        result = x | SIGN | INFINITY;
    } else if (function == id::LOG1P && x == MINUS_ONE) || (function == id::ATANH && size == ONE) {
        result = x | INFINITY;
    }
    result
}

#[cube]
fn power_at_edge(x: u32, p: u32) -> u32 {
    let is_whole = finite(p).floor() == finite(p);
    let mut result = NONE.runtime();
    if x == ONE || is_zero(p) {
        result = ONE.runtime();
    } else if is_nan(x) || is_nan(p) || (x > SIGN && is_finite(x) && !is_whole) {
        result = NAN.runtime();
    } else if is_zero(x) || !is_finite(x) {
        let sign = select(is_whole && is_odd(finite(p)), x & SIGN, 0u32);
        result = sign | select(is_zero(x) == (p >= SIGN), INFINITY, 0u32);
    }
    result
}
