//! Comparisons. Where the operands lie within their radii of each other, either outcome is right.

use std::cmp::Ordering;

use super::arithmetic::pairwise;
use super::definition::Definition;
use crate::bound::{Ball, Balls, Context, Real};
use crate::tensor::shapes;
use crate::{DType, Invalid, Spec};

/// A test. A NaN stands in no relation, not even to itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    /// `a = b`.
    Equal,
    /// `a < b`.
    Less,
    /// `a ≤ b`.
    LessEqual,
    /// The one operand is NaN.
    IsNan,
}

/// `a > b`, as the condition between two pieces of a continuous function. At `a = b` it has no derivative, and an
/// implementation may take that of either piece, or their mean, so long as it does the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kink {
    /// The share of the piece for `a > b` that the reference takes there: 0, ½ or 1.
    pub at_equal: f64,
}

fn conditions(args: &[&Spec]) -> Result<Spec, Invalid> {
    shapes::same_dtype(args)?;
    Ok(Spec { dtype: DType::Bool, ..shapes::joined(args)? })
}

/// Whether `holds` is true of the operands' order, for the element at `at`.
fn decided<R: Real>(
    cx: &mut Context<R>,
    at: usize,
    a: Ball<R>,
    b: Ball<R>,
    holds: impl Fn(Ordering) -> bool,
) -> Ball<R> {
    let is_true = a.mid.partial_cmp(&b.mid).is_some_and(holds);
    let [own, other] = [is_true, !is_true].map(|truth| Ball::exact(f64::from(truth)));
    let rad = a.rad + b.rad;
    let is_open = a.tainted || b.tainted || (rad > 0.0 && (a.mid - b.mid).hi().abs() <= rad);
    if is_open { cx.either(at, own, other) } else { own }
}

impl Definition for Relation {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        conditions(args)
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        Ok(pairwise(args, out, |at, a, b| match self {
            Relation::Equal => decided(cx, at, a, b, Ordering::is_eq),
            Relation::Less => decided(cx, at, a, b, Ordering::is_lt),
            Relation::LessEqual => decided(cx, at, a, b, Ordering::is_le),
            Relation::IsNan => {
                let [own, other] = [true, false].map(|truth| Ball::exact(f64::from(a.mid.hi().is_nan() == truth)));
                if a.tainted { cx.either(at, own, other) } else { own }
            }
        }))
    }
}

impl Definition for Kink {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        conditions(args)
    }

    /// A condition that is tainted says that the gradient through it is not judged, since a NaN has no side.
    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let shares = [self.at_equal, (self.at_equal + 0.5) % 1.5, (self.at_equal + 1.0) % 1.5];
        let is_float = args[0].dtype().is_float();
        Ok(pairwise(args, out, |at, a, b| {
            let gap = (a.mid - b.mid).hi();
            // Rounding may put a kernel on the kink itself.
            if is_float && gap != 0.0 && gap.abs() <= a.rad + b.rad && a.is_finite() && b.is_finite() {
                let shares = [f64::from(gap > 0.0), f64::from(gap < 0.0), 0.5];
                let undecided = Ball::exact(shares[0]).widened(1.0);
                return cx.decide(at + 1, shares.len(), None).map_or(undecided, |side| Ball::exact(shares[side]));
            }
            if !is_float || a.mid != b.mid {
                let may_be_nan = |x: Ball<R>| x.tainted || x.mid.hi().is_nan();
                return decided(cx, at, a, b, Ordering::is_gt).tainted_if(may_be_nan(a) || may_be_nan(b));
            }
            let slot = if a.is_exact() && b.is_exact() { 0 } else { at + 1 };
            let own = Ball::exact(shares[0]);
            cx.decide(slot, shares.len(), None).map_or(own.widened(1.0), |side| Ball::exact(shares[side]))
        }))
    }
}
