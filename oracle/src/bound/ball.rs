//! A value with the set of results that a sound implementation may have in its place.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Real, Wide};

/// The operators carry radii through exact arithmetic. [`super::Rounding`] adds what rounding does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ball<R = Wide> {
    /// The exact value. If it is not finite, the implementation's must not be either.
    pub mid: R,
    /// How far off the implementation may be. Infinite where nothing is known.
    pub rad: f64,
    /// `Σ|w||x|`: the size that the value would have if nothing cancelled. It passes through linear steps, and
    /// starts afresh at a function.
    pub mag: f64,
    /// Any non-finite result is right too.
    pub tainted: bool,
}

impl<R: Real> Ball<R> {
    pub const ZERO: Self = Ball { mid: R::ZERO, rad: 0.0, mag: 0.0, tainted: false };
    pub const ONE: Self = Ball { mid: R::ONE, rad: 0.0, mag: 1.0, tainted: false };
    /// A term that is either left out or makes its sum non-finite.
    pub const TAINT: Self = Ball { tainted: true, ..Self::ZERO };
    /// A result that must not be finite.
    pub const NAN: Self = Ball { mid: R::NAN, ..Self::TAINT };

    #[inline(always)]
    pub fn exact(value: impl Into<R>) -> Self {
        Self::around(value.into(), 0.0)
    }

    #[inline(always)]
    pub fn around(mid: R, rad: f64) -> Self {
        Self { mid, rad, mag: if mid.hi().is_finite() { mid.hi().abs() } else { 0.0 }, tainted: false }
    }

    /// The same value, with any result accepted.
    pub fn unknown(self) -> Self {
        Self { rad: f64::INFINITY, mag: 0.0, tainted: true, ..self }
    }

    #[inline(always)]
    pub fn is_unknown(self) -> bool {
        !self.rad.is_finite()
    }

    /// Whether every accepted result is finite.
    #[inline(always)]
    pub fn is_finite(self) -> bool {
        !self.tainted && self.mid.hi().is_finite()
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.mid.hi() == 0.0 && self.rad == 0.0 && !self.tainted
    }

    #[inline(always)]
    pub fn may_be_zero(self) -> bool {
        self.mid.hi().abs() <= self.rad
    }

    #[inline(always)]
    pub fn is_exact_integer(self) -> bool {
        self.rad == 0.0 && self.mid.is_whole()
    }

    /// Whether the implementation holds just this value.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.rad == 0.0 && !self.tainted
    }

    /// The same ball around another kind of number.
    #[inline(always)]
    pub fn to<S: Real>(self) -> Ball<S> {
        Ball { mid: S::from_wide(self.mid.into()), rad: self.rad, mag: self.mag, tainted: self.tainted }
    }

    /// The largest size that an accepted finite result, or a partial sum on the way to it, can have.
    #[inline(always)]
    pub fn reach(self) -> f64 {
        self.mag + self.rad
    }

    #[must_use]
    #[inline(always)]
    pub fn widened(self, more: f64) -> Self {
        if self.mid.hi().is_finite() { Self { rad: self.rad + more, ..self }.checked() } else { self }
    }

    #[must_use]
    #[inline(always)]
    pub fn tainted_if(self, tainted: bool) -> Self {
        Self { tainted: self.tainted || tainted, ..self }
    }

    /// A product in which a factor that may be zero may be skipped, so that it need not pass a NaN on.
    #[inline(always)]
    pub fn weigh(self, other: Self) -> Self {
        let product = self * other;
        if product.mid.hi().is_finite() || product.is_unknown() {
            product
        } else if self.may_be_zero() || other.may_be_zero() {
            Self::TAINT
        } else {
            product.tainted_if(true)
        }
    }

    /// The smallest ball that accepts what either does.
    pub fn hull(self, other: Self) -> Self {
        if self.is_unknown() || other.is_unknown() {
            return self.unknown();
        }
        match (self.mid.hi().is_finite(), other.mid.hi().is_finite()) {
            (true, true) => {
                let gap = (other.mid - self.mid).hi();
                let (low, high) = ((-self.rad).min(gap - other.rad), self.rad.max(gap + other.rad));
                // The gap was rounded to f64.
                let rad = (high - low) / 2.0 + gap.abs() * 4.0 * f64::EPSILON;
                let mid = self.mid + ((low + high) / 2.0).into();
                Self { mid, rad, mag: self.mag.max(other.mag), tainted: self.tainted || other.tainted }.checked()
            }
            (false, true) => other.tainted_if(true),
            _ => self.tainted_if(true),
        }
    }

    /// The same value, with a radius that also takes in `other`.
    pub fn covering(self, other: Self) -> Self {
        if self.is_unknown() || other.is_unknown() || (!self.mid.hi().is_finite() && other.mid.hi().is_finite()) {
            return self.unknown();
        }
        if !other.mid.hi().is_finite() {
            return self.tainted_if(other.tainted || !self.accepts(other.mid));
        }
        Self { rad: self.rad.max((other.mid - self.mid).hi().abs() + other.rad), ..self.tainted_if(other.tainted) }
            .checked()
    }

    /// Whether a sound implementation may give this value.
    #[inline(always)]
    pub fn accepts(self, actual: R) -> bool {
        if actual.hi().is_finite() {
            self.is_unknown() || (actual - self.mid).hi().abs() <= self.rad
        } else {
            self.tainted || actual.hi() == self.mid.hi() || (actual.hi().is_nan() && self.mid.hi().is_nan())
        }
    }

    /// Gives up where the reference itself has left the range of f64.
    #[inline(always)]
    fn checked(self) -> Self {
        if self.mid.hi().abs() + self.rad < f64::INFINITY && self.mag < f64::INFINITY { self } else { self.unknown() }
    }

    /// The result of an operation on a value that is not finite, or not known.
    #[cold]
    fn special(mid: f64, a: Self, b: Self) -> Self {
        let unsure = |ball: Self| ball.tainted || (ball.rad > 0.0 && ball.may_be_zero());
        let result = Self::exact(mid).tainted_if(unsure(a) || unsure(b));
        if a.is_unknown() || b.is_unknown() { result.unknown() } else { result }
    }

    #[inline(always)]
    fn is_special(self) -> bool {
        !(self.mid.hi().is_finite() & self.rad.is_finite())
    }
}

impl<R: Real> Neg for Ball<R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { mid: -self.mid, ..self }
    }
}

impl<R: Real> Add for Ball<R> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        if self.is_special() || other.is_special() {
            return Self::special(self.mid.hi() + other.mid.hi(), self, other).tainted_if(true);
        }
        Self {
            mid: self.mid + other.mid,
            rad: self.rad + other.rad,
            mag: self.mag + other.mag,
            tainted: self.tainted || other.tainted,
        }
        .checked()
    }
}

impl<R: Real> Sub for Ball<R> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<R: Real> Mul for Ball<R> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        if self.is_special() || other.is_special() {
            return Self::special(self.mid.hi() * other.mid.hi(), self, other);
        }
        let mut rad = self.mid.hi().abs() * other.rad + (other.mid.hi().abs() + other.rad) * self.rad;
        // Either factor may be distributed over the other's terms, but not both at once.
        let size = self.mid.hi().abs();
        let mag = size * other.mag + (self.mag - size).max(0.0) * other.mid.hi().abs();
        if mag + rad < f64::MIN_POSITIVE && size + self.rad > 0.0 && other.mid.hi().abs() + other.rad > 0.0 {
            // The reference underflowed: the product is not known to be exactly zero.
            rad += f64::from_bits(1);
        }
        Self { mid: self.mid * other.mid, rad, mag, tainted: self.tainted || other.tainted }.checked()
    }
}

impl<R: Real> Div for Ball<R> {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let mid = self.mid / other.mid;
        // An infinite divisor gives zero, where a NaN or a large one would not.
        if other.tainted || (other.rad > 0.0 && other.may_be_zero()) {
            return Self::exact(mid).unknown();
        }
        if other.mid.hi() == 0.0 {
            // −0 counts as +0, so the sign of the infinity is open.
            return Self::special(mid.hi(), self, other).tainted_if(true);
        }
        if self.is_special() || other.is_special() {
            return Self::special(mid.hi(), self, other);
        }
        let size = other.mid.hi().abs();
        Self {
            mid,
            rad: (self.rad + mid.hi().abs() * other.rad) / (size - other.rad),
            mag: self.mag / size,
            tainted: self.tainted,
        }
        .checked()
    }
}
