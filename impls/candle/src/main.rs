//! An opdiff worker for candle on the CPU.

mod attrs;
mod graph;
mod image;
mod ops;
mod refusal;
mod support;

use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Failure, Info, Width};

struct Candle;

impl Backend for Candle {
    fn info(&self) -> Info {
        let version = option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.11.1");
        Info::new("candle", version, support::support()).with_arithmetic(Arithmetic::ieee(Width::Tensor, Width::F64))
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        graph::run(case).map_err(refusal::classify)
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
