//! From failing cases to findings: shrink, identify, describe, rank and accept.
//!
//! [`Triage`] is the entrance. It is given an instance that runs cases, and knows nothing of campaigns or reports.
//! `identity` holds the one rule for when two failures are the same fault.

mod audit;
mod cause;
mod conclude;
mod describe;
mod examiner;
mod finding;
mod identity;
mod known;
mod learn;
mod misreading;
mod neighbours;
mod queue;
mod settings;
mod severity;
mod survey;
mod triage;
mod unsteady;
mod witness;

pub(crate) use cause::{Cause, profile};
pub use finding::Finding;
pub(crate) use finding::{FailedCase, History};
#[cfg(feature = "cli")]
pub(crate) use known::FILE;
pub use known::Known;
pub(crate) use queue::Pending;
#[cfg(feature = "cli")]
pub(crate) use severity::Kind;
pub use severity::Severity;
pub(crate) use triage::Triage;
pub(crate) use witness::{part, tensor_name};
