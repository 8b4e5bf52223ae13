//! A case: a small graph of ops with its inputs.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::{Op, Spec, Tensor};

/// The most nodes in a case.
pub const MAX_NODES: usize = 256;
/// The most axes of a tensor.
pub const MAX_RANK: usize = 8;
/// The most elements over all tensors of a case, computed ones included.
pub const MAX_ELEMENTS: usize = 1 << 26;
/// The most bytes in a case file or in one message of a worker.
pub const MAX_BYTES: usize = 1 << 30;

/// A graph whose last node is the output.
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
}

/// One use of an op.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// The name of its result, unique in the case.
    pub name: Cow<'static, str>,
    /// The op with its attributes.
    pub op: Op,
    /// The numbers of its operands; see [`Case`].
    pub args: SmallVec<[usize; 3]>,
}

impl Input {
    /// An input that takes a gradient if `grad` is set.
    pub fn new(name: impl Into<Cow<'static, str>>, tensor: Tensor, grad: bool) -> Self {
        Self { name: name.into(), tensor, grad }
    }
}

impl Node {
    /// A node that applies `op` to the values numbered `args`.
    pub fn new(name: impl Into<Cow<'static, str>>, op: Op, args: &[usize]) -> Self {
        Self { name: name.into(), op, args: SmallVec::from_slice(args) }
    }
}

/// Why a case has no right answer, so that an implementation must reject it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Invalid {
    /// The cause, in words.
    pub message: String,
    /// The position of the node at fault, if there is one.
    pub node: Option<usize>,
    /// Whether the case is only too large.
    pub over_limit: bool,
}

impl Invalid {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), node: None, over_limit: false }
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self { over_limit: true, ..Self::new(message) }
    }

    pub(crate) fn at(self, position: usize, node: &Node) -> Self {
        let message = format!("node {:?} ({}): {}", crate::names::excerpt(&node.name), node.op.name(), self.message);
        Self { message, node: Some(position), ..self }
    }
}

/// Returns an [`Invalid`] with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Invalid::new(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Counts elements against the limits.
#[derive(Default)]
pub(crate) struct Budget(usize);

impl Budget {
    pub fn spend(&mut self, shape: &[usize]) -> Result<(), Invalid> {
        if shape.len() > MAX_RANK {
            return Err(Invalid::limit(format!("rank {} is over the limit of {MAX_RANK}", shape.len())));
        }
        self.0 = self.0.saturating_add(crate::tensor::elements(shape));
        // An empty tensor costs nothing, but loops over its other axes would.
        let span = shape.iter().fold(1usize, |span, &len| span.saturating_mul(len.max(1)));
        if self.0.max(span) > MAX_ELEMENTS {
            return Err(Invalid::limit(format!(
                "shape {shape:?} takes the case over the limit of 2^26 ({MAX_ELEMENTS}) elements"
            )));
        }
        Ok(())
    }
}

impl Case {
    /// A case of these parts. Nothing is checked until [`Case::specs`].
    pub fn new(inputs: Vec<Input>, nodes: Vec<Node>, upstream: Option<Tensor>) -> Self {
        Self { inputs, nodes, upstream }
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

    /// The number of elements over all inputs.
    pub fn input_elements(&self) -> usize {
        self.inputs.iter().map(|input| input.tensor.len()).sum()
    }

    /// For each value, whether the backward pass needs its gradient.
    pub fn tracked(&self) -> SmallVec<[bool; 16]> {
        let backward = self.upstream.is_some();
        let mut tracked = SmallVec::new();
        self.inputs.iter().for_each(|input| tracked.push(input.grad && backward));
        for node in &self.nodes {
            tracked.push(node.args.iter().any(|&arg| tracked.get(arg) == Some(&true)));
        }
        tracked
    }

    /// The type and shape of each value.
    ///
    /// # Errors
    /// If the case is invalid or over a limit. An index out of range shows only on evaluation.
    pub fn specs(&self) -> Result<Vec<Spec>, Invalid> {
        let (specs, outcome) = self.specs_so_far();
        outcome.map(|()| specs)
    }

    /// The specs of the values before the first invalid node.
    #[doc(hidden)]
    pub fn specs_so_far(&self) -> (Vec<Spec>, Result<(), Invalid>) {
        let mut specs = Vec::with_capacity(self.inputs.len() + self.nodes.len());
        specs.extend(self.inputs.iter().map(|input| input.tensor.spec().clone()));
        let outcome = self.infer(&mut specs);
        (specs, outcome)
    }

    fn infer(&self, specs: &mut Vec<Spec>) -> Result<(), Invalid> {
        require!(!self.nodes.is_empty(), "a case needs at least one node");
        if self.nodes.len() > MAX_NODES {
            return Err(Invalid::limit(format!("{} nodes are over the limit of {MAX_NODES}", self.nodes.len())));
        }
        let mut budget = Budget::default();
        for input in &self.inputs {
            budget.spend(input.tensor.shape())?;
            let dtype = input.tensor.dtype();
            require!(!input.grad || dtype.is_float(), "input {:?} is {dtype}, which has no gradient", input.name);
        }
        for (position, node) in self.nodes.iter().enumerate() {
            let args: Option<SmallVec<[&Spec; 3]>> = node.args.iter().map(|&arg| specs.get(arg)).collect();
            let spec = args
                .ok_or_else(|| Invalid::new("an operand is not computed before it"))
                .and_then(|args| node.op.infer(&args))
                .and_then(|spec| budget.spend(&spec.shape).map(|()| spec))
                .map_err(|invalid| invalid.at(position, node))?;
            specs.push(spec);
        }
        if let (Some(upstream), Some(output)) = (&self.upstream, specs.last()) {
            budget.spend(upstream.shape())?;
            require!(output.dtype.is_float(), "the output is {}, which takes no upstream gradient", output.dtype);
            require!(
                upstream.spec() == output,
                "upstream is {}{:?}, but the output is {}{:?}",
                upstream.dtype(),
                upstream.shape(),
                output.dtype,
                output.shape
            );
        }
        Ok(())
    }
}
