//! `softmax` and `log_softmax`.

use super::attrs::attrs;
use super::scan::{along, by_line};
use super::{Definition, shapes};
use crate::facts::Site;
use crate::reference::{Ball, Balls, Context, Extra, Rounding, SLACK, Step, Sum, Wide};
use crate::{Facts, Invalid, Spec};

attrs! {
    /// The attributes of `softmax` and `log_softmax`.
    pub struct Softmax {
        /// The axis that is normalized.
        axis: i64 = -1,
    }
}

pub(crate) struct Normalizing<'a> {
    attrs: &'a Softmax,
    log: bool,
}

impl<'a> Normalizing<'a> {
    pub fn plain(attrs: &'a Softmax) -> Self {
        Self { attrs, log: false }
    }

    pub fn log(attrs: &'a Softmax) -> Self {
        Self { attrs, log: true }
    }
}

/// The logarithms of the probabilities, with their radii before they are stored.
fn log_probabilities(rounding: &Rounding, logits: &[Ball]) -> Vec<Ball> {
    // In full precision: the low part of a huge logit alone can overflow exp.
    let top =
        logits.iter().fold(Wide::from(f64::NEG_INFINITY), |top, ball| if ball.mid > top { ball.mid } else { top });
    let wild = logits.iter().any(|ball| ball.wild);
    if !wild && logits.iter().any(|ball| ball.mid.hi.is_nan()) {
        return vec![rounding.defined(Ball::NAN); logits.len()];
    }
    if !top.hi.is_finite() {
        return vec![Ball::NAN.unknown(); logits.len()];
    }
    // Subtracting the maximum rounds, and so does the range reduction inside exp, in step with the argument.
    let shifted = |ball: &Ball| {
        let mid = ball.mid - top;
        Ball::around(mid, 0.0).widened(ball.rad + 3.0 * rounding.working * mid.hi.abs())
    };
    let shifted: Vec<Ball> = logits.iter().map(shifted).collect();
    let total = shifted.iter().fold(Wide::ZERO, |total, ball| total + ball.mid.exp());
    let gain = |ball: &Ball| {
        if ball.rad < 1.0 { ball.mid.hi.exp() * ball.rad.exp_m1() } else { (ball.mid.hi + ball.rad).exp() }
    };
    let spread = shifted.iter().map(gain).sum::<f64>() / total.hi;
    let log_total = total.ln();
    // The last term allows for adding the maximum back before subtracting the log-sum-exp.
    let common = spread * SLACK
        + rounding.growth(logits.len() as f64 + rounding.function * (2.0 + log_total.hi) + rounding.division + 1.0, 0)
        + rounding.working * top.hi.abs();
    let result = |ball: Ball| {
        let result = Ball::around(ball.mid - log_total, ball.rad).widened(common);
        if wild { result.unknown() } else { result }
    };
    shifted.into_iter().map(result).collect()
}

fn exp(rounding: &Rounding, log: Ball) -> Ball {
    let mid = log.mid.exp();
    if !log.is_tame() {
        return if log.is_unknown() {
            Ball::exact(mid).unknown()
        } else {
            Ball::exact(mid).tainted(log.wild).widened(floor(rounding))
        };
    }
    let rad = if log.rad < 1.0 { mid.hi * log.rad.exp_m1() } else { (log.mid.hi + log.rad).exp() };
    rounding.round(Ball::exact(mid).widened(rad * SLACK + floor(rounding)), 1.0, 1)
}

/// Vector code for exp clamps its argument, and so gives a value near the least normal one in place of less.
fn floor(rounding: &Rounding) -> f64 {
    4.0 * rounding.min_normal.min(f32::MIN_POSITIVE.into())
}

impl Definition for Normalizing<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        shapes::axis(self.attrs.axis, args[0].rank()).map(|_| args[0].clone())
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axes(&[self.attrs.axis], site.out.rank());
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let rounding = cx.rounding(out.dtype);
        // A logarithm near 0 is what cancellation leaves of a total near 1, so that is its magnitude.
        let stored = |log: Ball| if log.is_tame() { Ball { mag: log.mag.max(1.0), ..log } } else { log };
        let finish = |log: Ball| if self.log { stored(rounding.round(log, 1.0, 1)) } else { exp(&rounding, log) };
        Ok(by_line(&out, self.attrs.axis, false, |line| {
            log_probabilities(&rounding, &along(args[0], line)).into_iter().map(finish).collect()
        }))
    }

    fn backward(&self, cx: &mut Context, step: &Step, _: usize) -> Balls {
        let rounding = cx.rounding(step.output.dtype());
        by_line(&step.output.spec, self.attrs.axis, false, |line| {
            let (mut shares, upstream) = (along(step.output, line), along(step.upstream, line));
            if self.log {
                let again =
                    |log: Ball| exp(&rounding, log.widened(rounding.working * (rounding.function + 2.0 * log.mag)));
                shares = shares.into_iter().map(again).collect();
            }
            let own = |(&upstream, &share): (&Ball, &Ball)| if self.log { upstream } else { upstream * share };
            let own: Vec<Ball> = upstream.iter().zip(&shares).map(own).collect();
            let total = Sum::of(own.iter().copied()).finish(&rounding, Extra::inexact(1.0, 1));
            // Autodiff through the subtracted maximum sends it a sum that is zero but for rounding.
            let stray = 2.0 * rounding.growth(line.len() as f64 + 4.0, 1) * total.reach();
            let least_top = shares.iter().map(|share| share.mid.hi - share.rad).fold(0.0, f64::max);
            let gradient = |(&own, &share): (&Ball, &Ball)| {
                let exact = own - share * total;
                let result = rounding.round(exact, 3.0 + 2.0 * rounding.division, 2);
                match result.is_tame() {
                    true if share.mid.hi + share.rad >= least_top => result.widened(stray),
                    true => result,
                    false if share.mid.hi.is_nan() => result,
                    false => result.unknown(),
                }
            };
            own.iter().zip(&shares).map(gradient).collect()
        })
    }
}
