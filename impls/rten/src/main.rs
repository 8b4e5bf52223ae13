//! The opdiff worker for rten.

#[path = "../../onnx/mod.rs"]
mod onnx;
mod runtime;
#[path = "../../rust_test/mod.rs"]
mod rust_test;
mod source;

use opdiff_onnx::Written;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Answer, Backend, Case, DType, Failure, Info, OpSupport, Support, catch_panic};
use serde_json::json;

use crate::runtime::{Runtime, Settings};

struct Rten(Runtime);

/// rten computes in `f32` alone, and has kernels for images and sequences but not for volumes.
fn support() -> Support {
    let mut support = Support::of(&[], &[DType::F32], false);
    support.integer_dtypes = Some(vec![DType::I64, DType::I32, DType::I8, DType::U8, DType::Bool]);
    let variants = json!({
        "optimization": ["all", "all", "off"], "prepack": ["off", "on"], "threads": [1, runtime::THREADS],
        "call": ["first", "first", "second"],
    });
    support.variants = serde_json::from_value(variants).expect("the variants are well formed");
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
        let support = onnx::narrow(support(), |case| self.0.run(&Written::new(case)?, Settings::of(case)));
        Info::new("rten", option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.28.0"), support).with_tests()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        // rten documents that it holds `int64` as `i32`, whether it is fed or a constant.
        let mut wide = case.inputs.iter().filter(|input| input.tensor.dtype() == DType::I64);
        if wide.any(|input| input.tensor.to_vec::<i64>().iter().any(|&value| i32::try_from(value).is_err())) {
            return Err(Failure::unsupported("integers beyond 32 bits"));
        }
        let (model, settings) = (Written::new(case)?, Settings::of(case));
        let as_written = Settings { optimizes: false, ..settings };
        let runs_as_written = || settings.optimizes && catch_panic(|| self.0.run(&model, as_written)).is_ok();
        onnx::unless_made_by_optimizer(self.0.run(&model, settings), runs_as_written)
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        source::test(plan)
    }
}

fn main() -> std::io::Result<()> {
    opdiff_oracle::serve(Rten(Runtime::new()))
}
