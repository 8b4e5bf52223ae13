//! Ops that treat each line along one axis alone: cumulative sums and products, and softmax.

use opdiff_oracle::ops::Scan;
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, floats};
use crate::kernel::{FloatKernel, Real};
use crate::shape::{self, elements, split};

#[derive(Clone, Copy)]
enum Work {
    Cumsum { exclusive: bool },
    Cumprod { exclusive: bool },
    Softmax,
    LogSoftmax,
}

pub(crate) struct Lines {
    work: Work,
    shape: Shape,
    axis: usize,
    reverse: bool,
}

impl Lines {
    pub fn cumsum(attrs: &Scan, x: &Tensor) -> Result<Self> {
        Self::new(Work::Cumsum { exclusive: attrs.exclusive }, attrs.axis, attrs.reverse, x)
    }

    pub fn cumprod(attrs: &Scan, x: &Tensor) -> Result<Self> {
        Self::new(Work::Cumprod { exclusive: attrs.exclusive }, attrs.axis, attrs.reverse, x)
    }

    pub fn softmax(axis: i64, x: &Tensor) -> Result<Self> {
        Self::new(Work::Softmax, axis, false, x)
    }

    pub fn log_softmax(axis: i64, x: &Tensor) -> Result<Self> {
        Self::new(Work::LogSoftmax, axis, false, x)
    }

    fn new(work: Work, axis: i64, reverse: bool, x: &Tensor) -> Result<Self> {
        floats(&[x])?;
        Ok(Self { work, shape: x.shape().into(), axis: shape::axis(axis, x.rank())?, reverse })
    }

    /// Gives `work` the same line of each tensor, and writes its results along that line.
    fn map<R: Real, const N: usize>(&self, tensors: [&[R]; N], work: impl Fn([Vec<R>; N]) -> Vec<R>) -> Vec<R> {
        let (outer, len, inner) = split(&self.shape, self.axis);
        let mut out = vec![R::ZERO; elements(&self.shape)];
        for line in 0..outer * inner {
            let start = line / inner * len * inner + line % inner;
            let at = |step: usize| start + inner * if self.reverse { len - 1 - step } else { step };
            let results = work(tensors.map(|values| (0..len).map(|step| values[at(step)]).collect()));
            for (step, result) in results.into_iter().enumerate() {
                out[at(step)] = result;
            }
        }
        out
    }
}

fn running<R: Real>(mut line: Vec<R>, exclusive: bool, mut total: R, join: fn(R, R) -> R) -> Vec<R> {
    for value in &mut line {
        let before = total;
        total = join(total, *value);
        *value = if exclusive { before } else { total };
    }
    line
}

fn reversed<R>(mut line: Vec<R>) -> Vec<R> {
    line.reverse();
    line
}

/// The gradient of `x[i]` is the product before it, times `g[i] + x[i+1]·(g[i+1] + …)`.
fn cumprod_gradient<R: Real>(x: Vec<R>, upstream: &[R], exclusive: bool) -> Vec<R> {
    let mut grad = running(x.clone(), true, R::ONE, R::mul);
    let mut later = R::ZERO;
    for at in (0..x.len()).rev() {
        let tail = later + upstream.get(at + usize::from(exclusive)).copied().unwrap_or(R::ZERO);
        grad[at] *= tail;
        later = x[at] * tail;
    }
    grad
}

/// The logits less their maximum, so that `exp` cannot overflow, and the sum of those `exp`s.
fn shifted<R: Real>(mut logits: Vec<R>) -> (Vec<R>, R) {
    let top = R::from_f64(logits.iter().map(|logit| logit.to_f64()).fold(f64::NEG_INFINITY, f64::max));
    logits.iter_mut().for_each(|logit| *logit = *logit - top);
    let total = logits.iter().map(|logit| logit.exp()).sum();
    (logits, total)
}

fn softmax<R: Real>(logits: Vec<R>) -> Vec<R> {
    let (logits, total) = shifted(logits);
    logits.into_iter().map(|logit| logit.exp() / total).collect()
}

impl FloatKernel for Lines {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        self.map([args[0]], |[x]| match self.work {
            Work::Cumsum { exclusive } => running(x, exclusive, R::ZERO, R::add),
            Work::Cumprod { exclusive } => running(x, exclusive, R::ONE, R::mul),
            Work::Softmax => softmax(x),
            Work::LogSoftmax => {
                let (logits, total) = shifted(x);
                logits.into_iter().map(|logit| logit - total.ln()).collect()
            }
        })
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], _: usize) -> Vec<R> {
        self.map([args[0], upstream], |[x, upstream]| match self.work {
            Work::Cumsum { exclusive } => reversed(running(reversed(upstream), exclusive, R::ZERO, R::add)),
            Work::Cumprod { exclusive } => cumprod_gradient(x, &upstream, exclusive),
            Work::Softmax => {
                let shares = softmax(x);
                let mean: R = shares.iter().zip(&upstream).map(|(&share, &arriving)| share * arriving).sum();
                shares.into_iter().zip(upstream).map(|(share, arriving)| share * arriving - share * mean).collect()
            }
            Work::LogSoftmax => {
                let total: R = upstream.iter().copied().sum();
                softmax(x).into_iter().zip(upstream).map(|(share, arriving)| arriving - share * total).collect()
            }
        })
    }
}
