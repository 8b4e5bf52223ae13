//! Ops that run along one axis: scans and softmax.

use std::f64::consts::{LN_2, LOG2_E};

use opdiff_oracle::Op;

use super::numbers::Numbers;
use super::{Kernel, Trick};
use crate::tensors::{elements, stretched};

impl Kernel<'_> {
    /// Calls `work` with each line of the operand, and backward also those of the output and of upstream.
    fn by_line(&self, reverse: bool, work: impl Fn([Vec<f64>; 3]) -> Vec<f64>) -> Vec<f64> {
        let call = self.call;
        let (len, inner) = (call.shape(0)[call.axis()], elements(&call.shape(0)[call.axis() + 1..]));
        let mut results = vec![0.0; call.output.len()];
        for start in (0..results.len()).filter(|at| (at / inner).is_multiple_of(len)) {
            let line = || (0..len).map(move |step| start + inner * if reverse { len - 1 - step } else { step });
            let lines = [&call.args[0], &call.output, &call.upstream]
                .map(|tensor| line().filter(|_| !tensor.is_empty()).map(|at| tensor.get(at)).collect());
            line().zip(work(lines)).for_each(|(at, result)| results[at] = result);
        }
        results
    }

    pub(super) fn scan(&self) -> Vec<f64> {
        let (call, numbers) = (self.call, self.numbers);
        let (exclusive, reverse) = (call.int("exclusive") == 1, call.int("reverse") == 1);
        let scanned = |mut values: Vec<f64>, shift: bool, empty: f64, join| {
            if shift {
                values.rotate_right(1);
                values[0] = empty;
            }
            numbers.scan(&mut values, join);
            values
        };
        match (&call.op, call.wanted) {
            (Op::Cumsum(_), None) => self.by_line(reverse, |[x, ..]| scanned(x, exclusive, 0.0, Numbers::add)),
            (Op::Cumsum(_), _) => self.by_line(!reverse, |[.., up]| scanned(up, exclusive, 0.0, Numbers::add)),
            (_, None) => self.by_line(reverse, |[x, ..]| scanned(x, exclusive, 1.0, Numbers::mul)),
            _ => self.by_line(reverse, |[x, _, upstream]| {
                let (mut grads, mut later) = (scanned(x.clone(), true, 1.0, Numbers::mul), 0.0);
                for at in (0..x.len()).rev() {
                    let tail = numbers.add(later, upstream.get(at + usize::from(exclusive)).copied().unwrap_or(0.0));
                    (grads[at], later) = (numbers.mul(grads[at], tail), numbers.mul(x[at], tail));
                }
                grads
            }),
        }
    }

    /// `m += (x − m)/k`.
    pub(super) fn running_mean(&self) -> Vec<f64> {
        let (call, numbers, mut kept) = (self.call, self.numbers, self.call.shape(0).to_vec());
        call.reduced_axes().into_iter().for_each(|axis| kept[axis] = 1);
        let (mut means, mut counts) = (vec![0.0; call.output.len()], vec![0.0; call.output.len()]);
        for (at, x) in stretched(&kept, call.shape(0)).into_iter().zip(call.args[0].to_vec::<f64>()) {
            counts[at] += 1.0;
            means[at] = numbers.add(means[at], numbers.div(numbers.add(x, -means[at]), counts[at]));
        }
        means
    }

    pub(super) fn softmax(&self) -> Vec<f64> {
        let (numbers, log) = (self.numbers, matches!(self.call.op, Op::LogSoftmax(_)));
        let exp = |value: f64| numbers.round(value.exp());
        self.by_line(false, |[x, y, upstream]| {
            if self.call.wanted.is_none() {
                let top = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                let scaled = |logit: f64| numbers.mul(logit, numbers.round(LOG2_E));
                let is_base_2 = self.style.trick == Trick::Base2Softmax;
                let shift = |logit: f64| {
                    if is_base_2 { numbers.add(scaled(logit), -scaled(top)) } else { numbers.add(logit, -top) }
                };
                let exp = |shifted: f64| if is_base_2 { numbers.round(shifted.exp2()) } else { exp(shifted) };
                let natural =
                    |shifted: f64| if is_base_2 { numbers.mul(shifted, numbers.round(LN_2)) } else { shifted };
                let shifted: Vec<f64> = x.iter().map(|&logit| shift(logit)).collect();
                let total = match self.style.trick {
                    Trick::OnlineSoftmax => online_total(numbers, &x),
                    _ => numbers.sum(&shifted.iter().map(|&logit| exp(logit)).collect::<Vec<_>>()),
                };
                let result = |logit| match log {
                    true => numbers.add(natural(logit), -numbers.round(total.ln())),
                    false => numbers.div(exp(logit), total),
                };
                return shifted.into_iter().map(result).collect();
            }
            let pairs: Vec<(f64, f64)> = upstream.iter().copied().zip(y).collect();
            let total = if log { numbers.sum(&upstream) } else { numbers.dot(&pairs) };
            let gradient = |(upstream, y): (f64, f64)| match log {
                true => numbers.add(upstream, -numbers.mul(exp(y), total)),
                false => numbers.mul(y, numbers.add(upstream, -total)),
            };
            pairs.into_iter().map(gradient).collect()
        })
    }
}

/// The sum of `exp(x − max)` in one pass, in which the sum so far is scaled down whenever the maximum grows.
fn online_total(numbers: Numbers, logits: &[f64]) -> f64 {
    let step = |(top, total): (f64, f64), &logit: &f64| {
        let new = top.max(logit);
        let share =
            |value: f64| if value == f64::NEG_INFINITY { 0.0 } else { numbers.round(numbers.add(value, -new).exp()) };
        (new, numbers.add(if new == top { total } else { numbers.mul(total, share(top)) }, share(logit)))
    };
    logits.iter().fold((f64::NEG_INFINITY, 0.0), step).1
}
