//! Moves and arithmetic, with one unit for each element of strided views.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{Unit, record, set_word, word};
use super::compare::{holds_nan, key};
use super::float_bits::SIGN;
use super::integer::{difference, divided, is_below, is_negative, is_same, shifted_left, shifted_right, sum};
use super::join::joined;
use super::nonfinite::{from_outline, is_finite, is_zero, nonfinite_quotient, nonfinite_sum, outline};
use super::real::{Real, converted};
use super::value::{Value, either, format, is_integer, load, one_word, store};
use super::walk::locate;

record! {
    /// Copies any dtype word by word: `b` where the word `c` is `marker`, and else `a`.
    Move, read_move {
        /// As [`locate`] reads it.
        walk,
        marker,
    }
}

#[cube]
pub(crate) fn run_move(memory: &mut [u32], record: u32, unit: u32) {
    let task = read_move(&*memory, record);
    let at = locate(&*memory, task.walk, unit);
    let value = word(&*memory, select(word(&*memory, at.c) == task.marker, at.b, at.a));
    set_word(memory, at.out, value);
}

/// What a [`Map`] writes, from the operands `a` and `b`.
pub(crate) mod operator {
    pub(crate) use super::super::join::{ADD, MAX, MIN, MUL};

    /// `a` in the result's dtype.
    pub const CONVERT: u32 = 4;

    /// The [key](super::key) of `a`, as a `u64`.
    pub const KEY: u32 = 5;
    /// Whether they are equal or both NaN, so that a maximum could have taken either.
    pub const SAME: u32 = 6;
    pub const EQUAL: u32 = 7;
    pub const NOT_EQUAL: u32 = 8;
    pub const LESS: u32 = 9;
    pub const LESS_EQUAL: u32 = 10;

    pub const SUB: u32 = 11;
    pub const DIV: u32 = 12;

    // On integers only.
    /// The remainder with the sign of `a`.
    pub const FMOD: u32 = 13;
    /// The remainder with the sign of `b`.
    pub const MODULO: u32 = 14;
    pub const AND: u32 = 15;
    pub const OR: u32 = 16;
    pub const XOR: u32 = 17;
    pub const SHIFT_LEFT: u32 = 18;
    pub const SHIFT_RIGHT: u32 = 19;
}

record! {
    /// Computes each element from one of each operand.
    Map, read_map {
        /// One of [`operator`].
        operator,
        /// As [`locate`] reads it.
        walk,
        /// The format of the result.
        to,
    }
}

#[cube]
pub(crate) fn map(memory: &mut [u32], unit: &Unit, #[comptime] has_f64: bool) {
    let task = read_map(&*memory, unit.record);
    let at = locate(&*memory, task.walk, unit.number);
    let a = load(&*memory, at.a, unit.format);
    let b = load(&*memory, at.b, unit.format);
    let result = if task.operator < operator::CONVERT {
        joined(task.operator, a, b, unit.format, has_f64)
    } else if task.operator == operator::CONVERT {
        converted(a, unit.format, task.to, has_f64)
    } else if task.operator < operator::SUB {
        compared(task.operator, a, b, unit.format)
    } else if is_integer(unit.format) {
        on_integers(task.operator, a, b, unit.format)
    } else {
        difference_or_quotient(task.operator == operator::DIV, a, b, unit.format, has_f64)
    };
    store(memory, at.out, result, task.to);
}

#[cube]
fn compared(how: u32, a: Value, b: Value, format: u32) -> Value {
    let left = key(a, format);
    let right = key(b, format);
    let is_ordered = !holds_nan(a, format) && !holds_nan(b, format);
    let is_equal = is_ordered && is_same(left, right);
    let is_less = is_ordered && is_below(left, right);
    let holds = (how == operator::SAME && is_same(left, right))
        || (how == operator::EQUAL && is_equal)
        || (how == operator::NOT_EQUAL && !is_equal)
        || (how == operator::LESS && is_less)
        || (how == operator::LESS_EQUAL && (is_less || is_equal));
    either(how == operator::KEY, left, one_word(u32::cast_from(holds)))
}

#[cube]
fn difference_or_quotient(divides: bool, a: Value, b: Value, format: u32, #[comptime] has_f64: bool) -> Value {
    let left = outline(a, format);
    let right = outline(b, format);
    let mut result =
        from_outline(select(divides, nonfinite_quotient(left, right), nonfinite_sum(left, right ^ SIGN)), format);
    if is_finite(left) && is_finite(right) && !(divides && is_zero(right)) {
        if format == format::F32 {
            result = on_floats::<f32>(divides, a, b);
        } else if has_f64 {
            result = on_floats::<f64>(divides, a, b);
        }
    }
    result
}

#[cube]
fn on_floats<R: Real>(divides: bool, a: Value, b: Value) -> Value {
    let x = R::decoded(a);
    let y = R::decoded(b);
    R::encoded(select(divides, R::ratio(x, y), x - y))
}

#[cube]
fn on_integers(how: u32, a: Value, b: Value, format: u32) -> Value {
    let mut result = difference(a, b);
    if how == operator::AND {
        result = Value { low: a.low & b.low, high: a.high & b.high };
    } else if how == operator::OR {
        result = Value { low: a.low | b.low, high: a.high | b.high };
    } else if how == operator::XOR {
        result = Value { low: a.low ^ b.low, high: a.high ^ b.high };
    } else if how == operator::SHIFT_LEFT {
        result = shifted_left(a, b.low);
    } else if how == operator::SHIFT_RIGHT {
        result = shifted_right(a, b.low, is_negative(a, format));
    } else if how != operator::SUB {
        let division = divided(a, b, format);
        let rest = division.rest;
        let is_opposite = (rest.low | rest.high) != 0 && is_negative(a, format) != is_negative(b, format);
        let remainder = either(how == operator::MODULO && is_opposite, sum(rest, b), rest);
        result = either(how == operator::DIV, division.quotient, remainder);
    }
    result
}
