//! Workers to test with, and cases for them.

use std::io::Read;
use std::time::Duration;

use opdiff::worker::{Command, Worker};
use opdiff::{
    Answer, Arithmetic, Backend, Case, Failure, Info, Input, Judge, Node, Op, Support, Tensor, Verdict, json,
};
use opdiff_scalar::Scalar;
use tempfile::NamedTempFile;

pub type Outcome = Result<Answer, Failure>;

/// The first value of a case on which `mock.py` misbehaves.
pub const CUE: f32 = 12345.5;

/// `mock.py` with its scratch file.
pub struct Mock {
    pub line: String,
    pub scratch: NamedTempFile,
}

impl Mock {
    pub fn new(way: &str) -> Self {
        let scratch = NamedTempFile::new().unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workers/mock.py");
        let words = shlex::try_join(["python3", "-IS", script, way, scratch.path().to_str().unwrap()]).unwrap();
        // With a second command the shell stays, so the worker is a grandchild.
        Self { line: format!("{words}; exit $?"), scratch }
    }

    /// With a timeout that a busy machine does not reach.
    pub fn command(&self) -> Command {
        Command::shell(&self.line).timeout(Duration::from_secs(60))
    }

    /// A hang is confirmed after two seconds.
    pub fn impatient(&self) -> Command {
        self.command().timeout(Duration::from_millis(200))
    }

    pub fn spawn(&self) -> Worker {
        Worker::spawn(&self.command()).unwrap()
    }

    /// Waits until the processes that the mock wrote down have ended.
    pub fn assert_none_left(&self) {
        let ids = std::fs::read_to_string(self.scratch.path()).unwrap();
        assert!(!ids.is_empty());
        for id in ids.lines() {
            let stat = format!("/proc/{id}/stat");
            eventually(|| std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
        }
    }
}

pub fn eventually(mut holds: impl FnMut() -> bool) {
    let held = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        holds()
    });
    assert!(held, "it did not happen");
}

pub fn flip(values: &[f32]) -> Case {
    let mut op = Op::named("flip").unwrap();
    op.set_attr("axes", &json!([0])).unwrap();
    let input = Input::new("x", Tensor::new(&[values.len()], values.to_vec()), false);
    Case::new(vec![input], vec![Node::new("y", op, &[0])], None)
}

#[track_caller]
pub fn assert_right(case: &Case, outcome: &Outcome) {
    let verdict = Judge::new(case, &Arithmetic::default()).verdict(outcome);
    assert!(matches!(verdict, Verdict::Pass(_)), "{verdict:?} on {case:?}");
}

/// Runs a batch with `cue` in its middle, checks all the other answers, and returns that case's failure.
#[track_caller]
pub fn failure_amid_batch(worker: &mut Worker, cue: f32) -> Failure {
    let cases: Vec<Case> = (0..9).map(|at| flip(&[if at == 4 { cue } else { at as f32 }, 0.5])).collect();
    let outcomes = worker.run_batch(&cases.iter().collect::<Vec<_>>());
    assert_eq!(outcomes.len(), cases.len());
    (0..9).filter(|&at| at != 4).for_each(|at| assert_right(&cases[at], &outcomes[at]));
    outcomes[4].clone().unwrap_err()
}

/// The scalar implementation, apart from cases whose first value is one of these.
pub struct Moody;

impl Moody {
    pub const PANIC: f32 = CUE + 1.0;
    pub const EXIT: f32 = CUE + 2.0;
    pub const LOSE_DEVICE: f32 = CUE + 3.0;
    pub const REFUSE: f32 = CUE + 4.0;

    pub fn command() -> Command {
        Command::program(vec![std::env::current_exe().unwrap().into(), "--serve".into()])
    }
}

impl Backend for Moody {
    fn info(&self) -> Info {
        Info::new("moody", "1.0", Support::everything()).with_device("cpu").with_arithmetic(Scalar.info().arithmetic)
    }

    fn run(&mut self, case: &Case) -> Outcome {
        println!("{{a stray line");
        match case.inputs[0].tensor.as_slice::<f32>().and_then(<[f32]>::first) {
            Some(&Self::PANIC) => panic!("out of sorts"),
            Some(&Self::EXIT) => std::process::exit(7),
            Some(&Self::LOSE_DEVICE) => Err(Failure::Crash("the device was lost".into())),
            Some(&Self::REFUSE) => Err(Failure::unsupported("this mood")),
            _ => Scalar.run(case),
        }
    }
}

/// Starts a worker, says so, and waits to be killed.
pub fn host(line: &str) {
    let _worker = Worker::spawn(&Command::shell(line)).unwrap();
    println!("started");
    let _ = std::io::stdin().read(&mut [0]);
}
