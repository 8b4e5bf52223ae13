//! A case: a small graph of ops with its inputs.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::ops::lower::{calls, track};
use crate::{Node, Tensor, Variant};

/// A graph whose last node is the output. It may have [more outputs](Case::more_outputs).
///
/// Values are numbered with the inputs first and the nodes after them, so an implementation can
/// push each result onto one list and look operands up by [`Node::args`].
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// The tensors that the graph starts from.
    pub inputs: Vec<Input>,
    /// The ops, each after those that it uses.
    pub nodes: Vec<Node>,
    /// The gradient that arrives at the output. Without it the case is forward only.
    pub upstream: Option<Tensor>,
    /// How an implementation is to run it.
    pub variant: Variant,
}

/// A named tensor that a case starts from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Input {
    /// Its name, unique in the case.
    pub name: Cow<'static, str>,
    /// Its values.
    pub tensor: Tensor,
    /// Whether the backward pass must give its gradient.
    pub grad: bool,
    /// Whether it is fixed before the run, as a model's weights are. It changes no right answer.
    pub constant: bool,
}

impl Input {
    /// An input that takes a gradient if `grad` is set.
    pub fn new(name: impl Into<Cow<'static, str>>, tensor: Tensor, grad: bool) -> Self {
        Self { name: name.into(), tensor, grad, constant: false }
    }
}

impl Case {
    /// A case of these parts. Nothing is checked until [`Case::specs`].
    pub fn new(inputs: Vec<Input>, nodes: Vec<Node>, upstream: Option<Tensor>) -> Self {
        Self { inputs, nodes, upstream, variant: Variant::default() }
    }

    /// The same inputs and variant with other nodes.
    #[doc(hidden)]
    pub fn with_nodes(&self, nodes: Vec<Node>, upstream: Option<Tensor>) -> Self {
        Self { inputs: self.inputs.clone(), nodes, upstream, variant: self.variant.clone() }
    }

    /// The name of a value.
    pub fn name(&self, value: usize) -> &str {
        match self.inputs.get(value) {
            Some(input) => &input.name,
            None => self.producer(value).map_or("?", |node| &node.name),
        }
    }

    /// The node that computes a value, or `None` for an input.
    pub fn producer(&self, value: usize) -> Option<&Node> {
        self.nodes.get(value.checked_sub(self.inputs.len())?)
    }

    /// The position of the first node of the last call.
    pub(crate) fn last_call(&self) -> usize {
        calls(&self.nodes).next_back().map_or(0, |call| call.start)
    }

    /// The positions of the nodes that are outputs beside the last: the other results of its call, in the op's order,
    /// and then those that say so.
    pub fn more_outputs(&self) -> impl Iterator<Item = usize> + Clone {
        let (last_call, last) = (self.last_call(), self.nodes.len().saturating_sub(1));
        (last_call..last).rev().chain((0..last_call).filter(|&position| self.nodes[position].is_output))
    }

    /// The position of each node that is an output, the last one first, with the gradient that arrives at it.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, Option<&Tensor>)> + Clone {
        let more =
            |position: usize| (position, self.nodes[position].upstream.as_deref().filter(|_| self.upstream.is_some()));
        self.nodes
            .len()
            .checked_sub(1)
            .map(|last| (last, self.upstream.as_ref()))
            .into_iter()
            .chain(self.more_outputs().map(more))
    }

    /// The number of elements over all inputs.
    pub fn input_elements(&self) -> usize {
        self.inputs.iter().map(|input| input.tensor.len()).sum()
    }

    /// For each value, whether the backward pass needs its gradient.
    pub fn tracked(&self) -> SmallVec<[bool; 16]> {
        let backward = self.upstream.is_some();
        let mut tracked = SmallVec::new();
        self.inputs.iter().for_each(|input| tracked.push(input.grad && backward));
        track(&self.nodes, &mut tracked);
        tracked
    }
}
