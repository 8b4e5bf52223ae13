//! The coordinates of a resize, and the input and weight of each tap.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{NONE, record, set_word, word};

/// The interpolation kernel or, in mode `nearest`, the rounding.
pub(crate) mod sampler {
    pub const FLOOR: u32 = 0;
    pub const CEIL: u32 = 1;
    pub const HALF_DOWN: u32 = 2;
    pub const HALF_UP: u32 = 3;
    pub const LINEAR: u32 = 4;
    pub const CUBIC: u32 = 5;
    pub const LANCZOS3: u32 = 6;
}

/// The bits in a digit of a fixed-point number.
pub(crate) const DIGIT_BITS: u32 = 16;
/// The lowest digits, which take up the rounding of the line and are then dropped.
pub(crate) const GUARD_DIGITS: u32 = 2;
/// An output's number is split at this bit, so that each part times a digit leaves room in a word.
pub(crate) const SPLIT_BITS: u32 = 13;

const DIGIT_MASK: u32 = (1 << DIGIT_BITS) - 1;
const DIGIT_SCALE: f32 = 1.0 / (1u32 << DIGIT_BITS) as f32;
const HALF_DIGIT: u32 = 1 << (DIGIT_BITS - 1);
const SPLIT_MASK: u32 = (1 << SPLIT_BITS) - 1;
const PI_SQUARED: f32 = (std::f64::consts::PI * std::f64::consts::PI) as f32;

record! {
    /// One unit for each tap of each output of one axis.
    Taps, read_taps {
        /// One of [`sampler`].
        sampler,
        /// The input length.
        len,
        /// The taps of one output: 1 in mode `nearest`, and otherwise even.
        taps,
        /// 1 if an output whose coordinate lies outside the input has no taps.
        crops,
        /// 1 if taps outside the input are dropped.
        excludes,
        /// An `f32` that scales distances; below 1 under antialiasing.
        squeeze,
        /// An `f32`.
        cubic_a,
        /// Output `j` lies at `first + j·step`. Here stand the digits, in two's complement and lowest
        /// first, of `first`, `step` and `step << SPLIT_BITS` by turns.
        line,
        digits,
        /// The digits below the point.
        point,
        /// For the input of each tap, or `NONE` if it is dropped.
        places,
        /// For the `f32` weight of each tap. Unused in mode `nearest`.
        weights,
    }
}

/// All but `fraction` is exact.
#[derive(CubeType)]
struct Coordinate {
    floor: i32,
    fraction: f32,
    /// The fraction in quarters: 0 for none, 2 for a half, and 1 or 3 for anything between.
    quarters: u32,
    /// Whether it is negative, or too large for `floor`.
    is_far: bool,
}

/// Long multiplication in 32-bit integers, since many devices have no wider type.
#[cube]
fn coordinate(memory: &[u32], task: &Taps, output: u32) -> Coordinate {
    let mut carry = 0u32;
    let mut fraction = 0.0f32;
    let mut leading = 0u32;
    let mut trailing = 0u32;
    let mut floor = 0u32;
    let mut beyond = 0u32;
    for at in 0..task.digits {
        let parts = task.line + 3 * at;
        carry += word(memory, parts)
            + (output & SPLIT_MASK) * word(memory, parts + 1)
            + (output >> SPLIT_BITS) * word(memory, parts + 2);
        let digit = carry & DIGIT_MASK;
        carry >>= DIGIT_BITS;
        if at >= task.point + 2 {
            beyond |= digit;
        } else if at >= task.point {
            floor = (floor >> DIGIT_BITS) | (digit << DIGIT_BITS);
        } else if at >= GUARD_DIGITS {
            fraction = (fraction + f32::cast_from(digit)) * DIGIT_SCALE;
            trailing |= leading;
            leading = digit;
        }
    }
    let is_between = (trailing | (leading & (HALF_DIGIT - 1))) != 0;
    Coordinate {
        floor: i32::reinterpret(floor),
        fraction,
        quarters: 2 * (leading / HALF_DIGIT) + u32::cast_from(is_between),
        is_far: (beyond | (floor >> 31)) != 0,
    }
}

#[cube]
pub(crate) fn taps(memory: &mut [u32], record: u32, unit: u32, #[comptime] flawed: bool) {
    let task = read_taps(&*memory, record);
    let output = unit / task.taps;
    let x = coordinate(&*memory, &task, output);
    let last = i32::cast_from(task.len) - 1;
    let mut is_dropped = task.crops == 1 && (x.is_far || x.floor > last || (x.floor == last && x.quarters != 0));
    let mut index = x.floor;
    if task.sampler < sampler::LINEAR {
        let rounds_up = (task.sampler == sampler::CEIL && x.quarters > 0)
            || (task.sampler == sampler::HALF_DOWN && x.quarters > 2)
            || (task.sampler == sampler::HALF_UP && x.quarters >= 2);
        index += i32::cast_from(rounds_up);
    } else {
        let offset = i32::cast_from(unit - output * task.taps + 1) - i32::cast_from(task.taps / 2);
        let distance = f32::reinterpret(task.squeeze) * (f32::cast_from(offset) - x.fraction).abs();
        let radius = f32::cast_from(task.sampler - sampler::LINEAR + 1);
        index += offset;
        is_dropped = is_dropped || distance >= radius || (task.excludes == 1 && (index < 0 || index > last));
        if !is_dropped {
            set_word(memory, task.weights + unit, u32::reinterpret(weight(&task, distance)));
        }
    }
    if flawed {
        index = select(index > last && task.sampler == sampler::CUBIC, 0i32, index);
    }
    set_word(memory, task.places + unit, select(is_dropped, NONE, u32::cast_from(index.max(0i32).min(last))));
}

#[cube]
fn weight(task: &Taps, t: f32) -> f32 {
    let a = f32::reinterpret(task.cubic_a);
    let mut weight = 1.0 - t;
    if task.sampler == sampler::LANCZOS3 {
        weight = sinc(t) * sinc(t / 3.0);
    } else if task.sampler == sampler::CUBIC {
        let beyond = t - 2.0;
        weight *= select(t < 1.0, 1.0 + t - (a + 2.0) * t * t, -a * beyond * beyond);
    }
    weight
}

/// `sin(πt)/(πt)` from the series around the nearest zero, since WGSL's `sin` may be off by 2^-11.
#[cube]
fn sinc(t: f32) -> f32 {
    let zero = u32::cast_from(t + 0.5);
    let rest = t - f32::cast_from(zero);
    let square = PI_SQUARED * rest * rest;
    let mut series = 1.0f32;
    #[unroll]
    for term in 0..7u32 {
        let power = f32::cast_from(14 - 2 * term);
        series = 1.0 - series * square * (1.0 / (power * (power + 1.0)));
    }
    if zero > 0 {
        series *= select((zero & 1) == 1, -rest, rest) / t;
    }
    series
}
