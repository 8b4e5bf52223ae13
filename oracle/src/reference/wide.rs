//! Double-double numbers: about 106 bits, so that the reference's rounding is far below f64's.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The unevaluated sum `hi + lo`. A non-finite value has `lo` = 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Wide {
    pub hi: f64,
    pub lo: f64,
}

const LN_2: Wide = Wide { hi: std::f64::consts::LN_2, lo: 2.319_046_813_846_299_6e-17 };
const PI: Wide = Wide { hi: std::f64::consts::PI, lo: 1.224_646_799_147_353_2e-16 };

impl Wide {
    pub const ZERO: Wide = Wide { hi: 0.0, lo: 0.0 };
    pub const ONE: Wide = Wide { hi: 1.0, lo: 0.0 };

    /// The exact sum of two doubles.
    #[inline]
    pub fn sum(a: f64, b: f64) -> Self {
        let hi = a + b;
        let part = hi - a;
        let lo = (a - (hi - part)) + (b - part);
        Self { hi, lo: if lo.is_finite() { lo } else { 0.0 } }
    }

    pub fn from_i64(value: i64) -> Self {
        Self::sum((value >> 32) as f64 * 4_294_967_296.0, (value & 0xffff_ffff) as f64)
    }

    pub fn abs(self) -> Self {
        if self.hi < 0.0 { -self } else { self }
    }

    pub fn floor(self) -> Self {
        let hi = self.hi.floor();
        if hi == self.hi { Self::sum(hi, self.lo.floor()) } else { hi.into() }
    }

    pub fn is_whole(self) -> bool {
        self.lo == 0.0 && self.hi == (self.hi as i64) as f64
    }

    pub fn exp(self) -> Self {
        if !(-700.0..700.0).contains(&self.hi) {
            return self.hi.exp().into();
        }
        let twos = (self.hi / LN_2.hi).round();
        // The series is short for a small argument; five squarings undo the division by 32.
        let small = (self - LN_2 * twos.into()) * Wide::from(1.0 / 32.0);
        let series = (1..=11).rev().fold(Wide::ONE, |tail, order| Wide::ONE + small * tail / f64::from(order).into());
        (0..5).fold(series, |power, _| power * power) * Wide::from(2f64.powi(twos as i32))
    }

    /// The logarithm of a positive number of moderate size, by one Newton step.
    pub fn ln(self) -> Self {
        let guess = Wide::from(self.hi.ln());
        guess + (self * (-guess).exp() - Wide::ONE)
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl Neg for Wide {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }
}

impl Add for Wide {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        let high = Self::sum(self.hi, other.hi);
        Self::sum(high.hi, high.lo + (self.lo + other.lo))
    }
}

impl Sub for Wide {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        let hi = self.hi * other.hi;
        if !hi.is_finite() {
            return hi.into();
        }
        Self::sum(hi, self.hi.mul_add(other.hi, -hi) + (self.hi * other.lo + self.lo * other.hi))
    }
}

impl Div for Wide {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let first = self.hi / other.hi;
        let rest = (self - other * first.into()).hi / other.hi;
        if rest.is_finite() { Self::sum(first, rest) } else { first.into() }
    }
}

/// What interpolation weights are computed in: `f64` where that is ample, [`Wide`] elsewhere.
pub(crate) trait Real:
    Copy
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// Its own unit roundoff, rounded up.
    const ROUNDOFF: f64;
    fn approx(self) -> f64;
    /// `sin(πt)/(πt)`.
    fn sinc(self) -> Self;
}

impl Real for f64 {
    const ROUNDOFF: f64 = f64::EPSILON;
    #[inline]
    fn approx(self) -> f64 {
        self
    }
    fn sinc(self) -> Self {
        let whole = (self + 0.5f64.copysign(self)) as i64;
        let sign = if whole % 2 == 0 { 1.0 } else { -1.0 };
        if self == 0.0 { 1.0 } else { sign * (PI.hi * (self - whole as f64)).sin() / (PI.hi * self) }
    }
}

impl Real for Wide {
    const ROUNDOFF: f64 = 1e-28;
    fn approx(self) -> f64 {
        self.hi
    }
    fn sinc(self) -> Self {
        if self.hi == 0.0 {
            return Wide::ONE;
        }
        let whole = self.hi.round();
        let angle = PI * (self - whole.into());
        let term =
            |tail: Wide, order: i32| Wide::ONE - angle * angle * tail / f64::from(2 * order * (2 * order + 1)).into();
        let sine = angle * (1..=15).rev().fold(Wide::ONE, term);
        (if whole % 2.0 == 0.0 { sine } else { -sine }) / (PI * self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(value: Wide, expected: Wide) {
        assert!((value - expected).hi.abs() < 1e-27 * expected.hi.abs(), "{value:?} is not {expected:?}");
    }

    #[test]
    fn identities_hold_far_below_the_roundoff_of_f64() {
        let third = Wide::ONE / 3.0.into();
        close(third * 3.0.into(), Wide::ONE);
        close(LN_2.exp(), 2.0.into());
        close(Wide::ONE.exp(), Wide { hi: std::f64::consts::E, lo: 1.445_646_891_729_250_2e-16 });
        close(third.exp().ln(), third);
        close((third * 0.5.into()).sinc() * PI, 3.0.into());
        close(Wide::from(2.5).sinc() * PI, Wide::ONE / 2.5.into());
    }

    #[test]
    fn every_i64_is_held_exactly() {
        assert_eq!((Wide::from_i64(i64::MAX) - Wide::from_i64(i64::MAX - 1)).hi, 1.0);
        assert_eq!(Wide::from_i64(-3), Wide::from(-3.0));
    }
}
