//! The tables of the sound variants.

use opdiff::Family;
use opdiff_planted::Planted;

use crate::Settings;
use crate::baseline::Suite;
use crate::soundness::{Soundness, families};

const ALARMS_SHOWN: usize = 3;

fn columns(name: &str, measured: &Soundness) -> String {
    let (alarms, not_judged) = (measured.false_alarms.len(), 100.0 * measured.share_not_judged());
    format!("{name:<20} {alarms:>6} {:>6} {not_judged:>9.3}% {:>11.3}", measured.ties, measured.tally.worst)
}

/// Prints the tables, and tells whether there was no false alarm.
pub fn report(variants: &[&Planted], settings: &Settings) -> bool {
    let groups: Vec<Option<Family>> = families().map(Some).chain([None]).collect();
    let share = settings.sound_cases.div_ceil(variants.len() as u64);
    let suites: Vec<Suite> = families().filter_map(|family| Suite::uniform(family, settings.cases)).collect();
    let mut by_group = vec![Soundness::default(); groups.len()];
    println!(
        "Sound variants: {share} cases each, over their families and mixed. On the right, uniform cases that fail."
    );
    println!("{:<20} alarms   ties not judged error/bound  PyTorch     burn", "variant");
    for variant in variants {
        // Each has cases of its own, with or without a filter.
        let seed =
            opdiff_planted::sound_variants().iter().take_while(|other| other.name != variant.name).count() as u64;
        let mut own = Soundness::default();
        let has_ops = |family: &Family| variant.ops().is_empty() || family.ops().any(|op| variant.ops().contains(&op));
        let each = share.div_ceil(1 + families().filter(has_ops).count() as u64);
        for (group, total) in groups.iter().zip(&mut by_group) {
            let measured = match *group {
                Some(family) => Soundness::measure(variant, family, seed, each),
                None => Soundness::measure_mixed(variant, seed, each),
            };
            measured.false_alarms.iter().take(ALARMS_SHOWN).for_each(|alarm| eprintln!("false alarm on {alarm}"));
            *total = std::mem::take(total).merged(measured.clone());
            own = own.merged(measured);
        }
        let alarms: Vec<[usize; 2]> =
            suites.iter().filter(|_| variant.ops().is_empty()).map(|suite| suite.false_alarms(variant)).collect();
        let uniform_cases = (settings.cases * suites.len() as u64).max(1) as f64;
        let [torch, burn] = [0, 1].map(|at| 100.0 * alarms.iter().map(|n| n[at]).sum::<usize>() as f64 / uniform_cases);
        let baselines = if alarms.is_empty() { String::new() } else { format!(" {torch:>7.2}% {burn:>7.2}%") };
        println!("{}{baselines}", columns(variant.name, &own));
    }
    println!("\n{:<20} alarms   ties not judged error/bound", "family");
    for (group, total) in groups.iter().zip(&by_group) {
        println!("{}", columns(group.map_or("mixed", Family::name), total));
    }
    let all = by_group.into_iter().fold(Soundness::default(), Soundness::merged);
    println!("{}", columns("all", &all));
    all.false_alarms.is_empty()
}
