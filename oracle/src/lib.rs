//! What an opdiff case is, and what the right answer to it is.
//!
//! An implementation fills in [`Backend`], or the simpler [`Kernels`]. A [`Judge`] evaluates the
//! reference on a [`Case`] and gives a [`Verdict`] on the implementation's [`Answer`].

mod arithmetic;
mod backend;
mod case;
mod dtype;
mod facts;
mod feature;
mod file;
mod kernels;
mod names;
pub mod ops;
mod panics;
mod protocol;
mod reference;
mod show;
pub mod standalone;
mod support;
mod tensor;
mod verdict;

pub use arithmetic::{Arithmetic, Width};
pub use backend::{Answer, Backend, Failure, Info};
pub use case::{Case, Input, Invalid, MAX_BYTES, MAX_ELEMENTS, MAX_NODES, MAX_RANK, Node};
pub use dtype::{DType, Element};
pub use facts::Facts;
pub use feature::{Aspect, Feature};
pub use file::{BadFile, CaseFile, Expect, VERSION};
pub use kernels::{Kernels, run_graph};
pub use ops::{Family, Op};
pub use panics::catch_panic;
pub use protocol::serve;
pub use reference::Tie;
pub use serde_json::json;
pub use support::{OpSupport, Support};
pub use tensor::{Shape, Spec, Tensor};
pub use verdict::{Class, Fault, Judge, Mismatch, Tally, Verdict};
pub use {half, ndarray};

/// Helpers that the opdiff crates share. They are no part of the stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::file::read_text;
    pub use crate::names::find;
    pub use crate::ops::shapes::{axis, broadcast, ravel, unravel};
    pub use crate::protocol::{Framing, Hello, Log, ReadError, read_answer, read_hello, serve_on, write_request};
    pub use crate::protocol::{read_test, write_test_request};
    pub use crate::show::{number, printable};
}
