//! Replays `corpus/`, as one named test for each case.
//!
//! The built-in implementations must pass every case, those that frameworks fail included.

#[cfg(feature = "wgpu")]
mod gpu;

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

/// All in one test, since opening a device and compiling its shader takes far longer than a case.
#[cfg(feature = "wgpu")]
fn replay_on_wgpu(folders: &[PathBuf]) -> Result<(), Failed> {
    let report = Campaign::new().implementation(Implementation::builtin("wgpu")?).replay(folders)?;
    let support = &report.impls[0].support;
    let takes = |path: &PathBuf| opdiff::CaseFile::read(path).is_ok_and(|file| support.check(&file.case).is_ok());
    let taken = folders.iter().flat_map(|folder| cases(folder)).filter(takes).count();
    let passed = report.replayed.iter().filter(|each| matches!(each.outcome, Outcome::Passed | Outcome::Rejected));
    if taken > 0 && passed.count() == taken { Ok(()) } else { Err(report.to_string().into()) }
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus = root.join("corpus");
    let trial = |path: PathBuf| {
        Trial::test(path.strip_prefix(&corpus).unwrap().with_extension("").to_string_lossy(), move || replay(path))
    };
    #[cfg_attr(not(feature = "wgpu"), expect(unused_mut))]
    let mut trials: Vec<Trial> = cases(&corpus).into_iter().map(trial).collect();
    #[cfg(feature = "wgpu")]
    trials.push(Trial::test("wgpu", move || replay_on_wgpu(&[corpus])).with_ignored_flag(gpu::is_skipped()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
