//! Running primitives on balls.

mod backward;
mod evaluate;
mod program;

pub(crate) use evaluate::{Evaluation, Output, evaluate};
pub use program::{Program, Step};
