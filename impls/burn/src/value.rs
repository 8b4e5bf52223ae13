//! A burn tensor whose rank and kind are known only at run time.

use std::any::Any;

use burn::tensor::kind::Basic;
use burn::tensor::{self, Device, Float, Shape, Tensor, TensorData};
use opdiff_oracle::half::{bf16, f16};
use opdiff_oracle::{self as oracle, DType, Failure};

use crate::Result;
use crate::attrs::refuse;

/// Evaluates a `Result` with the constant `$d` bound to a rank, by default one of 1 to 6.
macro_rules! with_rank {
    ($rank:expr, $d:ident => $body:expr) => {
        $crate::value::with_rank!($rank, $d in [1, 2, 3, 4, 5, 6] => $body)
    };
    ($rank:expr, $d:ident in [$($n:literal),*] => $body:expr) => {
        match $rank {
            $($n => { const $d: usize = $n; $body })*
            other => $crate::attrs::refuse(&format!("rank {other} here")),
        }
    };
}

/// Evaluates an expression with `$k` bound to burn's kind for a dtype.
macro_rules! with_kind {
    ($dtype:expr, $k:ident => $body:expr) => {
        match $dtype {
            opdiff_oracle::DType::Bool => {
                type $k = burn::tensor::Bool;
                $body
            }
            dtype if dtype.is_float() => {
                type $k = burn::tensor::Float;
                $body
            }
            _ => {
                type $k = burn::tensor::Int;
                $body
            }
        }
    };
}

pub(crate) use {with_kind, with_rank};

/// A tensor of any rank and kind. burn has no rank 0: its scalars have shape `[1]`.
pub struct Value {
    tensor: Box<dyn Any>,
    /// The shape, which is empty for a scalar.
    pub shape: Vec<usize>,
    /// The dtype; for a quantized tensor, the one that it stands for.
    pub dtype: DType,
    /// Whether the tensor is quantized.
    pub quantized: bool,
}

impl Value {
    /// Wraps a tensor.
    pub fn new<const D: usize, K: Basic + 'static>(tensor: Tensor<D, K>) -> Self {
        let (shape, dtype) = (tensor.dims().to_vec(), tensor.dtype());
        let quantized = matches!(dtype, tensor::DType::QFloat(_));
        Self { tensor: Box::new(tensor), shape, dtype: from_burn(dtype), quantized }
    }

    /// Copies a tensor of a case to the device.
    pub fn upload(source: &oracle::Tensor, device: &Device) -> Result<Self> {
        let (dtype, shape) = (source.dtype(), if source.rank() == 0 { &[1] } else { source.shape() });
        let data = oracle::with_element!(dtype, T => TensorData::new(source.to_vec::<T>(), shape.to_vec()));
        let options = (device, data.dtype());
        let value = with_kind!(dtype, K => with_rank!(shape.len(), D => {
            Ok(Self::new(Tensor::<D, K>::from_data(data, options)))
        }))?;
        Ok(value.scalar_if(source.rank() == 0))
    }

    /// Reads the values back.
    pub fn download(self) -> Result<oracle::Tensor> {
        let (shape, dtype) = (self.shape.clone(), self.dtype);
        let data = with_kind!(dtype, K => with_rank!(self.held_rank(), D => Ok(self.typed::<D, K>()?.into_data())))?;
        Ok(match dtype {
            DType::F16 => oracle::Tensor::new(&shape, data.iter::<f16>().collect()),
            DType::BF16 => oracle::Tensor::new(&shape, data.iter::<bf16>().collect()),
            DType::F32 => oracle::Tensor::new(&shape, data.iter::<f32>().collect()),
            DType::F64 => oracle::Tensor::new(&shape, data.iter::<f64>().collect()),
            DType::Bool => oracle::Tensor::new(&shape, data.iter::<bool>().collect()),
            _ => oracle::Tensor::new(&shape, data.iter::<i64>().collect()).cast(dtype),
        })
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of axes that burn sees.
    pub fn held_rank(&self) -> usize {
        self.rank().max(1)
    }

    /// Marks a tensor of shape `[1]` as a scalar.
    pub fn scalar_if(mut self, scalar: bool) -> Self {
        if scalar {
            self.shape.clear();
        }
        self
    }

    /// The tensor, which must have this rank and kind.
    pub fn typed<const D: usize, K: Basic + 'static>(self) -> Result<Tensor<D, K>> {
        let Self { tensor, shape, dtype, .. } = self;
        let misfit = |_| Failure::Error(format!("an operand of type {dtype}{shape:?} does not fit the op"));
        tensor.downcast().map(|tensor| *tensor).map_err(misfit)
    }

    /// The float tensor, which must have this rank.
    pub fn float<const D: usize>(self) -> Result<Tensor<D>> {
        self.typed::<D, Float>()
    }

    /// The tensor with leading axes of length 1 up to rank `D`: burn broadcasts lengths, but not ranks.
    pub fn unsqueezed<const D: usize, K: Basic + 'static>(self) -> Result<Tensor<D, K>> {
        if self.held_rank() >= D {
            return self.typed();
        }
        let shape = [&vec![1; D - self.rank()][..], &self.shape].concat();
        self.reshape(&shape)?.typed()
    }

    /// The same elements in another shape.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let held = Shape::from(if shape.is_empty() { vec![1] } else { shape.to_vec() });
        let value = with_kind!(self.dtype, K => with_rank!(self.held_rank(), D => with_rank!(held.num_dims(), E => {
            Ok(Self::new(self.typed::<D, K>()?.reshape::<E, _>(held)))
        })))?;
        Ok(value.scalar_if(shape.is_empty()))
    }

    /// Another handle to the same tensor.
    pub fn share(&self) -> Result<Self> {
        let tensor = with_kind!(self.dtype, K => with_rank!(self.held_rank(), D => {
            let tensor = self.tensor.downcast_ref::<Tensor<D, K>>().expect("the shape and dtype are the tensor's");
            Ok(Box::new(tensor.clone()) as Box<dyn Any>)
        }))?;
        Ok(Self { tensor, shape: self.shape.clone(), ..*self })
    }
}

/// Applies an expression to a float value, as a tensor `$x` of its own rank.
macro_rules! map_float {
    ($value:expr, $x:ident => $body:expr) => {{
        let value: $crate::value::Value = $value;
        let scalar = value.rank() == 0;
        $crate::value::with_rank!(value.held_rank(), D => {
            let $x = value.float::<D>()?;
            $crate::Result::<_>::Ok($crate::value::Value::new($body).scalar_if(scalar))
        })
    }};
}

pub(crate) use map_float;

const DTYPES: [(DType, tensor::DType); 8] = [
    (DType::F16, tensor::DType::F16),
    (DType::BF16, tensor::DType::BF16),
    (DType::F32, tensor::DType::F32),
    (DType::F64, tensor::DType::F64),
    (DType::I8, tensor::DType::I8),
    (DType::U8, tensor::DType::U8),
    (DType::I32, tensor::DType::I32),
    (DType::I64, tensor::DType::I64),
];

/// burn's dtype for a dtype of numbers.
pub fn to_burn(dtype: DType) -> Result<tensor::DType> {
    DTYPES.iter().find(|pair| pair.0 == dtype).map_or_else(|| refuse(dtype.name()), |pair| Ok(pair.1))
}

fn from_burn(dtype: tensor::DType) -> DType {
    match DTYPES.iter().find(|pair| pair.1 == dtype) {
        Some(pair) => pair.0,
        None if dtype.is_bool() => DType::Bool,
        // A quantized tensor dequantizes to the device's default.
        None => DType::F32,
    }
}
