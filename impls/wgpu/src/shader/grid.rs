//! The input and the weight of each tap of `grid_sample`.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{NONE, record, set_word, word};
use super::float_bits::{exponent, has_sign, limited, significand};
use super::integer::{is_same, shifted_left, shifted_right, wide_product};

/// What a tap outside the image reads.
pub(crate) mod padding {
    pub const ZEROS: u32 = 0;
    pub const BORDER: u32 = 1;
    pub const REFLECTION: u32 = 2;
}

const CUBIC_A: f32 = -0.75;
/// Coordinates are held to 2 to this power, long after they have lost their fractions.
const FAR_BITS: u32 = 30;
const FAR: u32 = 1 << FAR_BITS;

record! {
    /// One unit for each tap of each grid point.
    GridTaps, read_grid_taps {
        /// The points, dense, each with its last axis first.
        grid,
        /// The points of one image.
        points,
        /// The number of spatial axes.
        axes,
        /// The address of their lengths.
        lens,
        /// The taps along one axis: 1 for `nearest`, 2 for `linear` and 4 for `cubic`.
        width,
        /// The taps of one point.
        taps,
        /// One of [`padding`].
        padding,
        /// 1 for `align_corners`.
        aligns,
        /// The axis on which weights are replaced by their slopes, or `NONE`.
        derived,
        /// For the position of each tap over all images, or `NONE` if it reads a zero.
        places,
        /// For the `f32` weight of each tap.
        weights,
    }
}

#[cube]
pub(crate) fn grid_taps(memory: &mut [u32], record: u32, unit: u32) {
    let task = read_grid_taps(&*memory, record);
    let point = unit / task.taps;
    let mut digits = unit - point * task.taps;
    let mut place = point / task.points;
    let mut weight = 1.0f32;
    let mut outside = 0u32;
    for axis in 0..task.axes {
        let len = word(&*memory, task.lens + axis);
        let value = f32::reinterpret(word(&*memory, task.grid + (point + 1) * task.axes - 1 - axis));
        let tap = digits % task.width;
        digits /= task.width;
        let index = if task.width == 1 {
            nearest(&task, value, len)
        } else {
            let twice = limited(value, FAR_BITS) * f32::cast_from(len - task.aligns) + f32::cast_from(len - 1);
            let at = limited(0.5 * twice, FAR_BITS);
            weight *= tap_weight(task.width, tap, at - at.floor(), axis == task.derived);
            i32::cast_from(at.floor()) + i32::cast_from(tap + 1) - i32::cast_from(task.width / 2)
        };
        let inside = padded(&task, index, len);
        outside += u32::cast_from(inside >= len);
        place = place * len + inside;
    }
    set_word(memory, task.places + unit, select(outside == 0, place, NONE));
    set_word(memory, task.weights + unit, u32::reinterpret(weight));
}

/// The element that a whole coordinate reads. For a zero, it is `len` or more.
#[cube]
fn padded(task: &GridTaps, index: i32, len: u32) -> u32 {
    let mut inside = u32::reinterpret(index);
    if task.padding == padding::BORDER {
        inside = u32::reinterpret(index.max(0i32)).min(len - 1);
    } else if task.padding == padding::REFLECTION {
        // Without `align_corners`, the mirrors stand half an element further out.
        let gap = 1 - task.aligns;
        let period = (2 * (len - task.aligns)).max(1u32);
        let within = select(index < 0, u32::reinterpret(-index) - gap, u32::reinterpret(index)) % period;
        inside = within.min(period - gap - within);
    }
    inside
}

/// The nearest whole coordinate. Twice the coordinate is `value·span + len − 1`, which integers give exactly.
#[cube]
fn nearest(task: &GridTaps, value: f32, len: u32) -> i32 {
    let product = wide_product(significand(value), len - task.aligns);
    let places = (150 - exponent(value).min(150u32)).min(63u32);
    let shifted = shifted_right(product, places, false);
    let has_fraction = !is_same(shifted_left(shifted, places), product);
    let whole = i32::cast_from(select(shifted.high == 0, shifted.low.min(FAR), FAR));
    let twice = select(has_sign(value), -whole - i32::cast_from(has_fraction), whole) + i32::cast_from(len - 1);
    let below = twice >> 1;
    // A half goes to the even element, which in a mirror is decided after reflecting.
    let lower = select(task.padding == padding::REFLECTION, padded(task, below, len), u32::reinterpret(below));
    below + i32::cast_from((twice & 1) == 1 && (has_fraction || (lower & 1) == 1))
}

/// The weight of one of `width` taps, or its slope by the coordinate.
#[cube]
fn tap_weight(width: u32, tap: u32, fraction: f32, is_slope: bool) -> f32 {
    let t = (fraction - f32::cast_from(i32::cast_from(tap + 1) - i32::cast_from(width / 2))).abs();
    let mut weight = select(is_slope, -1.0f32, 1.0 - t);
    if width == 4 {
        let near_slope = t * (3.0 * (CUBIC_A + 2.0) * t - 2.0 * (CUBIC_A + 3.0));
        let near = select(is_slope, near_slope, (1.0 - t) * (1.0 + t - (CUBIC_A + 2.0) * t * t));
        let far = CUBIC_A * (t - 2.0) * select(is_slope, 3.0 * t - 4.0, (t - 1.0) * (t - 2.0));
        weight = select(tap == 1 || tap == 2, near, far);
    }
    select(is_slope && tap >= width / 2, -weight, weight)
}
