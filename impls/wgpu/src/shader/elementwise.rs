//! Steps with one unit for each element of strided views.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::real::{Real, same};
use super::walk::locate;
use super::{NONE, record, set_word, word};

/// What an [`Elementwise`] step writes, from the operands `a`, `b` and `c`.
pub(crate) mod formula {
    // In a move, which takes any dtype word by word.
    /// `a`.
    pub const COPY: u32 = 0;
    /// `a`, or `b` where the word `c` is `NONE`.
    pub const CHOOSE: u32 = 1;

    // In a map.
    pub const ADD: u32 = 2;
    pub const SUB: u32 = 3;
    pub const MUL: u32 = 4;
    pub const DIV: u32 = 5;
    /// `−a`.
    pub const NEG: u32 = 6;
    /// `−c·a/b²`.
    pub const DIVISOR_GRADIENT: u32 = 7;
    /// `c` where `a` is `b`, and 0 elsewhere.
    pub const WHERE_SAME: u32 = 8;
    /// `c` where `a` is not `b`, and 0 elsewhere.
    pub const WHERE_OTHER: u32 = 9;
    /// `a − b` of two `i32`.
    pub const LEVEL: u32 = 10;
    /// `a`, which is held as an `f32`.
    pub const FROM_F32: u32 = 11;
    /// `a`, to be held as an `f32`.
    pub const TO_F32: u32 = 12;
}

record! {
    /// A move or a map.
    Elementwise, read_elementwise {
        /// One of [`formula`].
        formula,
        /// As [`locate`] reads it.
        walk,
    }
}

#[cube]
pub(crate) fn run_move(memory: &mut [u32], record: u32, unit: u32) {
    let step = read_elementwise(&*memory, record);
    let at = locate(&*memory, step.walk, unit);
    let takes_b = step.formula == formula::CHOOSE && word(&*memory, at.c) == NONE;
    let value = word(&*memory, select(takes_b, at.b, at.a));
    set_word(memory, at.out, value);
}

#[cube]
pub(crate) fn map<R: Real>(memory: &mut [u32], record: u32, format: u32, unit: u32) {
    let step = read_elementwise(&*memory, record);
    let at = locate(&*memory, step.walk, unit);
    let a = R::fetch(&*memory, at.a);
    let b = R::fetch(&*memory, at.b);
    let mut result = a;
    if step.formula == formula::ADD {
        result = a + b;
    } else if step.formula == formula::SUB {
        result = a - b;
    } else if step.formula == formula::MUL {
        result = a * b;
    } else if step.formula == formula::DIV {
        result = a / b;
    } else if step.formula == formula::NEG {
        result = -a;
    } else if step.formula == formula::DIVISOR_GRADIENT {
        result = -(R::fetch(&*memory, at.c) * (a / b / b));
    } else if step.formula == formula::LEVEL {
        result = difference::<R>(word(&*memory, at.a), word(&*memory, at.b));
    } else if step.formula == formula::FROM_F32 {
        result = R::cast_from(f32::reinterpret(word(&*memory, at.a)));
    } else if step.formula != formula::TO_F32 {
        let passes = same::<R>(a, b) == (step.formula == formula::WHERE_SAME);
        result = select(passes, R::fetch(&*memory, at.c), R::new(0.0f32));
    }
    if step.formula == formula::TO_F32 {
        set_word(memory, at.out, u32::reinterpret(f32::cast_from(result)));
    } else {
        R::put(memory, at.out, result, format);
    }
}

/// The difference of two `i32` needs 33 bits, but its size fits a `u32`.
#[cube]
fn difference<R: Real>(a: u32, b: u32) -> R {
    let is_negative = i32::reinterpret(a) < i32::reinterpret(b);
    let size = R::cast_from(select(is_negative, b - a, a - b));
    select(is_negative, -size, size)
}
