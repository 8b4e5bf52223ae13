//! The lengths, coordinates and weights of a resize.

use std::f64::consts::PI;

use opdiff_oracle::DType;
use opdiff_oracle::ops::{AspectPolicy, CoordinateMode, NearestMode, Resize, ResizeMode};

use crate::tensors::from_front;

/// One axis that a resize lists.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub position: usize,
    pub len: usize,
    pub count: usize,
    /// The scale is `up / down`.
    pub up: f64,
    pub down: f64,
    pub roi: (f64, f64),
}

/// What one output of an axis reads.
#[derive(Clone, Debug)]
pub struct Row {
    pub x: f64,
    /// Indices with their weights. An index outside the axis reads the edge.
    pub taps: Vec<(i64, f64)>,
    /// What the weights are divided by.
    pub divisor: f64,
    /// Whether the output is the extrapolation value.
    pub outside: bool,
}

/// The listed axes, from the first to the last.
pub fn axes(attrs: &Resize, shape: &[usize]) -> Vec<Axis> {
    let listed = attrs.axes.clone().unwrap_or_else(|| (0..shape.len() as i64).collect());
    let axis = |(at, &stated): (usize, &i64)| {
        let position = from_front(stated, shape.len());
        let (up, down) = match (&attrs.scales, &attrs.sizes) {
            (Some(scales), _) => (scales[at].into(), 1.0),
            (_, sizes) => (sizes.as_ref().map_or(0, |sizes| sizes[at]) as f64, shape[position].max(1) as f64),
        };
        let roi = attrs.roi.as_ref().filter(|roi| roi.len() == 2 * listed.len());
        let roi = roi.map_or((0.0, 1.0), |roi| (roi[at].into(), roi[at + listed.len()].into()));
        Axis { position, len: shape[position], count: (shape[position] as f64 * up / down) as usize, up, down, roi }
    };
    let mut axes: Vec<Axis> = listed.iter().enumerate().map(axis).collect();
    let by_scale = |a: &Axis, b: &Axis| a.scale().total_cmp(&b.scale());
    let common = match attrs.keep_aspect_ratio_policy {
        AspectPolicy::NotLarger if attrs.sizes.is_some() => axes.iter().copied().min_by(by_scale),
        AspectPolicy::NotSmaller if attrs.sizes.is_some() => axes.iter().copied().max_by(by_scale),
        _ => None,
    };
    if let Some(Axis { up, down, .. }) = common {
        for axis in &mut axes {
            *axis = Axis { count: (axis.len as f64 * up / down + 0.5) as usize, up, down, ..*axis };
        }
    }
    axes.sort_by_key(|axis| axis.position);
    axes
}

impl Axis {
    pub fn scale(&self) -> f64 {
        self.up / self.down
    }

    /// Takes the ratio of the lengths as the scale.
    pub fn use_ratio(&mut self) {
        (self.up, self.down) = (self.count as f64, self.len.max(1) as f64);
    }

    /// The coordinate of output `j`, on the right side of every whole and half number.
    pub fn coordinate(&self, attrs: &Resize, j: f64) -> f64 {
        let (&Axis { up, down, roi: (start, end), .. }, n, m) = (self, self.len as f64, self.count as f64);
        // It is (a + b) / unit, with each part exact.
        let (a, b, unit) = match attrs.coordinate_transformation_mode {
            CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if m == 1.0 => return 0.0,
            CoordinateMode::Asymmetric => (j * down, 0.0, up),
            CoordinateMode::AlignCorners => (j * (n - 1.0), 0.0, m - 1.0),
            CoordinateMode::HalfPixelSymmetric => ((2.0 * j + 1.0 - m) * down, (n - 1.0) * up, 2.0 * up),
            CoordinateMode::TfCropAndResize if m == 1.0 => ((n - 1.0) * start, (n - 1.0) * end, 2.0),
            CoordinateMode::TfCropAndResize => ((n - 1.0) * (m - 1.0 - j) * start, (n - 1.0) * j * end, m - 1.0),
            _ => ((2.0 * j + 1.0) * down, -up, 2.0 * up),
        };
        let x = (a + b) / unit;
        let lost = if a.abs() > b.abs() { a - x * unit + b } else { b - x * unit + a };
        match (2.0 * x).fract() == 0.0 {
            true if lost > 0.0 => x.next_up(),
            true if lost < 0.0 => x.next_down(),
            _ => x,
        }
    }

    /// The coordinate by the formulas of the ONNX text, in f32.
    pub fn coordinate_f32(&self, attrs: &Resize, j: f64) -> f64 {
        let [j, n, m, scale, start, end] =
            [j, self.len as f64, self.count as f64, self.scale(), self.roi.0, self.roi.1].map(|value| value as f32);
        f64::from(match attrs.coordinate_transformation_mode {
            CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if m == 1.0 => 0.0,
            CoordinateMode::Asymmetric => j / scale,
            CoordinateMode::AlignCorners => j * (n - 1.0) / (m - 1.0),
            CoordinateMode::HalfPixelSymmetric => n / 2.0 * (1.0 - m / (scale * n)) + (j + 0.5) / scale - 0.5,
            CoordinateMode::TfCropAndResize if m == 1.0 => 0.5 * (start + end) * (n - 1.0),
            CoordinateMode::TfCropAndResize => start * (n - 1.0) + j * (end - start) * (n - 1.0) / (m - 1.0),
            _ => (j + 0.5) / scale - 0.5,
        })
    }

    pub fn contains(&self, index: i64) -> bool {
        (0..self.len as i64).contains(&index)
    }

    /// The taps at coordinate `x`, with weights computed in `precision`.
    pub fn row(&self, attrs: &Resize, x: f64, precision: DType) -> Row {
        let crops = attrs.coordinate_transformation_mode == CoordinateMode::TfCropAndResize;
        let outside = crops && !(0.0..=self.len as f64 - 1.0).contains(&x);
        let round = |value: f64| precision.round(value);
        let radius = match attrs.mode {
            _ if outside => return Row { x, taps: Vec::new(), divisor: 1.0, outside },
            ResizeMode::Linear => 1.0,
            ResizeMode::Cubic => 2.0,
            ResizeMode::Lanczos3 => 3.0,
            _ => return Row { x, taps: vec![(nearest(attrs.nearest_mode, x), 1.0)], divisor: 1.0, outside },
        };
        let squeeze = if attrs.antialias { round(self.scale()).min(1.0) } else { 1.0 };
        let indices = (x - radius / squeeze).floor() as i64 + 1..=(x + radius / squeeze).floor() as i64;
        let taps: Vec<(i64, f64)> = indices
            .filter(|&index| !attrs.exclude_outside || self.contains(index))
            .map(|index| (index, weight(attrs, round(round(index as f64 - x) * squeeze).abs().min(radius), round)))
            .collect();
        Row { x, divisor: taps.iter().fold(0.0, |sum, tap| round(sum + tap.1)), taps, outside }
    }
}

fn nearest(mode: NearestMode, x: f64) -> i64 {
    let fraction = x - x.floor();
    let up = match mode {
        NearestMode::RoundPreferFloor => fraction > 0.5,
        NearestMode::RoundPreferCeil => fraction >= 0.5,
        NearestMode::Ceil => fraction > 0.0,
        _ => false,
    };
    x.floor() as i64 + i64::from(up)
}

/// The kernel at a distance `t` inside its support.
fn weight(attrs: &Resize, t: f64, round: impl Fn(f64) -> f64) -> f64 {
    let a = f64::from(attrs.cubic_coeff_a);
    let horner = |terms: [f64; 4]| terms.into_iter().fold(0.0, |sum, term| round(round(sum * t) + round(term)));
    let sinc = |angle: f64| if angle == 0.0 { 1.0 } else { round(round(angle.sin()) / angle) };
    match attrs.mode {
        ResizeMode::Linear => round(1.0 - t),
        ResizeMode::Cubic if t <= 1.0 => horner([a + 2.0, -(a + 3.0), 0.0, 1.0]),
        ResizeMode::Cubic => round(a * horner([1.0, -5.0, 8.0, -4.0])),
        _ => round(sinc(round(PI * t)) * sinc(round(PI * t / 3.0))),
    }
}
