//! What the workers for ONNX runtimes share. Each includes this folder by path.

mod probe;
#[path = "../rows/refusals.rs"]
mod refusals;
mod test;

use opdiff_oracle::{Answer, Failure};
pub use probe::narrow;
pub use refusals::is_refusal;
pub use test::{calls, files};

/// If a model runs as it is written, then the optimizer made what is refused, and that is a fault.
pub fn unless_made_by_optimizer(
    outcome: Result<Answer, Failure>,
    runs_as_written: impl FnOnce() -> bool,
) -> Result<Answer, Failure> {
    match outcome {
        Err(Failure::Unsupported(refusal)) if runs_as_written() => Err(Failure::Error(refusal)),
        outcome => outcome,
    }
}
