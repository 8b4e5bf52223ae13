//! What every form of report says of a finding.

use super::escape::{labelled, plain};
use crate::{Finding, Judge};

impl Finding {
    /// The implementation and the signature.
    pub(crate) fn headline(&self) -> String {
        format!("{}: {}", labelled(&self.implementation, &self.version), plain(&self.signature))
    }

    /// What a reader must know of how far to trust it.
    pub(super) fn caveat(&self) -> Option<&'static str> {
        let changed = self.changed.then_some("It was accepted, but its case gets another wrong answer now.");
        changed.or(self
            .unfinished
            .then_some("It is unfinished: its case may not be minimal, and its conditions are not measured."))
    }

    /// The further signatures of the same fault.
    pub(super) fn other_signatures(&self) -> impl Iterator<Item = String> {
        self.causes().skip(1).map(ToString::to_string)
    }

    /// The minimized case, after any that must run before it.
    pub(super) fn input(&self) -> String {
        let earlier = self.case.before.iter().map(|case| format!("# first, in the same process\n{case}\n\n"));
        earlier.chain([self.case.case.to_string()]).collect()
    }

    /// The reference's answer, with the bounds that the implementation was held to.
    pub(super) fn judge(&self) -> Judge<'_> {
        Judge::new(&self.case.case, &self.observed.as_ref().map(|seen| seen.arithmetic).unwrap_or_default())
    }

    /// The flat position of the worst element in a tensor of this shape.
    pub(super) fn worst_position(&self, shape: &[usize]) -> Option<usize> {
        let index = &self.fault.mismatch.as_ref()?.index;
        let fits = index.len() == shape.len() && index.iter().zip(shape).all(|(step, len)| step < len);
        fits.then(|| crate::internal::ravel(index, shape))
    }

    /// How the right value of the worst element comes about, if one element shows the fault.
    pub(super) fn derivation(&self, judge: &Judge) -> Option<String> {
        let wrong = self.fault.mismatch.as_ref()?;
        judge.explain(wrong.gradient_of.as_deref(), &wrong.index).ok().map(|lines| lines.join("\n"))
    }
}
