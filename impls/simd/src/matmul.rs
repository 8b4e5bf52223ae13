//! `matmul`. Each gradient is a product too, with one operand transposed.

use opdiff_oracle::Tensor;
use opdiff_scalar::shared::{Matmul, elements};

use crate::call::{Call, Result};
use crate::gemm::{Gemm, Matrix};
use crate::lane::Lane;

pub(crate) fn run<R: Lane>(call: &Call<R>, gemm: &mut Gemm<R>) -> Result<Tensor> {
    let Matmul { shape, mut pairs, mut rows, depth, columns } = Matmul::new(call.args)?;
    // Matrices that all meet one on their right are the rows of a taller matrix.
    if pairs.len() > 1 && call.args[1].len() == depth * columns {
        rows *= pairs.len();
        pairs.truncate(1);
    }
    let (arch, a, b, upstream) = (call.arch, call.values(0), call.values(1), call.upstream(&shape)?);
    let len = upstream.as_ref().map_or(elements(&shape), |&(_, arg)| call.args[arg].len());
    let mut sums = vec![R::default(); len];
    for (number, (left, right)) in pairs.into_iter().enumerate() {
        let (left, right, result) = (left * rows * depth, right * depth * columns, number * rows * columns);
        let (a, b) = (Matrix::dense(&a[left..], rows, depth), Matrix::dense(&b[right..], depth, columns));
        match upstream.as_ref().map(|(upstream, arg)| (Matrix::dense(&upstream[result..], rows, columns), arg)) {
            None => gemm.add_product(arch, a, b, &mut sums[result..], columns),
            Some((arriving, 0)) => gemm.add_product(arch, arriving, b.transposed(), &mut sums[left..], depth),
            Some((arriving, _)) => gemm.add_product(arch, a.transposed(), arriving, &mut sums[right..], columns),
        }
    }
    Ok(call.finish(sums, &shape))
}
