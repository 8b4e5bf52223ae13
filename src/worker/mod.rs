//! An implementation in a process of its own, which may crash or hang without ending the run.
//!
//! `docs/workers.md` describes the protocol, and [`serve`](crate::serve) is its other side.
//!
//! ```no_run
//! use opdiff::Backend;
//! use opdiff::worker::{Command, Worker};
//! let worker = Worker::spawn(&Command::shell("java GatherWorker.java"))?;
//! println!("{}", worker.info().name);
//! # Ok::<(), String>(())
//! ```

mod check;
mod command;
#[cfg(unix)]
mod group;
#[cfg(unix)]
mod memory;
mod models;
mod patience;
mod probes;
#[cfg_attr(not(unix), path = "no_process.rs")]
mod process;
mod session;
mod tail;

pub use check::{Check, check};
pub use command::Command;

use crate::internal::{Framing, Hello, read_answer, read_hello};
use crate::standalone::{TestFile, TestPlan};
use crate::{Answer, Backend, Case, CaseFile, Failure, Info};
use session::Session;

/// A running worker. It is started again after a crash or a hang, and ends when this is dropped.
pub struct Worker {
    command: Command,
    info: Info,
    remarks: Vec<String>,
    framing: Framing,
    session: Option<Session>,
}

impl Worker {
    /// Starts the worker and reads its first line.
    ///
    /// # Errors
    /// If it does not start or gives no usable first line, with the end of what it printed.
    pub fn spawn(command: &Command) -> Result<Self, String> {
        let (session, hello) = Session::open(command)?;
        let Hello { info, framing, remarks, .. } = hello;
        Ok(Self { command: command.clone(), info, remarks, framing, session: Some(session) })
    }

    /// What was passed over in its first line, such as a misspelt op or field.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    fn ready_session(&mut self) -> Result<Session, String> {
        // What a worker did while it had no case is no fault of the next one.
        let running = self.session.take().and_then(|mut session| session.is_ready().then_some(session));
        running.map_or_else(|| Session::open(&self.command).map(|(session, _)| session), Ok)
    }

    /// Cases are sent ahead, so what a worker printed before a crash may be from earlier ones. Run alone, it is not.
    fn own_last_words(&mut self, case: &Case, text: &str) -> String {
        let mut alone = Vec::new();
        self.session =
            self.ready_session().ok().and_then(|session| session.exchange(&[case], self.framing, &mut alone));
        match alone.pop() {
            Some(Err(Failure::Crash(own))) => own,
            _ => text.lines().next().unwrap_or_default().to_owned(),
        }
    }
}

impl Backend for Worker {
    fn info(&self) -> Info {
        self.info.clone()
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.run_batch(&[case]).pop().expect("each case has a result")
    }

    fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        let mut results = Vec::with_capacity(cases.len());
        while results.len() < cases.len() {
            match self.ready_session() {
                Ok(session) => {
                    let first = results.len();
                    self.session = session.exchange(&cases[first..], self.framing, &mut results);
                    let last = results.len() - 1;
                    if let Err(Failure::Crash(text)) = &mut results[last]
                        && last > first
                        && text.contains('\n')
                    {
                        *text = self.own_last_words(cases[last], text);
                    }
                }
                Err(cause) => results.resize(cases.len(), Err(Failure::Unavailable(format!("on restart, {cause}")))),
            }
        }
        results
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        if !self.info.writes_tests {
            return Err(Failure::unsupported("it writes no tests"));
        }
        let (session, files) = self.ready_session().map_err(Failure::Unavailable)?.ask_for_test(plan);
        self.session = session;
        files
    }
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker").field("name", &self.info.name).field("command", &self.command).finish_non_exhaustive()
    }
}

/// Reads `bytes` as a worker's output, with and without a first line, and judges the answers in it.
#[doc(hidden)]
pub fn fuzz_reader(bytes: &[u8]) {
    const CASE: &str = r#"{"opdiff": 1,
        "inputs": [{"name": "x", "dtype": "f32", "shape": [2], "data": [1, 2], "grad": true},
                   {"name": "i", "dtype": "i64", "shape": [2], "data": [1, 1]}],
        "nodes": [{"name": "y", "op": "gather", "args": ["x", "i"]}],
        "upstream": {"shape": [2], "data": [3, 4]}}"#;
    static FILE: std::sync::LazyLock<CaseFile> = std::sync::LazyLock::new(|| CASE.parse().expect("a fixed case"));
    let (case, mut rest) = (&FILE.case, bytes);
    let arithmetic = match read_hello(&mut rest, &mut |_| {}) {
        Ok(hello) => {
            let _ = hello.info.support.check(case);
            hello.info.arithmetic
        }
        Err(_) => {
            rest = bytes;
            crate::Arithmetic::default()
        }
    };
    let _ = crate::internal::read_test(&mut { rest }, &mut |_| {});
    // A small buffer, so that reads end in awkward places.
    let mut input = std::io::BufReader::with_capacity(1 + bytes.len() % 64, rest);
    loop {
        match read_answer(&mut input, case, &mut |_| {}) {
            Ok(outcome) => drop(crate::Judge::new(case, &arithmetic).verdict(&outcome)),
            Err(crate::internal::ReadError::Ended) => return,
            Err(_) => {}
        }
    }
}
