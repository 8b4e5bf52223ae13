//! `matmul`. Both operands and the result are seen as `[batch…, rows, terms, columns]`, each without one of the three.

use opdiff_oracle::{DType, Spec};

use super::lowered::Lowered;
use crate::batch::Batch;
use crate::tasks::contraction::Products;
use crate::view::{View, common_shape};

/// The products of two views, summed to `shape` as a broadcast operand's gradient is.
fn products(left: &View, right: &View, shape: &[usize]) -> [Products; 1] {
    let out = View::dense(DType::F32, shape, 0, 0);
    let all = common_shape(&[left, right, &out]);
    let [out, left, right] = [&out, left, right].map(|view| view.stretched(&all));
    [Products { out, left, right, coordinates: Vec::new() }]
}

/// Integers come only from the quantized products, and are differences of two bytes.
pub(super) fn matmul(batch: &mut Batch, args: &[View], out: &Spec) -> Lowered {
    let [a, b] = [0, 1].map(|arg| batch.convert(&args[arg], DType::F32));
    let a = if a.rank() == 1 { a.repeated(0, 1) } else { a };
    let b = if b.rank() == 1 { b.repeated(1, 1) } else { b };
    let (after_terms, before_terms) = (a.rank(), b.rank() - 2);
    let factors = [a.repeated(after_terms, 1), b.repeated(before_terms, 1)];
    let mut shape = common_shape(&factors.each_ref());
    let terms = shape.len() - 2;
    shape[terms] = 1;
    let all = products(&factors[0], &factors[1], &shape);
    if !out.dtype.is_float() {
        return Lowered::flat(batch.contract_levels(&all, &out.shape));
    }
    let shapes = [0, 1].map(|arg| args[arg].shape.clone());
    Lowered::new(batch.contract(&all, &out.shape), move |batch, upstream, arg| {
        let upstream = batch.dense(upstream, &shape);
        batch.contract(&products(&upstream, &factors[1 - arg], &factors[arg].shape), &shapes[arg])
    })
}
