//! `matmul`.

use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, ensure, floats};
use crate::kernel::{FloatKernel, Real};
use crate::products::SumOfProducts;
use crate::shape::{broadcast, limited, stretched};

/// A validated `matmul`.
pub struct Matmul {
    /// The shape of the result.
    pub shape: Shape,
    /// For each matrix of the result, the two that it is the product of.
    pub pairs: Vec<(usize, usize)>,
    /// The rows of a product.
    pub rows: usize,
    /// The terms of each sum.
    pub depth: usize,
    /// The columns of a product.
    pub columns: usize,
}

impl Matmul {
    /// Validates the operands.
    pub fn new(args: &[&Tensor]) -> Result<Self> {
        floats(args)?;
        let (a, b) = (args[0].shape(), args[1].shape());
        ensure!(!a.is_empty() && !b.is_empty(), "a scalar is no matrix");
        // A vector is one row on the left and one column on the right, and the result lacks that axis.
        let (a_batch, b_batch) = (&a[..a.len().saturating_sub(2)], &b[..b.len().saturating_sub(2)]);
        let rows = (a.len() > 1).then(|| a[a.len() - 2]);
        let columns = (b.len() > 1).then(|| b[b.len() - 1]);
        let depth = a[a.len() - 1];
        ensure!(depth == b[b_batch.len()], "the inner lengths of {a:?} and {b:?} differ");
        let batch = broadcast(a_batch, b_batch)?;
        Ok(Self {
            shape: limited(batch.iter().copied().chain(rows).chain(columns).collect())?,
            pairs: stretched(a_batch, &batch).into_iter().zip(stretched(b_batch, &batch)).collect(),
            rows: rows.unwrap_or(1),
            depth,
            columns: columns.unwrap_or(1),
        })
    }
}

impl SumOfProducts for Matmul {
    fn each_product(&self, mut visit: impl FnMut(usize, [usize; 2])) {
        let Self { rows, depth, columns, .. } = *self;
        for (matrix, &(a, b)) in self.pairs.iter().enumerate() {
            for row in 0..rows {
                for step in 0..depth {
                    for column in 0..columns {
                        let factors = [(a * rows + row) * depth + step, (b * depth + step) * columns + column];
                        visit((matrix * rows + row) * columns + column, factors);
                    }
                }
            }
        }
    }
}

impl FloatKernel for Matmul {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        self.sums(args, &self.shape)
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        self.factor_gradient(args, upstream, arg)
    }
}
