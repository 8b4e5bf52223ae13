//! Formulas, with each step in the style of a sound variant.

use opdiff_oracle::internal::{Extreme, Fold, Function, Operator, Primitive};
use opdiff_oracle::ops::NoAttrs;
use opdiff_oracle::{DType, Op, Tensor, Width};
use opdiff_scalar::Scalar;
use opdiff_scalar::shared::Primitives;

use crate::call::{Call, Outcome};
use crate::kernel::{Kernel, Numbers, Style, Trick};
use crate::tensors::mapped;

pub struct Styled(pub Style);

/// The op that is just this primitive, where a style changes how it is computed.
fn as_op(primitive: &Primitive) -> Option<Op> {
    let none = NoAttrs::default();
    Some(match primitive.clone() {
        Primitive::Arithmetic(Operator::Add) => Op::Add(none),
        Primitive::Arithmetic(Operator::Sub) => Op::Sub(none),
        Primitive::Arithmetic(Operator::Mul) => Op::Mul(none),
        Primitive::Arithmetic(Operator::Div) => Op::Div(none),
        Primitive::Extremum(Extreme::Max) => Op::Maximum(none),
        Primitive::Extremum(Extreme::Min) => Op::Minimum(none),
        Primitive::Matmul => Op::Matmul(none),
        Primitive::Reduce(Fold::Sum, attrs) => Op::Sum(attrs),
        Primitive::Reduce(Fold::Mean, attrs) => Op::Mean(attrs),
        Primitive::Reduce(Fold::Extreme(Extreme::Max), attrs) => Op::Max(attrs),
        Primitive::Scan(false, attrs) => Op::Cumsum(attrs),
        Primitive::Softmax(false, attrs) => Op::Softmax(attrs),
        Primitive::Softmax(true, attrs) => Op::LogSoftmax(attrs),
        _ => return None,
    })
}

/// A processor's estimate of 12 bits, and as many of Newton's steps as the dtype needs.
fn estimated_rsqrt(numbers: Numbers, x: f64) -> f64 {
    let estimate = f64::from_bits((x.sqrt().recip().to_bits() + (1 << 39)) & !((1 << 40) - 1));
    let step = |y: f64| numbers.mul(y, numbers.add(1.5, -0.5 * numbers.mul(numbers.mul(x, y), y)));
    let steps = if numbers.round(1.0 + 1e-12) > 1.0 { 3 } else { 1 };
    if x > 0.0 && x.is_finite() { (0..steps).fold(estimate, |y, _| step(y)) } else { x.sqrt().recip() }
}

impl Styled {
    fn run(&self, op: Op, args: &[&Tensor], output: Tensor, upstream: Option<(&Tensor, usize)>) -> Outcome {
        let call = Call {
            op,
            args: args.iter().map(|&arg| arg.clone()).collect(),
            tracked: vec![true; args.len()],
            upstream: upstream.map_or_else(|| Tensor::zeros(output.dtype(), &[0]), |(upstream, _)| upstream.clone()),
            wanted: upstream.map(|(_, arg)| arg),
            output,
        };
        Kernel::new(self.0, &[], &call).run()
    }
}

impl Primitives for Styled {
    fn value(&mut self, primitive: &Primitive, args: &[&Tensor]) -> Outcome {
        let right = Scalar.value(primitive, args)?;
        let numbers = Numbers::new(self.0, self.0.sums, right.dtype());
        match (primitive, self.0.trick) {
            (Primitive::Function(Function::Rsqrt), Trick::EstimatedRsqrt) => {
                Ok(mapped(args[0], |_, x| estimated_rsqrt(numbers, x)))
            }
            (Primitive::Function(Function::Tanh), Trick::SigmoidTanh) => Ok(mapped(args[0], |_, x| {
                numbers.add(numbers.div(2.0, numbers.add(1.0, numbers.round((-2.0 * x).exp()))), -1.0)
            })),
            _ => as_op(primitive).map_or(Ok(right.clone()), |op| self.run(op, args, right, None)),
        }
    }

    fn gradient(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Outcome {
        match as_op(primitive) {
            Some(op) => self.run(op, args, output.clone(), Some((upstream, arg))),
            None => Scalar.gradient(primitive, args, output, upstream, arg),
        }
    }

    fn held(&self, dtype: DType) -> DType {
        if self.0.sums == Width::Tensor { dtype } else { Scalar.held(dtype) }
    }
}
