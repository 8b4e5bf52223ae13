//! Kernels that are right raise no alarm.

#[path = "../../benches/power/soundness.rs"]
mod soundness;

use opdiff_planted::sound_variants;
use soundness::{Soundness, families};

#[test]
fn each_family_is_judged_without_false_alarm() {
    let mut total = Soundness::default();
    for family in families() {
        let each =
            sound_variants().iter().zip(0..).map(|(variant, seed)| Soundness::measure(variant, family, seed, 150));
        let all = each.fold(Soundness::default(), Soundness::merged);
        assert!(all.false_alarms.is_empty(), "{family}: {}", all.false_alarms[0]);
        total = total.merged(all);
    }
    assert!(total.share_not_judged() < 0.01, "{:?}", total.tally);
}

#[test]
fn mixed_graphs_and_invalid_cases_raise_no_alarm() {
    for (variant, seed) in sound_variants().iter().zip(0..) {
        let mixed = Soundness::measure_mixed(variant, seed, 1_000);
        assert!(mixed.false_alarms.is_empty(), "{}", mixed.false_alarms[0]);
    }
}
