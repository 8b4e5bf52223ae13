//! A differential fuzzer for tensor kernels.

pub use opdiff_oracle::*;

// Making cases.

// Talking to other processes.
pub mod worker;

// Building workers.
#[cfg(feature = "cli")]
mod setup;

// Finding faults.

// Reporting them.
