//! Tensors, their types and shapes, and the names and attribute values that files hold.

pub(crate) mod attrs;
mod dense;
mod dtype;
mod limits;
pub(crate) mod names;
pub(crate) mod narrow;
pub(crate) mod shapes;
pub(crate) mod text;

pub(crate) use dense::elements;
pub use dense::{Shape, Spec, Tensor};
pub use dtype::{DType, Element};
pub(crate) use limits::{Budget, require, span};
pub use limits::{Invalid, MAX_BYTES, MAX_ELEMENTS, MAX_NODES, MAX_RANK, MAX_WORK};
