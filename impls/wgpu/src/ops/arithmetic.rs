//! Arithmetic with broadcasting, `sum`, `cast` and `dequantize`.

use opdiff_oracle::ops::Reduce;
use opdiff_oracle::{DType, Shape, Spec};

use super::Lowered;
use crate::program::Program;
use crate::shader::elementwise::formula;
use crate::view::{self, View, working};

pub(super) fn binary(program: &mut Program, operator: u32, args: &[View], out: &Spec) -> Lowered {
    let (a, b) = (args[0].clone(), args[1].clone());
    Lowered::new(program.map(operator, &[&a, &b], out.dtype, &out.shape), move |program, upstream, arg| {
        let (operand, other) = if arg == 0 { (&a, &b) } else { (&b, &a) };
        let (formula, operands): (u32, &[&View]) = match (operator, arg) {
            (formula::ADD, _) | (formula::SUB, 0) => return program.unbroadcast(upstream, operand),
            (formula::SUB, _) => (formula::NEG, &[upstream]),
            (formula::DIV, 1) => (formula::DIVISOR_GRADIENT, &[&a, &b, upstream]),
            _ => (operator, &[upstream, other]),
        };
        // Terms are rounded only once they are summed.
        let dtype = if operand.len() == upstream.len() { operand.dtype } else { working(operand.dtype) };
        let terms = program.map(formula, operands, dtype, &upstream.shape);
        program.unbroadcast(&terms, operand)
    })
}

pub(super) fn sum(program: &mut Program, attrs: &Reduce, x: &View, out: &Spec) -> Lowered {
    let summed = view::axes(attrs.axes.as_deref().filter(|axes| !axes.is_empty()), x.rank());
    let kept: Shape = (0..x.rank()).map(|axis| if summed.contains(&axis) { 1 } else { x.shape[axis] }).collect();
    let (result, shape) = (program.sum(x, |axis| summed.contains(&axis), out.dtype, &out.shape), x.shape.clone());
    Lowered::new(result, move |program, upstream, _| program.dense(upstream, &kept).stretched(&shape))
}

pub(super) fn cast(program: &mut Program, x: &View, to: DType) -> Lowered {
    let from = x.dtype;
    Lowered::new(program.cast(x, to), move |program, upstream, _| program.cast(upstream, from))
}

pub(super) fn dequantize(program: &mut Program, axis: i64, args: &[View]) -> Lowered {
    let (stored, scale) = (&args[0], args[1].clone());
    let axis = (scale.len() != 1).then(|| view::axis(axis, stored.rank()));
    let spread = |operand: &View| match axis {
        Some(axis) => (axis + 1..stored.rank()).fold(operand.clone(), |view, _| view.repeated(1, 1)),
        None => operand.permuted(&[]),
    };
    let zero = args.get(2).map_or(Program::zero(DType::I32), spread);
    let levels = program.map(formula::LEVEL, &[stored, &zero], working(scale.dtype), &stored.shape);
    let result = program.map(formula::MUL, &[&levels, &spread(&scale)], scale.dtype, &stored.shape);
    Lowered::new(result, move |program, upstream, _| {
        let terms = program.map(formula::MUL, &[upstream, &levels], levels.dtype, &levels.shape);
        program.sum(&terms, |other| Some(other) != axis, scale.dtype, &scale.shape)
    })
}
