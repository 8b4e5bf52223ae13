//! Running a model on rten.

use std::cell::RefCell;
use std::sync::Arc;

use opdiff_onnx::Written;
use opdiff_oracle::{Answer, Case, DType, Element, Failure, Tensor};
use rten::{ModelOptions, RunOptions, ThreadPool, Value};
use rten_tensor::prelude::*;

use crate::onnx;

/// rten's errors are opaque but for their text. These are the words in which it refuses a feature on purpose.
const REFUSALS: &[&str] = &[
    "* operator not supported or not enabled",
    "error in attribute \"*\": unsupported value",
    "unsupported or duplicated attributes: *",
    "unsupported input type",
    "unsupported input or attribute value: *",
    "unsupported output: *",
    "conversion error for input *: expected tensor with type * but has type *",
];

/// The threads of a run that has several.
pub const THREADS: usize = 3;

/// A case's variant in rten's terms.
#[derive(Clone, Copy)]
pub struct Settings {
    pub optimizes: bool,
    pub prepacks: bool,
    pub threads: usize,
}

impl Settings {
    pub fn of(Case { variant, .. }: &Case) -> Self {
        let threads = if variant.number("threads") == Some(THREADS) { THREADS } else { 1 };
        Self { optimizes: !variant.is("optimization", "off"), prepacks: variant.is("prepack", "on"), threads }
    }
}

pub struct Runtime {
    loader: RefCell<ModelOptions>,
    /// With one thread, and with several.
    pools: [Arc<ThreadPool>; 2],
}

impl Runtime {
    pub fn new() -> Self {
        let pools = [1, THREADS].map(|threads| Arc::new(ThreadPool::with_num_threads(threads)));
        Self { loader: ModelOptions::with_all_ops().into(), pools }
    }

    pub fn run(&self, model: &Written, settings: Settings) -> Result<Answer, Failure> {
        let mut loader = self.loader.borrow_mut();
        loader.enable_optimization(settings.optimizes).prepack_weights(settings.prepacks);
        let (loaded, mut outputs) = (loader.load(model.bytes.clone()).map_err(failure)?, Vec::new());
        for feeds in onnx::calls(model) {
            let feeds = loaded.input_ids().iter().zip(feeds).map(|(&id, feed)| Ok((id, to_rten(feed.1)?.into())));
            let mut options = RunOptions::default();
            options.thread_pool = Some(self.pools[usize::from(settings.threads > 1)].clone());
            outputs = loaded
                .run(feeds.collect::<Result<_, Failure>>()?, loaded.output_ids(), Some(options))
                .map_err(failure)?;
        }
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
    if onnx::is_refusal(REFUSALS, cause) { Failure::unsupported(cause) } else { Failure::Error(text) }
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
        DType::I64 | DType::I32 | DType::Bool => convert::<i32>(tensor).into(),
        other => return Err(Failure::unsupported(format!("dtype {other}"))),
    })
}

fn from_rten<T: Element>(tensor: &rten_tensor::Tensor<T>) -> Tensor {
    Tensor::new(tensor.shape(), tensor.to_vec())
}
