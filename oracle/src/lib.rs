//! What an opdiff case is, and what the right answer to it is.
//!
//! An implementation fills in [`Backend`], or the simpler [`Kernels`]. A [`Judge`] evaluates the
//! reference on a [`Case`] and gives a [`Verdict`] on the implementation's [`Answer`].

// Each room uses only those before it.
mod tensor;

mod bound;
mod feature;

mod primitive;

mod reference;

pub mod ops;

mod case;

mod verdict;

mod formats;

mod backend;
mod protocol;

pub use backend::{Backend, Info};
pub use bound::{Arithmetic, Factors, Tie, Width, Winograd};
pub use case::{Answer, Case, Choice, Failure, Input, Kernels, OpSupport, Support, Variant, catch_panic, run_graph};
pub use feature::{Aspect, Facts, Feature};
pub use formats::{BadFile, CaseFile, Expect, VERSION, standalone};
pub use ops::{Family, Node, Op};
pub use protocol::serve;
pub use serde_json::json;
pub use tensor::{
    DType, Element, Invalid, MAX_BYTES, MAX_ELEMENTS, MAX_NODES, MAX_RANK, MAX_WORK, Shape, Spec, Tensor,
};
pub use verdict::{Class, Fault, Judge, Mismatch, Tally, Verdict};
pub use {half, ndarray};

/// Helpers that the opdiff crates share. They are no part of the stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::bound::Extreme;
    pub use crate::formats::{kinds, read_bytes, read_npy, read_text};
    pub use crate::ops::lower::calls;
    pub use crate::ops::record::{About, Dice, Operand, Role, Takes};
    pub use crate::primitive::{Bits, Fold, Function, Kink, Leeway, Operator, Order, Primitive, Relation, Stairs};
    pub use crate::protocol::{Framing, Hello, Log, ReadError, read_answer, read_hello, serve_on, write_request};
    pub use crate::protocol::{read_test, write_test_request};
    pub use crate::reference::{Program, Step};
    pub use crate::tensor::attrs::Domain;
    pub use crate::tensor::names::find;
    pub use crate::tensor::narrow::{F8, Nibble};
    pub use crate::tensor::shapes::{axis, broadcast, ravel, unravel};
    pub use crate::tensor::text::{number, printable};
}
