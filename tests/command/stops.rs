//! Runs that are killed, run out of room or out of time, or share a folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use crate::campaigns::outcome;
use crate::{Place, Ran, findings};

const RUN: &str = "run --impl planted:five-at-once --seed 3 --cases 600";

/// The files under a folder, apart from the hidden drafts of a killed run.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let shown = entries.filter(|path| !path.file_name().unwrap().to_string_lossy().starts_with('.'));
    shown.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn assert_no_broken_file(place: &Place) {
    for path in files(&place.path("opdiff-out")) {
        let bytes = std::fs::read(&path).unwrap();
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        let is_whole = if is_json { serde_json::from_slice::<Value>(&bytes).is_ok() } else { !bytes.is_empty() };
        assert!(is_whole, "{} is broken", path.display());
    }
}

/// `OPDIFF_KILLS` sets how often.
#[test]
fn kills_at_random_moments_lose_nothing_and_resume_to_the_whole_run() {
    let kills: u32 = std::env::var("OPDIFF_KILLS").map_or(10, |text| text.parse().unwrap());
    let started = Instant::now();
    let (_, whole) = Place::new().report(&format!("{RUN} --jobs 2"));
    let (mut span, mut rng) = (started.elapsed(), fastrand::Rng::with_seed(1));
    let (mut killed, mut reported) = (0, 0);
    while killed < kills || reported == 0 {
        let place = Place::new();
        let mut command = place.command(&format!("{RUN} --jobs {}", rng.u8(1..=3)));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(span.mul_f64(rng.f64()));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        // The moments follow the machine's speed: earlier after a run that ended, later after one that had not begun.
        if output.status.code().is_some() {
            span = span.mul_f64(0.8);
            continue;
        }
        killed += 1;
        assert_no_broken_file(&place);
        let shown = String::from_utf8_lossy(&output.stdout).into_owned();
        let saved: Vec<&str> = shown.lines().filter_map(|line| line.strip_prefix("  saved:  ")).collect();
        if saved.is_empty() {
            span = span.mul_f64(1.1);
        } else {
            let stored = place.run("merge opdiff-out --out stored").stdout.replace("stored/", "opdiff-out/");
            for case in &saved {
                assert!(place.path(case).is_file() && stored.contains(case), "{case} is not in {stored}");
            }
        }
        reported += saved.len();
        let resumed = place.run(&format!("{RUN} --resume --format json"));
        assert_eq!(outcome(&serde_json::from_str(&resumed.stdout).unwrap()), outcome(&whole), "after {shown}");
        let mut folders = vec![place.path("opdiff-out")];
        while let Some(folder) = folders.pop() {
            assert!(folder.extension().is_none_or(|kind| kind != "part"), "{} stayed", folder.display());
            folders.extend(std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()));
        }
        assert!(saved.iter().all(|case| !resumed.stderr.contains(case)), "it started over");
    }
    println!("{killed} kills, after {reported} reported findings");
}

#[test]
fn a_run_that_cannot_write_exits_3_and_resumes_once_it_can() {
    let (_, whole) = Place::new().report(RUN);
    // Past the limit on a file's size a write fails, as on a full disk.
    // Below two blocks libtorch's OpenMP leaves an empty file in /dev/shm, which kills the next process with that id.
    for blocks in [2, 8, 64] {
        let place = Place::new();
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {RUN}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_opdiff")]).current_dir(place.path(""));
        let ran: Ran = shell.output().unwrap().into();
        assert!(ran.status == 3 && ran.stderr.contains("cannot write opdiff-out"), "{blocks}: {}", ran.stderr);
        assert_no_broken_file(&place);
        assert_eq!(outcome(&place.report(&format!("{RUN} --resume")).1), outcome(&whole), "{blocks}");
    }
}

#[test]
fn a_run_that_cannot_write_its_first_file_exits_3() {
    let place = Place::new();
    std::fs::create_dir(place.path("opdiff-out")).unwrap();
    place.write("opdiff-out/runs", "");
    let ran = place.run(RUN);
    assert!(ran.status == 3 && ran.stderr.contains("cannot write opdiff-out"), "{}", ran.stderr);
}

#[test]
fn the_time_limit_counts_from_when_a_job_is_ready() {
    let place = Place::new();
    let serve = format!("exec '{}' serve scalar", env!("CARGO_BIN_EXE_opdiff"));
    // Only the jobs' own workers are slow to start.
    place.write("worker", format!("[ -e started ] && sleep 3; touch started; {serve}"));
    let (status, report) = place.report("run --worker 'sh worker' --op add --seed 1 --cases 20 --time 2s --jobs 2");
    assert!(status == 0 && report["impls"][0]["checked"].as_u64() > Some(0), "{report}");
}

#[test]
fn runs_at_the_same_time_share_a_folder() {
    let place = Place::new();
    let lines = [RUN.to_owned(), RUN.to_owned(), RUN.replace("--seed 3", "--seed 4")];
    let start = |line: &String| {
        let mut command = place.command(&format!("{line} --format json"));
        command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    for (line, child) in lines.iter().zip(lines.each_ref().map(start)) {
        let ran: Ran = child.wait_with_output().unwrap().into();
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(ran.status, 1, "{}", report["problems"]);
        assert!(findings(&report).iter().all(|each| place.path(each["folder"].as_str().unwrap()).is_dir()));
        let again = place.run(&format!("{line} --resume --format json"));
        assert_eq!(outcome(&serde_json::from_str(&again.stdout).unwrap()), outcome(&report));
    }
    assert_no_broken_file(&place);
}

#[test]
fn hangs_are_not_shrunk_for_long_past_the_time_limit() {
    let place = Place::new();
    let hello = r#"{"opdiff": 1, "name": "stuck", "dtypes": ["f32"], "backward": true, "ops": {"conv": {}}}"#;
    place.write("worker", format!("echo '{hello}'; read -r case && echo >> hangs && exec sleep 600"));
    let (status, report) = place.report("run --worker 'sh worker' --seed 1 --time 1s --timeout 200ms --jobs 1");
    assert_eq!((status, &findings(&report)[0]["class"]), (1, &Value::from("timeout")));
    assert!(findings(&report)[0]["fault"]["message"].as_str().unwrap().contains("--timeout"));
    // The first takes two seconds to confirm, and five more fit into the overtime. A slow machine has fewer.
    assert!(std::fs::read(place.path("hangs")).unwrap().len() <= 12);
}

#[test]
fn a_run_does_not_go_on_with_another_version_or_without_its_seed() {
    let place = Place::new();
    assert!(place.run("run --impl scalar --shard 1/2 --resume").stderr.contains("needs --seed"));
    place.run("run --impl scalar --cases 10");
    let state = &files(&place.path("opdiff-out/runs"))[0];
    std::fs::write(state, std::fs::read_to_string(state).unwrap().replace(env!("CARGO_PKG_VERSION"), "0.0.1")).unwrap();
    let ran = place.run("run --impl scalar --cases 20 --resume");
    assert!(ran.status == 2 && ran.stderr.contains("scalar 0.0.1"), "{}", ran.stderr);
}

#[test]
fn cases_that_a_lost_worker_never_ran_are_run_on_resuming() {
    let place = Place::new();
    let hello = r#"{"opdiff": 1, "name": "gpu", "dtypes": ["f32"], "ops": {"flip": {}}}"#;
    let fatal = r#"{"fatal": "unavailable", "error": "the device is gone"}"#;
    let drop_hello = r#"until read -r line && [ -n "$line" ]; do :; done; cat"#;
    let serve = format!("'{}' serve scalar | {{ {drop_hello}; }}", env!("CARGO_BIN_EXE_opdiff"));
    place.write("worker", format!("echo '{hello}'; if [ -e back ]; then {serve}; else read -r _; echo '{fatal}'; fi"));
    let run = "run --worker 'sh worker' --seed 1 --cases 20 --resume";
    let ran = place.run(run);
    assert!(ran.status == 3 && ran.stderr.contains("the device is gone"), "{}", ran.stderr);
    place.write("back", "");
    let (status, report) = place.report(run);
    assert_eq!((status, &report["impls"][0]["checked"]), (0, &Value::from(20)));
}

#[test]
fn accept_takes_the_findings_of_a_killed_run() {
    use std::io::BufRead;

    let place = Place::new();
    place.run("run --impl planted:tile-interleaves --seed 1 --cases 300");
    let mut command = place.command("run --impl planted:div-gradient-square --seed 1 --time 10m --jobs 1");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    assert!(
        std::io::BufReader::new(child.stdout.take().unwrap()).lines().any(|line| line.unwrap().starts_with("finding"))
    );
    child.kill().unwrap();
    child.wait().unwrap();
    let accepted = place.run("accept --all --reason r").stdout;
    assert!(accepted.contains("div-gradient-square") && !accepted.contains("tile-interleaves"), "{accepted}");
}

#[test]
fn a_run_removes_the_drafts_that_nobody_is_writing() {
    let place = Place::new();
    std::fs::create_dir_all(place.path("opdiff-out/runs")).unwrap();
    let [dead, live] = ["opdiff-out/runs/.a.part", "opdiff-out/.b.part"].map(|name| place.path(name));
    let files = [&dead, &live].map(|path| std::fs::File::create(path).unwrap());
    files[1].lock().unwrap();
    place.run("run --cases 10");
    assert_eq!([dead.exists(), live.exists()], [false, true]);
}
