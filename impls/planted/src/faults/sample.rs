//! Faults in `grid_sample` and `pad`.

use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::{mapped, reread};

pub fn faults() -> Vec<Planted> {
    vec![
        Backward.of(
            "grid_sample",
            "grid-gradient-corners",
            "the grid's gradient is scaled as without align_corners",
            After(|call, index, value| {
                if call.wanted != Some(1) || call.int("align_corners") == 0 {
                    return value;
                }
                let len = call.shape(0)[call.args[0].rank() - 1 - index[index.len() - 1]] as f64;
                value * len / (len - 1.0).max(1.0)
            }),
        ),
        Both.of(
            "grid_sample",
            "grid-cubic-reflection",
            "cubic sampling pads with the border where it should reflect",
            Before(|call| {
                if call.is("mode", "cubic") {
                    call.mistake("padding_mode", "reflection", "border");
                }
            }),
        ),
        Forward.of(
            "grid_sample",
            "grid-first-batch",
            "every batch uses the grid of the first",
            Before(|call| {
                call.args[1] = reread(&call.args[1], |index| index[0] = 0);
            }),
        ),
        Forward.of(
            "grid_sample",
            "grid-clamped",
            "the grid is clamped to [-1, 1] although the padding is zeros",
            Before(|call| {
                if call.is("padding_mode", "zeros") {
                    call.args[1] = mapped(&call.args[1], |_, value| value.clamp(-1.0, 1.0));
                }
            }),
        ),
        Backward.of(
            "pad",
            "pad-backward-crops",
            "the gradient of a reflected element is dropped",
            Before(|call| {
                call.mistake("mode", "reflect", "constant");
            }),
        ),
        Forward.of(
            "pad",
            "pad-negative",
            "a negative pad panics",
            Panics("attempt to add with overflow", |call| call.ints("pads").iter().any(|&pad| pad < 0)),
        ),
    ]
}
