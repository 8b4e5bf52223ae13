//! The opdiff worker for tract.

#[path = "../../onnx/mod.rs"]
mod onnx;
mod runtime;
#[path = "../../rust_test/mod.rs"]
mod rust_test;
mod source;

use opdiff_onnx::Written;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Answer, Arithmetic, Backend, Case, DType, Failure, Info, Support, catch_panic};
use serde_json::json;

use crate::runtime::{Mode, Runtime};

struct Tract {
    runtime: Runtime,
    /// The choices of the setting `optimization`.
    modes: &'static [&'static str],
}

impl Backend for Tract {
    fn info(&self) -> Info {
        // With `border`, tract's cubic mode follows ONNX's reference code, and opdiff follows ONNX Runtime and PyTorch.
        let cubic = json!({"ranks": [4], "padding_mode": ["zeros", "reflection"]});
        let integers: Vec<DType> = runtime::TYPES.iter().map(|pair| pair.0).filter(|dtype| !dtype.is_float()).collect();
        let support = Support::from_json(json!({
            "dtypes": ["f32", "f64", "f16"],
            "integer_dtypes": integers,
            "ops": {"grid_sample": {"any_of": [{"mode": ["linear", "nearest"]}, cubic]}},
            "variants": {"optimization": self.modes, "call": ["first", "first", "second"]},
        }));
        let support = support.expect("the limits are well formed");
        let support = onnx::narrow(support, |case| self.runtime.run(&Written::new(case)?, Mode::Plain));
        // tract's x86 matrix kernels set the processor to flush subnormals.
        let mut arithmetic = Arithmetic::default();
        arithmetic.flushes_subnormals = true;
        Info::new("tract", option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.23.12"), support)
            .with_arithmetic(arithmetic)
            .with_tests()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let (model, mode) = (Written::new(case)?, Mode::of(case));
        let runs_plain = || mode != Mode::Plain && catch_panic(|| self.runtime.run(&model, Mode::Plain)).is_ok();
        onnx::unless_made_by_optimizer(self.runtime.run(&model, mode), runs_plain)
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        source::test(plan)
    }
}

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let modes: &[&str] = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => &["all", "all", "declutter", "off"],
        ["--mode", "plain"] => &["off"],
        ["--mode", "optimized"] => &["all"],
        _ => {
            eprintln!("usage: opdiff-tract [--mode plain|optimized]");
            std::process::exit(2)
        }
    };
    opdiff_oracle::serve(Tract { runtime: Runtime::new(), modes })
}
