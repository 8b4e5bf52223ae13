//! From the attributes to the matrices of one pass, and the choice of a way to apply them.

use super::geometry::Axis;
use super::matrix::{Matrix, Pass};
use super::work::{Finish, Work};
use super::{Resize, lanes, passes};
use crate::bound::{Ball, Balls, Context, Real, Rounding, Tie, Wide};
use crate::feature::keywords::ResizeMode;
use crate::{DType, Spec};

/// The geometry, with each doubtful length on the side that `cx` asks for.
fn decided<R: Real>(attrs: &Resize, cx: &mut Context<R>, x: &Spec, rounding: &Rounding) -> Vec<Axis> {
    let mut axes = attrs.geometry(x).expect("the attributes were validated");
    for axis in axes.iter_mut().filter(|axis| axis.listed) {
        let other = axis.other_count(attrs, rounding.coordinate);
        if let Some(other) = other.filter(|_| cx.decide(axis.position, 2, Some(Tie::Length)) == Some(1)) {
            axis.count = other;
        }
    }
    axes
}

/// The matrices of the axes that matter for `from`.
fn matrices<W: Real, R: Real>(
    attrs: &Resize,
    cx: &mut Context<R>,
    axes: &[Axis],
    from: &Balls<R>,
    pass: Pass,
) -> Vec<Matrix<W>> {
    // An axis that is not listed has scale 1. Going over it anyway is exact, unless a weight of
    // zero meets a NaN or the cubic's coefficient has too many bits.
    let exact = from.is_finite() && (attrs.mode != ResizeMode::Cubic || (attrs.cubic_coeff_a * 1024.0).fract() == 0.0);
    // Nor is a computed sin(kπ) zero, and an image kernel goes over both of the last two axes.
    let inexact = |axis: &Axis| !exact || (attrs.mode == ResizeMode::Lanczos3 && axis.position + 2 >= axes.len());
    let matters = |axis: &&Axis| axis.listed || (inexact(axis) && axis.len > 1 && attrs.mode != ResizeMode::Nearest);
    let (rounding, mut matrices) = (cx.rounding(from.dtype()), Vec::with_capacity(2));
    for grows in [false, true] {
        for axis in axes.iter().filter(matters).filter(|axis| (axis.count > axis.len) == grows) {
            // The matrix of an axis on which nothing moves only widens the radii.
            if axis.moves() || !cx.choices.quick {
                matrices.push(Matrix::new(attrs, axis, &rounding, pass, cx));
            }
        }
    }
    matrices
}

/// Resizes an operand like `x`, or takes a gradient back to it.
pub(super) fn apply<R: Real>(attrs: &Resize, cx: &mut Context<R>, x: &Spec, from: &Balls<R>, pass: Pass) -> Balls<R> {
    if x.dtype == DType::F64 {
        apply_with::<Wide, R>(attrs, cx, x, from, pass, |work, _| passes::apply(work))
    } else {
        apply_with::<f64, R>(attrs, cx, x, from, pass, |work, to| {
            lanes::apply(work, to).unwrap_or_else(|| passes::apply(work))
        })
    }
}

fn apply_with<W: Real, R: Real>(
    attrs: &Resize,
    cx: &mut Context<R>,
    x: &Spec,
    from: &Balls<R>,
    pass: Pass,
    run: impl Fn(&Work<W, R>, &Spec) -> Balls<R>,
) -> Balls<R> {
    let (rounding, mut to) = (cx.rounding(x.dtype), x.clone());
    // When quick, the backward pass takes the forward pass's matrices, and so notes no decisions of its own.
    cx.is_quick |= cx.choices.quick;
    let matrices: Box<Vec<Matrix<W>>> = match cx.take_kept() {
        Some(kept) => kept,
        None => {
            let axes = decided(attrs, cx, x, &rounding);
            if pass == Pass::Forward {
                axes.iter().for_each(|axis| to.shape[axis.position] = axis.count);
            }
            if to.elements() == 0 || from.len() == 0 {
                return Balls::zeros(to);
            }
            Box::new(matrices(attrs, cx, &axes, from, pass))
        }
    };
    let fill = if attrs.crops() { rounding.constant(attrs.extrapolation_value.into(), x.dtype) } else { Ball::ZERO };
    let finish = Finish::new(attrs, &matrices, pass);
    let result = run(&Work { from, matrices: &matrices, pass, finish, rounding, fill }, &to);
    if cx.choices.quick && pass == Pass::Forward {
        cx.keep(matrices);
    }
    result
}
