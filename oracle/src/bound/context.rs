//! What a primitive can ask of the evaluation around it.

use std::any::Any;

use smallvec::SmallVec;

use super::{Ball, Balls, Choices, Decision, Real, Rounding, Tie, Wide};
use crate::{Arithmetic, DType};

/// An element of an operand: the operand's position, then the element's.
pub(crate) type Member = (usize, usize);

/// Where an element of a data-moving primitive's result comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// An operand's position, then the element's.
    Element(u32, u32),
    Constant(f32),
}

/// One step, as its backward pass sees it.
pub(crate) struct Backward<'a, R> {
    pub args: &'a [&'a Balls<R>],
    pub output: &'a Balls<R>,
    pub upstream: &'a Balls<R>,
}

/// A gradient that may be divided in any way among some input elements.
#[derive(Clone, Debug)]
pub(crate) struct Share<R = Wide> {
    pub amount: Ball<R>,
    /// An input's position and the element's, or `None` for a value that takes no gradient.
    pub among: SmallVec<[Option<(usize, usize)>; 2]>,
}

/// How a step hangs on the values before it.
pub(crate) struct Link<'a> {
    pub args: &'a [usize],
    /// Set if it only moves data.
    pub sources: Option<Vec<Source>>,
}

/// The members that all shares may have, for each element of the tensors that they lie in and besides.
/// Overlapping windows could otherwise list each element once for every tap.
const MEMBERS_PER_ELEMENT: usize = 16;
const SPARE_MEMBERS: usize = 1 << 20;

pub(crate) struct Context<'a, R> {
    pub arithmetic: &'a Arithmetic,
    pub choices: &'a Choices,
    /// For each value, inputs first, whether it takes a gradient.
    pub tracked: &'a [bool],
    inputs: usize,
    /// The position of the step at hand.
    pub step: usize,
    /// Whether it lies inside a formula, where values are not written to tensors.
    pub is_inner: bool,
    /// One for each step so far.
    pub links: Vec<Link<'a>>,
    /// The decisions met that [`Context::choices`] does not fix.
    pub met: Vec<Decision>,
    pub shares: Vec<Share<R>>,
    members: usize,
    /// Set by a primitive that has made use of [`Choices::quick`].
    pub is_quick: bool,
    /// What forward passes have left for their backward passes, with the position of each one's step.
    kept: Vec<(usize, Box<dyn Any>)>,
}

impl<'a, R: Real> Context<'a, R> {
    pub fn new(arithmetic: &'a Arithmetic, choices: &'a Choices, tracked: &'a [bool], inputs: usize) -> Self {
        let (step, is_inner, links, met, shares, members, is_quick, kept) = Default::default();
        Self { arithmetic, choices, tracked, inputs, step, is_inner, links, met, shares, members, is_quick, kept }
    }

    /// Leaves something for this step's backward pass, if it has one.
    pub fn keep(&mut self, work: Box<dyn Any>) {
        if self.tracked[self.inputs + self.step] {
            self.kept.push((self.step, work));
        }
    }

    /// What this step's forward pass has left.
    pub fn take_kept<T: Any>(&mut self) -> Option<Box<T>> {
        let at = self.kept.iter().position(|(step, _)| *step == self.step)?;
        self.kept.swap_remove(at).1.downcast().ok()
    }

    /// The type that holds a value of this dtype in the step at hand.
    pub fn held(&self, dtype: DType) -> DType {
        if self.is_inner { self.arithmetic.working_dtype(dtype) } else { dtype }
    }

    /// How the step at hand rounds values of this dtype.
    pub fn rounding(&self, dtype: DType) -> Rounding {
        self.tensor_rounding(self.held(dtype))
    }

    /// How values are rounded that are written to a tensor of this dtype.
    pub fn tensor_rounding(&self, dtype: DType) -> Rounding {
        Rounding::new::<R>(self.arithmetic, dtype)
    }

    /// The side to take at a decision of this step, or `None` to take in all of them.
    pub fn decide(&mut self, slot: usize, sides: usize, tie: Option<Tie>) -> Option<usize> {
        let decision = Decision { step: self.step, slot, sides, tie };
        if !self.choices.fixed.contains_key(&decision) && self.met.last() != Some(&decision) {
            self.met.push(decision);
        }
        self.choices.side(&decision)
    }

    /// One of two exact values, which are both right for the element at `at`.
    pub fn either(&mut self, at: usize, own: Ball<R>, other: Ball<R>) -> Ball<R> {
        match self.decide(at + 1, 2, None) {
            Some(0) => own,
            Some(_) => other,
            None => own.covering(other),
        }
    }

    /// Hands `amount` straight to the inputs of which `members` are copies, where the verdict can check
    /// that their parts add up. Returns false, and does nothing, if one of them was computed.
    pub fn share(&mut self, arg: usize, amount: Ball<R>, members: &[Member]) -> bool {
        let args = self.links[self.step].args;
        let origin = |&(arg, at): &Member| self.origin(args[arg], at);
        let Some(among) = members.iter().map(origin).collect() else { return false };
        // The backward pass runs once for each operand, and the share is to count once.
        if args.iter().position(|&value| self.tracked[value]) == Some(arg) {
            self.members += members.len();
            self.shares.push(Share { amount, among });
        }
        true
    }

    /// Whether shares with this many more members, in tensors of this many elements, can be kept.
    pub fn has_room_for_shares(&self, members: usize, elements: usize) -> bool {
        members <= 2 * elements || self.members + members <= MEMBERS_PER_ELEMENT * elements + SPARE_MEMBERS
    }

    fn origin(&self, value: usize, at: usize) -> Option<Option<(usize, usize)>> {
        if !self.tracked[value] {
            return Some(None);
        }
        let Some(step) = value.checked_sub(self.inputs) else { return Some(Some((value, at))) };
        let Link { args, sources } = &self.links[step];
        match sources.as_ref()?[at] {
            Source::Element(arg, at) => self.origin(args[arg as usize], at as usize),
            Source::Constant(_) => Some(None),
        }
    }
}
