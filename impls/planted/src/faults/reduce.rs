//! Faults in reductions, scans and softmax.

use opdiff_oracle::DType;

use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::{mapped, ravel};

pub fn faults() -> Vec<Planted> {
    vec![
        Backward.of(
            "mean",
            "mean-backward-one-axis",
            "the backward pass divides by the length of one axis",
            Members(|call, group| {
                group.divisor = call.reduced_axes().first().map_or(1, |&axis| call.shape(0)[axis]);
            }),
        ),
        Backward.of(
            "max",
            "max-backward-last-axis",
            "the backward pass assumes that the last axis was reduced",
            Members(|call, group| {
                if let [first, second, ..] = group.members[..]
                    && call.reduced_axes().len() == 1
                {
                    let (stride, len) = (second - first, group.members.len());
                    let start = (first / (stride * len) * stride + first % stride) * len;
                    group.members = (start..start + len).collect();
                }
            }),
        ),
        Backward.of(
            "min",
            "min-gradient-to-every-tie",
            "each of several equal minima gets the whole gradient",
            Instead(|call| {
                let mut kept = call.shape(0).to_vec();
                call.reduced_axes().into_iter().for_each(|axis| kept[axis] = 1);
                Some(Ok(mapped(&call.args[0], |index, value| {
                    let at = ravel(index, &kept);
                    if value == call.output.get(at) { call.upstream.get(at) } else { 0.0 }
                })))
            }),
        ),
        Forward.of(
            "prod",
            "prod-empty",
            "a product of nothing is 0",
            After(|call, _, value| if call.args[0].is_empty() { 0.0 } else { value }),
        ),
        Backward.of(
            "prod",
            "prod-backward-divides",
            "the gradient divides the product by a factor that is zero",
            After(
                |call, index, value| {
                    if call.args[0].get(ravel(index, call.shape(0))) == 0.0 { f64::NAN } else { value }
                },
            ),
        ),
        Backward.of(
            "cumsum",
            "cumsum-backward-direction",
            "the backward pass of a reversed sum is reversed too",
            Before(|call| {
                call.set("reverse", 0);
            }),
        ),
        Both.of(
            "cumprod",
            "cumprod-exclusive-reversed",
            "exclusive has no effect on a reversed scan",
            Before(|call| {
                if call.int("reverse") == 1 {
                    call.set("exclusive", 0);
                }
            }),
        ),
        Forward.of(
            "softmax",
            "softmax-overflows",
            "the maximum is not subtracted first",
            After(|call, index, value| {
                let working = if call.output.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
                if working.round(call.args[0].get(ravel(index, call.shape(0))).exp()).is_finite() {
                    value
                } else {
                    f64::NAN
                }
            }),
        ),
        Backward.of(
            "log_softmax",
            "log-softmax-backward-axis",
            "the backward pass sums along the last axis",
            Before(|call| {
                call.set("axis", -1);
            }),
        ),
    ]
}
