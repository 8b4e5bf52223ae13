//! The tensor that a finding is about, beside the right one.

use crate::findings::{part, tensor_name};
use crate::{DType, Finding, Judge, Tensor};

/// Each part is missing where there is none.
pub(super) struct Comparison {
    /// "output", or "gradient of x".
    pub name: String,
    pub dtype: DType,
    /// The right values and their bounds.
    pub right: Option<(Tensor, Tensor)>,
    pub actual: Option<Tensor>,
}

impl Finding {
    pub(super) fn comparison(&self, judge: &Judge) -> Option<Comparison> {
        let case = &self.case.case;
        // Only the last node's value and the gradients are drawn.
        if self.fault.mismatch.as_ref().is_some_and(|wrong| wrong.output.is_some()) {
            return None;
        }
        let gradient_of = match &self.observed {
            Some(observed) => observed.gradient_of.as_deref(),
            None => self.fault.mismatch.as_ref().and_then(|wrong| wrong.gradient_of.as_deref()),
        };
        let input = case.inputs.iter().position(|input| Some(&*input.name) == gradient_of);
        let right = judge.answer().ok().zip(judge.bounds().ok());
        let right = right.and_then(|(values, bounds)| part(values, input).zip(part(bounds, input)));
        let actual = self.observed.as_ref().and_then(|observed| observed.at_fault());
        let dtype = match &right {
            Some(_) => case.specs().map(|specs| specs[input.unwrap_or(specs.len() - 1)].dtype).ok()?,
            None => actual?.dtype(),
        };
        // A worker's digits are rounded, as they are for the verdict.
        let actual = actual.map(|actual| if dtype.is_float() { actual.cast(dtype) } else { actual.clone() });
        Some(Comparison { name: tensor_name(gradient_of), dtype, right, actual })
    }
}
