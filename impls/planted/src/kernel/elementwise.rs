//! Arithmetic with broadcasting, and the gradients of ops that move data.

use opdiff_oracle::{DType, Op, Tensor};

use super::Kernel;
use crate::call::Outcome;
use crate::tensors::{numbered, positions, stretched};

impl Kernel<'_> {
    pub(super) fn binary(&self) -> Vec<f64> {
        let (call, numbers) = (self.call, self.numbers);
        let reads = [0, 1].map(|arg| stretched(call.shape(arg), call.output.shape()));
        let operands =
            (0..call.output.len()).map(|at| (call.args[0].get(reads[0][at]), call.args[1].get(reads[1][at])));
        let Some(arg) = call.wanted else {
            let result = |(a, b): (f64, f64)| match call.op {
                Op::Add(_) => numbers.add(a, b),
                Op::Sub(_) => numbers.add(a, -b),
                Op::Mul(_) => numbers.mul(a, b),
                _ => numbers.div(a, b),
            };
            return operands.map(result).collect();
        };
        let terms = operands.zip(call.upstream.to_vec::<f64>()).map(|((a, b), upstream)| match (&call.op, arg) {
            (Op::Add(_), _) | (Op::Sub(_), 0) => upstream,
            (Op::Sub(_), _) => -upstream,
            (Op::Mul(_), _) => numbers.mul(upstream, if arg == 0 { b } else { a }),
            (_, 0) => numbers.div(upstream, b),
            _ => -numbers.mul(upstream, numbers.div(numbers.div(a, b), b)),
        });
        self.scattered_sums(reads[arg].iter().copied().zip(terms))
    }

    /// An op that only moves data. Its gradient adds up the upstream values of the elements that read a place.
    pub(super) fn moved(&self) -> Outcome {
        let Some(arg) = self.call.wanted else { return self.call.right() };
        // Numbered from 1, so that 0 marks what comes from elsewhere.
        let traced = self.call.with(|call| {
            for other in call.args.iter_mut().filter(|other| other.dtype().is_float()) {
                *other = Tensor::zeros(DType::F64, other.shape());
            }
            if let Op::Pad(attrs) = &mut call.op {
                attrs.constant_value = 0.0;
            }
            (call.args[arg], call.wanted) = (numbered(call.shape(arg), 1), None);
        });
        let terms = positions(&traced.right()?).into_iter().zip(self.call.upstream.to_vec::<f64>());
        let sums = self.scattered_sums(terms.filter_map(|(place, term)| Some((place.checked_sub(1)?, term))));
        Ok(self.store(self.call.shape(arg), sums))
    }
}
