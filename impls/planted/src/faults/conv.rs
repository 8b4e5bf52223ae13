//! Faults in convolutions.

use super::ignore_permutation;
use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::{mapped, reread};

pub fn faults() -> Vec<Planted> {
    vec![
        Forward.of(
            "conv",
            "conv-first-group",
            "every group reads the channels of the first",
            Before(|call| {
                let in_group = call.shape(1)[1];
                call.args[0] = reread(&call.args[0], |index| index[1] %= in_group);
            }),
        ),
        Backward.of(
            "conv",
            "conv-weight-gradient-stride",
            "the weight's gradient swaps stride and dilation",
            Window(|call, axes| {
                for axis in axes.iter_mut().filter(|_| call.wanted == Some(1)) {
                    std::mem::swap(&mut axis.stride, &mut axis.dilation);
                }
            }),
        ),
        Both.of(
            "conv",
            "conv-uneven-pads",
            "the pad at the end of an axis is also used at its start",
            Window(|_, axes| {
                axes.iter_mut().for_each(|axis| axis.before = axis.after);
            }),
        ),
        Forward.of(
            "conv",
            "conv-one-dilation",
            "every axis uses the dilation of the first",
            Window(|_, axes| {
                (1..axes.len()).for_each(|at| axes[at].dilation = axes[0].dilation);
            }),
        ),
        Forward.of(
            "conv",
            "conv-weight-view",
            "a permuted weight is read as if it were contiguous",
            Layout(1, ignore_permutation),
        ),
        Backward.of(
            "conv",
            "conv-bias-first-batch",
            "the bias's gradient sums only the first batch",
            Before(|call| {
                if call.wanted == Some(2) {
                    call.upstream = mapped(&call.upstream, |index, value| if index[0] == 0 { value } else { 0.0 });
                }
            }),
        ),
        Forward.of(
            "conv_transpose",
            "conv-transpose-output-padding",
            "output padding is put at the start",
            Instead(|call| {
                let extra = call.ints("output_padding");
                let shift = |index: &mut [usize]| {
                    index[2..]
                        .iter_mut()
                        .zip(&extra)
                        .for_each(|(step, &extra)| *step = step.saturating_sub(extra as usize));
                };
                Some(Ok(reread(&call.output, shift)))
            }),
        ),
        Backward.of(
            "conv_transpose",
            "conv-transpose-backward-flipped",
            "the input's gradient flips the kernel's last axis",
            Before(|call| {
                let (last, len) = (call.args[1].rank() - 1, call.shape(1)[call.args[1].rank() - 1]);
                call.args[1] = reread(&call.args[1], |index| index[last] = len - 1 - index[last]);
            }),
        ),
    ]
}
