//! Faults in pooling.

use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::mapped;

pub fn faults() -> Vec<Planted> {
    vec![
        Backward.of(
            "avg_pool",
            "avg-pool-short-window",
            "the backward pass divides a short last window by the full size",
            Members(|call, group| {
                if call.int("count_include_pad") == 1 {
                    group.divisor = call.ints("kernel_shape").iter().product::<i64>() as usize;
                }
            }),
        ),
        Both.of(
            "avg_pool",
            "avg-pool-counts-pads",
            "padding always counts in the divisor",
            Before(|call| {
                call.set("count_include_pad", 1);
            }),
        ),
        Forward.of(
            "max_pool",
            "max-pool-ceil-ignored",
            "ceil_mode has no effect",
            Before(|call| call.set("ceil_mode", 0)),
        ),
        Forward.of(
            "max_pool",
            "max-pool-starts-at-zero",
            "the running maximum starts at 0",
            After(|_, _, value| if value < 0.0 { 0.0 } else { value }),
        ),
        Forward.of(
            "max_pool",
            "max-pool-skips-nan",
            "a NaN is passed over",
            Before(|call| {
                call.args[0] = mapped(&call.args[0], |_, value| value.max(f64::NEG_INFINITY));
            }),
        ),
        Backward.of(
            "max_pool",
            "max-pool-backward-dilation",
            "the backward pass ignores the dilation",
            Window(|_, axes| {
                axes.iter_mut().for_each(|axis| axis.dilation = 1);
            }),
        ),
        Both.of(
            "avg_pool",
            "avg-pool-same-lower",
            "same_lower pads as same_upper does",
            Window(|call, axes| {
                for axis in axes.iter_mut().filter(|_| call.is("auto_pad", "same_lower")) {
                    std::mem::swap(&mut axis.before, &mut axis.after);
                }
            }),
        ),
        Forward.of(
            "adaptive_avg_pool",
            "adaptive-pool-fixed-window",
            "every window has the size of the first",
            Members(|call, group| {
                let lengths = call.shape(0).iter().zip(call.output.shape()).skip(2);
                group.divisor = lengths.map(|(len, &count)| len.div_ceil(count)).product();
            }),
        ),
    ]
}
