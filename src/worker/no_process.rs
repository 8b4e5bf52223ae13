//! Platforms without `poll` and process groups run no workers.

use std::io::{self, BufRead};
use std::time::Duration;

pub(super) enum Process {}

impl Process {
    pub fn start(_: &super::Command) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "workers need Linux or macOS; on Windows, use WSL"))
    }

    pub fn send(&mut self, _: impl FnOnce(&mut Vec<u8>)) {
        match *self {}
    }

    pub fn has_unsent(&self) -> bool {
        match *self {}
    }

    pub fn output(&mut self, _: Duration, _: &dyn Fn() -> Duration) -> Box<dyn BufRead> {
        match *self {}
    }

    pub fn peek(&mut self) -> &[u8] {
        match *self {}
    }

    pub fn has_ended(&mut self) -> bool {
        match *self {}
    }

    pub fn finish(&mut self, _: Duration) -> Option<(String, bool)> {
        match *self {}
    }

    pub fn forget_errors(&mut self) {
        match *self {}
    }

    pub fn errors(&mut self) -> String {
        match *self {}
    }
}
