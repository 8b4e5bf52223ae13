//! The reference beside values that another program computed.

use super::compare::compare;
use super::received::values;
use super::sides::Search;
use super::{Judge, Tally};
use crate::bound::{Ball, Balls, Choices, Wide};
use crate::reference::Evaluation;
use crate::{Answer, Arithmetic, Tensor, Width};

impl Judge<'_> {
    /// The number of each output's value, with what `answer` has for it.
    fn outputs_of<'t>(&self, answer: &'t Answer) -> impl Iterator<Item = (usize, &'t Tensor)> + use<'t> {
        let values: Vec<usize> = self.case.outputs().map(|(position, _)| self.case.inputs.len() + position).collect();
        values.into_iter().zip([&answer.output].into_iter().chain(&answer.more_outputs))
    }

    /// Judges by a second oracle's f64 values in place of the reference's. The bounds stay, and grow by
    /// what f64 arithmetic may lose. Ties and choices are still settled by the reference.
    pub fn use_values(&mut self, oracle: &Answer) {
        if self.expected().is_err() {
            return;
        }
        self.first = None;
        let outputs = self.outputs_of(oracle);
        let fine = self.lowered.evaluate(self.case, &Arithmetic::ieee(Width::F64, Width::F64), &Choices::default());
        let (Some(Ok(expected)), Ok(fine)) = (self.exact.get_mut(), fine) else { return };
        let replace = |balls: &mut Balls, fine: &Balls, theirs: &Tensor| {
            if theirs.shape() == balls.shape() {
                let merged = balls.iter().zip(fine.iter()).zip(values::<Wide>(theirs)).map(|((ball, fine), mid)| {
                    if ball.is_finite() && fine.is_finite() {
                        Ball { mid, rad: ball.rad + fine.rad, ..ball }
                    } else {
                        ball
                    }
                });
                *balls = Balls::from_vec(balls.spec.clone(), merged.collect());
            }
        };
        outputs.for_each(|(value, theirs)| replace(&mut expected.values[value], &fine.values[value], theirs));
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
        let loosened = |balls: &Balls, stored: &Tensor| {
            if stored.shape() != balls.shape() || !balls.dtype().is_float() {
                return balls.clone();
            }
            let loosen = |(at, ball): (usize, Ball)| {
                let rounding = 2.0 * balls.dtype().unit_roundoff() * (ball.mid.hi.abs() + balls.dtype().min_normal());
                ball.widened(rounding + last_digit(stored.get(at)))
            };
            Balls::new(balls.spec.clone(), balls.iter().enumerate().map(loosen))
        };
        let mut values = expected.values.clone();
        self.outputs_of(stored).for_each(|(value, theirs)| values[value] = loosened(&values[value], theirs));
        // Only the gradients that are stored are checked.
        let grad =
            |(input, grad): (usize, &Option<Balls>)| Some(loosened(grad.as_ref()?, stored.grads.get(input)?.as_ref()?));
        let grads: Vec<_> = expected.grads.iter().enumerate().map(grad).collect();
        let whole = grads.iter().zip(&expected.grads).all(|(kept, grad)| kept.is_some() == grad.is_some());
        let shares = if whole { expected.shares.clone() } else { Vec::new() };
        let loose = Evaluation { values, grads, shares, met: Vec::new(), is_quick: false };
        let mut search = Search::new(self.case, &self.lowered, &self.arithmetic, stored);
        match compare(self.case, &loose, stored, &mut Tally::default()) {
            Some(fault) if search.among_right_sides(&expected.met).is_none() => Err(fault.to_string()),
            _ => Ok(()),
        }
    }
}

/// Half a unit in the last digit of a stored number. One with few digits is taken to be exact to six.
fn last_digit(stored: f64) -> f64 {
    let text = format!("{stored:e}");
    let Some((digits, exponent)) = text.split_once('e').filter(|_| stored != 0.0) else { return 0.0 };
    let digits = digits.bytes().filter(u8::is_ascii_digit).count().max(6) as i32;
    0.5 * 10f64.powi(exponent.parse::<i32>().unwrap_or(0) - digits + 1)
}
