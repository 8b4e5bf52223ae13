//! `remainder`.

use super::definition::Definition;
use super::{arithmetic, integer};
use crate::bound::{Backward, Ball, Balls, Context, Real, Rounding, Tie};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::shapes;
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `remainder`.
    pub struct Remainder {
        /// Whether the result has the sign of the dividend, as in C, and not of the divisor, as in Python.
        fmod: bool = false,
    }
}

impl Remainder {
    /// The whole quotient `q` of `a − q·b`. `slot` numbers the decision that it may be.
    fn whole_quotient<R: Real>(
        &self,
        cx: &mut Context<R>,
        rounding: &Rounding,
        slot: usize,
        a: Ball<R>,
        b: Ball<R>,
    ) -> Ball<R> {
        let ratio = rounding.quotient(a, b);
        if !ratio.is_finite() || !b.is_finite() {
            return ratio.unknown();
        }
        let whole = |ratio: R| if self.fmod && ratio.hi() < 0.0 { -(-ratio).floor() } else { ratio.floor() };
        let exact = whole(ratio.mid);
        let (low, high) = (whole(ratio.mid - ratio.rad.into()), whole(ratio.mid + ratio.rad.into()));
        if low == high {
            return Ball::<R>::exact(exact);
        }
        let either = Ball::<R>::exact(exact).covering(Ball::<R>::exact(low)).covering(Ball::<R>::exact(high));
        if (high - low).hi() > 1.0 {
            return either;
        }
        // With rounded operands, either side may be the exact one for what the implementation holds.
        match cx.decide(slot, 2, (a.rad + b.rad == 0.0).then_some(Tie::Quotient)) {
            Some(0) => Ball::<R>::exact(exact),
            Some(_) => Ball::<R>::exact(if exact == low { high } else { low }),
            None => either,
        }
    }
}

impl Definition for Remainder {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args)?;
        shapes::joined(args)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        arithmetic::facts(site, facts);
        facts.flag(Feature::Fmod, self.fmod);
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (dtype, rounding) = (out.dtype, cx.rounding(out.dtype));
        if !dtype.is_float() {
            return Ok(integer::elementwise(args, out, |a, b| {
                let rest = a - b * integer::quotient(a, b, dtype)?;
                Some(if self.fmod || rest == 0 || (rest < 0) == (b < 0) { rest } else { rest + b })
            }));
        }
        let remainder = |at: usize, a: Ball<R>, b: Ball<R>| {
            if b.is_zero() || (b.mid.hi().is_nan() && !b.tainted) || (!a.mid.hi().is_finite() && !a.is_unknown()) {
                return rounding.defined(Ball::NAN);
            }
            let quotient = self.whole_quotient(cx, &rounding, 2 * at, a, b);
            // `fmod` is exact, so it is judged also where no float can hold the quotient.
            if self.fmod && a.is_exact() && b.is_exact() && b.is_finite() && quotient.rad > 1.0 {
                return Ball::<R>::exact(a.mid.hi() % b.mid.hi()).widened(rounding.tiny);
            }
            let exact = a - quotient * b;
            // `((a % b) + b) % b` is a common form, and rounds at the size of b.
            let ball = Ball { mag: exact.mag + b.mag, ..exact };
            if a.is_exact_integer() && b.is_exact_integer() {
                rounding.once(ball)
            } else {
                rounding.round(ball, 2.0, 2)
            }
        };
        Ok(arithmetic::pairwise(args, out, remainder))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let rounding = cx.rounding(step.output.dtype());
        arithmetic::gradient(&rounding, step, arg, |at, a, b, upstream| match arg {
            // Autodiff through `a − b·floor(a/b)` adds a zero that a NaN can reach.
            0 => upstream.tainted_if(!step.output.get(at).is_finite()),
            _ => rounding.round(-upstream.weigh(self.whole_quotient(cx, &rounding, 2 * at + 1, a, b)), 2.0, 2),
        })
    }
}
