//! Double-double numbers: about 106 bits, so that the reference's rounding is far below f64's.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::LazyLock;

/// The unevaluated sum `hi + lo`. A non-finite value has `lo` = 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Wide {
    pub hi: f64,
    pub lo: f64,
}

const LN_2: Wide = Wide { hi: std::f64::consts::LN_2, lo: 2.319_046_813_846_299_6e-17 };
const PI: Wide = Wide { hi: std::f64::consts::PI, lo: 1.224_646_799_147_353_2e-16 };

static INVERSE_FACTORIALS: LazyLock<[Wide; 12]> =
    LazyLock::new(|| std::array::from_fn(|order| Wide::ONE / ((1..=order).product::<usize>() as f64).into()));

impl Wide {
    pub const ZERO: Wide = Wide { hi: 0.0, lo: 0.0 };
    pub const ONE: Wide = Wide { hi: 1.0, lo: 0.0 };

    /// The exact sum of two doubles.
    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let hi = a + b;
        let part = hi - a;
        let lo = (a - (hi - part)) + (b - part);
        Self { hi, lo: if lo.is_finite() { lo } else { 0.0 } }
    }

    /// Exact for every 64-bit integer.
    pub fn from_integer(value: i128) -> Self {
        Self::sum((value >> 32) as f64 * 4_294_967_296.0, (value & 0xffff_ffff) as f64)
    }

    pub fn floor(self) -> Self {
        let hi = self.hi.floor();
        if hi == self.hi { Self::sum(hi, self.lo.floor()) } else { hi.into() }
    }

    pub fn exp(self) -> Self {
        if !(-700.0..700.0).contains(&self.hi) {
            return self.hi.exp().into();
        }
        let twos = (self.hi / LN_2.hi).round();
        // The series is short for a small argument; five squarings undo the division by 32.
        let small = (self - LN_2 * twos.into()) * Wide::from(1.0 / 32.0);
        let series = INVERSE_FACTORIALS.iter().rev().fold(Wide::ZERO, |tail, &term| term + small * tail);
        (0..5).fold(series, |power, _| power * power) * Wide::from(2f64.powi(twos as i32))
    }

    /// The logarithm of a positive number of moderate size, by one Newton step.
    pub fn ln(self) -> Self {
        let guess = Wide::from(self.hi.ln());
        guess + (self * (-guess).exp() - Wide::ONE)
    }

    /// `sin(πt)/(πt)`.
    pub fn sinc(self) -> Self {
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

impl From<f64> for Wide {
    #[inline(always)]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl Neg for Wide {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }
}

impl Add for Wide {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let high = Self::sum(self.hi, other.hi);
        Self::sum(high.hi, high.lo + (self.lo + other.lo))
    }
}

impl Sub for Wide {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;
    #[inline(always)]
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
    #[inline]
    fn div(self, other: Self) -> Self {
        let first = self.hi / other.hi;
        let rest = (self - other * first.into()).hi / other.hi;
        if rest.is_finite() { Self::sum(first, rest) } else { first.into() }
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
        assert_eq!((Wide::from_integer(i64::MAX.into()) - Wide::from_integer((i64::MAX - 1).into())).hi, 1.0);
        assert_eq!(Wide::from_integer(-3), Wide::from(-3.0));
    }
}
