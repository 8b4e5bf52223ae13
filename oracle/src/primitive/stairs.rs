//! Functions with whole values, which jump. Within an operand's radius of a jump, either side is right.

use super::definition::Definition;
use crate::bound::{Ball, Balls, Context, Real};
use crate::tensor::shapes;
use crate::{Invalid, Spec};

/// A function that never falls, and whose values are whole numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stairs {
    /// Down.
    Floor,
    /// Up.
    Ceil,
    /// To the nearest; a half goes to the even one.
    Round,
    /// Toward zero.
    Trunc,
    /// −1, 0 or 1.
    Sign,
}

impl Stairs {
    fn at<R: Real>(self, x: R) -> R {
        match self {
            Stairs::Floor => x.floor(),
            Stairs::Ceil => -(-x).floor(),
            Stairs::Round => {
                let (below, half) = (x.floor(), R::from(0.5));
                let is_odd = (below * half).floor() != below * half;
                if x - below > half || (x - below == half && is_odd) { below + R::ONE } else { below }
            }
            Stairs::Trunc => if x < R::ZERO { Stairs::Ceil } else { Stairs::Floor }.at(x),
            Stairs::Sign if x.hi() == 0.0 => R::ZERO,
            Stairs::Sign => x.hi().signum().into(),
        }
    }

    /// The result for the element at `at`.
    pub(super) fn of<R: Real>(self, cx: &mut Context<R>, at: usize, x: Ball<R>) -> Ball<R> {
        let own = Ball::<R>::exact(if x.mid.hi().is_finite() || self == Stairs::Sign { self.at(x.mid) } else { x.mid });
        // Libraries give the sign of a NaN as NaN or as zero.
        if x.is_unknown() || (self == Stairs::Sign && (x.tainted || x.mid.hi().is_nan())) {
            return own.unknown();
        }
        if x.rad == 0.0 {
            return own.tainted_if(x.tainted);
        }
        let [low, high] = [-x.rad, x.rad].map(|shift| Ball::<R>::exact(self.at(x.mid + shift.into())));
        let result = match (high.mid - low.mid).hi() {
            0.0 => own,
            1.0 => cx.either(at, own, if own == low { high } else { low }),
            _ => own.covering(low).covering(high),
        };
        result.tainted_if(x.tainted)
    }
}

impl Definition for Stairs {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args).map(|()| args[0].clone())
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        Ok(Balls::from_fn(out, |at| self.of(cx, at, args[0].get(at))))
    }
}
