//! What makes a case invalid, and how much one may ask for.

use super::dense::elements;
use super::names::excerpt;

/// The most nodes in a case.
pub const MAX_NODES: usize = 256;
/// The most axes of a tensor.
pub const MAX_RANK: usize = 8;
/// The most elements over all tensors of a case, computed ones included.
pub const MAX_ELEMENTS: usize = 1 << 26;
/// The most bytes in a case file or in one message of a worker.
pub const MAX_BYTES: usize = 1 << 30;
/// The most work in a case, counted in products: a `matmul` of two 1024 × 1024 matrices is just inside.
pub const MAX_WORK: usize = 1 << 30;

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

    pub(crate) fn at(self, position: usize, name: &str, op: &str) -> Self {
        let message = format!("node {:?} ({op}): {}", excerpt(name), self.message);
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

/// The elements of a shape, with an empty axis counted as 1: an empty tensor costs nothing, but loops over its
/// other axes would.
pub(crate) fn span(shape: &[usize]) -> usize {
    shape.iter().fold(1, |span: usize, &len| span.saturating_mul(len.max(1)))
}

/// Counts elements and work against the limits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget {
    elements: usize,
    work: usize,
}

impl Budget {
    /// All that has been spent, in products.
    pub fn cost(&self) -> usize {
        const PER_ELEMENT: usize = 24;
        self.work.saturating_add(PER_ELEMENT * self.elements)
    }

    pub fn spend(&mut self, shape: &[usize]) -> Result<(), Invalid> {
        if shape.len() > MAX_RANK {
            return Err(Invalid::limit(format!("rank {} is over the limit of {MAX_RANK}", shape.len())));
        }
        self.elements = self.elements.saturating_add(elements(shape));
        if self.elements.max(span(shape)) > MAX_ELEMENTS {
            return Err(Invalid::limit(format!(
                "shape {shape:?} takes the case over the limit of 2^26 ({MAX_ELEMENTS}) elements"
            )));
        }
        Ok(())
    }

    pub fn spend_work(&mut self, products: usize) -> Result<(), Invalid> {
        self.work = self.work.saturating_add(products);
        if self.work > MAX_WORK {
            return Err(Invalid::limit(format!(
                "it is the work of {products} products, which takes the case over the limit of 2^30 ({MAX_WORK})"
            )));
        }
        Ok(())
    }
}
