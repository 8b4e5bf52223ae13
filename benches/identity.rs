//! How well an accepted finding stands for its fault, and for no other.
//!
//! `cargo bench --bench identity -- [--seeds N] [--cases N] [--pairs N] [FILTER]`

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::Parser;
use opdiff::generate::{Generator, Options};
use opdiff::{Campaign, Event, Implementation, Judge, Known, Report};
use opdiff_planted::{Planted, faults, together};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MOST_NEW_AGAIN: f64 = 3.0;
const MOST_HIDDEN: f64 = 1.0;

/// Accepts each planted fault on one seed, and runs others with it, beside a second fault, and without it.
#[derive(Parser)]
struct Settings {
    /// The seed on which faults are accepted. It also picks the pairs.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The further seeds on which each fault must stay accepted.
    #[arg(long, default_value_t = 2)]
    seeds: u64,
    /// The cases of each run.
    #[arg(long, default_value_t = 2_000)]
    cases: u64,
    /// The most pairs of faults in one op.
    #[arg(long, default_value_t = 120)]
    pairs: usize,
    /// Only faults whose name holds this.
    #[arg(default_value = "")]
    filter: String,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

type Fault = &'static Planted;

/// Those behind a threshold of size would take hours here.
fn small_faults() -> impl Iterator<Item = Fault> {
    faults().iter().filter(|fault| !fault.needs_large_cases())
}

fn options(present: &[Fault]) -> Options {
    let mut options = Options::default();
    options.ops = vec![present[0].family.name().to_owned()];
    options.invalid = present.iter().any(|fault| fault.needs_invalid_cases());
    options
}

/// Whether the last of these faults makes some case fail with another answer than the others give it.
/// If not, there is nothing to hide: these cases miss it, or the first fault's kernel never calls its code.
fn shows(present: &[Fault], seed: u64, cases: u64) -> bool {
    let [mut with, mut without] =
        [present.len(), present.len() - 1].map(|count| together("", present[..count].iter().copied()));
    let info = with.info();
    let generator = Generator::new(&info.support, &options(present)).expect("a fault supports its family");
    (0..cases).flat_map(|number| generator.cases(seed, number)).any(|case| {
        let judge = Judge::new(&case, &info.arithmetic);
        let [with, without] = [&mut with, &mut without].map(|kernel| judge.verdict(&kernel.run(&case)).fault());
        with.is_some_and(|with| without.is_none_or(|without| without.to_string() != with.to_string()))
    })
}

/// A run on the family of a kernel with these faults. Each such kernel has the same name.
fn campaign(present: &[Fault], seed: u64, cases: u64) -> Campaign {
    let options = options(present);
    let present = present.to_vec();
    let kernel = Implementation::new(move || together("subject", present.iter().copied()));
    Campaign::new().implementation(kernel).options(options).seed(seed).cases(cases).jobs(1)
}

fn run(campaign: Campaign) -> Report {
    campaign.run().expect("a planted kernel starts")
}

/// The signature of the first finding that `known` does not accept.
fn first_new(campaign: Campaign, known: &Known) -> Option<String> {
    let stop = Arc::new(AtomicBool::new(false));
    let campaign = campaign.known(known.clone()).stop_on(stop.clone()).observe(move |event| {
        stop.fetch_or(matches!(event, Event::Found(finding) if finding.known.is_none()), Relaxed);
    });
    run(campaign).new_findings().next().map(|finding| finding.signature.clone())
}

/// What `opdiff accept --all` makes of a run.
fn accept_all(report: &Report) -> Known {
    let folder = tempfile::tempdir().expect("there is a folder for temporary files");
    let path = folder.path().join("opdiff.toml");
    report.findings.iter().for_each(|finding| _ = Known::accept(&path, finding, "planted").expect("it is written"));
    Known::read(path).unwrap_or_default()
}

/// Ordered pairs of faults that share an op.
fn pairs(chosen: &[Fault], settings: &Settings) -> Vec<(Fault, Fault)> {
    let mut by_op: BTreeMap<&str, Vec<(Fault, Fault)>> = BTreeMap::new();
    for (&first, second) in chosen.iter().flat_map(|first| small_faults().map(move |second| (first, second))) {
        let shared = first.ops().into_iter().find(|op| second.ops().contains(op) && first.name != second.name);
        shared.into_iter().for_each(|op| by_op.entry(op).or_default().push((first, second)));
    }
    let mut rng = fastrand::Rng::with_seed(settings.seed);
    by_op.into_values().flat_map(|all| rng.choose_multiple(all, settings.pairs)).collect()
}

/// Prints a rate, and says whether it is within its limit.
fn rate(what: &str, outcomes: &[bool], most: f64) -> bool {
    let count = outcomes.iter().filter(|&&is_bad| is_bad).count();
    let percent = 100.0 * count as f64 / outcomes.len().max(1) as f64;
    println!("{what}: {count} of {} runs, {percent:.1}% (at most {most}%)", outcomes.len());
    percent <= most
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    let chosen: Vec<Fault> = small_faults().filter(|fault| fault.name.contains(&settings.filter)).collect();
    let (mut accepted, mut new_again, mut findings) = (BTreeMap::new(), Vec::new(), 0);
    for &fault in &chosen {
        let report = run(campaign(&[fault], settings.seed, settings.cases));
        let signatures: Vec<&str> = report.findings.iter().map(|finding| finding.signature.as_str()).collect();
        let (known, signatures) = (accept_all(&report), signatures.join("; "));
        // A fault that this run missed was never accepted.
        for seed in (1..=settings.seeds).map(|step| settings.seed + step).filter(|_| !report.findings.is_empty()) {
            let new = first_new(campaign(&[fault], seed, settings.cases), &known);
            new.iter().for_each(|new| println!("new again: {} on seed {seed}: {new}\n  had {signatures}", fault.name));
            new_again.push(new.is_some());
        }
        findings += report.findings.len();
        accepted.insert(fault.name, (known, signatures));
    }

    let (seed, mut beside, mut in_place) = (settings.seed + 1, Vec::new(), Vec::new());
    for (first, second) in pairs(&chosen, &settings) {
        let (known, signatures) = &accepted[first.name];
        for (how, present, hidden) in
            [("beside", &[first, second][..], &mut beside), ("in place of", &[second], &mut in_place)]
        {
            if shows(present, seed, settings.cases) {
                hidden.push(first_new(campaign(present, seed, settings.cases), known).is_none());
                if hidden.ends_with(&[true]) {
                    println!("hidden: {} {how} {}\n  had {signatures}", second.name, first.name);
                }
            }
        }
    }

    println!("\n{} faults gave {findings} findings on seed {}", chosen.len(), settings.seed);
    let within = [
        rate("new again on another seed", &new_again, MOST_NEW_AGAIN),
        rate("a second fault hidden beside the accepted one", &beside, MOST_HIDDEN),
        rate("a second fault hidden in its place", &in_place, MOST_HIDDEN),
    ];
    if !chosen.is_empty() && within == [true; 3] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
