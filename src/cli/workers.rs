//! `check-worker` and `serve`.

use std::time::Duration;

use super::targets::duration;
use super::{Status, output};
use crate::internal::printable;
use crate::worker::{self, Command};
use crate::{Error, Implementation};

#[derive(clap::Args, Debug)]
pub(super) struct CheckWorker {
    /// The shell command that starts the worker
    #[arg(value_name = "CMD")]
    command: String,
    /// The time that it has for a small case
    #[arg(long, value_parser = duration, default_value = "10s")]
    timeout: Duration,
}

impl CheckWorker {
    pub fn execute(self) -> Result<Status, Error> {
        let checks = worker::check(&Command::shell(&self.command).timeout(self.timeout));
        for check in &checks {
            output::print(format_args!("{} {}", if check.problem.is_some() { "FAIL" } else { "ok  " }, check.name))?;
            check
                .problem
                .iter()
                .flat_map(|problem| problem.lines())
                .try_for_each(|line| output::print(format_args!("       {}", printable(line))))?;
        }
        Ok(if checks.iter().any(|check| check.problem.is_some()) { Status::Findings } else { Status::Clean })
    }
}

#[derive(clap::Args, Debug)]
pub(super) struct Serve {
    /// The built-in implementation
    name: String,
}

impl Serve {
    pub fn execute(self) -> Result<Status, Error> {
        let backend = Implementation::builtin(&self.name)?.start().map_err(Error::CouldNotRun)?;
        crate::serve(backend).map(|()| Status::Clean).map_err(|error| Error::CouldNotRun(error.to_string()))
    }
}
