//! Faults in elementary and activation functions.

use crate::Planted;
use crate::flaw::Flaw::*;
use crate::flaw::Pass::{Backward, Both, Forward};

pub fn faults() -> Vec<Planted> {
    vec![
        Forward.of("round", "round-away-from-zero", "a half goes away from zero", Formula(|_, x| x.round())),
        Forward.of(
            "floor",
            "floor-through-integer",
            "it casts to an integer, which rounds toward zero",
            Formula(|_, x| x.trunc()),
        ),
        Forward.of("sign", "sign-of-zero", "the sign of zero is 1", Formula(|_, x| x.signum())),
        Forward.of("expm1", "expm1-cancels", "it is exp(x) − 1", Formula(|_, x| x.exp() - 1.0)),
        Forward.of("log1p", "log1p-cancels", "it is log(1 + x)", Formula(|_, x| (1.0 + x).ln())),
        Forward.of(
            "tanh",
            "tanh-overflows",
            "it divides one exponential by another",
            Formula(|_, x| ((2.0 * x).exp() - 1.0) / ((2.0 * x).exp() + 1.0)),
        ),
        Forward.of(
            "asinh",
            "asinh-negative",
            "its formula cancels far below zero",
            Formula(|_, x| if x < -1.0 { (x + (x * x + 1.0).sqrt()).ln() } else { x.asinh() }),
        ),
        Forward.of(
            "sin",
            "sin-range-reduction",
            "it takes off multiples of 2π in f32",
            Formula(|_, x| (x % std::f32::consts::TAU).sin()),
        ),
        Forward.of("exp", "exp-clamped", "its argument is clamped to ±20", Formula(|_, x| x.clamp(-20.0, 20.0).exp())),
        Forward.of(
            "pow",
            "pow-negative-base",
            "it goes by the logarithm of the base",
            After(|call, index, value| if call.operand(0, index) < 0.0 { f64::NAN } else { value }),
        ),
        Forward.of(
            "atan2",
            "atan2-left-half",
            "it is the inverse tangent of the quotient",
            After(|call, index, value| if call.operand(1, index) < 0.0 { value.tan().atan() } else { value }),
        ),
        Backward.of(
            "pow_scalar",
            "pow-gradient-divides",
            "the gradient divides the power by a base that is zero",
            After(|call, index, value| if call.operand(0, index) == 0.0 { f64::NAN } else { value }),
        ),
        Backward.of(
            "clip",
            "clip-gradient-one-side",
            "the gradient passes above the upper limit",
            Before(|call| call.set("max", None::<f64>)),
        ),
        Backward.of("acos", "acos-gradient-sign", "the gradient is that of asin", After(|_, _, value| -value)),
        Forward.of(
            "sigmoid",
            "sigmoid-overflows",
            "it is exp(x) over 1 + exp(x)",
            Formula(|_, x| x.exp() / (1.0 + x.exp())),
        ),
        Forward.of(
            "softplus",
            "softplus-overflows",
            "it has no branch for large arguments",
            Formula(|_, x| x.exp().ln_1p()),
        ),
        Forward.of(
            "log_sigmoid",
            "log-sigmoid-underflows",
            "it is the logarithm of the sigmoid",
            Formula(|_, x| (1.0 / (1.0 + (-x).exp())).ln()),
        ),
        Both.of(
            "gelu",
            "gelu-always-tanh",
            "the exact form is the approximation too",
            Before(|call| call.set("approximate", "tanh")),
        ),
        Backward.of(
            "gelu",
            "gelu-gradient-other-form",
            "the gradient of the approximation is that of the exact form",
            Before(|call| call.set("approximate", "none")),
        ),
        Forward.of("relu", "relu-drops-nan", "a NaN becomes zero", Formula(|_, x| x.max(0.0))),
        Forward.of(
            "leaky_relu",
            "leaky-relu-as-maximum",
            "it is the greater of x and alpha·x, also for a slope over 1",
            Formula(|call, x| x.max(call.float("alpha").unwrap_or(0.0) as f32 * x)),
        ),
        Backward.of(
            "elu",
            "elu-gradient-without-alpha",
            "the gradient leaves alpha out",
            Before(|call| call.set("alpha", 1.0)),
        ),
        Forward.of(
            "celu",
            "celu-as-elu",
            "the argument is not divided by alpha",
            Formula(|call, x| if x > 0.0 { x } else { call.float("alpha").unwrap_or(1.0) as f32 * x.exp_m1() }),
        ),
        Backward.of(
            "silu",
            "silu-gradient-overflows",
            "the gradient squares an exponential",
            After(|call, index, value| if call.operand(0, index) < -44.0 { f64::NAN } else { value }),
        ),
        Backward.of(
            "hard_swish",
            "hard-swish-gradient-outside",
            "the gradient above 3 is that of the middle piece",
            Formula(|_, x| if x < -3.0 { 0.0 } else { x / 3.0 + 0.5 }),
        ),
        Forward.of(
            "thresholded_relu",
            "threshold-inclusive",
            "a value at the threshold passes",
            Formula(|call, x| if f64::from(x) < call.float("alpha").unwrap_or(1.0) { 0.0 } else { x }),
        ),
        Backward.of(
            "swiglu",
            "swiglu-gradient-of-gate",
            "the gate's gradient lacks the other operand",
            Before(|call| {
                if call.wanted == Some(0) {
                    call.change(1, |_, _| 1.0)
                }
            }),
        ),
    ]
}
