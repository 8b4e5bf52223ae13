//! The forms of indexing that libtorch has no single op for.

use opdiff_oracle::ops::{Dequantize, Reduction, Slice};
use tch::{Kind, Tensor};

use super::axes::{along, steps};
use crate::error::Result;
use crate::{attrs, native};

/// Indices into an axis of `x`, with the negative ones counted from its end.
pub(super) fn from_front(indices: &Tensor, x: &Tensor, axis: i64) -> Result<Tensor> {
    let len = x.size()[attrs::axis(axis, x.dim())?];
    Ok(indices.f_add_scalar(len)?.f_where_self(&indices.f_lt(0)?, indices)?)
}

pub(super) fn gather_nd(x: &Tensor, tuples: &Tensor, batch_dims: i64) -> Result<Tensor> {
    let batch = |(axis, &len)| along(&steps(len)?, axis, tuples.dim() - 1).map(Some);
    let mut subscripts = x.size()[..batch_dims as usize].iter().enumerate().map(batch).collect::<Result<Vec<_>>>()?;
    subscripts.extend(native::basic::subscripts(tuples)?);
    Ok(x.f_index(&subscripts)?)
}

/// A scatter into the flattened data, at the positions that the tuples would gather.
pub(super) fn scatter_nd(x: &Tensor, tuples: &Tensor, updates: &Tensor, reduction: Reduction) -> Result<Tensor> {
    let positions = gather_nd(&steps(x.numel() as i64)?.f_reshape(x.size())?, tuples, 0)?.f_flatten(0, -1)?;
    let flat = native::basic::scatter(&x.f_flatten(0, -1)?, 0, &positions, &updates.f_flatten(0, -1)?, reduction)?;
    Ok(flat.f_reshape(x.size())?)
}

pub(super) fn dequantize(attrs: &Dequantize, args: &[&Tensor]) -> Result<Tensor> {
    let mut levels = args[0].f_to_kind(Kind::Double)?;
    let rank = levels.dim();
    let lined_up = |parameter: &Tensor| match parameter.numel() {
        _ if attrs.block_size > 0 => {
            let axis = attrs::axis(attrs.axis, rank)?;
            let blocks = steps(args[0].size()[axis])?.f_floor_divide_scalar(attrs.block_size)?;
            Ok(parameter.f_index_select(axis as i64, &blocks)?)
        }
        1 => Ok(parameter.f_squeeze()?),
        _ => along(parameter, attrs::axis(attrs.axis, rank)?, rank),
    };
    if let Some(zero) = args.get(2) {
        levels = levels.f_sub(&lined_up(&zero.f_to_kind(Kind::Double)?)?)?;
    }
    Ok(levels.f_mul(&lined_up(args[1])?)?)
}

pub(super) fn slice(attrs: &Slice, x: &Tensor) -> Result<Tensor> {
    let mut x = x.shallow_clone();
    for [axis, start, end, step] in attrs::cuts(attrs, x.dim())? {
        let len = x.size()[axis as usize];
        // libtorch overflows on a huge step, and any step past the length means the same.
        let stride = step.saturating_abs().min(len.max(1));
        x = if step > 0 {
            x.f_slice(axis, start, end, stride)?
        } else {
            // Index `i` is `-1 - i` of the flipped axis. ONNX moves a start before the axis onto its first element.
            x.f_flip([axis])?.f_slice(axis, -1 - start.max(-len), -1 - end, stride)?
        };
    }
    Ok(x)
}
