//! The shaders' tasks as methods of a [`Batch`](crate::batch::Batch), from views to views.

pub(crate) mod contraction;
mod elementwise;
pub(crate) mod fold;
pub(crate) mod lookup;
mod reduction;
mod scan;
