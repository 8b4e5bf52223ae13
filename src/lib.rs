//! A differential fuzzer for tensor kernels.

pub use opdiff_oracle::*;

// Making cases.
pub(crate) mod coverage;
pub mod generate;
#[cfg(feature = "proptest")]
pub mod strategy;

// Talking to other processes.
pub mod worker;

// Building workers.
#[cfg(feature = "cli")]
mod setup;

// Finding faults.

// Reporting them.
