//! What release 0.1.0 stored, under `tests/fixtures/v1`, still opens whole. Never write those files again.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Place, findings};

const RUN: &str = "run --impl planted:five-at-once --op resize,gather,add --seed 1 --jobs 1 --out out";

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target)
        } else {
            _ = std::fs::copy(entry.path(), target).unwrap()
        }
    }
}

fn released() -> Place {
    let place = Place::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"), &place.path(""));
    place
}

fn without_accepted() -> Place {
    let place = released();
    std::fs::remove_file(place.path("opdiff.toml")).unwrap();
    place
}

fn stored(place: &Place) -> Value {
    serde_json::from_slice(&std::fs::read(place.path("out/report.json")).unwrap()).unwrap()
}

/// These fields of each finding, in the order of their first cases.
fn fields(report: &Value, names: &[&str]) -> Vec<Value> {
    let mut all = findings(report).to_vec();
    all.sort_by_key(|finding| finding["first_case"].as_u64());
    all.iter().map(|finding| names.iter().map(|&name| finding[name].clone()).collect()).collect()
}

#[test]
fn a_run_is_reported_and_merged_whole() {
    let place = without_accepted();
    let old = stored(&place);
    let names = ["signature", "class", "when", "count", "first_case", "fault", "case", "agreeing"];
    for line in [format!("{RUN} --cases 400 --resume"), "merge out --out whole".to_owned()] {
        let (status, report) = place.report(&line);
        assert_eq!((status, fields(&report, &names)), (1, fields(&old, &names)), "{line}");
        assert_eq!(report["impls"][0]["elements"], old["impls"][0]["elements"]);
    }
    let report = opdiff::Report::read(released().path("out")).unwrap();
    for text in [report.to_html(), report.to_junit(), report.to_markdown()] {
        assert!(text.contains("add gradient when broadcast") && text.contains("got nan"), "{text}");
    }
}

#[test]
fn a_run_goes_on() {
    let place = without_accepted();
    let old = stored(&place);
    let (status, report) = place.report(&format!("{RUN} --cases 600 --resume"));
    assert_eq!((status, &report["impls"][0]["checked"]), (1, &json!(600)));
    assert_eq!(fields(&report, &["signature", "case"]), fields(&old, &["signature", "case"]));
    let failures = |report: &Value| findings(report).iter().map(|each| each["count"].as_u64().unwrap()).sum::<u64>();
    assert!(failures(&report) > failures(&old));
}

#[test]
fn a_run_is_compared_with_one_of_today() {
    let place = without_accepted();
    place.run(&format!("{RUN} --cases 600").replace("--out out", "--out today"));
    for runs in ["out out", "out today"] {
        let (status, diff) = place.report(&format!("diff {runs}"));
        assert_eq!((status, &diff["new"], &diff["fixed"]), (0, &json!([]), &json!([])), "{runs}");
        assert_eq!(diff["unchanged"].as_array().unwrap().len(), 5, "{runs}");
    }
}

#[test]
fn findings_can_be_accepted() {
    let place = without_accepted();
    let replay = "replay out --impl planted:five-at-once";
    assert_eq!(place.run(replay).status, 1);
    let one = place.run("accept out/findings/planted-five-at-once-add-gradient-4e2ab06d --reason old");
    assert!(one.stdout.starts_with("accepted"), "{}", one.stderr);
    assert_eq!(place.run("accept --all --out out --reason old").status, 0);
    assert_eq!(place.run(replay).status, 0);
}

#[test]
fn entries_still_accept_their_findings() {
    let place = released();
    for (fault, count) in
        [("five-at-once", 5), ("resize-plan-cache", 1), ("gather-race", 1), ("resize-empty-output", 1)]
    {
        for line in ["replay corpus", "run --op resize,gather,add --seed 2 --cases 800 --jobs 1 --out new"] {
            let (status, report) = place.report(&format!("{line} --impl planted:{fault}"));
            assert_eq!((status, findings(&report).len()), (0, count), "{line} on {fault}: {}", report["findings"]);
        }
    }
    assert_eq!(place.run("replay corpus --impl scalar").status, 0);
}
