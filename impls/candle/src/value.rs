//! A tensor, or the source code that gives one.

use candle_core::{DType, Tensor, WithDType};
use opdiff_oracle::half::{bf16, f16};
use opdiff_oracle::{self as oracle, Element};

use crate::device;
use crate::refusal::Result;
use crate::rows::Literal;
use crate::rows::attrs::refuse;
use crate::rust_test::{elements, primitive};

pub const FLOATS: [&str; 4] = ["f16", "bf16", "f32", "f64"];
/// The CPU's matmul has no bf16, and convolutions and cumsum are built on it.
pub const MATMUL_FLOATS: [&str; 3] = ["f16", "f32", "f64"];

#[derive(Clone)]
pub enum Value {
    /// The results of one call.
    Held(Vec<Tensor>),
    /// The shape is known only of a variable.
    Code { code: String, shape: Vec<usize> },
}

impl Value {
    pub fn shape(&self) -> &[usize] {
        match self {
            Value::Held(results) => results[0].dims(),
            Value::Code { shape, .. } => shape,
        }
    }

    pub fn rank(&self) -> usize {
        self.shape().len()
    }
}

/// What a call can be given.
pub trait Operand {
    type Held;
    /// `None` if it is source code.
    fn held(&self) -> Option<Self::Held>;
    fn code(&self) -> String;
}

impl Operand for Value {
    type Held = Tensor;

    fn held(&self) -> Option<Tensor> {
        if let Value::Held(results) = self { Some(results[0].clone()) } else { None }
    }

    fn code(&self) -> String {
        if let Value::Code { code, .. } = self { code.clone() } else { String::new() }
    }
}

impl Operand for Option<Value> {
    type Held = Option<Tensor>;

    fn held(&self) -> Option<Self::Held> {
        self.as_ref().map_or(Some(None), |value| value.held().map(Some))
    }

    fn code(&self) -> String {
        self.as_ref().map_or_else(|| "None".into(), |value| format!("Some({}.clone())", value.code()))
    }
}

impl Operand for Vec<Value> {
    type Held = Vec<Tensor>;

    fn held(&self) -> Option<Self::Held> {
        self.iter().map(Value::held).collect()
    }

    fn code(&self) -> String {
        format!("[{}]", self.iter().map(|value| format!("&{}", value.code())).collect::<Vec<_>>().join(", "))
    }
}

/// What a call can give.
pub trait Results {
    fn listed(self) -> Vec<Tensor>;
}

impl Results for Tensor {
    fn listed(self) -> Vec<Tensor> {
        vec![self]
    }
}

impl Results for (Tensor, Tensor) {
    fn listed(self) -> Vec<Tensor> {
        vec![self.0, self.1]
    }
}

impl Results for Vec<Tensor> {
    fn listed(self) -> Vec<Tensor> {
        self
    }
}

/// `call!(operands; parameters => expression)` evaluates the expression, or spells it if the operands are code.
macro_rules! call {
    ($($operand:ident),+ $(; $($parameter:ident $(= $value:expr)?),+)? => $body:expr) => {{
        use $crate::value::{Operand, Results, Value};
        $($($(let $parameter = $value;)?)+)?
        $crate::refusal::Result::<_>::Ok(if let ($(Some($operand),)+) = ($($operand.held(),)+) {
            Value::Held(Results::listed($body))
        } else {
            let variables = [
                $((stringify!($operand), $operand.code()),)+
                $($((stringify!($parameter), $crate::rows::Literal::literal(&$parameter)),)+)?
            ];
            Value::Code { code: $crate::rows::spelled(stringify!($body), &variables), shape: Vec::new() }
        })
    }};
}
pub(crate) use call;

impl Literal for DType {
    fn literal(&self) -> String {
        format!("DType::{self:?}")
    }
}

/// candle's 32-bit indices are unsigned, and its conditions are bytes.
pub fn dtype(dtype: oracle::DType) -> Result<DType> {
    Ok(match dtype {
        oracle::DType::F16 => DType::F16,
        oracle::DType::BF16 => DType::BF16,
        oracle::DType::F32 => DType::F32,
        oracle::DType::F64 => DType::F64,
        oracle::DType::I64 => DType::I64,
        oracle::DType::I32 | oracle::DType::U32 => DType::U32,
        oracle::DType::U8 | oracle::DType::Bool => DType::U8,
        other => return refuse(&format!("dtype {other}")),
    })
}

pub fn upload(tensor: &oracle::Tensor) -> Result<Value> {
    fn of<T: WithDType>(values: Vec<T>, tensor: &oracle::Tensor) -> Result<Value> {
        Ok(Value::Held(vec![Tensor::from_vec(values, tensor.shape(), &device::chosen().device)?]))
    }
    match dtype(tensor.dtype())? {
        DType::F16 => of(tensor.to_vec::<f16>(), tensor),
        DType::BF16 => of(tensor.to_vec::<bf16>(), tensor),
        DType::F32 => of(tensor.to_vec::<f32>(), tensor),
        DType::F64 => of(tensor.to_vec::<f64>(), tensor),
        DType::I64 => of(tensor.to_vec::<i64>(), tensor),
        DType::U32 => of(tensor.to_integers().into_iter().map(|index| index as u32).collect(), tensor),
        _ => of(tensor.to_vec::<u8>(), tensor),
    }
}

/// The code for what [`upload`] gives.
pub fn literal(tensor: &oracle::Tensor) -> Result<Value> {
    let (kind, cast) = match dtype(tensor.dtype())? {
        narrow @ (DType::F16 | DType::BF16) => ("f32", format!(".to_dtype({})?", narrow.literal())),
        unsigned @ (DType::U32 | DType::U8) => (unsigned.as_str(), String::new()),
        _ => (primitive(tensor.dtype()), String::new()),
    };
    let shape = tensor.shape().to_vec();
    let lengths = if shape.is_empty() { "()".into() } else { shape.literal() };
    Ok(Value::Code {
        code: format!("Tensor::from_vec(vec!{}, {lengths}, &{})?{cast}", elements(tensor, kind), device::chosen().code),
        shape,
    })
}

pub fn download(tensor: &Tensor) -> Result<oracle::Tensor> {
    fn of<T: WithDType + Element>(tensor: &Tensor) -> Result<oracle::Tensor> {
        Ok(oracle::Tensor::new(tensor.dims(), tensor.flatten_all()?.to_vec1::<T>()?))
    }
    match tensor.dtype() {
        DType::F16 => of::<f16>(tensor),
        DType::BF16 => of::<bf16>(tensor),
        DType::F32 => of::<f32>(tensor),
        DType::F64 => of::<f64>(tensor),
        DType::I64 => of::<i64>(tensor),
        DType::U32 => of::<u32>(tensor),
        DType::U8 => of::<u8>(tensor),
        other => refuse(&format!("a result of dtype {other:?}")),
    }
}
