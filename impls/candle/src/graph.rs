//! Running a case on candle's tensors and autograd.

use candle_core::{DType, Device, Error, Result, Tensor, Var, WithDType};
use opdiff_oracle::half::{bf16, f16};
use opdiff_oracle::{self as oracle, Answer, Case, Element};

use crate::refusal::refuse;

/// Each input, and the result of each node.
pub fn values(case: &Case) -> Result<Vec<Tensor>> {
    let mut values = Vec::with_capacity(case.inputs.len() + case.nodes.len());
    for input in &case.inputs {
        let tensor = upload(&input.tensor)?;
        let tracked = input.grad && case.upstream.is_some();
        values.push(if tracked { Var::from_tensor(&tensor)?.into_inner() } else { tensor });
    }
    for node in &case.nodes {
        let args: Option<Vec<&Tensor>> = node.args.iter().map(|&arg| values.get(arg)).collect();
        let args = args.ok_or_else(|| Error::Msg("an operand is not computed before its user".into()))?;
        values.push(crate::ops::apply(&node.op, &args)?);
    }
    Ok(values)
}

/// The output of `case` and, if it has an upstream gradient, the gradients.
pub fn run(case: &Case) -> Result<Answer> {
    let values = values(case)?;
    let output = values.last().ok_or_else(|| Error::Msg("the case is empty".into()))?;
    let mut grads = Vec::new();
    // With a wrong shape there is no backward pass to run, and the shape is the finding.
    if let Some(upstream) = case.upstream.as_ref().filter(|upstream| upstream.shape() == output.dims()) {
        // `backward` starts from ones, so the product hands the output exactly `upstream`.
        let store = output.mul(&upload(upstream)?)?.backward()?;
        for (input, value) in case.inputs.iter().zip(&values) {
            grads.push(store.get(value).filter(|_| input.grad).map(download).transpose()?);
        }
    }
    Ok(Answer::new(download(output)?, grads))
}

/// candle's dtype for a float dtype.
pub fn float_dtype(dtype: oracle::DType) -> Result<DType> {
    match dtype {
        oracle::DType::F16 => Ok(DType::F16),
        oracle::DType::BF16 => Ok(DType::BF16),
        oracle::DType::F32 => Ok(DType::F32),
        oracle::DType::F64 => Ok(DType::F64),
        other => candle_core::bail!("{other} is no float dtype"),
    }
}

fn upload(tensor: &oracle::Tensor) -> Result<Tensor> {
    fn of<T: WithDType>(values: Vec<T>, tensor: &oracle::Tensor) -> Result<Tensor> {
        Tensor::from_vec(values, tensor.shape(), &Device::Cpu)
    }
    match tensor.dtype() {
        oracle::DType::F16 => of(tensor.to_vec::<f16>(), tensor),
        oracle::DType::BF16 => of(tensor.to_vec::<bf16>(), tensor),
        oracle::DType::F32 => of(tensor.to_vec::<f32>(), tensor),
        oracle::DType::F64 => of(tensor.to_vec::<f64>(), tensor),
        oracle::DType::I64 => of(tensor.to_vec::<i64>(), tensor),
        // candle's 32-bit indices are unsigned, and its conditions are bytes.
        oracle::DType::I32 => of(tensor.to_vec::<i32>().into_iter().map(|index| index as u32).collect(), tensor),
        oracle::DType::U8 | oracle::DType::Bool => of(tensor.to_vec::<u8>(), tensor),
        other => refuse(&format!("dtype {other}")),
    }
}

fn download(tensor: &Tensor) -> Result<oracle::Tensor> {
    fn of<T: WithDType + Element>(tensor: &Tensor) -> Result<oracle::Tensor> {
        Ok(oracle::Tensor::new(tensor.dims(), tensor.flatten_all()?.to_vec1::<T>()?))
    }
    match tensor.dtype() {
        DType::F16 => of::<f16>(tensor),
        DType::BF16 => of::<bf16>(tensor),
        DType::F32 => of::<f32>(tensor),
        DType::F64 => of::<f64>(tensor),
        DType::I64 => of::<i64>(tensor),
        DType::U8 => of::<u8>(tensor),
        other => refuse(&format!("a result of dtype {other:?}")),
    }
}
