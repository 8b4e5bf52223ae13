//! A burn tensor whose rank and kind are known only at run time, or the source code that gives one.

use std::any::Any;

use burn::tensor::kind::Basic;
use burn::tensor::{self, Tensor};
use opdiff_oracle::{DType, Failure};

use crate::Result;
use crate::rows::Literal;
use crate::rows::attrs::refuse;

/// burn has no rank 0: its scalars have shape `[1]`.
pub struct Value {
    body: Body,
    /// It is empty for a scalar, and for code that is no variable.
    pub shape: Vec<usize>,
    /// For a quantized tensor, the one that it stands for.
    pub dtype: DType,
    pub quantized: bool,
    /// The other results of the call that gave it.
    pub more: Vec<Value>,
}

enum Body {
    /// A tensor, and how to get another handle to it.
    Held(Box<dyn Any>, fn(&dyn Any) -> Box<dyn Any>),
    Code(String),
}

impl Value {
    pub fn code(code: String, shape: &[usize], dtype: DType) -> Self {
        Self { body: Body::Code(code), shape: shape.to_vec(), dtype, quantized: false, more: Vec::new() }
    }

    pub fn is_code(&self) -> bool {
        matches!(self.body, Body::Code(_))
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of axes that burn sees.
    pub fn held_rank(&self) -> usize {
        self.rank().max(1)
    }

    /// Another handle to the same tensor.
    pub fn share(&self) -> Self {
        let body = match &self.body {
            Body::Held(tensor, share) => Body::Held(share(tensor.as_ref()), *share),
            Body::Code(code) => Body::Code(format!("{code}.clone()")),
        };
        Self { body, shape: self.shape.clone(), more: Vec::new(), ..*self }
    }
}

impl Literal for Value {
    fn literal(&self) -> String {
        if let Body::Code(code) = &self.body { code.clone() } else { String::new() }
    }
}

impl<const D: usize, K: Basic + 'static> From<Tensor<D, K>> for Value {
    fn from(tensor: Tensor<D, K>) -> Self {
        let (shape, dtype) = (tensor.dims().to_vec(), tensor.dtype());
        let share = |held: &dyn Any| -> Box<dyn Any> {
            Box::new(held.downcast_ref::<Tensor<D, K>>().expect("it is the tensor that this came with").clone())
        };
        let (body, quantized) = (Body::Held(Box::new(tensor), share), matches!(dtype, tensor::DType::QFloat(_)));
        Self { body, shape, dtype: from_burn(dtype), quantized, more: Vec::new() }
    }
}

impl<A: Into<Value>, B: Into<Value>> From<(A, B)> for Value {
    fn from((first, second): (A, B)) -> Self {
        Self { more: vec![second.into()], ..first.into() }
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(mut results: Vec<T>) -> Self {
        let first = results.remove(0).into();
        Self { more: results.into_iter().map(T::into).collect(), ..first }
    }
}

/// What a call can be given, as burn's type `T`.
pub trait Typed<T> {
    fn typed(self) -> Result<T>;
}

impl<const D: usize, K: Basic + 'static> Typed<Tensor<D, K>> for Value {
    fn typed(self) -> Result<Tensor<D, K>> {
        let Self { body, shape, dtype, .. } = self;
        let tensor = if let Body::Held(tensor, _) = body { tensor.downcast().ok() } else { None };
        tensor
            .map(|tensor| *tensor)
            .ok_or_else(|| Failure::Error(format!("an operand of type {dtype}{shape:?} does not fit the op")))
    }
}

impl<T> Typed<Option<T>> for Option<Value>
where
    Value: Typed<T>,
{
    fn typed(self) -> Result<Option<T>> {
        self.map(Typed::typed).transpose()
    }
}

impl<T> Typed<Vec<T>> for Vec<Value>
where
    Value: Typed<T>,
{
    fn typed(self) -> Result<Vec<T>> {
        self.into_iter().map(Typed::typed).collect()
    }
}

const DTYPES: [(DType, tensor::DType); 12] = [
    (DType::F16, tensor::DType::F16),
    (DType::BF16, tensor::DType::BF16),
    (DType::F32, tensor::DType::F32),
    (DType::F64, tensor::DType::F64),
    (DType::I8, tensor::DType::I8),
    (DType::U8, tensor::DType::U8),
    (DType::I16, tensor::DType::I16),
    (DType::U16, tensor::DType::U16),
    (DType::I32, tensor::DType::I32),
    (DType::U32, tensor::DType::U32),
    (DType::I64, tensor::DType::I64),
    (DType::U64, tensor::DType::U64),
];

impl Literal for tensor::DType {
    fn literal(&self) -> String {
        format!("DType::{self:?}")
    }
}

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
