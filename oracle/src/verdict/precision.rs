//! Whether a weaker arithmetic, of those that kernels choose on purpose, explains a wrong answer.

use serde_json::{Map, Value};

use super::{Class, Fault, Judge, Verdict};
use crate::primitive::{Leeway, Primitive};
use crate::{Answer, Arithmetic, DType, Factors, Width, Winograd};

/// One way to trade precision for speed.
struct Weakening {
    words: &'static str,
    /// Whether it bears on a step with a result of this dtype.
    bears_on: fn(&Primitive, DType) -> bool,
    apply: fn(&mut Arithmetic),
    nan: Nan,
}

/// When a weaker arithmetic gives NaN or infinity where the right answer has neither, or has the other.
#[derive(Clone, Copy, PartialEq)]
enum Nan {
    Never,
    /// It carries such values further, and overflows sooner.
    FromExtremes,
    /// Even on ordinary inputs, as the root of a variance that came out negative.
    FromAny,
}

impl Weakening {
    const fn with(self, nan: Nan) -> Self {
        Self { nan, ..self }
    }
}

fn multiplies(primitive: &Primitive, dtype: DType) -> bool {
    dtype == DType::F32 && (primitive.is_contraction() || matches!(primitive, Primitive::Leeway(Leeway::Factor)))
}

fn convolves(primitive: &Primitive, _: DType) -> bool {
    matches!(primitive, Primitive::Conv(_) | Primitive::ConvTranspose(_))
}

fn approximates(primitive: &Primitive, _: DType) -> bool {
    matches!(primitive, Primitive::Function(_) | Primitive::Softmax(..))
}

const fn weakening(
    words: &'static str,
    bears_on: fn(&Primitive, DType) -> bool,
    apply: fn(&mut Arithmetic),
) -> Weakening {
    Weakening { words, bears_on, apply, nan: Nan::Never }
}

/// The mildest first. None makes an arithmetic stronger than it is.
const WEAKENINGS: &[Weakening] = &[
    weakening("subnormals flushed to zero", |_, _| true, |weaker| weaker.flushes_subnormals = true),
    weakening("functions that are off by up to 64 roundings", approximates, |weaker| {
        weaker.function_error = weaker.function_error.max(64.0)
    }),
    weakening("the fast functions of a GPU", approximates, |weaker| weaker.shader_functions = true),
    weakening(
        "a variance taken in one pass",
        |step, _| matches!(step, Primitive::Leeway(Leeway::Variance(_))),
        |weaker| weaker.one_pass_variance = true,
    )
    .with(Nan::FromAny),
    weakening(
        "differences of running sums",
        |step, _| matches!(step, Primitive::AvgPool(_) | Primitive::AdaptiveAvgPool(_)),
        |weaker| weaker.running_sums = true,
    )
    .with(Nan::FromExtremes),
    weakening("Winograd convolution in tiles of 2×2", convolves, |weaker| {
        weaker.winograd = weaker.winograd.max(Winograd::Two)
    })
    .with(Nan::FromExtremes),
    weakening("convolution by FFT", convolves, |weaker| weaker.fft = true).with(Nan::FromExtremes),
    weakening("Winograd convolution in tiles of 4×4", convolves, |weaker| weaker.winograd = Winograd::Four)
        .with(Nan::FromExtremes),
    weakening("functions that are off by up to 1,024 roundings", approximates, |weaker| {
        weaker.function_error = weaker.function_error.max(1024.0)
    }),
    weakening("factors rounded to TF32", multiplies, |weaker| weaker.factors = weaker.factors.max(Factors::Tf32)),
    weakening("factors rounded to bf16", multiplies, |weaker| weaker.factors = Factors::Bf16),
    weakening(
        "sums in a 16-bit accumulator",
        |_, dtype| matches!(dtype, DType::F16 | DType::BF16),
        |weaker| weaker.sums = Width::Tensor,
    )
    .with(Nan::FromExtremes),
];

/// An answer that is off by more than this share of the largest right value is wrong in any arithmetic.
const GROSS: f64 = 1.0 / 8.0;

fn weakened(declared: &Arithmetic, chosen: &[&Weakening]) -> Arithmetic {
    let mut weaker = *declared;
    chosen.iter().for_each(|weakening| (weakening.apply)(&mut weaker));
    weaker
}

/// Each field of `weaker` that `declared` has otherwise.
fn differences(declared: &Arithmetic, weaker: &Arithmetic) -> Map<String, Value> {
    let [declared, weaker] = [declared, weaker].map(|arithmetic| serde_json::json!(arithmetic));
    let fields = weaker.as_object().into_iter().flatten();
    fields
        .filter(|&(name, value)| declared.get(name) != Some(value))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

impl Fault {
    /// Says in the message what the first of [`Fault::explained_by`] is, and how to declare it.
    #[doc(hidden)]
    pub fn name_precision(&mut self, declared: &Arithmetic) {
        let Some(weaker) = self.explained_by.first() else { return };
        // Of a ladder such as the tiles, only the last step that it has taken.
        let is_taken = |weakening: &&Weakening| {
            let taken = differences(declared, &weakened(declared, &[weakening]));
            !taken.is_empty()
                && taken.iter().all(|(name, value)| differences(declared, weaker).get(name) == Some(value))
        };
        let words: Vec<&str> = WEAKENINGS.iter().filter(is_taken).map(|weakening| weakening.words).collect();
        let kept = self.bits_kept.map_or_else(String::new, |bits| format!("about {bits} bits are right; "));
        let line = Value::from(differences(declared, weaker));
        self.message = format!(
            "{kept}{} would explain it\nif that is meant, declare it with --arithmetic '{line}', or as the implementation's own arithmetic",
            words.join(" and ")
        );
    }
}

impl Judge<'_> {
    /// The same fault, of the class `precision` if a weaker arithmetic explains the answer.
    ///
    /// It is no part of [`Judge::verdict`], which a released caller relies on for the classes that it had.
    #[doc(hidden)]
    pub fn with_precision(&self, answer: &Answer, mut fault: Fault) -> Fault {
        let is_close = matches!(fault.class, Class::Value | Class::Gradient | Class::Nonfinite);
        let Some(off) = fault.mismatch.as_ref().filter(|_| is_close).and_then(|_| self.relative_error(answer)) else {
            return fault;
        };
        let declared = &self.arithmetic;
        let is_extreme = |tensor: &crate::Tensor| {
            let large = tensor.dtype().max_value().sqrt() / 16.0;
            tensor.dtype().is_float()
                && tensor.to_vec::<f64>().iter().any(|value| value.is_nan() || value.abs() > large)
        };
        let is_finite = fault.class != Class::Nonfinite;
        let has_extremes =
            !is_finite && self.case.inputs.iter().map(|input| &input.tensor).chain(&self.case.upstream).any(is_extreme);
        let is_news = |weakening: &&Weakening| {
            (is_finite || weakening.nan == Nan::FromAny || (weakening.nan == Nan::FromExtremes && has_extremes))
                && self.lowered.has_step(weakening.bears_on)
                && weakened(declared, &[weakening]) != *declared
        };
        let mut needed: Vec<&Weakening> = WEAKENINGS.iter().filter(is_news).collect();
        // A bound that says nothing explains only an answer that is near all the same, or a variance that cancelled.
        let explains = |chosen: &[&Weakening]| match Judge::new(self.case, &weakened(declared, chosen))
            .verdict(&Ok(answer.clone()))
        {
            Verdict::Pass(tally) => {
                let cancels = matches!(chosen, [only] if only.nan == Nan::FromAny);
                tally.not_judged <= fault.tally.not_judged || off <= GROSS || cancels
            }
            _ => false,
        };
        // All at once may bound nothing, where one alone still does.
        let is_explained = || explains(&needed) || off > GROSS && needed.iter().any(|one| explains(&[one]));
        if needed.is_empty() || !is_explained() {
            return fault;
        }
        let mut explained_by: Vec<_> =
            needed.iter().filter(|one| explains(&[one])).map(|one| weakened(declared, &[one])).collect();
        if explained_by.is_empty() {
            for at in (0..needed.len()).rev() {
                let dropped = needed.remove(at);
                if !explains(&needed) {
                    needed.insert(at, dropped);
                }
            }
            explained_by.push(weakened(declared, &needed));
        }
        let roundoff = fault.mismatch.as_ref().map_or(0.0, |wrong| wrong.dtype.unit_roundoff());
        // An error far below the largest value is one of a small element, and says nothing of the others' bits.
        fault.bits_kept = (is_finite && off > roundoff).then(|| (-off.log2()).max(0.0) as u8);
        (fault.class, fault.explained_by) = (Class::Precision, explained_by);
        fault.name_precision(declared);
        fault
    }

    /// The largest finite error in any tensor, as a share of the largest right value there.
    fn relative_error(&self, answer: &Answer) -> Option<f64> {
        let expected = self.expected().ok()?;
        let outputs = self.case.outputs().map(|(position, _)| &expected.values[self.case.inputs.len() + position]);
        let grads =
            expected.grads.iter().zip(&answer.grads).filter_map(|(right, got)| right.as_ref().zip(got.as_ref()));
        let mut worst = 0.0f64;
        for (right, got) in outputs.zip([&answer.output].into_iter().chain(&answer.more_outputs)).chain(grads) {
            (right.shape() == got.shape()).then_some(())?;
            let finite = right.iter().zip(got.to_vec::<f64>()).filter(|(ball, got)| (ball.mid.hi - got).is_finite());
            let (error, size) = finite.fold((0.0f64, 0.0f64), |(error, size), (ball, got)| {
                (
                    error.max(if ball.accepts(got.into()) { 0.0 } else { (ball.mid.hi - got).abs() }),
                    size.max(ball.mid.hi.abs()),
                )
            });
            worst = worst.max(if error > 0.0 { error / size } else { 0.0 });
        }
        Some(worst)
    }
}
