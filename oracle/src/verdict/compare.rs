//! Comparing an answer with one evaluation of the reference.

use std::borrow::Cow;

use super::shares::Shares;
use super::{Class, Fault, Mismatch, Tally};
use crate::ops::shapes;
use crate::reference::{Ball, Balls, Evaluation, Store, Wide, vectorized};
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

/// Whether all is right, for the stores that hold only finite values.
fn all_within(expected: &Balls, actual: &Tensor, tally: &mut Tally) -> bool {
    // Floats that are not negative order as their bits do, with NaN last, and integer maxima vectorize.
    #[inline(always)]
    fn largest(values: impl Iterator<Item = f32>) -> f32 {
        f32::from_bits(values.fold(0, |most, value| most.max(value.abs().to_bits())))
    }
    #[inline(always)]
    fn within<T: Copy + Into<f64>>(store: &Store, actual: &[T], tally: &mut Tally) -> bool {
        match store {
            Store::Exact(values) => {
                values.iter().zip(actual).fold(true, |all, (&value, &got)| all & (value == got.into()))
            }
            Store::Plain { mid, rad, mag } => {
                let errors =
                    || mid.iter().zip(rad).zip(actual).map(|((&mid, &rad), &got)| ((got.into() - mid).abs(), rad));
                if !errors().fold(true, |all, (error, rad)| all & (error <= rad)) {
                    return false;
                }
                let widest = WIDEST * f64::from(largest(mag.iter().map(|&mag| mag as f32)));
                tally.not_judged += rad.iter().map(|&rad| u64::from(rad > widest)).sum::<u64>();
                tally.worst = tally
                    .worst
                    .max(largest(errors().map(|(error, rad)| error as f32 / (rad as f32 + f32::MIN_POSITIVE))).into());
                true
            }
            Store::Full(_) => false,
        }
    }
    match actual.as_slice::<f32>() {
        _ if matches!(expected.store, Store::Full(_)) || actual.dtype() == DType::I64 => false,
        Some(values) => vectorized(
            #[inline(always)]
            || within(&expected.store, values, tally),
        ),
        None => vectorized(
            #[inline(always)]
            || within(&expected.store, &actual.to_vec::<f64>(), tally),
        ),
    }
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
