//! The kernel and its formula, in whatever language they are written.

use serde::Deserialize;

use super::trial::{Hex, Trial};
use crate::ops::Custom;
use crate::{DType, Error, Fault, Spec};

/// A formula at one set of lengths.
#[derive(Clone, Debug)]
pub(crate) struct Traced {
    pub op: Custom,
    pub results: Vec<Spec>,
    /// About the number of elements that the reference has to compute.
    pub work: usize,
    /// The operands that the kernel may overwrite.
    pub written: Vec<usize>,
    /// The results that the formula gives in f64, and that the kernel therefore may.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only Python's side needs it"))]
    pub wide: Vec<usize>,
}

/// What a call gave.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(crate) enum Reply {
    Answer(Outputs),
    /// An error, or a misbehaviour that no value shows.
    Fault {
        fault: Fault,
    },
    Unsupported {
        unsupported: String,
    },
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Outputs {
    pub outputs: Vec<Hex>,
    pub grads: Vec<Option<Hex>>,
    /// The outputs through which the kernel sends no gradient.
    pub detached: Vec<usize>,
}

/// What is to be called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Callee {
    Kernel,
    Formula,
}

pub(crate) trait Subject {
    /// The formula on operands like these, for a kernel that works in `dtype` and adds up in `sums`.
    /// The inner error is what the formula says to lengths that it does not take.
    fn trace(&mut self, operands: &[Spec], dtype: DType, sums: DType) -> Result<Result<Traced, String>, Error>;

    fn run(&mut self, callee: Callee, trial: &Trial, traced: &Traced) -> Result<Reply, Error>;

    /// Whether the formula is code that can also run by itself, against which its trace can be held.
    fn runs_formula(&self) -> bool;

    /// The code with which a user declares a weaker arithmetic, in which sums run in the tensor's dtype.
    fn weaker_arithmetic(&self) -> &'static str;

    /// What the user may have meant, or should know, for a fault on a minimal trial.
    fn hint(&self, _trial: &Trial, _fault: &Fault) -> Option<&'static str> {
        None
    }
}
