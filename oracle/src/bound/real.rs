//! The two kinds of number that the reference computes in.

use std::f64::consts::PI;
use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Wide;

/// `f64` where that is ample, [`Wide`] elsewhere.
pub(crate) trait Real:
    Copy
    + Debug
    + Default
    + PartialOrd
    + From<f64>
    + Into<Wide>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const ZERO: Self;
    const ONE: Self;
    const NAN: Self;
    /// Whether this is `f64`, the type of the fast reference.
    const IS_FAST: bool;
    /// Its own unit roundoff, rounded up.
    const ROUNDOFF: f64;
    fn from_wide(value: Wide) -> Self;
    /// The nearest `f64`.
    fn hi(self) -> f64;
    /// What [`Real::hi`] leaves out.
    fn lo(self) -> f64;
    fn floor(self) -> Self;
    fn exp(self) -> Self;
    /// The logarithm of a positive number of moderate size.
    fn ln(self) -> Self;
    /// `sin(πt)/(πt)`.
    fn sinc(self) -> Self;

    #[inline(always)]
    fn abs(self) -> Self {
        if self.hi() < 0.0 { -self } else { self }
    }

    #[inline(always)]
    fn is_whole(self) -> bool {
        self.lo() == 0.0 && self.hi() == (self.hi() as i64) as f64
    }

    /// The value of a whole number.
    fn to_integer(self) -> i128 {
        (self.hi() as i128).saturating_add(self.lo() as i128)
    }
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const NAN: Self = f64::NAN;
    const IS_FAST: bool = true;
    const ROUNDOFF: f64 = f64::EPSILON;
    #[inline(always)]
    fn from_wide(value: Wide) -> Self {
        value.hi
    }
    #[inline(always)]
    fn hi(self) -> f64 {
        self
    }
    #[inline(always)]
    fn lo(self) -> f64 {
        0.0
    }
    fn floor(self) -> Self {
        f64::floor(self)
    }
    fn exp(self) -> Self {
        f64::exp(self)
    }
    fn ln(self) -> Self {
        f64::ln(self)
    }
    fn sinc(self) -> Self {
        let whole = (self + 0.5f64.copysign(self)) as i64;
        let sign = if whole % 2 == 0 { 1.0 } else { -1.0 };
        if self == 0.0 { 1.0 } else { sign * (PI * (self - whole as f64)).sin() / (PI * self) }
    }
}

impl Real for Wide {
    const ZERO: Self = Wide::ZERO;
    const ONE: Self = Wide::ONE;
    const NAN: Self = Wide { hi: f64::NAN, lo: 0.0 };
    const IS_FAST: bool = false;
    const ROUNDOFF: f64 = 1e-28;
    #[inline(always)]
    fn from_wide(value: Wide) -> Self {
        value
    }
    #[inline(always)]
    fn hi(self) -> f64 {
        self.hi
    }
    #[inline(always)]
    fn lo(self) -> f64 {
        self.lo
    }
    fn floor(self) -> Self {
        Wide::floor(self)
    }
    fn exp(self) -> Self {
        Wide::exp(self)
    }
    fn ln(self) -> Self {
        Wide::ln(self)
    }
    fn sinc(self) -> Self {
        Wide::sinc(self)
    }
}
