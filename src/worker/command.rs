//! How a worker is started, and what it is allowed.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use super::patience::Patience;
use crate::{Case, Spec};

/// How to start a worker.
#[derive(Clone, Debug)]
pub struct Command {
    pub(super) argv: Vec<OsString>,
    /// The text given to the shell, if one runs it.
    pub(super) line: Option<String>,
    pub(super) timeout: Duration,
    pub(super) memory: Option<u64>,
    startup: Option<Duration>,
    pub(super) patience: Arc<Patience>,
}

impl Command {
    /// A line for the shell, `sh -c`.
    pub fn shell(line: &str) -> Self {
        let argv = if cfg!(windows) { ["cmd", "/C", line] } else { ["/bin/sh", "-c", line] };
        Self { line: Some(line.to_owned()), ..Self::program(argv.map(OsString::from).to_vec()) }
    }

    /// A program and its arguments, with no shell.
    pub fn program(argv: Vec<OsString>) -> Self {
        Self {
            argv,
            line: None,
            timeout: Duration::from_secs(10),
            memory: None,
            startup: None,
            patience: Arc::default(),
        }
    }

    /// The time allowed for a small case, 10 s by default. Each 100,000 elements or 3 million products add as much,
    /// up to 60 times.
    /// Until the worker has hung once, it gets ten times as long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The time allowed until the first line. By default 120 s, or six timeouts if that is more.
    #[must_use]
    pub fn startup(self, allowed: Duration) -> Self {
        Self { startup: Some(allowed), ..self }
    }

    /// The resident bytes allowed to all of the worker's processes together, on Linux.
    ///
    /// By default `OPDIFF_WORKER_MEMORY_MB`, or else a third of the machine's memory.
    #[must_use]
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    pub(super) fn startup_allowance(&self) -> Duration {
        self.startup.unwrap_or_else(|| self.timeout.saturating_mul(6).max(Duration::from_secs(120)))
    }

    pub(super) fn allowance(&self, case: &Case) -> Duration {
        let elements = case.specs().map_or(case.input_elements(), |specs| specs.iter().map(Spec::elements).sum());
        let elements = elements.max(case.work() / 32);
        self.timeout.saturating_mul(1000 + (elements / 100).min(59_000) as u32) / 1000
    }
}

/// The command as a person would type it.
impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(line) = &self.line {
            return f.write_str(line);
        }
        let words: Vec<_> = self.argv.iter().map(|word| word.to_string_lossy()).collect();
        f.write_str(&shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_else(|_| words.join(" ")))
    }
}
