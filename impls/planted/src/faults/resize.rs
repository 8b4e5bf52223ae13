//! Faults in `resize`.

use opdiff_oracle::ops::CoordinateMode::*;
use opdiff_oracle::ops::ResizeMode::*;
use opdiff_oracle::ops::{AspectPolicy, CoordinateMode, NearestMode, Resize};
use opdiff_oracle::{DType, Failure, Op};

use super::{ignore_permutation, in_tail};
use crate::Planted;
use crate::flaw::Flaw::{self, *};
use crate::flaw::Pass::{Backward, Both, Forward};
use crate::kernel;
use crate::tensors::{mapped, reread};

fn both(name: &'static str, description: &'static str, flaw: Flaw) -> Planted {
    Both.of("resize", name, description, flaw)
}

fn forward(name: &'static str, description: &'static str, flaw: Flaw) -> Planted {
    Forward.of("resize", name, description, flaw)
}

fn backward(name: &'static str, description: &'static str, flaw: Flaw) -> Planted {
    Backward.of("resize", name, description, flaw)
}

fn maps(attrs: &Resize, transform: CoordinateMode) -> bool {
    attrs.coordinate_transformation_mode == transform
}

pub fn coordinates() -> Vec<Planted> {
    vec![
        both(
            "resize-one-output",
            "align_corners divides by zero where an axis has one output",
            Taps(|attrs, axis, row| {
                if maps(attrs, AlignCorners) && attrs.mode != Nearest && axis.count == 1 && axis.len > 1 {
                    row.divisor = f64::NAN;
                }
            }),
        ),
        both(
            "resize-f32-coordinates",
            "nearest divides by an f32 scale, so 14 to 2 reads index 6",
            Coordinate(|attrs, axis, j| {
                (attrs.mode == Nearest && !maps(attrs, TfCropAndResize)).then(|| axis.coordinate_f32(attrs, j))
            }),
        ),
        both(
            "resize-divides-first",
            "nearest divides the lengths first, so 14 to 18 reads index 6 for 7",
            Coordinate(|attrs, axis, j| (attrs.mode == Nearest && maps(attrs, Asymmetric)).then(|| j / axis.scale())),
        ),
        both(
            "resize-rounded-ratio",
            "a half-pixel tie is lost through a ratio rounded to f32",
            Coordinate(|attrs, axis, j| {
                (attrs.mode == Nearest && maps(attrs, HalfPixel))
                    .then(|| (j + 0.5) / f64::from(axis.scale() as f32) - 0.5)
            }),
        ),
        both(
            "resize-floor-as-repetition",
            "half_pixel with floor runs as asymmetric at a whole scale",
            Coordinate(|attrs, axis, j| {
                let floors = attrs.mode == Nearest && attrs.nearest_mode == NearestMode::Floor;
                (floors && maps(attrs, HalfPixel) && axis.scale().fract() == 0.0).then(|| j * axis.down / axis.up)
            }),
        ),
        both(
            "resize-pytorch-one-output",
            "pytorch_half_pixel reads the middle for one output",
            Coordinate(|attrs, axis, _| {
                (maps(attrs, PytorchHalfPixel) && axis.count == 1).then(|| 0.5 / axis.scale() - 0.5)
            }),
        ),
        both(
            "resize-crop-one-output",
            "a crop to one output reads the start of the roi",
            Coordinate(|attrs, axis, _| {
                (maps(attrs, TfCropAndResize) && axis.count == 1).then_some(axis.roi.0 * (axis.len as f64 - 1.0))
            }),
        ),
        both(
            "resize-length-kept",
            "an axis whose length stays is copied, although its scale is not 1",
            Coordinate(|attrs, axis, j| (axis.len == axis.count && !maps(attrs, TfCropAndResize)).then_some(j)),
        ),
        both(
            "resize-near-ratio",
            "a scale within 1% of m/n is dropped for that ratio",
            Axes(|_, axes| {
                let is_near = |axis: &&mut kernel::Axis| axis.len as f64 * axis.scale() < 1.01 * axis.count as f64;
                axes.iter_mut().filter(is_near).for_each(kernel::Axis::use_ratio);
            }),
        ),
        backward(
            "resize-backward-ratio",
            "the backward pass uses m/n although a scale was given",
            Axes(|_, axes| {
                axes.iter_mut().for_each(kernel::Axis::use_ratio);
            }),
        ),
        backward(
            "resize-backward-swapped",
            "the backward pass swaps the scales of height and width",
            Axes(|_, axes| {
                if let [.., height, width] = axes
                    && height.count > 0
                    && width.count > 0
                {
                    std::mem::swap(&mut height.up, &mut width.up);
                    std::mem::swap(&mut height.down, &mut width.down);
                }
            }),
        ),
        forward(
            "resize-length-rounded",
            "a scaled length is rounded to nearest",
            Axes(|attrs, axes| {
                for axis in axes.iter_mut().filter(|_| attrs.scales.is_some()) {
                    axis.count = (axis.len as f64 * axis.scale()).round() as usize;
                }
            }),
        ),
        forward(
            "resize-aspect-truncated",
            "a length under an aspect policy is rounded down",
            Axes(|attrs, axes| {
                for axis in axes.iter_mut().filter(|_| attrs.keep_aspect_ratio_policy != AspectPolicy::Stretch) {
                    axis.count = (axis.len as f64 * axis.up / axis.down) as usize;
                }
            }),
        ),
        forward(
            "resize-past-the-end",
            "align_corners rounds its last f32 coordinate up, so 28 to 24 reads index 28",
            Taps(|attrs, axis, row| {
                let (last, steps) = (axis.len as f32 - 1.0, axis.count as f32 - 1.0);
                let is_last =
                    maps(attrs, AlignCorners) && attrs.mode == Linear && steps > 0.0 && row.x == f64::from(last);
                assert!(!is_last || (last / steps * steps).ceil() <= last, "index out of bounds");
            }),
        ),
    ]
}

pub fn weights() -> Vec<Planted> {
    vec![
        forward(
            "resize-weight-error",
            "an f32 weight of linear interpolation is off by a relative 1e-4",
            Instead(|call| {
                let flaw = Taps(|attrs, _, row| {
                    if let (Linear, [first, _]) = (attrs.mode, &mut row.taps[..])
                        && first.1 < 1.0
                    {
                        first.1 *= 1.0 + 1e-4;
                    }
                });
                (call.output.dtype() == DType::F32)
                    .then(|| kernel::Kernel::new(kernel::Style::WIDE, &[flaw], call).run())
            }),
        ),
        forward(
            "resize-zero-weight-nan",
            "an excluded tap reads index 0 with weight zero, and so any NaN there",
            Taps(|attrs, axis, row| {
                if attrs.exclude_outside && attrs.mode != Nearest && !row.outside && row.x >= axis.len as f64 - 1.0 {
                    row.taps.push((0, 0.0));
                }
            }),
        ),
        both(
            "resize-negative-sum",
            "weights whose sum is negative are not normalized",
            Taps(|_, _, row| {
                row.divisor = if row.divisor < 0.0 { 1.0 } else { row.divisor };
            }),
        ),
        both(
            "resize-tiny-sum",
            "weights whose sum is within 1e-3 of zero are not normalized",
            Taps(|_, _, row| {
                row.divisor = if row.divisor.abs() < 1e-3 { 1.0 } else { row.divisor };
            }),
        ),
        both(
            "resize-lanczos-not-normalized",
            "Lanczos weights are taken to sum to 1",
            Taps(|attrs, _, row| {
                row.divisor = if attrs.mode == Lanczos3 && !attrs.antialias { 1.0 } else { row.divisor };
            }),
        ),
        both(
            "resize-border-extrapolates",
            "a coordinate below 0 extrapolates where it should clamp",
            Taps(|attrs, _, row| {
                if attrs.mode == Linear && !attrs.antialias && !row.outside && row.x < 0.0 {
                    (row.taps, row.divisor) = (vec![(0, 1.0 - row.x), (1, row.x)], 1.0);
                }
            }),
        ),
        both(
            "resize-border-reflects",
            "a cubic tap before the start is mirrored",
            Taps(|attrs, _, row| {
                row.taps.iter_mut().filter(|_| attrs.mode == Cubic).for_each(|tap| tap.0 = tap.0.abs());
            }),
        ),
        both("resize-tap-limit", "a wide kernel keeps only its first 8 taps", Taps(|_, _, row| row.taps.truncate(8))),
        backward(
            "resize-backward-border-lost",
            "the gradient of a tap past the end is dropped",
            Taps(|_, axis, row| {
                row.taps.retain(|tap| tap.0 < axis.len as i64);
            }),
        ),
        backward(
            "resize-extrapolated-gradient",
            "an extrapolated output sends its gradient to the edge",
            Taps(|_, _, row| {
                if row.outside {
                    row.taps.push((row.x as i64, 1.0));
                }
            }),
        ),
        forward(
            "resize-vector-tail",
            "the outputs after the last whole vector of 8 repeat the one before",
            Instead(|call| {
                let width = *call.output.shape().last()?;
                Some(Ok(reread(&call.output, |index| {
                    let column = &mut index[call.output.rank() - 1];
                    *column = if in_tail(*column, width, 8) { width - width % 8 - 1 } else { *column };
                })))
            }),
        ),
        backward(
            "resize-backward-workgroup",
            "only one workgroup of 64 runs along the width",
            After(|_, index, value| if index.last() >= Some(&64) { 0.0 } else { value }),
        ),
    ]
}

pub fn attributes() -> Vec<Planted> {
    vec![
        both(
            "resize-nearest-exact-rounding",
            "nearest-exact rounds a half down",
            Before(|call| {
                if maps(call.resize(), HalfPixel) {
                    call.mistake("nearest_mode", "round_prefer_ceil", "round_prefer_floor");
                }
            }),
        ),
        both(
            "resize-corners-override-nearest",
            "align_corners rounds to nearest where floor is asked for",
            Before(|call| {
                if maps(call.resize(), AlignCorners) {
                    call.mistake("nearest_mode", "floor", "round_prefer_floor");
                }
            }),
        ),
        both(
            "resize-symmetric-ignored",
            "half_pixel_symmetric runs as half_pixel",
            Before(|call| {
                call.mistake("coordinate_transformation_mode", "half_pixel_symmetric", "half_pixel");
            }),
        ),
        both("resize-antialias-ignored", "antialias has no effect", Before(|call| call.resize().antialias = false)),
        backward(
            "resize-backward-exclude-ignored",
            "the backward pass ignores exclude_outside",
            Before(|call| {
                call.resize().exclude_outside = false;
            }),
        ),
        both(
            "resize-fixed-coefficient",
            "the cubic coefficient is always -0.75",
            Before(|call| {
                call.resize().cubic_coeff_a = -0.75;
            }),
        ),
        forward(
            "resize-axes-sorted",
            "the axes are sorted, and their sizes and scales are not",
            Before(|call| {
                let rank = call.args[0].rank() as i64;
                call.resize().axes.iter_mut().for_each(|axes| axes.sort_by_key(|axis| axis.rem_euclid(rank)));
            }),
        ),
        forward(
            "resize-inverted-roi-refused",
            "a roi whose start lies after its end is refused",
            Instead(|call| {
                let Op::Resize(attrs) = &call.op else { return None };
                let roi = attrs.roi.as_ref().filter(|_| maps(attrs, TfCropAndResize))?;
                let inverted = roi.iter().zip(&roi[roi.len() / 2..]).any(|(start, end)| start > end);
                inverted.then(|| Err(Failure::error("the roi must start before its end")))
            }),
        ),
        forward(
            "resize-dummy-height",
            "a crop of rank 3 runs in 2-D, and its dummy height is extrapolated",
            Instead(|call| {
                let Op::Resize(attrs) = &call.op else { return None };
                let is_1d = call.args[0].rank() == 3 && call.output.shape()[..2] == call.shape(0)[..2];
                let filled = || Ok(mapped(&call.output, |_, _| attrs.extrapolation_value.into()));
                (is_1d && maps(attrs, TfCropAndResize)).then(filled)
            }),
        ),
        forward(
            "resize-empty-output",
            "an empty output panics",
            Panics("chunk size must be non-zero", |call| call.output.is_empty()),
        ),
        forward(
            "resize-channels-last",
            "a permuted input is read as if it were contiguous",
            Layout(0, ignore_permutation),
        ),
        forward(
            "resize-plan-cache",
            "the key of the plan cache leaves out the coordinate transform",
            Cache(|key| {
                key.coordinate_transformation_mode = HalfPixel;
            }),
        ),
        backward(
            "resize-backward-plan-cache",
            "the key of the backward plan cache leaves out the mode",
            Cache(|key| {
                key.mode = Nearest;
            }),
        ),
    ]
}
