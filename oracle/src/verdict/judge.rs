//! The reference's answer to one case, and its verdicts on others.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::compare::{compare, wide_values};
use super::shares::Shares;
use super::sides::Search;
use super::{Class, Fault, Tally, Verdict};
use crate::file::tensors::{push, push_floats, push_list};
use crate::ops::{PaddingMode, SampleMode};
use crate::reference::{Ball, Balls, Choices, Evaluation, Tie, evaluate};
use crate::{Answer, Arithmetic, Case, DType, Failure, Invalid, Op, Spec, Tensor, Width};

/// The right answer to one case, with the bounds for one [`Arithmetic`].
///
/// ```
/// use opdiff_oracle::{Answer, Arithmetic, CaseFile, Class, Judge, Tensor};
/// let file: CaseFile = r#"{"opdiff": 1,
///     "inputs": [{"name": "x", "dtype": "f32", "shape": [2], "data": [10, 20]}],
///     "nodes": [{"name": "y", "op": "resize", "args": ["x"], "attrs": {"mode": "linear", "sizes": [1]}}]}"#.parse()?;
/// let judge = Judge::new(&file.case, &Arithmetic::default());
/// let fault = |value: f32| judge.verdict(&Ok(Answer::new(Tensor::new(&[1], vec![value]), vec![]))).fault();
/// assert_eq!(fault(15.0), None);
/// assert_eq!(fault(15.001).map(|fault| fault.class), Some(Class::Value));
/// # Ok::<(), String>(())
/// ```
pub struct Judge<'a> {
    pub(super) case: &'a Case,
    arithmetic: Arithmetic,
    /// Empty if the shapes or attributes are invalid.
    specs: Cow<'a, [Spec]>,
    /// Made in haste: it is enough to pass most right answers.
    first: Result<Evaluation, Invalid>,
    /// Made without haste when it is needed, if that makes a difference.
    thorough: OnceLock<Result<Evaluation, Invalid>>,
}

impl<'a> Judge<'a> {
    /// Evaluates the reference on `case`.
    pub fn new(case: &'a Case, arithmetic: &Arithmetic) -> Self {
        Self::of(case, case.specs().map(Cow::Owned), arithmetic)
    }

    /// The same, for a caller that has the case's [`Case::specs`].
    #[doc(hidden)]
    pub fn with_specs(case: &'a Case, specs: &'a [Spec], arithmetic: &Arithmetic) -> Self {
        Self::of(case, Ok(specs.into()), arithmetic)
    }

    #[inline]
    fn of(case: &'a Case, specs: Result<Cow<'a, [Spec]>, Invalid>, arithmetic: &Arithmetic) -> Self {
        let hasty = Choices { hasty: true, ..Choices::default() };
        let first = specs.as_ref().map_err(Invalid::clone).and_then(|specs| evaluate(case, specs, arithmetic, &hasty));
        Self { case, arithmetic: *arithmetic, specs: specs.unwrap_or_default(), first, thorough: OnceLock::new() }
    }

    /// The case must be valid.
    pub(super) fn evaluate(&self, choices: &Choices) -> Result<Evaluation, Invalid> {
        evaluate(self.case, &self.specs, &self.arithmetic, choices)
    }

    pub(super) fn expected(&self) -> Result<&Evaluation, &Invalid> {
        match &self.first {
            Ok(first) if first.hastened => self.thorough.get_or_init(|| self.evaluate(&Choices::default())).as_ref(),
            first => first.as_ref(),
        }
    }

    /// Why the case must be rejected, if it must.
    pub fn invalid(&self) -> Option<&Invalid> {
        self.first.as_ref().err()
    }

    /// Whether the case lies on a rounding decision for an output length.
    pub fn has_doubtful_length(&self) -> bool {
        self.expected().is_ok_and(|expected| expected.met.iter().any(|decision| decision.tie == Some(Tie::Length)))
    }

    fn each(&self, convert: impl Fn(&Balls, Option<usize>) -> Tensor) -> Result<Answer, Invalid> {
        let expected = self.expected().map_err(Invalid::clone)?;
        let grads = expected.grads.iter().enumerate().map(|(input, grad)| Some(convert(grad.as_ref()?, Some(input))));
        Ok(Answer::new(convert(expected.output(), None), grads.collect()))
    }

    /// The right values. Floats come as f64, not rounded to their dtype.
    ///
    /// # Errors
    /// If the case is invalid.
    pub fn answer(&self) -> Result<Answer, Invalid> {
        self.each(|balls, _| values(balls))
    }

    /// The bound of each value of [`Judge::answer`], as f64. It is infinite where nothing can be said.
    ///
    /// # Errors
    /// If the case is invalid.
    pub fn bounds(&self) -> Result<Answer, Invalid> {
        let shares = Shares::new(self.expected().map_or(&[], |expected| &expected.shares));
        self.each(|balls, input| {
            let bound = |(at, ball): (usize, Ball)| {
                let (low, high) = shares.leeway(input.map(|input| (input, at)).into_iter());
                ball.rad + high.max(-low)
            };
            Tensor::new(balls.shape(), balls.iter().enumerate().map(bound).collect())
        })
    }

    /// The value of each node, rounded to its dtype.
    ///
    /// # Errors
    /// If the case is invalid.
    pub fn node_values(&self) -> Result<Vec<Tensor>, Invalid> {
        let expected = self.expected().map_err(Invalid::clone)?;
        Ok(expected.values[self.case.inputs.len()..].iter().map(|balls| values(balls).cast(balls.dtype())).collect())
    }

    /// The reference's answer as one line of JSON: a worker's answer with `bound` beside each `data`.
    pub fn to_json(&self) -> String {
        let (answer, bounds) = match self.answer().and_then(|answer| Ok((answer, self.bounds()?))) {
            Ok(both) => both,
            Err(invalid) => return serde_json::json!({"error": invalid.message}).to_string(),
        };
        let grads: Vec<_> = answer.grads.into_iter().zip(bounds.grads).map(|(grad, bound)| grad.zip(bound)).collect();
        let mut out = b"{".to_vec();
        crate::file::write::answer_fields(
            &mut out,
            self.case,
            &(answer.output, bounds.output),
            &grads,
            |out, (data, bound)| {
                out.extend(b"{\"shape\": ");
                push_list(out, data.shape(), push);
                out.extend(b", \"data\": ");
                if data.dtype().is_float() {
                    push_floats(out, &data.to_vec())
                } else {
                    push_list(out, data.to_vec::<i64>(), |out, value| push(out, &value))
                }
                out.extend(b", \"bound\": ");
                push_floats(out, &bound.to_vec());
                out.push(b'}');
            },
        );
        out.push(b'}');
        String::from_utf8(out).expect("JSON is UTF-8")
    }

    /// Judges by a second oracle's f64 values in place of the reference's. The bounds stay, and grow by
    /// what f64 arithmetic may lose. Ties and choices are still settled by the reference.
    pub fn use_values(&mut self, oracle: &Answer) {
        let Ok(first) = &self.first else { return };
        if first.hastened {
            self.first = self.thorough.take().unwrap_or_else(|| self.evaluate(&Choices::default()));
        }
        let fine = evaluate(self.case, &self.specs, &Arithmetic::ieee(Width::F64, Width::F64), &Choices::default());
        let (Ok(expected), Ok(fine)) = (&mut self.first, fine) else { return };
        let replace = |balls: &mut Balls, fine: &Balls, theirs: &Tensor| {
            if theirs.shape() == balls.shape() {
                let merged = balls.iter().zip(fine.iter()).zip(wide_values(theirs)).map(|((ball, fine), mid)| {
                    if ball.is_tame() && fine.is_tame() { Ball { mid, rad: ball.rad + fine.rad, ..ball } } else { ball }
                });
                *balls = Balls::new(balls.spec.clone(), merged.collect::<Vec<_>>());
            }
        };
        if let Some(output) = expected.values.last_mut() {
            replace(output, fine.output(), &oracle.output);
        }
        // Where a gradient may be divided in any way, the oracle's way is only one of them.
        if expected.shares.is_empty() {
            for ((grad, fine), theirs) in expected.grads.iter_mut().zip(&fine.grads).zip(&oracle.grads) {
                if let (Some(grad), Some(fine), Some(theirs)) = (grad, fine, theirs) {
                    replace(grad, fine, theirs);
                }
            }
        }
    }

    /// Whether the reference gives a file's stored answer, within its bounds and the stored digits' rounding.
    ///
    /// # Errors
    /// What differs.
    pub fn reproduces(&self, stored: &Answer) -> Result<(), String> {
        let expected = self.expected().map_err(|invalid| format!("the case is invalid: {invalid}"))?;
        let loosened = |balls: &Balls, stored: Option<&Tensor>| {
            let stored = stored.filter(|stored| stored.shape() == balls.shape() && balls.dtype().is_float())?;
            let loosen = |(at, ball): (usize, Ball)| {
                let rounding = 2.0 * balls.dtype().unit_roundoff() * (ball.mid.hi.abs() + balls.dtype().min_normal());
                ball.widened(rounding + last_digit(stored.get(at)))
            };
            Some(Balls::new(balls.spec.clone(), balls.iter().enumerate().map(loosen)))
        };
        let output = loosened(expected.output(), Some(&stored.output)).unwrap_or_else(|| expected.output().clone());
        // Only the gradients that are stored are checked.
        let grad = |(input, grad): (usize, &Option<Balls>)| {
            let theirs = stored.grads.get(input)?.as_ref()?;
            loosened(grad.as_ref()?, Some(theirs)).or_else(|| grad.clone())
        };
        let grads: Vec<_> = expected.grads.iter().enumerate().map(grad).collect();
        let whole = grads.iter().zip(&expected.grads).all(|(kept, grad)| kept.is_some() == grad.is_some());
        let loose = Evaluation {
            values: vec![output],
            grads,
            shares: if whole { expected.shares.clone() } else { Vec::new() },
            met: Vec::new(),
            hastened: false,
        };
        match compare(self.case, &loose, stored, &mut Tally::default()) {
            Some(fault) if !Search::new(self, stored).among_right_sides(&expected.met) => Err(fault.to_string()),
            _ => Ok(()),
        }
    }

    /// Judges what an implementation made of the case.
    pub fn verdict(&self, outcome: &Result<Answer, Failure>) -> Verdict {
        let fail = |class, message: &str| Verdict::Fail(Fault::new(class, message));
        match (outcome, &self.first) {
            (Err(Failure::Unsupported(why) | Failure::Unavailable(why)), _) => Verdict::Unsupported(why.clone()),
            (Err(Failure::Crash(how)), _) => fail(Class::Crash, how),
            (Err(Failure::Timeout(how)), _) => fail(Class::Timeout, how),
            (Err(Failure::Error(message)), Ok(_)) => fail(Class::Error, message),
            (Err(Failure::Error(_)), Err(_)) => Verdict::Pass(Tally::default()),
            (Ok(_), Err(invalid)) => fail(Class::AcceptedInvalid, &format!("it gave a result, but {invalid}")),
            (Ok(answer), Ok(first)) => {
                let mut tally = Tally::default();
                if first.hastened && compare(self.case, first, answer, &mut tally).is_none() {
                    return Verdict::Pass(tally);
                }
                self.weigh(self.expected().unwrap_or(first), answer)
            }
        }
    }

    /// The fault of an output that has another dtype than the case gives it. One integer type may stand for another.
    ///
    /// It is no part of [`Judge::verdict`], which also takes values that are more exact than their dtype.
    #[doc(hidden)]
    pub fn wrong_dtype(&self, answer: &Answer) -> Option<Fault> {
        let (right, got) = (self.specs.last()?.dtype, answer.output.dtype());
        (right != got && (right.is_float() || got.is_float()) && !answer.is_untyped)
            .then(|| Fault::new(Class::DType, format!("the output should have dtype {right}, got {got}")))
    }

    /// A fault that was found against all sides at once, with the right value in place of their middle.
    fn anchored(&self, expected: &Evaluation, mut fault: Fault) -> Fault {
        if let Some(mismatch) = &mut fault.mismatch {
            let input = self.case.inputs.iter().position(|input| mismatch.gradient_of.as_deref() == Some(&input.name));
            let tensor = input.and_then(|input| expected.grads.get(input)?.as_ref()).unwrap_or(expected.output());
            let ball = tensor.get(crate::ops::shapes::ravel(&mismatch.index, tensor.shape()));
            (mismatch.expected, mismatch.bound) = (ball.mid.hi, ball.rad);
        }
        fault
    }

    /// Where an implementation may be following another reading of the ONNX standard.
    fn ambiguity(&self, expected: &Evaluation, answer: &Answer, class: Class) -> Option<&'static str> {
        let node = self.case.nodes.last()?;
        match (&node.op, class) {
            (Op::Resize(attrs), Class::Shape)
                if attrs.follows_onnx_text(&expected.values[node.args[0]].spec, answer.output.shape()) =>
            {
                Some(
                    "its text puts the roi into the length, as this implementation does, and its reference code does not",
                )
            }
            (Op::GridSample(attrs), Class::Value)
                if (attrs.mode, attrs.padding_mode) == (SampleMode::Cubic, PaddingMode::Border) =>
            {
                let outside = expected.values[node.args[1]].iter().any(|point| point.mid.hi.abs() > 1.0);
                outside.then_some("for a point outside, PyTorch and opdiff clamp each tap, and ONNX's reference code clamps the point")
            }
            (Op::Max(_) | Op::Min(_) | Op::Maximum(_) | Op::Minimum(_) | Op::MaxPool(_), Class::Nonfinite) => {
                let has_nan = node.args.iter().any(|&arg| expected.values[arg].iter().any(|ball| ball.mid.hi.is_nan()));
                has_nan.then_some("NumPy, PyTorch and opdiff pass a NaN on, and IEEE's maximumNumber skips it; either should hold for every order of the operands")
            }
            _ => None,
        }
    }

    /// Whether the output alone, without the gradients, is right or a tie.
    fn output_is_explained(&self, answer: &Answer) -> bool {
        if self.case.upstream.is_none() {
            return false;
        }
        let forward = Case::new(self.case.inputs.clone(), self.case.nodes.clone(), None);
        let verdict =
            Judge::new(&forward, &self.arithmetic).verdict(&Ok(Answer::new(answer.output.clone(), Vec::new())));
        verdict.fault().is_none_or(|fault| fault.class == Class::Tie)
    }

    fn weigh(&self, expected: &Evaluation, answer: &Answer) -> Verdict {
        let mut tally = Tally::default();
        let Some(mut fault) = compare(self.case, expected, answer, &mut tally) else { return Verdict::Pass(tally) };
        let mut search = Search::new(self, answer);
        if expected.met.iter().any(|decision| decision.tie.is_none()) {
            if search.among_right_sides(&expected.met) {
                return Verdict::Pass(tally);
            }
            fault = search.fault.take().map_or(fault, |beyond| self.anchored(expected, beyond));
        }
        if expected.met.iter().any(|decision| decision.tie.is_some()) {
            if let Some(tie) = search.among_ties(&expected.met) {
                let message = [fault.message.as_str(), describe(tie)].join("\n").trim().to_owned();
                return Verdict::Fail(Fault { class: Class::Tie, tie: Some(tie), message, tally, ..fault });
            }
            // A tie in the output must not hide that a gradient is wrong on either side of it.
            let beyond = search.fault.take().filter(|beyond| beyond.class != fault.class);
            fault = beyond.map_or(fault, |beyond| self.anchored(expected, beyond));
        }
        if fault.class == Class::Value && !expected.met.is_empty() && self.output_is_explained(answer) {
            let message = "the output is right for one way of choosing among repeated updates or at ties, but the gradients fit none that goes with it";
            fault = Fault::new(Class::Gradient, message);
        }
        if let Some(readings) = self.ambiguity(expected, answer, fault.class) {
            fault.message =
                format!("{}\nthe ONNX standard is ambiguous here: {readings}", fault.message).trim().to_owned();
        }
        Verdict::Fail(Fault { tally, ..fault })
    }
}

fn values(balls: &Balls) -> Tensor {
    if balls.dtype() == DType::I64 {
        return Tensor::new(
            balls.shape(),
            balls.iter().map(|ball| (ball.mid.hi as i128 + ball.mid.lo as i128) as i64).collect(),
        );
    }
    let dtype = if balls.dtype().is_float() { DType::F64 } else { balls.dtype() };
    Tensor::from_f64(dtype, balls.shape(), &balls.iter().map(|ball| ball.mid.hi).collect::<Vec<_>>())
}

/// Half a unit in the last digit of a stored number. One with few digits is taken to be exact to six.
fn last_digit(stored: f64) -> f64 {
    let text = format!("{stored:e}");
    let Some((digits, exponent)) = text.split_once('e').filter(|_| stored != 0.0) else { return 0.0 };
    let digits = digits.bytes().filter(u8::is_ascii_digit).count().max(6) as i32;
    0.5 * 10f64.powi(exponent.parse::<i32>().unwrap_or(0) - digits + 1)
}

fn describe(tie: Tie) -> &'static str {
    match tie {
        Tie::Nearest => {
            "a coordinate lies on a rounding decision, or within working precision of one, and the answer is its other side"
        }
        Tie::Rule => "a coordinate lies exactly on a rounding decision, and the answer follows another rule there",
        Tie::Edge => {
            "a coordinate lies on the edge of the crop, or within working precision of it, and the answer is its other side"
        }
        Tie::Length => {
            "a length lies on a rounding decision, or within working precision of one, and the answer is its other side"
        }
        Tie::Quotient => "the quotient is whole, or within working precision of that, and the answer is its other side",
    }
}
