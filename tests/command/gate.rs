//! Witnesses, severity, and the kinds of finding that a project lets through.

use opdiff::{
    Answer, Backend, Campaign, Case, CaseFile, Class, DType, Failure, Implementation, Info, Known, Op, Report,
};
use opdiff::{Severity, Support, Tensor};
use opdiff_scalar::Scalar;
use serde_json::Value;

use crate::{Place, findings};

/// `scalar` for some ops in f32, with a change to each answer.
#[derive(Clone, Copy)]
pub struct Altered(pub &'static [&'static str], pub fn(&Case, Answer) -> Result<Answer, Failure>);

impl Backend for Altered {
    fn info(&self) -> Info {
        let mut support = Support::of(self.0, &[DType::F32], true);
        support.ops.retain(|name, _| self.0.contains(&name.as_str()));
        Info::new("lib", "1", support)
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.1(case, Scalar.run(case)?)
    }
}

impl Altered {
    pub fn campaign(self) -> Campaign {
        Campaign::new().implementation(Implementation::new(move || self)).seed(1).cases(300).jobs(1)
    }
}

pub fn mapped(tensor: &Tensor, change: impl Fn(f64) -> f64) -> Tensor {
    Tensor::from_f64(tensor.dtype(), tensor.shape(), &tensor.to_vec().into_iter().map(change).collect::<Vec<_>>())
}

fn scaled_gradients(answer: Answer, factor: f64) -> Result<Answer, Failure> {
    let grads = answer.grads.iter().map(|grad| Some(mapped(grad.as_ref()?, |value| value * factor)));
    Ok(Answer::new(answer.output.clone(), grads.collect()))
}

pub const HALVED: Altered = Altered(&["gather"], |_, answer| scaled_gradients(answer, 0.5));
pub const QUARTERED: Altered = Altered(&["gather"], |_, answer| scaled_gradients(answer, 0.25));

pub fn accept_all(place: &Place, report: &Report) -> Known {
    report.new_findings().for_each(|finding| _ = Known::accept(&place.path("opdiff.toml"), finding, "old").unwrap());
    Known::read(place.path("opdiff.toml")).unwrap()
}

fn planted(faults: &'static [&str]) -> Campaign {
    let kernel =
        || opdiff_planted::together("lib", opdiff_planted::faults().iter().filter(|each| faults.contains(&each.name)));
    Campaign::new().implementation(Implementation::new(kernel)).jobs(1)
}

#[test]
fn an_entry_lapses_with_its_witness_and_then_covers_nothing() {
    let known = accept_all(&Place::new(), &planted(&["resize-fixed-coefficient"]).seed(1).cases(400).run().unwrap());
    let run = |faults| planted(faults).known(known.clone()).seed(2).cases(2000).run().unwrap();
    let same = run(&["resize-fixed-coefficient"]);
    assert!(same.fixed.is_empty() && !same.findings.is_empty());
    same.assert_clean();
    let other = run(&["resize-tiny-sum"]);
    assert!(!other.fixed.is_empty() && other.new_findings().next().is_some(), "{other}");
}

#[test]
fn a_rare_fault_is_found_inside_the_conditions_of_an_accepted_one() {
    // The first fault takes every large case, and the second is seldom met in a small one.
    let mut options = opdiff::generate::Options::default();
    options.ops = vec!["broadcast".into()];
    let run = |faults, seed, known| planted(faults).options(options.clone()).known(known).seed(seed).cases(2000).run();
    let known = accept_all(&Place::new(), &run(&["add-vector-tail"], 1, Known::default()).unwrap());
    run(&["add-vector-tail"], 2, known.clone()).unwrap().assert_clean();
    let report = run(&["add-vector-tail", "add-expanded-view"], 2, known).unwrap();
    assert!(report.new_findings().any(|finding| finding.signature.contains("expanded")), "{report}");
}

#[test]
fn another_wrong_answer_is_changed_until_it_is_accepted_too() {
    let place = Place::new();
    let known = accept_all(&place, &HALVED.campaign().run().unwrap());
    HALVED.campaign().seed(2).known(known.clone()).run().unwrap().assert_clean();
    let changed = QUARTERED.campaign().seed(2).known(known).run().unwrap();
    assert!(changed.new_findings().any(|finding| finding.changed), "{changed}");
    assert!(changed.to_string().contains("another wrong answer"));
    let accepted = QUARTERED.campaign().seed(2).known(accept_all(&place, &changed)).run().unwrap();
    accepted.assert_clean();
    assert!(!accepted.fixed.is_empty(), "the old entry can go");
}

#[test]
fn an_unfinished_finding_covers_only_its_own_case() {
    let place = Place::new();
    let report = HALVED.campaign().shrink(false).run().unwrap();
    assert!(
        report.findings.iter().all(|finding| finding.unfinished) && report.findings.iter().any(|each| each.count > 1)
    );
    let known = accept_all(&place, &report);
    place.write("own.json", report.findings[0].case.to_string());
    HALVED.campaign().known(known.clone()).replay(&[place.path("own.json")]).unwrap().assert_clean();
    assert!(HALVED.campaign().seed(2).known(known).run().unwrap().new_findings().next().is_some());
}

#[test]
fn an_accepted_case_is_not_shrunk_again() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let counted = Altered(&["gather"], |case, answer| (CALLS.fetch_add(1, Relaxed), HALVED.1(case, answer)).1);
    let (place, report) = (Place::new(), HALVED.campaign().run().unwrap());
    place.write("case.json", report.findings[0].case.to_string());
    counted.campaign().known(accept_all(&place, &report)).replay(&[place.path("case.json")]).unwrap().assert_clean();
    // Each witness runs twice, and the case once.
    assert_eq!(CALLS.load(Relaxed) as usize, 2 * report.findings.len() + 1);
}

#[test]
fn a_panic_is_known_by_its_line_and_keeps_its_digits() {
    let panicking = Altered(&["add", "sub", "flip"], |case, answer| {
        assert!(case.upstream.is_none(), "indices must be 32-bit integers");
        Ok(answer)
    });
    let report = panicking.campaign().run().unwrap();
    let grave: Vec<_> = report.findings.iter().filter(|finding| finding.severity == Severity::Fails).collect();
    assert!(matches!(grave[..], [only] if only.signature.ends_with("indices must be 32-bit integers")), "{report}");
}

#[test]
fn shrinking_keeps_the_way_in_which_an_answer_is_wrong() {
    // It steps by the ratio of the lengths and not by the scale. Apart from that, `nearest` is off by one.
    let two_faults = Altered(&["resize"], |case, answer| {
        let mut by_ratio = case.clone();
        let Op::Resize(attrs) = &mut by_ratio.nodes[0].op else { return Ok(answer) };
        if attrs.mode == opdiff::ops::ResizeMode::Nearest {
            return Ok(Answer::new(mapped(&answer.output, |value| value + 1.0), answer.grads));
        }
        (attrs.scales, attrs.axes) = (None, None);
        attrs.sizes = Some(answer.output.shape().iter().map(|&len| len as i64).collect());
        Scalar.run(&by_ratio)
    });
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/resize-by-ratio.json");
    let finding = opdiff::check(&CaseFile::read(path).unwrap().case, move || two_faults).unwrap_err();
    let shown = finding.case.case.to_string();
    assert!(finding.class == Class::Value && shown.contains("linear") && shown.contains("scales"), "{shown}");
}

const FAULTS: &[&str] = &[
    "resize-divides-first",
    "resize-empty-output",
    "resize-inverted-roi-refused",
    "resize-extrapolated-gradient",
    "max-pool-skips-nan",
];

#[test]
fn findings_are_sorted_by_severity_and_said_in_a_sentence() {
    let report = planted(FAULTS).seed(1).cases(4000).run().unwrap();
    let mut severities: Vec<&str> = report.findings.iter().map(|finding| finding.severity.name()).collect();
    severities.dedup();
    assert_eq!(severities, ["wrong", "fails", "edge", "slight", "disputed"], "{report}");
    assert!(report.findings[0].summary.starts_with("resize gives a wrong gradient, only when "));
    for text in [report.to_string(), report.to_markdown(), report.to_junit(), report.to_html()] {
        let places = ["resize gradient", "resize error when inverted", "resize tie", "max_pool nonfinite"]
            .map(|words| text.find(words));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
    }
}

#[test]
fn whole_kinds_can_be_let_through() {
    let place = Place::new();
    let run = |fault: &str, more: &str| -> (i32, Value) {
        let (status, report) =
            place.report(&format!("run --impl planted:{fault} --seed 1 --cases 1200 --jobs 1 {more}"));
        (status, findings(&report)[0]["known"].clone())
    };
    for (fault, passes, fails) in [
        ("resize-empty-output", "--allow empty", "--allow ties,nonfinite"),
        ("max-pool-skips-nan", "--allow nan-in-maxima", "--fail-on disputed"),
        ("resize-divides-first", "--fail-on wrong,edge", "--fail-on slight"),
        ("gather-backward-rank-2", "--fail-on wrong", "--fail-on fails --allow edge"),
    ] {
        assert!(matches!(run(fault, passes), (0, Value::String(_))), "{fault} {passes}");
        assert_eq!(run(fault, fails), (1, Value::Null), "{fault} {fails}");
    }
    place.write("opdiff.toml", "fail_on = 'Edge'\nallow = ['empty']\n");
    let faults = ["resize-empty-output", "resize-divides-first", "mul-zero-shortcut"];
    assert_eq!(faults.map(|fault| run(fault, "").0), [0, 0, 1]);
    place.write("opdiff.toml", "allow = ['emtpy']\n");
    assert!(place.run("run").stderr.contains("\"empty\""));
}
