//! What a finding holds: the smallest case, the cause, and a way to see it again.

use serde_json::{Value, json};

use crate::{CASE, Place, findings};

fn first_finding(place: &Place, fault: &str, more: &str) -> Value {
    let (status, report) = place.report(&format!("run --impl planted:{fault} --seed 1 --cases 1500 {more}"));
    assert_eq!((status, findings(&report).len()), (1, 1), "{fault}: {}", report["findings"]);
    findings(&report)[0].clone()
}

#[test]
fn faults_shrink_to_their_exact_minimum() {
    let minima = [
        ("resize-one-output", json!([[2]])),
        ("resize-inverted-roi-refused", json!([[1]])),
        ("resize-extrapolated-gradient", json!([[2]])),
        ("resize-backward-workgroup", json!([[65]])),
        ("gather-backward-rank-2", json!([[1], [1, 1]])),
        ("index-select-rank-2", json!([[1], [1, 1]])),
        ("index-select-repeats", json!([[1], [2]])),
        ("gather-negative-index", json!([[], [2]])),
        ("broadcast-swaps-operands", json!([[], [2]])),
        ("sub-f64-through-f32", json!([[], []])),
        ("tile-interleaves", json!([[2]])),
        ("max-pool-starts-at-zero", json!([[1, 1, 1]])),
        ("min-gradient-to-every-tie", json!([[2]])),
    ];
    let place = Place::new();
    for (fault, expected) in minima {
        let finding = first_finding(&place, fault, "");
        let mut shapes: Vec<Value> =
            finding["case"]["inputs"].as_array().unwrap().iter().map(|input| input["shape"].clone()).collect();
        shapes.sort_by_key(|shape| (shape.as_array().unwrap().len(), shape.to_string()));
        assert_eq!(Value::from(shapes), expected, "{fault}");
        assert_eq!(finding["case"]["nodes"].as_array().unwrap().len(), 1, "{fault}");
    }
}

#[test]
fn five_faults_at_once_are_five_findings() {
    let (_, report) = Place::new().report("run --impl planted:five-at-once --seed 1 --cases 3000");
    let mut found: Vec<String> = findings(&report)
        .iter()
        .map(|each| format!("{} {}", each["op"].as_str().unwrap(), each["class"].as_str().unwrap()))
        .collect();
    found.sort();
    assert_eq!(found, ["add gradient", "gather error", "resize error", "resize gradient", "resize nonfinite"]);
}

#[test]
fn a_finding_shows_its_case_its_condition_and_a_command_that_replays_it() {
    let place = Place::new();
    let ran = place.run("run --impl planted:resize-one-output --seed 1 --cases 500");
    for words in ["align_corners", "only when", "x = f32[2] [1, 2]", "output[0] should be 1 ±", "got nan", "saved:"] {
        assert!(ran.stdout.contains(words), "{words} is not in {}", ran.stdout);
    }
    let replay = ran.stdout.lines().find_map(|line| line.strip_prefix("  replay: opdiff ")).unwrap();
    assert_eq!(place.run(replay).status, 1);
    assert_eq!(place.run("replay opdiff-out --impl scalar").status, 0);
}

#[test]
fn state_chance_and_invalid_cases_replay_too() {
    for (fault, more, class, field) in [
        ("resize-plan-cache", "--jobs 1", "value", "before"),
        ("gather-race", "--jobs 1", "flaky", "repeat"),
        ("broadcast-accepts-mismatch", "--invalid", "accepted-invalid", "expect"),
    ] {
        let place = Place::new();
        let finding = first_finding(&place, fault, more);
        assert_eq!(finding["class"], class);
        assert!(!finding["case"][field].is_null(), "{fault} has no {field}");
        assert_eq!(place.run(&format!("replay opdiff-out --impl planted:{fault}")).status, 1, "{fault}");
    }
}

#[test]
fn shrink_prints_a_smaller_case_with_the_same_fault() {
    let place = Place::new();
    let faulty =
        CASE.replace("\"scales\": [0.6]", "\"sizes\": [1], \"coordinate_transformation_mode\": \"align_corners\"");
    place.write("case.json", faulty.replace("[2], \"data\": [1, 1]", "[1], \"data\": [1]"));
    let small = place.run("shrink case.json --impl planted:resize-one-output").stdout;
    assert_eq!(serde_json::from_str::<Value>(&small).unwrap()["inputs"][0]["shape"], json!([2]));
    place.write("small.json", small);
    assert_eq!(place.run("replay small.json --impl planted:resize-one-output").status, 1);
    assert_eq!(place.run("shrink case.json --impl scalar").stdout, "");
}

#[test]
fn explain_gives_the_coordinate_the_taps_and_the_terms() {
    let place = Place::new();
    place.write("case.json", CASE.replace("\"scales\": [0.6]", "\"sizes\": [2]"));
    let output = place.run("explain case.json --index 1").stdout;
    assert!(
        output.contains("coordinate 5/2") && output.contains("0.5 × x[3] (40)") && output.contains("output[1] = 35"),
        "{output}"
    );
    let gradient = place.run("explain case.json --grad x --index 2").stdout;
    assert!(gradient.contains("0.5 × upstream[1] (1)") && gradient.contains("gradient of x[2] = 0.5"), "{gradient}");
}
