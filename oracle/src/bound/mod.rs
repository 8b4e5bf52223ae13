//! Exact values, each with the radius within which a sound implementation's lies. `docs/bounds.md` derives the rules.
//!
//! Everything here is written once for both kinds of midpoint: `f64` in the fast reference, [`Wide`] in the exact one.

mod arithmetic;
mod ball;
mod balls;
mod buffer;
mod choices;
mod context;
mod contraction;
mod extreme;
mod plain;
pub(crate) mod planes;
mod real;
mod rounding;
mod sum;
mod wide;

pub use arithmetic::{Arithmetic, Factors, Width, Winograd};
pub(crate) use ball::Ball;
pub(crate) use balls::{Balls, Store};
pub(crate) use buffer::{Buffer, Cell};
pub use choices::Tie;
pub(crate) use choices::{Choices, Decision, Open};
pub(crate) use context::{Backward, Context, Link, Member, Share, Source};
pub(crate) use contraction::{Products, Side, contract, multiply_into};
pub use extreme::Extreme;
pub(crate) use extreme::Groups;
pub(crate) use plain::{Blocks, Plain, gathered, vectorized};
pub(crate) use real::Real;
pub(crate) use rounding::{Rounding, SLACK};
pub(crate) use sum::{Extra, Partials, Sum, Sums, product, product_gradients};
pub(crate) use wide::Wide;
