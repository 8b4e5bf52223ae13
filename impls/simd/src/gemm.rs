//! The product of two matrices, in blocks that fit the caches and tiles that fit the registers.

use pulp::{Arch, Simd};

use crate::lane::{Lane, aligned_room, room};
use crate::vector::{Vector, vectorized};

/// A tile of sums takes 12 of AVX2's 16 registers, which leaves room for its factors.
const TILE_ROWS: usize = 6;
const TILE_VECTORS: usize = 2;
/// A panel of the right matrix, as wide as a tile and this deep, stays in the first-level cache.
const BLOCK_DEPTH: usize = 256;
/// A block of the left matrix stays in the second-level cache.
const BLOCK_ROWS: usize = 16 * TILE_ROWS;
const BLOCK_COLUMNS: usize = 512;
/// Products of up to this many rows and terms are not worth packing.
const SMALL: usize = 12;

/// A matrix in a slice, which may go on after it.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, R> {
    values: &'a [R],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a, R: Lane> Matrix<'a, R> {
    /// The rows start `row_stride` elements apart.
    pub fn strided(values: &'a [R], rows: usize, columns: usize, row_stride: usize) -> Self {
        Self { values, rows, columns, row_stride, column_stride: 1 }
    }

    pub fn dense(values: &'a [R], rows: usize, columns: usize) -> Self {
        Self::strided(values, rows, columns, columns)
    }

    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_stride, column_stride } = self;
        Self { values, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    /// The slice from an element on.
    #[inline(always)]
    fn starting_at(&self, row: usize, column: usize) -> &'a [R] {
        &self.values[row * self.row_stride + column * self.column_stride..]
    }

    /// A row from a column on. Lanes past its end hold anything.
    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, row: usize, column: usize) -> Vector<R, S> {
        let mut vector = Vector::zero(simd);
        if column >= self.columns {
            return vector;
        }
        let values = self.starting_at(row, column);
        if self.column_stride == 1 {
            return Vector::load(simd, values);
        }
        for (lane, element) in vector.elements_mut().iter_mut().enumerate() {
            *element = values[lane.min(self.columns - column - 1) * self.column_stride];
        }
        vector
    }
}

/// The buffers that blocks are packed into.
#[derive(Debug, Default)]
pub(crate) struct Gemm<R> {
    left: Vec<R>,
    right: Vec<R>,
}

impl<R: Lane> Gemm<R> {
    /// Adds `a·b` to the matrix in `sums`, whose rows start `stride` elements apart.
    pub fn add_product(&mut self, arch: Arch, a: Matrix<R>, b: Matrix<R>, sums: &mut [R], stride: usize) {
        // A single column would leave all other lanes empty, and lies in memory as a row does.
        let (a, b) = if b.columns == 1 && stride == 1 { (b.transposed(), a.transposed()) } else { (a, b) };
        if a.rows <= TILE_ROWS / 2 || a.rows.max(a.columns) <= SMALL {
            vectorized!(arch, |simd| unpacked(simd, a, b, sums, stride));
        } else {
            vectorized!(arch, |simd| self.blocked(simd, a, b, sums, stride));
        }
    }

    #[inline(always)]
    fn blocked<S: Simd>(&mut self, simd: S, a: Matrix<R>, b: Matrix<R>, sums: &mut [R], stride: usize) {
        let (lanes, tile_columns) = (Vector::<R, S>::LANES, TILE_VECTORS * Vector::<R, S>::LANES);
        for first_column in (0..b.columns).step_by(BLOCK_COLUMNS) {
            let panels = BLOCK_COLUMNS.min(b.columns - first_column).div_ceil(tile_columns);
            for first_term in (0..a.columns).step_by(BLOCK_DEPTH) {
                let depth = BLOCK_DEPTH.min(a.columns - first_term);
                let right = aligned_room::<R, S>(&mut self.right, panels * depth * TILE_VECTORS);
                let right = right.as_chunks_mut::<TILE_VECTORS>().0;
                for (number, panel) in right.chunks_exact_mut(depth).enumerate() {
                    for (term, vectors) in panel.iter_mut().enumerate() {
                        for (at, vector) in vectors.iter_mut().enumerate() {
                            let column = first_column + number * tile_columns + at * lanes;
                            *vector = b.vector(simd, first_term + term, column).into_raw();
                        }
                    }
                }
                for first_row in (0..a.rows).step_by(BLOCK_ROWS) {
                    let rows = BLOCK_ROWS.min(a.rows - first_row);
                    let left = pack_rows(
                        &mut self.left,
                        Matrix { values: a.starting_at(first_row, first_term), rows, columns: depth, ..a },
                    );
                    for (number, panel) in right.chunks_exact(depth).enumerate() {
                        let column = first_column + number * tile_columns;
                        let width = tile_columns.min(b.columns - column);
                        for (row, factors) in (0..rows).step_by(TILE_ROWS).zip(left.as_chunks().0) {
                            let corner = &mut sums[(first_row + row) * stride + column..];
                            add_tile(simd, tile(simd, factors, panel), corner, stride, [rows - row, width]);
                        }
                    }
                }
            }
        }
    }
}

/// Copies a block into rows of a fixed length, and rounds their number up to whole tiles with zeros.
#[inline(never)]
fn pack_rows<'a, R: Lane>(buffer: &'a mut Vec<R>, block: Matrix<R>) -> &'a [[R; BLOCK_DEPTH]] {
    let rows = block.rows.next_multiple_of(TILE_ROWS);
    let packed = &mut room(buffer, rows * BLOCK_DEPTH).as_chunks_mut::<BLOCK_DEPTH>().0[..rows];
    for (row, packed) in packed.iter_mut().enumerate() {
        let packed = &mut packed[..block.columns];
        if row >= block.rows {
            packed.fill(R::default());
        } else if block.column_stride == 1 {
            packed.copy_from_slice(&block.starting_at(row, 0)[..block.columns]);
        } else {
            let values = block.starting_at(row, 0);
            packed.iter_mut().enumerate().for_each(|(column, to)| *to = values[column * block.column_stride]);
        }
    }
    packed
}

type Tile<R, S> = [[Vector<R, S>; TILE_VECTORS]; TILE_ROWS];

#[inline(always)]
fn tile<R: Lane, S: Simd>(
    simd: S,
    rows: &[[R; BLOCK_DEPTH]; TILE_ROWS],
    panel: &[[R::Vector<S>; TILE_VECTORS]],
) -> Tile<R, S> {
    let mut sums = [[Vector::zero(simd); TILE_VECTORS]; TILE_ROWS];
    for (term, vectors) in (0..BLOCK_DEPTH).zip(panel) {
        for (sums, row) in sums.iter_mut().zip(rows) {
            let factor = Vector::splat(simd, row[term]);
            for (sum, &vector) in sums.iter_mut().zip(vectors) {
                *sum = factor.mul_add(Vector::from_raw(simd, vector), *sum);
            }
        }
    }
    sums
}

#[inline(always)]
fn add_tile<R: Lane, S: Simd>(simd: S, tile: Tile<R, S>, sums: &mut [R], stride: usize, [rows, width]: [usize; 2]) {
    for (row, vectors) in tile.iter().enumerate().take(rows) {
        for (sums, &vector) in sums[row * stride..][..width].chunks_mut(Vector::<R, S>::LANES).zip(vectors) {
            (Vector::load(simd, sums) + vector).store(sums);
        }
    }
}

/// Holds a few rows of `b` at a time, one vector wide, and takes each row of `a` over them.
#[inline(always)]
fn unpacked<R: Lane, S: Simd>(simd: S, a: Matrix<R>, b: Matrix<R>, sums: &mut [R], stride: usize) {
    let (lanes, mut held) = (Vector::<R, S>::LANES, [Vector::zero(simd); SMALL]);
    for first_term in (0..a.columns).step_by(SMALL) {
        let held = &mut held[..SMALL.min(a.columns - first_term)];
        for column in (0..b.columns).step_by(lanes) {
            for (term, vector) in held.iter_mut().enumerate() {
                *vector = b.vector(simd, first_term + term, column);
            }
            for row in 0..a.rows {
                let (factors, mut sum) = (a.starting_at(row, first_term), Vector::zero(simd));
                for (term, &vector) in held.iter().enumerate() {
                    sum = vector.mul_add(Vector::splat(simd, factors[term * a.column_stride]), sum);
                }
                let sums = &mut sums[row * stride + column..][..lanes.min(b.columns - column)];
                (Vector::load(simd, sums) + sum).store(sums);
            }
        }
    }
}
