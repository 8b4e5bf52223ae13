//! What an implementation makes of a case.

use crate::Tensor;

/// What an implementation computed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The value of the last node.
    pub output: Tensor,
    /// The gradient of each input, by position. Empty for a case that is forward only.
    pub grads: Vec<Option<Tensor>>,
    /// The values of [`Case::more_outputs`](crate::Case::more_outputs), in that order.
    pub more_outputs: Vec<Tensor>,
    /// Whether the output came as a worker's digits, which have no dtype of their own.
    pub(crate) is_untyped: bool,
}

impl Answer {
    /// An answer of these parts.
    pub fn new(output: Tensor, grads: Vec<Option<Tensor>>) -> Self {
        Self { output, grads, more_outputs: Vec::new(), is_untyped: false }
    }

    /// The same, for a case with several outputs.
    #[must_use]
    pub fn with_more_outputs(self, more_outputs: Vec<Tensor>) -> Self {
        Self { more_outputs, ..self }
    }
}

/// Why an implementation gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// It lacks a feature, on purpose. Counted, and never a finding.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// An error or a panic: right for an invalid case, a finding for a valid one.
    #[error("{0}")]
    Error(String),
    /// The process or the device died. The first line says how; any others are its last output.
    #[error("{0}")]
    Crash(String),
    /// It did not answer in time. The first line says so; any others are its last output.
    #[error("{0}")]
    Timeout(String),
    /// It cannot go on at all, through no fault of the case. This ends the run.
    #[error("{0}")]
    Unavailable(String),
}

impl Failure {
    /// A [`Failure::Error`] with this text.
    pub fn error(cause: impl std::fmt::Display) -> Self {
        Self::Error(cause.to_string())
    }

    /// A [`Failure::Unsupported`] with this text.
    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::Unsupported(what.to_string())
    }
}
