//! `softmax` and `log_softmax`.

use super::definition::Definition;
use super::scan::{along, by_line};
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Rounding, SLACK, Sum};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::shapes;
use crate::{Facts, Invalid, Spec};

attrs! {
    /// The attributes of `softmax` and `log_softmax`.
    pub struct Softmax {
        /// The axis that is normalized.
        axis: i64 = -1,
    }
}

pub(crate) struct Normalizing<'a> {
    pub attrs: &'a Softmax,
    pub log: bool,
}

/// How far `exp` of a value in the ball can lie from `power`, which is that of its midpoint.
#[inline(always)]
fn gain<R: Real>(log: Ball<R>, power: f64) -> f64 {
    match log.rad {
        // The next term of the series is far below `SLACK`.
        rad if rad < 1e-3 => power * rad * (1.0 + rad * (0.5 + rad / 6.0)),
        rad if rad < 1.0 => power * rad.exp_m1(),
        rad => (log.mid.hi() + rad).exp(),
    }
}

/// The logarithms of the probabilities, with their radii before they are stored.
fn log_probabilities<R: Real>(rounding: &Rounding, logits: &[Ball<R>]) -> Vec<Ball<R>> {
    // In full precision: the low part of a huge logit alone can overflow exp.
    let top = logits.iter().fold(R::from(f64::NEG_INFINITY), |top, ball| if ball.mid > top { ball.mid } else { top });
    let tainted = logits.iter().any(|ball| ball.tainted)
        || (top.hi().is_finite() && top.hi().abs() * std::f64::consts::LOG2_E > rounding.max);
    if !tainted && logits.iter().any(|ball| ball.mid.hi().is_nan()) {
        return vec![rounding.defined(Ball::NAN); logits.len()];
    }
    if !top.hi().is_finite() {
        return vec![Ball::NAN.unknown(); logits.len()];
    }
    // Subtracting the maximum rounds, and so does the range reduction inside exp, in step with the argument.
    // Code in base 2 may scale by log2(e) first, which rounds at the size of the logit itself.
    let shifted = |ball: &Ball<R>| {
        let mid = ball.mid - top;
        Ball::<R>::around(mid, 0.0).widened(ball.rad + rounding.working * (3.0 * mid.hi().abs() + ball.mid.hi().abs()))
    };
    let shifted: Vec<Ball<R>> = logits.iter().map(shifted).collect();
    let (total, gains) = shifted.iter().fold((R::ZERO, 0.0), |(total, gains), &ball| {
        let power = ball.mid.exp();
        (total + power, gains + gain(ball, power.hi()))
    });
    let spread = gains / total.hi();
    let log_total = total.ln();
    // The last term allows for adding the maximum back before subtracting the log-sum-exp.
    let common = spread * SLACK
        + rounding
            .growth(logits.len() as f64 + rounding.function * (2.0 + log_total.hi()) + rounding.division + 1.0, 0)
        + rounding.working * top.hi().abs();
    let result = |ball: Ball<R>| {
        let result = Ball::<R>::around(ball.mid - log_total, ball.rad).widened(common);
        if tainted { result.unknown() } else { result }
    };
    shifted.into_iter().map(result).collect()
}

fn exp<R: Real>(rounding: &Rounding, log: Ball<R>) -> Ball<R> {
    let mid = log.mid.exp();
    if !log.is_finite() {
        return if log.is_unknown() {
            Ball::<R>::exact(mid).unknown()
        } else {
            Ball::<R>::exact(mid).tainted_if(log.tainted).widened(rounding.exp_floor())
        };
    }
    rounding.round(Ball::<R>::exact(mid).widened(gain(log, mid.hi()) * SLACK + rounding.exp_floor()), 1.0, 1)
}

impl Definition for Normalizing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        shapes::axis(self.attrs.axis, args[0].rank()).map(|_| args[0].clone())
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axes(&[self.attrs.axis], site.out.rank());
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let rounding = cx.rounding(out.dtype);
        // A logarithm near 0 is what cancellation leaves of a total near 1, so that is its magnitude.
        let stored = |log: Ball<R>| if log.is_finite() { Ball { mag: log.mag.max(1.0), ..log } } else { log };
        let finish = |log: Ball<R>| if self.log { stored(rounding.round(log, 1.0, 1)) } else { exp(&rounding, log) };
        Ok(by_line(&out, self.attrs.axis, false, |line| {
            log_probabilities(&rounding, &along(args[0], line)).into_iter().map(finish).collect()
        }))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, _: usize) -> Balls<R> {
        let rounding = cx.rounding(step.output.dtype());
        let grad = by_line(&step.output.spec, self.attrs.axis, false, |line| {
            let (mut shares, upstream) = (along(step.output, line), along(step.upstream, line));
            if self.log {
                let again =
                    |log: Ball<R>| exp(&rounding, log.widened(rounding.working * (rounding.function + 2.0 * log.mag)));
                shares = shares.into_iter().map(again).collect();
            }
            let own = |(&upstream, &share): (&Ball<R>, &Ball<R>)| if self.log { upstream } else { upstream * share };
            let own: Vec<Ball<R>> = upstream.iter().zip(&shares).map(own).collect();
            let total = Sum::of(own.iter().copied()).finish(&rounding, Extra::inexact(1.0, 1));
            // Autodiff through the subtracted maximum sends it a sum that is zero but for rounding.
            let stray = 2.0 * rounding.growth(line.len() as f64 + 4.0, 1) * total.reach();
            let least_top = shares.iter().map(|share| share.mid.hi() - share.rad).fold(0.0, f64::max);
            let gradient = |(&own, &share): (&Ball<R>, &Ball<R>)| {
                let exact = own - share * total;
                let result = rounding.round(exact, 3.0 + 2.0 * rounding.division, 2);
                match result.is_finite() {
                    true if share.mid.hi() + share.rad >= least_top => result.widened(stray),
                    true => result,
                    false if share.mid.hi().is_nan() => result,
                    false => result.unknown(),
                }
            };
            own.iter().zip(&shares).map(gradient).collect()
        });
        // Autodiff sends it in parts: through the element, the total and the maximum.
        Balls { terms: 3, ..grad }
    }
}
