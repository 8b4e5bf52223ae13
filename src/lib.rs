//! A differential fuzzer for tensor kernels.

pub use opdiff_oracle::*;

// Making cases.

// Talking to other processes.
pub mod worker;

// Building workers.

// Finding faults.

// Reporting them.
