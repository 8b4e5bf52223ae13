//! What an implementation gave on a finding's case, kept so that reports can show it beside the right answer.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Finding;
use crate::implementation::Instance;
use crate::{Answer, Arithmetic, Class, DType, Fault, Judge, Tensor};

/// A larger tensor is not kept, since each checkpoint stores it again.
const MOST_ELEMENTS: usize = 1 << 18;
/// How long a case that fails only now and then is repeated.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Observed {
    /// The version of opdiff, the system and the processor's architecture.
    pub by: String,
    pub arithmetic: Arithmetic,
    /// The input whose gradient is at fault, or `None` for the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gradient_of: Option<String>,
    /// That tensor, if the implementation gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    actual: Option<Stored>,
}

/// The tensor that a finding is about. Each part is missing where there is none.
pub(super) struct Comparison {
    /// "output", or "gradient of x".
    pub name: String,
    pub dtype: DType,
    /// The right values and their bounds.
    pub right: Option<(Tensor, Tensor)>,
    pub actual: Option<Tensor>,
}

impl Finding {
    /// Runs the minimized case once more, and keeps the tensor that is wrong.
    pub(crate) fn observe(&mut self, instance: &mut Instance) {
        use std::env::consts::{ARCH, OS};
        let mut observed = Observed {
            by: format!("opdiff {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION")),
            arithmetic: instance.info.arithmetic,
            gradient_of: self.fault.mismatch.as_ref().and_then(|wrong| wrong.gradient_of.clone()),
            actual: None,
        };
        if let Some((answer, fault)) = self.wrong_answer(instance) {
            let input = self.input_at_fault(&answer, &fault);
            observed.gradient_of = input.map(|input| self.case.case.inputs[input].name.to_string());
            observed.actual = part(answer, input).filter(|tensor| tensor.len() <= MOST_ELEMENTS).map(Stored);
            // What comes and goes may be wrong elsewhere this time, and a report should show one answer.
            self.fault.mismatch = fault.mismatch;
        }
        self.observed = Some(observed);
    }

    fn wrong_answer(&self, instance: &mut Instance) -> Option<(Answer, Fault)> {
        let (file, started, names_element) = (&self.case, Instant::now(), self.fault.mismatch.is_some());
        if !names_element && matches!(self.class, Class::Error | Class::Crash | Class::Timeout | Class::Flaky) {
            return None;
        }
        if !file.before.is_empty() {
            instance.restart();
            instance.run_batch(&file.before.iter().collect::<Vec<_>>());
        }
        let (judge, _) = instance.judge(&file.case);
        (0..file.repeat).take_while(|&tries| tries == 0 || started.elapsed() < PATIENCE).find_map(|_| {
            let outcome = instance.run_batch(&[&file.case]).pop()?;
            let fault = judge.verdict(&outcome).fault().filter(|fault| fault.mismatch.is_some() == names_element)?;
            Some((outcome.ok()?, fault))
        })
    }

    /// The input whose gradient is wrong, misshapen or missing.
    fn input_at_fault(&self, answer: &Answer, fault: &Fault) -> Option<usize> {
        let inputs = &self.case.case.inputs;
        if let Some(wrong) = &fault.mismatch {
            return inputs.iter().position(|input| Some(&*input.name) == wrong.gradient_of.as_deref());
        }
        let shape = |at: usize| Some(answer.grads.get(at)?.as_ref()?.shape());
        let tracked = || (0..inputs.len()).filter(|&at| fault.class == Class::Gradient && inputs[at].grad);
        tracked().find(|&at| shape(at) != Some(inputs[at].tensor.shape())).or_else(|| tracked().next())
    }

    pub(super) fn comparison(&self, judge: &Judge) -> Option<Comparison> {
        let case = &self.case.case;
        let gradient_of = match &self.observed {
            Some(observed) => observed.gradient_of.as_deref(),
            None => self.fault.mismatch.as_ref().and_then(|wrong| wrong.gradient_of.as_deref()),
        };
        let input = case.inputs.iter().position(|input| Some(&*input.name) == gradient_of);
        let right = judge.answer().ok().zip(judge.bounds().ok());
        let right = right.and_then(|(values, bounds)| part(values, input).zip(part(bounds, input)));
        let actual = self.observed.as_ref().and_then(|observed| observed.actual.as_ref()).map(|stored| &stored.0);
        let dtype = match &right {
            Some(_) => case.specs().map(|specs| specs[input.unwrap_or(specs.len() - 1)].dtype).ok()?,
            None => actual?.dtype(),
        };
        Some(Comparison {
            name: gradient_of.map_or_else(|| "output".to_owned(), |name| format!("gradient of {name}")),
            dtype,
            right,
            // A worker's digits are rounded, as they are for the verdict.
            actual: actual.map(|actual| if dtype.is_float() { actual.cast(dtype) } else { actual.clone() }),
        })
    }
}

/// The gradient of an input, or else the output.
fn part(answer: Answer, input: Option<usize>) -> Option<Tensor> {
    match input {
        Some(input) => answer.grads.into_iter().nth(input).flatten(),
        None => Some(answer.output),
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
