//! Tests that need only the implementation, for a maintainer who has no opdiff.
//!
//! opdiff works out what to check, and [`Backend::write_test`](crate::Backend::write_test) spells it
//! in the implementation's own calls. `docs/workers.md` is the contract.

use serde::{Deserialize, Serialize};

use crate::{Answer, CaseFile, Class, Expect};

/// What a test must run and check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestPlan {
    /// The case, with any that run before it and how often. Its names are identifiers that are no keywords.
    #[serde(serialize_with = "as_in_a_request")]
    pub case: CaseFile,
    /// Lines of printable ASCII for a comment at the top.
    #[serde(default)]
    pub about: Vec<String>,
    /// The fault that the test is to show, if there is one. A crash or a timeout warns against running the case.
    #[serde(default)]
    pub class: Option<Class>,
    /// The outputs first, then each gradient. Empty if the case must be rejected.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Sums over gradients that equal extremes may divide in any way.
    #[serde(default)]
    pub totals: Vec<Total>,
    /// Whether any NaN or infinity is right where the right value is one.
    #[serde(default)]
    pub any_nonfinite: bool,
}

fn as_in_a_request<S: serde::Serializer>(file: &CaseFile, out: S) -> Result<S::Ok, S::Error> {
    super::write::embed(file, &mut super::tensors::Elements::Exact, out)
}

/// The right values of one tensor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The input whose gradient it is, or `None` for the output.
    #[serde(default)]
    pub gradient_of: Option<String>,
    /// The name of the output that it is, if that is not the last node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Its values, in row-major order.
    #[serde(with = "floats")]
    pub data: Vec<f64>,
    /// How far off each may be, or one number for all. Infinity accepts anything.
    #[serde(with = "floats")]
    pub bound: Vec<f64>,
    /// Whether a missing gradient may count as zeros.
    #[serde(default)]
    pub may_be_missing: bool,
}

/// The range of a sum of gradient elements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Total {
    /// Each term's input and row-major position.
    pub terms: Vec<(String, usize)>,
    /// The least that is right.
    pub low: f64,
    /// The most that is right.
    pub high: f64,
}

/// One file of a test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestFile {
    /// Its name, with no folder.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl TestFile {
    /// A file of this name and content.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

impl TestPlan {
    /// Whether the test passes only if the case is rejected.
    pub fn wants_rejection(&self) -> bool {
        self.case.expect == Some(Expect::Invalid)
    }

    /// Whether the test would pass on this answer.
    pub fn accepts(&self, answer: &Answer) -> bool {
        let gradient = |name: &str| {
            let input = self.case.case.inputs.iter().position(|input| input.name == name)?;
            answer.grads.get(input)?.as_ref()
        };
        let output = |name: &str| {
            let case = &self.case.case;
            answer.more_outputs.get(case.more_outputs().position(|position| case.nodes[position].name == name)?)
        };
        let tensor = |check: &Check| match (&check.gradient_of, &check.output) {
            (Some(input), _) => gradient(input),
            (None, name) => name.as_deref().map_or(Some(&answer.output), output),
        };
        let holds = |check: &Check| match tensor(check) {
            Some(tensor) => tensor.shape() == check.shape && self.within(check, |at| tensor.get(at)),
            None => check.may_be_missing && self.within(check, |_| 0.0),
        };
        let in_range = |total: &Total| {
            let terms = total.terms.iter().filter_map(|(name, at)| Some(gradient(name)?.get(*at)));
            (total.low..=total.high).contains(&terms.sum())
        };
        !self.wants_rejection() && self.checks.iter().all(holds) && self.totals.iter().all(in_range)
    }

    fn within(&self, check: &Check, actual: impl Fn(usize) -> f64) -> bool {
        check.data.iter().zip(check.bound.iter().cycle()).enumerate().all(|(at, (&right, &bound))| {
            let got = actual(at);
            let alike = |value: f64| if self.any_nonfinite { !value.is_finite() } else { value.is_nan() };
            bound == f64::INFINITY || got == right || (got - right).abs() <= bound || (alike(got) && alike(right))
        })
    }
}

/// JSON has no NaN or infinity, so they are strings, as in a case file.
mod floats {
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::Value;

    pub fn serialize<S: Serializer>(values: &[f64], out: S) -> Result<S::Ok, S::Error> {
        let word = |value: f64| Value::from(crate::tensor::text::number(value, crate::DType::F64));
        out.collect_seq(values.iter().map(|&value| if value.is_finite() { value.into() } else { word(value) }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
        let float = |value: &Value| value.as_f64().or_else(|| crate::tensor::text::nonfinite(value.as_str()?));
        let values: Option<_> = Vec::<Value>::deserialize(input)?.iter().map(float).collect();
        values.ok_or_else(|| serde::de::Error::custom("expected numbers"))
    }
}
