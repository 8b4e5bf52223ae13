//! Arithmetic with broadcasting.

use super::definition::Definition;
use super::integer;
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Rounding, Sum, Sums};
use crate::feature::Site;
use crate::tensor::shapes::{self, Reads};
use crate::{Facts, Feature, Invalid, Spec};

/// One of the four operations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    /// `a + b`.
    Add,
    /// `a − b`.
    Sub,
    /// `a·b`.
    Mul,
    /// `a/b`. Integers round toward zero.
    Div,
}

pub(super) fn facts(site: &Site, facts: &mut Facts) {
    facts.elementwise(site);
    facts.opt_in(Feature::IntegerMath, !site.out.dtype.is_float());
}

/// `result(position, a, b)` for each element, with the elements of the first and the last operand that it reads.
#[inline(always)]
pub(super) fn pairwise<R: Real>(
    args: &[&Balls<R>],
    out: Spec,
    mut result: impl FnMut(usize, Ball<R>, Ball<R>) -> Ball<R>,
) -> Balls<R> {
    let (a, b) = (args[0], args[args.len() - 1]);
    let [in_a, in_b] = [a, b].map(|arg| Reads::new(arg.shape(), &out.shape));
    Balls::from_fn(out, |at| result(at, a.get(in_a.get(at)), b.get(in_b.get(at))))
}

/// The gradient of an operand of spec `to`, from one term for each element of the result.
pub(super) fn unbroadcast<R: Real>(rounding: &Rounding, terms: Balls<R>, to: &Spec) -> Balls<R> {
    let reads = Reads::new(&to.shape, terms.shape());
    if let Reads::Same = reads {
        return Balls { spec: to.clone(), terms: 1, ..terms };
    }
    let mut sums = Sums::new(to);
    (0..terms.len()).for_each(|at| sums.at(reads.get(at)).add(terms.get(at)));
    sums.finish(rounding, Extra::over_axes(terms.spec.rank()))
}

/// Sums `term(position, a, b, upstream)` over the elements of the result that read each element of one operand.
#[inline(always)]
pub(super) fn gradient<R: Real>(
    rounding: &Rounding,
    step: &Backward<R>,
    arg: usize,
    mut term: impl FnMut(usize, Ball<R>, Ball<R>, Ball<R>) -> Ball<R>,
) -> Balls<R> {
    let terms = pairwise(step.args, step.output.spec.clone(), |at, a, b| term(at, a, b, step.upstream.get(at)));
    unbroadcast(rounding, terms, &step.args[arg].spec)
}

/// Where no gradient arrives, an implementation need not compute one.
#[inline(always)]
pub(super) fn if_needed<R: Real>(term: Ball<R>, upstream: Ball<R>) -> Ball<R> {
    if !term.is_finite() && upstream.is_zero() { Ball::TAINT } else { term }
}

#[inline(always)]
fn sum<R: Real>(rounding: &Rounding, a: Ball<R>, b: Ball<R>) -> Ball<R> {
    // One addition keeps an infinity, which is how a mask is added to scores.
    if !(a.tainted || b.tainted) && (a.mid.hi() + b.mid.hi()).is_infinite() && !(a.is_finite() && b.is_finite()) {
        return rounding.defined(Ball::exact(a.mid.hi() + b.mid.hi()));
    }
    // An optimizer may regroup a chain of additions, so that a term meets the others' roundings.
    let is_computed = |x: Ball<R>| x.rad > 0.0 || x.mag > x.mid.hi().abs();
    Sum::interleaved([a, b].into_iter())
        .finish(rounding, if is_computed(a) || is_computed(b) { Extra::PRODUCT } else { Extra::NONE })
}

/// A division by a power of two is exact, so that rounding its result can be held to its rule for halves.
#[inline(always)]
fn quotient<R: Real>(rounding: &Rounding, a: Ball<R>, b: Ball<R>) -> Ball<R> {
    let is_normal = |value: f64| (2.0 * rounding.min_normal..0.25 / rounding.min_normal).contains(&value.abs());
    let (divisor, is_held) =
        (b.mid.hi(), |ball: Ball<R>| ball.is_exact() && ball.mid.lo() == 0.0 && ball.mag == ball.mid.hi().abs());
    let is_shift = divisor.to_bits() << 12 == 0 && rounding.division == 1.0 && is_held(a) && is_held(b);
    if is_shift && is_normal(divisor) && is_normal(a.mid.hi() / divisor) { a / b } else { rounding.quotient(a, b) }
}

/// `−g·a/b²`, in each order that libraries use. They differ where a part overflows or underflows.
fn divisor_gradient<R: Real>(rounding: &Rounding, a: Ball<R>, b: Ball<R>, upstream: Ball<R>) -> Ball<R> {
    let (ratio, square) = (rounding.quotient(a, b), rounding.product(b, b));
    let orders = [
        rounding.product(upstream, rounding.quotient(ratio, b)),
        rounding.quotient(rounding.product(upstream, ratio), b),
        rounding.product(rounding.quotient(upstream, b), ratio),
        rounding.quotient(rounding.product(upstream, a), square),
        rounding.product(upstream, rounding.quotient(a, square)),
    ];
    -orders.into_iter().reduce(Ball::covering).unwrap_or_default()
}

impl Definition for Operator {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args)?;
        shapes::joined(args)
    }

    fn facts(&self, site: &Site, all: &mut Facts) {
        facts(site, all);
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (dtype, rounding) = (out.dtype, &cx.rounding(out.dtype));
        Ok(match self {
            _ if !dtype.is_float() => integer::elementwise(args, out, |a, b| match self {
                Operator::Add => Some(a + b),
                Operator::Sub => Some(a - b),
                Operator::Mul => Some(a.wrapping_mul(b)),
                Operator::Div => integer::quotient(a, b, dtype),
            }),
            Operator::Add => pairwise(args, out, |_, a, b| sum(rounding, a, b)),
            Operator::Sub => pairwise(args, out, |_, a, b| sum(rounding, a, -b)),
            Operator::Mul => pairwise(args, out, |_, a, b| rounding.product(a, b)),
            Operator::Div => pairwise(args, out, |_, a, b| quotient(rounding, a, b)),
        })
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (rounding, to) = (&cx.rounding(step.output.dtype()), &step.args[arg].spec);
        match (self, arg) {
            (Operator::Add, _) | (Operator::Sub, 0) => unbroadcast(rounding, step.upstream.clone(), to),
            (Operator::Sub, _) => unbroadcast(rounding, step.upstream.map(|upstream| -upstream), to),
            (Operator::Mul, _) => gradient(rounding, step, arg, |_, a, b, upstream| {
                if_needed(rounding.product(upstream, if arg == 0 { b } else { a }), upstream)
            }),
            (Operator::Div, 0) => {
                gradient(rounding, step, arg, |_, _, b, upstream| if_needed(rounding.quotient(upstream, b), upstream))
            }
            (Operator::Div, _) => gradient(rounding, step, arg, |_, a, b, upstream| {
                if_needed(divisor_gradient(rounding, a, b, upstream), upstream)
            }),
        }
    }
}

pub(crate) struct Negating;

impl Definition for Negating {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args).map(|()| args[0].clone())
    }

    fn forward<R: Real>(&self, _: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let negated =
            |x: Ball<R>| if out.dtype.is_float() { -x } else { integer::joined(x, x, out.dtype, |x, _| Some(-x)) };
        Ok(args[0].map(negated))
    }

    fn backward<R: Real>(&self, _: &mut Context<R>, step: &Backward<R>, _: usize) -> Balls<R> {
        step.upstream.map(|upstream| -upstream)
    }
}
