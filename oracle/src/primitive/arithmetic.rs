//! Arithmetic with broadcasting.

use super::definition::Definition;
use super::integer;
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Rounding, Sum, Sums, planes};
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
    if to.elements() == terms.len() {
        return Balls { spec: to.clone(), terms: 1, ..terms };
    }
    let ball_by_ball = || {
        let (reads, mut sums) = (Reads::new(&to.shape, terms.shape()), Sums::new(to));
        (0..terms.len()).for_each(|at| sums.at(reads.get(at)).add(terms.get(at)));
        sums
    };
    let sums = planes::sums(&terms, &to.shape).map_or_else(ball_by_ball, |sums| Sums::of(to, sums));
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

fn negated<R: Real>(balls: &Balls<R>) -> Balls<R> {
    let on_planes = planes::spread(balls, balls.shape(), -1.0, &balls.spec);
    on_planes.map_or_else(|| balls.map(|ball| -ball), |negated| Balls { terms: balls.terms, ..negated })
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
        let on_planes = match self {
            _ if !dtype.is_float() => None,
            Operator::Add => planes::sum(rounding, [args[0], args[1]], 1.0, &out),
            Operator::Sub => planes::sum(rounding, [args[0], args[1]], -1.0, &out),
            Operator::Mul => planes::product(rounding, [args[0], args[1]], &out),
            Operator::Div => None,
        };
        Ok(on_planes.unwrap_or_else(|| match self {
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
        }))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (rounding, to) = (&cx.rounding(step.output.dtype()), &step.args[arg].spec);
        match (self, arg) {
            (Operator::Add, _) | (Operator::Sub, 0) => unbroadcast(rounding, step.upstream.clone(), to),
            (Operator::Sub, _) => unbroadcast(rounding, negated(step.upstream), to),
            (Operator::Mul, _) => {
                match planes::product(rounding, [step.upstream, step.args[1 - arg]], &step.output.spec) {
                    Some(terms) => unbroadcast(rounding, terms, to),
                    None => gradient(rounding, step, arg, |_, a, b, upstream| {
                        if_needed(rounding.product(upstream, if arg == 0 { b } else { a }), upstream)
                    }),
                }
            }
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
        negated(step.upstream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arithmetic, DType};

    /// Zeros, integers, fractions, values in which something has cancelled, and values with a radius.
    fn mixed(shape: &[usize], offset: usize) -> Balls<f64> {
        Balls::from_fn(Spec::new(DType::F16, shape), |at| {
            let pick = |count: usize| (at * at / count + at + offset) % count;
            let mid: f64 = [0.0, 1.0, -3.0, 0.37, 70.0, -1e-6, 41.0][pick(7)];
            Ball {
                mid,
                rad: [0.0, 0.0, 1e-4][pick(3)],
                mag: mid.abs() + [0.0, 0.0, 0.0, 2.0, 0.0][pick(5)],
                tainted: false,
            }
        })
    }

    #[test]
    fn the_rules_on_planes_are_those_for_one_ball() {
        let same = |got: Option<Balls<f64>>, right: Balls<f64>| assert!(got.unwrap().iter().eq(right.iter()));
        for arithmetic in [Arithmetic::default(), Arithmetic::wgsl()] {
            let (rounding, a) = (&Rounding::new::<f64>(&arithmetic, DType::F16), mixed(&[9, 23], 0));
            for b in [mixed(&[9, 23], 1), mixed(&[9, 23], 5), mixed(&[9, 1], 2), mixed(&[23], 3), mixed(&[], 1)] {
                let (args, out) = ([&a, &b], || a.spec.clone());
                same(
                    planes::product(rounding, args, &a.spec),
                    pairwise(&args, out(), |_, a, b| rounding.product(a, b)),
                );
                same(
                    planes::sum(rounding, args, -1.0, &a.spec),
                    pairwise(&args, out(), |_, a, b| sum(rounding, a, -b)),
                );
                let (reads, mut sums) = (Reads::new(b.shape(), a.shape()), Sums::new(&b.spec));
                (0..a.len()).for_each(|at| sums.at(reads.get(at)).add(a.get(at)));
                let finish = |sums: Sums<f64>| sums.finish(rounding, Extra::NONE);
                same(planes::sums(&a, b.shape()).map(|sums| finish(Sums::of(&b.spec, sums))), finish(sums));
            }
            let (terms, extra) = ([&a, &mixed(&[9, 23], 1), &mixed(&[9, 23], 4)], Extra::over_axes(3));
            let total = |at| Sum::interleaved(terms.iter().map(|term| term.get(at))).finish(rounding, extra);
            same(planes::total(rounding, &terms, extra), Balls::from_fn(a.spec.clone(), total));
        }
    }

    #[test]
    fn planes_decline_what_is_not_finite_or_may_overflow() {
        let (rounding, a) = (&Rounding::new::<f64>(&Arithmetic::default(), DType::F16), mixed(&[70], 0));
        for odd in [Ball::TAINT, Ball::NAN, Ball::ONE.unknown(), Ball::exact(f64::INFINITY), Ball::exact(65504.0)] {
            let b = Balls::from_vec(Spec::new(DType::F16, &[]), vec![odd]);
            assert!(planes::product(rounding, [&a, &b], &a.spec).is_none(), "{odd:?}");
            assert!(planes::sum(rounding, [&a, &b], 1.0, &a.spec).is_none(), "{odd:?}");
        }
    }
}
