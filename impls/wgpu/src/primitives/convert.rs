//! `constant`, `cast` and `dequantize`.

use opdiff_oracle::ops::{Constant, Dequantize};
use opdiff_oracle::{DType, Spec, Tensor};

use super::lowered::Lowered;
use super::sparse::Matrix;
use crate::batch::Batch;
use crate::shader::elementwise::operator;
use crate::view::{self, View, held};

/// The dtype that a new value is rounded to inside a formula, where the 16-bit floats keep all their bits.
fn unrounded(dtype: DType) -> DType {
    if dtype.is_quantized() { dtype } else { held(dtype) }
}

pub(super) fn constant(batch: &mut Batch, attrs: &Constant, out: &Spec) -> Lowered {
    let shape = if attrs.data.len() == 1 { &[] } else { &out.shape[..] };
    Lowered::flat(batch.upload(&Tensor::from_f64(unrounded(out.dtype), shape, &attrs.data)).stretched(&out.shape))
}

pub(super) fn cast(batch: &mut Batch, x: &View, from: DType, to: DType, saturates: bool) -> Lowered {
    let result = if saturates && to.is_float() && to.is_quantized() {
        let real = if from.is_float() { x.clone() } else { batch.convert(x, DType::F32) };
        let capped = batch.map_with(operator::MIN, &real, to.max_value());
        let limited = batch.map_with(operator::MAX, &capped, -to.max_value());
        batch.convert(&limited, to)
    } else {
        batch.convert(x, if from.is_float() && from != to { to } else { unrounded(to) })
    };
    Lowered::new(result, move |batch, upstream, _| batch.convert(upstream, held(from)))
}

pub(super) fn dequantize(batch: &mut Batch, attrs: &Dequantize, args: &[View]) -> Lowered {
    let (stored, scale, block) = (&args[0], args[1].clone(), attrs.block_size as usize);
    let axis = (scale.len() != 1).then(|| view::axis(attrs.axis, stored.rank()));
    let blocks = axis.filter(|_| block > 0).map(|axis| {
        let places = batch.table(&[stored.shape[axis], 1], |at| (at / block) as u32);
        Matrix { axis, len: scale.shape[axis], places, weights: None }
    });
    let spread = |batch: &mut Batch, operand: &View| match (&blocks, axis) {
        (Some(blocks), _) => blocks.apply(batch, operand),
        (None, Some(axis)) => (axis + 1..stored.rank()).fold(operand.clone(), |view, _| view.repeated(1, 1)),
        (None, None) => operand.permuted(&[]),
    };
    let mut levels = stored.clone();
    if let Some(zero) = args.get(2) {
        // The difference of two 32-bit integers needs 33 bits.
        let exact = if stored.dtype.is_float() { scale.dtype } else { DType::I64 };
        let [stored, zero] = [stored, zero].map(|view| batch.convert(view, exact));
        let zero = spread(batch, &zero);
        levels = batch.map(operator::SUB, &stored, &zero);
    }
    let (levels, scales) = (batch.convert(&levels, scale.dtype), spread(batch, &scale));
    Lowered::new(batch.map(operator::MUL, &levels, &scales), move |batch, upstream, _| {
        let terms = batch.map(operator::MUL, upstream, &levels);
        match &blocks {
            Some(blocks) => blocks.transposed(batch, &terms),
            None => batch.sum(&terms, |other| Some(other) != axis).reshaped(&scale.shape),
        }
    })
}
