//! `diff`.

use serde_json::Value;

use crate::gate::{HALVED, QUARTERED, accept_all};
use crate::{CASE, Place};

/// The exit status, and how many findings are new, fixed and unchanged.
fn tally(place: &Place, runs: &str) -> (i32, [usize; 3]) {
    let (status, diff) = place.report(&format!("diff {runs}"));
    (status, ["new", "fixed", "unchanged"].map(|list| diff[list].as_array().unwrap().len()))
}

#[test]
fn findings_are_new_fixed_or_unchanged() {
    let place = Place::new();
    place.run("run --impl planted:resize-one-output --op resize --seed 1 --cases 600 --out one");
    place.run("run --impl planted:five-at-once --op resize --seed 2 --cases 600 --out three");
    assert_eq!(tally(&place, "one three"), (1, [2, 0, 1]));
    // Another seed does not show that a fault is gone. A replay of its case does.
    assert!(place.run("diff three/report.json one").stdout.ends_with("0 new, 0 fixed, 1 unchanged, 2 not reached\n"));
    assert_eq!(tally(&place, "three one --impl planted:resize-one-output"), (0, [0, 2, 1]));
    assert_eq!(tally(&place, "three one --impl planted:five-at-once"), (0, [0, 0, 3]));
    let ran = place.run("diff one three");
    assert!(ran.stdout.contains("2 new, 0 fixed, 1 unchanged") && ran.stderr.contains("differ in seed"));
    place.run("accept --all --out three --reason meant");
    place.run("run --impl planted:five-at-once --op resize --seed 2 --cases 600 --out three");
    assert_eq!(tally(&place, "one three"), (0, [2, 0, 1]));
}

#[test]
fn other_words_for_one_fault_are_not_new() {
    let place = Place::new();
    let mut reworded = 0;
    for fault in [
        "gather-nd-batch",
        "gather-elements-narrow",
        "matmul-transposed-operand",
        "cast-bf16-truncates",
        "max-pool-ceil-ignored",
    ] {
        let [first, second] = [1, 2].map(|seed| {
            let (_, report) =
                place.report(&format!("run --impl planted:{fault} --seed {seed} --cases 600 --out {seed}"));
            crate::findings(&report).iter().map(|each| each["signature"].clone()).collect::<Vec<Value>>()
        });
        reworded += usize::from(first != second);
        for runs in ["1 2", "2 1"] {
            let (status, [new, fixed, _]) = tally(&place, runs);
            assert_eq!((status, new, fixed), (0, 0, 0), "{runs}: {first:?} {second:?}");
        }
    }
    assert!(reworded > 0, "no signature differs between these seeds any more; pick other faults");
}

#[test]
fn another_fault_in_the_same_op_is_new() {
    let place = Place::new();
    // The second pair's conditions overlap, and only their failing cases tell them apart.
    for faults in
        [["gather-elements-narrow", "gather-elements-index-view"], ["resize-tap-limit", "resize-antialias-ignored"]]
    {
        for fault in faults {
            let op = if fault.starts_with("resize") { "resize" } else { "gather_elements" };
            let ran = place.run(&format!("run --impl planted:{fault} --op {op} --seed 1 --cases 500 --out {fault}"));
            assert_eq!(ran.status, 1, "{fault}");
        }
        assert_eq!(tally(&place, &faults.join(" ")).0, 1, "{faults:?}");
    }
}

#[test]
fn replays_are_compared_file_by_file_wherever_the_corpus_lay() {
    let place = Place::new();
    place.run("run --impl planted:resize-one-output --seed 1 --cases 500");
    place.run("corpus add --all --to main/corpus");
    place.run("replay main/corpus --impl scalar --out right");
    std::fs::rename(place.path("main/corpus"), place.path("corpus")).unwrap();
    place.write("corpus/other.json", CASE);
    place.run("replay corpus --impl planted:resize-one-output --out wrong");
    assert_eq!(tally(&place, "right wrong"), (1, [1, 0, 0]));
    assert_eq!(tally(&place, "wrong right"), (0, [0, 1, 0]));
    assert_eq!(tally(&place, "wrong wrong"), (0, [0, 0, 1]));
}

#[cfg(unix)]
#[test]
fn cases_that_are_no_longer_supported_fail() {
    let place = Place::new();
    let worker = |dtypes: &str, refused: &str| {
        let hello = format!(r#"{{"opdiff": 1, "name": "lib", "dtypes": {dtypes}, "ops": {{"flip": {{}}}}}}"#);
        let serve = format!("echo \"$line\" | '{}' serve scalar | tail -n 1", env!("CARGO_BIN_EXE_opdiff"));
        let refusal = r#"echo '{"unsupported": "no doubles"}'"#;
        let answer = format!("case $line in *{refused}*) {refusal};; *) {serve};; esac");
        place.write("worker", format!("echo '{hello}'; while read -r line; do {answer}; done"));
    };
    for dtype in ["f32", "f64"] {
        let input = format!(r#"{{"name": "x", "dtype": "{dtype}", "shape": [1], "data": [1]}}"#);
        let node = r#"{"name": "y", "op": "flip", "args": ["x"], "attrs": {"axes": [0]}}"#;
        place.write(&format!("{dtype}.json"), format!(r#"{{"opdiff": 1, "inputs": [{input}], "nodes": [{node}]}}"#));
    }
    let both = r#"["f32", "f64"]"#;
    for (name, dtypes, refused) in [("all", both, "none"), ("refusing", both, "f64"), ("narrow", r#"["f32"]"#, "none")]
    {
        worker(dtypes, refused);
        assert_eq!(place.run(&format!("run --worker 'sh worker' --seed 1 --cases 20 --out {name}")).status, 0);
        place.run(&format!("replay f32.json f64.json --worker 'sh worker' --out {name}-replay"));
    }
    for (runs, status, words) in [
        ("all narrow", 1, "no longer supported: lib: dtype f64"),
        ("all refusing", 1, "no longer supported: lib: no doubles"),
        ("all-replay narrow-replay", 1, "dtype f64 [f64.json]"),
        ("all-replay refusing-replay", 1, "no doubles [f64.json]"),
        ("narrow all", 0, "0 new"),
        ("narrow refusing", 0, "0 new"),
        ("refusing narrow", 0, "0 new"),
        ("refusing-replay narrow-replay", 0, "0 new"),
    ] {
        let ran = place.run(&format!("diff {runs}"));
        assert!(ran.status == status && ran.stdout.contains(words), "{runs}: {}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn a_run_that_checked_less_is_no_success() {
    let place = Place::new();
    place.run("run --seed 1 --cases 10 --out both");
    place.run("run --impl scalar --seed 1 --cases 10 --out one");
    place.run("run --impl scalar --seed 1 --cases 0 --out idle");
    assert_eq!(
        ["both one", "one both", "one idle", "one nothing"].map(|runs| place.run(&format!("diff {runs}")).status),
        [1, 0, 3, 2]
    );
}

#[test]
fn a_doubled_gradient_is_changed_although_its_finding_is_accepted() {
    let place = Place::new();
    let known = accept_all(&place, &HALVED.campaign().out(place.path("old")).run().unwrap());
    HALVED.campaign().known(known.clone()).out(place.path("same")).run().unwrap();
    QUARTERED.campaign().out(place.path("unaccepted")).run().unwrap();
    QUARTERED.campaign().known(known).seed(2).out(place.path("other-seed")).run().unwrap();
    assert_eq!(place.run("diff old same").status, 0);
    for new in ["unaccepted", "other-seed"] {
        let ran = place.run(&format!("diff old {new}"));
        assert!(ran.status == 1 && ran.stdout.contains("changed: lib 1: gather gradient"), "{new}: {}", ran.stdout);
    }
}

#[test]
fn two_builds_are_compared_in_one_command() {
    let place = Place::new();
    let diff = |old: &str, new: &str| {
        let ran =
            place.run(&format!("diff --old {old} --new {new} --op resize --cases 500 --junit j.xml --summary s.md"));
        let [junit, summary] = ["j.xml", "s.md"].map(|name| std::fs::read_to_string(place.path(name)).unwrap());
        let failures = roxmltree::Document::parse(&junit)
            .unwrap()
            .descendants()
            .filter(|node| node.has_tag_name("failure"))
            .count();
        (ran.status, failures, summary.lines().next().unwrap().to_owned())
    };
    let (one, three) = ("planted:resize-one-output", "planted:five-at-once");
    assert_eq!(diff(one, three), (1, 2, "## opdiff: 2 new, 0 fixed, 1 unchanged".into()));
    assert_eq!(diff(one, "scalar"), (0, 0, "## opdiff: 0 new, 1 fixed, 0 unchanged".into()));
    assert!(diff("scalar", "planted:tile-interleaves").2.contains("no longer supported"));
    assert_eq!(["diff a", "diff --old scalar", "diff a b --seed 1"].map(|line| place.run(line).status), [2; 3]);
}
