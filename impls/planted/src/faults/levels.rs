//! Faults in orderings, in integers and quantized values, and in ops that cut or mask.

use opdiff_oracle::DType;

use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::tensors::mapped;

pub fn faults() -> Vec<Planted> {
    vec![
        Forward.of(
            "argmax",
            "argmax-last-of-equals",
            "the last of equal maxima is named",
            Before(|call| call.set("select_last_index", 1)),
        ),
        Forward.of(
            "argmax",
            "argmax-starts-from-zero",
            "the search starts from a maximum of zero",
            Before(|call| call.change(0, |_, x| x.max(0.0))),
        ),
        Forward.of(
            "argsort",
            "argsort-keys-in-f32",
            "integer keys are compared as f32",
            Before(|call| {
                if call.args[0].dtype().is_integer() {
                    call.change(0, |_, x| f64::from((x as f32).min(2e9)))
                }
            }),
        ),
        Forward.of(
            "top_k",
            "top-k-indices-in-u8",
            "the indices wrap at 256",
            Further(|_, more| more[0] = mapped(&more[0], |_, at| at % 256.0)),
        ),
        Backward.of(
            "sort",
            "sort-gradient-ascending",
            "the backward pass takes the order for ascending",
            Before(|call| call.set("descending", 0)),
        ),
        Forward.of(
            "less_equal",
            "less-equal-by-negation",
            "it is not greater, which a NaN makes true",
            Instead(|call| {
                Some(Ok(mapped(&call.output, |index, right| {
                    if (call.operand(0, index) - call.operand(1, index)).is_nan() { 1.0 } else { right }
                })))
            }),
        ),
        Forward.of(
            "bit_shift",
            "shift-right-logical",
            "the sign bit is not copied",
            Before(|call| {
                if call.is("direction", "right") {
                    let most = call.args[0].dtype().max_value();
                    call.change(0, |_, x| if x < 0.0 { x + most + 1.0 } else { x });
                }
            }),
        ),
        Forward.of(
            "isinf",
            "isinf-flags-ignored",
            "both infinities always count",
            Before(|call| call.set("detect_negative", 1)),
        ),
        Forward.of(
            "quantize",
            "quantize-half-away",
            "a half goes away from zero",
            Before(|call| {
                if call.args[0].dtype() == DType::F32 {
                    call.change(0, |_, x| x * (1.0 + 1e-5))
                }
            }),
        ),
        Forward.of(
            "quantize",
            "quantize-symmetric-range",
            "the least level is never used",
            Instead(|call| {
                (call.output.dtype() == DType::I8).then(|| Ok(mapped(&call.output, |_, level| level.max(-127.0))))
            }),
        ),
        Forward.of(
            "dynamic_quantize",
            "dynamic-zero-point-down",
            "the zero point is one too low",
            Further(|_, more| more[1] = mapped(&more[1], |_, zero| if zero < 255.0 { zero - 1.0 } else { zero })),
        ),
        Forward.of(
            "matmul_integer",
            "matmul-integer-one-zero-point",
            "every column takes the first one's zero point",
            Before(|call| {
                if call.args.len() > 3 && !call.args[3].is_empty() {
                    let first = call.args[3].get(0);
                    call.change(3, |_, _| first);
                }
            }),
        ),
        Both.of(
            "trilu",
            "trilu-diagonal-sign",
            "the diagonal is counted downward",
            Before(|call| call.set("k", -call.int("k"))),
        ),
        Forward.of(
            "depth_to_space",
            "depth-to-space-one-order",
            "the order is always that of a pixel shuffle",
            Before(|call| call.set("mode", "crd")),
        ),
        Forward.of(
            "masked_fill",
            "masked-fill-by-product",
            "it multiplies by the mask, which passes a NaN on",
            After(|call, index, value| if call.operand(0, index).is_finite() { value } else { f64::NAN }),
        ),
        Backward.of(
            "slice_assign",
            "slice-assign-gradient-kept",
            "what was overwritten still gets a gradient",
            Instead(|call| (call.wanted == Some(0)).then(|| Ok(call.upstream.clone()))),
        ),
    ]
}
