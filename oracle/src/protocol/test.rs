//! The optional request for a standalone test, and its answer.

use std::io::BufRead;

use serde::{Deserialize, Serialize};

use super::frame::{self, Limit, Log, ReadError};
use crate::formats::tensors::push;
use crate::standalone::{TestFile, TestPlan};
use crate::{Failure, VERSION};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Reply {
    files: Vec<File>,
    #[serde(skip_serializing)]
    unsupported: Option<String>,
    #[serde(skip_serializing)]
    error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct File {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
}

/// Appends the request for a test. `models` are those of the cases before and of the case, if the worker has asked for them.
pub fn write_test_request(out: &mut Vec<u8>, plan: &TestPlan, models: &[serde_json::Value]) {
    out.extend(format!("{{\"opdiff\": {VERSION}, \"test\": ").bytes());
    push(out, plan);
    if !models.is_empty() {
        out.extend(b", \"models\": ");
        push(out, models);
    }
    out.extend(b"}\n");
}

pub(super) fn write_files(out: &mut Vec<u8>, files: Vec<TestFile>) {
    let encode = |TestFile { name, bytes }| match String::from_utf8(bytes) {
        Ok(text) => File { name, text: Some(text), hex: None },
        Err(error) => {
            File { name, text: None, hex: Some(error.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect()) }
        }
    };
    push(out, &Reply { files: files.into_iter().map(encode).collect(), ..Reply::default() });
    out.push(b'\n');
}

/// Reads the answer to a request for a test. The names of its files are not checked.
///
/// # Errors
/// If the worker gave none. Its `error` and `unsupported` are answers.
pub fn read_test(input: &mut impl BufRead, log: Log) -> Result<Result<Vec<TestFile>, Failure>, ReadError> {
    const MOST: usize = 64 << 20;
    let line = frame::line(input, &Limit { always: MOST, most: &|| MOST }, log)?;
    let reply: Reply = serde_json::from_str(&line).map_err(|error| frame::not_json(&line, error))?;
    if let Some(failure) = reply.unsupported.map(Failure::Unsupported).or(reply.error.map(Failure::Error)) {
        return Ok(Err(failure));
    }
    let decode = |file: File| {
        let bytes = file.text.map(String::into_bytes).or_else(|| from_hex(&file.hex?));
        let bytes = bytes.ok_or_else(|| ReadError::Malformed("a file has no \"text\" and no valid \"hex\"".into()))?;
        Ok(TestFile::new(file.name, bytes))
    };
    reply.files.into_iter().map(decode).collect::<Result<_, _>>().map(Ok)
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}
