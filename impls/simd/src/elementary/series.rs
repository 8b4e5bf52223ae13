//! Polynomials, and constants with more digits than one float has.

use pulp::Simd;

use crate::lane::Lane;
use crate::vector::Vector;

/// One value for `f32`, and another for `f64`.
#[inline(always)]
pub(super) fn by_width<R: Lane, T>(narrow: T, wide: T) -> T {
    if size_of::<R>() == size_of::<f32>() { narrow } else { wide }
}

/// The coefficients are listed from the constant term on.
#[inline(always)]
pub(super) fn polynomial<R: Lane, S: Simd>(x: Vector<R, S>, coefficients: &[f64]) -> Vector<R, S> {
    let mut sum = x.constant(coefficients[coefficients.len() - 1]);
    for &coefficient in coefficients[..coefficients.len() - 1].iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// `1/first!`, `1/(first + step)!` and so on.
pub(super) const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut at, mut factorial, mut order) = ([0.0; N], 0, 1.0, 0);
    while at < N {
        while order < first + at * step {
            order += 1;
            factorial *= order as f64;
        }
        terms[at] = 1.0 / factorial;
        at += 1;
    }
    terms
}

/// `1/3`, `1/5`, `1/7` and so on.
pub(super) const INVERSE_ODDS: [f64; 20] = {
    let (mut terms, mut at) = ([0.0; 20], 0);
    while at < terms.len() {
        terms[at] = 1.0 / (2 * at + 3) as f64;
        at += 1;
    }
    terms
};

/// A constant that is the sum of three `f64`s of falling size, as such a sum of values that `R` holds.
#[inline(always)]
pub(super) fn parts<R: Lane>([high, middle, low]: [f64; 3]) -> [f64; 3] {
    let first = by_width::<R, _>(f64::from(high as f32), high);
    let rest = (high - first) + middle;
    let second = by_width::<R, _>(f64::from(rest as f32), rest);
    [first, second, ((high - first) - second) + middle + low]
}

pub(super) const LN_2: [f64; 3] = [std::f64::consts::LN_2, 2.319_046_813_846_299_6e-17, 0.0];
pub(super) const HALF_PI: [f64; 3] =
    [std::f64::consts::FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// The value from which on every float is whole. Added to a small whole number, it puts that in the lowest bits.
#[inline(always)]
pub(super) fn whole_from<R: Lane>() -> f64 {
    (1u64 << R::FRACTION_BITS) as f64
}
