//! Finite balls in plain f64, laid out for vector code.
//!
//! The tensor is cut into blocks of equal length, and each lane of a vector holds another block. An
//! op that treats all blocks alike then needs no shuffles and has no tails, however short its axes are.

use pulp::{Arch, Scalar, Simd, WithSimd};

use super::{Ball, Buffer, Cell, Real};

#[derive(Clone, Debug)]
pub(crate) struct Plain {
    pub blocks: Blocks,
    lanes: usize,
    /// `[groups of blocks, block length]` cells. Spare lanes repeat the last block.
    cells: Buffer,
}

/// How a tensor is cut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocks {
    pub count: usize,
    pub len: usize,
}

impl Blocks {
    /// Runs `work` with the widest vectors, unless there is only one block to fill them.
    #[inline]
    pub fn dispatch<W: WithSimd>(self, work: W) -> W::Output {
        if self.count > 1 { Arch::new().dispatch(work) } else { work.with_simd(Scalar::new()) }
    }

    #[inline(always)]
    pub fn groups<S: Simd>(self) -> usize {
        self.count.div_ceil(S::F64_LANES)
    }

    /// Where the block in each lane of a group starts.
    #[inline(always)]
    pub fn starts<S: Simd>(self, group: usize) -> [usize; MOST_LANES] {
        let mut starts = [0; MOST_LANES];
        for (lane, start) in starts.iter_mut().enumerate().take(S::F64_LANES) {
            *start = (group * S::F64_LANES + lane).min(self.count - 1) * self.len;
        }
        starts
    }

    /// The block in each lane of a group.
    #[inline(always)]
    pub fn slices<S: Simd, T>(self, group: usize, values: &[T]) -> [&[T]; MOST_LANES] {
        let mut slices = [&values[..0]; MOST_LANES];
        for (slice, start) in slices.iter_mut().zip(self.starts::<S>(group)).take(S::F64_LANES) {
            *slice = &values[start..][..self.len];
        }
        slices
    }
}

const MOST_LANES: usize = 8;

/// Runs `work` compiled for the widest vectors of this processor. Only inlined code benefits.
#[inline]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

/// The vector of each lane's value.
#[inline(always)]
pub(crate) fn gathered<S: Simd>(value: impl Fn(usize) -> f64) -> S::f64s {
    let mut lanes = [0.0; MOST_LANES];
    for (lane, slot) in lanes.iter_mut().enumerate().take(S::F64_LANES) {
        *slot = value(lane);
    }
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&lanes[..S::F64_LANES]))
}

impl Plain {
    #[inline(always)]
    pub fn new<S: Simd>(blocks: Blocks, cells: Buffer) -> Self {
        Self { blocks, lanes: S::F64_LANES, cells }
    }

    /// `S` is what [`Blocks::dispatch`] gives.
    #[inline(always)]
    pub fn cells<S: Simd>(&self) -> &[Cell<S>] {
        self.cells.cells::<S>(self.blocks.groups::<S>() * self.blocks.len)
    }

    #[inline]
    pub fn get<R: Real>(&self, at: usize) -> Ball<R> {
        let (block, within) = (at / self.blocks.len, at % self.blocks.len);
        let (group, lane) = (block >> self.lanes.trailing_zeros(), block & (self.lanes - 1));
        let part =
            |plane: usize| self.cells.values()[((group * self.blocks.len + within) * 3 + plane) * self.lanes + lane];
        Ball { mid: part(0).into(), mag: part(1), rad: part(2), tainted: false }
    }
}
