//! What each primitive says of itself.

use crate::bound::{Backward, Balls, Context, Real, Source};
use crate::feature::Site;
use crate::{Facts, Invalid, Spec};

pub(crate) type Sources = Result<Option<Vec<Source>>, Invalid>;

/// A primitive's shape rule, value, error rule and derivative.
/// `args` have passed [`Definition::infer`] before any other method sees them.
pub(crate) trait Definition {
    /// Validates the operands and gives the result's type and shape.
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid>;

    /// The products that one pass takes, beyond a fixed number for each element.
    fn work(&self, _args: &[&Spec], _out: &Spec) -> usize {
        0
    }

    /// Adds what is true of this node beyond what is true of any.
    fn facts(&self, _site: &Site, _facts: &mut Facts) {}

    /// For a primitive that only moves data, where each element of the result comes from.
    /// It then needs neither of the two passes.
    fn sources<R: Real>(&self, _args: &[&Balls<R>], _out: &Spec) -> Sources {
        Ok(None)
    }

    /// The result, with the radius within which a sound implementation's lies.
    fn forward<R: Real>(&self, _cx: &mut Context<R>, _args: &[&Balls<R>], _out: Spec) -> Result<Balls<R>, Invalid> {
        unreachable!("a primitive has either sources or a forward pass")
    }

    /// The gradient of the float operand at position `arg`. By default the result is constant between its jumps.
    fn backward<R: Real>(&self, _cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        // Autodiff may multiply by the zero, and so pass a NaN on.
        Balls::zeros(step.args[arg].spec.clone()).tainted_if(!step.upstream.is_finite())
    }

    /// What a list of weights does not show about one element of the result.
    fn describe(&self, _args: &[&Balls], _out: &Spec, _index: &[usize]) -> Vec<String> {
        Vec::new()
    }
}

/// Sources that all lie in the first operand.
pub(super) fn from_first(positions: Vec<u32>) -> Sources {
    Ok(Some(positions.into_iter().map(|at| Source::Element(0, at)).collect()))
}
