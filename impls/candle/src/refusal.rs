//! Telling a deliberate refusal from an error.

use candle_core::{Error, Result};
use opdiff_oracle::Failure;

/// candle words its own refusals in the backward pass this way too.
const REFUSAL: &str = "not supported";

/// Refuses something that candle has no call for.
pub fn refuse<T>(what: &str) -> Result<T> {
    Err(Error::Msg(format!("{REFUSAL}: {what}")))
}

/// What an error of candle means to opdiff.
pub fn classify(error: Error) -> Failure {
    match error {
        Error::WithBacktrace { inner, .. } => classify(*inner),
        Error::BackwardNotSupported { .. }
        | Error::UnsupportedDTypeForOp(..)
        | Error::RequiresContiguous { .. }
        | Error::EmptyTensor { .. } => Failure::unsupported(error),
        // Without the shapes in the message, equal refusals are counted together.
        Error::MatMulUnexpectedStriding(_) => Failure::unsupported("matmul with these strides"),
        Error::Msg(message) if message.contains(REFUSAL) => match message.split_once(" if ksize") {
            Some((pooling, _)) => Failure::Unsupported(format!("{pooling} if the stride is not the kernel's size")),
            None => Failure::Unsupported(message),
        },
        _ => Failure::error(error),
    }
}
