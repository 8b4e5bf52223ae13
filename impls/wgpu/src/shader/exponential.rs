//! `exp`, `log` and the functions made of them, from series. WGSL's `log` may be off by 2^-21 near 1, its
//! hyperbolic functions may cancel, and it has no `erf`, `expm1` or `log1p`.
//!
//! WGSL lets a compiler regroup arithmetic, so nothing here recovers a rounding error by subtraction.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::float_bits::{has_sign, limited, negated_if, root, scaled, size_bits};

/// `ln 2` in two parts. The first has so few bits that its products with exponents are exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
const ROOT_OF_HALF: u32 = FRAC_1_SQRT_2.to_bits();

/// `exp(x) − 1` for `|x| ≤ ½`.
#[cube]
fn expm1_series(x: f32) -> f32 {
    let mut series = 1.0f32;
    #[unroll]
    for term in 0..8u32 {
        series = 1.0 + series * x * (1.0 / f32::cast_from(9 - term));
    }
    x * series
}

/// `exp(x) · 2^power`.
#[cube]
pub(crate) fn scaled_exp(x: f32, power: i32) -> f32 {
    let near = limited(x, 7u32);
    let octaves = (near * LOG2_E).round();
    let rest = near - octaves * LN_2_HIGH - octaves * LN_2_LOW;
    scaled(1.0 + expm1_series(rest), i32::cast_from(octaves) + power)
}

#[cube]
pub(crate) fn exponential(x: f32) -> f32 {
    scaled_exp(x, 0i32)
}

/// `exp(x) − 1`, given `exp(x)`.
#[cube]
pub(crate) fn less_one(x: f32, power: f32) -> f32 {
    select(x.abs() < 0.5, expm1_series(x), power - 1.0)
}

/// `sinh(x)/x` of `square = x²`, and so `sin(x)/x` of `−x²`, for `|x| ≤ 1`.
#[cube]
pub(crate) fn odd_series(square: f32) -> f32 {
    let mut series = 1.0f32;
    #[unroll]
    for term in 0..5u32 {
        let power = f32::cast_from(10 - 2 * term);
        series = 1.0 + series * square * (1.0 / (power * (power + 1.0)));
    }
    series
}

/// `log(1 + x)` for `x` from −½ to 1, as `2·atanh(s)`. It is arranged so that the rounded `s` only corrects `x`.
#[cube]
fn log1p_series(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let mut series = 0.0f32;
    #[unroll]
    for term in 0..8u32 {
        series = (series + 2.0 / f32::cast_from(17 - 2 * term)) * (s * s);
    }
    x - s * (x - series)
}

#[cube]
pub(crate) fn logarithm(x: f32) -> f32 {
    let octaves = (i32::reinterpret(size_bits(x)) - i32::cast_from(ROOT_OF_HALF)) >> 23;
    let near_one = f32::reinterpret(size_bits(x) - (u32::reinterpret(octaves) << 23));
    f32::cast_from(octaves) * LN_2 + log1p_series(near_one - 1.0)
}

#[cube]
pub(crate) fn logarithm_1p(x: f32) -> f32 {
    select(x > -0.5f32 && x < 1.0, log1p_series(x), logarithm(1.0 + x))
}

/// `log(x + √(x² ± 1))`, given `x − 1 + √(x² ± 1)` where `x` is small enough for its square.
#[cube]
fn log_with_root(x: f32, less_one: f32) -> f32 {
    let is_large = x > 4096.0;
    logarithm_1p(select(is_large, x - 1.0, less_one)) + select(is_large, LN_2, 0.0f32)
}

/// `acosh(x)`, or else `asinh(x)`.
#[cube]
pub(crate) fn area(x: f32, of_cosh: bool) -> f32 {
    let near = limited(x, 13u32).abs();
    let for_sinh = near + near * near / (1.0 + root(1.0 + near * near));
    let for_cosh = (near - 1.0) + root((near - 1.0) * (near + 1.0));
    negated_if(log_with_root(x.abs(), select(of_cosh, for_cosh, for_sinh)), has_sign(x))
}

/// `erf(x)`, given its slope there. Below 1 it is the Taylor series, and above that the continued fraction of `erfc`.
#[cube]
pub(crate) fn error_function(x: f32, slope: f32) -> f32 {
    let size = limited(x, 3u32).abs();
    let square = size * size;
    let mut series = 0.0f32;
    let mut fraction = 2.0 * square + 81.0;
    for turn in 0..20u32 {
        let n = f32::cast_from(20 - turn);
        series = 1.0 / (2.0 * n - 1.0) - series * square / n;
        fraction = 2.0 * square + (4.0 * n - 3.0) - (2.0 * n - 1.0) * (2.0 * n) / fraction;
    }
    negated_if(select(size < 1.0, FRAC_2_SQRT_PI * size * series, 1.0 - size * slope / fraction), has_sign(x))
}
