//! Checking a fused kernel against the formula that it should compute.
//!
//! ```
//! use opdiff::Tensor;
//! use opdiff::formula::Check;
//!
//! fn swish([x]: [&Tensor; 1]) -> Tensor {
//!     Tensor::new(x.shape(), x.to_vec::<f32>().iter().map(|x| x / (1.0 + (-x).exp())).collect())
//! }
//!
//! Check::new("b n", |[x]| x * x.sigmoid()).cases(50).test(swish);
//! ```
//!
//! Python's `opdiff.check` is the same search, with the kernel and the formula in another process.

// What is checked.
mod domain;
mod plan;

// Running and judging one trial.
mod case;
mod leeway;
mod session;
mod store;
mod subject;
mod trial;

// From a failure to a finding.
mod conditions;
mod finding;
mod shrink;
mod verify;

// The search.
mod schedule;
mod search;

// Entrances.
mod entrance;
mod expr;
#[cfg(feature = "cli")]
pub(crate) mod pipe;

pub use entrance::{Check, Outputs, Report, Values};
pub use expr::{Expr, Term};
