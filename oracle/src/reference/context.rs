//! What an op's reference can ask of the evaluation around it.

use std::any::Any;

use super::{Ball, Balls, Choices, Decision, Member, Rounding, Tie};
use crate::{Arithmetic, Case, DType};

/// Where an element of a data-moving op's result comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// An operand's position, then the element's.
    Element(usize, usize),
    Constant(f64),
}

/// One node, as its backward pass sees it.
pub(crate) struct Step<'a> {
    pub args: &'a [&'a Balls],
    pub output: &'a Balls,
    pub upstream: &'a Balls,
}

/// A gradient that may be divided in any way among some input elements.
#[derive(Clone, Debug)]
pub(crate) struct Share {
    pub amount: Ball,
    /// An input's position and the element's, or `None` for a value that takes no gradient.
    pub among: Vec<Option<(usize, usize)>>,
}

pub(crate) struct Context<'a> {
    pub case: &'a Case,
    pub arithmetic: &'a Arithmetic,
    pub choices: &'a Choices,
    pub tracked: &'a [bool],
    /// The position of the node at hand.
    pub node: usize,
    /// For each node so far that only moves data, its sources.
    pub sources: Vec<Option<Vec<Source>>>,
    /// The decisions met that [`Context::choices`] does not fix.
    pub met: Vec<Decision>,
    pub shares: Vec<Share>,
    /// Set by an op that has made use of [`Choices::hasty`].
    pub hastened: bool,
    /// What forward passes have left for their backward passes, with the position of each one's node.
    kept: Vec<(usize, Box<dyn Any>)>,
}

impl<'a> Context<'a> {
    pub fn new(case: &'a Case, arithmetic: &'a Arithmetic, choices: &'a Choices, tracked: &'a [bool]) -> Self {
        let (sources, met, shares, kept) = Default::default();
        Self { case, arithmetic, choices, tracked, node: 0, sources, met, shares, hastened: false, kept }
    }

    /// Leaves something for this node's backward pass, if it has one.
    pub fn keep(&mut self, work: Box<dyn Any>) {
        if self.tracked[self.case.inputs.len() + self.node] {
            self.kept.push((self.node, work));
        }
    }

    /// What this node's forward pass has left.
    pub fn take_kept<T: Any>(&mut self) -> Option<Box<T>> {
        let at = self.kept.iter().position(|(node, _)| *node == self.node)?;
        self.kept.swap_remove(at).1.downcast().ok()
    }

    pub fn rounding(&self, dtype: DType) -> Rounding {
        Rounding::new(self.arithmetic, dtype)
    }

    /// The side to take at a decision of this node, or `None` to take in all of them.
    pub fn decide(&mut self, slot: usize, sides: usize, tie: Option<Tie>) -> Option<usize> {
        let decision = Decision { node: self.node, slot, sides, tie };
        if !self.choices.fixed.contains_key(&decision) {
            self.met.push(decision);
        }
        self.choices.side(&decision)
    }

    /// Hands `amount` straight to the inputs of which `members` are copies, where the verdict can check
    /// that their parts add up. Returns false, and does nothing, if one of them was computed.
    pub fn share(&mut self, step: &Step, arg: usize, amount: Ball, members: &[Member]) -> bool {
        let args = &self.case.nodes[self.node].args;
        let Some(among) = members.iter().map(|&(arg, at)| self.origin(args[arg], at)).collect() else { return false };
        // The backward pass runs once for each operand, and the share is to count once.
        if (0..step.args.len()).find(|&position| self.tracked[args[position]]) == Some(arg) {
            self.shares.push(Share { amount, among });
        }
        true
    }

    fn origin(&self, value: usize, at: usize) -> Option<Option<(usize, usize)>> {
        if !self.tracked[value] {
            return Some(None);
        }
        let Some(node) = value.checked_sub(self.case.inputs.len()) else { return Some(Some((value, at))) };
        match self.sources[node].as_ref()?[at] {
            Source::Element(arg, at) => self.origin(self.case.nodes[node].args[arg], at),
            Source::Constant(_) => Some(None),
        }
    }
}
