//! Where each output lies on the input. The value is rounded, but comparisons with it are exact.

use std::cmp::Ordering;

use opdiff_oracle::ops::{CoordinateMode, NearestMode};

use super::Axis;

/// The coordinate `factor · (terms[0] + terms[1]) / divisor`. Each part is exact in an `f64`.
#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    factor: f64,
    terms: [f64; 2],
    divisor: f64,
    /// Within three roundings of the exact value.
    pub value: f64,
}

impl Coordinate {
    /// No product here needs more than 53 bits: lengths have 26, and a scale or an end of the roi 24.
    #[inline]
    pub fn new(mode: CoordinateMode, axis: &Axis, output: usize) -> Self {
        let [n, m, j] = [axis.len, axis.count, output].map(|count| count as i64 as f64);
        let (up, down, [start, end]) = (axis.up as f64, axis.down as f64, axis.roi.map(f64::from));
        let (factor, terms, divisor) = match mode {
            CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if m == 1.0 => (1.0, [0.0; 2], 1.0),
            CoordinateMode::AlignCorners => (1.0, [j * (n - 1.0), 0.0], m - 1.0),
            CoordinateMode::Asymmetric => (1.0, [j * down, 0.0], up),
            CoordinateMode::HalfPixelSymmetric => (1.0, [(2.0 * j + 1.0 - m) * down, (n - 1.0) * up], 2.0 * up),
            CoordinateMode::TfCropAndResize if m == 1.0 => (n - 1.0, [start, end], 2.0),
            CoordinateMode::TfCropAndResize => (n - 1.0, [(m - 1.0 - j) * start, j * end], m - 1.0),
            _ => (1.0, [(2.0 * j + 1.0) * down, -up], 2.0 * up),
        };
        Self { factor, terms, divisor, value: factor * (terms[0] + terms[1]) / divisor }
    }

    /// How the coordinate compares with `point`, a multiple of ½.
    #[inline]
    fn compare(&self, point: f64) -> Ordering {
        let gap = self.value - point;
        if gap.abs() > 4.0 * f64::EPSILON * point.abs() {
            return if gap > 0.0 { Ordering::Greater } else { Ordering::Less };
        }
        sign_of_products([(self.factor, self.terms[0]), (self.factor, self.terms[1]), (-point, self.divisor)])
    }

    #[inline]
    pub fn is_inside(&self, len: usize) -> bool {
        self.compare(0.0).is_ge() && self.compare((len - 1) as f64).is_le()
    }

    /// The index that mode `nearest` reads.
    #[inline]
    pub fn nearest(&self, mode: NearestMode, len: usize) -> usize {
        // Index `i` takes the coordinates from `i − lead` on, that point itself included or not.
        let (lead, included) = match mode {
            NearestMode::Floor => (0.0, true),
            NearestMode::Ceil => (1.0, false),
            NearestMode::RoundPreferCeil => (0.5, true),
            _ => (0.5, false),
        };
        // The index whose start is closest; the right one is that or the one before.
        let closest = (self.value + lead + 0.5) as i64;
        let side = self.compare(closest as f64 - lead);
        let reached = side.is_gt() || (side.is_eq() && included);
        (closest - i64::from(!reached)).clamp(0, len as i64 - 1) as usize
    }
}

/// The sum, and what its rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The exact sign of a sum of products.
///
/// The sum is kept as parts of growing size whose bits do not overlap (Shewchuk's expansions), so
/// the largest part that is not zero decides.
fn sign_of_products(products: [(f64, f64); 3]) -> Ordering {
    let (mut parts, mut used) = ([0.0; 6], 0);
    for (a, b) in products {
        for mut carried in [a * b, a.mul_add(b, -(a * b))].into_iter().filter(|&part| part != 0.0) {
            for part in &mut parts[..used] {
                (carried, *part) = two_sum(carried, *part);
            }
            parts[used] = carried;
            used += 1;
        }
    }
    parts.iter().rfind(|&&part| part != 0.0).map_or(Ordering::Equal, |part| part.total_cmp(&0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_far_below_the_others_decides_the_sign() {
        let third = 1.0 / 3.0;
        assert_eq!(sign_of_products([(3.0, 1e30), (1.0, -1e-40), (-3.0, 1e30)]), Ordering::Less);
        assert_eq!(sign_of_products([(3.0, third), (0.0, 0.0), (-1.0, 1.0)]), Ordering::Less);
        assert_eq!(sign_of_products([(3.0, third), (3.0, third), (-6.0, third)]), Ordering::Equal);
    }
}
