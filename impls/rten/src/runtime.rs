//! Running a model on rten.

use std::sync::Arc;

use opdiff_onnx::Written;
use opdiff_oracle::{Answer, DType, Element, Failure, Tensor};
use rten::{ModelOptions, RunOptions, ThreadPool, Value};
use rten_tensor::prelude::*;

/// rten's errors are opaque but for their text. These are the words in which it refuses a feature on purpose.
const REFUSALS: &[&str] = &["unsupported", "not supported", "not enabled", "conversion error for input"];

pub struct Runtime {
    loader: ModelOptions,
    threads: Arc<ThreadPool>,
}

impl Runtime {
    pub fn new() -> Self {
        // opdiff starts a worker for each core.
        Self { loader: ModelOptions::with_all_ops(), threads: Arc::new(ThreadPool::with_num_threads(1)) }
    }

    pub fn run(&self, model: Written) -> Result<Answer, Failure> {
        let loaded = self.loader.load(model.bytes).map_err(failure)?;
        let feeds =
            loaded.input_ids().iter().zip(&model.feeds).map(|(&id, feed)| Ok((id, to_rten(&feed.tensor)?.into())));
        let feeds = feeds.collect::<Result<_, Failure>>()?;
        let mut options = RunOptions::default();
        options.thread_pool = Some(self.threads.clone());
        let outputs = loaded.run(feeds, loaded.output_ids(), Some(options)).map_err(failure)?;
        let output = |(at, &dtype): (usize, &DType)| match (outputs.get(at), dtype) {
            (Some(Value::FloatTensor(output)), DType::F32) => Ok(from_rten(output)),
            (Some(Value::Int8Tensor(output)), DType::I8) => Ok(from_rten(output)),
            (Some(Value::UInt8Tensor(output)), DType::U8) => Ok(from_rten(output)),
            (Some(Value::Int32Tensor(output)), DType::I32 | DType::I64 | DType::Bool) => {
                Ok(from_rten(output).cast(dtype))
            }
            _ => Err(Failure::error(format!("the output is no tensor of {dtype}"))),
        };
        let mut outputs: Vec<Tensor> = model.dtypes.iter().enumerate().map(output).collect::<Result<_, _>>()?;
        Ok(Answer::new(outputs.remove(0), Vec::new()).with_more_outputs(outputs))
    }
}

fn failure(error: impl std::fmt::Display) -> Failure {
    // The cause gets a line of its own, apart from the shapes that follow it.
    let text = error.to_string().replacen(". Inputs were", "\nInputs were", 1);
    let cause = text.lines().next().unwrap_or_default();
    if REFUSALS.iter().any(|words| cause.to_lowercase().contains(words)) {
        Failure::unsupported(cause)
    } else {
        Failure::Error(text)
    }
}

/// rten takes `int64` and `bool` tensors as `i32`.
fn to_rten(tensor: &Tensor) -> Result<Value, Failure> {
    fn convert<T: Element>(tensor: &Tensor) -> rten_tensor::Tensor<T> {
        rten_tensor::Tensor::from_data(tensor.shape(), tensor.to_vec::<T>())
    }
    Ok(match tensor.dtype() {
        DType::F32 => convert::<f32>(tensor).into(),
        DType::I8 => convert::<i8>(tensor).into(),
        DType::U8 => convert::<u8>(tensor).into(),
        DType::I64 if tensor.to_vec::<i64>().iter().any(|&value| i32::try_from(value).is_err()) => {
            return Err(Failure::unsupported("integers beyond 32 bits"));
        }
        DType::I64 | DType::I32 | DType::Bool => convert::<i32>(tensor).into(),
        other => return Err(Failure::unsupported(format!("dtype {other}"))),
    })
}

fn from_rten<T: Element>(tensor: &rten_tensor::Tensor<T>) -> Tensor {
    Tensor::new(tensor.shape(), tensor.to_vec())
}
