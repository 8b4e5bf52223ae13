//! Checked cases a second on one core, beside the PyTorch loop that a kernel author would write.
//!
//! `ci/with cargo bench --bench throughput`. `OPDIFF_TORCH_PYTHON` names an interpreter that has torch.

use std::process::Command;
use std::time::Duration;

use opdiff::generate::Options;
use opdiff::{Answer, Backend, Campaign, Case, DType, Failure, Implementation, Info, Support, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SECONDS: u64 = 3;

/// An implementation that takes only what the PyTorch loop draws.
struct Narrowed<B>(B);

impl<B: Backend> Backend for Narrowed<B> {
    fn info(&self) -> Info {
        let resize = json!({
            "axes": [[2, 3]], "scales": [], "mode": ["nearest", "linear", "cubic"], "antialias": [0], "exclude_outside": [0],
            "cubic_coeff_a": [-0.75], "keep_aspect_ratio_policy": ["stretch"], "with": ["backward"], "without": ["empty", "nonfinite"],
            "coordinate_transformation_mode": ["half_pixel", "asymmetric", "align_corners"],
        });
        let mut info = self.0.info();
        info.support =
            Support::from_json(json!({"dtypes": ["f32"], "backward": true, "ops": {"resize": resize}})).unwrap();
        info
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.0.run(case)
    }
}

/// Cases a second, and elements a case.
fn measure(implementation: Implementation, options: &Options) -> (f64, u64) {
    let campaign = Campaign::new().implementation(implementation).options(options.clone()).seed(0).jobs(1);
    let report = campaign.time(Duration::from_secs(SECONDS)).run().unwrap();
    report.assert_clean();
    let checked = &report.impls[0];
    (checked.checked as f64 / report.seconds, checked.elements / checked.checked)
}

fn torch_loop() -> Option<f64> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/baselines/torch_loop.py");
    let output =
        Command::new(std::env::var_os("OPDIFF_TORCH_PYTHON")?).args([script, &SECONDS.to_string()]).output().ok()?;
    String::from_utf8(output.stdout).ok()?.trim().parse().ok()
}

fn main() {
    let mut small = Options::default();
    (small.ops, small.dtypes) = (vec!["resize".into()], vec![DType::F32]);
    (small.rank, small.max_len, small.max_nodes) = (Some(4), Some(8), Some(1));
    let baseline = torch_loop();
    println!(
        "| cases | checked by | cases a second | elements a case | against the PyTorch loop |\n| --- | --- | --- | --- | --- |"
    );
    println!(
        "| the loop's | the PyTorch loop | {} | 820 | 1× |",
        baseline.map_or_else(|| "skipped: no torch".into(), |rate| format!("{rate:.0}"))
    );
    let simd = || Implementation::new(opdiff_simd::Simd::default);
    for (cases, name, implementation, options) in [
        ("the loop's", "simd", Implementation::new(|| Narrowed(opdiff_simd::Simd::default())), &small),
        ("the loop's", "scalar", Implementation::new(|| Narrowed(opdiff_scalar::Scalar)), &small),
        ("the same sizes, all resize options", "simd", simd(), &small),
        ("all ops and dtypes, with graphs", "simd", simd(), &Options::default()),
    ] {
        let (rate, elements) = measure(implementation, options);
        let ratio = baseline
            .filter(|_| *options == small)
            .map_or_else(String::new, |baseline| format!("{:.1}×", rate / baseline));
        println!("| {cases} | {name} | {rate:.0} | {elements} | {ratio} |");
    }
}
