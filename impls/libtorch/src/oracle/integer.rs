//! Integers of every width, in libtorch's i64 arithmetic.

use opdiff_oracle::DType;
use tch::{Kind, Tensor};

use crate::error::Result;

/// Keeps the bits that `dtype` has. What is no integer stays as it is.
pub(super) fn wrapped(x: Tensor, dtype: DType) -> Result<Tensor> {
    let (bits, is_signed) = match dtype {
        DType::I4 => (4, true),
        DType::U4 => (4, false),
        DType::I8 | DType::I16 | DType::I32 => (8 * dtype.size(), true),
        DType::U8 | DType::U16 | DType::U32 => (8 * dtype.size(), false),
        _ => return Ok(x),
    };
    let least = if is_signed { -(1i64 << (bits - 1)) } else { 0 };
    Ok(x.f_sub_scalar(least)?.f_bitwise_and((1i64 << bits) - 1)?.f_add_scalar(least)?)
}

/// Values that libtorch puts in the order of `dtype`. It is its own inverse.
pub(super) fn ordered(x: &Tensor, dtype: DType) -> Result<Tensor> {
    Ok(if dtype == DType::U64 { x.f_bitwise_xor(i64::MIN)? } else { x.shallow_clone() })
}

pub(super) fn unsigned_as_float(x: &Tensor) -> Result<Tensor> {
    let high = x.f_bitwise_right_shift_tensor_scalar(32)?.f_bitwise_and(i64::from(u32::MAX))?;
    let low = x.f_bitwise_and(i64::from(u32::MAX))?;
    Ok(high.f_to_kind(Kind::Double)?.f_mul_scalar(2f64.powi(32))?.f_add(&low)?)
}

pub(super) fn shifted_right(x: &Tensor, places: &Tensor, dtype: DType) -> Result<Tensor> {
    let shifted = x.f_bitwise_right_shift(places)?;
    if dtype != DType::U64 {
        return Ok(shifted);
    }
    // Clears the copies of the top bit.
    let copies = x.f_bitwise_and(i64::MIN)?.f_bitwise_right_shift(places)?.f_bitwise_left_shift_tensor_scalar(1)?;
    Ok(shifted.f_bitwise_xor_tensor(&copies)?)
}

/// The quotient, rounded toward zero. Where there is none it is not judged, and libtorch must not trap on it.
pub(super) fn quotient(a: &Tensor, b: &Tensor, dtype: DType) -> Result<Tensor> {
    let b = b.f_masked_fill(&b.f_eq(0)?, 1)?;
    if dtype == DType::U64 {
        return unsigned_quotient(a, &b);
    }
    let overflows = a.f_eq(i64::MIN)?.f_logical_and(&b.f_eq(-1)?)?;
    Ok(a.f_div_tensor_mode(&b.f_ones_like()?.f_where_self(&overflows, &b)?, "trunc")?)
}

/// Half of `a` fits an i64, and twice its quotient is short by at most 1.
fn unsigned_quotient(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let half = a.f_bitwise_right_shift_tensor_scalar(1)?.f_bitwise_and(i64::MAX)?;
    let estimate = half.f_div_tensor_mode(b, "trunc")?.f_mul_scalar(2)?.f_mul(&b.f_gt(0)?)?;
    let rest = a.f_sub(&estimate.f_mul(b)?)?;
    Ok(estimate.f_add(&ordered(&rest, DType::U64)?.f_ge_tensor(&ordered(b, DType::U64)?)?)?)
}

pub(super) fn remainder(a: &Tensor, b: &Tensor, dtype: DType, fmod: bool) -> Result<Tensor> {
    if dtype == DType::U64 {
        return Ok(a.f_sub(&quotient(a, b, dtype)?.f_mul(b)?)?);
    }
    // 1 leaves the same remainder as −1, on which libtorch may trap as it does on 0.
    let b = b.f_masked_fill(&b.f_eq(0)?.f_logical_or(&b.f_eq(-1)?)?, 1)?;
    Ok(if fmod { a.f_fmod_tensor(&b)? } else { a.f_remainder_tensor(&b)? })
}
