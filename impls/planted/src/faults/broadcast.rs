//! Faults in arithmetic with broadcasting, `expand` and `sum`.

use opdiff_oracle::{DType, Kernels, Op};
use opdiff_scalar::Scalar;

use super::{ignore_permutation, in_tail};
use crate::Planted;
use crate::call::Call;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Forward};
use crate::tensors::{mapped, ravel, refilled};

/// Keeps only the first step of upstream along `axis`, so that the gradient is not summed over it.
fn skip_sum(call: &mut Call, axis: usize) {
    call.upstream = mapped(&call.upstream, |index, value| if index[axis] == 0 { value } else { 0.0 });
}

pub fn faults() -> Vec<Planted> {
    vec![
        Backward.of(
            "add",
            "broadcast-gradient-one-axis",
            "of several stretched axes, the last is not summed over",
            Before(|call| {
                let (own, out) = (call.result().shape(), call.output.shape());
                let added = out.len() - own.len();
                let stretched: Vec<usize> =
                    (0..out.len()).filter(|&at| out[at] > 1 && (at < added || own[at - added] == 1)).collect();
                if let [_, .., last] = stretched[..] {
                    skip_sum(call, last);
                }
            }),
        ),
        Backward.of(
            "expand",
            "expand-gradient-added-axis",
            "the gradient is not summed over an added axis",
            Before(|call| {
                if call.output.rank() > call.args[0].rank() {
                    skip_sum(call, 0);
                }
            }),
        ),
        Backward.of(
            "mul",
            "broadcast-gradient-rank",
            "the gradient keeps the added axes, with length 1",
            Instead(|call| {
                let shape = [&vec![1; call.output.rank() - call.result().rank()], call.result().shape()].concat();
                Some(call.right().map(|grad| refilled(&grad, &shape)))
            }),
        ),
        Forward.of(
            "mul",
            "broadcast-both-sides",
            "it panics where each operand is stretched",
            Panics("shapes do not match", |call| call.args.iter().all(|arg| arg.len() < call.output.len())),
        ),
        Forward.of(
            "sub",
            "broadcast-swaps-operands",
            "the smaller operand is always put on the right",
            Before(|call| {
                if call.args[0].len() < call.args[1].len() {
                    call.args.swap(0, 1);
                }
            }),
        ),
        Forward.of(
            "div",
            "broadcast-by-modulo",
            "the right operand is repeated end to end",
            Before(|call| {
                call.args[1] = refilled(&call.args[1], call.output.shape());
            }),
        ),
        Forward.of(
            "add",
            "broadcast-accepts-mismatch",
            "shapes that do not broadcast give a result",
            Accepts(|op, args| Scalar.forward(op, &[args[0], &refilled(args[1], args[0].shape())]).ok()),
        ),
        Forward.of(
            "add",
            "broadcast-zero-and-one",
            "lengths 0 and 1 broadcast to 1",
            Instead(|call| {
                let length = |back: usize| call.args.iter().filter_map(|arg| arg.shape().iter().rev().nth(back)).max();
                let shape: Vec<usize> = (0..call.output.rank()).rev().filter_map(length).copied().collect();
                Some(Ok(refilled(&call.output, &shape)))
            }),
        ),
        Backward.of(
            "div",
            "div-gradient-square",
            "the divisor's gradient divides by b, not by its square",
            After(
                |call, index, value| {
                    if call.wanted == Some(1) { value * call.args[1].get(ravel(index, call.shape(1))) } else { value }
                },
            ),
        ),
        Forward.of(
            "mul",
            "mul-zero-shortcut",
            "zero times NaN or infinity is zero",
            After(
                |call, index, value| {
                    if call.args.iter().any(|arg| arg.get(ravel(index, arg.shape())) == 0.0) { 0.0 } else { value }
                },
            ),
        ),
        Forward.of(
            "sub",
            "sub-f64-through-f32",
            "f64 is computed in f32",
            After(|_, _, value| DType::F32.round(value)),
        ),
        Forward.of(
            "add",
            "add-vector-tail",
            "the elements after the last whole vector of 16 are not written",
            After(
                |call, index, value| {
                    if in_tail(ravel(index, call.output.shape()), call.output.len(), 16) { 0.0 } else { value }
                },
            ),
        ),
        Backward.of(
            "mul",
            "mul-backward-flipped-view",
            "the saved operand is read without its negative strides",
            Layout(1, |view, places| {
                if let Op::Flip(_) = view {
                    places.sort_unstable();
                }
            }),
        ),
        Forward.of(
            "add",
            "add-expanded-view",
            "a stride of 0 is read as 1",
            Layout(0, |view, places| {
                if let Op::Expand(_) = view {
                    places.iter_mut().enumerate().for_each(|(at, place)| *place = at);
                }
            }),
        ),
        Forward.of(
            "sum",
            "sum-transposed-view",
            "a sum over a permuted view uses the wrong axis",
            Layout(0, ignore_permutation),
        ),
        Forward.of(
            "sum",
            "sum-workgroup",
            "only the first 32 terms are added",
            Members(|_, group| group.members.truncate(32)),
        ),
        Backward.of(
            "sum",
            "sum-backward-axis",
            "without keepdims, the backward pass assumes the first axes were summed",
            Instead(|call| (call.int("keepdims") == 0).then(|| Ok(refilled(&call.upstream, call.shape(0))))),
        ),
        Backward.of(
            "add",
            "fan-out-overwrites",
            "one gradient overwrites another where a value has two users",
            Overwrites,
        ),
    ]
}
