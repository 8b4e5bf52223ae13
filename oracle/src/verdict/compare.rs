//! Comparing an answer with one evaluation of the reference.

use std::borrow::Cow;

use pulp::{Simd, WithSimd};

use super::shares::Shares;
use super::{Class, Fault, Mismatch, Tally};
use crate::ops::shapes;
use crate::reference::{Ball, Balls, Evaluation, Plain, Store, Wide, gathered, vectorized};
use crate::{Answer, Case, DType, Tensor};

/// An element is not judged if its bound is over this share of the largest magnitude in its tensor.
const WIDEST: f64 = 0.25;

/// The received values in the expected dtype. A worker's digits are rounded as a case file's are.
pub(super) fn received<'a>(actual: &'a Tensor, expected: &Balls) -> Cow<'a, Tensor> {
    if actual.dtype() == expected.dtype() || !expected.dtype().is_float() {
        Cow::Borrowed(actual)
    } else {
        Cow::Owned(actual.cast(expected.dtype()))
    }
}

pub(super) fn wide_values(tensor: &Tensor) -> Vec<Wide> {
    match tensor.as_slice::<i64>() {
        Some(integers) => integers.iter().map(|&value| Wide::from_i64(value)).collect(),
        None => tensor.to_vec::<f64>().into_iter().map(Wide::from).collect(),
    }
}

/// The comparison with a [`Plain`], in its own layout.
struct Within<'a, T>(&'a Plain, &'a [T]);

impl<T: Copy + Into<f64>> WithSimd for Within<'_, T> {
    /// The worst error as a share of its bound, if all are right and all are judged.
    type Output = Option<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<f64> {
        let (Self(expected, actual), zero) = (self, simd.splat_f64s(0.0));
        let (least, blocks) = (simd.splat_f64s(f64::MIN_POSITIVE), expected.blocks);
        let (mut wrong, mut worst, mut largest, mut widest) = (zero, zero, zero, zero);
        for group in 0..blocks.groups::<S>() {
            let actual = blocks.slices::<S, _>(group, actual);
            for (at, &[mid, mag, rad]) in expected.cells::<S>()[group * blocks.len..][..blocks.len].iter().enumerate() {
                let error = simd.abs_f64s(simd.sub_f64s(gathered::<S>(|lane| actual[lane][at].into()), mid));
                wrong = simd.select_f64s(simd.less_than_or_equal_f64s(error, rad), wrong, least);
                worst = simd.max_f64s(worst, simd.div_f64s(error, simd.max_f64s(rad, least)));
                (largest, widest) = (simd.max_f64s(largest, mag), simd.max_f64s(widest, rad));
            }
        }
        let is_judged = simd.reduce_max_f64s(widest) <= WIDEST * simd.reduce_max_f64s(largest);
        (simd.reduce_max_f64s(wrong) == 0.0 && is_judged).then_some(simd.reduce_max_f64s(worst))
    }
}

/// A quick look, for the stores that hold only finite values: true if all is right and all is judged.
fn all_within(expected: &Balls, actual: &Tensor, tally: &mut Tally) -> bool {
    fn within<T: Copy + Into<f64>>(store: &Store, actual: &[T]) -> Option<f64> {
        match store {
            Store::Exact(values) => vectorized(
                #[inline(always)]
                || values.iter().zip(actual).fold(true, |all, (&value, &got)| all & (value == got.into())),
            )
            .then_some(0.0),
            Store::Plain(plain) => plain.blocks.dispatch(Within(plain, actual)),
            Store::Full(_) => None,
        }
    }
    let worst = match actual.as_slice::<f32>() {
        _ if matches!(expected.store, Store::Full(_)) || actual.dtype() == DType::I64 => None,
        Some(values) => within(&expected.store, values),
        None => within(&expected.store, &actual.to_vec::<f64>()),
    };
    worst.inspect(|&worst| tally.worst = tally.worst.max(worst)).is_some()
}

/// The worst element of a tensor of the right shape, if any is wrong and not `excused`.
fn worst_element(
    expected: &Balls,
    actual: &Tensor,
    tally: &mut Tally,
    excused: impl Fn(usize) -> bool,
) -> Option<Mismatch> {
    let actual = received(actual, expected);
    tally.elements += expected.len() as u64;
    if all_within(expected, &actual, tally) {
        return None;
    }
    let widest = WIDEST * expected.iter().map(|ball| ball.mag).fold(0.0, f64::max);
    let (mut worst, mut wrong): (Option<(f64, usize, Ball)>, _) = (None, 0);
    for (at, (ball, got)) in expected.iter().zip(wide_values(&actual)).enumerate() {
        let error = (got - ball.mid).hi.abs();
        tally.not_judged += u64::from(ball.rad > widest);
        if ball.accepts(got) {
            tally.worst = tally.worst.max(if ball.rad > 0.0 && error.is_finite() { error / ball.rad } else { 0.0 });
        } else if !(got.hi.is_finite() && excused(at)) {
            // A wrong finite value says more than a NaN does, so it comes first.
            let excess = if error.is_finite() { error - ball.rad } else { -1.0 };
            wrong += 1;
            worst = worst.filter(|&(most, ..)| most >= excess).or(Some((excess, at, ball)));
        }
    }
    worst.map(|(_, at, ball)| mismatch(expected, at, ball, actual.get(at), wrong))
}

pub(super) fn mismatch(tensor: &Balls, at: usize, ball: Ball, actual: f64, wrong: usize) -> Mismatch {
    let index = shapes::unravel(at, tensor.shape()).to_vec();
    Mismatch { gradient_of: None, index, dtype: tensor.dtype(), expected: ball.mid.hi, bound: ball.rad, actual, wrong }
}

fn element_fault(mismatch: Mismatch, class: Class) -> Fault {
    let class = if mismatch.expected.is_finite() && mismatch.actual.is_finite() { class } else { Class::Nonfinite };
    Fault { mismatch: Some(mismatch), ..Fault::new(class, "") }
}

/// The first thing that is wrong with `answer`.
pub(super) fn compare(case: &Case, expected: &Evaluation, answer: &Answer, tally: &mut Tally) -> Option<Fault> {
    let output = expected.output();
    if answer.output.shape() != output.shape() {
        return Some(Fault::new(
            Class::Shape,
            format!("the output should have shape {:?}, got {:?}", output.shape(), answer.output.shape()),
        ));
    }
    if let Some(mismatch) = worst_element(output, &answer.output, tally, |_| false) {
        return Some(element_fault(mismatch, Class::Value));
    }
    let shares = Shares::new(&expected.shares);
    for (input, grad) in expected.grads.iter().enumerate().filter_map(|(input, grad)| Some((input, grad.as_ref()?))) {
        let name = &case.inputs[input].name;
        let message = match answer.grads.get(input).and_then(Option::as_ref) {
            // Frameworks give no gradient to an input that the output does not depend on.
            None if grad.iter().enumerate().all(|(at, ball)| ball.accepts(Wide::ZERO) || shares.holds(input, at)) => {
                continue;
            }
            None => format!("the gradient of {name} is missing"),
            Some(actual) if actual.shape() != grad.shape() => {
                format!("the gradient of {name} should have shape {:?}, got {:?}", grad.shape(), actual.shape())
            }
            Some(actual) => match worst_element(grad, actual, tally, |at| shares.holds(input, at)) {
                Some(mismatch) => {
                    return Some(element_fault(
                        Mismatch { gradient_of: Some(name.to_string()), ..mismatch },
                        Class::Gradient,
                    ));
                }
                None => continue,
            },
        };
        return Some(Fault::new(Class::Gradient, message));
    }
    shares.check(case, expected, answer)
}
