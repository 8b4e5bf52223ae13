//! `grid_sample`.

use opdiff_oracle::ops::{GridSample, PaddingMode, SampleMode};
use opdiff_oracle::{Element, Shape, Tensor};
use smallvec::SmallVec;

use crate::check::{Result, ensure, floats};
use crate::kernel::{FloatKernel, Real};
use crate::resize::cubic;
use crate::shape::{elements, limited};
use crate::window::spatial;

const GRID: usize = 1;
const A: f64 = -0.75;
/// Past this a coordinate has no fraction left.
const FAR: f64 = (1u64 << 52) as f64;

/// Positions in an image, each with its weight.
type Taps = SmallVec<[(usize, f64); 16]>;

/// A validated `grid_sample`.
pub struct Sampler {
    attrs: GridSample,
    /// The shape of the result.
    pub shape: Shape,
    /// The spatial lengths of an image.
    lens: Shape,
}

/// The derivative of [`cubic`].
fn cubic_slope(offset: f64) -> f64 {
    let t = offset.abs();
    let slope = if t <= 1.0 { (3.0 * (A + 2.0) * t - 2.0 * (A + 3.0)) * t } else { A * ((3.0 * t - 10.0) * t + 8.0) };
    slope * offset.signum()
}

impl Sampler {
    /// Validates the operands.
    pub fn new(attrs: &GridSample, args: &[&Tensor]) -> Result<Self> {
        floats(args)?;
        let (x, grid, lens) = (args[0].shape(), args[GRID].shape(), spatial(args[0])?);
        ensure!(!lens.contains(&0), "a spatial axis is empty");
        ensure!(
            grid.len() == x.len() && grid[0] == x[0] && grid.last() == Some(&lens.len()),
            "a grid of shape {grid:?} does not fit shape {x:?}"
        );
        let shape = limited(x[..2].iter().chain(&grid[1..=lens.len()]).copied().collect())?;
        Ok(Self { attrs: attrs.clone(), shape, lens: lens.into() })
    }

    /// The element that a whole coordinate reads.
    fn padded(&self, at: i64, len: usize) -> Option<usize> {
        let len = len as i64;
        let inside = match self.attrs.padding_mode {
            PaddingMode::Border => at.clamp(0, len - 1),
            PaddingMode::Reflection if self.attrs.align_corners => {
                let period = (2 * (len - 1)).max(1);
                at.rem_euclid(period).min((-at).rem_euclid(period))
            }
            PaddingMode::Reflection => at.rem_euclid(2 * len).min((-1 - at).rem_euclid(2 * len)),
            _ => at,
        };
        (0..len).contains(&inside).then_some(inside as usize)
    }

    /// The taps along one axis; with `slopes`, the derivatives of their weights by the grid's value.
    fn along(&self, value: f64, len: usize, slopes: bool) -> Taps {
        // The distance that −1 to 1 spans.
        let span = (len - usize::from(self.attrs.align_corners)) as f64;
        let at = (value.mul_add(span, (len - 1) as f64) / 2.0).clamp(-FAR, FAR);
        let (below, fraction) = (at.floor() as i64, at - at.floor());
        let tap = |step: i64, weight: f64, slope: f64| {
            Some((self.padded(below + step, len)?, if slopes { slope * span / 2.0 } else { weight }))
        };
        match self.attrs.mode {
            SampleMode::Nearest => {
                // One rounding keeps the sign of twice the distance past the half.
                let past_half = value.mul_add(span, (len as i64 - 2 - 2 * below) as f64);
                let mirrored = self.attrs.padding_mode == PaddingMode::Reflection;
                let low = if mirrored { self.padded(below, len).map_or(below, |at| at as i64) } else { below };
                let up = past_half > 0.0 || (past_half == 0.0 && low % 2 != 0);
                tap(up.into(), 1.0, 0.0).into_iter().collect()
            }
            SampleMode::Cubic => (-1..=2)
                .filter_map(|step| {
                    let offset = fraction - step as f64;
                    tap(step, cubic(offset.abs(), A), cubic_slope(offset))
                })
                .collect(),
            _ => [tap(0, 1.0 - fraction, -1.0), tap(1, fraction, 1.0)].into_iter().flatten().collect(),
        }
    }

    /// The taps of a grid point, or their derivatives by its coordinate on the axis `derived`.
    pub fn taps<R: Element>(&self, point: &[R], derived: Option<usize>) -> Taps {
        let mut taps = Taps::from_slice(&[(0, 1.0)]);
        // The grid lists the last axis first.
        for (axis, (&len, &value)) in self.lens.iter().zip(point.iter().rev()).enumerate() {
            let inner = self.along(Element::to_f64(value), len, derived == Some(axis));
            let joined =
                |&(row, outer): &(usize, f64)| inner.iter().map(move |(at, own)| (row * len + at, outer * own));
            taps = taps.iter().flat_map(joined).collect();
        }
        taps
    }

    /// For each channel at a grid point: where its image starts, and its position in the result.
    fn channels(&self, point: usize) -> impl Iterator<Item = (usize, usize)> {
        let (channels, points, image) = (self.shape[1], elements(&self.shape[2..]), elements(&self.lens));
        let first = point / points * channels;
        (first..first + channels).map(move |plane| (plane * image, plane * points + point % points))
    }
}

fn weighed<R: Real>(taps: &Taps, image: &[R]) -> R {
    taps.iter().map(|&(at, weight)| R::from_f64(weight) * image[at]).sum()
}

impl FloatKernel for Sampler {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let mut values = vec![R::ZERO; elements(&self.shape)];
        for (number, point) in args[GRID].chunks(self.lens.len()).enumerate() {
            let taps = self.taps(point, None);
            for (image, out) in self.channels(number) {
                values[out] = weighed(&taps, &args[0][image..]);
            }
        }
        values
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        let (mut grad, axes) = (vec![R::ZERO; args[arg].len()], self.lens.len());
        for (number, point) in args[GRID].chunks(axes).enumerate() {
            if arg != GRID {
                for (at, weight) in self.taps(point, None) {
                    for (image, out) in self.channels(number) {
                        grad[image + at] += R::from_f64(weight) * upstream[out];
                    }
                }
            } else if self.attrs.mode != SampleMode::Nearest {
                for axis in 0..axes {
                    let slopes = self.taps(point, Some(axis));
                    let term = |(image, out): (usize, usize)| upstream[out] * weighed(&slopes, &args[0][image..]);
                    grad[(number + 1) * axes - 1 - axis] = self.channels(number).map(term).sum();
                }
            }
        }
        grad
    }
}
