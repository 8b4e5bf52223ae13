//! The quick way to apply the matrices, for finite values in dtypes narrower than f64.
//!
//! An element is one vector of its value, its magnitude, and the most that the implementation's
//! magnitude can be. One multiply and add carries all three across a tap, along any axis.

use std::cell::RefCell;

use super::matrix::{Matrix, Place};
use super::passes::each_in;
use super::{Finish, Pass};
use crate::Spec;
use crate::ops::shapes;
use crate::reference::{Ball, Balls, Rounding, Store, vectorized};

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Lanes([f64; 4]);

impl Lanes {
    #[inline(always)]
    fn of(mid: f64, mag: f64, rad: f64) -> Self {
        Self([mid, mag, mag + rad, 0.0])
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self([a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]])
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self([a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]])
    }
}

/// Buffers that outlive a case, so that a small one allocates nothing here.
#[derive(Default)]
struct Scratch {
    from: Vec<Lanes>,
    to: Vec<Lanes>,
    /// For each target, the offset of each source and its weight.
    taps: Vec<(usize, Lanes)>,
    ends: Vec<usize>,
}

/// Larger buffers are given back after use.
const KEPT_ELEMENTS: usize = 1 << 16;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Scratch {
    /// Sorts the taps by the element that they add to.
    #[inline(always)]
    fn arrange(&mut self, matrix: &Matrix<f64>, pass: Pass, inner: usize) {
        let forward = pass == Pass::Forward;
        self.ends.clear();
        self.ends.resize(1 + if forward { matrix.rows.len() } else { matrix.columns }, 0);
        for output in 0..matrix.rows.len() {
            matrix.row(output).for_each(|(column, _)| self.ends[1 + if forward { output } else { column }] += 1);
        }
        (1..self.ends.len()).for_each(|at| self.ends[at] += self.ends[at - 1]);
        self.ends.pop();
        self.taps.resize(matrix.taps.len(), Default::default());
        for output in 0..matrix.rows.len() {
            for (column, tap) in matrix.row(output) {
                let (source, target) = if forward { (column, output) } else { (output, column) };
                self.taps[self.ends[target]] = (source * inner, Lanes::of(tap.weight, tap.size, tap.error));
                self.ends[target] += 1;
            }
        }
    }

    #[inline(always)]
    fn along(&mut self, (outer, len, inner): (usize, usize, usize)) {
        let (count, from) = (self.ends.len(), &self.from[..outer * len * inner]);
        if self.to.len() < outer * count * inner {
            self.to.resize(outer * count * inner, Lanes::default());
        }
        // Blocks are taken a few at a time, so that each target's pass over them stays in the cache.
        let together = (2048 / (len.max(count) * inner)).max(1);
        for (from, to) in from
            .chunks(together * len * inner)
            .zip(self.to[..outer * count * inner].chunks_mut(together * count * inner))
        {
            let mut start = 0;
            for (target, &end) in self.ends.iter().enumerate() {
                let (taps, strides) = (&self.taps[start..end], [len * inner, count * inner, inner]);
                let to = &mut to[target * inner..];
                // Constant lengths keep the weights in registers.
                match *taps {
                    [a] => gather(from, to, strides, &[a]),
                    [a, b] => gather(from, to, strides, &[a, b]),
                    [a, b, c] => gather(from, to, strides, &[a, b, c]),
                    [a, b, c, d] => gather(from, to, strides, &[a, b, c, d]),
                    _ => gather(from, to, strides, taps),
                }
                start = end;
            }
        }
        std::mem::swap(&mut self.from, &mut self.to);
    }
}

/// Fills one target of each block.
#[inline(always)]
fn gather(from: &[Lanes], to: &mut [Lanes], [from_block, to_block, inner]: [usize; 3], taps: &[(usize, Lanes)]) {
    let sum = |from: &[Lanes], at: usize| {
        taps.iter().fold(Lanes::default(), |sum, &(source, weight)| sum.plus(weight.times(from[source + at])))
    };
    let blocks = from.chunks_exact(from_block).zip(to.chunks_mut(to_block));
    if inner == 1 {
        for (from, to) in blocks {
            to[0] = sum(from, 0);
        }
    } else {
        for (from, to) in blocks {
            // Two sums at a time, so that neither waits for its own last addition.
            let (pairs, rest) = to[..inner].as_chunks_mut::<2>();
            for (at, pair) in pairs.iter_mut().enumerate() {
                *pair = taps.iter().fold([Lanes::default(); 2], |[a, b], &(source, weight)| {
                    let next = &from[source + 2 * at..][..2];
                    [a.plus(weight.times(next[0])), b.plus(weight.times(next[1]))]
                });
            }
            if let [last] = rest {
                *last = sum(from, inner - 1);
            }
        }
    }
}

#[inline(always)]
fn column(sums: &[Lanes], pick: impl Fn(Lanes) -> f64) -> Vec<f64> {
    let mut column = Vec::with_capacity(sums.len());
    column.extend(sums.iter().map(|&sum| pick(sum)));
    column
}

/// The largest of values that are not negative. Their bits order as they do, and integer maxima vectorize.
#[inline(always)]
fn largest(values: &[f64]) -> f64 {
    f64::from_bits(values.iter().fold(0, |most: u64, value| most.max(value.abs().to_bits() >> 32)) << 32 | 0xffff_ffff)
}

/// `None` where the general way must be taken: a doubtful row, or values near overflow.
pub(super) fn apply(
    from: &Balls,
    to: &Spec,
    matrices: &[Matrix<f64>],
    pass: Pass,
    finish: &Finish,
    rounding: &Rounding,
    fill: Ball,
) -> Option<Balls> {
    let growth = if finish.steps > 0.0 { rounding.growth(finish.steps, finish.stores) } else { 0.0 };
    if matrices.iter().any(|matrix| matrix.doubtful) || growth > 1.0 {
        return None;
    }
    let mut scratch = SCRATCH.take();
    let store = vectorized(
        #[inline(always)]
        || {
            scratch.from.clear();
            let peak = match &from.store {
                Store::Exact(values) => {
                    scratch.from.extend(values.iter().map(|&value| Lanes::of(value, value.abs(), 0.0)));
                    largest(values)
                }
                _ => {
                    scratch.from.extend(from.iter().map(|ball| Lanes::of(ball.mid.hi, ball.mag, ball.rad)));
                    from.iter().map(Ball::reach).fold(0.0, f64::max)
                }
            };
            if finish.steps > 0.0 && 2.0 * peak * finish.gain > rounding.max {
                return None;
            }
            let mut shape = from.spec.shape.clone();
            for matrix in matrices {
                let split = shapes::split(&shape, matrix.axis);
                scratch.arrange(matrix, pass, split.2);
                scratch.along(split);
                shape[matrix.axis] = to.shape[matrix.axis];
            }
            let sums = &scratch.from[..to.elements()];
            let exact_up_to = if finish.selects && finish.steps > 0.0 && from.iter().all(Ball::is_exact_integer) {
                rounding.exact_up_to
            } else {
                0.0
            };
            let underflow = (finish.steps * (1.0 + finish.gain) + finish.stores as f64)
                * rounding.tiny
                * f64::from(finish.steps > 0.0);
            // Without a branch, so that the loop is vectorized.
            let radius = |Lanes([_, size, most, _])| {
                // The difference of two magnitudes is off by their rounding, which matters where nothing else rounds.
                let own_error = 8.0 * f64::EPSILON * f64::from(most > size);
                ((most - size) + (growth + own_error) * most + underflow) * f64::from(most > exact_up_to)
            };
            let (mut mid, mut rad, mut mag) =
                (column(sums, |sum| sum.0[0]), column(sums, radius), column(sums, |sum| sum.0[1]));
            if pass == Pass::Forward {
                each_in(matrices, &shape, Place::Outside, |at| {
                    (mid[at], rad[at], mag[at]) = (fill.mid.hi, fill.rad, fill.mag)
                });
            }
            Some(Store::Plain { mid, rad, mag })
        },
    );
    if scratch.from.capacity().max(scratch.to.capacity()).max(scratch.taps.capacity()) <= KEPT_ELEMENTS {
        SCRATCH.set(scratch);
    }
    Some(Balls { spec: to.clone(), store: store?, terms: finish.steps as usize + 1 })
}
