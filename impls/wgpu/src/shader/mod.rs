//! The four shaders, and the tasks that they run.
//!
//! Tensors, tasks and the tables of workgroups all lie in one buffer of 32-bit words, and an address is a
//! position in it. Each workgroup looks up its task, so one launch serves any mix of ops, shapes and dtypes.
//!
//! No unit writes a word of the buffer that another of the same launch uses, so there are no atomics. Long
//! work is split over launches, because lavapipe silently leaves all loops after 65,535 turns.

pub(crate) mod angle;
pub(crate) mod buffer;
pub(crate) mod compare;
pub(crate) mod contraction;
pub(crate) mod edge;
pub(crate) mod elementary;
pub(crate) mod elementwise;
pub(crate) mod entry;
pub(crate) mod exponential;
pub(crate) mod float_bits;
pub(crate) mod fold;
pub(crate) mod function;
pub(crate) mod grid;
pub(crate) mod integer;
pub(crate) mod join;
pub(crate) mod lookup;
pub(crate) mod nonfinite;
pub(crate) mod real;
pub(crate) mod reduction;
pub(crate) mod rounding;
pub(crate) mod taps;
pub(crate) mod value;
pub(crate) mod walk;
