//! Faults in `where`, `maximum`, `minimum` and `remainder`.

use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::{ravel, refilled};

pub fn faults() -> Vec<Planted> {
    vec![
        Forward.of(
            "where",
            "where-condition-by-modulo",
            "a broadcast condition is repeated end to end",
            Before(|call| {
                call.args[0] = refilled(&call.args[0], call.output.shape());
            }),
        ),
        Forward.of(
            "where",
            "where-by-product",
            "it multiplies by the mask, so a NaN that was not chosen gets through",
            After(|call, index, value| {
                let operand = |arg: usize| call.args[arg].get(ravel(index, call.shape(arg)));
                value + 0.0 * operand(if operand(0) == 0.0 { 1 } else { 2 })
            }),
        ),
        Backward.of(
            "maximum",
            "maximum-tie-gets-nothing",
            "neither of two equal operands gets the gradient",
            Members(|call, group| {
                if call.args[0].get(group.members[0]) == call.args[1].get(group.members[1] - call.args[0].len()) {
                    group.members.clear();
                }
            }),
        ),
        Forward.of(
            "minimum",
            "minimum-skips-nan",
            "a NaN is passed over",
            After(|call, index, _| {
                let [a, b] = [0, 1].map(|arg| call.args[arg].get(ravel(index, call.shape(arg))));
                a.min(b)
            }),
        ),
        Both.of(
            "remainder",
            "remainder-sign",
            "the result always has the sign of the dividend",
            Before(|call| {
                call.set("fmod", 1);
            }),
        ),
    ]
}
