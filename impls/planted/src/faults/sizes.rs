//! Faults in the paths that kernels take only for large operands.

use opdiff_oracle::DType;

use super::{ignore_permutation, in_tail};
use crate::Planted;
use crate::call::Call;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Forward};
use crate::tensors::{mapped, reread};

/// The rows, the inner length and the columns of a product.
fn product(call: &Call) -> [usize; 3] {
    let rows = call.shape(0).iter().rev().nth(1).copied().unwrap_or(1);
    [rows, call.width(0), if call.args[1].rank() > 1 { call.width(1) } else { 1 }]
}

fn all_lengths_from(call: &Call, least: usize) -> bool {
    product(call).iter().all(|&len| len >= least)
}

fn is_narrow(call: &Call) -> bool {
    matches!(call.args[0].dtype(), DType::F16 | DType::BF16)
}

/// Leaves out the elements of an operand whose step along the last axis, or the one before, passes the test.
fn drop_along(call: &mut Call, arg: usize, from_back: usize, is_dropped: impl Fn(usize, usize) -> bool) {
    let Some(axis) = call.args[arg].rank().checked_sub(from_back) else { return };
    let len = call.shape(arg)[axis];
    call.change(arg, |index, value| if is_dropped(index[axis], len) { 0.0 } else { value });
}

/// The channels that go in and out of a convolution in one group.
fn channels(call: &Call) -> [usize; 2] {
    [call.shape(1)[1], call.shape(1)[0] / call.int("group") as usize]
}

fn has_kernel(call: &Call, side: usize) -> bool {
    call.shape(1)[2..] == [side, side]
}

fn is_depthwise(call: &Call) -> bool {
    call.int("group") >= 16 && channels(call)[0] == 1
}

/// The length of the axis that the op works along.
fn line(call: &Call) -> usize {
    call.shape(0)[call.axis()]
}

fn keys(call: &Call) -> usize {
    call.shape(1)[call.args[1].rank() - 2]
}

pub fn faults() -> Vec<Planted> {
    vec![
        Forward
            .of(
                "matmul",
                "gemm-packed-tail",
                "from 16 on each side, the last column of an odd count is zero",
                Before(|call| drop_along(call, 1, 1, |step, len| len % 2 == 1 && step + 1 == len)),
            )
            .when(|call| all_lengths_from(call, 16)),
        Forward
            .of(
                "matmul",
                "gemm-panel-remainder",
                "from 128 on each side, the terms after the last panel of 64 are left out",
                Before(|call| drop_along(call, 0, 1, |step, len| in_tail(step, len, 64))),
            )
            .when(|call| all_lengths_from(call, 128)),
        Forward
            .of(
                "matmul",
                "gemm-second-row-block",
                "from 64 on each side, rows past 64 read those of the first block",
                Before(|call| call.args[0] = reread(&call.args[0], |index| index[index.len() - 2] %= 64)),
            )
            .when(|call| all_lengths_from(call, 64)),
        Forward
            .of(
                "matmul",
                "gemm-packs-view-as-dense",
                "from 32 on each side, a permuted right operand is packed as if it were contiguous",
                Layout(1, ignore_permutation),
            )
            .when(|call| all_lengths_from(call, 32)),
        Forward
            .of(
                "matmul",
                "gemv-one-term-lost",
                "one row times a matrix of depth over 1,024 loses the term at 1,024",
                Before(|call| drop_along(call, 0, 1, |step, _| step == 1024)),
            )
            .when(|call| product(call)[0] == 1 && product(call)[2] >= 8),
        Forward
            .of(
                "matmul",
                "split-k-remainder",
                "an inner length from 1,024 is split in four, and what is left over is lost",
                Before(|call| drop_along(call, 0, 1, |step, len| in_tail(step, len, 4))),
            )
            .when(|call| product(call)[1] >= 1024 && all_lengths_from(call, 2)),
        Forward
            .of(
                "matmul",
                "half-gemm-last-term",
                "in 16 bits, from 16 on each side and a depth of 256, the last term is lost",
                Before(|call| drop_along(call, 0, 1, |step, len| step + 1 == len)),
            )
            .when(|call| is_narrow(call) && all_lengths_from(call, 16) && product(call)[1] >= 256),
        Forward
            .of(
                "matmul",
                "batched-gemm-grid",
                "with matrices from 8 on each side, batches past 32 repeat the first ones",
                Instead(|call| Some(Ok(reread(&call.output, |index| index[0] %= 32)))),
            )
            .when(|call| call.output.rank() > 2 && all_lengths_from(call, 8)),
        Backward
            .of(
                "matmul",
                "gemm-weight-gradient-tall",
                "with over 256 rows and 16 columns, the right operand's gradient sums only 256",
                Before(|call| {
                    if call.wanted == Some(1) {
                        drop_along(call, 0, 2, |step, _| step >= 256)
                    }
                }),
            )
            .when(|call| all_lengths_from(call, 16)),
        Forward
            .of(
                "linear",
                "linear-bias-each-panel",
                "with a depth over 256 and 16 outputs, the bias is added for each panel",
                Before(|call| call.change(2, |_, bias| 2.0 * bias)),
            )
            .when(|call| call.args.len() > 2 && call.width(0) > 256 && call.shape(1)[0] >= 16),
        Forward
            .of(
                "gemm",
                "gemm-blocked-alpha",
                "from 32 on each side, alpha has no effect",
                Before(|call| call.set("alpha", 1.0)),
            )
            .when(|call| call.shape(0).iter().chain(call.shape(1)).all(|&len| len >= 32)),
        Forward
            .of(
                "matmul_integer",
                "integer-gemm-halved-levels",
                "from 16 on each side and a depth of 64, the left operand loses its last bit",
                Before(|call| call.change(0, |_, level| 2.0 * (level / 2.0).floor())),
            )
            .when(|call| all_lengths_from(call, 16) && product(call)[1] >= 64),
        Forward
            .of(
                "conv",
                "conv-pointwise-stride",
                "a 1×1 kernel over 16 channels or more reads the rows as if it had no stride",
                Before(|call| {
                    let stride = call.ints("strides").first().map_or(1, |&stride| stride as usize);
                    call.args[0] = reread(&call.args[0], |index| index[2] /= stride);
                }),
            )
            .when(|call| has_kernel(call, 1) && channels(call).iter().all(|&count| count >= 16)),
        Forward
            .of(
                "conv",
                "conv-3x3-last-tile",
                "a 3×3 kernel over 32 channels or more leaves the last column of an odd width zero",
                After(
                    |call, index, value| {
                        if index[3] % 2 == 0 && index[3] + 1 == call.output.shape()[3] { 0.0 } else { value }
                    },
                ),
            )
            .when(|call| has_kernel(call, 3) && channels(call).iter().all(|&count| count >= 32)),
        Forward
            .of(
                "conv",
                "conv-channel-blocks",
                "from 64 channels, those after the last block of 16 are left out",
                Before(|call| {
                    let count = channels(call)[0];
                    call.change(1, |index, weight| if in_tail(index[1], count, 16) { 0.0 } else { weight });
                }),
            )
            .when(|call| channels(call)[0] >= 64 && channels(call)[1] >= 8),
        Forward
            .of(
                "conv",
                "conv-depthwise-bias",
                "a depthwise kernel over 16 channels or more takes the first 8 biases again and again",
                Before(|call| call.args[2] = reread(&call.args[2], |index| index[0] %= 8)),
            )
            .when(|call| is_depthwise(call) && call.args.len() > 2 && has_kernel(call, 3)),
        Forward
            .of(
                "conv",
                "conv-fast-path-dilation",
                "a 3×3 kernel over 16 channels or more is taken for dense although it is dilated",
                Before(|call| call.change(1, |index, weight| if index[2] == 2 { 0.0 } else { weight })),
            )
            .when(|call| has_kernel(call, 3) && call.shape(0)[1] >= 16 && call.ints("dilations").contains(&2)),
        Backward
            .of(
                "conv",
                "conv-weight-gradient-split",
                "with 16 channels or more, the weight's gradient sums only the first 8 rows",
                Before(|call| {
                    if call.wanted == Some(1) {
                        call.upstream = mapped(&call.upstream, |index, value| if index[2] < 8 { value } else { 0.0 });
                    }
                }),
            )
            .when(|call| call.shape(0)[1] >= 16 && call.shape(1)[0] >= 16),
        Forward
            .of(
                "conv_transpose",
                "conv-transpose-filter-blocks",
                "from 32 channels on both sides, outputs past 32 repeat the first ones",
                Instead(|call| Some(Ok(reread(&call.output, |index| index[1] %= 32)))),
            )
            .when(|call| call.shape(0)[1] >= 32),
        Forward
            .of(
                "max_pool",
                "max-pool-channel-vector",
                "from 32 channels of 64 values, a maximum starts from zero",
                After(|_, _, value| value.max(0.0)),
            )
            .when(|call| call.shape(0)[1] >= 32 && call.shape(0)[2..].iter().product::<usize>() >= 64),
        Forward
            .of(
                "softmax",
                "softmax-late-maximum",
                "over 1,024 logits, the sum so far is not rescaled, so a late maximum counts as no more than 4",
                Before(|call| {
                    let axis = call.axis();
                    call.change(0, |index, logit| if index[axis] >= 1024 { logit.min(4.0) } else { logit });
                }),
            )
            .when(|call| line(call) > 1024),
        Forward
            .of(
                "softmax",
                "softmax-masked-block",
                "from 1,024 logits, a first block of 64 that is all masked gives NaN",
                After(|_, _, _| f64::NAN),
            )
            .when(|call| {
                line(call) >= 1024
                    && !call.args[0].is_empty()
                    && (0..64).all(|at| call.args[0].get(at) == f64::NEG_INFINITY)
            }),
        Backward
            .of(
                "log_softmax",
                "log-softmax-gradient-one-block",
                "the backward pass reads only the first 2,048 of a row",
                Before(|call| {
                    let axis = call.axis();
                    call.upstream = mapped(&call.upstream, |index, value| if index[axis] < 2048 { value } else { 0.0 });
                }),
            )
            .when(|call| line(call) > 2048),
        Forward
            .of(
                "layer_norm",
                "layer-norm-scale-cached",
                "past 1,024 the scale is read from the start again",
                Before(|call| call.args[1] = reread(&call.args[1], |index| index[index.len() - 1] %= 1024)),
            )
            .when(|call| call.width(1) > 1024),
        Forward
            .of(
                "rms_norm",
                "half-rms-norm-padded-count",
                "in 16 bits from 1,024 on, the mean divides by the next power of two",
                After(|call, _, value| {
                    value * (call.width(0).next_power_of_two() as f64 / call.width(0) as f64).sqrt()
                }),
            )
            .when(|call| is_narrow(call) && call.width(0) >= 1024),
        Forward
            .of(
                "sum",
                "half-sum-one-term",
                "in 16 bits, a sum along over 2,048 loses each 512th term",
                Before(|call| drop_along(call, 0, 1, |step, _| step % 512 == 511)),
            )
            .when(|call| is_narrow(call) && call.width(0) > 2048),
        Forward
            .of(
                "cumsum",
                "cumsum-block-carry",
                "the carry between blocks of 1,024 lacks the block's last element",
                Before(|call| {
                    let axis = call.axis();
                    call.change(0, |index, x| if index[axis] % 1024 == 1023 { 0.0 } else { x });
                }),
            )
            .when(|call| line(call) > 1024 && call.args[0].len() > line(call)),
        Forward
            .of(
                "argmax",
                "argmax-two-stage",
                "with several rows of over 1,024, the index is that within its block",
                Instead(|call| Some(Ok(mapped(&call.output, |_, at| at % 1024.0)))),
            )
            .when(|call| line(call) > 1024 && call.output.len() > 1),
        Forward
            .of(
                "cross_entropy",
                "cross-entropy-large-vocabulary",
                "classes past 2,048 are left out of the sum",
                Before(|call| call.change(0, |index, score| if index[1] < 2048 { score } else { score - 30.0 })),
            )
            .when(|call| call.shape(0)[1] > 2048),
        Forward
            .of(
                "attention",
                "flash-last-key-block",
                "from 256 keys, the values after the last block of 64 are left out",
                Before(|call| drop_along(call, 2, 2, |step, len| in_tail(step, len, 64))),
            )
            .when(|call| keys(call) >= 256 && call.width(0) >= 16),
        Forward
            .of(
                "attention",
                "flash-causal-block",
                "from 64 queries and keys of size 16, causality is lost",
                Before(|call| call.set("is_causal", 0)),
            )
            .when(|call| keys(call) >= 64 && call.width(0) >= 16 && call.shape(0)[call.args[0].rank() - 2] >= 64),
        Backward
            .of(
                "attention",
                "flash-gradient-head-size",
                "with heads of 64 or more and 32 keys, the backward pass has the scale of a head of 32",
                Before(|call| call.set("scale", 0.1767767)),
            )
            .when(|call| call.args[0].rank() == 4 && call.width(0) >= 64 && keys(call) >= 32),
    ]
}
