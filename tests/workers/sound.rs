//! Workers that keep to the protocol.

use std::time::Duration;

use opdiff::internal::{Framing, read_answer, read_hello, serve_on, write_request};
use opdiff::worker::{Command, Worker, check, fuzz_reader};
use opdiff::{Backend, Case, CaseFile, DType, Failure, Tensor, catch_panic};
use opdiff_scalar::Scalar;

use crate::mocks::{Mock, Moody, assert_right, failure_amid_batch, flip};
use crate::{Test, tests};

pub const RUST: &[Test] = tests![
    a_worker_answers_as_its_backend_does,
    both_framings_keep_every_value,
    failures_keep_their_kind,
    large_messages_do_not_deadlock,
    a_worker_outlives_the_thread_that_started_it,
    check_passes_a_rust_worker,
    damaged_output_never_panics,
];
pub const PYTHON: &[Test] = tests![logging_crlf_bom_and_bare_nan_read_fine];
pub const JAVA: &[Test] = tests![the_java_example_is_right];

fn corpus() -> Vec<Case> {
    let folder = |name| std::fs::read_dir(format!("{}/corpus/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let files = folder("edges").chain(folder("invalid"));
    files.map(|entry| CaseFile::read(entry.unwrap().path()).unwrap().case).collect()
}

fn a_worker_answers_as_its_backend_does() {
    let mut worker = Worker::spawn(&Moody::command()).unwrap();
    assert_eq!(worker.info(), Moody.info());
    assert_eq!(worker.remarks(), [""; 0]);
    let cases = corpus();
    for (case, outcome) in cases.iter().zip(worker.run_batch(&cases.iter().collect::<Vec<_>>())) {
        assert_eq!(outcome, catch_panic(|| Scalar.run(case)), "{case:?}");
    }
}

/// What a Rust worker prints for these cases.
fn transcript(cases: &[Case], framing: Framing) -> Vec<u8> {
    let (mut requests, mut printed) = (Vec::new(), Vec::new());
    cases.iter().for_each(|case| write_request(&mut requests, case, None, framing));
    serve_on(Scalar, &requests[..], &mut printed).unwrap();
    printed
}

fn both_framings_keep_every_value() {
    let values = [0.1, -0.0, 1.0, 1e-40, 5e-324, -1e30, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    for framing in [Framing::Line, Framing::Binary] {
        for &dtype in DType::ALL {
            let mut case = flip(&[]);
            case.inputs[0].tensor = Tensor::from_f64(dtype, &[values.len()], &values);
            let printed = transcript(std::slice::from_ref(&case), framing);
            assert_eq!(String::from_utf8_lossy(&printed).contains("\"bytes\""), framing == Framing::Binary);
            let mut rest = &printed[..];
            assert_eq!(read_hello(&mut rest, &mut |_| {}).unwrap().framing, Framing::Binary);
            let output = read_answer(&mut rest, &case, &mut |_| {}).unwrap().unwrap().output;
            let digits = |tensor: &Tensor| format!("{:?}", tensor.to_vec::<f64>());
            assert_eq!(digits(&output), digits(&Scalar.run(&case).unwrap().output), "{dtype} as {framing:?}");
            assert!(rest.is_empty());
        }
    }
}

fn failures_keep_their_kind() {
    let worker = &mut Worker::spawn(&Moody::command()).unwrap();
    assert!(matches!(failure_amid_batch(worker, Moody::PANIC), Failure::Error(text) if text.ends_with("out of sorts")));
    assert_eq!(failure_amid_batch(worker, Moody::REFUSE), Failure::unsupported("this mood"));
    assert_eq!(failure_amid_batch(worker, Moody::LOSE_DEVICE), Failure::Crash("the device was lost".into()));
    let exit = failure_amid_batch(worker, Moody::EXIT);
    assert!(matches!(exit, Failure::Crash(text) if text.starts_with("the worker exited with status 7\n")));
}

fn large_messages_do_not_deadlock() {
    let large = flip(&(0..500_000).map(|at| at as f32).collect::<Vec<_>>());
    let small = flip(&[1.0, 2.0]);
    let cases = [&[&large, &large][..], &[&small; 5000], &[&large]].concat();
    let outcomes = Worker::spawn(&Moody::command()).unwrap().run_batch(&cases);
    assert_eq!(outcomes.len(), cases.len());
    cases.iter().zip(outcomes).for_each(|(case, outcome)| assert_eq!(outcome, Scalar.run(case)));
}

fn a_worker_outlives_the_thread_that_started_it() {
    let mut worker = std::thread::spawn(|| Worker::spawn(&Moody::command()).unwrap()).join().unwrap();
    let case = flip(&[1.0, 2.0]);
    assert_right(&case, &worker.run(&case));
}

fn check_passes_a_rust_worker() {
    let checks = check(&Moody::command());
    assert!(checks.iter().all(|check| check.problem.is_none()), "{checks:#?}");
    assert_eq!(checks.len(), 14, "every check applies: {checks:#?}");
}

fn damaged_output_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut case = flip(&[2.0, 2.0]);
    (case.inputs[0].grad, case.upstream) = (true, Some(case.inputs[0].tensor.clone()));
    for framing in [Framing::Line, Framing::Binary] {
        let printed = transcript(&[case.clone(), case.clone(), case.clone()], framing);
        for _ in 0..1000 {
            let mut damaged = printed.clone();
            let at = random.usize(..damaged.len());
            damaged[at] = *random.choice(b"{}[]\",:-09e\n\xef\xff").unwrap();
            fuzz_reader(&damaged);
            fuzz_reader(&printed[..at]);
        }
    }
}

fn logging_crlf_bom_and_bare_nan_read_fine() {
    let case = flip(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.1]);
    let outcomes = Mock::new("windows").spawn().run_batch(&[&case; 3]);
    outcomes.iter().for_each(|outcome| assert_right(&case, outcome));
}

fn the_java_example_is_right() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/java/GatherWorker.java");
    let command = Command::program(vec!["java".into(), source.into()]).timeout(Duration::from_secs(60));
    let checks = check(&command);
    assert!(checks.iter().all(|check| check.problem.is_none()), "{checks:#?}");
    let mut worker = Worker::spawn(&command).unwrap();
    let support = worker.info().support;
    let cases: Vec<Case> = corpus().into_iter().filter(|case| support.check(case).is_ok()).collect();
    assert!(cases.iter().any(|case| case.upstream.is_some()));
    cases.iter().for_each(|case| assert_right(case, &worker.run(case)));
}
