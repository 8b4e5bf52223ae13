//! The sparse matrix of one axis, and its product with a tensor.

use opdiff_scalar::shared::{Row, Weights};
use pulp::Simd;

use crate::lane::{Lane, lanes, load, store};

/// Each row reads neighbouring columns.
#[derive(Debug, Default)]
pub(super) struct Matrix<R> {
    pub rows: Vec<Row>,
    pub columns: usize,
    weights: Vec<R>,
}

/// The vectors that are summed side by side, to hide the latency of each addition.
const UNROLL: usize = 4;

impl<R: Lane> Matrix<R> {
    pub fn set(&mut self, weights: &Weights, inputs: usize) {
        self.columns = inputs;
        self.rows.clone_from(&weights.rows);
        self.weights.clear();
        self.weights.extend(weights.values.iter().map(|&weight| R::from_f64(weight)));
    }

    /// Coordinates only rise or only fall, so the outputs that read one input are neighbours too.
    pub fn set_transposed(&mut self, weights: &Weights, inputs: usize) {
        self.columns = weights.rows.len();
        self.rows.clear();
        self.rows.resize(inputs, Row::default());
        for (output, row) in weights.rows.iter().enumerate() {
            for column in &mut self.rows[row.first..row.first + row.len] {
                column.first = output - column.len;
                column.len += 1;
            }
        }
        let mut offset = 0;
        for column in &mut self.rows {
            column.offset = offset;
            offset += column.len;
        }
        self.weights.resize(offset, R::default());
        for (output, row) in weights.rows.iter().enumerate() {
            for (column, &weight) in self.rows[row.first..].iter().zip(weights.of(row)) {
                self.weights[column.offset + output - column.first] = R::from_f64(weight);
            }
        }
    }

    #[inline(always)]
    fn weights(&self, row: &Row) -> &[R] {
        &self.weights[row.offset..row.offset + row.len]
    }

    /// From `[outer, columns, inner]` elements to `[outer, rows, inner]`, where `inner` fills a vector.
    #[inline(always)]
    pub fn combine_rows<S: Simd>(&self, simd: S, outer: usize, inner: usize, from: &[R], to: &mut [R]) {
        let lanes = lanes::<R, S>();
        for block in 0..outer {
            for (number, row) in self.rows.iter().enumerate() {
                let from = &from[(block * self.columns + row.first) * inner..][..row.len * inner];
                let to = &mut to[(block * self.rows.len() + number) * inner..][..inner];
                // A tail is computed as the last whole vectors of the row, and so overlaps what is done.
                if inner >= UNROLL * lanes {
                    for at in (0..inner).step_by(UNROLL * lanes) {
                        weigh::<R, S, UNROLL>(simd, self.weights(row), from, to, at.min(inner - UNROLL * lanes));
                    }
                } else {
                    for at in (0..inner).step_by(lanes) {
                        weigh::<R, S, 1>(simd, self.weights(row), from, to, at.min(inner - lanes));
                    }
                }
            }
        }
    }

    /// From `[outer, columns, inner]` vectors to `[outer, rows, inner]`.
    #[inline(always)]
    pub fn combine_vectors<S: Simd>(
        &self,
        simd: S,
        outer: usize,
        inner: usize,
        from: &[R::Vector<S>],
        to: &mut [R::Vector<S>],
    ) {
        let lines = Lines { outer, inner, from_step: self.columns * inner, to_step: self.rows.len() * inner };
        for (number, row) in self.rows.iter().enumerate() {
            let (from, to) = (&from[row.first * inner..], &mut to[number * inner..]);
            // A length that is known here unrolls the sum, and keeps the weights in registers.
            match *self.weights(row) {
                [a] => lines.weigh(simd, &[a], from, to),
                [a, b] => lines.weigh(simd, &[a, b], from, to),
                [a, b, c] => lines.weigh(simd, &[a, b, c], from, to),
                [a, b, c, d] => lines.weigh(simd, &[a, b, c, d], from, to),
                ref weights => lines.weigh(simd, weights, from, to),
            }
        }
    }
}

/// `N` vectors of the row `to`, from the rows of the same length in `from`.
#[inline(always)]
fn weigh<R: Lane, S: Simd, const N: usize>(simd: S, weights: &[R], from: &[R], to: &mut [R], at: usize) {
    let lanes = lanes::<R, S>();
    let mut sums = [R::splat(simd, R::default()); N];
    for (tap, &weight) in weights.iter().enumerate() {
        let (weight, values) = (R::splat(simd, weight), &from[tap * to.len() + at..][..N * lanes]);
        for (number, sum) in sums.iter_mut().enumerate() {
            *sum = R::mul_add(simd, weight, load::<R, S>(values, number * lanes), *sum);
        }
    }
    for (number, sum) in sums.into_iter().enumerate() {
        store::<R, S>(to, at + number * lanes, sum);
    }
}

/// The places at which one row of the matrix applies.
struct Lines {
    outer: usize,
    inner: usize,
    from_step: usize,
    to_step: usize,
}

impl Lines {
    #[inline(always)]
    fn weigh<R: Lane, S: Simd>(&self, simd: S, weights: &[R], from: &[R::Vector<S>], to: &mut [R::Vector<S>]) {
        let zero = R::splat(simd, R::default());
        if self.inner == 1 {
            for block in 0..self.outer {
                let mut sum = zero;
                for (&weight, &value) in weights.iter().zip(&from[block * self.from_step..][..weights.len()]) {
                    sum = R::mul_add(simd, R::splat(simd, weight), value, sum);
                }
                to[block * self.to_step] = sum;
            }
            return;
        }
        for block in 0..self.outer {
            let from = &from[block * self.from_step..];
            for (at, to) in to[block * self.to_step..][..self.inner].iter_mut().enumerate() {
                let mut sum = zero;
                for (tap, &weight) in weights.iter().enumerate() {
                    sum = R::mul_add(simd, R::splat(simd, weight), from[tap * self.inner + at], sum);
                }
                *to = sum;
            }
        }
    }
}
