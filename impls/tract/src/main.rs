//! The opdiff worker for tract.

#[path = "../../onnx/mod.rs"]
mod onnx;
mod runtime;
#[path = "../../rust_test/mod.rs"]
mod rust_test;
mod source;

use opdiff_onnx::Written;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Answer, Arithmetic, Backend, Case, DType, Failure, Info, Judge, Support, Verdict, catch_panic};
use serde_json::json;

use crate::runtime::{Mode, Runtime};

struct Tract {
    runtime: Runtime,
    /// `None` tests both.
    mode: Option<Mode>,
}

/// tract's x86 matrix kernels set the processor to flush subnormals.
fn arithmetic() -> Arithmetic {
    let mut arithmetic = Arithmetic::default();
    arithmetic.flushes_subnormals = true;
    arithmetic
}

impl Tract {
    fn answer(&self, model: &Written, mode: Mode) -> Result<Answer, Failure> {
        catch_panic(|| self.runtime.run(model, mode))
    }
}

impl Backend for Tract {
    fn info(&self) -> Info {
        let mut support = Support::of(&[], &[DType::F32, DType::F64, DType::F16], false);
        support.integer_dtypes =
            Some(runtime::TYPES.iter().map(|pair| pair.0).filter(|dtype| !dtype.is_float()).collect());
        // With `border`, tract's cubic mode follows ONNX's reference code, and opdiff follows ONNX Runtime and PyTorch.
        let cubic = json!({"ranks": [4], "padding_mode": ["zeros", "reflection"]});
        let cubic_in_2d = json!({"any_of": [{"mode": ["linear", "nearest"]}, cubic]});
        support
            .ops
            .insert("grid_sample".into(), serde_json::from_value(cubic_in_2d).expect("the limit is well formed"));
        let support = onnx::narrow(support, |case| self.runtime.run(&Written::fixed(case)?, Mode::Plain));
        Info::new("tract", option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.23.2"), support)
            .with_arithmetic(arithmetic())
            .with_tests()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let model = Written::fixed(case)?;
        if let Some(mode) = self.mode {
            return self.answer(&model, mode);
        }
        let (plain, optimized) = (self.answer(&model, Mode::Plain), self.answer(&model, Mode::Optimized));
        // A case has one answer. It is the optimized one, unless that would hide a fault of the plain model.
        if plain != optimized {
            let judge = Judge::new(case, &arithmetic());
            let fails = |outcome| matches!(judge.verdict(outcome), Verdict::Fail(_));
            if fails(&plain) && !fails(&optimized) {
                return plain;
            }
        }
        optimized
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        source::test(plan, self.mode)
    }
}

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let mode = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => None,
        ["--mode", "plain"] => Some(Mode::Plain),
        ["--mode", "optimized"] => Some(Mode::Optimized),
        _ => {
            eprintln!("usage: opdiff-tract [--mode plain|optimized]");
            std::process::exit(2)
        }
    };
    opdiff_oracle::serve(Tract { runtime: Runtime::new(), mode })
}
