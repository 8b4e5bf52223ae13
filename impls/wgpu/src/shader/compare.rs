//! The order of values, from their bits. Comparing floats would take subnormals for zero, and may ignore a NaN.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::NONE;
use super::float_bits::{MAGNITUDE, SIGN};
use super::nonfinite::{is_nan, outline};
use super::value::{Value, either, is_integer, is_signed, one_word, words};

#[cube]
pub(crate) fn holds_nan(value: Value, format: u32) -> bool {
    !is_integer(format) && is_nan(outline(value, format))
}

/// An integer without a sign that is in the order of the values, and has no more words than they.
/// Both zeros have the same one, and every NaN has the greatest.
#[cube]
pub(crate) fn key(value: Value, format: u32) -> Value {
    let is_wide = words(format) == 2;
    let mut first = select(is_wide, value.high, value.low);
    let mut second = select(is_wide, value.low, 0u32);
    if is_integer(format) {
        first ^= select(is_signed(format), SIGN, 0u32);
    } else {
        let flip = select(first >= SIGN && ((first & MAGNITUDE) | second) != 0, NONE, 0u32);
        let nan = select(holds_nan(value, format), NONE, 0u32);
        first = ((first | SIGN) ^ flip) | nan;
        second = (second ^ flip) | nan;
    }
    either(is_wide, Value { low: second, high: first }, one_word(first))
}
