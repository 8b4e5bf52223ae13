//! Cumulative sums and products.

use super::definition::Definition;
use super::integer;
use crate::bound::{Backward, Ball, Balls, Context, Extra, Partials, Real, Rounding, Sum};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::shapes;
use crate::{DType, Facts, Feature, Invalid, Spec};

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
    pub attrs: &'a Scan,
    pub multiplies: bool,
}

/// Applies `work` to the positions of each line along an axis, and puts its results there.
pub(super) fn by_line<R: Real>(
    spec: &Spec,
    axis: i64,
    reverse: bool,
    mut work: impl FnMut(&[usize]) -> Vec<Ball<R>>,
) -> Balls<R> {
    let mut results = vec![Ball::ZERO; spec.elements()];
    for line in shapes::lines(&spec.shape, shapes::axis(axis, spec.rank()).expect("the axis was validated")) {
        let mut line: Vec<usize> = line.collect();
        if reverse {
            line.reverse();
        }
        line.iter().zip(work(&line)).for_each(|(&at, result)| results[at] = result);
    }
    Balls::from_vec(spec.clone(), results)
}

pub(super) fn along<R: Real>(balls: &Balls<R>, line: &[usize]) -> Vec<Ball<R>> {
    line.iter().map(|&at| balls.get(at)).collect()
}

impl Scanning<'_> {
    fn scan<R: Real>(&self, rounding: &Rounding, dtype: DType, values: &[Ball<R>]) -> Vec<Ball<R>> {
        let (mut sum, mut product, mut factors) = (Sum::default(), Ball::ONE, Partials::NONE);
        let mut results = vec![if self.multiplies { Ball::ONE } else { Ball::ZERO }];
        for &value in values {
            results.push(if !dtype.is_float() {
                integer::folded(results[results.len() - 1], value, dtype, self.multiplies)
            } else if self.multiplies {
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
    fn product_gradients<R: Real>(&self, rounding: &Rounding, x: &[Ball<R>], upstream: &[Ball<R>]) -> Vec<Ball<R>> {
        let arriving = |at: usize| upstream.get(at + usize::from(self.attrs.exclusive)).copied().unwrap_or(Ball::ZERO);
        let mut tails = vec![Ball::ZERO; x.len()];
        let mut later = Ball::ZERO;
        for at in (0..x.len()).rev() {
            tails[at] = arriving(at) + later;
            later = x[at] * tails[at];
        }
        let sizes = || upstream.iter().filter(|ball| !ball.is_zero()).map(|ball| ball.reach());
        let range = Partials::of(x)
            .and(Ball::<R>::exact(sizes().fold(1.0, f64::max)))
            .and(Ball::<R>::exact(sizes().fold(1.0, f64::min)));
        let finite = x.iter().chain(upstream).all(|ball| ball.is_finite());
        let mut before = Ball::ONE;
        let gradient = |(&factor, tail): (&Ball<R>, Ball<R>)| {
            let exact = before * tail;
            before = before * factor;
            if finite { range.round_derivative(rounding, exact, factor, x.len()) } else { exact.unknown() }
        };
        x.iter().zip(tails).map(gradient).collect()
    }
}

impl Definition for Scanning<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args)?;
        shapes::axis(self.attrs.axis, args[0].rank()).map(|_| args[0].clone())
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axes(&[self.attrs.axis], site.out.rank());
        facts.opt_in(Feature::IntegerMath, !site.out.dtype.is_float());
        facts.flag(Feature::Exclusive, self.attrs.exclusive);
        facts.flag(Feature::Reverse, self.attrs.reverse);
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let rounding = cx.rounding(out.dtype);
        Ok(by_line(&out, self.attrs.axis, self.attrs.reverse, |line| {
            self.scan(&rounding, out.dtype, &along(args[0], line))
        }))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, _: usize) -> Balls<R> {
        let (rounding, &Scan { axis, reverse, .. }) = (cx.rounding(step.output.dtype()), self.attrs);
        if self.multiplies {
            by_line(&step.output.spec, axis, reverse, |line| {
                self.product_gradients(&rounding, &along(step.args[0], line), &along(step.upstream, line))
            })
        } else {
            by_line(&step.output.spec, axis, !reverse, |line| {
                self.scan(&rounding, step.output.dtype(), &along(step.upstream, line))
            })
        }
    }
}
