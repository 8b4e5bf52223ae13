//! Products over several axes, extremes of nothing, and scans that are exclusive or reversed.

use opdiff_oracle::internal::Extreme;
use opdiff_oracle::ops::{Reduce, Scan};
use tch::{TchError, Tensor};

use crate::attrs;
use crate::error::Result;

pub(super) fn prod(attrs: &Reduce, x: &Tensor) -> Result<Tensor> {
    let axes = attrs::reduced_axes(attrs, x.dim())?;
    let kept = axes.iter().try_fold(x.shallow_clone(), |x, &axis| x.f_prod_dim_int(axis, true, None))?;
    Ok(if attrs.keepdims { kept } else { kept.f_squeeze_dims(axes)? })
}

pub(super) fn extreme(which: Extreme, attrs: &Reduce, x: &Tensor) -> Result<Tensor> {
    let axes = attrs::reduced_axes(attrs, x.dim())?;
    if axes.iter().any(|&axis| x.size()[axis as usize] == 0) {
        let neutral = if which == Extreme::Max { f64::NEG_INFINITY } else { f64::INFINITY };
        return Ok(x.f_sum_dim_intlist(axes, attrs.keepdims, None)?.f_add_scalar(neutral)?);
    }
    Ok(if which == Extreme::Max { x.f_amax(axes, attrs.keepdims)? } else { x.f_amin(axes, attrs.keepdims)? })
}

/// `inclusive` scans the last axis from its start, and `neutral` is its result on no elements.
pub(super) fn scan(
    attrs: &Scan,
    x: &Tensor,
    neutral: f64,
    inclusive: impl Fn(&Tensor) -> std::result::Result<Tensor, TchError>,
) -> Result<Tensor> {
    let directed = |x: Tensor| if attrs.reverse { x.f_flip([-1]) } else { Ok(x) };
    let mut lines = directed(x.f_transpose(attrs.axis, -1)?)?;
    if attrs.exclusive {
        lines = lines.f_pad([1, 0], "constant", neutral)?.f_slice(-1, 0, -1, 1)?;
    }
    Ok(directed(inclusive(&lines)?)?.f_transpose(attrs.axis, -1)?)
}
