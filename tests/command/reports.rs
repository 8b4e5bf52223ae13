//! Bug reports, JUnit XML, the job summary, and colour.

use std::path::PathBuf;

use crate::{CASE, Place, findings};

const FAULTY: &str = "--impl planted:resize-one-output";
const RUN: &str = "run --impl planted:resize-one-output --op resize --seed 1 --cases 200";

fn read(place: &Place, name: &str) -> String {
    std::fs::read_to_string(place.path(name)).unwrap()
}

fn only_folder(place: &Place, line: &str) -> PathBuf {
    let (_, report) = place.report(line);
    assert_eq!(findings(&report).len(), 1);
    place.path(findings(&report)[0]["folder"].as_str().unwrap())
}

/// Each test's name and the element that says how it ended, once each total is seen to be right.
fn junit(place: &Place) -> Vec<(String, String)> {
    let text = read(place, "junit.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    for suite in document.descendants().filter(|node| node.tag_name().name().starts_with("testsuite")) {
        for (total, tag) in
            [("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]
        {
            let count = suite.descendants().filter(|node| node.has_tag_name(tag)).count();
            assert_eq!(suite.attribute(total), Some(&*count.to_string()), "{total} in {text}");
        }
    }
    let result = |test: roxmltree::Node| {
        let end = test.first_element_child().map_or("passed", |end| end.tag_name().name());
        (test.attribute("name").unwrap().to_owned(), end.to_owned())
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(result).collect()
}

fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part} is not in\n{text}"));
}

#[test]
fn a_bug_report_stands_alone() {
    let place = Place::new();
    let report = std::fs::read_to_string(only_folder(&place, RUN).join("report.md")).unwrap();
    let parts = [
        "# `resize` gives NaN or infinity for a finite value in `planted:resize-one-output ",
        "only when the coordinate transform is align_corners",
        "x = f32[2] [1, 2]",
        "expected f32[1] [1]",
        "actual   f32[1] [nan]",
        "1 × x[0] (1)",
        "Right on this input: `scalar`, `simd`",
    ];
    assert_holds(&report, &parts);
    place.write("pasted.json", report.split("```json").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(place.run(&format!("replay pasted.json {FAULTY}")).status, 1);
}

#[test]
fn a_fault_of_state_or_chance_keeps_its_wrong_values() {
    for (fault, words) in [("resize-plan-cache", "first, in the same process"), ("gather-race", "runs to show")] {
        let place = Place::new();
        let folder = only_folder(&place, &format!("run --impl planted:{fault} --seed 1 --cases 1500 --jobs 1"));
        let report = std::fs::read_to_string(folder.join("report.md")).unwrap();
        let values = |label: &str| report.lines().find_map(|line| line.strip_prefix(label)).expect(&report);
        assert_ne!(values("  expected "), values("  actual   "));
        assert_holds(&report, &[words]);
    }
}

#[test]
fn files_that_are_up_to_date_are_left_alone() {
    let place = Place::new();
    let folder = only_folder(&place, RUN);
    let times =
        || ["case.json", "finding.json", "report.md"].map(|name| folder.join(name).metadata().unwrap().modified());
    let [case, _, report] = times().map(Result::unwrap);
    place.run(RUN);
    let [same_case, _, same_report] = times().map(Result::unwrap);
    assert_eq!((case, report), (same_case, same_report));
    std::fs::write(folder.join("report.md"), "cut short").unwrap();
    place.run(RUN);
    assert!(std::fs::read_to_string(folder.join("report.md")).unwrap().starts_with("# `resize`"));
}

#[test]
fn a_run_has_a_test_for_each_finding_and_each_other_op() {
    let place = Place::new();
    let line = format!("{RUN} --op flip --max-nodes 1 --junit junit.xml --summary deep/summary.md");
    let folder = only_folder(&place, &line);
    let ends = || junit(&place).into_iter().map(|(name, end)| format!("{} {end}", name.split(" when").next().unwrap()));
    assert_eq!(ends().collect::<Vec<_>>(), ["resize nonfinite failure", "flip passed"]);
    assert_holds(&read(&place, "junit.xml"), &["type=\"nonfinite\"", "x = f32[2] [1, 2]", "opdiff replay"]);
    assert_holds(&read(&place, "deep/summary.md"), &["## opdiff: 1 new finding in 200 cases", "| 200 |", "got nan"]);

    assert_eq!(place.command("accept --reason later").arg(folder).output().unwrap().status.code(), Some(0));
    assert_eq!(place.run(&line).status, 0);
    assert_eq!(ends().collect::<Vec<_>>(), ["resize nonfinite skipped", "flip passed", "resize passed"]);
    assert_holds(&read(&place, "deep/summary.md"), &["0 new findings, 1 known", "`later`"]);
}

#[test]
fn a_replay_has_a_test_for_each_file() {
    let place = Place::new();
    place.write("good.json", CASE);
    std::fs::copy(only_folder(&place, RUN).join("case.json"), place.path("bad.json")).unwrap();
    let ran =
        place.run(&format!("replay good.json bad.json {FAULTY} --junit junit.xml --summary summary.md --out out"));
    assert_eq!(ran.status, 1);
    assert_eq!(junit(&place), [("good.json".into(), "passed".into()), ("bad.json".into(), "failure".into())]);
    assert_holds(&read(&place, "summary.md"), &["- `bad.json` on `planted:resize-one-output`"]);
    assert_holds(&read(&place, "out/report.html"), &["good.json", "Difference"]);
    assert_holds(&ran.stderr, &["report.html"]);
}

#[test]
fn a_run_that_cannot_start_leaves_no_earlier_results() {
    let place = Place::new();
    place.write("junit.xml", "<testsuites tests=\"1\"><testcase name=\"earlier\"/></testsuites>");
    assert_eq!(place.run("run --impl candle --junit junit.xml --summary summary.md").status, 3);
    assert_eq!(junit(&place), [("problem 1".into(), "error".into())]);
    assert_holds(&read(&place, "summary.md"), &["incomplete", "opdiff setup candle"]);
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_the_run() {
    let place = Place::new();
    place.write("file", "");
    for (flags, words) in [("--junit file/junit.xml", "file/junit.xml"), ("--summary .", "folder")] {
        let ran = place.run(&format!("{RUN} {flags}"));
        assert!(ran.status == 2 && ran.stderr.contains(words), "{}", ran.stderr);
    }
    assert!(!place.path("opdiff-out").exists());
}

#[test]
fn only_githubs_summary_is_added_to() {
    let place = Place::new();
    place.write("case.json", CASE);
    for (name, is_kept) in [("step.md", true), ("other.md", false)] {
        place.write(name, "earlier\n");
        let mut command = place.command(&format!("replay case.json --summary {name}"));
        assert!(command.env("GITHUB_STEP_SUMMARY", "step.md").output().unwrap().status.success());
        let summary = read(&place, name);
        assert!(summary.contains("## opdiff") && summary.starts_with("earlier") == is_kept, "{summary}");
    }
}

#[cfg(unix)]
mod colour {
    use std::fs::File;
    use std::io::Read;
    use std::os::fd::FromRawFd;
    use std::process::Command;
    use std::ptr::null_mut;

    use super::RUN;
    use crate::{Place, Ran};

    fn command(place: &Place) -> Command {
        let mut command = place.command(RUN);
        command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    fn on_a_terminal(mut command: Command) -> String {
        let (mut screen, mut device) = (0, 0);
        // SAFETY: the first two pointers are to live integers, and the others may be null.
        assert_eq!(unsafe { libc::openpty(&mut screen, &mut device, null_mut(), null_mut(), null_mut()) }, 0);
        // SAFETY: both descriptors are new, and nothing else owns them.
        let (mut screen, device) = unsafe { (File::from_raw_fd(screen), File::from_raw_fd(device)) };
        let mut child = command.stdout(device.try_clone().unwrap()).stderr(device).spawn().unwrap();
        drop(command);
        let mut bytes = Vec::new();
        // On Linux a terminal ends with an error, once nothing holds its other side.
        _ = screen.read_to_end(&mut bytes);
        assert_eq!(child.wait().unwrap().code(), Some(1));
        String::from_utf8(bytes).unwrap()
    }

    fn has_colour(text: &str) -> bool {
        let sets_colour =
            |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m');
        text.split("\x1b[").skip(1).any(sets_colour)
    }

    #[test]
    fn no_color_turns_it_off_on_a_terminal() {
        let place = Place::new();
        assert!(has_colour(&on_a_terminal(command(&place))));
        let mut plain = command(&place);
        plain.env("NO_COLOR", "1");
        let shown = on_a_terminal(plain);
        assert!(shown.contains("got nan") && !has_colour(&shown), "{shown:?}");
    }

    #[test]
    fn piped_output_is_plain() {
        let ran = Ran::from(command(&Place::new()).output().unwrap());
        let all = ran.stdout + &ran.stderr;
        assert!(all.contains("got nan") && !all.contains(|c: char| c.is_control() && c != '\n'), "{all:?}");
    }
}
