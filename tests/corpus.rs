//! Replays `corpus/`, as one named test for each case.
//!
//! The built-in implementations must pass every case, those that frameworks fail included.

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use opdiff::{Campaign, Implementation, Outcome};

fn cases(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<PathBuf> =
        entries.flat_map(|path| if path.is_dir() { cases(&path) } else { vec![path] }).collect();
    found.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    found.sort();
    found
}

fn replay(path: PathBuf) -> Result<(), Failed> {
    let campaign = ["scalar", "simd"]
        .into_iter()
        .map(|name| Implementation::builtin(name).unwrap())
        .fold(Campaign::new(), Campaign::implementation);
    let report = campaign.replay(&[path])?;
    let passed = report.replayed.iter().all(|each| matches!(each.outcome, Outcome::Passed | Outcome::Rejected));
    if passed && !report.replayed.is_empty() { Ok(()) } else { Err(report.to_string().into()) }
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus = root.join("corpus");
    let trial = |path: PathBuf| {
        Trial::test(path.strip_prefix(&corpus).unwrap().with_extension("").to_string_lossy(), move || replay(path))
    };
    let mut trials: Vec<Trial> = cases(&corpus).into_iter().map(trial).collect();
    // The ONNX project's node tests are not ours to ship. Without them, this test shows as skipped.
    let onnx = root.join("../shared/cases/onnx");
    let missing = !onnx.is_dir();
    trials.push(Trial::test("onnx-node-tests", move || replay(onnx)).with_ignored_flag(missing));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
