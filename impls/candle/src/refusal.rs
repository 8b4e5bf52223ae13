//! Telling a deliberate refusal from an error.

use candle_core::Error;
use opdiff_oracle::Failure;

use crate::rows::is_refusal;

pub type Result<T, E = Stop> = std::result::Result<T, E>;

/// A [`Failure`] that `?` can make from an error of candle.
pub struct Stop(pub Failure);

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self(classify(error))
    }
}

/// The words in which candle refuses on purpose, where it has no error for that.
const REFUSALS: &[&str] = &[
    "* has to be contiguous",
    "* has to be contiguous in rope",
    "the second argument (kernel) has to be contiguous *",
    "backward not supported for *",
    "norm not supported for integer dtypes",
    "replication-pad with a size of * is not supported",
    "unsupported dtype for *",
    "bilinear upsampling is not supported",
];

/// What an error of candle means to opdiff.
fn classify(error: Error) -> Failure {
    match error {
        Error::WithBacktrace { inner, .. } => classify(*inner),
        Error::BackwardNotSupported { .. }
        | Error::UnsupportedDTypeForOp(..)
        | Error::RequiresContiguous { .. }
        | Error::EmptyTensor { .. } => Failure::unsupported(error),
        // Without the shapes in the message, equal refusals are counted together.
        Error::MatMulUnexpectedStriding(_) => Failure::unsupported("matmul with these strides"),
        Error::Msg(message) if is_refusal(REFUSALS, &message) => match message.split_once(" if ksize") {
            Some((pooling, _)) => Failure::Unsupported(format!("{pooling} if the stride is not the kernel's size")),
            None => Failure::Unsupported(message),
        },
        _ => Failure::error(error),
    }
}
