//! The weights that each output of one axis gives to the inputs.

use std::f64::consts::PI;

use opdiff_oracle::ops::{CoordinateMode, ResizeMode};

use super::coordinate::Coordinate;
use super::{Axis, Plan};

/// One output, which reads neighbouring inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    /// The first input.
    pub first: usize,
    /// The number of inputs; 0 outside a crop.
    pub len: usize,
    /// Where its weights start in [`Weights::values`].
    pub offset: usize,
}

/// The sparse matrix of one axis.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// One for each output.
    pub rows: Vec<Row>,
    /// The weights of all rows.
    pub values: Vec<f64>,
}

/// Keys' cubic at a distance of up to 2.
#[inline]
pub(crate) fn cubic(t: f64, a: f64) -> f64 {
    if t <= 1.0 { ((a + 2.0) * t - (a + 3.0)) * t * t + 1.0 } else { a * (((t - 5.0) * t + 8.0) * t - 4.0) }
}

fn lanczos3(t: f64) -> f64 {
    if t < 1e-9 {
        return 1.0;
    }
    // sin 3θ = sin θ · (3 − 4 sin² θ) saves the second sine.
    let (angle, sine) = (PI * t, (PI * t / 3.0).sin());
    3.0 * sine * sine * (3.0 - 4.0 * sine * sine) / (angle * angle)
}

/// `f64::floor` is a call into libm on a baseline x86-64.
#[inline]
fn floor(value: f64) -> i64 {
    let toward_zero = value as i64;
    toward_zero - i64::from(toward_zero as f64 > value)
}

impl Weights {
    /// Replaces the contents by the weights of `axis`, which is not empty.
    pub fn compute(&mut self, plan: &Plan, axis: &Axis) {
        self.rows.clear();
        self.values.clear();
        let squeeze = if plan.antialias && axis.up < axis.down { axis.up as f64 / axis.down as f64 } else { 1.0 };
        for output in 0..axis.count {
            let (x, offset) = (Coordinate::new(plan.coordinates, axis, output), self.values.len());
            let first = match plan.mode {
                _ if plan.coordinates == CoordinateMode::TfCropAndResize && !x.is_inside(axis.len) => 0,
                ResizeMode::Linear => self.interpolate(plan, axis, x.value, squeeze, 1.0, |t| 1.0 - t),
                ResizeMode::Cubic => self.interpolate(plan, axis, x.value, squeeze, 2.0, |t| cubic(t, plan.cubic_a)),
                ResizeMode::Lanczos3 => self.interpolate(plan, axis, x.value, squeeze, 3.0, lanczos3),
                _ => {
                    self.values.push(1.0);
                    x.nearest(plan.rounding, axis.len)
                }
            };
            self.rows.push(Row { first, len: self.values.len() - offset, offset });
        }
    }

    /// Adds the weights around `x`, and gives the first one's input.
    #[inline]
    fn interpolate(
        &mut self,
        plan: &Plan,
        axis: &Axis,
        x: f64,
        squeeze: f64,
        radius: f64,
        kernel: impl Fn(f64) -> f64,
    ) -> usize {
        let (reach, last, offset) = (radius / squeeze, axis.len as i64 - 1, self.values.len());
        let (low, high) = (floor(x - reach) + 1, floor(x + reach));
        let weight = |tap: i64| kernel((squeeze * (tap as f64 - x).abs()).min(radius));
        let (first, end) = (low.clamp(0, last), high.clamp(0, last) + 1);
        self.values.resize(offset + (end - first) as usize, 0.0);
        let (row, mut total) = (&mut self.values[offset..], 0.0);
        let (low, high) = if plan.exclude_outside { (low.max(0), high.min(last)) } else { (low, high) };
        for tap in low..high + 1 {
            let weight = weight(tap);
            row[(tap.clamp(0, last) - first) as usize] += weight;
            total += weight;
        }
        if total != 1.0 {
            row.iter_mut().for_each(|weight| *weight /= total);
        }
        first as usize
    }

    /// The weights of a row.
    #[inline]
    pub fn of(&self, row: &Row) -> &[f64] {
        &self.values[row.offset..row.offset + row.len]
    }

    /// The inputs of a row, each with its weight.
    pub(super) fn taps(&self, row: &Row) -> impl Iterator<Item = (usize, f64)> {
        (row.first..).zip(self.of(row).iter().copied())
    }

    /// Writes `fill` to the outputs outside the crop, in a result with `inner` elements after this axis.
    pub fn extrapolate<T: Copy>(&self, result: &mut [T], inner: usize, fill: T) {
        for (output, _) in self.rows.iter().enumerate().filter(|(_, row)| row.len == 0) {
            for block in result.chunks_mut(self.rows.len() * inner) {
                block[output * inner..][..inner].fill(fill);
            }
        }
    }
}
