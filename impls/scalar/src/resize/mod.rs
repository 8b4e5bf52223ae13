//! `resize`: one pass for each axis that changes. The backward pass applies the same weights transposed.

mod coordinate;
mod plan;
mod weights;

pub use self::plan::{Axis, Plan};
pub(crate) use self::weights::cubic;
pub use self::weights::{Row, Weights};
use crate::kernel::{FloatKernel, Real};
use crate::shape::{elements, split};

impl Plan {
    fn weights(&self, axis: &Axis) -> Weights {
        let mut weights = Weights::default();
        weights.compute(self, axis);
        weights
    }
}

impl FloatKernel for Plan {
    fn out_shape(&self) -> &[usize] {
        &self.to
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let (mut values, mut shape) = (args[0].to_vec(), self.from.clone());
        if self.to.contains(&0) {
            return Vec::new();
        }
        let all: Vec<Weights> = self.axes.iter().map(|axis| self.weights(axis)).collect();
        for (axis, weights) in self.axes.iter().zip(&all) {
            let (outer, len, inner) = split(&shape, axis.position);
            shape[axis.position] = axis.count;
            let mut resized = Vec::with_capacity(elements(&shape));
            for block in 0..outer {
                for row in &weights.rows {
                    for at in 0..inner {
                        let term = |(tap, weight)| R::from_f64(weight) * values[(block * len + tap) * inner + at];
                        resized.push(weights.taps(row).map(term).sum());
                    }
                }
            }
            values = resized;
        }
        for (axis, weights) in self.axes.iter().zip(&all) {
            weights.extrapolate(&mut values, split(&shape, axis.position).2, R::from_f64(self.fill.into()));
        }
        values
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], _: usize) -> Vec<R> {
        let (mut values, mut shape) = (upstream.to_vec(), self.to.clone());
        if self.to.contains(&0) {
            return vec![R::ZERO; args[0].len()];
        }
        for axis in self.axes.iter().rev() {
            let (weights, (outer, count, inner)) = (self.weights(axis), split(&shape, axis.position));
            shape[axis.position] = axis.len;
            let mut grad = vec![R::ZERO; elements(&shape)];
            for block in 0..outer {
                for (step, row) in weights.rows.iter().enumerate() {
                    for at in 0..inner {
                        let arriving = values[(block * count + step) * inner + at];
                        for (tap, weight) in weights.taps(row) {
                            grad[(block * axis.len + tap) * inner + at] += R::from_f64(weight) * arriving;
                        }
                    }
                }
            }
            values = grad;
        }
        values
    }
}
