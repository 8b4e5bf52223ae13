//! The opdiff worker for rten.

#[path = "../../onnx/mod.rs"]
mod onnx;
mod runtime;

use std::process::ExitCode;

use opdiff_oracle::{Answer, Backend, Case, DType, Failure, Info, Op, OpSupport, Support};
use serde_json::json;

use crate::onnx::Model;
use crate::runtime::Runtime;

struct Rten(Runtime);

/// rten computes in `f32` alone, and has kernels for images and sequences but not for volumes.
fn support() -> Support {
    let mut support = Support::of(Op::NAMES, &[DType::F32], false);
    support.integer_dtypes = Some(vec![DType::I64, DType::I32, DType::I8, DType::U8, DType::Bool]);
    let limits = [
        ("resize", json!({"ranks": [1, 2, 3, 4], "without": ["leading_axes"]})),
        ("pad", json!({"any_of": [{"mode": ["constant"]}, {"without": ["leading_axes"]}]})),
        ("max_pool", json!({"ranks": [3, 4]})),
        ("avg_pool", json!({"ranks": [3, 4]})),
        ("conv", json!({"ranks": [3, 4]})),
        ("conv_transpose", json!({"ranks": [3, 4]})),
        ("grid_sample", json!({"ranks": [4]})),
        ("dequantize", json!({"dtypes": ["f32"]})),
    ];
    for (op, limit) in limits {
        support
            .ops
            .insert(op.to_owned(), serde_json::from_value::<OpSupport>(limit).expect("the limit is well formed"));
    }
    support
}

impl Backend for Rten {
    fn info(&self) -> Info {
        let support = onnx::narrow(support(), |case| self.0.run(Model::of(case)?));
        Info::new("rten", option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.28.0"), support)
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        Ok(Answer::new(self.0.run(Model::of(case)?)?, Vec::new()))
    }
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    onnx::main(&args.iter().map(String::as_str).collect::<Vec<_>>(), "opdiff-rten", Rten(Runtime::new()))
}
