//! Accepted findings.

use crate::{Place, findings};

const RUN: &str = "run --impl planted:five-at-once --cases 2000";

#[test]
fn accepted_findings_are_counted_and_hide_no_other() {
    let place = Place::new();
    let (_, first) = place.report(&format!("{RUN} --seed 1"));
    let (kept, accepted) = findings(&first).split_last().unwrap();
    for finding in accepted {
        assert_eq!(place.run(&format!("accept {} --reason 'not ours'", finding["folder"])).status, 0);
    }
    let (status, second) = place.report(&format!("{RUN} --seed 2"));
    let new: Vec<_> = findings(&second).iter().filter(|finding| finding["known"].is_null()).collect();
    assert_eq!((status, new.len()), (1, 1), "{}", second["findings"]);
    assert_eq!((&new[0]["op"], &new[0]["class"]), (&kept["op"], &kept["class"]));
    assert_eq!(place.run("accept --all --reason 'nor this'").status, 0);
    let (status, third) = place.report(&format!("{RUN} --seed 3"));
    assert_eq!((status, findings(&third).len()), (0, 5), "{}", third["findings"]);
}

#[test]
fn replay_says_when_an_accepted_finding_is_fixed() {
    let place = Place::new();
    place.run("run --impl planted:resize-one-output --seed 1 --cases 500");
    place.run("accept --all --reason upstream");
    let (status, report) = place.report("replay opdiff-out --impl planted:resize-one-output");
    assert!(status == 0 && report["fixed"].is_null() && report["replayed"][0]["outcome"] == "known");
    // The same entry, for an implementation that gets the case right, as people might save it.
    let text =
        std::fs::read_to_string(place.path("opdiff.toml")).unwrap().replace("planted:resize-one-output", "Scalar");
    place.write("opdiff.toml", format!("\u{feff}{}", text.replace('\n', "\r\n").replace("reason", "Reason")));
    let ran = place.run("replay opdiff-out --impl scalar");
    assert!(ran.status == 0 && ran.stdout.contains("fixed"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_list_as_people_save_it_still_accepts() {
    let place = Place::new();
    place.run("run --impl planted:resize-inverted-roi-refused --seed 1 --cases 500");
    place.run("accept --all --reason upstream");
    let clean = std::fs::read_to_string(place.path("opdiff.toml")).unwrap();
    assert!(clean.contains("must start"), "{clean}");
    for text in [
        clean.replace(' ', "\u{a0}"),
        clean.replace('\n', "\r"),
        format!("```toml\n{clean}```\n"),
        clean.replace("must start", "[0.7, 0.2]  must start"),
    ] {
        place.write("opdiff.toml", &text);
        let ran = place.run("replay opdiff-out --impl planted:resize-inverted-roi-refused");
        assert_eq!(ran.status, 0, "{text}{}", ran.stderr);
    }
}

#[test]
fn a_bad_list_is_named_and_left_as_it_is() {
    let place = Place::new();
    place.run("run --impl planted:resize-one-output --seed 1 --cases 500");
    for (text, cause) in [
        ("[[known]]\nimpl = 'a'\nsignature = 'resize value'\n", "reason"),
        ("[[known]]\nimpl = 'a'\nsignature = 'resize vaule'\nreason = 'b'\n", "\"value\""),
        ("[[knwon]]\n", "\"known\""),
        ("[[known\n", "line 1"),
        ("opdiff = '1'\n", "without quotes"),
    ] {
        place.write("opdiff.toml", text);
        for line in ["run --cases 1", "accept --all --reason b"] {
            let ran = place.run(line);
            assert!(
                ran.status == 2 && ran.stderr.contains("opdiff.toml") && ran.stderr.contains(cause),
                "{}",
                ran.stderr
            );
        }
        assert_eq!(std::fs::read_to_string(place.path("opdiff.toml")).unwrap(), text);
    }
}

#[test]
fn six_accepts_at_once_keep_six_entries() {
    let place = Place::new();
    let mut folders = Vec::new();
    for fault in ["five-at-once", "tile-interleaves"] {
        let (_, report) = place.report(&format!("run --impl planted:{fault} --seed 1 --cases 2000 --jobs 1"));
        folders.extend(findings(&report).iter().map(|finding| finding["folder"].to_string()));
    }
    let start =
        |folder| place.command(&format!("accept {folder} --reason r")).stdout(std::process::Stdio::null()).spawn();
    let children: Vec<_> = folders.iter().map(|folder| start(folder).unwrap()).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(std::fs::read_to_string(place.path("opdiff.toml")).unwrap().matches("[[known]]").count(), 6);
}

#[cfg(unix)]
#[test]
fn a_linked_list_stays_a_link() {
    let place = Place::new();
    std::os::unix::fs::symlink("shared/list.toml", place.path("opdiff.toml")).unwrap();
    for (fault, entries) in [("tile-interleaves", 1), ("div-gradient-square", 2)] {
        place.run(&format!("run --impl planted:{fault} --seed 1 --cases 300"));
        assert_eq!(place.run("accept --all --reason r").status, 0);
        assert!(place.path("opdiff.toml").is_symlink());
        assert_eq!(
            std::fs::read_to_string(place.path("shared/list.toml")).unwrap().matches("[[known]]").count(),
            entries
        );
    }
}
