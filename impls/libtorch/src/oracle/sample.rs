//! `grid_sample` on one axis, and `pad` on any axes and by any amount.

use opdiff_oracle::ops::{GridSample, Pad, PadMode, SampleMode};
use tch::Tensor;

use super::axes::steps;
use crate::error::{Result, unsupported};
use crate::{attrs, convert, native};

pub(super) fn grid_sample(attrs: &GridSample, x: &Tensor, grid: &Tensor) -> Result<Tensor> {
    if attrs.mode == SampleMode::Nearest && is_near_a_half(attrs, x, grid)? {
        return Err(unsupported("a grid point that f64 cannot place on one side of a rounding decision"));
    }
    if x.dim() > 3 {
        return native::basic::grid_sample(attrs, x, grid);
    }
    // One row, read at its centre.
    let grid = grid.f_pad([0, 1], "constant", 0.0)?.f_unsqueeze(1)?;
    Ok(native::basic::grid_sample(attrs, &x.f_unsqueeze(2)?, &grid)?.f_squeeze_dim(2)?)
}

/// Whether a coordinate is rounded on its way to the middle between two elements, or nearly there.
fn is_near_a_half(attrs: &GridSample, x: &Tensor, grid: &Tensor) -> Result<bool> {
    let lens = x.size().split_off(2);
    let is_doubtful = |(value, &len): (f64, &i64)| {
        let stretch = (len - i64::from(attrs.align_corners)) as f64 / 2.0;
        let at = value * stretch + (len - 1) as f64 / 2.0;
        let is_exact = value.abs() < 1024.0 && (value * 65536.0).fract() == 0.0;
        !is_exact && (at - at.floor() - 0.5).abs() < 1e-13 * (len as f64 + at.abs())
    };
    Ok(convert::from_torch(grid)?.to_vec().into_iter().zip(lens.iter().rev().cycle()).any(is_doubtful))
}

pub(super) fn pad(attrs: &Pad, x: &Tensor) -> Result<Tensor> {
    if attrs.mode == PadMode::Constant {
        let margins = attrs::last_axis_first(&attrs::margins(attrs, x.dim())?);
        return Ok(x.f_pad(margins, "constant", f64::from(attrs.constant_value))?);
    }
    let mut x = x.shallow_clone();
    for (axis, [before, after]) in attrs::margins(attrs, x.dim())?.into_iter().enumerate() {
        let kept = x.size()[axis] + before.min(0) + after.min(0);
        x = x.f_narrow(axis as i64, -before.min(0), kept)?;
        if before.max(after) > 0 {
            x = x.f_index_select(axis as i64, &padded_steps(attrs.mode, kept, before.max(0), after.max(0))?)?;
        }
    }
    Ok(x)
}

/// `0..len`, padded by libtorch.
fn padded_steps(mode: PadMode, len: i64, before: i64, after: i64) -> Result<Tensor> {
    // libtorch mirrors or wraps only once, so wide margins take several rounds.
    let (name, most) = match mode {
        PadMode::Reflect if len > 1 => ("reflect", len - 1),
        PadMode::Reflect | PadMode::Edge => ("replicate", before.max(after)),
        PadMode::Wrap => ("circular", len),
        other => return Err(unsupported(format!("the mode {other}"))),
    };
    let (mut row, mut margin) = (steps(len)?.f_unsqueeze(0)?, 0);
    while margin < before.max(after) {
        row = row.f_pad([most, most], name, None)?;
        margin += most;
    }
    Ok(row.f_squeeze_dim(0)?.f_narrow(0, margin - before, before + len + after)?)
}
