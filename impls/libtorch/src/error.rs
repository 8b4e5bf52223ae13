//! libtorch's errors as failures.

use std::fmt::Display;

use opdiff_oracle::Failure;
use tch::TchError;

pub(crate) type Result<T> = std::result::Result<T, Stop>;

/// A [`Failure`] that `?` can make from a [`TchError`].
pub(crate) struct Stop(pub Failure);

/// Parts of the messages with which libtorch refuses a valid case on purpose.
const REFUSALS: &[&str] = &["not implemented for '", "smaller than kernel size"];

impl From<TchError> for Stop {
    fn from(error: TchError) -> Self {
        let text = if let TchError::Torch(text) = error { text } else { error.to_string() };
        // A C++ backtrace follows the first line.
        let line = text.lines().next().unwrap_or_default();
        if REFUSALS.iter().any(|refusal| line.contains(refusal)) { unsupported(line) } else { invalid(line) }
    }
}

pub(crate) fn invalid(cause: impl Display) -> Stop {
    Stop(Failure::error(cause))
}

pub(crate) fn unsupported(what: impl Display) -> Stop {
    Stop(Failure::unsupported(what))
}
