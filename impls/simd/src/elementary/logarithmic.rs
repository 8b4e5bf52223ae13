//! `log`, and the functions that follow from it.

use std::f64::consts::SQRT_2;

use pulp::Simd;

use super::exponential::exp;
use super::series::{INVERSE_ODDS, LN_2, by_width, parts, polynomial, whole_from};
use crate::lane::Lane;
use crate::vector::Vector;

/// Up to this a square does not overflow, and past it 1 is lost beside the value itself.
pub(crate) const HUGE: f64 = 1e18;

/// `log(x) + correction`, for a correction of the size of a rounding error.
#[inline(always)]
fn corrected_log<R: Lane, S: Simd>(x: Vector<R, S>, correction: Vector<R, S>) -> Vector<R, S> {
    let (whole, is_subnormal) = (whole_from::<R>(), x.less(R::MIN_NORMAL));
    let normal = is_subnormal.select(x * whole, x);
    let stored_exponent = (normal.lane_by_lane(R::bits_from_exponent) | whole) - whole;
    let exponent = stored_exponent - is_subnormal.select(R::BIAS + f64::from(R::FRACTION_BITS), R::BIAS);
    // The bits of infinity are those of the exponent.
    let significand = (normal ^ (normal & f64::INFINITY)) | 1.0;
    let is_high = significand.greater(SQRT_2);
    let (n, f) = (exponent + is_high.select(1.0, 0.0), is_high.select(significand * 0.5, significand) - 1.0);

    // log(1 + f) = 2·atanh(s), whose first term 2s is the exact f less s·f.
    let s = f / (f + 2.0);
    let later_terms = s * s * polynomial(s * s, &INVERSE_ODDS[..by_width::<R, _>(4, 10)]);
    let [high, low, _] = parts::<R>(LN_2);
    let log = n.fused(high, f + s.mul_add(later_terms.mul_add(2.0, -f), n.mul_add(low, correction)));
    let outside = x.equal(0.0).select(f64::NEG_INFINITY, f64::NAN);
    x.greater(0.0).select(x.less(f64::INFINITY).select(log, x), outside)
}

#[inline(always)]
pub(crate) fn log<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    corrected_log(x, x.constant(0.0))
}

#[inline(always)]
pub(crate) fn log1p<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let sum = x + 1.0;
    corrected_log(sum, (x - (sum - 1.0)) / sum)
}

#[inline(always)]
pub(crate) fn softplus<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    x.greater(0.0).select(x, 0.0) + log1p(exp(-x.abs()))
}

/// `log(1 + excess)`, or `log(2x)` where `x` is huge.
#[inline(always)]
fn area<R: Lane, S: Simd>(x: Vector<R, S>, excess: Vector<R, S>) -> Vector<R, S> {
    log1p(x.greater(HUGE).select(x, excess)) + x.greater(HUGE).select(LN_2[0], 0.0)
}

#[inline(always)]
pub(crate) fn asinh<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    area(x.abs(), x.abs() + x * x / (x.mul_add(x, 1.0).sqrt() + 1.0)).times_sign(x)
}

#[inline(always)]
pub(crate) fn acosh<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    x.less(1.0).select(f64::NAN, area(x, (x - 1.0) + x.fused(x, -1.0).sqrt()))
}

#[inline(always)]
pub(crate) fn atanh<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    (log1p(x.abs() * 2.0 / (-x.abs() + 1.0)) * 0.5).times_sign(x)
}

/// `xᵖ`, which is right wherever it is a normal value.
#[inline(always)]
fn normal_pow<R: Lane, S: Simd>(x: Vector<R, S>, p: Vector<R, S>) -> Vector<R, S> {
    let is_even = (p * 0.5).floor().equal(p * 0.5);
    let sign = p.floor().equal(p).select(is_even.select(1.0, -1.0), f64::NAN);
    exp(p * log(x.abs())) * x.less(0.0).select(sign, 1.0)
}

#[inline(always)]
pub(crate) fn pow<R: Lane, S: Simd>(x: Vector<R, S>, p: Vector<R, S>) -> Vector<R, S> {
    let power = normal_pow(x, p);
    power.patched(power.is_normal(), [x, p], f64::powf)
}

#[inline(always)]
pub(crate) fn pow_slope_by_base<R: Lane, S: Simd>(x: Vector<R, S>, p: Vector<R, S>) -> Vector<R, S> {
    let power = normal_pow(x, p);
    let slope = power.is_normal().select(p * power / x, 0.0);
    slope.patched(slope.is_normal(), [x, p], |x, p| if p == 0.0 { 0.0 } else { p * x.powf(p - 1.0) })
}

#[inline(always)]
pub(crate) fn pow_slope_by_exponent<R: Lane, S: Simd>(x: Vector<R, S>, p: Vector<R, S>) -> Vector<R, S> {
    let power = normal_pow(x, p);
    (power * log(x)).patched(power.is_normal(), [x, p], |x, p| x.powf(p) * x.ln())
}
