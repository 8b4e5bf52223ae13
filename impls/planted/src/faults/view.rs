//! Faults in ops that rearrange data.

use opdiff_oracle::{DType, Op};

use super::ignore_permutation;
use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Forward};
use crate::tensors::{mapped, refilled, reread};

pub fn faults() -> Vec<Planted> {
    vec![
        Backward.of(
            "concat",
            "concat-untracked-offset",
            "offsets are miscounted past an operand without gradient",
            Before(|call| {
                let (axis, earlier) = (call.axis(), 0..call.wanted.unwrap_or(0));
                let skipped: usize = earlier.filter(|&arg| !call.tracked[arg]).map(|arg| call.shape(arg)[axis]).sum();
                call.upstream = reread(&call.upstream, |index| index[axis] = index[axis].saturating_sub(skipped));
            }),
        ),
        Forward.of(
            "concat",
            "concat-stepped-view",
            "the step of a sliced operand is ignored",
            Layout(0, |view, places| {
                if matches!(view, Op::Slice(slice) if slice.steps.iter().flatten().any(|&step| step > 1)) {
                    (1..places.len()).for_each(|at| places[at] = places[0] + at);
                }
            }),
        ),
        Forward.of(
            "reshape",
            "reshape-permuted-view",
            "a permuted view is reshaped without a copy",
            Layout(0, ignore_permutation),
        ),
        Backward.of(
            "permute",
            "permute-backward-not-inverted",
            "the backward pass applies the permutation, not its inverse",
            Instead(|call| {
                let again = call.with(|call| (call.args[0], call.wanted) = (call.upstream.clone(), None));
                Some(again.right().map(|grad| refilled(&grad, call.shape(0))))
            }),
        ),
        Forward.of(
            "slice",
            "slice-end-not-clamped",
            "an end past the axis panics",
            Panics("range end out of bounds", |call| {
                call.ints("ends").iter().any(|&end| call.shape(0).iter().all(|&len| end > len as i64))
            }),
        ),
        Backward.of(
            "flip",
            "flip-backward-first-axis",
            "the backward pass flips only the first listed axis",
            Before(|call| {
                let axes = call.ints("axes");
                call.set("axes", &axes[..axes.len().min(1)]);
            }),
        ),
        Forward.of(
            "tile",
            "tile-interleaves",
            "each element is repeated in place",
            Instead(|call| {
                let repeats = call.ints("repeats");
                let interleave = |index: &mut [usize]| {
                    index.iter_mut().zip(&repeats).for_each(|(step, &times)| *step /= times as usize)
                };
                Some(Ok(reread(&call.output, interleave)))
            }),
        ),
        Forward.of(
            "cast",
            "cast-bf16-truncates",
            "a cast to bf16 cuts off the low bits",
            Instead(|call| {
                let cut = |_: &[usize], value: f64| f32::from_bits((value as f32).to_bits() & 0xffff_0000).into();
                (call.output.dtype() == DType::BF16)
                    .then(|| Ok(mapped(&call.args[0].cast(DType::F32), cut).cast(DType::BF16)))
            }),
        ),
    ]
}
