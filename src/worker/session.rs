//! The conversation with one process, from its first line to its end.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use super::process::Process;
use super::tail::Tail;
use super::{Command, models};
use crate::internal::{
    Framing, Hello, ReadError, read_answer, read_hello, read_test, write_request, write_test_request,
};
use crate::standalone::{TestFile, TestPlan};
use crate::{Answer, Case, Failure};

pub(super) type Outcome = Result<Answer, Failure>;

pub(super) const SURPLUS: &str = "protocol: the worker gave more answers than it had cases";

pub(super) struct Session {
    process: Process,
    command: Command,
    logging: Tail,
    /// Whether it can take no more cases.
    broken: bool,
    takes_models: bool,
}

impl Session {
    pub fn open(command: &Command) -> Result<(Self, Hello), String> {
        let process =
            Process::start(command).map_err(|error| format!("cannot start the worker `{command}`: {error}"))?;
        let mut session =
            Self { process, command: command.clone(), logging: Tail::default(), broken: true, takes_models: false };
        let allowed = command.startup_allowance();
        let hello =
            read_hello(&mut session.process.output(allowed, &|| allowed), &mut |text| session.logging.push(text));
        let hello =
            hello.and_then(|mut hello| models::complete(&mut hello).map(|()| hello).map_err(ReadError::Nonsense));
        let cause = match hello {
            Ok(hello) => {
                (session.broken, session.takes_models) = (false, hello.onnx.is_some());
                return Ok((session, hello));
            }
            Err(ReadError::Ended) => format!("{} before its first line", session.ending()),
            Err(ReadError::Io(error)) if error.kind() == ErrorKind::TimedOut => {
                format!("gave no first line in {allowed:?}; it must print one that starts with {{, and flush it")
            }
            Err(ReadError::Io(error)) => format!("{error} before its first line"),
            Err(ReadError::Nonsense(cause) | ReadError::Malformed(cause)) => format!("has a bad first line: {cause}"),
        };
        Err(session.with_last_words(format!("the worker `{command}` {cause}")))
    }

    /// Whether it is alive and waits for a case.
    pub fn is_ready(&mut self) -> bool {
        !self.has_spoken_unasked() && !self.process.has_ended()
    }

    /// Appends one result for each case, or up to the one that ends the session, which is then not returned.
    pub fn exchange(mut self, cases: &[&Case], framing: Framing, results: &mut Vec<Outcome>) -> Option<Self> {
        /// Small enough that the worker starts on one piece while the next is written.
        const PIECE: usize = 16 << 10;
        let (first, mut queued) = (results.len(), 0);
        self.process.forget_errors();
        for (at, case) in cases.iter().enumerate() {
            while queued < cases.len() && (queued == at || !self.process.has_unsent()) {
                self.process.send(|out| {
                    let full = out.len() + PIECE;
                    while queued < cases.len() && out.len() < full {
                        // A worker that asks for models says that it does not support a case which comes with none.
                        let model = self.takes_models.then(|| models::of(cases[queued]).ok()).flatten();
                        write_request(out, cases[queued], model.as_ref(), framing);
                        queued += 1;
                    }
                });
            }
            results.push(self.receive(case));
            if self.broken {
                return None;
            }
        }
        if self.process.has_unsent() || self.has_spoken_unasked() {
            // No answer can be matched to its case, and a wrong match would look like a wrong value.
            results[first..].fill(Err(Failure::error(SURPLUS)));
            self.broken = true;
            return None;
        }
        Some(self)
    }

    /// Has the worker write a test. The session is returned unless that ended it.
    pub fn ask_for_test(mut self, plan: &TestPlan) -> (Option<Self>, Result<Vec<TestFile>, Failure>) {
        let cases = plan.case.before.iter().chain([&plan.case.case]).filter(|_| self.takes_models);
        let models: Vec<_> = cases.map(|case| models::of(case).unwrap_or_default()).collect();
        self.process.send(|out| write_test_request(out, plan, &models));
        let (timeout, allowance) =
            (self.command.timeout, self.command.patience.limit(self.command.allowance(&plan.case.case)));
        let read = read_test(&mut self.process.output(timeout, &|| allowance), &mut |text| self.logging.push(text));
        let files = self.settle(read);
        ((!self.broken).then_some(self), files)
    }

    fn receive(&mut self, case: &Case) -> Outcome {
        let (command, started) = (&self.command, Instant::now());
        let limit = || command.patience.limit(command.allowance(case));
        self.logging = Tail::default();
        let read =
            read_answer(&mut self.process.output(command.timeout, &limit), case, &mut |text| self.logging.push(text));
        match &read {
            Ok(_) => command.patience.note_answer(started.elapsed()),
            Err(ReadError::Io(error)) if error.kind() == ErrorKind::TimedOut => command.patience.note_hang(),
            Err(_) => {}
        }
        self.settle(read)
    }

    /// What came of a request. The session is broken if it got no proper answer.
    fn settle<T>(&mut self, read: Result<Result<T, Failure>, ReadError>) -> Result<T, Failure> {
        let timeout = self.command.timeout;
        let failure = match read {
            Ok(outcome @ (Ok(_) | Err(Failure::Error(_) | Failure::Unsupported(_)))) => return outcome,
            Err(ReadError::Malformed(cause)) => return Err(Failure::Error(format!("protocol: {cause}"))),
            Ok(Err(fatal)) => fatal,
            Err(ReadError::Nonsense(cause)) => Failure::Error(format!("protocol: {cause}")),
            Err(ReadError::Ended) => {
                let ending = self.ending();
                Failure::Crash(self.with_last_words(format!("the worker {ending}")))
            }
            Err(ReadError::Io(error)) => match error.kind() {
                ErrorKind::TimedOut => Failure::Timeout(self.with_last_words(format!(
                    "the worker did not answer in time; if it is only slow, raise --timeout, which is {timeout:?}"
                ))),
                ErrorKind::OutOfMemory => Failure::Crash(self.with_last_words(format!("the worker {error}"))),
                _ => Failure::Unavailable(format!("cannot read from the worker: {error}")),
            },
        };
        self.broken = true;
        Err(failure)
    }

    pub fn has_spoken_unasked(&mut self) -> bool {
        self.process.peek().split(|&byte| byte == b'\n').any(|line| line.starts_with(b"{"))
    }

    /// Closes its input and waits for its end. Returns how that came, and whether it was a success.
    pub fn finish(&mut self, patience: Duration) -> Option<(String, bool)> {
        self.broken = true;
        self.process.finish(patience)
    }

    /// What became of a worker whose output has ended.
    fn ending(&mut self) -> String {
        self.finish(Duration::from_secs(2)).map_or_else(|| "closed its standard output".into(), |(how, _)| how)
    }

    /// `headline`, and under it the end of standard error or, if that is empty, of the logging.
    pub fn with_last_words(&mut self, headline: String) -> String {
        let words = [self.process.errors(), self.logging.text()].into_iter().find(|words| !words.is_empty());
        words.map_or_else(|| headline.clone(), |words| format!("{headline}\n{words}"))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A sound worker gets a moment to remove its temporary files before it is killed.
        if !self.broken {
            self.finish(Duration::from_millis(100));
        }
    }
}
