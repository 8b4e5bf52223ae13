//! Faults in norms, statistics, attention, products with a bias, and losses.

use opdiff_oracle::DType;

use super::{ignore_permutation, in_tail};
use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::{mapped, reread};

pub fn faults() -> Vec<Planted> {
    vec![
        Both.of(
            "layer_norm",
            "layer-norm-fixed-epsilon",
            "epsilon is always 1e-5",
            Before(|call| call.set("epsilon", 1e-5)),
        ),
        Backward.of(
            "layer_norm",
            "layer-norm-scale-gradient-first-row",
            "the scale's gradient sums only the first rows",
            Before(|call| {
                if call.wanted == Some(1) && call.axis() > 0 {
                    call.upstream = mapped(&call.upstream, |index, value| if index[0] < 4 { value } else { 0.0 });
                }
            }),
        ),
        Forward.of(
            "layer_norm",
            "layer-norm-view",
            "a permuted operand is read as if it were contiguous",
            Layout(0, ignore_permutation),
        ),
        Forward.of(
            "rms_norm",
            "rms-norm-squares-in-f16",
            "squares overflow in the tensor's dtype",
            After(|call, _, value| {
                if call.output.dtype() == DType::F16 && call.args[0].to_vec::<f64>().iter().any(|x| x * x > 6e4) {
                    0.0
                } else {
                    value
                }
            }),
        ),
        Backward.of(
            "rms_norm",
            "rms-norm-gradient-without-scale",
            "the operand's gradient lacks the scale",
            Before(|call| {
                if call.wanted == Some(0) {
                    call.change(1, |_, _| 1.0)
                }
            }),
        ),
        Forward.of(
            "group_norm",
            "group-norm-scale-by-group",
            "each channel takes the scale of the first in its group",
            Before(|call| {
                let size = (call.shape(0)[1] / call.int("num_groups") as usize).max(1);
                call.args[1] = reread(&call.args[1], |index| index[0] -= index[0] % size);
            }),
        ),
        Both.of(
            "instance_norm",
            "instance-norm-without-epsilon",
            "epsilon is left out",
            Before(|call| call.set("epsilon", 1e-30)),
        ),
        Forward.of(
            "batch_norm",
            "batch-norm-momentum-reversed",
            "momentum is the share of the batch, not of what was there",
            Further(|call, running| {
                let mut other = call.clone();
                other.set("momentum", 1.0 - call.float("momentum").unwrap_or(0.9));
                running.clone_from_slice(&other.results()[1..]);
            }),
        ),
        Backward.of(
            "batch_norm",
            "batch-norm-gradient-as-inference",
            "the backward pass takes the statistics for constants",
            Before(|call| call.set("training_mode", 0)),
        ),
        Both.of(
            "variance",
            "variance-correction-ignored",
            "it always divides by the count",
            Before(|call| call.set("correction", 0)),
        ),
        Forward.of(
            "logsumexp",
            "logsumexp-overflows",
            "the maximum is not subtracted first",
            After(|_, _, value| if value > 88.8 { f64::INFINITY } else { value }),
        ),
        Forward.of(
            "l1",
            "l1-tail-without-abs",
            "the elements after the last whole vector of 8 are left out if negative",
            Before(|call| {
                let width = call.width(0);
                call.change(
                    0,
                    |index, x| if index.last().is_some_and(|&step| in_tail(step, width, 8)) { x.max(0.0) } else { x },
                );
            }),
        ),
        Both.of("lp_pool", "lp-pool-always-squares", "p is always 2", Before(|call| call.set("p", 2))),
        Both.of(
            "attention",
            "attention-scale-ignored",
            "a stated scale has no effect",
            Before(|call| call.set("scale", None::<f64>)),
        ),
        Forward.of(
            "attention",
            "attention-groups-interleaved",
            "grouped heads take their values in the other order",
            Before(|call| {
                if call.args[0].rank() == 4 && call.shape(0)[1] > call.shape(2)[1] {
                    let groups = call.shape(2)[1];
                    call.args[2] = reread(&call.args[2], |index| index[1] = groups - 1 - index[1]);
                }
            }),
        ),
        Forward.of(
            "attention",
            "attention-mask-beside-causal",
            "a mask turns causality off",
            Before(|call| {
                if call.args.len() > 3 {
                    call.set("is_causal", 0)
                }
            }),
        ),
        Backward.of(
            "attention",
            "attention-gradient-without-cap",
            "the backward pass has no soft cap",
            Before(|call| call.set("softcap", 0.0)),
        ),
        Forward.of(
            "attention",
            "attention-blind-row",
            "a query that sees no key gives NaN",
            After(|call, _, value| if value == 0.0 && call.args.len() > 3 { f64::NAN } else { value }),
        ),
        Forward.of(
            "attention",
            "attention-window-off-by-one",
            "a query sees one key too few behind it",
            Before(|call| {
                if call.int("left_window_size") > 0 {
                    call.set("left_window_size", call.int("left_window_size") - 1)
                }
            }),
        ),
        Both.of(
            "rotary_embedding",
            "rotary-always-halves",
            "interleaved has no effect",
            Before(|call| call.set("interleaved", 0)),
        ),
        Backward.of(
            "rotary_embedding",
            "rotary-gradient-same-direction",
            "the backward pass turns the same way",
            Before(|call| {
                if call.wanted == Some(0) {
                    call.change(2, |_, sine| -sine)
                }
            }),
        ),
        Forward.of("gemm", "gemm-beta-ignored", "the bias is added whole", Before(|call| call.set("beta", 1.0))),
        Backward.of(
            "linear",
            "linear-bias-gradient-last-batch",
            "in rank 3 and up, the bias's gradient sums only the first batch",
            Before(|call| {
                if call.wanted == Some(2) && call.output.rank() > 2 {
                    call.upstream = mapped(&call.upstream, |index, value| if index[0] == 0 { value } else { 0.0 });
                }
            }),
        ),
        Forward.of(
            "einsum",
            "einsum-view",
            "a permuted first operand is read as if it were contiguous",
            Layout(0, ignore_permutation),
        ),
        Both.of(
            "cross_entropy",
            "cross-entropy-unweighted-mean",
            "the weights have no effect on a mean",
            Before(|call| {
                if call.args.len() > 2 && call.is("reduction", "mean") {
                    call.change(2, |_, _| 1.0)
                }
            }),
        ),
        Backward.of(
            "nll_loss",
            "nll-gradient-of-ignored",
            "an ignored class gets a gradient",
            Before(|call| {
                if (0..call.shape(0)[1] as i64).contains(&call.int("ignore_index")) {
                    call.set("ignore_index", None::<i64>)
                }
            }),
        ),
        Backward.of(
            "mse_loss",
            "mse-gradient-of-target",
            "the target's gradient has the operand's sign",
            After(|call, _, value| if call.wanted == Some(1) { -value } else { value }),
        ),
        Forward.of(
            "kl_div",
            "kl-mean-over-batch",
            "the mean divides by the first length only",
            After(|call, _, value| {
                if call.is("reduction", "mean") {
                    value * call.shape(0).iter().skip(1).product::<usize>() as f64
                } else {
                    value
                }
            }),
        ),
        Forward.of(
            "binary_cross_entropy_with_logits",
            "bce-through-sigmoid",
            "the sigmoid saturates before its logarithm is taken",
            After(
                |call, _, value| {
                    if call.args[0].to_vec::<f64>().iter().any(|&x| x > 17.0) { f64::INFINITY } else { value }
                },
            ),
        ),
    ]
}
