//! `check` names each mistake, and no other.

use opdiff::worker::check;

use crate::mocks::Mock;
use crate::{Test, tests};

pub const PYTHON: &[Test] = tests![check_passes_a_sound_worker, check_names_mistakes, check_names_waits];

fn check_passes_a_sound_worker() {
    let checks = check(&Mock::new("sound").command());
    assert!(checks.iter().all(|check| check.problem.is_none()), "{checks:#?}");
    assert_eq!(checks.last().unwrap().name, "exits at the end of input");
}

#[track_caller]
fn assert_only_problem(command: &opdiff::worker::Command, name: &str, advice: &str) {
    let failed: Vec<_> = check(command).into_iter().filter_map(|check| Some((check.name, check.problem?))).collect();
    assert!(matches!(&failed[..], [only] if only.0 == name && only.1.contains(advice)), "{name}: {failed:#?}");
}

fn check_names_mistakes() {
    for (way, name, advice) in [
        ("misspelt", "names in the first line", "\"max_len\""),
        ("misspelt", "names in the first line", "\"gather\""),
        ("twice", "one answer for each case", "answer once"),
        ("one-shot", "one answer for each case", "go on reading"),
        ("reorder", "order under pipelining", "in the order of the cases"),
        ("finite-only", "non-finite values", "\"-inf\""),
        ("no-empty", "empty tensors", "\"without\""),
        ("no-gradients", "gradients", "is missing"),
        ("die-on-invalid", "survives invalid cases", "\"valid_only\""),
        ("false-binary", "binary framing", "\"bytes\""),
    ] {
        assert_only_problem(&Mock::new(way).command(), name, advice);
    }
}

fn check_names_waits() {
    assert_only_problem(&Mock::new("never-flush").impatient(), "flushes each answer", "flush");
    assert_only_problem(&Mock::new("linger").impatient(), "exits at the end of input", "exit with status 0");
}
