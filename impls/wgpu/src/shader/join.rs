//! The ways to join two values that maps, folds and reductions share.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::compare::{holds_nan, key};
use super::integer::{is_below, product, sum};
use super::nonfinite::{from_outline, is_finite, nonfinite_product, nonfinite_sum, outline};
use super::real::Real;
use super::value::{Value, either, format, is_integer};

pub(crate) const ADD: u32 = 0;
pub(crate) const MUL: u32 = 1;
/// This and [`MIN`] pass a NaN on.
pub(crate) const MAX: u32 = 2;
pub(crate) const MIN: u32 = 3;

#[cube]
pub(crate) fn joined(how: u32, a: Value, b: Value, format: u32, #[comptime] has_f64: bool) -> Value {
    let left = outline(a, format);
    let right = outline(b, format);
    let mut result = a;
    if how >= MAX {
        let beats = is_below(key(a, format), key(b, format)) == (how == MAX);
        result = either(!holds_nan(a, format) && (holds_nan(b, format) || beats), b, a);
    } else if is_integer(format) {
        result = either(how == ADD, sum(a, b), product(a, b));
    } else if !is_finite(left) || !is_finite(right) {
        result = from_outline(select(how == ADD, nonfinite_sum(left, right), nonfinite_product(left, right)), format);
    } else if format == format::F32 {
        result = on_floats::<f32>(how, a, b);
    } else if has_f64 {
        result = on_floats::<f64>(how, a, b);
    }
    result
}

#[cube]
fn on_floats<R: Real>(how: u32, a: Value, b: Value) -> Value {
    let x = R::decoded(a);
    let y = R::decoded(b);
    R::encoded(select(how == ADD, x + y, x * y))
}
