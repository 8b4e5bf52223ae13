//! The circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use pulp::Simd;

use super::series::{HALF_PI, INVERSE_ODDS, by_width, inverse_factorials, parts, polynomial};
use crate::lane::Lane;
use crate::vector::{Mask, Vector};

/// The series of `(r − sin r)/r³` and of `(1 − cos r)/r²`, in `−r²`.
const SIN: [f64; 8] = inverse_factorials(3, 2);
const COS: [f64; 8] = inverse_factorials(2, 2);

/// An angle as whole quarter turns and a rest of at most an eighth.
struct Reduced<R: Lane, S: Simd> {
    quarters: Vector<R, S>,
    sin: Vector<R, S>,
    cos: Vector<R, S>,
    /// Where three floats hold enough digits of π.
    is_sound: Mask<R, S>,
}

#[inline(always)]
fn is_even<R: Lane, S: Simd>(whole: Vector<R, S>) -> Mask<R, S> {
    (whole * 0.5).floor().equal(whole * 0.5)
}

impl<R: Lane, S: Simd> Reduced<R, S> {
    #[inline(always)]
    fn new(x: Vector<R, S>) -> Self {
        let (quarters, [high, middle, low]) = ((x * FRAC_2_PI).round(), parts::<R>(HALF_PI));
        let rest = quarters.fused(-low, quarters.fused(-middle, quarters.fused(-high, x)));
        let square = -(rest * rest);
        Self {
            quarters,
            sin: (rest * square).mul_add(polynomial(square, &SIN[..by_width::<R, _>(4, 8)]), rest),
            cos: square.mul_add(polynomial(square, &COS[..by_width::<R, _>(5, 8)]), 1.0),
            is_sound: x.abs().less(by_width::<R, _>(3e4, 1e9)),
        }
    }

    /// The sine of the rest plus this many quarter turns.
    #[inline(always)]
    fn sine_after(&self, quarters: Vector<R, S>) -> Vector<R, S> {
        let unsigned = is_even(quarters).select(self.sin, self.cos);
        is_even((quarters * 0.5).floor()).select(unsigned, -unsigned)
    }
}

#[inline(always)]
pub(crate) fn sin<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let angle = Reduced::new(x);
    angle.sine_after(angle.quarters).patched(angle.is_sound, [x; 2], |x, _| x.sin())
}

#[inline(always)]
pub(crate) fn cos<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let angle = Reduced::new(x);
    angle.sine_after(angle.quarters + 1.0).patched(angle.is_sound, [x; 2], |x, _| x.cos())
}

#[inline(always)]
pub(crate) fn tan<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let Reduced { quarters, sin, cos, is_sound } = Reduced::new(x);
    let is_even = is_even(quarters);
    (is_even.select(sin, -cos) / is_even.select(cos, sin)).patched(is_sound, [x; 2], |x, _| x.tan())
}

/// The angle of a point that is neither the origin nor infinite in both coordinates. Those give NaN.
#[inline(always)]
fn angle<R: Lane, S: Simd>(y: Vector<R, S>, x: Vector<R, S>) -> Vector<R, S> {
    let is_steep = y.abs().greater(x.abs());
    let ratio = (is_steep.select(x, y) / is_steep.select(y, x)).abs();
    // The angle is a multiple of π/4, plus or minus one of at most π/8.
    let is_diagonal = ratio.greater(SQRT_2 - 1.0);
    let tangent = is_diagonal.select((ratio - 1.0) / (ratio + 1.0), ratio);
    let square = -(tangent * tangent);
    let rest = (tangent * square).mul_add(polynomial(square, &INVERSE_ODDS[..by_width::<R, _>(8, 20)]), tangent);
    let quarters = is_diagonal.select(0.5, is_steep.select(1.0, 0.0));
    let quarters = x.constant(1.0).times_sign(x).less(0.0).select(-quarters + 2.0, quarters);
    let ([high, low, _], rest) = (parts::<R>(HALF_PI), is_steep.select(-rest, rest).times_sign(x));
    quarters.fused(high, quarters.mul_add(low, rest)).times_sign(y)
}

#[inline(always)]
pub(crate) fn atan<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    angle(x, x.constant(1.0))
}

/// Where the square overflows, the same formula is taken in `f64`.
#[inline(always)]
pub(crate) fn atan_slope<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    let square = x.mul_add(x, 1.0);
    square.recip().patched(square.less(f64::INFINITY), [x; 2], |x, _| (1.0 + x * x).recip())
}

#[inline(always)]
pub(crate) fn atan2<R: Lane, S: Simd>(y: Vector<R, S>, x: Vector<R, S>) -> Vector<R, S> {
    let angle = angle(y, x);
    angle.patched(angle.equal(angle), [y, x], f64::atan2)
}

/// The derivative of `atan2(y, x)` by `y`.
#[inline(always)]
pub(crate) fn atan2_slope<R: Lane, S: Simd>(y: Vector<R, S>, x: Vector<R, S>) -> Vector<R, S> {
    let square = x.mul_add(x, y * y);
    let cosine = square.is_normal().select(x / square.sqrt(), 0.0);
    (cosine / square.sqrt()).patched(cosine.is_normal(), [y, x], |y, x| x / y.hypot(x) / y.hypot(x))
}

/// `√(1 − x²)`.
#[inline(always)]
pub(crate) fn other_leg<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    (-x).fused(x, 1.0).sqrt()
}

#[inline(always)]
pub(crate) fn asin<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    angle(x, other_leg(x))
}

#[inline(always)]
pub(crate) fn acos<R: Lane, S: Simd>(x: Vector<R, S>) -> Vector<R, S> {
    angle(other_leg(x), x)
}
