//! What a worker costs: generate, run and judge the same cases in this process and in another.
//!
//! `cargo bench --bench worker`. The program is its own worker.

use std::time::Instant;

use opdiff::generate::{Generator, Options};
use opdiff::worker::{Command, Worker};
use opdiff::{Backend, Case, Judge, Verdict};
use opdiff_scalar::Scalar;

const BATCH: u64 = 64;
const ROUNDS: usize = 3;

/// Cases a second.
fn rate(backend: &mut dyn Backend, generator: &Generator, count: u64) -> f64 {
    let arithmetic = backend.info().arithmetic;
    let (start, mut passed) = (Instant::now(), 0u32);
    for first in (0..count).step_by(BATCH as usize) {
        let cases: Vec<Case> = (first..first + BATCH).flat_map(|number| generator.cases(1, number)).collect();
        for (case, outcome) in cases.iter().zip(backend.run_batch(&cases.iter().collect::<Vec<_>>())) {
            passed += u32::from(matches!(Judge::new(case, &arithmetic).verdict(&outcome), Verdict::Pass(_)));
        }
    }
    f64::from(passed) / start.elapsed().as_secs_f64()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().any(|arg| arg == "--serve") {
        return Ok(opdiff::serve(Scalar)?);
    }
    let mut worker = Worker::spawn(&Command::program(vec![std::env::current_exe()?.into(), "--serve".into()]))?;
    println!("{:<10} {:>14} {:>14} {:>6}", "cases", "in process/s", "in a worker/s", "share");
    // The smaller a case, the more its messages weigh. Tiny views are the worst that a run can be.
    let rows =
        [("all", None, None, 1280), ("small", Some(8), None, 6400), ("tiny views", Some(3), Some("view"), 12_800)];
    for (name, max_len, family, count) in rows {
        let mut options = Options::default();
        options.max_len = max_len;
        options.ops.extend(family.map(String::from));
        let generator = Generator::new(&Scalar.info().support, &options)?;
        // The best of alternating rounds, so that other load on the machine favours neither.
        let (mut inside, mut outside) = (0f64, 0f64);
        for _ in 0..ROUNDS {
            inside = inside.max(rate(&mut Scalar, &generator, count));
            outside = outside.max(rate(&mut worker, &generator, count));
        }
        println!("{name:<10} {inside:>14.0} {outside:>14.0} {:>6.2}", outside / inside);
    }
    Ok(())
}
