//! From the attributes to the matrices of one pass, and the choice of a way to apply them.

use super::geometry::Axis;
use super::matrix::Matrix;
use super::{Resize, ResizeMode, lanes, passes};
use crate::reference::{Ball, Balls, Context, Real, Rounding, Tie, Wide};
use crate::{DType, Spec};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Forward,
    Backward,
}

/// What the passes over the single axes leave out of an element's radius.
pub(super) struct Finish {
    /// Roundings, if all axes are done in one sum.
    pub steps: f64,
    pub stores: usize,
    /// How far an intermediate value may exceed the largest operand.
    pub gain: f64,
    /// Whether the weights are all 0 or 1.
    pub selects: bool,
}

/// One pass, ready to be run.
pub(super) struct Work<'a, R> {
    pub from: &'a Balls,
    /// In the order of the forward pass.
    pub matrices: &'a [Matrix<R>],
    pub pass: Pass,
    pub finish: Finish,
    pub rounding: Rounding,
    pub fill: Ball,
}

impl<R> Work<'_, R> {
    /// Axes that shrink go first, so that no tensor on the way is larger than the first and the last.
    pub fn in_order(&self) -> impl Iterator<Item = &Matrix<R>> {
        let count = self.matrices.len();
        (0..count).map(move |at| &self.matrices[if self.pass == Pass::Forward { at } else { count - 1 - at }])
    }
}

impl Finish {
    fn new<R>(attrs: &Resize, matrices: &[Matrix<R>], pass: Pass) -> Self {
        let selects = attrs.mode == ResizeMode::Nearest;
        let (mut terms, mut gain) = (1.0, 1.0);
        for matrix in matrices {
            let own = matrix.terms(pass) as f64;
            (terms, gain) = (terms * own, gain * matrix.gain * if pass == Pass::Backward { own } else { 1.0 });
        }
        let steps = if selects { terms - 1.0 } else { terms + 2.0 * matrices.len() as f64 };
        Self { steps, stores: matrices.len(), gain, selects }
    }
}

/// The geometry, with each doubtful length on the side that `cx` asks for.
fn decided(attrs: &Resize, cx: &mut Context, x: &Spec, rounding: &Rounding) -> Vec<Axis> {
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
fn matrices<R: Real>(attrs: &Resize, cx: &mut Context, axes: &[Axis], from: &Balls, pass: Pass) -> Vec<Matrix<R>> {
    // An axis that is not listed has scale 1. Going over it anyway is exact, unless a weight of
    // zero meets a NaN or the cubic's coefficient has too many bits.
    let exact = from.is_tame() && (attrs.mode != ResizeMode::Cubic || (attrs.cubic_coeff_a * 1024.0).fract() == 0.0);
    // Nor is a computed sin(kπ) zero, and an image kernel goes over both of the last two axes.
    let inexact = |axis: &Axis| !exact || (attrs.mode == ResizeMode::Lanczos3 && axis.position + 2 >= axes.len());
    let matters = |axis: &&Axis| axis.listed || (inexact(axis) && axis.len > 1 && attrs.mode != ResizeMode::Nearest);
    let (rounding, mut matrices) = (cx.rounding(from.dtype()), Vec::with_capacity(2));
    for grows in [false, true] {
        for axis in axes.iter().filter(matters).filter(|axis| (axis.count > axis.len) == grows) {
            // The matrix of an axis on which nothing moves only widens the radii.
            if axis.moves() || !cx.choices.hasty {
                matrices.push(Matrix::new(attrs, axis, &rounding, pass, cx));
            }
        }
    }
    matrices
}

/// Resizes an operand like `x`, or takes a gradient back to it.
pub(super) fn apply(attrs: &Resize, cx: &mut Context, x: &Spec, from: &Balls, pass: Pass) -> Balls {
    if x.dtype == DType::F64 {
        apply_with::<Wide>(attrs, cx, x, from, pass, |work, _| passes::apply(work))
    } else {
        apply_with::<f64>(attrs, cx, x, from, pass, |work, to| {
            lanes::apply(work, to).unwrap_or_else(|| passes::apply(work))
        })
    }
}

fn apply_with<R: Real + 'static>(
    attrs: &Resize,
    cx: &mut Context,
    x: &Spec,
    from: &Balls,
    pass: Pass,
    run: impl Fn(&Work<R>, &Spec) -> Balls,
) -> Balls {
    let (rounding, mut to) = (cx.rounding(x.dtype), x.clone());
    // In haste, the backward pass takes the forward pass's matrices, and so notes no decisions of its own.
    cx.hastened |= cx.choices.hasty;
    let matrices: Box<Vec<Matrix<R>>> = match cx.take_kept() {
        Some(kept) => kept,
        None => {
            let axes = decided(attrs, cx, x, &rounding);
            if pass == Pass::Forward {
                axes.iter().for_each(|axis| to.shape[axis.position] = axis.count);
            }
            if to.elements() == 0 || from.len() == 0 {
                return Balls::from_fn(to, |_| Ball::ZERO);
            }
            Box::new(matrices(attrs, cx, &axes, from, pass))
        }
    };
    let fill = if attrs.crops() { rounding.constant(attrs.extrapolation_value.into(), x.dtype) } else { Ball::ZERO };
    let finish = Finish::new(attrs, &matrices, pass);
    let result = run(&Work { from, matrices: &matrices, pass, finish, rounding, fill }, &to);
    if cx.choices.hasty && pass == Pass::Forward {
        cx.keep(matrices);
    }
    result
}
