//! What batching gives `wgpu`: the same cases one at a time, and in a campaign's batches.
//!
//! `ci/with cargo bench --features wgpu --bench gpu`.

use std::time::Instant;

use opdiff::generate::{Generator, Options};
use opdiff::{Answer, Backend, Campaign, Case, Failure, Implementation, Info};
use opdiff_wgpu::Wgpu;

const CASES: u64 = 1000;
/// A campaign's largest.
const BATCH: usize = 256;
/// The two ways take turns, so that other load on the machine meets both. The best round counts.
const ROUNDS: usize = 2;

/// Keeps the trait's own `run_batch`, which runs one case after the other.
struct OneAtATime(Wgpu);

impl Backend for OneAtATime {
    fn info(&self) -> Info {
        self.0.info()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.0.run(case)
    }
}

fn kernels(mut backend: impl Backend, cases: &[&Case]) -> f64 {
    let start = Instant::now();
    assert!(cases.chunks(BATCH).flat_map(|batch| backend.run_batch(batch)).all(|outcome| outcome.is_ok()));
    cases.len() as f64 / start.elapsed().as_secs_f64()
}

fn whole_path(implementation: Implementation, options: &Options) -> f64 {
    let campaign = Campaign::new().implementation(implementation).options(options.clone());
    let report = campaign.seed(0).cases(CASES).jobs(1).run().unwrap();
    report.assert_clean();
    report.impls[0].checked as f64 / report.seconds
}

fn row(cases: &str, timed: &str, round: impl Fn() -> [f64; 2]) {
    let best = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a.max(c), b.max(d)];
    let [single, batched] = (0..ROUNDS).map(|_| round()).fold([0.0; 2], best);
    println!("| {cases} | {timed} | {single:.0} | {batched:.0} | {:.1}× |", batched / single);
}

fn main() {
    let gpu = match Wgpu::open(std::env::var("WGPU_ADAPTER_NAME").ok().as_deref()) {
        Ok(gpu) => gpu,
        Err(why) => return println!("skipped: {why}"),
    };
    println!("Cases a second on {}\n", gpu.info().device);
    println!("| cases | timed | one at a time | batched | ratio |\n| --- | --- | --- | --- | --- |");
    let mut small = Options::default();
    (small.ops, small.rank, small.max_len, small.max_nodes) = (vec!["resize".into()], Some(4), Some(8), Some(1));
    for (name, options) in
        [("all ops and dtypes, with graphs", Options::default()), ("resize, rank 4, lengths 1 to 8", small)]
    {
        let generator = Generator::new(&gpu.info().support, &options).unwrap();
        let cases: Vec<Case> = (0..CASES).flat_map(|number| generator.cases(0, number)).collect();
        let cases: Vec<&Case> = cases.iter().collect();
        row(name, "the kernels", || [kernels(OneAtATime(gpu.clone()), &cases), kernels(gpu.clone(), &cases)]);
        row(name, "the whole path", || {
            let (single, batched) = (gpu.clone(), gpu.clone());
            [Implementation::new(move || OneAtATime(single.clone())), Implementation::new(move || batched.clone())]
                .map(|implementation| whole_path(implementation, &options))
        });
    }
}
