//! `remainder`.

use super::attrs::attrs;
use super::{Definition, elementwise};
use crate::facts::Site;
use crate::reference::{Ball, Balls, Context, Rounding, Step, Tie, Wide};
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `remainder`.
    pub struct Remainder {
        /// Whether the result has the sign of the dividend, as in C, and not of the divisor, as in Python.
        fmod: bool = false,
    }
}

pub(crate) struct Dividing<'a>(pub &'a Remainder);

impl Dividing<'_> {
    /// The whole quotient `q` of `a − q·b`. `slot` numbers the decision that it may be.
    fn whole_quotient(&self, cx: &mut Context, rounding: &Rounding, slot: usize, a: Ball, b: Ball) -> Ball {
        let ratio = rounding.quotient(a, b);
        if !ratio.is_tame() || !b.is_tame() {
            return ratio.unknown();
        }
        let whole = |ratio: Wide| if self.0.fmod && ratio.hi < 0.0 { -(-ratio).floor() } else { ratio.floor() };
        let exact = whole(ratio.mid);
        let (low, high) = (whole(ratio.mid - ratio.rad.into()), whole(ratio.mid + ratio.rad.into()));
        if low == high {
            return Ball::exact(exact);
        }
        let either = Ball::exact(exact).covering(Ball::exact(low)).covering(Ball::exact(high));
        if (high - low).hi > 1.0 {
            return either;
        }
        // With rounded operands, either side may be the exact one for what the implementation holds.
        match cx.decide(slot, 2, (a.rad + b.rad == 0.0).then_some(Tie::Quotient)) {
            Some(0) => Ball::exact(exact),
            Some(_) => Ball::exact(if exact == low { high } else { low }),
            None => either,
        }
    }
}

impl Definition for Dividing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        elementwise::infer(args)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        elementwise::facts(site, facts);
        facts.flag(Feature::Fmod, self.0.fmod);
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let rounding = cx.rounding(out.dtype);
        let remainder = |(at, [a, b]): (usize, [usize; 2])| {
            let (a, b) = (args[0].get(a), args[1].get(b));
            if b.is_zero() || (b.mid.hi.is_nan() && !b.wild) || (!a.mid.hi.is_finite() && !a.is_unknown()) {
                return rounding.defined(Ball::NAN);
            }
            let exact = a - self.whole_quotient(cx, &rounding, 2 * at, a, b) * b;
            // `((a % b) + b) % b` is a common form, and rounds at the size of b.
            let ball = Ball { mag: exact.mag + b.mag, ..exact };
            if a.is_exact_integer() && b.is_exact_integer() {
                rounding.once(ball)
            } else {
                rounding.round(ball, 2.0, 2)
            }
        };
        Ok(Balls::new(out.clone(), elementwise::pairs(args, &out.shape).enumerate().map(remainder)))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let rounding = cx.rounding(step.output.dtype());
        elementwise::unbroadcast(&rounding, step, arg, |at, a, b, upstream| match arg {
            // Autodiff through `a − b·floor(a/b)` adds a zero that a NaN can spoil.
            0 => upstream.tainted(!step.output.get(at).is_tame()),
            _ => rounding.round(-upstream.weigh(self.whole_quotient(cx, &rounding, 2 * at + 1, a, b)), 2.0, 2),
        })
    }
}
