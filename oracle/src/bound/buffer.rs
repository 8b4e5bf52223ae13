//! Memory for cells that is used again from case to case, and so is neither cleared nor out of the cache.

use std::cell::RefCell;

use pulp::Simd;

/// One element of as many blocks as there are lanes: their `mid`, their `mag`, and their `rad`.
pub(crate) type Cell<S> = [<S as Simd>::f64s; 3];

/// Larger buffers are given back to the allocator, and so are more than a few.
const KEPT_VALUES: usize = 1 << 17;
const KEPT_BUFFERS: usize = 8;

thread_local! {
    static SPARE: RefCell<Vec<Vec<f64>>> = RefCell::default();
}

#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    values: Vec<f64>,
    /// The values before the first cell, which keep vectors from straddling cache lines.
    skipped: usize,
}

impl Buffer {
    pub fn take() -> Self {
        Self { values: SPARE.with_borrow_mut(Vec::pop).unwrap_or_default(), skipped: 0 }
    }

    /// Makes room for `count` cells with any values.
    #[inline(always)]
    pub fn room<S: Simd>(&mut self, count: usize) -> &mut [Cell<S>] {
        let needed = (3 * count + 1) * S::F64_LANES;
        if self.values.len() < needed {
            self.values = vec![0.0; needed];
        }
        self.skipped = self.values.as_ptr().addr().wrapping_neg() % size_of::<S::f64s>() / size_of::<f64>();
        self.cells_mut::<S>(count)
    }

    /// The first of the cells that [`Buffer::room`] gave.
    #[inline(always)]
    pub fn cells_mut<S: Simd>(&mut self, count: usize) -> &mut [Cell<S>] {
        bytemuck::cast_slice_mut(&mut self.values[self.skipped..][..3 * S::F64_LANES * count])
    }

    #[inline(always)]
    pub fn cells<S: Simd>(&self, count: usize) -> &[Cell<S>] {
        bytemuck::cast_slice(&self.values()[..3 * S::F64_LANES * count])
    }

    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        &self.values[self.skipped..]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // This fails only while the thread ends.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if self.values.len() <= KEPT_VALUES && spare.len() < KEPT_BUFFERS {
                spare.push(std::mem::take(&mut self.values));
            }
        });
    }
}
