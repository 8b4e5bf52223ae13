//! What an implementation's rounding can do to a value. `docs/bounds.md` derives these rules.

use super::{Ball, Real};
use crate::{Arithmetic, DType, Width};

/// The radii are themselves computed in f64. This factor is far more than they lose.
pub(crate) const SLACK: f64 = 1.0 + 1e-6;
/// The fast reference's radii are a little smaller. What its midpoints lose fits into the difference, so the exact
/// reference passes whatever it passes.
const FAST_SLACK: f64 = 1.0 + 5e-7;

/// An [`Arithmetic`] applied to one dtype.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rounding {
    /// The unit roundoff of the tensor's dtype.
    pub stored: f64,
    /// The unit roundoff inside an op.
    pub working: f64,
    /// The unit roundoff of coordinates and weights.
    pub coordinate: f64,
    /// The most that one rounding loses to underflow.
    pub tiny: f64,
    pub max: f64,
    pub min_normal: f64,
    /// Integers up to this size are exact.
    pub exact_up_to: f64,
    /// The roundings that one division counts as.
    pub division: f64,
    /// The roundings that one `exp`, `log` or `sin` counts as.
    pub function: f64,
    /// Whether an overflow surely gives a non-finite value.
    pub overflow_shows: bool,
    /// For an arithmetic with shader functions, the absolute error of `sin` and `cos`. Else 0.
    pub sine: f64,
    ieee_nonfinite: bool,
}

impl Rounding {
    pub fn new<R: Real>(arithmetic: &Arithmetic, dtype: DType) -> Self {
        let slack = if R::IS_FAST { FAST_SLACK } else { SLACK };
        let direction = if arithmetic.rounds_to_nearest { 1.0 } else { 2.0 };
        let roundoff = |width: Width| width.dtype(dtype).unit_roundoff() * direction * slack;
        let (stored, min_normal) = (roundoff(Width::Tensor), dtype.min_normal());
        Self {
            stored,
            working: roundoff(arithmetic.sums).min(stored),
            coordinate: roundoff(arithmetic.coordinates),
            tiny: if arithmetic.flushes_subnormals {
                min_normal
            } else if dtype == DType::F64 {
                f64::from_bits(2)
            } else {
                min_normal * stored
            },
            max: dtype.max_value(),
            min_normal,
            exact_up_to: 1.0 / dtype.unit_roundoff(),
            division: arithmetic.division_error.max(1.0),
            function: arithmetic.function_error.max(1.0),
            overflow_shows: arithmetic.rounds_to_nearest && arithmetic.ieee_nonfinite,
            sine: match dtype {
                _ if !arithmetic.shader_functions => 0.0,
                DType::F16 | DType::BF16 => 1.0 / 128.0,
                _ => 1.0 / 2048.0,
            },
            ieee_nonfinite: arithmetic.ieee_nonfinite,
        }
    }

    /// The relative error of `steps` roundings inside an op, on the way through which the value is
    /// stored `stores` times. Infinite once it reaches 1.
    #[inline(always)]
    pub fn growth(&self, steps: f64, stores: usize) -> f64 {
        // Where the op works in the tensor's dtype, storing rounds nothing more.
        let storing = if self.working < self.stored { stores as f64 * self.stored } else { 0.0 };
        let total = steps * self.working + storing;
        if total < 1.0 { total / (1.0 - total) } else { f64::INFINITY }
    }

    /// `ball` after that many roundings.
    #[inline(always)]
    pub fn round<R: Real>(&self, ball: Ball<R>, steps: f64, stores: usize) -> Ball<R> {
        if !ball.mid.hi().is_finite() {
            return self.defined(ball);
        }
        if ball.reach() == 0.0 {
            return ball;
        }
        let rounded = ball.widened(self.growth(steps, stores) * ball.reach() + (steps + stores as f64) * self.tiny);
        self.within_range(rounded, rounded.reach())
    }

    /// Gives up on a non-finite value where the arithmetic does not define such values.
    pub fn defined<R: Real>(&self, ball: Ball<R>) -> Ball<R> {
        if self.ieee_nonfinite || ball.mid.hi().is_finite() { ball } else { ball.unknown() }
    }

    /// `ball` after a single rounding, of which an integer that fits needs none.
    #[inline(always)]
    pub fn once<R: Real>(&self, ball: Ball<R>) -> Ball<R> {
        if ball.is_exact_integer() && ball.mag <= self.exact_up_to { ball } else { self.round(ball, 1.0, 1) }
    }

    /// A value from inside a formula, written to a tensor of `dtype`, which is this rounding's.
    #[inline]
    pub fn store<R: Real>(&self, ball: Ball<R>, dtype: DType) -> Ball<R> {
        let (value, size) = (ball.mid.hi(), ball.mid.hi().abs() + ball.rad);
        let is_held = || dtype.round(value) == value && ball.mid.lo() == 0.0 && size >= self.min_normal;
        if !value.is_finite() || size == 0.0 || (ball.rad == 0.0 && is_held()) {
            return ball;
        }
        self.within_range(ball.widened(self.stored * size + self.tiny), size * (1.0 + self.stored))
    }

    /// `a·b`.
    #[inline(always)]
    pub fn product<R: Real>(&self, a: Ball<R>, b: Ball<R>) -> Ball<R> {
        if a.is_exact_integer() && b.is_exact_integer() { self.once(a * b) } else { self.round(a * b, 1.0, 1) }
    }

    /// Vector code for `exp` clamps its argument, and so gives a value near the least normal one in place of less.
    pub fn exp_floor(&self) -> f64 {
        4.0 * self.min_normal.min(f32::MIN_POSITIVE.into())
    }

    /// A value converted to `dtype`, which is this rounding's. The radius also takes in the value
    /// before conversion, since a fused kernel may skip it.
    pub fn convert<R: Real>(&self, ball: Ball<R>, dtype: DType) -> Ball<R> {
        let value = ball.mid.hi();
        if !value.is_finite() {
            return self.defined(ball);
        }
        let nearest = dtype.round(value);
        if ball.rad > 0.0 || !self.overflow_shows || nearest.abs() < self.min_normal {
            let rounded =
                if nearest == value && ball.rad == 0.0 { ball } else { ball.widened(self.stored * ball.reach()) };
            let underflow = if ball.reach() > 0.0 { self.tiny } else { 0.0 };
            return self.within_range(rounded.widened(underflow), rounded.reach());
        }
        if !nearest.is_finite() {
            return ball.tainted_if(true);
        }
        // Many libraries go from f64 to a 16-bit type by way of f32, and one that widens that type stops there.
        let halfway = if dtype == DType::F64 { nearest } else { f64::from(value as f32) };
        let twice = Ball::exact(dtype.round(halfway));
        Ball::<R>::exact(nearest).covering(twice).covering(Ball::exact(halfway)).covering(ball)
    }

    /// An attribute's value, written into a tensor of `dtype`.
    pub fn constant<R: Real>(&self, value: f64, dtype: DType) -> Ball<R> {
        if dtype.is_float() { self.convert(Ball::exact(value), dtype) } else { Ball::exact(dtype.round(value)) }
    }

    /// Allows for overflow, if some order of evaluation reaches `peak`.
    #[inline(always)]
    pub fn within_range<R: Real>(&self, ball: Ball<R>, peak: f64) -> Ball<R> {
        if peak <= self.max {
            ball
        } else if self.overflow_shows {
            ball.tainted_if(true)
        } else {
            ball.unknown()
        }
    }

    /// `a / b`, divided outright or multiplied by the reciprocal.
    #[inline]
    pub fn quotient<R: Real>(&self, a: Ball<R>, b: Ball<R>) -> Ball<R> {
        let direct = self.round(a / b, self.division + 1.0, 1);
        let size = b.mid.hi().abs();
        if !b.is_finite()
            || b.may_be_zero()
            || ((size - b.rad) * self.max >= 2.0 && (size + b.rad) * self.min_normal <= 0.5)
        {
            return direct;
        }
        direct.covering(self.once(a * self.round(Ball::ONE / b, self.division, 1)))
    }
}
