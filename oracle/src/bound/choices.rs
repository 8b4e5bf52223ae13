//! Places where an implementation takes one of several sides.

use std::collections::BTreeMap;

use crate::tensor::names::keywords;

keywords! {
    /// A rounding decision on whose wrong side an answer can lie.
    pub enum Tie {
        /// Which element is nearest to a coordinate that floats may miss.
        Nearest = "nearest",
        /// The same at a coordinate that floats hold exactly, so that the rounding rule itself is at fault.
        Rule = "rule",
        /// Whether a coordinate is inside the crop.
        Edge = "edge",
        /// An output length.
        Length = "length",
        /// The whole quotient of a remainder.
        Quotient = "quotient",
        /// Which of equal keys comes first, where the op says so.
        Order = "order",
    }
}

/// One such place. Side 0 is the reference's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Decision {
    pub step: usize,
    /// The primitive's own number for it. One that holds for the whole step has 0.
    pub slot: usize,
    pub sides: usize,
    /// `None` if every side is right.
    pub tie: Option<Tie>,
}

/// Which undecided places take in all their sides at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Open {
    #[default]
    None,
    Free,
    Ties,
}

/// The sides to take in one evaluation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choices {
    pub fixed: BTreeMap<Decision, usize>,
    pub open: Open,
    /// Lets a primitive save work by giving smaller radii than it must, or by noting fewer decisions.
    /// An answer that passes is then right, but one that fails may be right too.
    pub quick: bool,
}

impl Choices {
    /// The side to take, or `None` for all at once. Lengths change shapes, so they are never open.
    pub fn side(&self, decision: &Decision) -> Option<usize> {
        let open = match decision.tie {
            None => self.open >= Open::Free,
            Some(Tie::Length) => false,
            Some(_) => self.open >= Open::Ties,
        };
        self.fixed.get(decision).copied().or((!open).then_some(0))
    }
}
