//! An opdiff worker for candle on the CPU.

mod attrs;
mod graph;
mod image;
#[path = "../../rust_test/operands.rs"]
mod operands;
mod ops;
mod refusal;
#[path = "../../rust_test/mod.rs"]
mod rust_test;
mod source;
mod support;

use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Failure, Info, Width};

struct Candle;

impl Backend for Candle {
    fn info(&self) -> Info {
        let version = option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.11.1");
        Info::new("candle", version, support::support())
            .with_arithmetic(Arithmetic::ieee(Width::Tensor, Width::F64))
            .with_tests()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        graph::run(case).map_err(refusal::classify)
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        source::test(plan).map(|file| vec![file]).map_err(refusal::classify)
    }
}

fn main() -> std::io::Result<()> {
    // opdiff starts one worker for each job, so a thread pool in each would only contend.
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("RAYON_NUM_THREADS", "1") };
    }
    opdiff_oracle::serve(Candle)
}
