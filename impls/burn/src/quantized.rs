//! `dequantize`, on burn's own quantized tensors.

use burn::tensor::quantization::{QuantScheme, QuantStore, QuantValue, ScaleDtype};
use burn::tensor::{Device, Tensor, TensorData};
use opdiff_oracle::Op;
use opdiff_oracle::ops::Dequantize;

use crate::Result;
use crate::call::call;
use crate::context::Context;
use crate::rows::attrs::{axis, only, refuse, require};
use crate::rows::{Literal, rows};
use crate::value::Value;

rows! { cx =>
    Dequantize(attrs) [levels scale] {
        "dtypes": ["f32"], "index_dtypes": ["i8"], "ranks": [1, 2, 3, 4, 5], "backward": false,
        "without": ["bias", "empty"],
    } => {
        require(scale.rank() <= 1, "the scale must be a scalar or a vector")?;
        let (rank, scales) = (levels.rank(), scale.shape.iter().product());
        let scheme = Scheme::new(attrs, &levels.shape, scales)?;
        only(cx.device.supports_dtype(burn::tensor::DType::QFloat(scheme.build())), "this quantization scheme")?;
        let mut x: Value = call!(
            integers(levels) [D = rank] levels: Tensor<D, K>, scale: Tensor<1>; scheme => Tensor::<D>::from_data(
                TensorData::quantized(
                    levels.to_data().iter::<i8>().collect(), levels.dims().to_vec(), scheme.into(),
                    &scale.to_data().iter::<f32>().collect::<Vec<_>>(), None
                ),
                &scale.device().without_autodiff()
            )
        )?;
        x.quantized = true;
        // It stays quantized where later ops can work on it as it is. A view of blocks would quantize them anew.
        match (cx.device.is_autodiff(), scales) {
            (true, _) => call!(floats x => x.dequantize().autodiff()),
            (false, 1) => Ok(x),
            (false, _) => call!(floats x => x.dequantize()),
        }
    };
}

/// How levels are stored and, unless there is one scale, the lengths of a block.
struct Scheme(QuantStore, Option<Vec<u8>>);

impl Scheme {
    fn new(attrs: &Dequantize, shape: &[usize], scales: usize) -> Result<Self> {
        // Four levels share a word along the last axis, where they fit.
        let packs = shape.last().is_some_and(|len| len % 4 == 0);
        let store = if packs { QuantStore::PackedU32(0) } else { QuantStore::Native };
        if scales == 1 {
            return Ok(Self(store, None));
        }
        let axis = axis(attrs.axis, shape.len())?;
        require(scales == shape[axis], "the scales do not fit the axis")?;
        // A scale for each index of an axis is a block that spans all other axes.
        let span = |(at, &len): (usize, &usize)| if at == axis { Some(1) } else { u8::try_from(len).ok() };
        let block: Option<Vec<u8>> = shape.iter().enumerate().map(span).collect();
        block.map_or_else(|| refuse("a block longer than 255"), |block| Ok(Self(store, Some(block))))
    }

    fn build(&self) -> QuantScheme {
        let scheme = QuantScheme::default().with_value(QuantValue::Q8F).with_store(self.0);
        self.1.clone().map_or(scheme, |block| scheme.per_block(block, ScaleDtype::F32))
    }
}

impl From<Scheme> for QuantScheme {
    fn from(scheme: Scheme) -> Self {
        scheme.build()
    }
}

impl Literal for Scheme {
    fn literal(&self) -> String {
        let blocks =
            self.1.as_ref().map_or_else(String::new, |block| format!(".per_block({block:?}, ScaleDtype::F32)"));
        format!("QuantScheme::default().with_value(QuantValue::Q8F).with_store(QuantStore::{:?}){blocks}", self.0)
    }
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
pub fn floats(x: Value, cx: &mut Context) -> Result<Value> {
    let (shape, rank) = (x.shape.clone(), x.held_rank());
    let mut y: Value = match x.quantized.then(|| cx.choose(2)) {
        None => return Ok(x),
        Some(0) => call!(floats x => x.dequantize()),
        Some(_) => {
            call!(floats(x) [D = rank] x: Tensor<D, K> => Tensor::<D>::from_data(x.to_data(), &x.device()).dequantize())
        }
    }?;
    y.shape = shape;
    Ok(y)
}
