//! A value with the set of results that a sound implementation may have in its place.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Wide;

/// The operators carry radii through exact arithmetic. [`super::Rounding`] adds what rounding does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ball {
    /// The exact value. If it is not finite, the implementation's must not be either.
    pub mid: Wide,
    /// How far off the implementation may be. Infinite where nothing is known.
    pub rad: f64,
    /// `Σ|w||x|`: the size that the value would have if nothing cancelled.
    pub mag: f64,
    /// Any non-finite result is right too.
    pub wild: bool,
}

impl Ball {
    pub const ZERO: Ball = Ball { mid: Wide::ZERO, rad: 0.0, mag: 0.0, wild: false };
    pub const ONE: Ball = Ball { mid: Wide::ONE, rad: 0.0, mag: 1.0, wild: false };
    /// A term that is either left out or makes its sum non-finite.
    pub const TAINT: Ball = Ball { wild: true, ..Ball::ZERO };
    /// A result that must not be finite.
    pub const NAN: Ball = Ball { mid: Wide { hi: f64::NAN, lo: 0.0 }, ..Ball::TAINT };

    #[inline]
    pub fn exact(value: impl Into<Wide>) -> Self {
        Self::around(value.into(), 0.0)
    }

    #[inline]
    pub fn around(mid: Wide, rad: f64) -> Self {
        Self { mid, rad, mag: if mid.hi.is_finite() { mid.hi.abs() } else { 0.0 }, wild: false }
    }

    /// The same value, with any result accepted.
    pub fn unknown(self) -> Self {
        Self { rad: f64::INFINITY, mag: 0.0, wild: true, ..self }
    }

    #[inline]
    pub fn is_unknown(self) -> bool {
        !self.rad.is_finite()
    }

    /// Whether every accepted result is finite.
    #[inline]
    pub fn is_tame(self) -> bool {
        !self.wild && self.mid.hi.is_finite()
    }

    pub fn is_zero(self) -> bool {
        self.mid.hi == 0.0 && self.rad == 0.0 && !self.wild
    }

    pub fn may_be_zero(self) -> bool {
        self.mid.hi.abs() <= self.rad
    }

    #[inline]
    pub fn is_exact_integer(self) -> bool {
        self.rad == 0.0 && self.mid.is_whole()
    }

    /// The largest size that an accepted finite result, or a partial sum on the way to it, can have.
    #[inline]
    pub fn reach(self) -> f64 {
        self.mag + self.rad
    }

    #[must_use]
    pub fn widened(self, more: f64) -> Self {
        if self.mid.hi.is_finite() { Self { rad: self.rad + more, ..self }.checked() } else { self }
    }

    #[must_use]
    pub fn tainted(self, wild: bool) -> Self {
        Self { wild: self.wild || wild, ..self }
    }

    /// A product in which a factor that may be zero may be skipped, so that it need not pass a NaN on.
    #[inline]
    pub fn weigh(self, other: Ball) -> Self {
        let product = self * other;
        if product.mid.hi.is_finite() || product.is_unknown() {
            product
        } else if self.may_be_zero() || other.may_be_zero() {
            Ball::TAINT
        } else {
            product.tainted(true)
        }
    }

    /// The smallest ball that accepts what either does.
    pub fn hull(self, other: Ball) -> Self {
        if self.is_unknown() || other.is_unknown() {
            return self.unknown();
        }
        match (self.mid.hi.is_finite(), other.mid.hi.is_finite()) {
            (true, true) => {
                let gap = (other.mid - self.mid).hi;
                let (low, high) = ((-self.rad).min(gap - other.rad), self.rad.max(gap + other.rad));
                // The gap was rounded to f64.
                let rad = (high - low) / 2.0 + gap.abs() * 4.0 * f64::EPSILON;
                let mid = self.mid + ((low + high) / 2.0).into();
                Self { mid, rad, mag: self.mag.max(other.mag), wild: self.wild || other.wild }.checked()
            }
            (false, true) => other.tainted(true),
            _ => self.tainted(true),
        }
    }

    /// The same value, with a radius that also takes in `other`.
    pub fn covering(self, other: Ball) -> Self {
        if self.is_unknown() || other.is_unknown() || (!self.mid.hi.is_finite() && other.mid.hi.is_finite()) {
            return self.unknown();
        }
        if !other.mid.hi.is_finite() {
            return self.tainted(other.wild || !self.accepts(other.mid));
        }
        Self { rad: self.rad.max((other.mid - self.mid).hi.abs() + other.rad), ..self.tainted(other.wild) }.checked()
    }

    /// Whether a sound implementation may give this value.
    #[inline]
    pub fn accepts(self, actual: Wide) -> bool {
        if actual.hi.is_finite() {
            self.is_unknown() || (actual - self.mid).hi.abs() <= self.rad
        } else {
            self.wild || actual.hi == self.mid.hi || (actual.hi.is_nan() && self.mid.hi.is_nan())
        }
    }

    /// Gives up where the reference itself has left the range of f64.
    #[inline]
    fn checked(self) -> Self {
        if (self.mid.hi.abs() + self.rad).is_finite() && self.mag.is_finite() { self } else { self.unknown() }
    }

    /// The result of an operation on a value that is not finite, or not known.
    #[cold]
    fn special(mid: f64, a: Ball, b: Ball) -> Self {
        let unsure = |ball: Ball| ball.wild || (ball.rad > 0.0 && ball.may_be_zero());
        let result = Ball::exact(mid).tainted(unsure(a) || unsure(b));
        if a.is_unknown() || b.is_unknown() { result.unknown() } else { result }
    }

    #[inline]
    fn is_special(self) -> bool {
        !(self.mid.hi.is_finite() && self.rad.is_finite())
    }
}

impl Neg for Ball {
    type Output = Self;
    fn neg(self) -> Self {
        Self { mid: -self.mid, ..self }
    }
}

impl Add for Ball {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        if self.is_special() || other.is_special() {
            return Self::special(self.mid.hi + other.mid.hi, self, other).tainted(true);
        }
        Self {
            mid: self.mid + other.mid,
            rad: self.rad + other.rad,
            mag: self.mag + other.mag,
            wild: self.wild || other.wild,
        }
        .checked()
    }
}

impl Sub for Ball {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Ball {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        if self.is_special() || other.is_special() {
            return Self::special(self.mid.hi * other.mid.hi, self, other);
        }
        let mut rad = self.mid.hi.abs() * other.rad + (other.mid.hi.abs() + other.rad) * self.rad;
        let mag = self.mag * other.mag;
        if mag + rad < f64::MIN_POSITIVE && self.reach() > 0.0 && other.reach() > 0.0 {
            // The reference underflowed: the product is not known to be exactly zero.
            rad += f64::from_bits(1);
        }
        Self { mid: self.mid * other.mid, rad, mag, wild: self.wild || other.wild }.checked()
    }
}

impl Div for Ball {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let mid = self.mid / other.mid;
        // An infinite divisor gives zero, where a NaN or a large one would not.
        if other.wild || (other.rad > 0.0 && other.may_be_zero()) {
            return Ball::exact(mid).unknown();
        }
        if other.mid.hi == 0.0 {
            // −0 counts as +0, so the sign of the infinity is open.
            return Self::special(mid.hi, self, other).tainted(true);
        }
        if self.is_special() || other.is_special() {
            return Self::special(mid.hi, self, other);
        }
        let size = other.mid.hi.abs();
        Self {
            mid,
            rad: (self.rad + mid.hi.abs() * other.rad) / (size - other.rad),
            mag: self.mag / size,
            wild: self.wild,
        }
        .checked()
    }
}
