//! `resize`: the device builds a sparse matrix for each axis, and applies it or its transpose.

use num_traits::ToPrimitive;
use opdiff_oracle::ops::{AspectPolicy, CoordinateMode, NearestMode, Resize, ResizeMode};
use opdiff_oracle::{DType, Failure, Spec, Tensor};

use super::Lowered;
use super::line::{Geometry, Ratio};
use crate::program::Program;
use crate::shader::elementwise::formula;
use crate::shader::kind;
use crate::shader::lookup::range;
use crate::shader::taps::{Taps, sampler};
use crate::steps::{Folding, Rows, around};
use crate::view::{self, View, working};

const WHOLE_AXIS: [f32; 2] = [0.0, 1.0];

/// The matrix of one axis.
struct Matrix {
    axis: usize,
    len: usize,
    /// `[outputs, taps]`.
    places: View,
    /// The same; `None` in mode `nearest`.
    weights: Option<View>,
    /// In a crop, one place for each output, which is `NONE` outside.
    inside: Option<View>,
}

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

impl Matrix {
    fn new(
        program: &mut Program,
        attrs: &Resize,
        axis: usize,
        geometry: &Geometry,
        dtype: DType,
    ) -> Result<Self, Failure> {
        let (&Geometry { len, count, .. }, (sampler, radius)) = (geometry, sampler_of(attrs)?);
        let [up, down] = [&geometry.scale.up, &geometry.scale.down].map(|part| part.to_f64().unwrap_or(f64::MAX));
        let squeeze = if attrs.antialias { (up / down).min(1.0) } else { 1.0 };
        let line = geometry.line(attrs.coordinate_transformation_mode)?;
        let digits = program.push(&line.words);
        let taps_of = |program: &mut Program, sampler: u32, taps: usize, weights: u32| {
            let places = program.zeros(DType::I32, &[count, taps]);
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
            View { ready: program.step(kind::TAPS, DType::F32, places.len(), &record.words(), &[]), ..places }
        };
        let Some(radius) = radius else {
            let places = taps_of(program, sampler, 1, 0);
            return Ok(Self { axis, len, inside: crops(attrs).then(|| places.clone()), places, weights: None });
        };
        let taps = 2 * (radius / squeeze).ceil() as usize;
        let raw = program.zeros(DType::F32, &[count, taps]);
        let places = taps_of(program, sampler, taps, raw.address);
        let mut weights = program.cast(&View { ready: places.ready, ..raw }, working(dtype));
        // The others sum to 1 as they are.
        if squeeze < 1.0 || attrs.exclude_outside || sampler == sampler::LANCZOS3 {
            let totals = program.fold(&weights, [count, taps, 1], Folding::sum(Rows::All), weights.dtype);
            let operands = [&weights, &totals.reshaped(&[count, 1])];
            weights = program.map(formula::DIV, &operands, weights.dtype, &places.shape);
        }
        let inside = crops(attrs).then(|| taps_of(program, sampler::FLOOR, 1, 0));
        Ok(Self { axis, len, places, weights: Some(weights), inside })
    }

    fn apply(&self, program: &mut Program, x: &View, dtype: DType) -> View {
        let (layout, mut shape) = (around(&x.shape, self.axis), x.shape.clone());
        shape[self.axis] = self.places.shape[0];
        let resized = match self.weights.as_ref() {
            None => program.take(x, layout, &self.places),
            weights => program.fold(x, layout, Folding { weights, ..Folding::sum(Rows::Named(&self.places)) }, dtype),
        };
        resized.reshaped(&shape)
    }

    fn apply_transposed(&self, program: &mut Program, upstream: &View, dtype: DType) -> View {
        let sorting = program.sort(&self.places);
        let ranges = program.ranges(&sorting, range::ROW, self.len);
        let rows = Rows::Ranged { sorting: &sorting, ranges: &ranges, taps: self.places.shape[1] };
        let (folding, mut shape) =
            (Folding { weights: self.weights.as_ref(), ..Folding::sum(rows) }, upstream.shape.clone());
        shape[self.axis] = self.len;
        program.fold(upstream, around(&upstream.shape, self.axis), folding, dtype).reshaped(&shape)
    }
}

pub(super) fn resize(program: &mut Program, attrs: &Resize, x: &View, out: &Spec) -> Result<Lowered, Failure> {
    let dtype = out.dtype;
    if out.elements() == 0 {
        let (result, shape) = (program.zeros(dtype, &out.shape), x.shape.clone());
        return Ok(Lowered::new(result, move |program, _, _| program.zeros(dtype, &shape)));
    }
    let matrix = |(axis, geometry): (usize, Geometry)| Matrix::new(program, attrs, axis, &geometry, dtype);
    let matrices = moved_axes(attrs, x, out)?.into_iter().map(matrix).collect::<Result<Vec<_>, _>>()?;
    // Only the last pass rounds to the tensor's dtype.
    let dtype_of = move |is_last: bool| if is_last { dtype } else { working(dtype) };
    let mut result = x.clone();
    for (at, matrix) in matrices.iter().enumerate() {
        result = matrix.apply(program, &result, dtype_of(at + 1 == matrices.len()));
    }
    for matrix in &matrices {
        if let Some(inside) = &matrix.inside {
            let fill = program.upload(&Tensor::from_f64(dtype, &[], &[attrs.extrapolation_value.into()]));
            result = program.choose(&result, &fill, &inside.along(matrix.axis, &out.shape));
        }
    }
    Ok(Lowered::new(result, move |program, upstream, _| {
        let pass =
            |grad: View, (at, matrix): (usize, &Matrix)| matrix.apply_transposed(program, &grad, dtype_of(at == 0));
        matrices.iter().enumerate().rev().fold(upstream.clone(), pass)
    }))
}
