//! Sums and products in any order.

use super::{Ball, Balls, Real, Rounding};
use crate::Spec;

/// A sum whose terms an implementation may add in any order.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum<R> {
    total: Ball<R>,
    /// Terms that are not exactly zero.
    terms: u32,
    /// Whether some term is other than an exact integer.
    inexact: bool,
}

/// What happens to a term besides being added.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extra {
    /// Roundings inside the op, such as one for a product.
    pub steps: f64,
    /// Times that it may be rounded to the tensor's dtype.
    pub stores: usize,
    /// Whether those steps are exact on integers.
    pub keeps_integers: bool,
}

impl Extra {
    pub const NONE: Extra = Extra { steps: 0.0, stores: 1, keeps_integers: true };
    pub const PRODUCT: Extra = Extra { steps: 1.0, ..Extra::NONE };

    pub fn inexact(steps: f64, stores: usize) -> Self {
        Self { steps, stores, keeps_integers: false }
    }

    /// A sum over several axes may be taken one axis at a time.
    pub fn over_axes(axes: usize) -> Self {
        Self { stores: axes.max(1), ..Extra::NONE }
    }

    /// A division by a count, perhaps one axis at a time: the count, its reciprocal and the product round.
    pub fn averaged(rounding: &Rounding, axes: usize) -> Self {
        Self::inexact((2.0 + rounding.division) * axes.max(1) as f64, axes.max(1) + 1)
    }
}

impl<R: Real> Sum<R> {
    /// A sum that was taken elsewhere, of this many terms that are not zero.
    #[inline(always)]
    pub fn taken(total: Ball<R>, terms: u32, inexact: bool) -> Self {
        Self { total, terms, inexact }
    }

    #[inline(always)]
    pub fn add(&mut self, term: Ball<R>) {
        if !term.is_zero() {
            self.count(term);
        }
    }

    #[inline(always)]
    fn count(&mut self, term: Ball<R>) {
        self.total = if self.terms == 0 { term } else { self.total + term };
        self.terms += 1;
        self.inexact = self.inexact || !term.is_exact_integer();
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: Ball<R>, b: Ball<R>) {
        self.add(a.weigh(b));
        self.inexact = self.inexact || !(a.is_exact_integer() && b.is_exact_integer());
    }

    #[inline(always)]
    pub fn of(terms: impl IntoIterator<Item = Ball<R>>) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }

    /// A sum of sums whose terms may be added among each other's. One that has cancelled to zero counts for its terms.
    #[inline(always)]
    pub fn interleaved(parts: impl Iterator<Item = Ball<R>>) -> Self {
        let mut sum = Self::default();
        parts.filter(|part| !part.is_zero() || part.mag > 0.0).for_each(|part| sum.count(part));
        sum
    }

    /// The sum of the same terms, each times a factor.
    #[inline(always)]
    pub fn times(self, factor: Ball<R>) -> Self {
        Self { total: self.total * factor, inexact: true, ..self }
    }

    /// What the terms' radii add up to.
    pub fn carried(&self) -> f64 {
        self.total.rad
    }

    /// The sum with its radius.
    #[inline(always)]
    pub fn finish(&self, rounding: &Rounding, extra: Extra) -> Ball<R> {
        let steps = f64::from(self.terms.saturating_sub(1)) + extra.steps;
        let exact = extra.keeps_integers && !self.inexact && self.total.mag <= rounding.exact_up_to;
        if steps == 0.0 || exact { self.total } else { rounding.round(self.total, steps, extra.stores) }
    }
}

/// One [`Sum`] for each element of a tensor.
pub(crate) struct Sums<R> {
    spec: Spec,
    sums: Vec<Sum<R>>,
}

impl<R: Real> Sums<R> {
    pub fn of(spec: &Spec, sums: Vec<Sum<R>>) -> Self {
        Self { spec: spec.clone(), sums }
    }

    pub fn new(spec: &Spec) -> Self {
        Self::of(spec, vec![Sum::default(); spec.elements()])
    }

    #[inline(always)]
    pub fn at(&mut self, element: usize) -> &mut Sum<R> {
        &mut self.sums[element]
    }

    pub fn finish(self, rounding: &Rounding, extra: Extra) -> Balls<R> {
        let terms = self.sums.iter().map(|sum| sum.terms as usize).max().unwrap_or(0);
        // Collecting in place spares a second buffer.
        let balls = self.sums.into_iter().map(|sum| sum.finish(rounding, extra)).collect();
        Balls { terms, ..Balls::from_vec(self.spec, balls) }
    }
}

/// How far the partial products of some factors can stray, in any order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Partials {
    count: f64,
    largest: f64,
    smallest: f64,
    integers: bool,
}

impl Partials {
    pub const NONE: Partials = Partials { count: 0.0, largest: 1.0, smallest: 1.0, integers: true };

    pub fn of<R: Real>(factors: &[Ball<R>]) -> Self {
        factors.iter().fold(Self::NONE, |range, &factor| range.and(factor))
    }

    #[must_use]
    pub fn and<R: Real>(self, factor: Ball<R>) -> Self {
        let least =
            if factor.is_zero() { 1.0 } else { (factor.mid.hi().abs() - factor.rad).max(factor.rad * f64::EPSILON) };
        Self {
            count: self.count + 1.0,
            largest: self.largest * factor.reach().max(1.0),
            smallest: self.smallest * least.min(1.0),
            integers: self.integers && factor.is_exact_integer(),
        }
    }

    /// `product`, the exact product of the factors, with its radius.
    pub fn round<R: Real>(&self, rounding: &Rounding, product: Ball<R>, stores: usize) -> Ball<R> {
        if self.count < 2.0 || (self.integers && self.largest <= rounding.exact_up_to) {
            return product;
        }
        self.in_range(rounding, rounding.round(product, self.count - 1.0, stores), 1.0)
    }

    /// A derivative by `factor`: a sum of `terms` products of the others, which an implementation
    /// may get by dividing a product of all by that one.
    pub fn round_derivative<R: Real>(
        &self,
        rounding: &Rounding,
        exact: Ball<R>,
        factor: Ball<R>,
        terms: usize,
    ) -> Ball<R> {
        if !factor.is_finite() || !exact.is_finite() {
            return exact.unknown();
        }
        let steps = self.count + terms as f64 + rounding.division + 1.0;
        let divisor = Self::NONE.and(factor).smallest;
        // Each partial product may be stored, as in a cumulative product.
        let rounded = rounding.round(exact, steps, terms + 4);
        self.in_range(rounding, rounded, terms as f64 / divisor)
    }

    /// What is lost to underflow is multiplied by the remaining factors, and then by `gain`.
    fn in_range<R: Real>(&self, rounding: &Rounding, ball: Ball<R>, gain: f64) -> Ball<R> {
        let underflows = self.smallest < 2.0 * rounding.min_normal;
        let lost = if underflows { self.count * rounding.tiny * self.largest * gain } else { 0.0 };
        rounding.within_range(ball.widened(lost).tainted_if(underflows && !ball.is_finite()), 2.0 * self.largest * gain)
    }
}

/// For each factor, the exact product of the others.
fn products_of_others<R: Real>(factors: &[Ball<R>]) -> Vec<Ball<R>> {
    let mut products = Vec::with_capacity(factors.len());
    factors.iter().fold(Ball::ONE, |before, &factor| {
        products.push(before);
        before * factor
    });
    products.iter_mut().zip(factors).rev().fold(Ball::ONE, |after, (product, &factor)| {
        *product = *product * after;
        after * factor
    });
    products
}

/// The product of `factors` with its radius.
pub(crate) fn product<R: Real>(rounding: &Rounding, factors: &[Ball<R>], stores: usize) -> Ball<R> {
    Partials::of(factors).round(rounding, factors.iter().fold(Ball::ONE, |all, &factor| all * factor), stores)
}

/// The gradient of each factor of a product.
pub(crate) fn product_gradients<R: Real>(rounding: &Rounding, factors: &[Ball<R>], upstream: Ball<R>) -> Vec<Ball<R>> {
    let range = Partials::of(factors).and(upstream);
    let gradient =
        |(others, &factor): (Ball<R>, &Ball<R>)| range.round_derivative(rounding, others * upstream, factor, 1);
    products_of_others(factors).into_iter().zip(factors).map(gradient).collect()
}
