//! Requests and answers.

use std::io::BufRead;

use super::frame::{self, Limit, Log, ReadError};
use crate::formats::json::{Object, quote_nonfinite};
use crate::formats::tensors::{Elements, push};
use crate::formats::{Source, read, write};
use crate::standalone::TestPlan;
use crate::tensor::names::excerpt;
use crate::{Answer, Case, DType, Failure, MAX_BYTES, Spec, VERSION};

/// Where the elements of a message's tensors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// In the line, as JSON.
    Line,
    /// After the line, as little-endian bytes.
    Binary,
}

/// Appends the fields that `fields` writes, the end of the line, and the payload.
fn finish(out: &mut Vec<u8>, framing: Framing, fields: impl FnOnce(&mut Vec<u8>, &mut Elements)) {
    let mut payload = Vec::new();
    if framing == Framing::Binary {
        fields(out, &mut Elements::Binary(&mut payload));
        out.extend(b", \"bytes\": ");
        push(out, &payload.len());
    } else {
        fields(out, &mut Elements::Exact);
    }
    out.extend(b"}\n");
    out.extend_from_slice(&payload);
}

/// Appends the request for `case`, with its `model` if the worker has asked for those.
pub fn write_request(out: &mut Vec<u8>, case: &Case, model: Option<&serde_json::Value>, framing: Framing) {
    out.extend(b"{\"opdiff\": ");
    push(out, &VERSION);
    if let Some(model) = model {
        out.extend(b", \"model\": ");
        push(out, model);
    }
    out.extend(b", ");
    finish(out, framing, |out, elements| write::case_fields(out, case, elements, " "));
}

pub(super) enum Request {
    Run(Case, Framing),
    Test(Box<TestPlan>),
}

/// The next request. A case that cannot be read is [`ReadError::Malformed`].
pub(super) fn read_request(input: &mut impl BufRead) -> Result<Request, ReadError> {
    let limit = Limit { always: MAX_BYTES, most: &|| MAX_BYTES };
    let line = frame::line(input, &limit, &mut |_| {})?;
    let line = quote_nonfinite(&line);
    let object = Object::parse(&line).map_err(ReadError::Malformed)?;
    if let Some(plan) = object.optional("test").map_err(ReadError::Malformed)? {
        return Ok(Request::Test(plan));
    }
    let payload = frame::payload(input, &object, &limit)?;
    let case = read::graph(&object, &mut Source::Message { payload: payload.as_deref() });
    let case = case.map_err(ReadError::Malformed)?;
    Ok(Request::Run(case, if payload.is_some() { Framing::Binary } else { Framing::Line }))
}

pub(super) fn write_answer(out: &mut Vec<u8>, case: &Case, answer: &Answer, framing: Framing) {
    out.push(b'{');
    finish(out, framing, |out, elements| write::answer(out, case, answer, elements));
}

pub(super) fn write_failure(out: &mut Vec<u8>, failure: &Failure) {
    let (start, text) = match failure {
        Failure::Unsupported(text) => (r#"{"unsupported": "#, text),
        Failure::Error(text) => (r#"{"error": "#, text),
        Failure::Crash(text) => (r#"{"fatal": "crash", "error": "#, text),
        Failure::Timeout(text) => (r#"{"fatal": "timeout", "error": "#, text),
        Failure::Unavailable(text) => (r#"{"fatal": "unavailable", "error": "#, text),
    };
    out.extend(start.bytes());
    push(out, text);
    out.extend(b"}\n");
}

/// Reads the answer to `case`, in either framing.
///
/// # Errors
/// If the worker gave none. Its `error` and `unsupported` are answers.
pub fn read_answer(input: &mut impl BufRead, case: &Case, log: Log) -> Result<Result<Answer, Failure>, ReadError> {
    // Room for an answer of a very wrong shape, but not for every job to hold 1 GiB of a flood.
    const ROOM: usize = 64 << 20;
    const PER_ELEMENT: usize = 64;
    let most = || case.specs().map_or(0, |specs| specs.iter().map(Spec::elements).sum::<usize>());
    let limit = Limit { always: ROOM, most: &|| most().saturating_mul(PER_ELEMENT).saturating_add(ROOM) };
    let line = frame::line(input, &limit, log)?;
    let line = quote_nonfinite(&line);
    let object = Object::parse(&line).map_err(|cause| frame::not_json(&line, cause))?;
    let payload = frame::payload(input, &object, &limit)?;
    if let Some(why) = object.raw("unsupported") {
        return Ok(Err(Failure::Unsupported(text(why))));
    }
    if let Some(error) = object.raw("error").map(text) {
        return Ok(Err(match object.raw("fatal") {
            Some("\"crash\"") => Failure::Crash(error),
            Some("\"timeout\"") => Failure::Timeout(error),
            Some("\"unavailable\"") => Failure::Unavailable(error),
            _ => Failure::Error(error),
        }));
    }
    if object.raw("output").is_none() {
        let line = excerpt(line.trim_end());
        return Err(ReadError::Nonsense(format!("a line has no \"output\", \"unsupported\" or \"error\": {line}")));
    }
    // With a payload, the mistake may be in its length.
    let mistake = if payload.is_some() { ReadError::Nonsense } else { ReadError::Malformed };
    let answer = read::answer(&object, case, &mut Source::Message { payload: payload.as_deref() });
    answer.map(|answer| Ok(typed(answer, case, &object))).map_err(mistake)
}

/// Outputs in digits take the float dtypes that are stated beside them, so that a wrong one shows.
fn typed(mut answer: Answer, case: &Case, message: &Object) -> Answer {
    let more = message.optional::<Object>("outputs").ok().flatten();
    let texts = case.more_outputs().map(|position| more.as_ref()?.raw(&case.nodes[position].name));
    let tensors = [&mut answer.output].into_iter().chain(&mut answer.more_outputs);
    for (tensor, text) in tensors.zip([message.raw("output")].into_iter().chain(texts)) {
        if let Some(output) =
            text.and_then(|text| Object::parse(text).ok()).filter(|output| output.raw("data").is_some())
        {
            match output.optional::<DType>("dtype") {
                Ok(Some(dtype)) if dtype.is_float() => *tensor = tensor.cast(dtype),
                _ => answer.is_untyped = true,
            }
        }
    }
    answer
}

/// The start of a string, or of any other JSON value as it was written.
fn text(json: &str) -> String {
    const MOST: usize = 8 << 10;
    let text = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.to_owned());
    if text.len() <= MOST { text } else { format!("{}…", &text[..text.floor_char_boundary(MOST)]) }
}
