//! Seeds, jobs, shards, isolation and resuming.

use serde_json::{Value, json};

use crate::{Place, findings};

/// What must not depend on how a run was carried out.
pub fn outcome(report: &Value) -> Value {
    let found: Vec<Value> = findings(report)
        .iter()
        .map(|each| json!([each["signature"], each["count"], each["first_case"], each["case"]]))
        .collect();
    json!([report["cases"], report["impls"][0]["checked"], report["impls"][0]["elements"], found])
}

const RUN: &str = "run --impl planted:five-at-once --seed 3";

#[test]
fn the_built_ins_are_clean_and_the_seed_is_printed() {
    let ran = Place::new().run("run --cases 2000 --seed 11 --invalid");
    assert_eq!(ran.status, 0, "{}", ran.stdout);
    assert!(ran.stdout.contains("seed 11") && ran.stdout.matches("2000 checked").count() == 2, "{}", ran.stdout);
    assert!(!ran.stdout.contains('\u{1b}'));
}

#[test]
fn jobs_and_isolation_change_nothing() {
    let place = Place::new();
    let [one, three, isolated] =
        ["--jobs 1", "--jobs 3", "--jobs 2 --isolate"].map(|how| place.report(&format!("{RUN} --cases 600 {how}")));
    assert_eq!(one.0, 1);
    assert_eq!(outcome(&one.1), outcome(&three.1));
    assert_eq!(outcome(&one.1), outcome(&isolated.1));
}

#[test]
fn a_resumed_run_equals_a_whole_one() {
    let place = Place::new();
    let (_, whole) = Place::new().report(&format!("{RUN} --cases 600"));
    place.report(&format!("{RUN} --cases 250"));
    let ran = place.run(&format!("{RUN} --cases 600 --resume --format json"));
    assert_eq!(outcome(&serde_json::from_str(&ran.stdout).unwrap()), outcome(&whole));
    assert!(ran.stderr.matches("finding ").count() < findings(&whole).len(), "it started over");
}

#[test]
fn shards_divide_the_cases_between_them() {
    let place = Place::new();
    let counts = |shard: &str| {
        let (_, report) = place.report(&format!("run --impl scalar --seed 5 --cases 301 {shard}"));
        ["checked", "elements"].map(|count| report["impls"][0][count].as_u64().unwrap())
    };
    let parts = (0..3).map(|index| counts(&format!("--shard {index}/3")));
    assert_eq!(parts.fold([0, 0], |sum, part| [sum[0] + part[0], sum[1] + part[1]]), counts(""));
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_ends_with_its_report() {
    use std::io::BufRead;
    use std::process::Stdio;

    let place = Place::new();
    let mut command = place.command(&format!("{RUN} --time 10m --format json"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = std::io::BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("finding")));
    assert!(
        std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    let ran: crate::Ran = child.wait_with_output().unwrap().into();
    assert_eq!(ran.status, 1);
    assert!(!findings(&serde_json::from_str(&ran.stdout).unwrap()).is_empty());
}
