//! Applying a resize's taps.

use opdiff_oracle::ops::{Resize, ResizeMode};
use opdiff_oracle::{DType, Shape, Tensor, Width};

use super::{Axis, Kernel, Passes, taps};
use crate::flaw::Flaw;
use crate::tensors::{elements, unravel};

/// One axis in the direction of the pass.
struct Matrix {
    position: usize,
    /// For each target, its sources with their weights.
    rows: Vec<Vec<(usize, f64)>>,
    /// For each output, whether it is the extrapolation value.
    outside: Vec<bool>,
}

impl Kernel<'_> {
    pub(super) fn resize(&self, attrs: &Resize) -> Tensor {
        let call = self.call;
        let mut axes = taps::axes(attrs, call.shape(0));
        for flaw in self.flaws {
            if let Flaw::Axes(change) = flaw {
                change(attrs, &mut axes);
            }
        }
        let from = if call.wanted.is_some() { &call.upstream } else { &call.args[0] };
        let (mut shape, mut values) = (Shape::from_slice(from.shape()), from.to_vec::<f64>());
        let mut matrices: Vec<Matrix> = axes.iter().map(|axis| self.matrix(attrs, axis)).collect();
        if self.style.passes == Passes::LastFirst {
            matrices.reverse();
        }
        let blends = self.style.lerp && attrs.mode == ResizeMode::Linear && call.wanted.is_none();
        for together in matrices.chunks(if self.style.passes == Passes::Paired { 2 } else { 1 }) {
            values = self.pass(&values, &mut shape, together, blends);
        }
        for matrix in matrices.iter().filter(|matrix| call.wanted.is_none() && matrix.outside.contains(&true)) {
            for (at, value) in values.iter_mut().enumerate() {
                if matrix.outside[unravel(at, &shape)[matrix.position]] {
                    *value = attrs.extrapolation_value.into();
                }
            }
        }
        self.store(&shape, values)
    }

    fn matrix(&self, attrs: &Resize, axis: &Axis) -> Matrix {
        let backward = self.call.wanted.is_some();
        let precision = if self.style.coordinates == Width::F32 { DType::F32 } else { DType::F64 };
        let coordinate = if precision == DType::F32 { Axis::coordinate_f32 } else { Axis::coordinate };
        let rows = vec![Vec::new(); if backward { axis.len } else { axis.count }];
        let mut matrix = Matrix { position: axis.position, rows, outside: Vec::new() };
        for output in 0..axis.count {
            let j = output as f64;
            let flawed = |flaw: &Flaw| if let Flaw::Coordinate(own) = flaw { own(attrs, axis, j) } else { None };
            let x = self.flaws.iter().find_map(flawed).unwrap_or_else(|| coordinate(axis, attrs, j));
            let mut row = axis.row(attrs, x, precision);
            for flaw in self.flaws {
                if let Flaw::Taps(change) = flaw {
                    change(attrs, axis, &mut row);
                }
            }
            matrix.outside.push(row.outside);
            for (index, weight) in row.taps {
                let input = index.clamp(0, axis.len as i64 - 1) as usize;
                let (target, source) = if backward { (input, output) } else { (output, input) };
                matrix.rows[target].push((source, self.numbers.round(precision.round(weight / row.divisor))));
            }
        }
        matrix
    }

    /// Resizes one or two axes in one sum, and stores the result.
    fn pass(&self, values: &[f64], shape: &mut Shape, matrices: &[Matrix], blends: bool) -> Vec<f64> {
        let strides: Shape = (1..=shape.len()).map(|axis| elements(&shape[axis..])).collect();
        matrices.iter().for_each(|matrix| shape[matrix.position] = matrix.rows.len());
        let (numbers, mut pairs) = (self.numbers, Vec::new());
        let element = |at: usize| {
            let mut index = unravel(at, shape);
            let mut taps = |matrix: &Matrix| (std::mem::take(&mut index[matrix.position]), strides[matrix.position]);
            let ((row, stride), second) = (taps(&matrices[0]), matrices.get(1).map(|matrix| (matrix, taps(matrix))));
            let corner: usize = index.iter().zip(&strides).map(|(step, stride)| step * stride).sum();
            pairs.clear();
            for &(source, weight) in &matrices[0].rows[row] {
                let start = corner + source * stride;
                match second {
                    None => pairs.push((weight, values[start])),
                    Some((matrix, (row, stride))) => pairs.extend(
                        matrix.rows[row].iter().map(|tap| (numbers.mul(weight, tap.1), values[start + tap.0 * stride])),
                    ),
                }
            }
            self.stored.round(match pairs[..] {
                [(1.0, only)] => only,
                [(_, a), (t, b)] if blends => numbers.add(a, numbers.mul(t, numbers.add(b, -a))),
                _ => numbers.dot(&pairs),
            })
        };
        (0..elements(shape)).map(element).collect()
    }
}
