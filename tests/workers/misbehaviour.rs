//! Each way that a worker can misbehave costs one case, or gives a clear error.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use opdiff::worker::{Command, Worker};
use opdiff::{Backend, Failure};

use crate::mocks::{CUE, Mock, assert_right, eventually, failure_amid_batch, flip};
use crate::{Test, tests};

pub const SHELL: &[Test] = tests![
    bad_starts_name_their_cause,
    a_silent_start_times_out,
    a_deaf_worker_times_out,
    a_slow_answer_is_no_timeout,
    a_crash_quotes_only_its_own_output
];
pub const PYTHON: &[Test] = tests![
    a_crash_keeps_the_end_of_standard_error,
    each_ending_is_a_crash,
    floods_time_out,
    an_endless_answer_is_cut_off,
    nonsense_is_an_error,
    surplus_answers_are_never_judged,
    a_failed_restart_is_unavailable,
];
pub const LINUX: &[Test] = tests![
    a_hang_times_out_and_leaves_nothing,
    a_memory_hog_is_killed,
    dropping_leaves_nothing,
    killing_the_host_leaves_nothing,
    an_idle_death_is_not_blamed_on_the_next_case,
];

const HELLO: &str = r#"{"opdiff": 1, "name": "sh", "dtypes": ["f32"], "ops": {"flip": {}}}"#;

fn bad_starts_name_their_cause() {
    let hello = |old: &str, new: &str| format!("echo '{}'; cat", HELLO.replace(old, new));
    for (line, cause) in [
        ("opdiff-no-such-program".to_owned(), "exited with status 127 before its first line"),
        ("echo no module named torch >&2; exit 1".into(), "\nno module named torch"),
        ("echo usage: worker".into(), "\nusage: worker"),
        (hello("\"", "`"), "not one JSON object"),
        (hello(": 1", ": 2"), "protocol version 2"),
        (hello("opdiff", "protocol"), "\"opdiff\" is missing"),
        (hello("dtypes", "types"), "\"dtypes\" is missing"),
        (hello("f32", "float32"), "dtypes: unknown name \"float32\""),
        (hello("{}", r#"{"axis": [0]}"#), "the nearest known one is \"axes\""),
        (hello("{}", r#"{"axes": 0}"#), "op flip: "),
        (hello("\"name\"", r#""max_len": -1, "name""#), "max_len: "),
    ] {
        let error = Worker::spawn(&Command::shell(&line)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    for argv in [vec![], vec!["/opdiff-no-such-program".into()]] {
        assert!(Worker::spawn(&Command::program(argv)).unwrap_err().starts_with("cannot start"));
    }
}

fn a_silent_start_times_out() {
    let error = Worker::spawn(&Command::shell("cat").startup(Duration::from_millis(100))).unwrap_err();
    assert!(error.contains("no first line"), "{error}");
}

fn a_deaf_worker_times_out() {
    let command = Command::shell(&format!("echo '{HELLO}'; sleep 600")).timeout(Duration::from_millis(50));
    let larger_than_a_pipe = flip(&vec![0.1; 100_000]);
    assert!(matches!(Worker::spawn(&command).unwrap().run(&larger_than_a_pipe), Err(Failure::Timeout(_))));
}

/// A worker for `flip` of the single value 1, which first does `work` with the case in `$case`.
fn shell_worker(work: &str) -> Command {
    let answer = r#"{"output": {"shape": [1], "data": [1]}}"#;
    Command::shell(&format!("echo '{HELLO}'; while read -r case; do {work}; echo '{answer}'; done"))
}

fn a_slow_answer_is_no_timeout() {
    // As if it compiled for each case.
    let mut worker = Worker::spawn(&shell_worker("sleep 0.6").timeout(Duration::from_millis(400))).unwrap();
    let case = flip(&[1.0]);
    worker.run_batch(&[&case, &case]).iter().for_each(|outcome| assert_right(&case, outcome));
}

fn a_crash_quotes_only_its_own_output() {
    let work = "case $case in *12345*) echo own words >&2; exit 9 ;; *) echo other words >&2 ;; esac";
    let (sound, fatal) = (flip(&[1.0]), flip(&[CUE]));
    let mut worker = Worker::spawn(&shell_worker(work)).unwrap();
    for crash in [worker.run_batch(&[&sound, &sound, &fatal]).remove(2), worker.run(&sound).and(worker.run(&fatal))] {
        let Err(Failure::Crash(text)) = crash else { panic!("{crash:?}") };
        assert!(text.ends_with("own words") && !text.contains("other words"), "{text}");
    }
}

fn a_crash_keeps_the_end_of_standard_error() {
    let failure = failure_amid_batch(&mut Mock::new("segfault").spawn(), CUE);
    let Failure::Crash(text) = failure else { panic!("{failure:?}") };
    assert_eq!(text.lines().next(), Some("the worker died of signal 11 (SIGSEGV)"));
    assert!(text.contains("noise\nlast words") && text.len() < 10_000, "{text}");
}

fn each_ending_is_a_crash() {
    for (way, how) in [
        ("exit-leaving-child", "the worker exited with status 3"),
        ("exit-inside-answer", "the worker exited with status 0"),
        ("close-output", "the worker closed its standard output"),
    ] {
        let mock = Mock::new(way);
        let mut worker = Worker::spawn(&Command::shell(&format!("exec {}", mock.line))).unwrap();
        assert_eq!(failure_amid_batch(&mut worker, CUE), Failure::Crash(how.into()));
    }
}

fn floods_time_out() {
    std::thread::scope(|scope| {
        for way in ["flood-logging", "flood-one-line", "flood-errors"] {
            scope.spawn(move || {
                let mock = Mock::new(way);
                let outcome = Worker::spawn(&mock.impatient()).unwrap().run(&flip(&[CUE]));
                assert!(matches!(&outcome, Err(Failure::Timeout(text)) if text.len() < 10_000), "{way}: {outcome:?}");
            });
        }
    });
}

fn an_endless_answer_is_cut_off() {
    let failure = failure_amid_batch(&mut Mock::new("flood-answer").spawn(), CUE);
    assert!(matches!(&failure, Failure::Error(text) if text.starts_with("protocol: a message is over 64 MiB")));
}

fn nonsense_is_an_error() {
    let mock = Mock::new("say");
    let mut worker = mock.spawn();
    for (reply, cause) in [
        (&b"{'output': 1}"[..], "not one JSON object"),
        (b"{\n\"output\":\n{}\n}", "not one JSON object"),
        (b"{\xff\x00\x1b[2J", "not one JSON object"),
        (br#"{"level": "info"}"#, "no \"output\""),
        (br#"{"output": [1, 2]}"#, "output: "),
        (br#"{"output": {"shape": [2], "data": [1]}}"#, "needs 2 values"),
        (br#"{"output": {"shape": [2], "data": [1, null]}}"#, "not a number"),
        (br#"{"output": {"shape": [1e18, 1e18], "data": []}}"#, "over the limit"),
        (br#"{"output": {"shape": [], "data": [1]}, "grads": {"z": {}}}"#, "no such input"),
        (br#"{"output": {"dtype": "f32", "shape": [2]}, "bytes": 99999999999}"#, "limit of 1 GiB"),
        (b"{\"output\": {\"dtype\": \"f32\", \"shape\": [2]}, \"bytes\": 4}\n1234", "payload ends"),
        (b"{\"output\": {\"dtype\": \"f16\", \"shape\": [2]}, \"bytes\": 8}\n12345678", "4 bytes longer"),
    ] {
        std::fs::write(mock.scratch.path(), reply).unwrap();
        let failure = failure_amid_batch(&mut worker, CUE);
        let named = matches!(&failure, Failure::Error(text) if text.starts_with("protocol: ") && text.contains(cause));
        assert!(named, "{failure:?} lacks {cause:?}");
    }
}

fn surplus_answers_are_never_judged() {
    let outcomes = Mock::new("twice").spawn().run_batch(&[&flip(&[1.0]), &flip(&[2.0]), &flip(&[3.0])]);
    assert_eq!(outcomes, vec![Err(Failure::error("protocol: the worker gave more answers than it had cases")); 3]);
}

fn a_failed_restart_is_unavailable() {
    let (mock, sound) = (Mock::new("exit-and-stay-down"), flip(&[1.0]));
    let outcomes = mock.spawn().run_batch(&[&sound, &flip(&[CUE]), &sound, &sound]);
    assert_right(&sound, &outcomes[0]);
    assert_eq!(outcomes[1], Err(Failure::Crash("the worker exited with status 3".into())));
    assert!(matches!(&outcomes[2], Err(Failure::Unavailable(text)) if text.ends_with("the device is gone")));
    assert_eq!(outcomes[2], outcomes[3]);
}

fn a_hang_times_out_and_leaves_nothing() {
    let mock = Mock::new("hang");
    let mut worker = Worker::spawn(&mock.command().timeout(Duration::from_millis(400))).unwrap();
    let failure = failure_amid_batch(&mut worker, CUE);
    assert!(matches!(&failure, Failure::Timeout(text) if text.ends_with("\nstuck here")), "{failure:?}");
    mock.assert_none_left();
}

fn a_memory_hog_is_killed() {
    let mock = Mock::new("hog");
    let failure = failure_amid_batch(&mut Worker::spawn(&mock.command().memory(128 << 20)).unwrap(), CUE);
    assert!(matches!(&failure, Failure::Crash(text) if text.contains("its 128 MiB of memory")), "{failure:?}");
    mock.assert_none_left();
}

fn dropping_leaves_nothing() {
    for way in ["family", "runaway-child"] {
        let mock = Mock::new(way);
        drop(mock.spawn());
        mock.assert_none_left();
    }
}

fn killing_the_host_leaves_nothing() {
    let mock = Mock::new("family");
    let mut host = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--host", &mock.line])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(host.stdout.take().unwrap()).lines().next();
    host.kill().unwrap();
    host.wait().unwrap();
    assert_eq!(said.unwrap().unwrap(), "started");
    mock.assert_none_left();
}

fn an_idle_death_is_not_blamed_on_the_next_case() {
    let (mock, case) = (Mock::new("one-shot"), flip(&[1.0, 2.0]));
    let mut worker = Worker::spawn(&Command::shell(&format!("exec {}", mock.line))).unwrap();
    assert_right(&case, &worker.run(&case));
    let stat = format!("/proc/{}/stat", worker.info().version);
    eventually(|| std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
    assert_right(&case, &worker.run(&case));
}
