//! The kernels of `simd`, with the machine's vector unit and without one.

mod functions;
mod judged;
mod sharing;
mod tails;
