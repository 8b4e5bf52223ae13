//! Joining many elements into one.

use std::borrow::Cow;

use opdiff_scalar::shared::{Rows, elements};
use pulp::{Arch, Simd};

use crate::lane::Lane;
use crate::vector::{Vector, vectorized};

/// The vectors that are joined side by side, to hide the latency of each operation.
const UNROLL: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Join {
    Sum,
    Product,
    Max,
    Min,
}

impl Join {
    /// The result for no elements.
    #[inline(always)]
    pub fn neutral(self) -> f64 {
        match self {
            Join::Sum => 0.0,
            Join::Product => 1.0,
            Join::Max => f64::NEG_INFINITY,
            Join::Min => f64::INFINITY,
        }
    }

    #[inline(always)]
    pub fn of<R: Lane, S: Simd>(self, a: Vector<R, S>, b: Vector<R, S>) -> Vector<R, S> {
        match self {
            Join::Sum => a + b,
            Join::Product => a * b,
            Join::Max => a.max(b),
            Join::Min => a.min(b),
        }
    }

    #[inline(always)]
    fn of_elements<R: Lane>(self, a: R, b: R) -> R {
        self.of(Vector::splat(pulp::Scalar, a), Vector::splat(pulp::Scalar, b)).sum()
    }

    #[inline(always)]
    pub fn across_lanes<R: Lane, S: Simd>(self, vector: Vector<R, S>) -> R {
        if self == Join::Sum {
            return vector.sum();
        }
        let mut total = vector.elements()[0];
        for &element in &vector.elements()[1..] {
            total = self.of_elements(total, element);
        }
        total
    }

    /// Joins `len` elements, where `terms(at)` is a vector of those from `at` on. Lanes past the end may hold anything.
    #[inline(always)]
    pub fn over<R: Lane, S: Simd>(self, simd: S, len: usize, mut terms: impl FnMut(usize) -> Vector<R, S>) -> R {
        let (lanes, mut total, mut at) = (Vector::<R, S>::LANES, Vector::splat(simd, R::of(self.neutral())), 0);
        if len >= UNROLL * lanes {
            let mut parts = [total; UNROLL];
            while at + UNROLL * lanes <= len {
                for part in &mut parts {
                    *part = self.of(*part, terms(at));
                    at += lanes;
                }
            }
            total = self.of(self.of(parts[0], parts[1]), self.of(parts[2], parts[3]));
        }
        while at < len {
            total = self.of(total, terms(at).first(len - at, self.neutral()));
            at += lanes;
        }
        self.across_lanes(total)
    }

    /// Joins each of `totals` with its element of `values`, which may be longer.
    #[inline(always)]
    pub fn into_each<R: Lane, S: Simd>(self, simd: S, totals: &mut [R], values: &[R]) {
        let lanes = Vector::<R, S>::LANES;
        if let [total] = totals {
            *total = self.of_elements(*total, values[0]);
            return;
        }
        for (totals, values) in totals.chunks_mut(lanes).zip(values.chunks(lanes)) {
            self.of(Vector::load(simd, totals), Vector::load(simd, values)).store(totals);
        }
    }
}

/// Joins the values of shape `from` over the axes along which `to` broadcasts to it.
pub(crate) fn fold<R: Lane>(arch: Arch, join: Join, values: &[R], from: &[usize], to: &[usize]) -> Vec<R> {
    let (mut totals, rows) = (vec![R::of(join.neutral()); elements(to)], Rows::broadcast(from, [to]));
    match join {
        // Sums are most of the work, and get a loop without a branch.
        Join::Sum => vectorized!(arch, |simd| fold_rows(simd, Join::Sum, values, rows, &mut totals)),
        _ => vectorized!(arch, |simd| fold_rows(simd, join, values, rows, &mut totals)),
    }
    totals
}

#[inline(always)]
fn fold_rows<R: Lane, S: Simd>(simd: S, join: Join, values: &[R], rows: Rows<1>, totals: &mut [R]) {
    let (width, is_reduced) = (rows.width, rows.strides == [0]);
    for (row, [start]) in rows.enumerate() {
        let row = &values[row * width..];
        if is_reduced {
            let total = join.over(
                simd,
                width,
                #[inline(always)]
                |at| Vector::load(simd, &row[at..]),
            );
            totals[start] = join.of_elements(totals[start], total);
        } else {
            join.into_each(simd, &mut totals[start..start + width], row);
        }
    }
}

/// The gradient of an operand of shape `to`, from one term for each element of a result of shape `from`.
pub(crate) fn unbroadcast<R: Lane>(arch: Arch, terms: Cow<[R]>, from: &[usize], to: &[usize]) -> Vec<R> {
    if terms.len() == elements(to) { terms.into_owned() } else { fold(arch, Join::Sum, &terms, from, to) }
}

/// `values`, each times its element of `factors`.
pub(crate) fn multiplied<R: Lane>(arch: Arch, mut values: Vec<R>, factors: &[R]) -> Vec<R> {
    vectorized!(arch, |simd| Join::Product.into_each(simd, &mut values, factors));
    values
}
