//! The floats that the device computes in, and conversions between all dtypes.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::float_bits::quotient;
use super::integer::{is_negative, negative_if};
use super::nonfinite::{from_outline, is_finite, outline};
use super::value::{Value, format, is_integer, one_word};

const WORD_RANGE: f32 = 4_294_967_296.0;
const PER_WORD_RANGE: f32 = 1.0 / WORD_RANGE;

#[cube]
pub(crate) trait Real: Float {
    fn decoded(value: Value) -> Self;
    fn encoded(real: Self) -> Value;
    fn ratio(a: Self, b: Self) -> Self;
}

#[cube]
impl Real for f32 {
    fn decoded(value: Value) -> f32 {
        f32::reinterpret(value.low)
    }

    fn encoded(real: f32) -> Value {
        one_word(u32::reinterpret(real))
    }

    fn ratio(a: f32, b: f32) -> f32 {
        quotient(a, b)
    }
}

#[cube]
impl Real for f64 {
    fn decoded(value: Value) -> f64 {
        f64::reinterpret((u64::cast_from(value.high) << 32) | u64::cast_from(value.low))
    }

    fn encoded(real: f64) -> Value {
        let bits = u64::reinterpret(real);
        Value { low: u32::cast_from(bits), high: u32::cast_from(bits >> 32) }
    }

    fn ratio(a: f64, b: f64) -> f64 {
        a / b
    }
}

/// A value in another format. Storing it then narrows it.
#[cube]
pub(crate) fn converted(value: Value, from: u32, to: u32, #[comptime] has_f64: bool) -> Value {
    let mut result = value;
    if !is_integer(from) && !is_finite(outline(value, from)) {
        result = from_outline(outline(value, from), to);
    } else if from == format::F64 || to == format::F64 {
        if has_f64 {
            result = by_way_of::<f64>(value, from, to);
        }
    } else if is_integer(from) != is_integer(to) {
        result = by_way_of::<f32>(value, from, to);
    }
    result
}

#[cube]
fn by_way_of<R: Real>(value: Value, from: u32, to: u32) -> Value {
    let mut real = R::decoded(value);
    if is_integer(from) {
        let size = negative_if(value, is_negative(value, from));
        let positive = R::cast_from(size.high) * R::new(WORD_RANGE) + R::cast_from(size.low);
        real = select(is_negative(value, from), -positive, positive);
    } else if from == format::F32 {
        real = R::cast_from(f32::reinterpret(value.low));
    }
    let mut result = R::encoded(real);
    if is_integer(to) {
        let high = u32::cast_from(real.abs() * R::new(PER_WORD_RANGE));
        let low = u32::cast_from(real.abs() - R::cast_from(high) * R::new(WORD_RANGE));
        result = negative_if(Value { low, high }, real < R::new(0.0f32));
    } else if to != format::F64 {
        result = one_word(u32::reinterpret(f32::cast_from(real)));
    }
    result
}
