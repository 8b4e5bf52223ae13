//! Solving for resize attributes that put a coordinate or a weight sum on a boundary.
//!
//! These formulas only aim. Whether a case is a tie is for the reference to say.

use crate::generate::draw::Draw;
use crate::ops::{CoordinateMode, NearestMode, Resize, ResizeMode};

/// Where between two whole coordinates the choice of taps changes, in halves.
fn decision(attrs: &Resize) -> usize {
    let rounds = matches!(attrs.nearest_mode, NearestMode::RoundPreferFloor | NearestMode::RoundPreferCeil);
    usize::from(attrs.mode == ResizeMode::Nearest && rounds)
}

/// The mapping from `n` to `m` as `(j + half/2)·over/under − half/2`.
fn mapping(attrs: &Resize, n: usize, m: usize) -> (usize, usize, usize) {
    match attrs.coordinate_transformation_mode {
        CoordinateMode::Asymmetric => (0, n, m),
        CoordinateMode::AlignCorners | CoordinateMode::TfCropAndResize => (0, n - 1, m - 1),
        _ => (1, n, m),
    }
}

/// Usual ways to compute `step · over / under`, each of which rounds twice.
const FORMULAS: [fn(f32, f32, f32) -> f64; 5] = [
    |step, over, under| (step * (over / under)).into(),
    |step, over, under| (step / (under / over)).into(),
    |step, over, under| (step / under * over).into(),
    |step, over, under| f64::from(step) * (f64::from(over) / f64::from(under)),
    |step, over, under| f64::from(step) / (f64::from(under) / f64::from(over)),
];

/// An output length in `2..=most` with a coordinate exactly on a decision.
///
/// Floats get most ties right by luck. So it looks for one that some usual formula misses.
pub(super) fn tied_length(draw: &mut Draw, attrs: &Resize, n: usize, most: usize) -> Option<usize> {
    if n < 2 || most < 2 {
        return None;
    }
    let formula = FORMULAS[draw.pick(&[0, 0, 0, 1, 1, 1, 2, 2, 3, 4])];
    // Only the side that changes the result counts: below for a floor, above for a ceiling.
    let above = attrs.mode == ResizeMode::Nearest
        && matches!(attrs.nearest_mode, NearestMode::Ceil | NearestMode::RoundPreferFloor);
    let either = attrs.mode != ResizeMode::Nearest;
    let (start, mut tied, mut effort) = (draw.below(most - 1), None, 0);
    for m in (0..most - 1).map(|step| 2 + (start + step) % (most - 1)) {
        let (half, over, under) = mapping(attrs, n, m);
        // In units of 1/(2·under), the distance of output j past the last decision before it.
        let (unit, step) = (2 * under, 2 * over % (2 * under));
        let mut past = (half * over + (half + decision(attrs)) * under) % unit;
        for j in 0..m {
            if past == 0 && j + half > 0 && m != n {
                let exact = ((2 * j + half) * over) as f64 / unit as f64;
                let error = formula(j as f32 + half as f32 / 2.0, over as f32, under as f32) - exact;
                if error != 0.0 && (either || above == (error > 0.0)) {
                    return Some(m);
                }
                tied = tied.or(Some(m));
            }
            past = if past + step >= unit { past + step - unit } else { past + step };
        }
        effort += m;
        if effort > 2000 {
            break;
        }
    }
    tied
}

/// A scale near `m/n` that puts a coordinate on a decision, or one `f32` step from it.
pub(super) fn tied_scale(draw: &mut Draw, attrs: &Resize, n: usize, m: usize) -> f32 {
    let half = if attrs.coordinate_transformation_mode == CoordinateMode::Asymmetric { 0.0 } else { 0.5 };
    let step = draw.between(1, m.max(2) - 1) as f64 + half;
    let offset = half + decision(attrs) as f64 / 2.0;
    let target = (step * n as f64 / m as f64 - offset).round().max(0.0) + offset;
    draw.beside((step / target.max(0.5)) as f32)
}

/// The end of a roi from `start`, such that one of `m` outputs lies on an edge of the tensor.
pub(super) fn end_through_edge(draw: &mut Draw, start: f32, m: usize) -> f32 {
    let (edge, last) = (draw.pick(&[1.0, 1.0, 0.0]), m.max(2) - 1);
    let output = draw.between(last.div_ceil(2), last);
    draw.beside(start + (edge - start) * last as f32 / output as f32)
}

/// The cubic coefficient at which the taps inside the tensor sum to `sum`, for the first output.
pub(super) fn coefficient_for_sum(attrs: &Resize, (n, m, scale): (usize, usize, f64), sum: f64) -> Option<f32> {
    let centred = 0.5 / scale - 0.5;
    let x = match attrs.coordinate_transformation_mode {
        CoordinateMode::HalfPixel => centred,
        CoordinateMode::PytorchHalfPixel if m > 1 => centred,
        CoordinateMode::HalfPixelSymmetric => centred + (n as f64 - m as f64 / scale) / 2.0,
        CoordinateMode::Asymmetric if m > 1 => (m - 1) as f64 / scale,
        _ => return None,
    };
    let squeeze = if attrs.antialias { scale.min(1.0) } else { 1.0 };
    // Keys' kernel is linear in its coefficient.
    let (mut fixed, mut slope) = (0.0, 0.0);
    for t in (0..n).map(|tap| (squeeze * (tap as f64 - x)).abs()) {
        if t < 1.0 {
            (fixed, slope) = (fixed + (2.0 * t - 3.0) * t * t + 1.0, slope + (t - 1.0) * t * t);
        } else if t < 2.0 {
            slope += (t - 1.0) * (t - 2.0) * (t - 2.0);
        }
    }
    Some(((sum - fixed) / slope) as f32).filter(|a| a.abs() <= 40.0)
}
