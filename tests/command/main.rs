//! The `opdiff` command, as a user runs it.

mod bad_input;
mod campaigns;
mod corpus;
mod diff;
mod findings;
mod gate;
#[cfg(unix)]
mod hostile;
mod known;
mod layers;
mod merge;
mod models;
mod never_green;
mod precision;
mod released;
mod reports;
mod search_first;
#[cfg(unix)]
mod stops;
mod variants;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// An empty folder to run in.
struct Place(tempfile::TempDir);

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Place {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// `line` is split as a shell would.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opdiff"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).env("OPDIFF_CACHE", self.path("cache"));
        command.env_remove("OPDIFF_CONFIG");
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// The exit status and the report.
    fn report(&self, line: &str) -> (i32, Value) {
        let ran = self.run(&format!("{line} --format json"));
        (ran.status, serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}{}", ran.stdout, ran.stderr)))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        Self { status: output.status.code().unwrap_or_else(|| panic!("{}\n{stderr}", output.status)), stdout, stderr }
    }
}

fn corpus(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

const CASE: &str = r#"{"opdiff": 1,
 "inputs": [{"name": "x", "dtype": "f32", "shape": [4], "data": [10, 20, 30, 40], "grad": true}],
 "nodes": [{"name": "y", "op": "resize", "args": ["x"], "attrs": {"mode": "linear", "scales": [0.6]}}],
 "upstream": {"dtype": "f32", "shape": [2], "data": [1, 1]}}"#;
