//! Turning the reference's bounds into the plain checks of a standalone test.
//!
//! The checks accept all that a verdict does, so a right implementation passes. They say less than a verdict
//! where several answers are right, so [`TestPlan::accepts`] tells whether they still show a given fault.

use super::standalone::{Check, TestPlan, Total};
use super::{CaseFile, Expect};
use crate::bound::{Ball, Balls, Choices, Open, Wide};
use crate::case::Lowered;
use crate::reference::Evaluation;
use crate::tensor::text::number;
use crate::verdict::Shares;
use crate::{Answer, Arithmetic, Case};

/// A test of more sums than this is tiring to read.
const MOST_TOTALS: usize = 4;

impl TestPlan {
    /// The plan for a case. It has one short bound for each tensor, unless that would let the answer `wrong` pass.
    #[doc(hidden)]
    pub fn new(mut file: CaseFile, arithmetic: &Arithmetic, wrong: Option<&Answer>) -> Self {
        let all_right_sides = Choices { open: Open::Free, ..Choices::default() };
        let expected = Lowered::new(&file.case, None)
            .and_then(|lowered| lowered.evaluate(&file.case, arithmetic, &all_right_sides));
        (file.note, file.expect) = (None, expected.is_err().then_some(Expect::Invalid));
        let (about, checks, totals) = Default::default();
        let mut plan = Self { case: file, about, class: None, checks, totals, any_nonfinite: false };
        let Ok(expected) = expected else { return plan };

        let (case, shares) = (&plan.case.case, Shares::new(&expected.shares));
        let grads =
            expected.grads.iter().enumerate().filter_map(|(input, grad)| Some((None, Some(input), grad.as_ref()?)));
        let outputs = case.outputs().map(|(position, _)| {
            let name = (position + 1 < case.nodes.len()).then(|| case.nodes[position].name.to_string());
            (name, None, &expected.values[case.inputs.len() + position])
        });
        for (output, input, balls) in outputs.chain(grads) {
            plan.checks.push(Check { output, ..check(case, input, balls, &shares) });
            plan.any_nonfinite |= balls.iter().any(|ball| ball.tainted && !ball.mid.hi.is_finite());
        }
        plan.totals = shares.groups().iter().filter_map(|group| total(case, &expected, &shares, group)).collect();
        if let Some(wrong) = wrong.filter(|_| plan.totals.len() > MOST_TOTALS) {
            let mut alone = plan.clone();
            plan.totals.sort_by_cached_key(|total| {
                alone.totals = vec![total.clone()];
                alone.accepts(wrong)
            });
        }
        plan.totals.truncate(MOST_TOTALS);

        let mut simple = plan.clone();
        simple.checks.iter_mut().for_each(simplify);
        if wrong.is_some_and(|wrong| simple.accepts(wrong)) { plan } else { simple }
    }
}

fn check(case: &Case, input: Option<usize>, balls: &Balls, shares: &Shares) -> Check {
    let element = |(at, ball): (usize, Ball)| {
        let (low, high) = shares.leeway(input.map(|input| (input, at)).into_iter());
        let right = number(ball.mid.hi, balls.dtype()).parse().unwrap_or(ball.mid.hi);
        let bound = match ball.mid.hi.is_finite() {
            _ if ball.is_unknown() => f64::INFINITY,
            // A test has no way to say "close, or else not finite".
            true if ball.tainted => f64::INFINITY,
            true if balls.dtype().is_float() => ball.rad + high.max(-low) + (ball.mid - right.into()).hi.abs(),
            true => ball.rad,
            false => 0.0,
        };
        (right, if bound.is_nan() { f64::INFINITY } else { round_up(bound, 4) })
    };
    let (data, bound) = balls.iter().enumerate().map(element).unzip();
    let may_be_missing = input.is_some_and(|input| {
        balls.iter().enumerate().all(|(at, ball)| ball.accepts(Wide::ZERO) || shares.holds(input, at))
    });
    let gradient_of = input.map(|input| case.name(input).to_owned());
    Check { gradient_of, output: None, shape: balls.shape().to_vec(), data, bound, may_be_missing }
}

fn total(case: &Case, expected: &Evaluation, shares: &Shares, group: &[(usize, usize)]) -> Option<Total> {
    let ball =
        |&(input, at): &(usize, usize)| Some(expected.grads[input].as_ref()?.get(at)).filter(|ball| ball.is_finite());
    let balls: Vec<Ball> = group.iter().map(ball).collect::<Option<_>>()?;
    let (low, high) = shares.leeway(group.iter().copied());
    let due: f64 = balls.iter().map(|ball| ball.mid.hi).sum();
    // The test adds in f64, and no term is further from an even division than its leeway.
    let reach = |(ball, &element): (&Ball, _)| {
        let (low, high) = shares.leeway([element].into_iter());
        ball.mid.hi.abs() + high - low
    };
    let rounding = 4.0 * f64::EPSILON * balls.len() as f64 * balls.iter().zip(group).map(reach).sum::<f64>();
    let slack = round_up(balls.iter().map(|ball| ball.rad).sum::<f64>() + rounding, 1);
    let terms = group.iter().map(|&(input, at)| (case.name(input).to_owned(), at)).collect();
    let total = Total { terms, low: due + low - slack, high: due + high + slack };
    (total.low.is_finite() && total.high.is_finite()).then_some(total)
}

/// One bound of one digit for all elements, unless the widest would say little of the others.
fn simplify(check: &mut Check) {
    let widest = check.bound.iter().copied().fold(0.0, f64::max);
    let largest = check.data.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    if widest <= 0.05 * largest || check.bound.iter().all(|&bound| bound == widest) {
        check.bound = vec![round_up(widest, if widest <= 0.05 * largest { 1 } else { 4 })];
    }
}

/// A number of this many digits that is no less than `value`, which is not negative.
fn round_up(value: f64, digits: i32) -> f64 {
    let short = |value: f64| format!("{value:.*e}", digits as usize - 1).parse().unwrap_or(value);
    if value == 0.0 || short(value) >= value {
        return short(value);
    }
    short(short(value) + 10f64.powf(value.log10().floor() - f64::from(digits - 1))).max(value)
}
