//! The loops of elementwise kernels.

use opdiff_scalar::shared::Rows;
use pulp::Simd;

use crate::lane::Lane;
use crate::vector::Vector;

/// The values of an operand, and its shape.
pub(crate) type Shaped<'a, R> = (&'a [R], &'a [usize]);

/// A formula of each element of a slice.
macro_rules! map {
    ($arch:expr, $values:expr, |$x:ident| $formula:expr) => {
        $crate::vector::vectorized!($arch, |simd| $crate::map::each_vector(
            simd,
            $values,
            #[inline(always)]
            |$x| $formula
        ))
    };
}
pub(crate) use map;

/// A formula of operands that broadcast to a shape.
macro_rules! map_broadcast {
    ($arch:expr, $shape:expr, $operands:expr, |$vectors:pat_param| $formula:expr) => {{
        let operands = $crate::map::Broadcast::new($shape, $operands);
        $crate::vector::vectorized!($arch, |simd| operands.each_vector(
            simd,
            #[inline(always)]
            |$vectors| $formula
        ))
    }};
}
pub(crate) use map_broadcast;

#[inline(always)]
pub(crate) fn each_vector<R: Lane, S: Simd>(
    simd: S,
    values: &[R],
    formula: impl Fn(Vector<R, S>) -> Vector<R, S>,
) -> Vec<R> {
    let lanes = Vector::<R, S>::LANES;
    let mut out = vec![R::default(); values.len().next_multiple_of(lanes)];
    for (to, from) in out.chunks_exact_mut(lanes).zip(values.chunks(lanes)) {
        formula(Vector::load(simd, from)).store(to);
    }
    out.truncate(values.len());
    out
}

pub(crate) struct Broadcast<'a, R, const N: usize> {
    rows: Rows<N>,
    values: [&'a [R]; N],
}

impl<'a, R: Lane, const N: usize> Broadcast<'a, R, N> {
    pub fn new(shape: &[usize], operands: [Shaped<'a, R>; N]) -> Self {
        Self {
            rows: Rows::broadcast(shape, operands.map(|(_, shape)| shape)),
            values: operands.map(|(values, _)| values),
        }
    }

    #[inline(always)]
    pub fn each_vector<S: Simd>(self, simd: S, formula: impl Fn([Vector<R, S>; N]) -> Vector<R, S>) -> Vec<R> {
        let (Rows { width, strides, .. }, lanes) = (&self.rows, Vector::<R, S>::LANES);
        let (width, strides, len) = (*width, *strides, self.rows.len() * width);
        // The tail of a row spills into the next row, which is written later, or into the spare vector.
        let mut out = vec![R::default(); len + lanes];
        for (row, starts) in self.rows.enumerate() {
            for at in (0..width.div_ceil(lanes)).map(|vector| vector * lanes) {
                let mut vectors = [Vector::zero(simd); N];
                for (arg, vector) in vectors.iter_mut().enumerate() {
                    *vector = match strides[arg] {
                        0 => Vector::splat(simd, self.values[arg][starts[arg]]),
                        _ => Vector::load(simd, &self.values[arg][starts[arg] + at..]),
                    };
                }
                formula(vectors).store(&mut out[row * width + at..][..lanes]);
            }
        }
        out.truncate(len);
        out
    }
}
