//! The quick way to apply the matrices, for finite values in dtypes narrower than f64.
//!
//! The axes before the first that is resized make the blocks of a [`Plain`]. On the way, the third part
//! of a cell is the most that the implementation's magnitude can be, so that all three are weighted sums.

use std::cell::RefCell;

use pulp::{Simd, WithSimd};

use super::matrix::{Matrix, Pass, Place, Row, Tap, Transposed};
use super::passes::each_in;
use super::work::Work;
use crate::Spec;
use crate::bound::{Ball, Balls, Blocks, Buffer, Cell, Plain, Real, Store, gathered};
use crate::tensor::elements;
use crate::tensor::shapes;

/// The cells that each row's pass goes over at a time, so that they stay in the cache.
const CACHED_CELLS: usize = 512;

thread_local! {
    static TRANSPOSED: RefCell<Transposed> = RefCell::default();
}

/// Fills the cells, and gives the most that any value can be.
#[inline(always)]
fn load<S: Simd, R: Real>(simd: S, from: &Balls<R>, blocks: Blocks, cells: &mut [Cell<S>]) -> f64 {
    let mut peak = simd.splat_f64s(0.0);
    for group in 0..blocks.groups::<S>() {
        let cells = &mut cells[group * blocks.len..][..blocks.len];
        if let Store::Exact(values) = &from.store {
            let values = blocks.slices::<S, _>(group, values);
            for (at, cell) in cells.iter_mut().enumerate() {
                let mid = gathered::<S>(|lane| values[lane][at]);
                let mag = simd.abs_f64s(mid);
                (*cell, peak) = ([mid, mag, mag], simd.max_f64s(peak, mag));
            }
        } else {
            let starts = blocks.starts::<S>(group);
            for (at, cell) in cells.iter_mut().enumerate() {
                let parts: [fn(Ball<R>) -> f64; 3] = [|ball| ball.mid.hi(), |ball| ball.mag, Ball::reach];
                *cell = parts.map(|part| gathered::<S>(|lane| part(from.get(starts[lane] + at))));
                peak = simd.max_f64s(peak, cell[2]);
            }
        }
    }
    simd.reduce_max_f64s(peak)
}

/// One matrix on `[outer, len, inner]` cells, which become `[outer, count, inner]`.
#[derive(Clone, Copy)]
struct Sweep {
    outer: usize,
    len: usize,
    count: usize,
    inner: usize,
}

#[inline(always)]
fn factors<S: Simd>(simd: S, tap: &Tap<f64>) -> Cell<S> {
    [simd.splat_f64s(tap.weight), simd.splat_f64s(tap.size), simd.splat_f64s(tap.size + tap.error)]
}

#[inline(always)]
fn add_product<S: Simd>(simd: S, sum: Cell<S>, factors: Cell<S>, cell: &Cell<S>) -> Cell<S> {
    [
        simd.mul_add_e_f64s(factors[0], cell[0], sum[0]),
        simd.mul_add_e_f64s(factors[1], cell[1], sum[1]),
        simd.mul_add_e_f64s(factors[2], cell[2], sum[2]),
    ]
}

impl Sweep {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, rows: &[Row], taps: &[Tap<f64>], from: &[Cell<S>], to: &mut [Cell<S>]) {
        let widest = self.len.max(self.count) * self.inner;
        let together = if self.outer * widest <= CACHED_CELLS { self.outer } else { (CACHED_CELLS / widest).max(1) };
        let mut done = 0;
        while done < self.outer {
            let part = Self { outer: together.min(self.outer - done), ..self };
            for (number, row) in rows.iter().enumerate() {
                let from = &from[(done * self.len + row.first) * self.inner..];
                let to = &mut to[(done * self.count + number) * self.inner..];
                match &taps[row.offset..][..row.len] {
                    [a] => part.few(simd, [factors(simd, a)], from, to),
                    [a, b] => part.few(simd, [factors(simd, a), factors(simd, b)], from, to),
                    [a, b, c] => part.few(simd, [factors(simd, a), factors(simd, b), factors(simd, c)], from, to),
                    [a, b, c, d] => part.few(
                        simd,
                        [factors(simd, a), factors(simd, b), factors(simd, c), factors(simd, d)],
                        from,
                        to,
                    ),
                    taps => part.many(simd, taps, from, to),
                }
            }
            done += part.outer;
        }
    }

    /// One row, with its weights in registers.
    #[inline(always)]
    fn few<S: Simd, const TAPS: usize>(self, simd: S, factors: [Cell<S>; TAPS], from: &[Cell<S>], to: &mut [Cell<S>]) {
        let zero = [simd.splat_f64s(0.0); 3];
        if self.inner == 1 {
            for block in 0..self.outer {
                let (cells, mut sum) = (&from[block * self.len..][..TAPS], zero);
                for tap in 0..TAPS {
                    sum = add_product(simd, sum, factors[tap], &cells[tap]);
                }
                to[block * self.count] = sum;
            }
            return;
        }
        for block in 0..self.outer {
            let cells = &from[block * self.len * self.inner..][..TAPS * self.inner];
            for (at, to) in to[block * self.count * self.inner..][..self.inner].iter_mut().enumerate() {
                let mut sum = zero;
                for tap in 0..TAPS {
                    sum = add_product(simd, sum, factors[tap], &cells[tap * self.inner + at]);
                }
                *to = sum;
            }
        }
    }

    #[inline(always)]
    fn many<S: Simd>(self, simd: S, taps: &[Tap<f64>], from: &[Cell<S>], to: &mut [Cell<S>]) {
        for block in 0..self.outer {
            let cells = &from[block * self.len * self.inner..];
            for (at, to) in to[block * self.count * self.inner..][..self.inner].iter_mut().enumerate() {
                let mut sum = [simd.splat_f64s(0.0); 3];
                for (number, tap) in taps.iter().enumerate() {
                    sum = add_product(simd, sum, factors(simd, tap), &cells[number * self.inner + at]);
                }
                *to = sum;
            }
        }
    }
}

struct Sums<'a, R> {
    work: &'a Work<'a, f64, R>,
    to: &'a Spec,
    growth: f64,
    /// The first axis that is resized.
    first: usize,
    blocks: Blocks,
    transposed: &'a mut Transposed,
}

impl<R: Real> WithSimd for Sums<'_, R> {
    type Output = Option<Plain>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<Plain> {
        let Self { work, to, growth, first, blocks, transposed } = self;
        let (Work { from, pass, finish, rounding, fill, .. }, groups) = (work, blocks.groups::<S>());
        let (mut done, mut next) = (Buffer::take(), Buffer::take());
        let peak = load(simd, from, blocks, done.room::<S>(groups * blocks.len));
        if finish.steps > 0.0 && 2.0 * peak * finish.gain > rounding.max {
            return None;
        }
        let mut shape = crate::Shape::from_slice(from.shape());
        for (axis, len) in shape[..first].iter_mut().enumerate() {
            *len = if axis == 0 { groups } else { 1 };
        }
        for matrix in work.in_order() {
            let ((outer, len, inner), count) = (shapes::split(&shape, matrix.axis), to.shape[matrix.axis]);
            let (rows, taps) = match pass {
                Pass::Forward => (&matrix.rows[..], &matrix.taps[..]),
                Pass::Backward => transposed.of(matrix),
            };
            let (cells, sums) = (done.cells::<S>(outer * len * inner), next.room::<S>(outer * count * inner));
            Sweep { outer, len, count, inner }.run(simd, rows, taps, cells, sums);
            std::mem::swap(&mut done, &mut next);
            shape[matrix.axis] = count;
        }

        let adds_integers = finish.selects && finish.steps > 0.0 && from.are_exact_integers();
        let exact_up_to = simd.splat_f64s(if adds_integers { rounding.exact_up_to } else { 0.0 });
        let underflow = (finish.steps * (1.0 + finish.gain) + finish.stores as f64) * rounding.tiny;
        let underflow = simd.splat_f64s(if finish.steps > 0.0 { underflow } else { 0.0 });
        // The difference of two magnitudes is off by their rounding, which matters where nothing else rounds.
        let (growth, wider) = (simd.splat_f64s(growth), simd.splat_f64s(growth + 8.0 * f64::EPSILON));
        let (sums, zero) = (done.cells_mut::<S>(elements(&shape)), simd.splat_f64s(0.0));
        for [_, mag, most] in sums.iter_mut() {
            let growth = simd.select_f64s(simd.greater_than_f64s(*most, *mag), wider, growth);
            let rad = simd.mul_add_e_f64s(growth, *most, simd.add_f64s(simd.sub_f64s(*most, *mag), underflow));
            *most = simd.select_f64s(simd.greater_than_f64s(*most, exact_up_to), rad, zero);
        }
        if *pass == Pass::Forward {
            let fill = [simd.splat_f64s(fill.mid.hi()), simd.splat_f64s(fill.mag), simd.splat_f64s(fill.rad)];
            each_in(work.matrices, &shape, Place::Outside, |at| sums[at] = fill);
        }
        Some(Plain::new::<S>(Blocks { len: elements(&shape[first..]), ..blocks }, done))
    }
}

/// `None` where the general way must be taken: a doubtful row, or values that are not finite or near overflow.
pub(super) fn apply<R: Real>(work: &Work<f64, R>, to: &Spec) -> Option<Balls<R>> {
    let Work { from, matrices, finish, rounding, fill, .. } = work;
    let growth = if finish.steps > 0.0 { rounding.growth(finish.steps, finish.stores) } else { 0.0 };
    if matrices.iter().any(|matrix| matrix.doubtful) || growth > 1.0 || !fill.is_finite() || !from.is_finite() {
        return None;
    }
    let first = matrices.iter().map(|matrix: &Matrix<f64>| matrix.axis).min().unwrap_or(to.rank());
    let blocks = Blocks { count: elements(&to.shape[..first]), len: elements(&from.shape()[first..]) };
    let plain = TRANSPOSED
        .with_borrow_mut(|transposed| blocks.dispatch(Sums { work, to, growth, first, blocks, transposed }))?;
    Some(Balls { spec: to.clone(), store: Store::Plain(plain), terms: finish.steps as usize + 1 })
}
