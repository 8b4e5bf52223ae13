//! The two passes of ops that sum products of two operands: `matmul` and the convolutions.

use crate::kernel::Real;
use crate::shape::elements;

pub(crate) trait SumOfProducts {
    /// Visits each product as its position in the result, and those of its factors in the two operands.
    fn each_product(&self, visit: impl FnMut(usize, [usize; 2]));

    fn sums<R: Real>(&self, args: &[&[R]], shape: &[usize]) -> Vec<R> {
        let mut sums = vec![R::ZERO; elements(shape)];
        self.each_product(|out, [a, b]| sums[out] += args[0][a] * args[1][b]);
        sums
    }

    fn factor_gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        let (mut grad, other) = (vec![R::ZERO; args[arg].len()], 1 - arg);
        self.each_product(|out, at| grad[at[arg]] += upstream[out] * args[other][at[other]]);
        grad
    }
}
