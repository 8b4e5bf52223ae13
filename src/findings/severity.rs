//! How bad a fault is, and the kinds of fault that a project may let through.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::internal::find;
use crate::{Case, Class, Fault};

/// How bad a finding is. The worst is the least, and so sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// A silent wrong result on ordinary input.
    #[default]
    Wrong,
    /// An error, a crash or a hang on ordinary input.
    Fails,
    /// It shows only on input that is empty, not finite or invalid.
    Edge,
    /// The other side of a rounding decision, or the error of a weaker arithmetic than was declared.
    Slight,
    /// The specification is silent, or reads both ways.
    Disputed,
}

/// What the judge adds to a fault that another reading of the specification would excuse.
const AMBIGUOUS: &str = "standard is ambiguous here";

fn has_empty_tensor(case: &Case) -> bool {
    case.specs_so_far().0.iter().any(|spec| spec.elements() == 0)
}

fn has_nonfinite_input(case: &Case) -> bool {
    !case.inputs.iter().map(|input| &input.tensor).chain(&case.upstream).all(crate::Tensor::is_finite)
}

impl Severity {
    const ALL: [Self; 5] = [Self::Wrong, Self::Fails, Self::Edge, Self::Slight, Self::Disputed];
    const NAMES: [&str; 5] = ["wrong", "fails", "edge", "slight", "disputed"];

    /// The name in reports, in `opdiff.toml` and on the command line.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The severity of a fault that needs all that its case has.
    pub(super) fn of(case: &Case, fault: &Fault) -> Self {
        match fault.class {
            _ if fault.message.contains(AMBIGUOUS) => Self::Disputed,
            Class::Tie | Class::Precision => Self::Slight,
            Class::AcceptedInvalid => Self::Edge,
            _ if has_empty_tensor(case) || has_nonfinite_input(case) => Self::Edge,
            _ => Self::on_ordinary_input(fault),
        }
    }

    /// The same for a case that is not minimal, in which a NaN or an empty tensor may be beside the point.
    pub(super) fn at_worst(case: &Case, fault: &Fault) -> Self {
        match (Self::of(case, fault), fault.class) {
            (severity, Class::Nonfinite | Class::AcceptedInvalid) => severity,
            (Self::Edge, _) => Self::on_ordinary_input(fault),
            (severity, _) => severity,
        }
    }

    fn on_ordinary_input(fault: &Fault) -> Self {
        if matches!(fault.class, Class::Error | Class::Crash | Class::Timeout) { Self::Fails } else { Self::Wrong }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Severity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        find("severity", text, &Self::NAMES).map(|at| Self::ALL[at])
    }
}

/// A kind of finding that can be let through as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    pub name: &'static str,
    pub holds: fn(&Finding) -> bool,
}

const KINDS: [Kind; 7] = [
    Kind { name: "empty", holds: |found| found.severity == Severity::Edge && has_empty_tensor(&found.case.case) },
    Kind { name: "nonfinite", holds: |found| found.severity != Severity::Slight && needs_nonfinite_input(found) },
    Kind { name: "nan-in-maxima", holds: |found| found.severity == Severity::Disputed && needs_nonfinite_input(found) },
    Kind { name: "ties", holds: |found| found.class == Class::Tie },
    Kind { name: "edge", holds: |found| found.severity == Severity::Edge },
    Kind { name: "slight", holds: |found| found.severity == Severity::Slight },
    Kind { name: "disputed", holds: |found| found.severity == Severity::Disputed },
];

fn needs_nonfinite_input(finding: &Finding) -> bool {
    finding.severity >= Severity::Edge && has_nonfinite_input(&finding.case.case)
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        find("kind", text, &KINDS.map(|kind| kind.name)).map(|at| KINDS[at])
    }
}
