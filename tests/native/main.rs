//! Tests in a framework's own terms: written by opdiff, then run without it.
//!
//! Those that need a framework's worker are ignored here. `ci/adapters` sets the workers up and runs them.
#![cfg(all(unix, feature = "cli"))]

mod frameworks;
#[path = "../listed/mod.rs"]
mod listed;
mod own_worker;
mod running;

use std::ffi::OsStr;
use std::process::{Command, Output};

fn opdiff<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Output {
    Command::new(env!("CARGO_BIN_EXE_opdiff")).args(args).output().unwrap()
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}
