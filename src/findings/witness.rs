//! A case and the wrong answer that it got. An accepted finding holds only while both stay as they were.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::cause::Symptom;
use super::unsteady::FAILED_ONCE;
use super::{FailedCase, Finding};
use crate::implementation::Instance;
use crate::{Answer, Arithmetic, Case, CaseFile, Class, DType, Fault, Judge, Tensor, Verdict};

/// A larger tensor is not kept, since each checkpoint stores it again.
const MOST_ELEMENTS: usize = 1 << 18;
/// How long a case that fails only now and then is repeated to see its answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// The tensors of an answer, by [`tensor_name`].
type Tensors = BTreeMap<String, Stored>;

/// What an implementation gave on a finding's case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Observed {
    /// The version of opdiff, the system and the processor's architecture.
    pub by: String,
    pub arithmetic: Arithmetic,
    /// The input whose gradient is at fault, or `None` for the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gradient_of: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    answer: Tensors,
    /// Whether the answer differs from run to run, as memory that was never written does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub varies: bool,
    /// Where the first release stored the one tensor at fault.
    #[serde(skip_serializing)]
    actual: Option<Stored>,
}

impl Observed {
    pub(super) fn migrate(&mut self) {
        self.answer.extend(self.actual.take().map(|tensor| (tensor_name(self.gradient_of.as_deref()), tensor)));
    }

    /// The tensor at fault, if the implementation gave one.
    pub fn at_fault(&self) -> Option<&Tensor> {
        self.answer.get(&tensor_name(self.gradient_of.as_deref())).map(|stored| &stored.0)
    }
}

/// "output", or "gradient of x".
pub(crate) fn tensor_name(gradient_of: Option<&str>) -> String {
    gradient_of.map_or_else(|| "output".to_owned(), |name| format!("gradient of {name}"))
}

/// The gradient of an input, or else the output.
pub(crate) fn part(answer: Answer, input: Option<usize>) -> Option<Tensor> {
    match input {
        Some(input) => answer.grads.into_iter().nth(input).flatten(),
        None => Some(answer.output),
    }
}

fn tensors(case: &Case, answer: Answer) -> Tensors {
    let grads = case.inputs.iter().zip(answer.grads).filter_map(|(input, grad)| Some((Some(&*input.name), grad?)));
    let named = grads.chain([(None, answer.output)]).map(|(gradient_of, tensor)| (tensor_name(gradient_of), tensor));
    let all = named.chain((2..).map(|count| format!("output {count}")).zip(answer.more_outputs));
    all.filter(|(_, tensor)| tensor.len() <= MOST_ELEMENTS).map(|(name, tensor)| (name, Stored(tensor))).collect()
}

/// Whether `now` has each tensor of `before`, but for rounding.
fn is_same_answer(case: &Case, arithmetic: &Arithmetic, before: &Tensors, now: &Tensors) -> bool {
    let bounds = Judge::new(case, arithmetic).bounds().map(|bounds| tensors(case, bounds)).unwrap_or_default();
    let dtypes = case.specs_so_far().0.into_iter().map(|spec| spec.dtype).filter(|dtype| dtype.is_float());
    let roundoff = dtypes.map(DType::unit_roundoff).fold(0.0, f64::max);
    before.iter().all(|(name, Stored(old))| {
        let Some(Stored(new)) = now.get(name).filter(|new| new.0.shape() == old.shape()) else { return false };
        let bound = bounds.get(name).map(|bound| &bound.0).filter(|bound| bound.shape() == old.shape());
        (0..old.len()).all(|at| {
            let (old, new) = (old.get(at), new.get(at));
            let slack = 2.0 * bound.map_or(0.0, |bound| bound.get(at)) + 8.0 * roundoff * old.abs().min(new.abs());
            old == new || (old.is_nan() && new.is_nan()) || (old - new).abs() <= slack || slack == f64::INFINITY
        })
    })
}

/// What `opdiff.toml` keeps of an accepted finding, beside its signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Witness {
    pub case: CaseFile,
    pub fault: Fault,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    answer: Tensors,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    varies: bool,
}

/// What came of running a witness again.
pub(super) enum Rerun {
    Passes,
    /// It fails so, and this was observed.
    Fails(Box<(Fault, Observed)>),
    /// The run says nothing: the case is not taken, or it only ever failed once.
    Unknown,
}

impl Witness {
    pub fn of(finding: &Finding) -> Self {
        let (mut case, observed) = (finding.case.clone(), finding.observed.clone().unwrap_or_default());
        (case.note, case.expect) = (None, None);
        Self { case, fault: finding.fault.clone(), answer: observed.answer, varies: observed.varies }
    }

    /// The answer as it was accepted.
    pub fn observed(&self, arithmetic: Arithmetic) -> Observed {
        let gradient_of = self.fault.mismatch.as_ref().and_then(|wrong| wrong.gradient_of.clone());
        Observed { arithmetic, gradient_of, answer: self.answer.clone(), varies: self.varies, ..Observed::default() }
    }

    pub fn rerun(&self, instance: &mut Instance) -> Rerun {
        if self.case.repeat == FAILED_ONCE {
            return Rerun::Unknown;
        }
        match instance.check_file(&self.case, &|| false) {
            (Verdict::Pass(_), _) => Rerun::Passes,
            (Verdict::Fail(fault), outcome) => {
                let observed = observed(instance, &self.case, &fault, outcome.ok());
                Rerun::Fails(Box::new((fault, observed)))
            }
            _ => Rerun::Unknown,
        }
    }

    /// Whether the same case now gets another wrong answer. A panic that has moved to another line has not changed.
    pub fn differs_from(&self, fault: &Fault, now: &Observed) -> bool {
        let (before, symptom) = (Symptom::of(&self.fault), Symptom::of(fault));
        let is_error = |fault: &Fault| matches!(fault.class, Class::Error | Class::Crash | Class::Timeout);
        if self.case.repeat > 1 || ((self.varies || now.varies) && !is_error(&self.fault) && !is_error(fault)) {
            false
        } else if self.answer.is_empty() || now.answer.is_empty() {
            (before.class, &before.gist) != (symptom.class, &symptom.gist)
                || !FailedCase::new(0, &self.fault).is_as_wrong_as(FailedCase::new(0, fault))
        } else {
            !is_same_answer(&self.case.case, &now.arithmetic, &self.answer, &now.answer)
        }
    }
}

/// Keeps a wrong answer, and runs the case once more to see whether it stays the same.
fn observed(instance: &mut Instance, file: &CaseFile, fault: &Fault, answer: Option<Answer>) -> Observed {
    use std::env::consts::{ARCH, OS};
    let (case, arithmetic) = (&file.case, instance.info.arithmetic);
    let gradient_of = match (&fault.mismatch, &answer) {
        (Some(wrong), _) => wrong.gradient_of.clone(),
        (None, Some(answer)) if fault.class == Class::Gradient => misshapen_gradient(case, answer),
        _ => None,
    };
    let answer = answer.map(|answer| tensors(case, answer)).unwrap_or_default();
    let mut again = || instance.run_batch(&[case]).remove(0).map(|again| tensors(case, again)).unwrap_or_default();
    let is_steady = file.repeat <= 1 && file.before.is_empty();
    let varies = !(answer.is_empty() || (is_steady && is_same_answer(case, &arithmetic, &answer, &again())));
    let by = format!("opdiff {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION"));
    Observed { by, arithmetic, gradient_of, answer, varies, actual: None }
}

/// The input whose gradient is misshapen or missing, or else the first that takes one.
fn misshapen_gradient(case: &Case, answer: &Answer) -> Option<String> {
    let shape = |at: usize| Some(answer.grads.get(at)?.as_ref()?.shape());
    let tracked = || case.inputs.iter().enumerate().filter(|(_, input)| input.grad);
    let misshapen = tracked().find(|&(at, input)| shape(at) != Some(input.tensor.shape()));
    misshapen.or_else(|| tracked().next()).map(|(_, input)| input.name.to_string())
}

impl Finding {
    /// Runs its case once more, and keeps the answer.
    pub(super) fn observe(&mut self, instance: &mut Instance) {
        let (started, mut answer) = (Instant::now(), None);
        let gives_answer = self.fault.mismatch.is_some()
            || !matches!(self.class, Class::Error | Class::Crash | Class::Timeout | Class::Flaky);
        if gives_answer
            && let (Verdict::Fail(fault), Ok(wrong)) = instance.check_file(&self.case, &|| started.elapsed() > PATIENCE)
            && fault.mismatch.is_some() == self.fault.mismatch.is_some()
        {
            // What comes and goes may be wrong elsewhere this time, and a report should show one answer.
            (self.fault.mismatch, answer) = (fault.mismatch, Some(wrong));
        }
        self.observed = Some(observed(instance, &self.case, &self.fault, answer));
    }

    /// Whether `later` has the same case, and another wrong answer to it.
    pub(crate) fn has_changed_in(&self, later: &Finding) -> bool {
        crate::shrink::fingerprint(&self.case.case) == crate::shrink::fingerprint(&later.case.case)
            && Witness::of(self).differs_from(&later.fault, &later.observed.clone().unwrap_or_default())
    }

    /// This finding as another build gives it: `Some(None)` if its case passes there, and `None` if that is not known.
    #[cfg(feature = "cli")]
    pub(crate) fn replayed_on(&self, instance: &mut Instance) -> Option<Option<Finding>> {
        match Witness::of(self).rerun(instance) {
            Rerun::Passes => Some(None),
            Rerun::Fails(failure) => {
                let (fault, observed) = *failure;
                let mut again = self.clone();
                (again.version, again.fault, again.observed) = (instance.info.version.clone(), fault, Some(observed));
                Some(Some(again))
            }
            Rerun::Unknown => None,
        }
    }
}

/// A tensor as a case file has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Fields")]
struct Stored(Tensor);

#[derive(Serialize, Deserialize)]
struct Fields {
    dtype: DType,
    shape: Vec<usize>,
    data: Vec<Value>,
}

impl Serialize for Stored {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(tensor) = self;
        let float = |at| if tensor.get(at).is_finite() { tensor.get(at).into() } else { tensor.show(at).into() };
        let data = match tensor.dtype().is_float() {
            true => (0..tensor.len()).map(float).collect(),
            false => tensor.to_vec::<i64>().into_iter().map(Value::from).collect(),
        };
        // As a raw value it stays on one line in an indented file.
        let line: Result<Box<RawValue>, _> =
            serde_json::value::to_raw_value(&Fields { dtype: tensor.dtype(), shape: tensor.shape().to_vec(), data });
        line.map_err(serde::ser::Error::custom)?.serialize(out)
    }
}

impl TryFrom<Fields> for Stored {
    type Error = &'static str;

    fn try_from(Fields { dtype, shape, data }: Fields) -> Result<Self, Self::Error> {
        let span = shape.iter().try_fold(1usize, |span, &len| span.checked_mul(len.max(1)));
        if span.is_none() || shape.iter().product::<usize>() != data.len() {
            return Err("a tensor's data does not fit its shape");
        }
        let tensor = if dtype == DType::I64 {
            data.iter().map(Value::as_i64).collect::<Option<_>>().map(|values| Tensor::new(&shape, values))
        } else {
            let float = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
            data.iter().map(float).collect::<Option<Vec<_>>>().map(|values| Tensor::from_f64(dtype, &shape, &values))
        };
        tensor.map(Self).ok_or("a tensor's data holds something other than numbers")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_tensor_reads_back_exactly() {
        for tensor in [
            Tensor::new(&[2, 2], vec![0.1f32, f32::NAN, f32::INFINITY, f32::NEG_INFINITY]),
            Tensor::new(&[], vec![i64::MAX - 1]),
            Tensor::zeros(DType::F16, &[3, 0]),
        ] {
            let text = serde_json::to_string(&Stored(tensor.clone())).unwrap();
            assert_eq!(serde_json::from_str::<Stored>(&text).unwrap().0, tensor, "{text}");
        }
        assert!(serde_json::from_str::<Stored>(r#"{"dtype": "f32", "shape": [2], "data": [1]}"#).is_err());
    }
}
