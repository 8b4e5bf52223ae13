//! Floats in a buffer of words.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::{NONE, set_word, word};

/// The dtype that a result is rounded to. The 16-bit floats are held as the `f32` of the same value.
pub(crate) mod format {
    pub const F32: u32 = 0;
    pub const F64: u32 = 1;
    pub const F16: u32 = 2;
    pub const BF16: u32 = 3;
}

const SIGN: u32 = 1 << 31;
const MAGNITUDE: u32 = SIGN - 1;
const INFINITY: u32 = f32::INFINITY.to_bits();
const INFINITY_F64_HIGH: u32 = (f64::INFINITY.to_bits() >> 32) as u32;
const F16_MAX: u32 = 65504f32.to_bits();
const F16_MIN_NORMAL: u32 = (1f32 / 16384.0).to_bits();
/// The reciprocal of the least subnormal `f16`.
const F16_STEPS: f32 = 16_777_216.0;
const F16_STEP: f32 = 1.0 / F16_STEPS;

/// A type that the device computes in.
#[cube]
pub(crate) trait Real: Float {
    /// The words of one value.
    fn words() -> u32;
    fn fetch(memory: &[u32], address: u32) -> Self;
    fn put(memory: &mut [u32], address: u32, value: Self, format: u32);
    /// The 32 bits from the sign on.
    fn high(value: Self) -> u32;
    /// The bits after those.
    fn low(value: Self) -> u32;
    /// By its bits, since a shader compiler may assume that `x == x`.
    fn holds_nan(value: Self) -> bool;
}

#[cube]
impl Real for f32 {
    fn words() -> u32 {
        1u32.runtime()
    }

    fn fetch(memory: &[u32], address: u32) -> f32 {
        f32::reinterpret(word(memory, address))
    }

    fn put(memory: &mut [u32], address: u32, value: f32, format: u32) {
        set_word(memory, address, rounded(u32::reinterpret(value), format));
    }

    fn high(value: f32) -> u32 {
        u32::reinterpret(value)
    }

    fn low(_value: f32) -> u32 {
        0u32.runtime()
    }

    fn holds_nan(value: f32) -> bool {
        (u32::reinterpret(value) & MAGNITUDE) > INFINITY
    }
}

#[cube]
impl Real for f64 {
    fn words() -> u32 {
        2u32.runtime()
    }

    fn fetch(memory: &[u32], address: u32) -> f64 {
        f64::reinterpret((u64::cast_from(word(memory, address + 1)) << 32) | u64::cast_from(word(memory, address)))
    }

    fn put(memory: &mut [u32], address: u32, value: f64, _format: u32) {
        let bits = u64::reinterpret(value);
        set_word(memory, address, u32::cast_from(bits));
        set_word(memory, address + 1, u32::cast_from(bits >> 32));
    }

    fn high(value: f64) -> u32 {
        u32::cast_from(u64::reinterpret(value) >> 32)
    }

    fn low(value: f64) -> u32 {
        u32::cast_from(u64::reinterpret(value))
    }

    fn holds_nan(value: f64) -> bool {
        let bits = u64::reinterpret(value);
        let high = u32::cast_from(bits >> 32) & MAGNITUDE;
        (high | u32::cast_from(u32::cast_from(bits) != 0)) > INFINITY_F64_HIGH
    }
}

/// The bits of an `f32`, rounded to nearest even in `format`. WGSL has no `bf16`, and `f16` only on some devices.
#[cube]
fn rounded(bits: u32, format: u32) -> u32 {
    let mut size = bits & MAGNITUDE;
    if size < INFINITY {
        if format == format::BF16 {
            size = without_bits(size, 16u32);
        } else if format == format::F16 {
            if size < F16_MIN_NORMAL {
                size = u32::reinterpret((f32::reinterpret(size) * F16_STEPS).round() * F16_STEP);
            } else {
                size = without_bits(size, 13u32);
                size = select(size > F16_MAX, INFINITY, size);
            }
        }
    }
    (bits & SIGN) | size
}

#[cube]
fn without_bits(bits: u32, dropped: u32) -> u32 {
    let below_half = (1u32 << (dropped - 1)) - 1;
    ((bits + below_half + ((bits >> dropped) & 1)) >> dropped) << dropped
}

/// Whether `a` comes after `b` in IEEE's total order. Comparing floats would take subnormals for zero.
#[cube]
pub(crate) fn follows<R: Real>(a: R, b: R) -> bool {
    let (flip_a, flip_b) = ((R::high(a) >> 31) * NONE, (R::high(b) >> 31) * NONE);
    let (high_a, high_b) = (R::high(a) ^ (flip_a | SIGN), R::high(b) ^ (flip_b | SIGN));
    high_a > high_b || (high_a == high_b && (R::low(a) ^ flip_a) > (R::low(b) ^ flip_b))
}

/// Whether a maximum or a minimum could have taken either for the other.
#[cube]
pub(crate) fn same<R: Real>(a: R, b: R) -> bool {
    (R::high(a) == R::high(b) && R::low(a) == R::low(b)) || (R::holds_nan(a) && R::holds_nan(b))
}
