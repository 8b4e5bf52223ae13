//! A finding, and what every form of report says of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::escape::{labelled, plain};
use super::observed::Observed;
use crate::triage::Evidence;
use crate::{CaseFile, Class, Fault, Judge};

/// One distinct fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The implementation's name.
    #[serde(rename = "impl")]
    pub implementation: String,
    /// Its version.
    pub version: String,
    /// Its device, where that matters.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub device: String,
    /// The kind of fault.
    pub class: Class,
    /// The op, the class, and the conditions without which the fault goes away.
    pub signature: String,
    /// The op at fault: in a graph, the first node that is wrong.
    pub op: String,
    /// The conditions as a sentence; empty if there are none.
    pub when: String,
    /// The cases that showed it.
    pub count: u64,
    /// The number of the first of them.
    pub first_case: u64,
    /// The reason for which it is accepted, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
    /// What is wrong in the minimized case.
    pub fault: Fault,
    /// The minimized case.
    pub case: CaseFile,
    /// Where it is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// The shell command that replays it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// The name of the file in its folder that holds a test in the framework's own terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// Other implementations that get the minimized case right.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agreeing: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Observed>,
    pub(crate) causes: Vec<Evidence>,
}

impl Finding {
    /// The implementation and the signature.
    pub(crate) fn headline(&self) -> String {
        format!("{}: {}", labelled(&self.implementation, &self.version), plain(&self.signature))
    }

    /// What the op does wrong, as the rest of a sentence that starts with its name.
    pub(super) fn predicate(&self) -> &'static str {
        match self.class {
            Class::Gradient => "gives a wrong gradient",
            Class::Shape => "gives the wrong shape",
            Class::Tie => "takes the wrong side of a rounding decision",
            Class::Nonfinite if self.fault.mismatch.as_ref().is_some_and(|wrong| wrong.expected.is_finite()) => {
                "gives NaN or infinity for a finite value"
            }
            Class::Nonfinite => "mishandles NaN or infinity",
            Class::Error => "fails on valid input",
            Class::Crash => "crashes",
            Class::Timeout => "hangs",
            Class::AcceptedInvalid => "accepts invalid input",
            Class::Flaky => "is wrong now and then",
            _ => "gives a wrong value",
        }
    }

    /// The signatures of the same fault in related ops.
    pub(super) fn other_signatures(&self) -> impl Iterator<Item = String> {
        self.causes.iter().skip(1).map(|cause| cause.signature.to_string())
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
