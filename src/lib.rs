//! A differential fuzzer for tensor kernels.
//!
//! Implement [`Backend`], or give [`OneOp`] a forward and a backward function. Then one call makes
//! it a test ([`test()`]), a fuzz target ([`fuzz::target`]) or a worker ([`serve`]). [`Campaign`] is
//! the same path with every option. A fused kernel is checked against its formula by [`formula::Check`].

pub use opdiff_oracle::*;

// Making cases.
mod variants;

pub(crate) mod coverage;
pub mod generate;
mod shrink;
#[cfg(feature = "proptest")]
pub mod strategy;

// Opening stored ones.
mod stored;

// Talking to other processes.
pub mod worker;

// Building workers.
#[cfg(feature = "cli")]
mod setup;

// Finding faults.
#[cfg(feature = "builtin")]
mod builtin;
mod campaign;
mod error;
mod files;
mod findings;
mod implementation;
mod message;
#[cfg(feature = "cli")]
mod offsets;
mod one_op;

// Reporting them.
mod native;
mod report;

// Working with what was stored.
#[cfg(feature = "cli")]
mod corpus;
#[cfg(feature = "cli")]
mod diff;
#[cfg(feature = "cli")]
mod merge;

// Entrances.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod formula;
pub mod fuzz;
mod testing;

pub use campaign::{Campaign, Event};
pub use error::Error;
pub use findings::{Finding, Known, Severity};
pub use implementation::Implementation;
pub use one_op::OneOp;
pub use report::{Checked, ModelCoverage, Outcome, Replayed, Report, Uncovered};
pub use testing::{Test, check, test, test_corpus};
