//! Arithmetic on 64-bit integers in two words, since many devices have no wider type. It wraps around.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::NONE;
use super::float_bits::SIGN;
use super::value::{Value, either, is_signed, one_word};

#[cube]
pub(crate) fn sum(a: Value, b: Value) -> Value {
    let low = a.low + b.low;
    Value { low, high: a.high + b.high + u32::cast_from(low < a.low) }
}

#[cube]
pub(crate) fn difference(a: Value, b: Value) -> Value {
    Value { low: a.low - b.low, high: a.high - b.high - u32::cast_from(a.low < b.low) }
}

#[cube]
pub(crate) fn negative_if(a: Value, negates: bool) -> Value {
    either(negates, difference(one_word(0u32), a), a)
}

#[cube]
pub(crate) fn is_negative(a: Value, format: u32) -> bool {
    is_signed(format) && a.high >= SIGN
}

/// `a < b`, without signs.
#[cube]
pub(crate) fn is_below(a: Value, b: Value) -> bool {
    a.high < b.high || (a.high == b.high && a.low < b.low)
}

#[cube]
pub(crate) fn is_same(a: Value, b: Value) -> bool {
    a.high == b.high && a.low == b.low
}

/// The whole product of two words.
#[cube]
pub(crate) fn wide_product(a: u32, b: u32) -> Value {
    let lower = (a >> 16) * (b & 0xFFFF) + (((a & 0xFFFF) * (b & 0xFFFF)) >> 16);
    let middle = (a & 0xFFFF) * (b >> 16) + (lower & 0xFFFF);
    Value { low: a * b, high: (a >> 16) * (b >> 16) + (lower >> 16) + (middle >> 16) }
}

#[cube]
pub(crate) fn product(a: Value, b: Value) -> Value {
    let lows = wide_product(a.low, b.low);
    Value { low: lows.low, high: lows.high + a.low * b.high + a.high * b.low }
}

/// The word that starts `skipped` bits into `first`, which is under 32, and goes on in `second`.
#[cube]
pub(crate) fn straddling(first: u32, second: u32, skipped: u32) -> u32 {
    (first << skipped) | ((second >> 1) >> (31 - skipped))
}

/// Only the low six bits of `places` count.
#[cube]
pub(crate) fn shifted_left(a: Value, places: u32) -> Value {
    let within = places & 31;
    let near = Value { low: a.low << within, high: straddling(a.high, a.low, within) };
    either((places & 32) == 0, near, Value { low: 0u32, high: near.low })
}

/// The same downward. Ones come in if it `is_negative`.
#[cube]
pub(crate) fn shifted_right(a: Value, places: u32, is_negative: bool) -> Value {
    let within = places & 31;
    let fill = select(is_negative, NONE, 0u32);
    let low = (a.low >> within) | ((a.high << 1) << (31 - within));
    let high = ((a.high ^ fill) >> within) ^ fill;
    either((places & 32) == 0, Value { low, high }, Value { low: high, high: fill })
}

#[derive(CubeType)]
pub(crate) struct Division {
    /// Rounded toward zero.
    pub quotient: Value,
    /// With the sign of the dividend.
    pub rest: Value,
}

/// A divisor of zero gives some value.
#[cube]
pub(crate) fn divided(a: Value, b: Value, format: u32) -> Division {
    let dividend = negative_if(a, is_negative(a, format));
    let divisor = negative_if(b, is_negative(b, format));
    let mut quotient = one_word(dividend.low / divisor.low.max(1u32));
    let mut rest = one_word(dividend.low - quotient.low * divisor.low);
    if (dividend.high | divisor.high) != 0 {
        quotient = dividend;
        rest = one_word(0u32);
        // The dividend's bits leave `quotient` at the top as the result's enter at the bottom.
        for _bit in 0..64u32 {
            let doubled =
                Value { low: (rest.low << 1) | (quotient.high >> 31), high: (rest.high << 1) | (rest.low >> 31) };
            let fits = rest.high >= SIGN || !is_below(doubled, divisor);
            rest = either(fits, difference(doubled, divisor), doubled);
            quotient = sum(sum(quotient, quotient), one_word(u32::cast_from(fits)));
        }
    }
    Division {
        quotient: negative_if(quotient, is_negative(a, format) != is_negative(b, format)),
        rest: negative_if(rest, is_negative(a, format)),
    }
}
