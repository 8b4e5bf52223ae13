//! One pass of a resize, ready to be run.

use super::Resize;
use super::matrix::{Matrix, Pass};
use crate::bound::{Ball, Balls, Rounding};
use crate::feature::keywords::ResizeMode;

/// What the passes over the single axes leave out of an element's radius.
pub(super) struct Finish {
    /// Roundings, if all axes are done in one sum.
    pub steps: f64,
    pub stores: usize,
    /// How far an intermediate value may exceed the largest operand.
    pub gain: f64,
    /// Whether the weights are all 0 or 1.
    pub selects: bool,
}

/// `W` is the type of the weights, and `R` that of the midpoints.
pub(super) struct Work<'a, W, R> {
    pub from: &'a Balls<R>,
    /// In the order of the forward pass.
    pub matrices: &'a [Matrix<W>],
    pub pass: Pass,
    pub finish: Finish,
    pub rounding: Rounding,
    pub fill: Ball<R>,
}

impl<W, R> Work<'_, W, R> {
    /// Axes that shrink go first, so that no tensor on the way is larger than the first and the last.
    pub fn in_order(&self) -> impl Iterator<Item = &Matrix<W>> {
        let count = self.matrices.len();
        (0..count).map(move |at| &self.matrices[if self.pass == Pass::Forward { at } else { count - 1 - at }])
    }
}

impl Finish {
    pub fn new<W>(attrs: &Resize, matrices: &[Matrix<W>], pass: Pass) -> Self {
        let selects = attrs.mode == ResizeMode::Nearest;
        let (mut terms, mut gain) = (1.0, 1.0);
        for matrix in matrices {
            let own = matrix.terms(pass) as f64;
            (terms, gain) = (terms * own, gain * matrix.gain * if pass == Pass::Backward { own } else { 1.0 });
        }
        let steps = if selects { terms - 1.0 } else { terms + 2.0 * matrices.len() as f64 };
        Self { steps, stores: matrices.len(), gain, selects }
    }
}
