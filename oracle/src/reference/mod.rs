//! The reference: exact values, each with the radius within which a sound implementation's lies.

mod ball;
mod balls;
mod buffer;
mod choices;
mod context;
mod extreme;
mod graph;
mod plain;
mod rounding;
mod sum;
mod wide;

pub(crate) use ball::Ball;
pub(crate) use balls::{Balls, Store};
pub(crate) use buffer::Buffer;
pub use choices::Tie;
pub(crate) use choices::{Choices, Decision, Open};
pub(crate) use context::{Context, Share, Source, Step};
pub(crate) use extreme::{Extreme, Member};
pub(crate) use graph::{Evaluation, evaluate};
pub(crate) use plain::{Blocks, Cell, Plain, gathered};
pub(crate) use rounding::{Rounding, SLACK};
pub(crate) use sum::{Extra, Factors, Sum, Sums, product, product_gradients};
pub(crate) use wide::{Real, Wide};

/// Runs `work` compiled for the widest vectors of this processor. Only inlined code benefits.
#[inline]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}
