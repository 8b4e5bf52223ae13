//! `resize`, one axis at a time. The coordinates are worked out here, and the weights by libtorch.

use opdiff_oracle::ops::{AspectPolicy, CoordinateMode, GridSample, NearestMode, PaddingMode, Resize};
use opdiff_oracle::ops::{ResizeMode, SampleMode};
use tch::Tensor;

use super::axes::along;
use crate::error::{Result, unsupported};
use crate::{attrs, native};

/// A listed axis, from `len` elements to `count`, at the scale `up / down`.
struct Axis {
    position: usize,
    len: f64,
    count: f64,
    up: f64,
    down: f64,
    roi: [f64; 2],
}

pub(super) fn resize(attrs: &Resize, x: &Tensor) -> Result<Tensor> {
    let axes = listed_axes(attrs, &x.size())?;
    let mut x = x.shallow_clone();
    if x.numel() == 0 || axes.iter().any(|axis| axis.count == 0.0) {
        let mut shape = x.size();
        axes.iter().for_each(|axis| shape[axis.position] = axis.count as i64);
        return Ok(x.f_flatten(0, -1)?.f_narrow(0, 0, 0)?.f_reshape(shape)?);
    }
    let mut outside = Tensor::f_from_slice(&[false])?.f_squeeze()?;
    for axis in axes.iter().filter(|axis| axis.up != axis.down || axis.roi != [0.0, 1.0]) {
        let coordinates = coordinates(attrs, axis)?;
        if attrs.coordinate_transformation_mode == CoordinateMode::TfCropAndResize {
            let beyond: Vec<bool> = coordinates.iter().map(|at| !(0.0..=axis.len - 1.0).contains(at)).collect();
            outside = outside.f_logical_or(&along(&Tensor::f_from_slice(&beyond)?, axis.position, x.dim())?)?;
        }
        let moved = x.f_transpose(axis.position as i64, 0)?;
        let rows = resize_rows(attrs, axis, &coordinates, &moved.f_reshape([axis.len as i64, -1])?)?;
        x = rows
            .f_reshape([&[axis.count as i64], &moved.size()[1..]].concat())?
            .f_transpose(axis.position as i64, 0)?;
    }
    Ok(x.f_masked_fill(&outside, f64::from(attrs.extrapolation_value))?)
}

fn listed_axes(attrs: &Resize, shape: &[i64]) -> Result<Vec<Axis>> {
    let listed = attrs::axes(attrs.axes.as_deref(), shape.len())?;
    let crops = attrs.coordinate_transformation_mode == CoordinateMode::TfCropAndResize;
    let roi = attrs.roi.as_ref().filter(|roi| crops && !roi.is_empty());
    let stated = |at: usize| match (&attrs.sizes, &attrs.scales) {
        (Some(sizes), _) => (sizes[at] as f64, shape[listed[at]].max(1) as f64),
        (None, scales) => (scales.as_ref().map_or(1.0, |scales| scales[at].into()), 1.0),
    };
    let by_ratio = |a: &(f64, f64), b: &(f64, f64)| (a.0 / a.1).total_cmp(&(b.0 / b.1));
    let common = match attrs.keep_aspect_ratio_policy {
        AspectPolicy::NotLarger if attrs.sizes.is_some() => (0..listed.len()).map(stated).min_by(by_ratio),
        AspectPolicy::NotSmaller if attrs.sizes.is_some() => (0..listed.len()).map(stated).max_by(by_ratio),
        _ => None,
    };
    let axis = |(at, &position): (usize, &usize)| {
        let (len, (up, down)) = (shape[position] as f64, common.unwrap_or_else(|| stated(at)));
        let count = if common.is_some() { (len * up / down).round() } else { (len * up / down).floor() };
        let roi = roi.map_or([0.0, 1.0], |roi| [roi[at].into(), roi[at + listed.len()].into()]);
        Axis { position, len, count, up, down, roi }
    };
    Ok(listed.iter().enumerate().map(axis).collect())
}

/// Each is one division of exact numbers, so it lies on the right side of any rounding decision.
fn coordinates(attrs: &Resize, axis: &Axis) -> Result<Vec<f64>> {
    let Axis { len: n, count: m, up, down, roi: [start, end], .. } = *axis;
    let coordinate = |j: f64| match attrs.coordinate_transformation_mode {
        CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if m == 1.0 => Ok(0.0),
        CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => Ok(((j + 0.5) * down - 0.5 * up) / up),
        CoordinateMode::HalfPixelSymmetric => Ok(((j + 0.5 - m / 2.0) * down + (n - 1.0) / 2.0 * up) / up),
        CoordinateMode::Asymmetric => Ok(j * down / up),
        CoordinateMode::AlignCorners => Ok(j * (n - 1.0) / (m - 1.0)),
        CoordinateMode::TfCropAndResize if m == 1.0 => Ok((n - 1.0) * (start + end) / 2.0),
        CoordinateMode::TfCropAndResize => Ok((n - 1.0) * (start * (m - 1.0 - j) + end * j) / (m - 1.0)),
        other => Err(unsupported(format!("the transform {other}"))),
    };
    let all = (0..m as usize).map(|j| coordinate(j as f64)).collect::<Result<Vec<f64>>>()?;
    // Only a roi can have so many bits that the numerator rounds.
    let grain = 2f64.powi(52 - (n * m * (start.abs() + end.abs() + 1.0)).log2().ceil() as i32);
    let rounds = (start * grain).fract() != 0.0 || (end * grain).fract() != 0.0;
    if rounds && all.iter().any(|at| (2.0 * at - (2.0 * at).round()).abs() < 1e-12 * n) {
        return Err(unsupported("a crop that f64 cannot place on one side of a rounding decision"));
    }
    Ok(all)
}

/// Resizes the first axis of a matrix.
fn resize_rows(attrs: &Resize, axis: &Axis, coordinates: &[f64], rows: &Tensor) -> Result<Tensor> {
    let widens = attrs.antialias && axis.up < axis.down;
    match attrs.mode {
        ResizeMode::Nearest => nearest(attrs.nearest_mode, axis, coordinates, rows),
        // Dropping the triangle's outer tap leaves the edge, as reading the edge does.
        ResizeMode::Linear if !widens => sampled(SampleMode::Linear, axis, coordinates, rows),
        ResizeMode::Cubic if !widens && !attrs.exclude_outside && attrs.cubic_coeff_a == -0.75 => {
            sampled(SampleMode::Cubic, axis, coordinates, rows)
        }
        _ => filtered(attrs, axis, rows),
    }
}

fn nearest(mode: NearestMode, axis: &Axis, coordinates: &[f64], rows: &Tensor) -> Result<Tensor> {
    let round: fn(f64) -> f64 = match mode {
        NearestMode::RoundPreferFloor => |at| if at.fract() == 0.5 { at.floor() } else { at.round() },
        NearestMode::RoundPreferCeil => f64::round,
        NearestMode::Floor => f64::floor,
        NearestMode::Ceil => f64::ceil,
        other => return Err(unsupported(format!("the nearest mode {other}"))),
    };
    let indices: Vec<i64> = coordinates.iter().map(|at| round(at.clamp(0.0, axis.len - 1.0)) as i64).collect();
    Ok(rows.f_index_select(0, &Tensor::f_from_slice(&indices)?)?)
}

/// Through `grid_sample` with border padding.
///
/// A grid value has an absolute error, which the length multiplies. So each output samples a short window
/// of the axis that holds its taps, and that ends where the axis does if a tap lies outside.
fn sampled(mode: SampleMode, axis: &Axis, coordinates: &[f64], rows: &Tensor) -> Result<Tensor> {
    let (lead, width) = if mode == SampleMode::Cubic { (1.0, axis.len.min(5.0)) } else { (0.0, axis.len.min(2.0)) };
    let (mut indices, mut grid) = (Vec::new(), Vec::new());
    for at in coordinates {
        let first = (at.floor() - lead).clamp(0.0, axis.len - width);
        indices.extend(first as i64..(first + width) as i64);
        grid.extend([2.0 * (at - first) / (width - 1.0).max(1.0) - 1.0, 0.0]);
    }
    let count = axis.count as i64;
    let windows = rows.f_index_select(0, &Tensor::f_from_slice(&indices)?)?.f_reshape([count, 1, width as i64, -1])?;
    let mut sampling = GridSample::default();
    (sampling.mode, sampling.padding_mode, sampling.align_corners) = (mode, PaddingMode::Border, true);
    let grid = Tensor::f_from_slice(&grid)?.f_reshape([count, 1, 1, 2])?;
    native::basic::grid_sample(&sampling, &windows.f_permute([0, 3, 1, 2])?, &grid)
}

/// Through the antialiasing kernels, along the width of images that are one row high.
fn filtered(attrs: &Resize, axis: &Axis, rows: &Tensor) -> Result<Tensor> {
    let is_half_pixel = match attrs.coordinate_transformation_mode {
        CoordinateMode::HalfPixel => true,
        CoordinateMode::PytorchHalfPixel => axis.count > 1.0,
        CoordinateMode::HalfPixelSymmetric => axis.len * axis.up == axis.count * axis.down,
        _ => false,
    };
    if !is_half_pixel || !attrs.exclude_outside || !(attrs.antialias || axis.up > axis.down) {
        return Err(unsupported("a resize kernel that libtorch lacks"));
    }
    if axis.len == axis.count {
        return Err(unsupported("a scale that keeps the length, which libtorch takes for a copy"));
    }
    let images = rows.f_transpose(0, 1)?.f_contiguous()?.f_reshape([-1, 1, 1, axis.len as i64])?;
    let (size, scale) = ([1, axis.count as i64], axis.up / axis.down);
    let images = match attrs.mode {
        ResizeMode::Linear => images.f_internal_upsample_bilinear2d_aa(size, false, None, scale)?,
        ResizeMode::Cubic if attrs.cubic_coeff_a == -0.5 => {
            images.f_internal_upsample_bicubic2d_aa(size, false, None, scale)?
        }
        ResizeMode::Lanczos3 => images.f_internal_upsample_lanczos2d_aa(size, false, None, scale)?,
        _ => return Err(unsupported("a resize kernel that libtorch lacks")),
    };
    Ok(images.f_flatten(0, 2)?.f_transpose(0, 1)?)
}
