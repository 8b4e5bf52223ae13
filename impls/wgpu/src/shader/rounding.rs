//! Rounding to whole numbers, and remainders.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;
use opdiff_oracle::internal::Stairs;

use super::float_bits::{exponent, has_sign, negated_if, quotient, significand, size_bits};

pub(crate) const SIGN_OF: u32 = Stairs::Sign as u32;
const FLOOR: u32 = Stairs::Floor as u32;
const CEIL: u32 = Stairs::Ceil as u32;
const ROUND: u32 = Stairs::Round as u32;
const TRUNC: u32 = Stairs::Trunc as u32;

/// One of [`Stairs`].
#[cube]
pub(crate) fn stairs(which: u32, x: f32) -> f32 {
    let mut result = negated_if(f32::cast_from(size_bits(x) != 0), has_sign(x));
    if which == FLOOR {
        result = x.floor();
    } else if which == CEIL {
        result = x.ceil();
    } else if which == ROUND {
        result = x.round();
    } else if which == TRUNC {
        result = x.trunc();
    }
    result
}

/// The exact remainder with the sign of `a`, by long division. WGSL's `%` rounds the quotient first.
#[cube]
fn exact_remainder(a: f32, b: f32) -> f32 {
    let mut result = a;
    if size_bits(a) >= size_bits(b) {
        let divisor = significand(b).max(1u32);
        let mut rest = significand(a) % divisor;
        let mut places = exponent(a) - exponent(b);
        while places > 0 {
            let taken = places.min(8u32);
            rest = (rest << taken) % divisor;
            places -= taken;
        }
        // The leading one, if the result is normal, carries into the exponent.
        let shift = (u32::leading_zeros(rest) - 8).min(exponent(b) - 1);
        let size = select(rest == 0, 0u32, ((exponent(b) - 1 - shift) << 23) + (rest << shift));
        result = negated_if(f32::reinterpret(size), has_sign(a));
    }
    result
}

/// The remainder of `a/b`, with the sign of `a` if it `is_fmod` and else of `b`; or its slope by `b`.
#[cube]
pub(crate) fn remainder(a: f32, b: f32, is_fmod: bool, is_slope: bool) -> f32 {
    let rest = exact_remainder(a, b);
    let wraps = !is_fmod && size_bits(rest) != 0 && has_sign(a) != has_sign(b);
    select(is_slope, f32::cast_from(wraps) - quotient(a - rest, b).round(), select(wraps, rest + b, rest))
}
