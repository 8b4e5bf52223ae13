//! Cases, answers and test plans as text. `docs/formats.md` is the contract.

mod disk;
mod evaluated;
mod file;
pub(crate) mod json;
pub mod kinds;
mod nodes;
mod npy;
mod plan;
pub(crate) mod read;
mod source;
pub mod standalone;
mod stored;
mod strays;
pub(crate) mod tensors;
pub(crate) mod write;

pub use disk::{BadFile, read_bytes, read_text};
pub use npy::read_npy;
pub(crate) use source::Source;
pub use stored::{CaseFile, Expect, VERSION};
