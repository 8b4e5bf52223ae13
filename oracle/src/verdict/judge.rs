//! The reference's answer to one case, and its verdicts on others.

use std::sync::OnceLock;

use super::compare::compare;
use super::disputes::Call;
use super::sides::Search;
use super::{Class, Fault, Shares, Tally, Verdict};
use crate::bound::{Ball, Balls, Choices, Real, Tie};
use crate::case::Lowered;
use crate::reference::Evaluation;
use crate::{Answer, Arithmetic, Case, Failure, Invalid, Node, Op, Spec, Tensor};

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
    pub(crate) case: &'a Case,
    pub(super) arithmetic: Arithmetic,
    /// Empty if the shapes or attributes are invalid.
    pub(super) lowered: Lowered,
    /// It is enough to pass most right answers. `None` if the exact evaluation was made at once.
    pub(super) first: Option<First>,
    /// Made when it is needed.
    pub(super) exact: OnceLock<Result<Evaluation, Invalid>>,
}

/// An evaluation whose radii may be smaller than they must be. What it passes, the exact one passes too.
pub(super) enum First {
    Fast(Evaluation<f64>),
    Wide(Evaluation),
}

impl<'a> Judge<'a> {
    /// Evaluates the reference on `case`.
    pub fn new(case: &'a Case, arithmetic: &Arithmetic) -> Self {
        Self::of(case, None, arithmetic)
    }

    /// The same, for a caller that has the case's [`Case::specs`].
    #[doc(hidden)]
    pub fn with_specs(case: &'a Case, specs: &[Spec], arithmetic: &Arithmetic) -> Self {
        Self::of(case, Some(specs), arithmetic)
    }

    #[inline]
    fn of(case: &'a Case, specs: Option<&[Spec]>, arithmetic: &Arithmetic) -> Self {
        let mut judge =
            Self { case, arithmetic: *arithmetic, lowered: Lowered::default(), first: None, exact: OnceLock::new() };
        let first = Lowered::new(case, specs).and_then(|lowered| {
            judge.lowered = lowered;
            let quick = Choices { quick: true, ..Choices::default() };
            match judge.lowered.suits_f64(case, arithmetic) {
                true => judge.evaluate(&quick).map(First::Fast),
                false => judge.evaluate(&quick).map(First::Wide),
            }
        });
        match first {
            Ok(First::Wide(exact)) if !exact.is_quick => judge.exact = Ok(exact).into(),
            Ok(first) => judge.first = Some(first),
            Err(invalid) => judge.exact = Err(invalid).into(),
        }
        judge
    }

    /// The case must be valid.
    pub(crate) fn evaluate<R: Real>(&self, choices: &Choices) -> Result<Evaluation<R>, Invalid> {
        self.lowered.evaluate(self.case, &self.arithmetic, choices)
    }

    pub(super) fn expected(&self) -> Result<&Evaluation, &Invalid> {
        self.exact.get_or_init(|| self.evaluate(&Choices::default())).as_ref()
    }

    /// Why the case must be rejected, if it must.
    pub fn invalid(&self) -> Option<&Invalid> {
        if self.first.is_some() { None } else { self.expected().err() }
    }

    /// Whether the case lies on a rounding decision for an output length.
    pub fn has_doubtful_length(&self) -> bool {
        self.expected().is_ok_and(|expected| expected.met.iter().any(|decision| decision.tie == Some(Tie::Length)))
    }

    fn each(&self, convert: impl Fn(&Balls, Option<usize>) -> Tensor) -> Result<Answer, Invalid> {
        let expected = self.expected().map_err(Invalid::clone)?;
        let grads = expected.grads.iter().enumerate().map(|(input, grad)| Some(convert(grad.as_ref()?, Some(input))));
        let output = |position: usize| convert(&expected.values[self.case.inputs.len() + position], None);
        let answer = Answer::new(output(self.case.nodes.len() - 1), grads.collect());
        Ok(answer.with_more_outputs(self.case.more_outputs().map(output).collect()))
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

    /// Judges what an implementation made of the case.
    pub fn verdict(&self, outcome: &Result<Answer, Failure>) -> Verdict {
        let fail = |class, message: &str| Verdict::Fail(Fault::new(class, message));
        match (outcome, self.invalid()) {
            (Err(Failure::Unsupported(why) | Failure::Unavailable(why)), _) => Verdict::Unsupported(why.clone()),
            (Err(Failure::Crash(_) | Failure::Error(_)), None) if self.divides_an_integer_by_zero() => {
                Verdict::Unsupported("an integer is divided by zero".into())
            }
            (Err(Failure::Crash(how)), _) => fail(Class::Crash, how),
            (Err(Failure::Timeout(how)), _) => fail(Class::Timeout, how),
            (Err(Failure::Error(message)), None) => fail(Class::Error, message),
            (Err(Failure::Error(_)), Some(_)) => Verdict::Pass(Tally::default()),
            (Ok(_), Some(invalid)) => fail(Class::AcceptedInvalid, &format!("it gave a result, but {invalid}")),
            (Ok(answer), None) => self.fast_pass(answer).map_or_else(|| self.exact_verdict(answer), Verdict::Pass),
        }
    }

    /// Such a division has no answer, so a kernel may stop at it.
    fn divides_an_integer_by_zero(&self) -> bool {
        let divisions = self.case.nodes.iter().filter(|node| matches!(node.op, Op::Div(_) | Op::Remainder(_)));
        divisions
            .map(|node| node.args[1])
            .filter(|&divisor| !self.lowered.spec(divisor).dtype.is_float())
            .any(|divisor| self.expected().is_ok_and(|expected| expected.values[divisor].iter().any(Ball::may_be_zero)))
    }

    /// What was compared, if the first evaluation alone passes the answer.
    #[doc(hidden)]
    pub fn fast_pass(&self, answer: &Answer) -> Option<Tally> {
        let mut tally = Tally::default();
        let fault = match self
            .first
            .as_ref()
            .filter(|_| answer.output.fits_f64() && answer.more_outputs.iter().all(Tensor::fits_f64))?
        {
            First::Fast(first) => compare(self.case, first, answer, &mut tally),
            First::Wide(first) => compare(self.case, first, answer, &mut tally),
        };
        fault.is_none().then_some(tally)
    }

    /// The verdict of the exact evaluation on an answer to a valid case.
    #[doc(hidden)]
    pub fn exact_verdict(&self, answer: &Answer) -> Verdict {
        match self.expected() {
            Ok(expected) => self.weigh(expected, answer),
            // Only a computed index on the edge of its range can be valid in one evaluation and not in the other.
            Err(invalid) => Verdict::Unsupported(invalid.message.clone()),
        }
    }

    /// The fault of an output that has another dtype than the case gives it. One integer type may stand for another.
    ///
    /// It is no part of [`Judge::verdict`], which also takes values that are more exact than their dtype.
    #[doc(hidden)]
    pub fn wrong_dtype(&self, answer: &Answer) -> Option<Fault> {
        let outputs = self.case.outputs().zip([&answer.output].into_iter().chain(&answer.more_outputs)).enumerate();
        outputs.filter(|_| self.invalid().is_none() && !answer.is_untyped).find_map(|(number, ((position, _), got))| {
            let (right, got) = (self.lowered.spec(self.case.inputs.len() + position).dtype, got.dtype());
            let name = if number == 0 { String::new() } else { format!(" {}", self.case.nodes[position].name) };
            (right != got && (right.is_float() || got.is_float()))
                .then(|| Fault::new(Class::DType, format!("the output{name} should have dtype {right}, got {got}")))
        })
    }

    /// A fault that was found against all sides at once, with the right value in place of their middle.
    fn anchored(&self, expected: &Evaluation, mut fault: Fault) -> Fault {
        if let Some(mismatch) = &mut fault.mismatch {
            let input = self.case.inputs.iter().position(|input| mismatch.gradient_of.as_deref() == Some(&input.name));
            let output = self.case.nodes.iter().position(|node| mismatch.output.as_deref() == Some(&node.name));
            let output = &expected.values[self.case.inputs.len() + output.unwrap_or(self.case.nodes.len() - 1)];
            let tensor = input.and_then(|input| expected.grads.get(input)?.as_ref()).unwrap_or(output);
            let ball = tensor.get(crate::tensor::shapes::ravel(&mismatch.index, tensor.shape()));
            (mismatch.expected, mismatch.bound) = (ball.mid.hi, ball.rad);
        }
        fault
    }

    /// Where an implementation may be following another reading of the standard.
    fn dispute(&self, expected: &Evaluation, answer: &Answer, class: Class) -> Option<&'static str> {
        let (node, front) = self.case.nodes.split_last()?;
        let is_right_for = |op| {
            let nodes = front.iter().cloned().chain([Node { op, ..node.clone() }]).collect();
            let other = self.case.with_nodes(nodes, self.case.upstream.clone());
            matches!(Judge::new(&other, &self.arithmetic).verdict(&Ok(answer.clone())), Verdict::Pass(_))
        };
        let operands = node.args.iter().map(|&arg| &expected.values[arg]).collect();
        Call { op: &node.op, operands, class, shape: answer.output.shape(), is_right_for: &is_right_for }.dispute()
    }

    /// Whether the output alone, without the gradients, is right or a tie.
    fn output_is_explained(&self, answer: &Answer) -> bool {
        if self.case.upstream.is_none() {
            return false;
        }
        let forward = Case::new(self.case.inputs.clone(), self.case.nodes.clone(), None);
        let verdict =
            Judge::new(&forward, &self.arithmetic).verdict(&Ok(Answer { grads: Vec::new(), ..answer.clone() }));
        verdict.fault().is_none_or(|fault| fault.class == Class::Tie)
    }

    fn weigh(&self, expected: &Evaluation, answer: &Answer) -> Verdict {
        let mut tally = Tally::default();
        let Some(mut fault) = compare(self.case, expected, answer, &mut tally) else { return Verdict::Pass(tally) };
        let mut search = Search::new(self.case, &self.lowered, &self.arithmetic, answer);
        if expected.met.iter().any(|decision| decision.tie.is_none()) {
            if let Some(found) = search.among_right_sides(&expected.met) {
                return Verdict::Pass(found.tally);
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
        if let Some(readings) = self.dispute(expected, answer, fault.class) {
            fault.message = format!("{}\nthe standard is ambiguous here: {readings}", fault.message).trim().to_owned();
        }
        Verdict::Fail(Fault { tally, ..fault })
    }
}

fn values(balls: &Balls) -> Tensor {
    if balls.dtype().is_float() {
        return Tensor::new(balls.shape(), balls.iter().map(|ball| ball.mid.hi).collect());
    }
    Tensor::from_integers(
        balls.dtype(),
        balls.shape(),
        &balls.iter().map(|ball| ball.mid.to_integer()).collect::<Vec<_>>(),
    )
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
        Tie::Order => "equal keys come in another order than the op states",
        Tie::Quotient => "the quotient is whole, or within working precision of that, and the answer is its other side",
    }
}
