//! Arithmetic with broadcasting.

use super::attrs::attrs;
use super::{Definition, shapes};
use crate::facts::Site;
use crate::reference::{Ball, Balls, Context, Extra, Rounding, Step, Sum, Sums};
use crate::{Facts, Feature, Invalid, Shape, Spec};

attrs! {
    /// The attributes of an op that has none.
    pub struct NoAttrs {}
}

#[derive(Clone, Copy)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
}

/// The result of an op whose float operands broadcast.
pub(super) fn infer(args: &[&Spec]) -> Result<Spec, Invalid> {
    shapes::same_float(args)?;
    Ok(Spec { dtype: args[0].dtype, shape: shapes::broadcast(&args[0].shape, &args[1].shape)? })
}

pub(super) fn facts(site: &Site, facts: &mut Facts) {
    let shapes: Vec<&[usize]> = site.args.iter().map(|spec| &spec.shape[..]).collect();
    facts.broadcast(&shapes, &site.out.shape);
    facts.set(Feature::Rank, site.out.rank());
}

/// For each element of the result, its position in each of two operands.
pub(super) fn pairs(args: &[&Balls], out: &Shape) -> impl Iterator<Item = [usize; 2]> + use<> {
    shapes::stretched(args[0].shape(), out)
        .into_iter()
        .zip(shapes::stretched(args[1].shape(), out))
        .map(|(a, b)| [a, b])
}

/// Sums `term(position, a, b, upstream)` over the elements of the result that read each element of one operand.
pub(super) fn unbroadcast(
    rounding: &Rounding,
    step: &Step,
    arg: usize,
    mut term: impl FnMut(usize, Ball, Ball, Ball) -> Ball,
) -> Balls {
    let mut sums = Sums::new(&step.args[arg].spec);
    for (out, at) in pairs(step.args, &step.output.spec.shape).enumerate() {
        sums.at(at[arg]).add(term(out, step.args[0].get(at[0]), step.args[1].get(at[1]), step.upstream.get(out)));
    }
    sums.finish(rounding, Extra::over_axes(step.output.spec.rank()))
}

fn times(rounding: &Rounding, a: Ball, b: Ball) -> Ball {
    if a.is_exact_integer() && b.is_exact_integer() { rounding.once(a * b) } else { rounding.round(a * b, 1.0, 1) }
}

/// `−g·a/b²`, in each order that libraries use. They differ where a part overflows or underflows.
fn divisor_gradient(rounding: &Rounding, a: Ball, b: Ball, upstream: Ball) -> Ball {
    let (ratio, square) = (rounding.quotient(a, b), times(rounding, b, b));
    let orders = [
        times(rounding, upstream, rounding.quotient(ratio, b)),
        rounding.quotient(times(rounding, upstream, ratio), b),
        times(rounding, rounding.quotient(upstream, b), ratio),
        rounding.quotient(times(rounding, upstream, a), square),
        times(rounding, upstream, rounding.quotient(a, square)),
    ];
    -orders.into_iter().reduce(Ball::covering).unwrap_or_default()
}

impl Definition for Binary {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        infer(args)
    }

    fn facts(&self, site: &Site, all: &mut Facts) {
        facts(site, all);
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let rounding = cx.rounding(out.dtype);
        // An optimizer may regroup a chain of additions, so that a term meets the others' roundings.
        let sum = |a: Ball, b: Ball| {
            Sum::of([a, b]).finish(&rounding, if a.rad + b.rad > 0.0 { Extra::PRODUCT } else { Extra::NONE })
        };
        let results = pairs(args, &out.shape).map(|[a, b]| (args[0].get(a), args[1].get(b))).map(|(a, b)| match self {
            Binary::Add => sum(a, b),
            Binary::Sub => sum(a, -b),
            Binary::Mul => times(&rounding, a, b),
            Binary::Div => rounding.quotient(a, b),
        });
        Ok(Balls::new(out, results))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let rounding = cx.rounding(step.output.dtype());
        unbroadcast(&rounding, step, arg, |_, a, b, upstream| {
            let term = match (self, arg) {
                (Binary::Add, _) | (Binary::Sub, 0) => return upstream,
                (Binary::Sub, _) => return -upstream,
                (Binary::Mul, _) => times(&rounding, upstream, if arg == 0 { b } else { a }),
                (Binary::Div, 0) => rounding.quotient(upstream, b),
                (Binary::Div, _) => divisor_gradient(&rounding, a, b, upstream),
            };
            // Where no gradient arrives, an implementation need not compute one.
            if upstream.is_zero() && !term.is_tame() { Ball::TAINT } else { term }
        })
    }
}
