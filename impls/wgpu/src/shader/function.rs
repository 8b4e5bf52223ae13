//! The tasks that apply a function to each `f32` element, or give its slope there.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{NONE, Unit, kind, record, set_word, word};
use super::edge::{at_edge, finite, stand_in};
use super::elementary::elementary;
use super::float_bits::NAN;
use super::nonfinite::{is_finite, is_nan, is_zero};
use super::rounding::{SIGN_OF, remainder, stairs};
use super::walk::locate;

record! {
    /// Writes a function of the operands `a` and `b`.
    Call, read_call {
        /// By the task's kind: an [`id`](super::elementary::id), a `Stairs`, or for a remainder 1 if it is `fmod`.
        function,
        /// As [`locate`] reads it.
        walk,
        /// The position of the operand that a slope is by, or `NONE` for the value.
        derived,
    }
}

#[cube]
pub(crate) fn call(memory: &mut [u32], unit: &Unit) {
    let task = read_call(&*memory, unit.record);
    let at = locate(&*memory, task.walk, unit.number);
    let a = word(&*memory, at.a);
    let b = word(&*memory, at.b);
    let is_slope = task.derived != NONE;
    let mut result = NAN.runtime();
    if unit.kind == kind::FUNCTION {
        result = at_edge(task.function, a, b);
        if result == NONE || (is_slope && !is_nan(result)) {
            let x = stand_in(task.function, a, b);
            result =
                u32::reinterpret(elementary(&*memory, task.function, x, stand_in(task.function, b, a), task.derived));
        }
    } else if unit.kind == kind::STAIRS {
        let stays = is_nan(a) || (!is_finite(a) && task.function != SIGN_OF);
        result = select(stays, a, u32::reinterpret(stairs(task.function, finite(a))));
    } else if is_finite(a) && !is_nan(b) && !is_zero(b) {
        result = u32::reinterpret(remainder(finite(a), finite(b), task.function == 1, is_slope));
    }
    set_word(memory, at.out, result);
}
