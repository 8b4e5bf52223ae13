//! An implementation's tensors, as the comparisons read them.

use std::borrow::Cow;

use super::Mismatch;
use crate::Tensor;
use crate::bound::{Ball, Balls, Real, Wide};
use crate::tensor::shapes;

/// The received values in the expected dtype. A worker's digits are rounded as a case file's are.
pub(super) fn received<'a, R: Real>(actual: &'a Tensor, expected: &Balls<R>) -> Cow<'a, Tensor> {
    if actual.dtype() == expected.dtype() || !expected.dtype().is_float() {
        Cow::Borrowed(actual)
    } else {
        Cow::Owned(actual.cast(expected.dtype()))
    }
}

pub(super) fn values<R: Real>(tensor: &Tensor) -> Vec<R> {
    match tensor.fits_f64() {
        true => tensor.to_vec::<f64>().into_iter().map(R::from).collect(),
        false => tensor.to_integers().into_iter().map(|value| R::from_wide(Wide::from_integer(value))).collect(),
    }
}

pub(super) fn mismatch<R: Real>(tensor: &Balls<R>, at: usize, ball: Ball<R>, actual: f64, wrong: usize) -> Mismatch {
    let (index, dtype) = (shapes::unravel(at, tensor.shape()).to_vec(), tensor.dtype());
    Mismatch { gradient_of: None, output: None, index, dtype, expected: ball.mid.hi(), bound: ball.rad, actual, wrong }
}
