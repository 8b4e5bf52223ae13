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

pub(super) fn mismatch<R: Real>(tensor: &Balls<R>, at: usize, ball: Ball<R>, actual: R, wrong: usize) -> Mismatch {
    let (index, dtype) = (shapes::unravel(at, tensor.shape()).to_vec(), tensor.dtype());
    let is_long = [ball.mid, actual].iter().any(|value| value.hi().abs() >= 2.0 / f64::EPSILON);
    let are_integers = dtype.is_integer() && actual.hi().is_finite() && actual.floor() == actual;
    let digits =
        (are_integers && is_long).then(|| [ball.mid, actual].map(|value| value.to_integer().to_string()).into());
    let (expected, bound, actual) = (ball.mid.hi(), ball.rad, actual.hi());
    Mismatch { gradient_of: None, output: None, index, dtype, expected, bound, actual, wrong, digits }
}
