//! Checked cases a second, beside the loops that a kernel author would write.
//!
//! `ci/with cargo bench --bench throughput`. `OPDIFF_TORCH_PYTHON` names an interpreter that has torch, and
//! `python3` is one with onnxruntime and Hypothesis.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use opdiff::generate::Options;
use opdiff::worker::{self, Worker};
use opdiff::{Answer, Backend, Campaign, Case, DType, Failure, Implementation, Info, Report, Support, json};
use opdiff_simd::Simd;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SECONDS: u64 = 2;
/// Each figure is the best of these. The sides of a ratio take turns, so that other load favours neither.
const ROUNDS: usize = 3;

/// The ops beside `resize` that the PyTorch loop draws, with the rank of their data.
const LAYERS: [(&str, usize); 3] = [("layer_norm", 3), ("attention", 4), ("matmul", 3)];

/// An implementation that takes only what the baselines draw of one op.
struct Narrowed<B>(&'static str, B);

impl<B: Backend> Backend for Narrowed<B> {
    fn info(&self) -> Info {
        let (op, mut info) = (self.0, self.1.info());
        let backward = info.support.backward;
        let mut narrowed = match op {
            "resize" => json!({
                "axes": [[2, 3]], "scales": [], "mode": ["nearest", "linear", "cubic"], "antialias": [0],
                "exclude_outside": [0], "cubic_coeff_a": [-0.75], "keep_aspect_ratio_policy": ["stretch"],
                "coordinate_transformation_mode": ["half_pixel", "asymmetric", "align_corners"],
            }),
            "layer_norm" => json!({"axis": [-1]}),
            "attention" => json!({"softcap": [0.0], "left_window_size": [-1], "right_window_size": [-1]}),
            _ => json!({}),
        };
        // A float mask holds −∞.
        narrowed["without"] = if op == "attention" { json!(["empty"]) } else { json!(["empty", "nonfinite"]) };
        narrowed["with"] = json!(backward.then_some("backward").as_slice());
        info.support =
            Support::from_json(json!({"dtypes": ["f32"], "backward": backward, "ops": {op: narrowed}})).unwrap();
        info
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.1.run(case)
    }

    fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        self.1.run_batch(cases)
    }
}

fn run(implementation: &Implementation, options: &Options, jobs: usize) -> Option<Report> {
    let campaign = Campaign::new().implementation(implementation.clone()).options(options.clone()).seed(0).jobs(jobs);
    campaign.time(Duration::from_secs(SECONDS)).run().ok()
}

fn rate(report: Report) -> f64 {
    report.impls[0].checked as f64 / report.seconds
}

/// The rate of a built-in implementation, in which nothing may be found.
fn clean_rate(implementation: &Implementation, options: &Options, jobs: usize) -> Option<f64> {
    run(implementation, options, jobs).inspect(Report::assert_clean).map(rate)
}

fn baseline(python: Option<OsString>, script: &str, args: &[&str]) -> Option<f64> {
    let script = format!("{ROOT}/benches/baselines/{script}");
    let output = Command::new(python?).args([script, SECONDS.to_string()]).args(args).output().ok()?;
    String::from_utf8(output.stdout).ok()?.trim().parse().ok()
}

/// Prints a row for each way, with its ratio to the first.
fn compare(ways: &[(&str, &dyn Fn() -> Option<f64>)]) {
    let mut best: Vec<Option<f64>> = vec![None; ways.len()];
    for (at, (_, way)) in (0..ROUNDS).flat_map(|_| ways.iter().enumerate()) {
        best[at] = way().map(|rate| rate.max(best[at].unwrap_or(0.0)));
    }
    for ((name, _), rate) in ways.iter().zip(&best) {
        let ratio = rate.zip(best[0]).map_or_else(String::new, |(rate, first)| format!("{:.1}×", rate / first));
        println!("| {name} | {} | {ratio} |", rate.map_or_else(|| "skipped".into(), |rate| format!("{rate:.0}")));
    }
}

/// Keeps this thread, and the processes that it starts, on the core that it is on.
#[cfg(target_os = "linux")]
fn stay_on_one_core() {
    // SAFETY: all zeros is an empty `cpu_set_t`, and each call gets a live one with its size.
    let status = unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    assert_eq!(status, 0, "this thread cannot be tied to a core");
}

#[cfg(not(target_os = "linux"))]
fn stay_on_one_core() {
    println!("A worker may use a second core here.");
}

/// The time from starting the command until it has checked one case and ended.
fn time_to_first_case() -> Duration {
    let (out, start) = (tempfile::tempdir().unwrap(), Instant::now());
    let mut command = Command::new(env!("CARGO_BIN_EXE_opdiff"));
    command.args(["run", "--seed", "0", "--cases", "1", "--out"]).arg(out.path());
    assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    start.elapsed()
}

fn small_cases(op: &str, rank: usize) -> Options {
    let mut options = Options::default();
    (options.ops, options.dtypes) = (vec![op.into()], vec![DType::F32]);
    (options.rank, options.max_len, options.max_nodes) = (Some(rank), Some(8), Some(1));
    options
}

fn main() {
    let (all, small) = (Options::default(), small_cases("resize", 4));
    let simd = Implementation::new(Simd::default);
    let first_case = (0..ROUNDS).map(|_| time_to_first_case()).max().unwrap();
    println!("`opdiff run --cases 1` takes {first_case:.0?} from start to end.\n");
    println!("| checked by | cases a second | ratio |\n| --- | ---: | ---: |");
    compare(&[
        ("all ops on `simd`, one job", &|| clean_rate(&simd, &all, 1)),
        ("the same, two jobs", &|| clean_rate(&simd, &all, 2)),
    ]);

    stay_on_one_core();
    let torch = |op| baseline(std::env::var_os("OPDIFF_TORCH_PYTHON"), "torch_loop.py", &[op]);
    let narrowed_simd = |op| Implementation::new(move || Narrowed(op, Simd::default()));
    let narrowed_scalar = Implementation::new(|| Narrowed("resize", opdiff_scalar::Scalar));
    compare(&[
        ("the PyTorch loop on `resize`", &|| torch("resize")),
        ("its cases on `simd`", &|| clean_rate(&narrowed_simd("resize"), &small, 1)),
        ("its cases on `scalar`", &|| clean_rate(&narrowed_scalar, &small, 1)),
        ("its sizes with all resize options, on `simd`", &|| clean_rate(&simd, &small, 1)),
    ]);
    for (op, rank) in LAYERS {
        compare(&[
            (&format!("the PyTorch loop on `{op}`"), &|| torch(op)),
            ("its cases on `simd`", &|| clean_rate(&narrowed_simd(op), &small_cases(op, rank), 1)),
        ]);
    }
    let words = ["env", &format!("PYTHONPATH={ROOT}/impls/python"), "python3", "-m", "opdiff.adapters", "onnxruntime"];
    let command = worker::Command::program(words.map(OsString::from).to_vec());
    let onnxruntime =
        Implementation::fallible(move || Worker::spawn(&command).map(|worker| Narrowed("resize", worker)));
    // It has faults, and the baseline does not shrink. So the rate is taken after they have been found.
    let steady = || {
        let (marks, start) = (std::sync::Arc::new(std::sync::Mutex::new(Vec::new())), Instant::now());
        let noted = marks.clone();
        let campaign = Campaign::new().implementation(onnxruntime.clone()).options(small.clone()).seed(0).jobs(1);
        let note = move |event: opdiff::Event| {
            if let opdiff::Event::Progress(report) = event {
                noted.lock().unwrap().push((start.elapsed().as_secs_f64(), report.cases as f64));
            }
        };
        campaign.observe(note).cases(20_000).run().ok()?;
        let marks = marks.lock().unwrap();
        let (half, end) = (marks.iter().find(|mark| mark.1 >= 10_000.0)?, marks.last()?);
        Some((end.1 - half.1) / (end.0 - half.0))
    };
    compare(&[
        ("the Hypothesis loop on ONNX Runtime", &|| baseline(Some("python3".into()), "hypothesis_loop.py", &[])),
        ("its cases on the `onnxruntime` worker", &steady),
    ]);
}
