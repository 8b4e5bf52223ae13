//! Cases, answers and test plans as text. `docs/formats.md` is the contract.

mod evaluated;
mod file;
pub(crate) mod json;
mod nodes;
mod plan;
pub(crate) mod read;
pub mod standalone;
mod stored;
pub(crate) mod tensors;
pub(crate) mod write;

pub use file::{BadFile, read_text};
pub use stored::{CaseFile, Expect, VERSION};
