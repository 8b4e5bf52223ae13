//! Tensors that count along an axis.

use tch::{Device, Kind, Tensor};

use crate::error::Result;

/// `0..len`, as indices.
pub(super) fn steps(len: i64) -> Result<Tensor> {
    Ok(Tensor::f_arange(len, (Kind::Int64, Device::Cpu))?)
}

/// A vector as a tensor of this rank that lies along one axis.
pub(super) fn along(vector: &Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    let mut shape = vec![1; rank];
    shape[axis] = vector.numel() as i64;
    Ok(vector.f_reshape(shape)?)
}
