//! An opdiff worker for candle.

#![allow(clippy::needless_question_mark, reason = "a call reads as it does in a test")]

mod device;
mod functions;
mod graph;
mod image;
mod layers;
mod moves;
#[cfg(feature = "recent")]
mod recent;
mod refusal;
#[path = "../../rows/mod.rs"]
mod rows;
#[path = "../../rust_test/mod.rs"]
mod rust_test;
mod source;
mod value;

use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Failure, Info, Width, json};

use crate::refusal::Result;
use crate::value::Value;

/// candle's rows need nothing but their operands.
type Context = ();

const TABLES: &[&[rows::Row]] = &[
    functions::ROWS,
    image::ROWS,
    layers::ROWS,
    moves::ROWS,
    #[cfg(feature = "recent")]
    recent::ROWS,
];

struct Candle;

impl Backend for Candle {
    fn info(&self) -> Info {
        let version = option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.11.1");
        let general = json!({
            "dtypes": value::FLOATS,
            "integer_dtypes": ["u8", "u32", "i64"],
            "backward": true,
            "also": ["integer_math"],
        });
        let mut support = rows::support(TABLES, general);
        // Only the CPU's kernels check indices, and take coordinates in f64.
        support.valid_only = !device::chosen().device.is_cpu();
        let coordinates = if support.valid_only { Width::F32 } else { Width::F64 };
        Info::new("candle", version, support)
            .with_arithmetic(Arithmetic::ieee(Width::Tensor, coordinates))
            .with_device(device::chosen().name)
            .with_tests()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        graph::run(TABLES, case).map_err(|stop| stop.0)
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        source::test(TABLES, plan).map(|file| vec![file]).map_err(|stop| stop.0)
    }
}

fn main() -> std::io::Result<()> {
    // opdiff starts one worker for each job, so a thread pool in each would only contend.
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("RAYON_NUM_THREADS", "1") };
    }
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    match &args[..] {
        [] => Ok(()),
        [flag, name] if flag == "--device" => device::choose(name),
        _ => Err("usage: opdiff-candle [--device cpu|cuda|metal]".into()),
    }
    .map_err(std::io::Error::other)?;
    opdiff_oracle::serve(Candle)
}
