//! `exp`, and the functions that follow from it.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E};

use pulp::Simd;

use super::series::{LN_2, by_width, inverse_factorials, parts, polynomial, whole_from};
use crate::lane::Lane;
use crate::vector::Vector;

/// The series of `(eʳ − 1 − r)/r²`.
const EXP: [f64; 12] = inverse_factorials(2, 1);

/// `2ⁿ` for a whole `n` in the range of normal exponents.
#[inline(always)]
fn power_of_two<R: Lane, S: Simd>(n: Vector<R, S>) -> Vector<R, S> {
    (n + (whole_from::<R>() + R::BIAS)).lane_by_lane(R::bits_to_exponent)
}

/// `n` and `eʳ − 1`, where `x = n·ln 2 + r` and `|r| ≤ ½ ln 2`.
#[inline(always)]
fn reduced<R: Lane, S: Simd>(x: Vector<R, S>) -> (Vector<R, S>, Vector<R, S>) {
    let (n, [high, low, _]) = ((x * LOG2_E).round(), parts::<R>(LN_2));
    let r = n.fused(-low, n.fused(-high, x));
    (n, (r * r).mul_add(polynomial(r, &EXP[..by_width::<R, _>(6, 12)]), r))
}

/// `eˣ·2^shift`, for a shift of 0 or −1.
#[inline(always)]
fn shifted_exp<R: Lane, S: Simd>(x: Vector<R, S>, shift: f64) -> Vector<R, S> {
    let limit = by_width::<R, _>(104.0, 746.0);
    // Lanes that vanish skip the underflow, which is slow. Masked scores have many.
    let vanishes = x.less(-limit);
    let (n, fraction) = reduced(vanishes.select(0.0, x.greater(limit).select(limit, x)));
    // In two halves, since the whole power may be out of range where the result is not.
    let half = (n * 0.5).floor();
    vanishes.select(0.0, (fraction + 1.0) * power_of_two(half) * power_of_two(n - half + shift))
}

#[inline(always)]
pub(crate) fn exp<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    shifted_exp(x, 0.0)
}

/// A quicker `exp` for `x ≤ 0`, which gives zero from about the least normal value down.
#[inline(always)]
pub(crate) fn exp_of_negative<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let vanishes = x.less(by_width::<R, _>(-87.0, -708.0));
    let (n, fraction) = reduced(vanishes.select(0.0, x));
    let power = power_of_two(n);
    vanishes.select(0.0, fraction.mul_add(power, power))
}

/// Past this, `e⁻ˣ` is lost beside 1.
const SATURATED: f64 = 40.0;

/// `eˣ − 1`, for `x` up to [`SATURATED`].
#[inline(always)]
fn bounded_expm1<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let (n, fraction) = reduced(x.less(-SATURATED).select(-SATURATED, x));
    let power = power_of_two(n);
    fraction.mul_add(power, power - 1.0)
}

#[inline(always)]
pub(crate) fn expm1<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    x.greater(SATURATED).select(exp(x), bounded_expm1(x))
}

#[inline(always)]
pub(crate) fn sinh<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let (size, grown) = (x.abs(), bounded_expm1(x.abs()));
    size.greater(SATURATED).select(shifted_exp(size, -1.0), (grown + grown / (grown + 1.0)) * 0.5).times_sign(x)
}

#[inline(always)]
pub(crate) fn cosh<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let half = shifted_exp(x.abs(), -1.0);
    half + x.constant(0.25) / half
}

#[inline(always)]
pub(crate) fn tanh<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let fallen = bounded_expm1(x.abs() * -2.0);
    (fallen / (fallen + 2.0)).abs().times_sign(x)
}

#[inline(always)]
pub(crate) fn sigmoid<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let small = exp(-x.abs());
    x.less(0.0).select(small, 1.0) / (small + 1.0)
}

#[inline(always)]
pub(crate) fn sigmoid_slope<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let small = exp(-x.abs());
    small / ((small + 1.0) * (small + 1.0))
}

/// The series of `erf(x)/x` in `−x²`.
const ERF: [f64; 19] = {
    let (mut terms, mut at) = (inverse_factorials(0, 1), 0);
    while at < 19 {
        terms[at] *= FRAC_2_SQRT_PI / (2 * at + 1) as f64;
        at += 1;
    }
    terms
};

/// `e^(x²)·erfc(x)` for `x` from 1 to 6, interpolated at the Chebyshev points of `9.6/(x + 2) − 2.2`.
const NARROW_ERFC: [f64; 7] = [
    0.2214295402299318,
    0.16189377175542372,
    0.038560588136546246,
    0.00558717938922489,
    0.00019699737605765713,
    -7.747508156801033e-05,
    -7.056275415493264e-06,
];
const WIDE_ERFC: [f64; 15] = [
    0.2214295402299318,
    0.16189356804102537,
    0.038560570425181566,
    0.0055888162818258785,
    0.00019713917776008889,
    -8.079220411804128e-05,
    -7.340518284999869e-06,
    1.979561158209264e-06,
    1.6350102372087984e-07,
    -7.005170205475373e-08,
    -5.926361315281833e-10,
    2.622350032514279e-09,
    -2.634243021000669e-10,
    -7.290508535165398e-11,
    1.8620989806815163e-11,
];

#[inline(always)]
pub(crate) fn erf<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let size = x.abs().greater(6.0).select(6.0, x.abs());
    let exponent = -(size * size);
    let near = size * polynomial(exponent, &ERF[..by_width::<R, _>(11, 19)]);
    let rest = polynomial(x.constant(9.6) / (size + 2.0) - 2.2, by_width::<R, &[f64]>(&NARROW_ERFC, &WIDE_ERFC));
    size.less(1.0).select(near, (-rest).mul_add(exp(exponent), 1.0)).times_sign(x)
}
