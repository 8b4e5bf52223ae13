//! Comparing an answer with one evaluation of the reference.

use pulp::{Simd, WithSimd};

use super::received::{mismatch, received, values};
use super::{Class, Fault, Mismatch, Shares, Tally};
use crate::bound::{Ball, Balls, Plain, Real, Store, gathered, vectorized};
use crate::reference::Evaluation;
use crate::{Answer, Case, Tensor};

/// An element is not judged if its bound is over this share of the largest value in its tensor.
const WIDEST: f64 = 0.25;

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
            for (at, &[mid, _, rad]) in expected.cells::<S>()[group * blocks.len..][..blocks.len].iter().enumerate() {
                let error = simd.abs_f64s(simd.sub_f64s(gathered::<S>(|lane| actual[lane][at].into()), mid));
                wrong = simd.select_f64s(simd.less_than_or_equal_f64s(error, rad), wrong, least);
                worst = simd.max_f64s(worst, simd.div_f64s(error, simd.max_f64s(rad, least)));
                (largest, widest) = (simd.max_f64s(largest, simd.abs_f64s(mid)), simd.max_f64s(widest, rad));
            }
        }
        let is_judged = simd.reduce_max_f64s(widest) <= WIDEST * simd.reduce_max_f64s(largest);
        (simd.reduce_max_f64s(wrong) == 0.0 && is_judged).then_some(simd.reduce_max_f64s(worst))
    }
}

/// The same for midpoints with their radii.
#[inline(always)]
fn each_within<R: Real, T: Copy + Into<f64>>(balls: impl Iterator<Item = (R, f64)>, actual: &[T]) -> Option<f64> {
    let (mut is_right, mut worst, mut largest, mut widest) = (true, 0.0, 0.0, 0.0);
    for ((mid, rad), &got) in balls.zip(actual) {
        let (error, size) = (((got.into() - mid.hi()) - mid.lo()).abs(), mid.hi().abs());
        is_right &= error <= rad;
        worst = if error > worst * rad { error / rad } else { worst };
        largest = if size > largest { size } else { largest };
        widest = if rad > widest { rad } else { widest };
    }
    (is_right && widest <= WIDEST * largest && largest < f64::INFINITY).then_some(worst)
}

/// A quick look: true if all is finite, right and judged.
fn all_within<R: Real>(expected: &Balls<R>, actual: &Tensor, tally: &mut Tally) -> bool {
    fn within<R: Real, T: Copy + Into<f64>>(store: &Store<R>, actual: &[T]) -> Option<f64> {
        match store {
            Store::Exact(values) => vectorized(
                #[inline(always)]
                || values.iter().zip(actual).fold(true, |all, (&value, &got)| all & (value == got.into())),
            )
            .then_some(0.0),
            Store::Plain(plain) => plain.blocks.dispatch(Within(plain, actual)),
            Store::Planes(planes) => {
                let [mids, rads, _] = planes.parts();
                each_within(mids.iter().zip(rads).map(|(&mid, &rad)| (mid, rad)), actual)
            }
            Store::Full(balls) => each_within(balls.iter().map(|ball| (ball.mid, ball.rad)), actual),
        }
    }
    let worst = match actual.as_slice::<f32>() {
        Some(values) => within(&expected.store, values),
        None if !actual.fits_f64() => None,
        None => within(&expected.store, &actual.to_vec::<f64>()),
    };
    worst.inspect(|&worst| tally.worst = tally.worst.max(worst)).is_some()
}

/// More than a long sum of probabilities that are clamped near the least normal f32.
const UNDERFLOW: f64 = 1e-30;

/// The worst element of a tensor of the right shape, if any is wrong and not `excused`.
fn worst_element<R: Real>(
    expected: &Balls<R>,
    actual: &Tensor,
    tally: &mut Tally,
    excused: impl Fn(usize) -> bool,
) -> Option<Mismatch> {
    let actual = received(actual, expected);
    tally.elements += expected.len() as u64;
    if all_within(expected, &actual, tally) {
        return None;
    }
    let known = expected.iter().filter(|ball| ball.mid.hi().is_finite() && !ball.is_unknown());
    let largest = known.map(|ball| ball.mid.hi().abs()).fold(0.0, f64::max);
    // Where all is zero, as behind a mask, a bound that only allows for underflow leaves no room for a fault.
    let widest = if largest > 0.0 { WIDEST * largest } else { expected.dtype().min_normal().max(UNDERFLOW) };
    let (mut worst, mut wrong) = (None::<(f64, usize, Ball<R>, R)>, 0);
    for (at, (ball, got)) in expected.iter().zip(values::<R>(&actual)).enumerate() {
        let error = (got - ball.mid).hi().abs();
        tally.not_judged += u64::from(ball.rad > widest);
        if ball.accepts(got) {
            tally.worst = tally.worst.max(if ball.rad > 0.0 && error.is_finite() { error / ball.rad } else { 0.0 });
        } else if !(got.hi().is_finite() && excused(at)) {
            // A wrong finite value says more than a NaN does, so it comes first.
            let excess = if error.is_finite() { error - ball.rad } else { -1.0 };
            wrong += 1;
            worst = worst.filter(|&(most, ..)| most >= excess).or(Some((excess, at, ball, got)));
        }
    }
    worst.map(|(_, at, ball, got)| mismatch(expected, at, ball, got, wrong))
}

fn element_fault(mismatch: Mismatch, class: Class) -> Fault {
    let class = if mismatch.expected.is_finite() && mismatch.actual.is_finite() { class } else { Class::Nonfinite };
    Fault { mismatch: Some(mismatch), ..Fault::new(class, "") }
}

/// The first thing that is wrong with `answer`.
pub(super) fn compare<R: Real>(
    case: &Case,
    expected: &Evaluation<R>,
    answer: &Answer,
    tally: &mut Tally,
) -> Option<Fault> {
    let mut given = [&answer.output].into_iter().chain(&answer.more_outputs);
    for (position, _) in case.outputs() {
        let right = &expected.values[case.inputs.len() + position];
        let output = (position + 1 < case.nodes.len()).then(|| case.nodes[position].name.to_string());
        let name = || output.as_ref().map_or_else(|| "the output".to_owned(), |name| format!("the output {name}"));
        let message = match given.next() {
            None => format!("{} is missing", name()),
            Some(got) if got.shape() != right.shape() => {
                format!("{} should have shape {:?}, got {:?}", name(), right.shape(), got.shape())
            }
            Some(got) => match worst_element(right, got, tally, |_| false) {
                Some(mismatch) => return Some(element_fault(Mismatch { output, ..mismatch }, Class::Value)),
                None => continue,
            },
        };
        return Some(Fault::new(Class::Shape, message));
    }
    let shares = Shares::new(&expected.shares);
    for (input, grad) in expected.grads.iter().enumerate().filter_map(|(input, grad)| Some((input, grad.as_ref()?))) {
        let name = &case.inputs[input].name;
        let message = match answer.grads.get(input).and_then(Option::as_ref) {
            // Frameworks give no gradient to an input that the output does not depend on.
            None if grad.iter().enumerate().all(|(at, ball)| ball.accepts(R::ZERO) || shares.holds(input, at)) => {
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
