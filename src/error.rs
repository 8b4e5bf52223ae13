//! Why a run did not happen.

use crate::BadFile;

/// Why a run did not happen, or did not finish.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options make no sense.
    #[error("{0}")]
    Usage(String),
    /// A file cannot be used.
    #[error(transparent)]
    BadFile(#[from] BadFile),
    /// An implementation is missing or would not start, or results could not be stored.
    #[error("{0}")]
    CouldNotRun(String),
}
