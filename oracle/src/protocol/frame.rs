//! Finding the messages in a stream of bytes.

use std::io::{self, BufRead, Read};

use crate::MAX_BYTES;
use crate::formats::json::Object;
use crate::tensor::names::excerpt;

/// Takes the worker's own logging, in pieces of any length.
pub type Log<'a> = &'a mut dyn FnMut(&[u8]);

/// Why no message was read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The stream ended before a message, or inside one.
    #[error("the stream ended")]
    Ended,
    /// The stream failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It was no message, so what follows may be out of step.
    #[error("{0}")]
    Nonsense(String),
    /// It was one whole answer, with a mistake inside.
    #[error("{0}")]
    Malformed(String),
}

/// How long a message may be. `most` is asked only of a message that is longer than `always`.
pub(super) struct Limit<'a> {
    pub always: usize,
    pub most: &'a dyn Fn() -> usize,
}

impl Limit<'_> {
    fn check(&self, length: usize) -> Result<(), ReadError> {
        if length <= self.always {
            return Ok(());
        }
        match (self.most)() {
            most if length <= most.min(MAX_BYTES) => Ok(()),
            most if most.max(length) >= MAX_BYTES => {
                Err(ReadError::Nonsense("a message is over the limit of 1 GiB".into()))
            }
            most => Err(ReadError::Nonsense(format!(
                "a message is over {} MiB, far more than it can need (the limit for any is 1 GiB)",
                most >> 20
            ))),
        }
    }
}

/// Skips to the next line that starts with `{`, after a byte order mark if there is one.
fn skip_logging(input: &mut impl BufRead, log: Log) -> Result<(), ReadError> {
    let mut line_start = true;
    loop {
        let bytes = input.fill_buf()?;
        let taken = match bytes.first() {
            None => return Err(ReadError::Ended),
            Some(b'{') if line_start => return Ok(()),
            // A read may end inside the mark, so its bytes are taken one at a time.
            Some(0xef | 0xbb | 0xbf) if line_start => 1,
            Some(_) => {
                let end = bytes.iter().position(|&byte| byte == b'\n');
                line_start = end.is_some();
                end.map_or(bytes.len(), |end| end + 1)
            }
        };
        log(&bytes[..taken]);
        input.consume(taken);
    }
}

/// The next line that is a message. The last one of a stream needs no line break.
pub(super) fn line(input: &mut impl BufRead, limit: &Limit, log: Log) -> Result<String, ReadError> {
    const STEP: usize = 1 << 20;
    skip_logging(input, log)?;
    let mut line = Vec::new();
    while input.take(STEP as u64).read_until(b'\n', &mut line)? > 0 && line.last() != Some(&b'\n') {
        limit.check(line.len())?;
    }
    // Error texts in a legacy encoding are still worth reading.
    let line = String::from_utf8(line).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    let cut_short = !line.ends_with('\n') && Object::parse(&crate::formats::json::quote_nonfinite(&line)).is_err();
    if cut_short { Err(ReadError::Ended) } else { Ok(line) }
}

pub(super) fn not_json(line: &str, cause: impl std::fmt::Display) -> ReadError {
    let cause = cause.to_string();
    let cause = cause.split(" at line ").next().unwrap_or_default();
    ReadError::Nonsense(format!("a line is not one JSON object ({cause}): {}", excerpt(line.trim_end())))
}

/// The bytes after a line that has the field `bytes`. Memory is taken as they come, not as they are announced.
pub(super) fn payload(input: &mut impl BufRead, line: &Object, limit: &Limit) -> Result<Option<Vec<u8>>, ReadError> {
    let Some(length) = line.optional::<usize>("bytes").map_err(ReadError::Nonsense)? else { return Ok(None) };
    limit.check(length)?;
    let mut bytes = Vec::with_capacity(length.min(1 << 20));
    input.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() < length { Err(ReadError::Ended) } else { Ok(Some(bytes)) }
}
