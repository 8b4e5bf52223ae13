//! Every planted fault is found, shrunk to its minimum, and kept apart from others.
#![cfg(feature = "builtin")]

#[path = "../benches/power/search.rs"]
mod search;

use opdiff::{Answer, Backend, Campaign, Case, Class, DType, Failure, Implementation, Info, Op, Support};
use opdiff_planted::{faults, five_faults};

#[test]
fn every_fault_shows_within_the_limit() {
    let runs = faults().iter().flat_map(|fault| [(fault, 0), (fault, 1)]);
    let missed = runs.filter(|&(fault, seed)| search::cases_to_first_failure(fault, seed).is_none());
    assert_eq!(missed.map(|(fault, seed)| (fault.name, seed)).collect::<Vec<_>>(), []);
}

#[test]
fn a_fault_gives_few_findings_and_shrinks_to_the_fewest_elements() {
    // The fewest input elements that can show each fault without an empty tensor.
    let minima = [
        ("resize-one-output", 2),
        ("resize-floor-as-repetition", 2),
        ("resize-nearest-exact-rounding", 2),
        ("resize-weight-error", 1),
        ("resize-extrapolated-gradient", 2),
        ("resize-inverted-roi-refused", 1),
        ("resize-channels-last", 4),
        ("gather-backward-rank-2", 2),
        ("gather-single-index", 3),
        ("index-select-rank-2", 2),
        ("index-select-repeats", 3),
    ];
    for (name, least) in minima {
        let fault = faults().iter().find(|fault| fault.name == name).unwrap();
        let findings = search::findings(fault, 0, 1_000);
        let sizes: Vec<usize> = findings.iter().map(|finding| finding.case.case.input_elements()).collect();
        assert_eq!(sizes.iter().min(), Some(&least), "{name}");
        assert!(sizes.len() <= 3, "{name} gave {} findings", sizes.len());
    }
}

#[test]
fn a_fault_with_many_faces_gives_few_findings() {
    // One is slight, and shows in several classes. The other is wrong on most cases.
    for name in ["resize-near-ratio", "resize-backward-swapped"] {
        let fault = faults().iter().find(|fault| fault.name == name).unwrap();
        // Where it happens to match another reading of the standard, that is a finding apart.
        let undisputed = |finding: &&opdiff::Finding| finding.severity != opdiff::Severity::Disputed;
        let counts = [0, 1, 2].map(|seed| search::findings(fault, seed, 2_000).iter().filter(undisputed).count());
        assert!(counts.iter().all(|count| (1..=3).contains(count)), "{name} gave {counts:?} findings");
    }
}

#[test]
fn five_faults_at_once_are_reported_apart() {
    let report = Campaign::new().implementation(Implementation::new(five_faults)).seed(0).cases(2_000).run().unwrap();
    let mut found: Vec<_> = report.findings.iter().map(|finding| (finding.op.as_str(), finding.class)).collect();
    found.sort_by_key(|&(op, class)| (op, class.name()));
    let expected = [
        ("add", Class::Gradient),
        ("gather", Class::Error),
        ("resize", Class::Error),
        ("resize", Class::Gradient),
        ("resize", Class::Nonfinite),
    ];
    assert_eq!(found, expected, "{:#?}", report.findings.iter().map(|finding| &finding.signature).collect::<Vec<_>>());
}

/// Fails wherever the result of a `cumsum` is used, in words that depend on the user.
struct UnusableResult;

impl Backend for UnusableResult {
    fn info(&self) -> Info {
        let ops = ["cumsum", "softmax", "mean", "pad", "concat", "mul"];
        Info::new("unusable", "1", Support::of(&ops, &[DType::F32], false))
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let is_unusable = |&arg: &usize| case.producer(arg).is_some_and(|node| matches!(node.op, Op::Cumsum(_)));
        match case.nodes.iter().find(|node| node.args.iter().any(is_unusable)) {
            Some(user) => Err(Failure::error(format!("{} cannot take this operand", user.op.name()))),
            None => opdiff_scalar::Scalar.run(case),
        }
    }
}

#[test]
fn a_result_that_fails_each_of_its_users_is_one_finding() {
    let report =
        Campaign::new().implementation(Implementation::new(|| UnusableResult)).seed(0).cases(2_000).run().unwrap();
    let found: Vec<_> = report.findings.iter().map(|finding| finding.signature.as_str()).collect();
    assert!(matches!(found[..], [only] if only.starts_with("cumsum error when consumed")), "{found:#?}");
}
