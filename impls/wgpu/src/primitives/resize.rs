//! `resize`: the device builds a sparse matrix for each axis, and applies it or its transpose.

use num_traits::ToPrimitive;
use opdiff_oracle::ops::{AspectPolicy, CoordinateMode, NearestMode, Resize, ResizeMode};
use opdiff_oracle::{DType, Failure, Spec};

use super::line::{Geometry, Ratio};
use super::lowered::Lowered;
use super::sparse::Matrix;
use crate::batch::Batch;
use crate::shader::buffer::kind;
use crate::shader::elementwise::operator;
use crate::shader::taps::{Taps, sampler};
use crate::view::{self, View};

const WHOLE_AXIS: [f32; 2] = [0.0, 1.0];

/// The axes on which something moves. Those that shrink come first, which keeps the tensors between small.
fn moved_axes(attrs: &Resize, x: &View, out: &Spec) -> Result<Vec<(usize, Geometry)>, Failure> {
    let listed = view::axes(attrs.axes.as_deref(), x.rank());
    let stated = |at: usize| (attrs.sizes.as_ref().map_or(0, |sizes| sizes[at] as usize), x.shape[listed[at]]);
    let by_value = |a: &(usize, usize), b: &(usize, usize)| (a.0 as u64 * b.1 as u64).cmp(&(b.0 as u64 * a.1 as u64));
    let common = match attrs.keep_aspect_ratio_policy {
        AspectPolicy::Stretch => None,
        AspectPolicy::NotLarger => (0..listed.len()).map(stated).min_by(by_value),
        AspectPolicy::NotSmaller => (0..listed.len()).map(stated).max_by(by_value),
        other => return Err(Failure::unsupported(format!("the policy {other}"))),
    };
    let roi = attrs.roi.as_ref().filter(|roi| crops(attrs) && !roi.is_empty());
    let geometry = |(at, &axis): (usize, &usize)| {
        let (up, down) = common.unwrap_or_else(|| stated(at));
        let scale = attrs.scales.as_ref().map_or_else(|| Ratio::new(up, down), |scales| Ratio::of(scales[at]));
        let roi = roi.map_or(WHOLE_AXIS, |roi| [roi[at], roi[listed.len() + at]]);
        (axis, Geometry { len: x.shape[axis], count: out.shape[axis], scale, roi })
    };
    let mut axes: Vec<_> = listed.iter().enumerate().map(geometry).collect();
    axes.retain(|(_, axis)| axis.scale.up != axis.scale.down || axis.roi != WHOLE_AXIS);
    axes.sort_by_key(|(_, axis)| axis.count > axis.len);
    Ok(axes)
}

fn crops(attrs: &Resize) -> bool {
    attrs.coordinate_transformation_mode == CoordinateMode::TfCropAndResize
}

/// The sampler, and the distance from which it is zero.
fn sampler_of(attrs: &Resize) -> Result<(u32, Option<f64>), Failure> {
    Ok(match (attrs.mode, attrs.nearest_mode) {
        (ResizeMode::Linear, _) => (sampler::LINEAR, Some(1.0)),
        (ResizeMode::Cubic, _) => (sampler::CUBIC, Some(2.0)),
        (ResizeMode::Lanczos3, _) => (sampler::LANCZOS3, Some(3.0)),
        (ResizeMode::Nearest, NearestMode::Floor) => (sampler::FLOOR, None),
        (ResizeMode::Nearest, NearestMode::Ceil) => (sampler::CEIL, None),
        (ResizeMode::Nearest, NearestMode::RoundPreferFloor) => (sampler::HALF_DOWN, None),
        (ResizeMode::Nearest, NearestMode::RoundPreferCeil) => (sampler::HALF_UP, None),
        (mode, rounding) => return Err(Failure::unsupported(format!("mode {mode} with {rounding}"))),
    })
}

/// The matrix of one axis. A crop also gets one place for each output, which is `NONE` outside.
fn matrix(
    batch: &mut Batch,
    attrs: &Resize,
    axis: usize,
    geometry: &Geometry,
    dtype: DType,
) -> Result<(Matrix, Option<View>), Failure> {
    let (&Geometry { len, count, .. }, (sampler, radius)) = (geometry, sampler_of(attrs)?);
    let [up, down] = [&geometry.scale.up, &geometry.scale.down].map(|part| part.to_f64().unwrap_or(f64::MAX));
    let squeeze = if attrs.antialias { (up / down).min(1.0) } else { 1.0 };
    let line = geometry.line(attrs.coordinate_transformation_mode)?;
    let digits = batch.push(&line.words);
    let taps_of = |batch: &mut Batch, sampler: u32, taps: usize, weights: u32| {
        let places = batch.zeros(DType::I32, &[count, taps]);
        let record = Taps {
            sampler,
            len: len as u32,
            taps: taps as u32,
            crops: crops(attrs).into(),
            excludes: attrs.exclude_outside.into(),
            squeeze: (squeeze as f32).to_bits(),
            cubic_a: attrs.cubic_coeff_a.to_bits(),
            line: digits,
            digits: line.digits,
            point: line.point,
            places: places.address,
            weights,
        };
        View { ready: batch.task(kind::TAPS, DType::F32, places.len(), &record.words(), &[]), ..places }
    };
    let Some(radius) = radius else {
        let places = taps_of(batch, sampler, 1, 0);
        return Ok((Matrix { axis, len, places: places.clone(), weights: None }, crops(attrs).then_some(places)));
    };
    let taps = 2 * (radius / squeeze).ceil() as usize;
    let raw = batch.zeros(DType::F32, &[count, taps]);
    let places = taps_of(batch, sampler, taps, raw.address);
    let mut weights = batch.convert(&View { ready: places.ready, ..raw }, dtype);
    // The others sum to 1 as they are.
    if squeeze < 1.0 || attrs.exclude_outside || sampler == sampler::LANCZOS3 {
        let totals = batch.sum(&weights, |axis| axis == 1);
        weights = batch.map(operator::DIV, &weights, &totals);
    }
    let inside = crops(attrs).then(|| taps_of(batch, sampler::FLOOR, 1, 0));
    Ok((Matrix { axis, len, places, weights: Some(weights) }, inside))
}

pub(super) fn resize(batch: &mut Batch, attrs: &Resize, x: &View, out: &Spec) -> Result<Lowered, Failure> {
    let built = |(axis, geometry): (usize, Geometry)| matrix(batch, attrs, axis, &geometry, x.dtype);
    let (matrices, insides): (Vec<_>, Vec<_>) =
        moved_axes(attrs, x, out)?.into_iter().map(built).collect::<Result<_, _>>()?;
    let mut result = matrices.iter().fold(x.clone(), |view, matrix| matrix.apply(batch, &view));
    for (matrix, inside) in matrices.iter().zip(insides) {
        if let Some(inside) = inside {
            let fill = batch.scalar(out.dtype, attrs.extrapolation_value.into());
            result = batch.choose(&result, &fill, &inside.along(matrix.axis, &out.shape));
        }
    }
    Ok(Lowered::new(result, move |batch, upstream, _| Matrix::all_transposed(batch, &matrices, upstream)))
}
