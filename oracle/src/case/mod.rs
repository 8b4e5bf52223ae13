//! Cases, what an implementation takes of them, and what it answers.

mod answer;
mod facts;
mod graph;
mod kernels;
mod lowered;
mod panics;
mod show;
mod support;
mod variant;

pub use answer::{Answer, Failure};
pub use graph::{Case, Input};
pub use kernels::{Kernels, run_graph};
pub(crate) use lowered::Lowered;
pub use panics::catch_panic;
pub use support::{OpSupport, Support};
pub use variant::{Choice, Variant};
