//! `merge`.

use serde_json::{Value, json};

use crate::{Place, findings};

/// The cases, the failures among them, and the findings. A case with two faults may count under either.
fn faults(report: &Value) -> Value {
    let failures: u64 = findings(report).iter().map(|each| each["count"].as_u64().unwrap()).sum();
    let each = findings(report).iter().map(|each| json!([each["signature"], each["first_case"], each["case"]]));
    json!([report["cases"], failures, each.collect::<Vec<_>>()])
}

#[test]
fn four_merged_shards_equal_one_whole_run() {
    let (place, run) = (Place::new(), "run --impl planted:five-at-once --seed 3 --cases 1201");
    let (_, whole) = place.report(run);
    // Shards may share a folder, and a report stands for its shard.
    for (index, out) in ["a", "a", "b", "c"].into_iter().enumerate() {
        place.run(&format!("{run} --shard {index}/4 --out {out}"));
    }
    std::fs::rename(place.path("b"), place.path("moved")).unwrap();
    let (status, merged) = place.report("merge c/report.json moved a --out whole");
    assert_eq!((status, findings(&merged).len()), (1, 5));
    assert_eq!(faults(&merged), faults(&whole));
    assert_eq!(merged["impls"], whole["impls"]);
    for finding in findings(&merged) {
        let replay = finding["replay"].as_str().unwrap().strip_prefix("opdiff ").unwrap();
        assert!(replay.starts_with("replay whole/") && place.run(replay).status == 1, "{replay}");
    }
    place.run("accept --all --out whole --reason theirs");
    assert_eq!(place.run("merge a moved c --out whole").status, 0);
}

#[test]
fn missing_and_repeated_shards_are_named() {
    let place = Place::new();
    for (index, cases, out) in [(1, 60, "a"), (4, 60, "a"), (4, 30, "b")] {
        place.run(&format!("run --impl scalar --seed 1 --cases {cases} --shard {index}/6 --out {out}"));
    }
    let ran = place.run("merge b a");
    assert_eq!(ran.status, 3);
    assert!(ran.stderr.contains("missing: 0,2-3,5") && ran.stderr.contains("shard 4 is repeated"), "{}", ran.stderr);
    assert!(ran.stdout.contains("20 checked"), "{}", ran.stdout);
}

#[test]
fn runs_that_do_not_belong_together_are_refused() {
    let place = Place::new();
    place.write("case.json", crate::CASE);
    place.run("run --impl scalar --seed 1 --shard 0/2 --cases 10 --out first");
    for (line, cause) in [
        ("run --impl scalar --seed 1 --shard 1/3 --cases 10", "one of 3"),
        ("run --impl simd --seed 1 --shard 1/2 --cases 10", "simd"),
        ("run --impl scalar --seed 1 --shard 1/2 --cases 10 --op pool", "pool"),
        ("replay case.json --impl scalar", "replay"),
        ("run --impl scalar --seed 2 --shard 1/2 --cases 10", "seeds are 1 and 2"),
    ] {
        let _ = std::fs::remove_dir_all(place.path("second"));
        place.run(&format!("{line} --out second"));
        let ran = place.run("merge first second");
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{line}: {}", ran.stderr);
        assert!(!place.path("opdiff-out").exists());
    }
    place.run("run --impl scalar --seed 1 --shard 1/2 --cases 10 --out second");
    assert_eq!(place.run("merge first second --seed 1").status, 0);
}
