//! Arithmetic on two operands that broadcast.

use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, floats};
use crate::kernel::{FloatKernel, Real};
use crate::shape::{broadcast, stretched};

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Remainder { fmod: bool },
}

pub(crate) struct Binary {
    operator: Operator,
    shape: Shape,
    /// For each operand, the element that each element of the result reads.
    reads: [Vec<usize>; 2],
}

impl Binary {
    pub fn new(operator: Operator, args: &[&Tensor]) -> Result<Self> {
        floats(args)?;
        let shape = broadcast(args[0].shape(), args[1].shape())?;
        Ok(Self { operator, reads: [0, 1].map(|arg| stretched(args[arg].shape(), &shape)), shape })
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

impl FloatKernel for Binary {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let result = |(a, b)| match self.operator {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a * b,
            Operator::Div => a / b,
            Operator::Remainder { fmod } => divide::<R>(a, b, fmod).1,
        };
        self.pairs(args).map(result).collect()
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        let mut grad = vec![R::ZERO; args[arg].len()];
        for (out, (a, b)) in self.pairs(args).enumerate() {
            let arriving = upstream[out];
            grad[self.reads[arg][out]] += match (self.operator, arg) {
                (Operator::Add, _) | (Operator::Sub | Operator::Remainder { .. }, 0) => arriving,
                (Operator::Sub, _) => -arriving,
                (Operator::Mul, 0) => arriving * b,
                (Operator::Mul, _) => arriving * a,
                (Operator::Div, 0) => arriving / b,
                (Operator::Div, _) => -arriving * (a / b / b),
                (Operator::Remainder { fmod }, _) => -arriving * divide(a, b, fmod).0,
            };
        }
        grad
    }
}
