//! A sparse matrix that acts along one axis. Resizing, sampling, pooling and padding are made of these.

use crate::batch::Batch;
use crate::shader::join;
use crate::shader::lookup::range;
use crate::tasks::fold::{Folding, Rows};
use crate::view::{View, around};

#[derive(Clone)]
pub(super) struct Matrix {
    pub axis: usize,
    /// The length of that axis before.
    pub len: usize,
    /// The input that each tap reads, or `NONE`, as `[outputs, taps]`.
    pub places: View,
    /// The factor of each tap, if it is not 1.
    pub weights: Option<View>,
}

impl Matrix {
    /// Those that do not should come first, which keeps the tensors between small.
    pub fn grows(&self) -> bool {
        self.places.shape[0] > self.len
    }

    /// Joins the taps of each output by one of [`join`].
    pub fn join(&self, batch: &mut Batch, x: &View, join: u32) -> View {
        let (layout, mut shape) = (around(&x.shape, self.axis), x.shape.clone());
        shape[self.axis] = self.places.shape[0];
        let result = match self.weights.as_ref() {
            None if self.places.shape[1] == 1 => batch.take(x, layout, &self.places),
            weights => batch.fold(x, layout, Folding { join, rows: Rows::Named(&self.places), weights, seed: None }),
        };
        result.reshaped(&shape)
    }

    pub fn apply(&self, batch: &mut Batch, x: &View) -> View {
        self.join(batch, x, join::ADD)
    }

    /// Applies the transpose. The taps are sorted by their input, so each input sums its own in a fixed order.
    pub fn transposed(&self, batch: &mut Batch, upstream: &View) -> View {
        let sorting = batch.sort(&self.places);
        let ranges = batch.ranges(&sorting, range::ROW, self.len);
        let rows = Rows::Ranged { sorting: &sorting, ranges: &ranges, taps: self.places.shape[1] };
        let (folding, mut shape) =
            (Folding { weights: self.weights.as_ref(), ..Folding::sum(rows) }, upstream.shape.clone());
        shape[self.axis] = self.len;
        batch.fold(upstream, around(&upstream.shape, self.axis), folding).reshaped(&shape)
    }

    /// The gradient through matrices that were applied in this order.
    pub fn all_transposed(batch: &mut Batch, matrices: &[Self], upstream: &View) -> View {
        matrices.iter().rev().fold(upstream.clone(), |grad, matrix| matrix.transposed(batch, &grad))
    }
}
