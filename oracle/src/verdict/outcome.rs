//! What can come of a case.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::tensor::names::keywords;
use crate::tensor::text::{number, printable};
use crate::{Arithmetic, DType, Tie};

keywords! {
    /// The kind of a fault.
    pub enum Class {
        /// An output element is outside its bound.
        Value = "value",
        /// The output is right, and a gradient is outside its bound, misshapen or missing.
        Gradient = "gradient",
        /// The output has the wrong shape.
        Shape = "shape",
        /// The other side of a rounding decision explains all that is wrong.
        Tie = "tie",
        /// NaN or infinity where the reference has none, or the reverse.
        Nonfinite = "nonfinite",
        /// An error or a panic on a valid case that the implementation said it supports.
        Error = "error",
        /// The process or the device died.
        Crash = "crash",
        /// No answer came in time.
        Timeout = "timeout",
        /// A result for a case that must be rejected.
        AcceptedInvalid = "accepted-invalid",
        /// The same case gives answers on both sides of the bound.
        Flaky = "flaky",
        /// The output has the right values in the wrong dtype.
        DType = "dtype",
        /// An operand or an upstream gradient was changed.
        Overwrite = "overwrite",
        /// An output shares memory with an operand, or with an earlier output.
        Alias = "alias",
        /// Outside the bound of the declared arithmetic, but inside that of a weaker one, which the fault names.
        Precision = "precision",
    }
}

/// What came of one case on one implementation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// The answer is right, or an invalid case was rejected.
    Pass(Tally),
    /// The implementation did not take the case, for this reason.
    Unsupported(String),
    /// The answer is wrong.
    Fail(Fault),
}

impl Verdict {
    /// The fault, if there is one.
    pub fn fault(self) -> Option<Fault> {
        if let Verdict::Fail(fault) = self { Some(fault) } else { None }
    }
}

/// How much was compared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// The output and gradient values.
    pub elements: u64,
    /// Those whose bound is too wide to say much.
    pub not_judged: u64,
    /// The largest error as a share of its bound.
    pub worst: f64,
}

/// A wrong answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub class: Class,
    /// What is wrong, where no single element says it: an error's text, or two shapes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The element that is furthest outside its bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Mismatch>,
    /// For a [`Class::Tie`], the decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tie: Option<Tie>,
    /// For a [`Class::Precision`], the weaker arithmetics that explain the answer, the mildest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explained_by: Vec<Arithmetic>,
    /// For such a fault, how many leading bits of the largest value are right everywhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits_kept: Option<u8>,
    /// How much was compared.
    #[serde(skip)]
    pub tally: Tally,
}

/// One wrong element.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The input whose gradient it is in, or `None` for the output.
    pub gradient_of: Option<String>,
    /// The name of the output that it is in, if that is not the last node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Its index.
    pub index: Vec<usize>,
    /// Its tensor's dtype.
    pub dtype: DType,
    /// The right value.
    #[serde(with = "any_float")]
    pub expected: f64,
    /// How far from that a sound implementation may be.
    #[serde(with = "any_float")]
    pub bound: f64,
    /// The value received.
    #[serde(with = "any_float")]
    pub actual: f64,
    /// How many elements of the tensor are wrong.
    pub wrong: usize,
    /// The digits of the right integer and of the one received, where an f64 cannot hold them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) digits: Option<Box<[String; 2]>>,
}

impl Fault {
    /// A fault that no single element shows.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self {
            class,
            message: message.into(),
            mismatch: None,
            tie: None,
            explained_by: Vec::new(),
            bits_kept: None,
            tally: Tally::default(),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tensor = match (&self.gradient_of, &self.output) {
            (Some(input), _) => format!("gradient of {}", printable(input)),
            (None, Some(output)) => format!("output {}", printable(output)),
            (None, None) => "output".to_owned(),
        };
        let bound = if self.bound == 0.0 { "exactly".to_owned() } else { format!("± {:.1e}", self.bound) };
        let rounded = || [self.expected, self.actual].map(|value| number(value, self.dtype));
        let [expected, actual] = self.digits.as_deref().cloned().unwrap_or_else(rounded);
        write!(f, "{tensor}{:?} should be {expected} {bound}, got {actual}", self.index)?;
        if self.wrong > 1 { write!(f, " ({} elements are wrong)", self.wrong) } else { Ok(()) }
    }
}

/// The mismatch and the message, safe for a terminal.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> =
            self.mismatch.iter().map(Mismatch::to_string).chain(self.message.lines().map(printable)).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// JSON has no NaN or infinity, so they are strings, as in a case file.
mod any_float {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, out: S) -> Result<S::Ok, S::Error> {
        if value.is_finite() {
            out.serialize_f64(*value)
        } else {
            out.serialize_str(&crate::tensor::text::number(*value, crate::DType::F64))
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
        let value = serde_json::Value::deserialize(input)?;
        value
            .as_f64()
            .or_else(|| value.as_str().and_then(crate::tensor::text::nonfinite))
            .ok_or_else(|| serde::de::Error::custom("expected a number"))
    }
}
