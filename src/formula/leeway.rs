//! Room for a kernel that reaches the formula's value by other steps.
//!
//! The judge bounds the steps that the formula takes. A kernel may compute `x·w + x` for `x·(1 + w)`, or a derivative
//! in a closed form, and then rounds a few times more.

use super::case;
use crate::internal::unravel;
use crate::{Answer, Case, Fault, Judge, Tensor};

/// How far from the right value an element may be, given the judge's bound and the largest value of its tensor.
fn allowed(bound: f64, largest: f64, actual: &Tensor, is_gradient: bool) -> f64 {
    match actual.dtype() {
        dtype if !dtype.is_float() => bound,
        // Roundings to 16 bits outweigh those of any other steps, but a backward pass has more than the formula shows.
        dtype if dtype.size() == 2 => bound * if is_gradient { 2.0 } else { 1.0 },
        // The bound of a long sum is far from reached, and needs no more than the least room.
        dtype => (bound + 64.0 * dtype.unit_roundoff() * largest).min(8.0 * bound).max(2.0 * bound),
    }
}

/// The judge's fault with its worst element and bound as they are with that room, or `None` if it explains all.
pub(super) fn beyond(case: &Case, judge: &Judge, right: &Answer, answer: &Answer, mut fault: Fault) -> Option<Fault> {
    let is_about_size =
        |wrong: &&mut crate::Mismatch| (wrong.actual - wrong.expected).is_finite() && fault.message.is_empty();
    let (Some(wrong), Ok(bounds)) = (fault.mismatch.as_mut().filter(is_about_size), judge.bounds()) else {
        return Some(fault);
    };
    let outputs = case::outputs(answer).zip(case::outputs(right)).zip(case::outputs(&bounds)).enumerate();
    let outputs = outputs
        .map(|(at, ((got, right), bounds))| ((at > 0).then(|| case::result_name(at)), None, [got, right, bounds]));
    let grads = case.inputs.iter().enumerate().filter_map(|(at, input)| {
        let [got, right, bounds] = [answer, right, &bounds].map(|all| all.grads.get(at).and_then(Option::as_ref));
        Some((None, Some(input.name.to_string()), [got?, right?, bounds?]))
    });
    for (output, gradient_of, [got, right, bounds]) in outputs.chain(grads) {
        let (actual, right, bounds) = (got.to_vec::<f64>(), right.to_vec::<f64>(), bounds.to_vec::<f64>());
        let largest = right.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
        let (error, room) = (
            |at: usize| (actual[at] - right[at]).abs(),
            |at: usize| allowed(bounds[at], largest, got, gradient_of.is_some()),
        );
        let is_judges = (&output, &gradient_of) == (&wrong.output, &wrong.gradient_of);
        // An element inside its own bound is wrong together with others, as where a gradient is divided among maxima.
        if is_judges
            && Some(crate::internal::ravel(&wrong.index, got.shape())).is_some_and(|at| error(at) <= bounds[at])
        {
            return Some(fault);
        }
        let outside = (0..actual.len()).filter(|&at| error(at).is_finite() && error(at) > room(at));
        if let Some(at) = outside.clone().min_by(|&a, &b| (room(a) - error(a)).total_cmp(&(room(b) - error(b)))) {
            (wrong.index, wrong.dtype, wrong.wrong) = (unravel(at, got.shape()).to_vec(), got.dtype(), outside.count());
            (wrong.expected, wrong.bound, wrong.actual) = (right[at], room(at), actual[at]);
            fault.class = if gradient_of.is_some() { crate::Class::Gradient } else { crate::Class::Value };
            (wrong.output, wrong.gradient_of) = (output, gradient_of);
            return Some(fault);
        }
    }
    None
}
