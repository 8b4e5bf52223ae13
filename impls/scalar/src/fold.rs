//! The kernels of ops that join several elements into one: reductions, pooling and scatters.

use opdiff_oracle::internal::Extreme;
use opdiff_oracle::{Shape, Tensor};

use crate::kernel::{FloatKernel, Kernel, Real};
use crate::moves::{Moves, Source};
use crate::shape::elements;

/// How elements are joined.
#[derive(Clone, PartialEq)]
pub(crate) enum Fold {
    Sum,
    /// The sum, over a divisor. They repeat along the result.
    Mean(Vec<usize>),
    Product,
    Max,
    Min,
    /// The last one stays.
    Last,
}

impl From<Extreme> for Fold {
    fn from(extreme: Extreme) -> Self {
        if extreme == Extreme::Max { Fold::Max } else { Fold::Min }
    }
}

/// What goes into the result. Windows overlap, so theirs are not kept as a list.
pub(crate) trait Links: 'static {
    /// Visits each element of the result with each of the elements that go into it.
    fn each(&self, visit: impl FnMut(usize, Source));
}

impl Links for Vec<(usize, Source)> {
    fn each(&self, mut visit: impl FnMut(usize, Source)) {
        self.iter().for_each(|&(out, source)| visit(out, source));
    }
}

pub(crate) fn kernel(fold: Fold, shape: Shape, links: impl Links, args: &[&Tensor]) -> Box<dyn Kernel> {
    match fold {
        Fold::Sum => Box::new(Sums { shape, links, divisors: None }),
        Fold::Mean(divisors) => Box::new(Sums { shape, links, divisors: Some(divisors) }),
        Fold::Product => {
            let mut list = Vec::new();
            links.each(|out, source| list.push((out, source)));
            Box::new(Products { shape, links: list })
        }
        Fold::Max => Box::new(winners(shape, &links, args, f64::NEG_INFINITY, |new, old| new > old || new.is_nan())),
        Fold::Min => Box::new(winners(shape, &links, args, f64::INFINITY, |new, old| new < old || new.is_nan())),
        Fold::Last => Box::new(winners(shape, &links, args, 0.0, |_, _| true)),
    }
}

/// Choosing one element of several is a move, and the gradient goes to the chosen one alone.
fn winners(shape: Shape, links: &impl Links, args: &[&Tensor], fill: f64, beats: fn(f64, f64) -> bool) -> Moves {
    let value = |source: Source| args[source.arg].get(source.at);
    let mut best: Vec<Option<Source>> = vec![None; elements(&shape)];
    links.each(|out, source| {
        if best[out].is_none_or(|old| beats(value(source), value(old))) {
            best[out] = Some(source);
        }
    });
    Moves { fill, ..Moves::new(shape, best) }
}

struct Sums<L> {
    shape: Shape,
    links: L,
    divisors: Option<Vec<usize>>,
}

impl<L> Sums<L> {
    fn divided<R: Real>(&self, value: R, out: usize) -> R {
        self.divisors.as_ref().map_or(value, |divisors| value / R::from_f64(divisors[out % divisors.len()] as f64))
    }
}

impl<L: Links> FloatKernel for Sums<L> {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let mut sums = vec![R::ZERO; elements(&self.shape)];
        self.links.each(|out, Source { arg, at }| sums[out] += args[arg][at]);
        sums.into_iter().enumerate().map(|(out, sum)| self.divided(sum, out)).collect()
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        let mut grad = vec![R::ZERO; args[arg].len()];
        self.links.each(|out, source| {
            if source.arg == arg {
                grad[source.at] += self.divided(upstream[out], out);
            }
        });
        grad
    }
}

/// Each element of an operand is a factor of one product.
struct Products {
    shape: Shape,
    links: Vec<(usize, Source)>,
}

impl FloatKernel for Products {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let mut products = vec![R::ONE; elements(&self.shape)];
        for &(out, Source { arg, at }) in &self.links {
            products[out] *= args[arg][at];
        }
        products
    }

    /// The factors before times the factors after: with no division, a zero needs no special case.
    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        let mut grad = vec![R::ZERO; args[arg].len()];
        let mut before = upstream.to_vec();
        for &(out, source) in &self.links {
            if source.arg == arg {
                grad[source.at] = before[out];
            }
            before[out] *= args[source.arg][source.at];
        }
        let mut after = vec![R::ONE; upstream.len()];
        for &(out, source) in self.links.iter().rev() {
            if source.arg == arg {
                grad[source.at] *= after[out];
            }
            after[out] *= args[source.arg][source.at];
        }
        grad
    }
}
