//! Judging an implementation's answer.

mod compare;
mod disputes;
mod explain;
mod judge;
mod outcome;
mod precision;
mod received;
mod second_opinion;
mod shares;
mod sides;

pub use judge::Judge;
pub use outcome::{Class, Fault, Mismatch, Tally, Verdict};
pub(crate) use shares::Shares;
