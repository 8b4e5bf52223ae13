//! Faults in gathers, scatters and `dequantize`.

use opdiff_oracle::{DType, Failure, Kernels, Op, Tensor};
use opdiff_scalar::Scalar;

use super::ignore_permutation;
use crate::Planted;
use crate::call::Call;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::{from_front, mapped, numbered, positions, ravel, refilled, reread};

/// Of the gradients that go to one place, only the last arrives.
fn lose_updates(call: &mut Call) {
    let traced = call.with(|call| (call.args[0], call.wanted) = (numbered(call.shape(0), 0), None));
    let places = traced.right().map(|places| positions(&places)).unwrap_or_default();
    let mut last = vec![0; call.args[0].len()];
    places.iter().enumerate().for_each(|(at, &place)| last[place] = at);
    call.upstream = mapped(&call.upstream, |index, value| {
        let at = ravel(index, call.upstream.shape());
        if last[places[at]] == at { value } else { 0.0 }
    });
}

pub fn faults() -> Vec<Planted> {
    vec![
        Backward.of(
            "gather",
            "gather-backward-rank-2",
            "the backward pass fails on indices of rank 2 or more",
            Instead(|call| {
                (call.args[1].rank() >= 2).then(|| Err(Failure::error("index_add takes a vector of indices")))
            }),
        ),
        Both.of(
            "index_select",
            "index-select-rank-2",
            "indices of rank 2 or more panic",
            Panics("expected 1 dimension", |call| call.args[1].rank() >= 2),
        ),
        Forward.of(
            "gather",
            "gather-rank-3",
            "indices of rank 3 use one stride for their first two axes",
            Before(|call| {
                if call.args[1].rank() == 3 {
                    call.args[1] = reread(&call.args[1], |index| index[0] = index[1]);
                }
            }),
        ),
        Backward.of(
            "gather",
            "gather-single-index",
            "the gradient of a single index goes to row 0",
            Before(|call| {
                if call.args[1].len() == 1 {
                    call.args[1] = mapped(&call.args[1], |_, _| 0.0);
                }
            }),
        ),
        Forward.of(
            "gather",
            "gather-scalar-index",
            "an index of rank 0 leaves its axis in the result",
            Before(|call| {
                if call.args[1].rank() == 0 {
                    call.args[1] = call.args[1].take(&[1], &[0]);
                }
            }),
        ),
        Forward.of(
            "gather",
            "gather-quantized",
            "reading a quantized table panics",
            Panics("not implemented for quantized tensors", |call| {
                matches!(call.args[0].dtype(), DType::I8 | DType::U8)
            }),
        ),
        Both.of(
            "gather",
            "gather-negative-index",
            "a negative index is clamped to 0",
            Before(|call| {
                call.args[1] = mapped(&call.args[1], |_, index| index.max(0.0));
            }),
        ),
        Forward.of(
            "gather_elements",
            "gather-elements-i32",
            "a negative i32 index is widened without its sign",
            Panics("index out of bounds", |call| {
                call.args[1].as_slice::<i32>().is_some_and(|indices| indices.iter().any(|&index| index < 0))
            }),
        ),
        Forward.of(
            "gather",
            "gather-index-wraps",
            "an index past the end wraps around",
            Accepts(|op, args| {
                let Op::Gather(attrs) = op else { return None };
                let len = *args[0].shape().get(from_front(attrs.axis, args[0].rank()))?;
                Scalar.forward(op, &[args[0], &mapped(args[1], |_, index| index % len as f64)]).ok()
            }),
        ),
        Backward.of(
            "index_select",
            "index-select-repeats",
            "the gradient of a repeated index is overwritten",
            Before(lose_updates),
        ),
        Backward
            .of("gather", "gather-race", "one time in ten, threads race on a repeated index", Before(lose_updates))
            .one_time_in(10),
        Forward.of(
            "gather_elements",
            "gather-elements-index-view",
            "permuted indices are read as if they were contiguous",
            Layout(1, ignore_permutation),
        ),
        Forward.of(
            "index_select",
            "index-select-offset-twice",
            "the offset of a sliced table is applied twice",
            Layout(0, |view, places| {
                let offset = if let Op::Slice(_) = view { places[0] } else { 0 };
                places.iter_mut().for_each(|place| *place += offset);
            }),
        ),
        Forward.of(
            "gather_elements",
            "gather-elements-narrow",
            "the data is read with the strides of the indices",
            Before(|call| {
                let mut shape = call.shape(1).to_vec();
                shape[call.axis()] = call.shape(0)[call.axis()];
                call.args[0] = refilled(&call.args[0], &shape);
            }),
        ),
        Forward.of(
            "gather_nd",
            "gather-nd-batch",
            "every batch reads the data of the first",
            Before(|call| {
                let batch_dims = call.int("batch_dims") as usize;
                call.args[0] = reread(&call.args[0], |index| index[..batch_dims].fill(0));
            }),
        ),
        Forward.of(
            "scatter_elements",
            "scatter-add-repeats",
            "of the updates added to one place, only the last counts",
            Members(|call, group| {
                if call.is("reduction", "add") && group.members.len() > 2 {
                    group.members.drain(1..group.members.len() - 1);
                }
            }),
        ),
        Backward.of(
            "scatter_nd",
            "scatter-overwritten-gradient",
            "data that was overwritten still gets a gradient",
            Instead(|call| (call.is("reduction", "none") && call.wanted == Some(0)).then(|| Ok(call.upstream.clone()))),
        ),
        Forward.of(
            "scatter_nd",
            "scatter-max-without-data",
            "a maximum leaves out the data's own element",
            Members(|call, group| {
                if call.is("reduction", "max") && group.members.len() > 1 {
                    group.members.remove(0);
                }
            }),
        ),
        Forward.of(
            "dequantize",
            "dequantize-first-zero-point",
            "every channel uses the first zero point",
            Before(|call| {
                if let Some(zero) = call.args.get_mut(2) {
                    *zero = reread(zero, |index| index.fill(0));
                }
            }),
        ),
        Forward.of(
            "dequantize",
            "dequantize-signed",
            "u8 levels are read as i8",
            Before(|call| {
                let signed =
                    |levels: &Tensor| mapped(&levels.cast(DType::I32), |_, level| f64::from(level as u8 as i8));
                for levels in call.args.iter_mut().filter(|arg| arg.dtype() == DType::U8) {
                    *levels = signed(levels);
                }
            }),
        ),
    ]
}
