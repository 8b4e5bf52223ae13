//! Kernels that are right raise no alarm, and the bounds that they meet are tight.
#![cfg(feature = "builtin")]

#[path = "../benches/power/soundness.rs"]
mod soundness;

use opdiff::Family;
use opdiff_planted::sound_variants;
use soundness::Soundness;

#[test]
fn each_family_is_judged_tightly_and_without_false_alarm() {
    let mut total = Soundness::default();
    for &family in Family::ALL {
        let each =
            sound_variants().iter().zip(0..).map(|(variant, seed)| Soundness::measure(variant, family, seed, 300));
        let all = each.fold(Soundness::default(), Soundness::merged);
        assert!(all.false_alarms.is_empty(), "{family}: {}", all.false_alarms[0]);
        assert!(all.tally.worst >= 0.1, "{family}: {:?}", all.tally);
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
