//! The table of the planted faults.

use opdiff_planted::Planted;

use crate::baseline::{Suite, TOLERANCES};
use crate::clock::timed;
use crate::{Settings, search};

/// More findings than these for one fault are listed.
const MOST_FINDINGS: usize = 3;
const MISS: [f64; 5] = [f64::INFINITY; 5];

/// The median and the maximum of some figures.
#[derive(Clone, Copy)]
struct Spread {
    median: f64,
    most: f64,
}

impl Spread {
    fn of(figures: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = figures.collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        Self { median: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]), most: sorted[last] }
    }
}

/// Cases and milliseconds to the first failure, the milliseconds from there to its finding, the input elements of
/// its minimized case, and the findings. A miss counts as infinite.
fn measure(fault: &'static Planted, seed: u64, &Settings { cases, no_shrink, .. }: &Settings) -> [f64; 5] {
    let (Some(first), searching) = timed(|| search::cases_to_first_failure(fault, seed)) else { return MISS };
    if no_shrink {
        return [first as f64, searching.as_secs_f64() * 1e3, 0.0, 0.0, 0.0];
    }
    let shrinking = timed(|| search::findings(fault, seed, first)).1.saturating_sub(searching);
    let [searching, shrinking] = [searching, shrinking].map(|time| time.as_secs_f64() * 1e3);
    let findings = search::findings(fault, seed, if fault.needs_large_cases() { first } else { cases.max(first) });
    if findings.len() > MOST_FINDINGS {
        let signatures: Vec<&str> = findings.iter().map(|finding| finding.signature.as_str()).collect();
        eprintln!("{} on seed {seed} gave\n  {}", fault.name, signatures.join("\n  "));
    }
    let Some(earliest) = findings.iter().min_by_key(|finding| finding.first_case) else { return MISS };
    [first as f64, searching, shrinking, earliest.case.case.input_elements() as f64, findings.len() as f64]
}

fn columns(name: &str, spreads: [Spread; 5]) -> String {
    let [cases, time, shrinking, size, findings] = spreads;
    format!(
        "{name:<34} {:>6.0} {:>5} {:>7.1} {:>7.1} {:>6.0} {:>6.0} {:>6} {:>5} {:>6} {:>3}",
        cases.median,
        cases.most,
        time.median,
        time.most,
        shrinking.median,
        shrinking.most,
        size.median,
        size.most,
        findings.median,
        findings.most
    )
}

/// Prints the table, and tells whether every fault was found on every seed.
pub fn report(faults: &[&'static Planted], settings: &Settings) -> bool {
    let onnx = Suite::onnx();
    println!(
        "Planted faults: the median and the most over {} seeds. On the right, other ways to test.",
        settings.seeds
    );
    println!(
        "{:<34} {:>12} {:>15} {:>13} {:>12} {:>10}  ONNX   PyTorch burn",
        "fault", "cases", "ms", "ms to shrink", "elements", "findings"
    );
    let (mut rows, mut baselines) = (Vec::new(), Vec::new());
    for family in faults.chunk_by(|a, b| a.family == b.family) {
        let uniform = Suite::uniform(family[0].family, settings.cases);
        for &fault in family {
            let runs: Vec<[f64; 5]> = (0..settings.seeds).map(|seed| measure(fault, seed, settings)).collect();
            let row = [0, 1, 2, 3, 4].map(|at| Spread::of(runs.iter().map(|run| run[at])));
            let [torch, burn] = TOLERANCES.map(|tolerance| uniform.as_ref().map(|suite| suite.finds(fault, tolerance)));
            let found = [onnx.as_ref().and_then(|suite| suite.finds_as_onnx(fault)), torch, burn];
            let [fixed, torch, burn] =
                found.map(|found| found.map_or("-", |found| if found { "found" } else { "missed" }));
            println!("{}  {fixed:<6} {torch:<7} {burn}", columns(fault.name, row));
            rows.push(row);
            baselines.push(found);
        }
    }
    let overall = |at: usize| Spread {
        median: Spread::of(rows.iter().map(|row| row[at].median)).median,
        most: Spread::of(rows.iter().map(|row| row[at].most)).most,
    };
    println!("{}\n", columns("all", [0, 1, 2, 3, 4].map(overall)));
    let found = rows.iter().filter(|row| row[0].most.is_finite()).count();
    let quick = rows.iter().filter(|row| row[0].median <= 200.0).count();
    println!("opdiff: {found} of {} found on every seed, {quick} with a median within 200 cases", rows.len());
    for (at, way) in ["ONNX's node tests", "uniform, PyTorch's tolerance", "uniform, burn's 0.5%"].iter().enumerate() {
        let tried: Vec<bool> = baselines.iter().filter_map(|found| found[at]).collect();
        match tried.iter().filter(|&&found| found).count() {
            _ if at == 0 && onnx.is_none() => println!("{way}: skipped, OPDIFF_NODE_TESTS names no folder"),
            found => println!("{way}: {found} of {} found", tried.len()),
        }
    }
    println!();
    found == rows.len()
}
