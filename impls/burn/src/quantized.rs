//! `dequantize`, on burn's own quantized tensors.

use burn::tensor::quantization::{QuantScheme, QuantStore, QuantValue, ScaleDtype};
use burn::tensor::{Device, Tensor, TensorData};
use opdiff_oracle::ops::Dequantize;
use opdiff_oracle::{DType, Op};

use crate::Result;
use crate::attrs::{axes, refuse, require};
use crate::graph::Ways;
use crate::value::{Value, map_float, with_rank};

/// The tensor that `levels` and a scale stand for. Where later ops can work on it as it is, it stays quantized.
pub fn quantized(attrs: &Dequantize, levels: Value, mut others: Vec<Value>, device: &Device) -> Result<Value> {
    if others.len() > 1 || (levels.dtype, others[0].dtype) != (DType::I8, DType::F32) {
        return refuse("quantization other than symmetric, from i8 to f32");
    }
    let (levels, scale) = (levels.download()?, others.remove(0).download()?);
    require(scale.rank() <= 1, "the scale must be a scalar or a vector")?;
    let (store, block) = layout(attrs, levels.shape(), scale.len())?;
    let scheme = QuantScheme::default().with_value(QuantValue::Q8F).with_store(store);
    let scheme = block.map_or(scheme, |block| scheme.per_block(block, ScaleDtype::F32));
    if !device.supports_dtype(burn::tensor::DType::QFloat(scheme)) {
        return refuse("this quantization scheme");
    }
    let data = TensorData::quantized(levels.to_vec::<i8>(), levels.shape().to_vec(), scheme, &scale.to_vec(), None);
    with_rank!(levels.rank(), D => {
        let tensor = Tensor::<D>::from_data(data, &device.clone().without_autodiff());
        Ok(Value::new(match (device.is_autodiff(), scale.len()) {
            (true, _) => tensor.dequantize().autodiff(),
            (false, 1) => tensor,
            // A view of blocks quantizes them anew, which rounds by design.
            (false, _) => tensor.dequantize(),
        }))
    })
}

/// How levels of this shape are stored and, unless there is one scale, the lengths of a block.
pub fn layout(attrs: &Dequantize, shape: &[usize], scales: usize) -> Result<(QuantStore, Option<Vec<u8>>)> {
    // Four levels share a word along the last axis, where they fit.
    let packs = shape.last().is_some_and(|len| len % 4 == 0);
    let store = if packs { QuantStore::PackedU32(0) } else { QuantStore::Native };
    if scales == 1 {
        return Ok((store, None));
    }
    let axis = axes(Some(&[attrs.axis]), shape.len())?[0];
    require(scales == shape[axis], "the scales do not fit the axis")?;
    // A scale for each index of an axis is a block that spans all other axes.
    let span = |(at, &len): (usize, &usize)| if at == axis { Some(1) } else { u8::try_from(len).ok() };
    let block: Option<Vec<u8>> = shape.iter().enumerate().map(span).collect();
    block.map_or_else(|| refuse("a block longer than 255"), |block| Ok((store, Some(block))))
}

/// Whether burn runs `op` on a quantized tensor without rounding. Other ops quantize their result anew.
pub fn is_kept_by(op: &Op, device: &Device) -> bool {
    match op {
        Op::Permute(_) | Op::Reshape(_) => true,
        Op::Slice(_) | Op::Flip(_) | Op::Expand(_) | Op::Gather(_) | Op::IndexSelect(_) => *device == Device::flex(),
        _ => false,
    }
}

/// The floats of a value, if it is quantized: from the tensor itself, or from its levels as they are read back.
pub fn dequantize(value: Value, ways: &mut Ways) -> Result<Value> {
    match value.quantized.then(|| ways.choose(2)) {
        None => Ok(value),
        Some(0) => map_float!(value, x => x.dequantize()),
        Some(_) => map_float!(value, x => read_back(x).dequantize()),
    }
}

fn read_back<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    Tensor::from_data(tensor.to_data(), &tensor.device())
}
