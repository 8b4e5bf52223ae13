//! Coordinates as exact fractions.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive};

use super::Resize;
use super::geometry::{Axis, binary};
use crate::bound::Real;
use crate::feature::keywords::CoordinateMode;

/// A coordinate. Everything that a decision rests on is exact; only the fraction's value is rounded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coordinate<R> {
    /// Saturates, far outside any tensor.
    pub floor: i64,
    pub fraction: R,
    pub is_whole: bool,
    pub against_half: Ordering,
}

trait Whole: Integer + Signed + Clone + From<i64> + ToPrimitive + FromPrimitive {}
impl<T: Integer + Signed + Clone + From<i64> + ToPrimitive + FromPrimitive> Whole for T {}

/// Output `j` lies at `(first + j·step) / unit`.
struct Line<T> {
    first: T,
    step: T,
    unit: T,
}

impl<T: Whole> Line<T> {
    fn new(attrs: &Resize, axis: &Axis) -> Self {
        let [n, m, up, down] = [axis.len as i64, axis.count as i64, axis.up, axis.down];
        let of = T::from;
        let (first, step, unit) = match attrs.coordinate_transformation_mode {
            CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if m == 1 => (of(0), of(0), of(1)),
            CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => (of(down - up), of(2 * down), of(2 * up)),
            CoordinateMode::HalfPixelSymmetric => (of(1 - m) * of(down) + of(n - 1) * of(up), of(2 * down), of(2 * up)),
            CoordinateMode::Asymmetric => (of(0), of(down), of(up)),
            CoordinateMode::AlignCorners => (of(0), of(n - 1), of(m - 1)),
            CoordinateMode::TfCropAndResize => {
                let (start, end) = (binary(axis.roi.0), binary(axis.roi.1));
                let least = start.1.min(end.1).min(0);
                let scaled = |(mantissa, exponent): (i64, i32)| {
                    of(mantissa) * num_traits::pow(of(2), (exponent - least) as usize)
                };
                let (start, end, one) = (scaled(start) * of(n - 1), scaled(end) * of(n - 1), scaled((1, 0)));
                if m == 1 {
                    (start + end, of(0), one * of(2))
                } else {
                    (start.clone() * of(m - 1), end - start, one * of(m - 1))
                }
            }
        };
        Self { first, step, unit }
    }

    /// Walks along the line by additions, with the remainder kept apart.
    fn walk<R: Real>(self, count: usize) -> Vec<Coordinate<R>> {
        let Line { first, step, unit } = self;
        let ((mut floor, mut rest), (whole_step, rest_step)) = (first.div_mod_floor(&unit), step.div_mod_floor(&unit));
        let denominator: R = real(&unit);
        let next = |_| {
            let far = if floor.is_negative() { -(1 << 40) } else { 1 << 40 };
            let coordinate = Coordinate {
                floor: floor.to_i64().map_or(far, |floor| floor.clamp(-(1 << 40), 1 << 40)),
                fraction: real::<T, R>(&rest) / denominator,
                is_whole: rest.is_zero(),
                against_half: (rest.clone() + rest.clone()).cmp(&unit),
            };
            (floor, rest) = (floor.clone() + whole_step.clone(), rest.clone() + rest_step.clone());
            if rest >= unit {
                (floor, rest) = (floor.clone() + T::one(), rest.clone() - unit.clone());
            }
            coordinate
        };
        (0..count).map(next).collect()
    }
}

fn real<T: Whole, R: Real>(value: &T) -> R {
    let high = value.to_f64().unwrap_or_default();
    if high < 9e15 {
        return high.into();
    }
    R::from(high) + T::from_f64(high).and_then(|held| (value.clone() - held).to_f64()).unwrap_or_default().into()
}

/// The coordinate of each output of an axis that has some.
pub(super) fn coordinates<R: Real>(attrs: &Resize, axis: &Axis) -> Vec<Coordinate<R>> {
    let modest = |end: f32| end.abs() <= 1024.0 && binary(end).1 >= -30;
    if axis.len.max(axis.count) < 1 << 9 && axis.up.max(axis.down) < 1 << 40 && modest(axis.roi.0) && modest(axis.roi.1)
    {
        Line::<i64>::new(attrs, axis).walk(axis.count)
    } else if modest(axis.roi.0) && modest(axis.roi.1) {
        Line::<i128>::new(attrs, axis).walk(axis.count)
    } else {
        Line::<BigInt>::new(attrs, axis).walk(axis.count)
    }
}

/// The largest term in the formula of a coordinate near `x`. Its rounding errors scale with this.
pub(super) fn largest_term(attrs: &Resize, axis: &Axis, x: f64) -> f64 {
    x.abs()
        + match attrs.coordinate_transformation_mode {
            CoordinateMode::Asymmetric | CoordinateMode::AlignCorners => 0.0,
            CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => 0.5 + 0.5 / axis.scale(),
            CoordinateMode::HalfPixelSymmetric => axis.len as f64,
            CoordinateMode::TfCropAndResize => {
                (axis.len - 1) as f64 * (f64::from(axis.roi.0).abs() + f64::from(axis.roi.1).abs())
            }
        }
}

/// One coordinate as a fraction in lowest terms, for people.
pub(super) fn exact_text(attrs: &Resize, axis: &Axis, output: usize) -> String {
    let Line { first, step, unit } = Line::<BigInt>::new(attrs, axis);
    let top = first + step * output;
    let common = top.gcd(&unit);
    let (top, unit) = (top / &common, unit / common);
    let value = top.to_f64().unwrap_or_default() / unit.to_f64().unwrap_or(1.0);
    match unit.to_u32() {
        Some(1) => top.to_string(),
        Some(..10_000) => format!("{top}/{unit} = {value:.6}"),
        _ => format!("{value:.12}"),
    }
}
