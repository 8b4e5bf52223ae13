//! The weights of one axis, each with the error that an implementation's may have.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::Resize;
use super::coordinate::{Coordinate, coordinates, largest_term};
use super::geometry::Axis;
use crate::bound::{Context, Real, Rounding, Tie};
use crate::feature::keywords::{CoordinateMode, NearestMode};
use crate::primitive::interpolation::Kernel;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Forward,
    Backward,
}

/// All the taps of a row that read one element; outside taps read the edge.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tap<R> {
    pub weight: R,
    /// The sum of their sizes.
    pub size: f64,
    pub error: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Inside,
    /// Outside the crop: the result is the extrapolation value.
    Outside,
    /// At the crop's edge, with the side left open.
    Either,
    /// The weights may sum to zero.
    Undefined,
}

/// The taps of one output read neighbouring elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub first: usize,
    pub len: usize,
    /// Where its taps start in [`Matrix::taps`].
    pub offset: usize,
    pub place: Place,
}

pub(super) struct Matrix<R> {
    pub axis: usize,
    pub columns: usize,
    pub rows: Vec<Row>,
    pub taps: Vec<Tap<R>>,
    /// How far a partial sum of one row can exceed the largest operand.
    pub gain: f64,
    /// Whether a decision was left open, or a row is undefined.
    pub doubtful: bool,
    /// The most products in the sum of one row, and in that of each column.
    row_terms: usize,
    column_terms: SmallVec<[usize; 8]>,
}

impl<R> Matrix<R> {
    pub fn row(&self, output: usize) -> impl Iterator<Item = (usize, &Tap<R>)> {
        let Row { first, len, offset, .. } = self.rows[output];
        (first..).zip(&self.taps[offset..offset + len])
    }

    pub fn terms(&self, pass: Pass) -> usize {
        match pass {
            Pass::Forward => self.row_terms.max(1),
            Pass::Backward => self.column_terms.iter().copied().max().unwrap_or(0).max(1),
        }
    }
}

/// The rows and taps of a matrix's transpose.
#[derive(Default)]
pub(super) struct Transposed {
    rows: Vec<Row>,
    taps: Vec<Tap<f64>>,
}

const KEPT_ROWS: usize = 1 << 12;

impl Transposed {
    /// Replaces the contents. An output between two that read a column gets a tap of zero, should it have none.
    pub fn of(&mut self, matrix: &Matrix<f64>) -> (&[Row], &[Tap<f64>]) {
        // What a very long axis took is not held on to.
        self.rows.clear();
        self.rows.shrink_to(KEPT_ROWS);
        self.rows.resize(matrix.columns, Row { first: 0, len: 0, offset: 0, place: Place::Inside });
        for (output, row) in matrix.rows.iter().enumerate() {
            for column in &mut self.rows[row.first..][..row.len] {
                column.first = if column.len == 0 { output } else { column.first };
                column.len = output + 1 - column.first;
            }
        }
        let mut offset = 0;
        for column in &mut self.rows {
            (column.offset, offset) = (offset, offset + column.len);
        }
        self.taps.clear();
        self.taps.shrink_to(8 * KEPT_ROWS);
        self.taps.resize(offset, Tap { weight: 0.0, size: 0.0, error: 0.0 });
        for (output, row) in matrix.rows.iter().enumerate() {
            for (column, tap) in self.rows[row.first..].iter().zip(&matrix.taps[row.offset..][..row.len]) {
                self.taps[column.offset + output - column.first] = *tap;
            }
        }
        (&self.rows, &self.taps)
    }
}

/// A coordinate, and how far the implementation's may be off.
#[derive(Clone, Copy)]
struct Sample<R> {
    at: Coordinate<R>,
    x: f64,
    error: f64,
    /// Numbers this output's decisions.
    slot: usize,
}

impl<R: Real> Matrix<R> {
    pub fn new(attrs: &Resize, axis: &Axis, rounding: &Rounding, pass: Pass, cx: &mut Context<impl Real>) -> Self {
        let mut matrix = Self {
            axis: axis.position,
            columns: axis.len,
            rows: Vec::with_capacity(axis.count),
            taps: Vec::with_capacity(axis.count * attrs.kernel().map_or(1, |kernel| 2 * kernel.radius() as usize + 1)),
            gain: 1.0,
            doubtful: false,
            row_terms: 0,
            column_terms: SmallVec::from_elem(0, axis.len),
        };
        // The scale, its reciprocal, a product and two additions, and the reference's own fraction.
        let roundoff = (3.0 + 2.0 * rounding.division) * rounding.coordinate * f64::from(axis.listed) + R::ROUNDOFF;
        for (output, at) in coordinates::<R>(attrs, axis).into_iter().enumerate() {
            let x = at.floor as f64 + at.fraction.hi();
            let slot = ((output * 8 + axis.position) * 2 + pass as usize) * 2 + 8;
            let sample = Sample { at, x, error: roundoff * largest_term(attrs, axis, x), slot };
            let offset = matrix.taps.len();
            let mut place = if attrs.crops() && axis.listed { crop(axis, &sample, cx) } else { Place::Inside };
            let first = match attrs.kernel() {
                _ if place == Place::Outside => 0,
                None => matrix.nearest(attrs, axis, &sample, cx),
                Some(kernel) => {
                    let (first, defined) = matrix.interpolate(attrs, axis, kernel, &sample, rounding);
                    place = if defined { place } else { Place::Undefined };
                    first
                }
            };
            matrix.doubtful |= matches!(place, Place::Either | Place::Undefined);
            matrix.rows.push(Row { first, len: matrix.taps.len() - offset, offset, place });
        }
        matrix
    }

    /// Adds the one tap, or two if the side is left open, and gives the first one's index.
    fn nearest(
        &mut self,
        attrs: &Resize,
        axis: &Axis,
        &Sample { at, error, slot, .. }: &Sample<R>,
        cx: &mut Context<impl Real>,
    ) -> usize {
        let fraction = at.fraction.hi();
        let (up, other, distance) = match attrs.nearest_mode {
            NearestMode::RoundPreferFloor | NearestMode::RoundPreferCeil => {
                let up = at
                    .against_half
                    .then(if attrs.nearest_mode == NearestMode::RoundPreferCeil {
                        Ordering::Greater
                    } else {
                        Ordering::Less
                    })
                    .is_gt();
                (up, i64::from(!up), (fraction - 0.5).abs())
            }
            NearestMode::Floor if at.against_half.is_lt() => (false, -1, fraction),
            NearestMode::Floor => (false, 1, 1.0 - fraction),
            NearestMode::Ceil if at.is_whole => (false, 1, 0.0),
            NearestMode::Ceil if at.against_half.is_lt() => (true, 0, fraction),
            NearestMode::Ceil => (true, 2, 1.0 - fraction),
        };
        let sides = [i64::from(up), other].map(|step| (at.floor + step).clamp(0, axis.len as i64 - 1) as usize);
        let side = if distance <= error + f64::EPSILON && sides[0] != sides[1] {
            cx.decide(slot, 2, Some(tie_kind(attrs, axis)))
        } else {
            Some(0)
        };
        let (first, count) = side.map_or((sides[0].min(sides[1]), 2), |side| (sides[side], 1));
        self.doubtful |= side.is_none();
        for column in first..first + count {
            self.taps.push(Tap { weight: 1.0.into(), size: 1.0, error: 0.0 });
            self.column_terms[column] += 1;
        }
        first
    }

    /// Adds the taps of the kernel's closed support. Gives the first one's index, and whether they can be normalized.
    fn interpolate(
        &mut self,
        attrs: &Resize,
        axis: &Axis,
        kernel: Kernel,
        sample: &Sample<R>,
        rounding: &Rounding,
    ) -> (usize, bool) {
        let (at, last) = (sample.at, axis.len as i64 - 1);
        let widens = attrs.antialias && axis.up < axis.down;
        let squeeze = if widens { R::from(axis.up as f64) / R::from(axis.down as f64) } else { 1.0.into() };
        let unit = rounding.coordinate + R::ROUNDOFF;
        let moved = squeeze.hi() * sample.error
            + unit * kernel.radius() * if widens { 2.0 + 2.0 * rounding.division } else { 1.0 };
        // Past half a kernel nothing is left to judge, and the support must stay finite.
        let reach = (kernel.radius() + moved.min(kernel.radius())) / squeeze.hi();
        let (low, high) = (ceil(sample.x - reach), -ceil(-sample.x - reach));
        // Clamping the coordinate first reads the edge's neighbour, with no weight.
        let (low, high) =
            if kernel == Kernel::Triangle && !widens { (low.min(last - 1), high.max(1)) } else { (low, high) };
        let (first, offset) = (low.clamp(0, last), self.taps.len());
        self.taps.resize(
            offset + (high.clamp(0, last) - first + 1) as usize,
            Tap { weight: 0.0.into(), size: 0.0, error: 0.0 },
        );
        let taps = &mut self.taps[offset..];
        // Where nothing moves, the weights are 0 and 1 in any precision.
        let blending =
            kernel.blending_error() * if axis.moves() { rounding.working } else { rounding.working.min(unit) };
        let (mut total, mut sizes, mut errors, mut terms) = (R::from(0.0), 0.0, 0.0, 0);
        for index in (low..=high).filter(|index| !attrs.exclude_outside || (0..=last).contains(index)) {
            let distance = squeeze * (R::from((index - at.floor) as f64) - at.fraction);
            let (weight, column) = (kernel.at(distance), index.clamp(0, last));
            let error =
                kernel.slope() * moved + unit * kernel.evaluation_error(distance.hi().abs(), rounding) + blending;
            let (tap, size) = (&mut taps[(column - first) as usize], weight.hi().abs());
            *tap = Tap { weight: tap.weight + weight, size: tap.size + size, error: tap.error + error };
            (total, sizes, errors, terms) =
                (total + weight, sizes + size, errors + error, terms + usize::from(size > 0.0));
            self.column_terms[column as usize] += usize::from(size > 0.0);
        }
        self.row_terms = self.row_terms.max(terms);
        // Weights that sum to 1 by themselves need no division, so one that is done anyway finds only their errors.
        let divides = widens || kernel == Kernel::Lanczos3 || (attrs.exclude_outside && (low < 0 || high > last));
        let (sum, summing) = (total.hi().abs(), rounding.growth(terms as f64 + rounding.division, 0));
        let sum_error = if divides {
            errors + summing * sizes
        } else {
            errors - blending * (high - low + 1) as f64 + unit * (terms as f64 + rounding.division) * sizes
        };
        let defined = sum_error < sum && moved < kernel.radius();
        let (inverse, room) = (R::from(1.0) / total, 1.0 / (sum - sum_error));
        for tap in taps.iter_mut().filter(|_| sum > 0.0) {
            let size = tap.size * inverse.hi().abs();
            *tap = Tap { weight: tap.weight * inverse, size, error: (tap.error + size * sum_error) * room };
        }
        if defined {
            self.gain = self.gain.max(2.0 * (sizes + errors).max(1.0) * room.max(1.0));
        }
        (first as usize, defined)
    }
}

/// Without a call into libm, which is what `f64::ceil` costs on a baseline x86-64.
#[inline]
fn ceil(value: f64) -> i64 {
    let toward_zero = value as i64;
    toward_zero + i64::from((toward_zero as f64) < value)
}

fn crop<R: Real>(axis: &Axis, &Sample { at, x, error, slot }: &Sample<R>, cx: &mut Context<impl Real>) -> Place {
    let last = axis.len as i64 - 1;
    let inside = at.floor >= 0 && (at.floor < last || (at.floor == last && at.is_whole));
    let near = error > 0.0 && x.abs().min((x - last as f64).abs()) <= error.min(0.5);
    match if near { cx.decide(slot + 1, 2, Some(Tie::Edge)) } else { Some(0) } {
        None => Place::Either,
        Some(side) if inside == (side == 0) => Place::Inside,
        Some(_) => Place::Outside,
    }
}

/// At a scale that is a power of two, floats get these transforms exactly.
fn tie_kind(attrs: &Resize, axis: &Axis) -> Tie {
    let (less, more) = (axis.up.min(axis.down), axis.up.max(axis.down));
    let plain = matches!(
        attrs.coordinate_transformation_mode,
        CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel | CoordinateMode::Asymmetric
    );
    if plain && less > 0 && more % less == 0 && (more / less).count_ones() == 1 { Tie::Rule } else { Tie::Nearest }
}
