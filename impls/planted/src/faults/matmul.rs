//! Faults in `matmul`.

use super::{ignore_permutation, in_tail};
use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Forward};
use crate::tensors::{mapped, refilled};

pub fn faults() -> Vec<Planted> {
    vec![
        Forward.of(
            "matmul",
            "matmul-transposed-operand",
            "a transposed right operand is read as if it were contiguous",
            Layout(1, ignore_permutation),
        ),
        Forward.of(
            "matmul",
            "matmul-tile-edge",
            "the products after the last whole tile of 8 are left out",
            Before(|call| {
                let last = call.args[0].rank() - 1;
                let depth = call.shape(0)[last];
                call.args[0] =
                    mapped(&call.args[0], |index, value| if in_tail(index[last], depth, 8) { 0.0 } else { value });
            }),
        ),
        Forward.of(
            "matmul",
            "matmul-batch-by-modulo",
            "the right operand's matrices are repeated end to end",
            Before(|call| {
                if let ([_, _, ..], [_, .., depth, columns]) = (call.shape(0), call.shape(1)) {
                    let shape = [&call.output.shape()[..call.output.rank() - 2], &[*depth, *columns]].concat();
                    call.args[1] = refilled(&call.args[1], &shape);
                }
            }),
        ),
        Backward.of(
            "matmul",
            "matmul-shared-weight-gradient",
            "a matrix that a batch shares gets only the first batch's gradient",
            Before(|call| {
                if call.result().rank() == 2 && call.output.rank() > 2 {
                    call.upstream = mapped(&call.upstream, |index, value| if index[0] == 0 { value } else { 0.0 });
                }
            }),
        ),
    ]
}
