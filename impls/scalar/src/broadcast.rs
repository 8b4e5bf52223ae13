//! Arithmetic on two operands that broadcast.

use opdiff_oracle::internal::Operator;
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, floats};
use crate::kernel::{FloatKernel, Real};
use crate::shape::{broadcast, stretched};

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Arithmetic(Operator),
    Remainder { fmod: bool },
    Pow,
    Atan2,
}

pub(crate) struct Binary {
    work: Work,
    shape: Shape,
    /// For each operand, the element that each element of the result reads.
    reads: [Vec<usize>; 2],
}

impl Binary {
    pub fn new(work: Work, args: &[&Tensor]) -> Result<Self> {
        floats(args)?;
        let shape = broadcast(args[0].shape(), args[1].shape())?;
        Ok(Self { work, reads: [0, 1].map(|arg| stretched(args[arg].shape(), &shape)), shape })
    }

    fn pairs<R: Real>(&self, args: &[&[R]]) -> impl Iterator<Item = (R, R)> {
        self.reads[0].iter().zip(&self.reads[1]).map(|(&a, &b)| (args[0][a], args[1][b]))
    }
}

/// The whole quotient and the remainder. `%` is exact, so no rounded `a / b` decides the quotient.
fn divide<R: Real>(a: R, b: R, fmod: bool) -> (R, R) {
    let rest = a % b;
    let quotient = ((a.to_f64() - rest.to_f64()) / b.to_f64()).round();
    if !fmod && rest != R::ZERO && (rest < R::ZERO) != (b < R::ZERO) {
        (R::from_f64(quotient - 1.0), rest + b)
    } else {
        (R::from_f64(quotient), rest)
    }
}

fn wide<R: Real>(function: fn(f64, f64) -> f64, a: R, b: R) -> R {
    R::from_f64(function(a.to_f64(), b.to_f64()))
}

impl FloatKernel for Binary {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let result = |(a, b)| match self.work {
            Work::Arithmetic(Operator::Add) => a + b,
            Work::Arithmetic(Operator::Sub) => a - b,
            Work::Arithmetic(Operator::Mul) => a * b,
            Work::Arithmetic(Operator::Div) => a / b,
            Work::Remainder { fmod } => divide::<R>(a, b, fmod).1,
            Work::Pow => wide(f64::powf, a, b),
            Work::Atan2 => wide(f64::atan2, a, b),
        };
        self.pairs(args).map(result).collect()
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        let mut grad = vec![R::ZERO; args[arg].len()];
        for (out, (a, b)) in self.pairs(args).enumerate() {
            let arriving = upstream[out];
            grad[self.reads[arg][out]] += match (self.work, arg) {
                (Work::Arithmetic(Operator::Add), _)
                | (Work::Arithmetic(Operator::Sub) | Work::Remainder { .. }, 0) => arriving,
                (Work::Arithmetic(Operator::Sub), _) => -arriving,
                (Work::Arithmetic(Operator::Mul), 0) => arriving * b,
                (Work::Arithmetic(Operator::Mul), _) => arriving * a,
                (Work::Arithmetic(Operator::Div), 0) => arriving / b,
                (Work::Arithmetic(Operator::Div), _) => -arriving * (a / b / b),
                (Work::Remainder { fmod }, _) => -arriving * divide(a, b, fmod).0,
                (Work::Pow, 0) => arriving * wide(|x, p| if p == 0.0 { 0.0 } else { p * x.powf(p - 1.0) }, a, b),
                (Work::Pow, _) => arriving * wide(|x, p| x.powf(p) * x.ln(), a, b),
                (Work::Atan2, 0) => arriving * wide(|y, x| x / y.hypot(x) / y.hypot(x), a, b),
                (Work::Atan2, _) => arriving * wide(|y, x| -y / y.hypot(x) / y.hypot(x), a, b),
            };
        }
        grad
    }
}
