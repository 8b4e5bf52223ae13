//! An expression for a tensor.

use opdiff_oracle::{DType, Tensor};

use crate::Result;
use crate::rust_test::{elements, primitive};
use crate::value::to_burn;

/// Source code that gives a tensor, and what `Value` would know of that tensor. It prints as the code.
pub struct Operand {
    pub code: String,
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub quantized: bool,
}

impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.code)
    }
}

impl Operand {
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The code for this tensor with leading axes of length 1 up to `rank`.
    pub fn unsqueezed(&self, rank: usize) -> String {
        if self.rank().max(1) >= rank {
            return self.code.clone();
        }
        with_shape(&self.code, "reshape", &[&vec![1; rank - self.rank()][..], &self.shape].concat())
    }
}

/// A call of `reshape` or `expand`. In an array, burn would read a length of 0 as "unchanged".
pub fn with_shape(x: &str, method: &str, shape: &[usize]) -> String {
    match shape {
        [] => format!("{x}.{method}([1])"),
        _ if shape.contains(&0) => format!("{x}.{method}::<{}, _>(Shape::new({shape:?}))", shape.len()),
        _ => format!("{x}.{method}({shape:?})"),
    }
}

/// The code that copies a tensor of a case to `device`.
pub fn upload(tensor: &Tensor) -> Result<String> {
    let (dtype, shape) = (tensor.dtype(), if tensor.rank() == 0 { &[1] } else { tensor.shape() });
    let (kind, options) = match dtype {
        DType::Bool => (", Bool", "&device".into()),
        _ => (if dtype.is_float() { "" } else { ", Int" }, format!("(&device, DType::{:?})", to_burn(dtype)?)),
    };
    let data = format!("TensorData::new(vec!{}, {shape:?})", elements(tensor, primitive(dtype)));
    Ok(format!("Tensor::<{}{kind}>::from_data({data}, {options})", shape.len()))
}
