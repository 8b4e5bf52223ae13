//! Solving for resize attributes that put a coordinate or a weight sum on a boundary.
//!
//! These formulas only aim. Whether a case is a tie is for the reference to say.

use std::cmp::Reverse;
use std::sync::OnceLock;

use crate::generate::draw::Draw;
use crate::ops::{CoordinateMode, NearestMode, Resize, ResizeMode};

/// Where between two whole coordinates the choice of taps changes, in halves.
fn decision(attrs: &Resize) -> usize {
    let rounds = matches!(attrs.nearest_mode, NearestMode::RoundPreferFloor | NearestMode::RoundPreferCeil);
    usize::from(attrs.mode == ResizeMode::Nearest && rounds)
}

/// Usual ways to compute `step · over / under`, each of which rounds twice.
const FORMULAS: [fn(f32, f32, f32) -> f64; 5] = [
    |step, over, under| (step * (over / under)).into(),
    |step, over, under| (step / (under / over)).into(),
    |step, over, under| (step / under * over).into(),
    |step, over, under| f64::from(step) * (f64::from(over) / f64::from(under)),
    |step, over, under| f64::from(step) / (f64::from(under) / f64::from(over)),
];

/// A way to get a tie wrong. Floats get most ties right by luck, so lengths are sought that one formula misses.
#[derive(Clone, Copy)]
struct Slip {
    /// 1 if coordinates count from the centres of elements.
    half: usize,
    /// 1 if the ratio is that of the lengths less one.
    corners: usize,
    decision: usize,
    /// Whether it takes an error upwards to change the result.
    upwards: bool,
    /// Whether only the last output counts, which an error takes out of the tensor.
    at_end: bool,
    formula: usize,
}

impl Slip {
    fn draw(draw: &mut Draw, attrs: &Resize) -> Self {
        let (half, corners) = match attrs.coordinate_transformation_mode {
            CoordinateMode::Asymmetric => (0, 0),
            CoordinateMode::AlignCorners | CoordinateMode::TfCropAndResize => (0, 1),
            _ => (1, 0),
        };
        let at_end = corners == 1 && attrs.mode != ResizeMode::Nearest;
        let upwards = at_end || matches!(attrs.nearest_mode, NearestMode::Ceil | NearestMode::RoundPreferFloor);
        let formula = if at_end { draw.pick(&[0, 0, 0, 1, 3]) } else { draw.pick(&[0, 0, 1, 2, 3, 4]) };
        Self { half, corners, decision: decision(attrs), upwards, at_end, formula }
    }

    /// Whether the formula misses a tie from `n` to `m`; `None` if there is no tie.
    fn misses(self, n: usize, m: usize) -> Option<bool> {
        let (half, over, under) = (self.half, n - self.corners, m - self.corners);
        // In units of 1/(2·under), the distance of output j past the last decision before it.
        let (unit, step) = (2 * under, 2 * over % (2 * under));
        let (mut past, mut tied) = ((half * over + (half + self.decision) * under) % unit, None);
        for j in 0..m {
            if past == 0 && j + half > 0 && m != n && (!self.at_end || j + 1 == m) {
                let exact = ((2 * j + half) * over) as f64 / unit as f64;
                let error = FORMULAS[self.formula](j as f32 + half as f32 / 2.0, over as f32, under as f32) - exact;
                if error != 0.0 && self.upwards == (error > 0.0) {
                    return Some(true);
                }
                tied = Some(false);
            }
            past = if past + step >= unit { past + step - unit } else { past + step };
        }
        tied
    }

    /// The pairs of short lengths that it gets wrong, the shortest first.
    fn pairs(self) -> &'static [(usize, usize)] {
        static FOUND: [OnceLock<Vec<(usize, usize)>>; 32 * FORMULAS.len()] = [const { OnceLock::new() }; _];
        let bits = [self.half, self.corners, self.decision, self.upwards.into(), self.at_end.into()];
        let key = bits.iter().fold(self.formula, |key, bit| 2 * key + bit);
        FOUND[key].get_or_init(|| {
            let mut pairs: Vec<_> = (2..=64).flat_map(|n| (2..=64).map(move |m| (n, m))).collect();
            pairs.retain(|&(n, m)| self.misses(n, m) == Some(true));
            pairs.sort_by_key(|&(n, m)| n + m);
            pairs
        })
    }
}

/// An input and an output length up to `most`, with a tie that some usual formula misses.
pub(super) fn tied_lengths(draw: &mut Draw, attrs: &Resize, most: usize) -> Option<(usize, usize)> {
    let slip = Slip::draw(draw, attrs);
    let pairs = slip.pairs();
    // Of a few pairs, the one that most formulas miss.
    let catches = |&at: &usize| {
        let missed =
            |&formula: &usize| pairs.get(at).is_some_and(|pair| Slip { formula, ..slip }.pairs().contains(pair));
        ((0..FORMULAS.len()).filter(missed).count(), Reverse(at))
    };
    let at = (0..3).map(|_| draw.below(pairs.len())).max_by_key(catches)?;
    let fits = |&(n, m): &(usize, usize)| n.max(m) <= most;
    pairs.get(at).copied().filter(fits).or_else(|| draw.among(pairs.iter().copied().filter(fits)))
}

/// An output length in `2..=most` with a coordinate exactly on a decision; if possible, one that is missed.
pub(super) fn tied_length(draw: &mut Draw, attrs: &Resize, n: usize, most: usize) -> Option<usize> {
    if n < 2 || most < 2 {
        return None;
    }
    let (slip, start, mut tied) = (Slip::draw(draw, attrs), draw.below(most - 1), None);
    for m in (0..(most - 1).min(12)).map(|step| 2 + (start + step) % (most - 1)) {
        match slip.misses(n, m) {
            Some(true) => return Some(m),
            Some(false) => tied = tied.or(Some(m)),
            None => {}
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
