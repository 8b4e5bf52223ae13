//! How soon `cargo fuzz` finds a fault behind a rare branch, beside how soon `run` does. Each has one thread.
//!
//! `ci/with cargo bench --bench guided`

mod kernels;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use opdiff::{Campaign, Event, Implementation};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SEEDS: u64 = 5;
const LIMIT: Duration = Duration::from_secs(30);

fn build_target() -> PathBuf {
    let (target_dir, rustc) = (Path::new(ROOT).join("target/guided"), Command::new("rustc").arg("-vV").output());
    let mut build = Command::new("cargo");
    build.args(["fuzz", "build", "-O", "-s", "none", "--fuzz-dir", "benches/guided/fuzz", "--target-dir"]);
    build.arg(&target_dir).current_dir(ROOT).env("RUSTC_WRAPPER", format!("{ROOT}/fuzz/kernel-coverage"));
    assert!(build.status().unwrap().success(), "the fuzz target was not built");
    let version = String::from_utf8(rustc.unwrap().stdout).unwrap();
    target_dir.join(version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap()).join("release/guided")
}

/// The time includes starting the process and shrinking the case.
fn time_of_fuzz(target: &Path, kernel: &str, seed: u64) -> Option<Duration> {
    let (place, start) = (tempfile::tempdir().unwrap(), Instant::now());
    let flags = ["-use_counters=0".into(), format!("-seed={seed}"), format!("-max_total_time={}", LIMIT.as_secs())];
    let ended = Command::new(target).args(flags).env("KERNEL", kernel).current_dir(&place).output().unwrap();
    let log = String::from_utf8_lossy(&ended.stderr);
    let has_found = log.contains("DEDUP_TOKEN");
    assert!(has_found || ended.status.success(), "{log}");
    has_found.then(|| start.elapsed())
}

fn time_of_run(kernel: &'static str, seed: u64) -> Option<Duration> {
    let (start, found, stop) = (Instant::now(), Arc::new(OnceLock::new()), Arc::new(AtomicBool::new(false)));
    let campaign = Campaign::new().implementation(Implementation::new(move || kernels::kernel(kernel)));
    let (campaign, noted) =
        (campaign.seed(seed).jobs(1).time(LIMIT).shrink(false).stop_on(stop.clone()), found.clone());
    let note = move |event: Event| {
        if let Event::Found(_) = event {
            noted.get_or_init(|| start.elapsed());
            stop.store(true, Relaxed);
        }
    };
    campaign.observe(note).run().unwrap();
    found.get().copied()
}

fn summary(time_of: impl Fn(u64) -> Option<Duration>) -> String {
    let mut times: Vec<Duration> = (1..=SEEDS).filter_map(time_of).collect();
    times.sort();
    let median = times.get(SEEDS as usize / 2).map_or(format!("over {LIMIT:?}"), |time| format!("{time:.2?}"));
    format!("{} of {SEEDS} | {median}", times.len())
}

fn main() {
    let target = build_target();
    println!(
        "| the fault needs | `run` found | median | `cargo fuzz` found | median |\n| --- |{}",
        " ---: |".repeat(4)
    );
    for (kernel, needs) in kernels::FAULTS {
        let run = summary(|seed| time_of_run(kernel, seed));
        println!("| {needs} | {run} | {} |", summary(|seed| time_of_fuzz(&target, kernel, seed)));
    }
}
