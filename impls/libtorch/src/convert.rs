//! Tensors to libtorch and back.

use opdiff_oracle::DType;
use tch::{Kind, Tensor};

use crate::error::{Result, invalid, unsupported};

const KINDS: [(DType, Kind); 10] = [
    (DType::F32, Kind::Float),
    (DType::F64, Kind::Double),
    (DType::F16, Kind::Half),
    (DType::BF16, Kind::BFloat16),
    (DType::I64, Kind::Int64),
    (DType::I32, Kind::Int),
    (DType::I16, Kind::Int16),
    (DType::I8, Kind::Int8),
    (DType::U8, Kind::Uint8),
    (DType::Bool, Kind::Bool),
];

pub(crate) fn kind(dtype: DType) -> Result<Kind> {
    KINDS.iter().find(|pair| pair.0 == dtype).map(|pair| pair.1).ok_or_else(|| unsupported(format!("dtype {dtype}")))
}

pub(crate) fn to_torch(tensor: &opdiff_oracle::Tensor) -> Result<Tensor> {
    let shape: Vec<i64> = tensor.shape().iter().map(|&len| len as i64).collect();
    let mut bytes = Vec::new();
    tensor.write_le_bytes(&mut bytes);
    Ok(Tensor::f_from_data_size(&bytes, &shape, kind(tensor.dtype())?)?)
}

pub(crate) fn from_torch(tensor: &Tensor) -> Result<opdiff_oracle::Tensor> {
    let kind = tensor.f_kind()?;
    let strange = || invalid(format!("libtorch gave a tensor of {kind:?}"));
    let dtype = KINDS.iter().find(|pair| pair.1 == kind).ok_or_else(strange)?.0;
    let shape: Vec<usize> = tensor.size().iter().map(|&len| len as usize).collect();
    let mut bytes = vec![0; tensor.numel() * dtype.size()];
    tensor.f_copy_data_u8(&mut bytes, tensor.numel())?;
    opdiff_oracle::Tensor::from_le_bytes(dtype, &shape, &bytes).ok_or_else(strange)
}
