//! Cumulative sums and products.

use super::attrs::attrs;
use super::{Definition, shapes};
use crate::facts::Site;
use crate::reference::{Ball, Balls, Context, Extra, Factors, Rounding, Step, Sum};
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `cumsum` and `cumprod`.
    pub struct Scan {
        /// The axis to run along.
        axis: i64 = 0,
        /// Whether each result leaves its own element out.
        exclusive: bool = false,
        /// Whether it runs from the end.
        reverse: bool = false,
    }
}

pub(crate) struct Scanning<'a> {
    attrs: &'a Scan,
    multiplies: bool,
}

/// Applies `work` to the positions of each line along an axis, and puts its results there.
pub(super) fn by_line(spec: &Spec, axis: i64, reverse: bool, mut work: impl FnMut(&[usize]) -> Vec<Ball>) -> Balls {
    let mut results = vec![Ball::ZERO; spec.elements()];
    for mut line in shapes::lines(&spec.shape, shapes::axis(axis, spec.rank()).expect("the axis was validated")) {
        if reverse {
            line.reverse();
        }
        line.iter().zip(work(&line)).for_each(|(&at, result)| results[at] = result);
    }
    Balls::new(spec.clone(), results)
}

pub(super) fn along(balls: &Balls, line: &[usize]) -> Vec<Ball> {
    line.iter().map(|&at| balls.get(at)).collect()
}

impl<'a> Scanning<'a> {
    pub fn sums(attrs: &'a Scan) -> Self {
        Self { attrs, multiplies: false }
    }

    pub fn products(attrs: &'a Scan) -> Self {
        Self { attrs, multiplies: true }
    }

    fn scan(&self, rounding: &Rounding, values: &[Ball]) -> Vec<Ball> {
        let (mut sum, mut product, mut factors) = (Sum::default(), Ball::ONE, Factors::NONE);
        let mut results = vec![if self.multiplies { Ball::ONE } else { Ball::ZERO }];
        for &value in values {
            results.push(if self.multiplies {
                (product, factors) = (product * value, factors.and(value));
                factors.round(rounding, product, 1)
            } else {
                sum.add(value);
                sum.finish(rounding, Extra::NONE)
            });
        }
        results.split_off(usize::from(!self.attrs.exclusive))
    }

    /// The gradient of `x[i]` is the product of those before it times `g[i] + x[i+1]·(g[i+1] + …)`.
    fn product_gradients(&self, rounding: &Rounding, x: &[Ball], upstream: &[Ball]) -> Vec<Ball> {
        let arriving = |at: usize| upstream.get(at + usize::from(self.attrs.exclusive)).copied().unwrap_or(Ball::ZERO);
        let mut tails = vec![Ball::ZERO; x.len()];
        let mut later = Ball::ZERO;
        for at in (0..x.len()).rev() {
            tails[at] = arriving(at) + later;
            later = x[at] * tails[at];
        }
        let sizes = || upstream.iter().filter(|ball| !ball.is_zero()).map(|ball| ball.reach());
        let range =
            Factors::of(x).and(Ball::exact(sizes().fold(1.0, f64::max))).and(Ball::exact(sizes().fold(1.0, f64::min)));
        let tame = x.iter().chain(upstream).all(|ball| ball.is_tame());
        let mut before = Ball::ONE;
        let gradient = |(&factor, tail): (&Ball, Ball)| {
            let exact = before * tail;
            before = before * factor;
            if tame { range.round_derivative(rounding, exact, factor, x.len()) } else { exact.unknown() }
        };
        x.iter().zip(tails).map(gradient).collect()
    }
}

impl Definition for Scanning<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        shapes::axis(self.attrs.axis, args[0].rank()).map(|_| args[0].clone())
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axes(&[self.attrs.axis], site.out.rank());
        facts.flag(Feature::Exclusive, self.attrs.exclusive);
        facts.flag(Feature::Reverse, self.attrs.reverse);
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let rounding = cx.rounding(out.dtype);
        Ok(by_line(&out, self.attrs.axis, self.attrs.reverse, |line| self.scan(&rounding, &along(args[0], line))))
    }

    fn backward(&self, cx: &mut Context, step: &Step, _: usize) -> Balls {
        let (rounding, &Scan { axis, reverse, .. }) = (cx.rounding(step.output.dtype()), self.attrs);
        if self.multiplies {
            by_line(&step.output.spec, axis, reverse, |line| {
                self.product_gradients(&rounding, &along(step.args[0], line), &along(step.upstream, line))
            })
        } else {
            by_line(&step.output.spec, axis, !reverse, |line| self.scan(&rounding, &along(step.upstream, line)))
        }
    }
}
