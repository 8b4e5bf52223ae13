//! `resize`: one sparse matrix for each axis, and its transpose for the backward pass.

mod apply;
mod attrs;
mod coordinate;
mod definition;
mod geometry;
mod lanes;
mod matrix;
mod passes;
mod work;

pub use attrs::Resize;
