//! NaN and infinity in the four operations, from the operands' bits. WGSL lets a device assume that there are none.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::float_bits::{INFINITY, MAGNITUDE, NAN, SIGN};
use super::value::{Value, either, format, one_word};

const INFINITY_F64: u32 = (f64::INFINITY.to_bits() >> 32) as u32;
const NAN_F64: u32 = INFINITY_F64 | 1 << 19;

/// The bits of an `f32` that has the sign of a float, and is zero, infinite or NaN just if that is.
#[cube]
pub(crate) fn outline(value: Value, format: u32) -> u32 {
    let size = (value.high & MAGNITUDE) | u32::cast_from(value.low != 0);
    let narrow_size = select(size > INFINITY_F64, NAN, select(size == INFINITY_F64, INFINITY, size.min(1u32)));
    select(format == format::F64, (value.high & SIGN) | narrow_size, value.low)
}

/// The float of an outline that is zero, infinite or NaN.
#[cube]
pub(crate) fn from_outline(bits: u32, format: u32) -> Value {
    let size = select(is_nan(bits), NAN_F64, select(is_finite(bits), 0u32, INFINITY_F64));
    either(format == format::F64, Value { low: 0u32, high: (bits & SIGN) | size }, one_word(bits))
}

#[cube]
pub(crate) fn is_finite(bits: u32) -> bool {
    (bits & MAGNITUDE) < INFINITY
}

#[cube]
pub(crate) fn is_nan(bits: u32) -> bool {
    (bits & MAGNITUDE) > INFINITY
}

#[cube]
pub(crate) fn is_zero(bits: u32) -> bool {
    (bits & MAGNITUDE) == 0
}

/// The sum of two outlines, of which one is not finite.
#[cube]
pub(crate) fn nonfinite_sum(a: u32, b: u32) -> u32 {
    select(is_nan(a) || is_nan(b) || (a ^ b) == SIGN, NAN, select(is_finite(a), b, a))
}

/// Their product.
#[cube]
pub(crate) fn nonfinite_product(a: u32, b: u32) -> u32 {
    select(is_nan(a) || is_nan(b) || is_zero(a) || is_zero(b), NAN, ((a ^ b) & SIGN) | INFINITY)
}

/// Their quotient, also for a divisor of zero.
#[cube]
pub(crate) fn nonfinite_quotient(a: u32, b: u32) -> u32 {
    let size = select(is_finite(b), INFINITY, 0u32);
    select(is_nan(a) || is_nan(b) || is_zero(a ^ b), NAN, ((a ^ b) & SIGN) | size)
}
