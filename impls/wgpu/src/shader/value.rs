//! Elements of any dtype, and how they lie in the buffer.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{NONE, set_word, word};
use super::float_bits::{INFINITY, MAGNITUDE, NAN, SIGN};

/// A dtype as the shader sees it. Floats below `f32` are held as the `f32` of the same value, and integers are
/// extended to a whole word. A bool is an integer of one bit.
pub(crate) mod format {
    /// The part of a format that is the number of bits that a value is held in, or that an integer has.
    pub const WIDTH: u32 = 127;
    pub const SIGNED: u32 = 128;
    pub const INTEGER: u32 = 256;
    pub const F32: u32 = 32;
    pub const F64: u32 = 64;
    pub const F16: u32 = F32 | 1 << 9;
    pub const BF16: u32 = F32 | 2 << 9;
    pub const F8E4M3: u32 = F32 | 3 << 9;
    pub const F8E5M2: u32 = F32 | 4 << 9;
}

/// An integer extended to 64 bits, or the bits of a float. Those of an `f32` are in `low`.
#[derive(CubeType, CubeTypeMut, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Value {
    pub low: u32,
    pub high: u32,
}

#[cube]
pub(crate) fn one_word(low: u32) -> Value {
    Value { low, high: 0u32 }
}

#[cube]
pub(crate) fn either(condition: bool, then: Value, otherwise: Value) -> Value {
    Value { low: select(condition, then.low, otherwise.low), high: select(condition, then.high, otherwise.high) }
}

#[cube]
pub(crate) fn is_integer(format: u32) -> bool {
    (format & format::INTEGER) != 0
}

#[cube]
pub(crate) fn is_signed(format: u32) -> bool {
    (format & format::SIGNED) != 0
}

/// The words of one element.
#[cube]
pub(crate) fn words(format: u32) -> u32 {
    1 + (format & format::WIDTH) / 64
}

#[cube]
pub(crate) fn load(memory: &[u32], address: u32, format: u32) -> Value {
    let low = word(memory, address);
    let high = if words(format) == 2 {
        word(memory, address + 1)
    } else {
        select(is_signed(format) && low >= SIGN, NONE, 0u32)
    };
    Value { low, high }
}

#[cube]
pub(crate) fn store(memory: &mut [u32], address: u32, value: Value, format: u32) {
    set_word(memory, address, narrowed(value.low, format));
    if words(format) == 2 {
        set_word(memory, address + 1, value.high);
    }
}

/// The low word of a value after an integer has wrapped around, or a float has been rounded to nearest even.
#[cube]
fn narrowed(bits: u32, format: u32) -> u32 {
    let mut result = bits;
    if is_integer(format) {
        let spare = 32 - (format & format::WIDTH).min(32u32);
        let top = bits << spare;
        result =
            select(is_signed(format), u32::reinterpret(i32::reinterpret(top) >> i32::cast_from(spare)), top >> spare);
    } else if format >= format::F16 && (bits & MAGNITUDE) <= INFINITY {
        result = (bits & SIGN) | rounded(bits & MAGNITUDE, format);
    }
    result
}

const F16_MAX: u32 = 65504f32.to_bits();
const F8E4M3_MAX: u32 = 448f32.to_bits();
const F8E5M2_MAX: u32 = 57344f32.to_bits();

/// WGSL has none of these formats but `f16`, and that only on some devices.
#[cube]
fn rounded(size: u32, format: u32) -> u32 {
    let mut result = without_bits(size, 16u32);
    if format != format::BF16 {
        let is_e4m3 = format == format::F8E4M3;
        let fraction_bits = select(format == format::F16, 10u32, select(is_e4m3, 3u32, 2u32));
        let most = select(format == format::F16, F16_MAX, select(is_e4m3, F8E4M3_MAX, F8E5M2_MAX));
        // The least normal value is 2 to minus this power.
        let least = select(is_e4m3, 6u32, 14u32);
        if size < ((127 - least) << 23) {
            let steps = f32::reinterpret(size) * f32::reinterpret((127 + least + fraction_bits) << 23);
            result = u32::reinterpret(steps.round() * f32::reinterpret((127 - least - fraction_bits) << 23));
        } else {
            let nearest = without_bits(size, 23 - fraction_bits);
            result = select(nearest > most, select(is_e4m3, NAN, INFINITY), nearest);
        }
    }
    result
}

#[cube]
fn without_bits(bits: u32, dropped: u32) -> u32 {
    let below_half = (1u32 << (dropped - 1)) - 1;
    ((bits + below_half + ((bits >> dropped) & 1)) >> dropped) << dropped
}
