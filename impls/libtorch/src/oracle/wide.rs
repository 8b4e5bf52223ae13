//! How the oracle holds values: every float as f64, and every integer as i64.

use opdiff_oracle::DType;
use opdiff_oracle::ops::{Cast, Constant};
use tch::{Kind, Tensor};

use super::integer;
use crate::convert;
use crate::error::Result;

fn held(dtype: DType) -> DType {
    match dtype {
        DType::Bool => DType::Bool,
        _ if dtype.is_float() => DType::F64,
        _ => DType::I64,
    }
}

/// A `u64` keeps its bits, so a large one is held as a negative number.
pub(super) fn load(tensor: &opdiff_oracle::Tensor) -> Result<Tensor> {
    convert::to_torch(&match held(tensor.dtype()) {
        DType::I64 => opdiff_oracle::Tensor::from_integers(DType::I64, tensor.shape(), &tensor.to_integers()),
        wide => tensor.cast(wide),
    })
}

pub(super) fn restore_integers(tensor: &mut opdiff_oracle::Tensor, dtype: DType) {
    if dtype.is_integer() {
        *tensor = opdiff_oracle::Tensor::from_integers(dtype, tensor.shape(), &tensor.to_integers());
    }
}

pub(super) fn constant(attrs: &Constant) -> Result<Tensor> {
    let dtype = if attrs.dtype.is_float() { DType::F64 } else { attrs.dtype };
    let values = load(&opdiff_oracle::Tensor::from_f64(dtype, &[attrs.data.len()], &attrs.data))?;
    Ok(match attrs.data.len() {
        1 => values.f_squeeze()?.f_expand(&attrs.shape, false)?,
        _ => values.f_reshape(&attrs.shape)?,
    })
}

pub(super) fn cast(attrs: &Cast, x: &Tensor, from: DType) -> Result<Tensor> {
    const TOP_BIT: f64 = (1u64 << 63) as f64;
    if !attrs.to.is_float() {
        if attrs.to == DType::U64 && from.is_float() {
            let same_bits = x.f_sub_scalar(2.0 * TOP_BIT)?.f_where_self(&x.f_ge(TOP_BIT)?, x)?;
            return Ok(same_bits.f_to_kind(Kind::Int64)?);
        }
        return Ok(x.f_to_kind(convert::kind(held(attrs.to))?)?);
    }
    let float = if from == DType::U64 { integer::unsigned_as_float(x)? } else { x.f_to_kind(Kind::Double)? };
    let kind = match attrs.to {
        DType::F8E4M3 => Kind::Float8e4m3fn,
        DType::F8E5M2 => Kind::Float8e5m2,
        // The bound of a cast to a wider float covers its rounding.
        _ => return Ok(float),
    };
    let (float, most) = (float.f_detach()?, attrs.to.max_value());
    let limited = match attrs.to {
        _ if attrs.saturate => float.f_clamp(-most, most)?,
        // libtorch always saturates this dtype. Its last step is 32, so what lies over 16 beyond it overflows.
        DType::F8E4M3 => float.f_masked_fill(&float.f_abs()?.f_gt(most + 16.0)?, f64::NAN)?,
        _ => float,
    };
    Ok(limited.f_to_kind(kind)?.f_to_kind(Kind::Double)?)
}

/// Whether the size of some element lies strictly between the two.
pub(super) fn has_size_between(x: &Tensor, low: f64, high: f64) -> Result<bool> {
    let sizes = x.f_abs()?;
    Ok(sizes.f_gt(low)?.f_logical_and(&sizes.f_lt(high)?)?.f_any()?.f_int64_value(&[])? != 0)
}
